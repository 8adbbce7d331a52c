"""Columns of text as numbers or as answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from survey_stats.core import frames
from survey_stats.core.answers import answer_key
from survey_stats.core.arrays import Ints
from survey_stats.core.errors import DataError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.data import numerals
from survey_stats.data.files.options import Options
from survey_stats.data.missing import Declared, by_column, declared_note


class TypedColumn(NamedTuple):
    values: np.ndarray | pd.Series
    declared: int
    """In how many rows the answer was declared missing."""
    notes: list[str]


@dataclass(frozen=True)
class TextColumn:
    """A column as its distinct texts, and each row's place among them (-1 for a blank)."""

    texts: pd.Series
    codes: Ints
    has_na: bool = False
    """Whether some of the blanks were R's unquoted NA."""

    @classmethod
    def of(cls, fields: pa.ChunkedArray) -> "TextColumn":
        coded = fields.combine_chunks()
        places = coded.indices.fill_null(-1).to_numpy()
        used = np.bincount(places + 1, minlength=len(coded.dictionary) + 1)[1:] > 0
        stripped = pd.Series(pd.arrays.ArrowStringArray(coded.dictionary)).str.strip()
        codes, texts = pd.factorize(stripped.where(used & (stripped != "")))
        return cls(
            texts=pd.Series(texts),
            codes=np.append(codes, -1).astype(np.int32)[places],
            has_na=coded.null_count > 0,
        )

    def words(self, declared: Declared) -> tuple[np.ndarray, np.ndarray]:
        """Which texts are no numeral in any convention, and which of those are declared."""
        words = ~(numerals.are_numerals(self.texts, ".") | numerals.are_numerals(self.texts, ","))
        gone = np.zeros_like(words)
        if declared.keys:
            gone[words] = [answer_key(text) in declared.keys for text in self.texts[words]]
        return words, gone

    def rows_with(self, which: np.ndarray) -> int:
        return int(np.append(which, False)[self.codes].sum()) if which.any() else 0

    def numerals(self, declared: Declared) -> pd.Series | None:
        """The texts that are values, if this is a column of numbers."""
        words, gone = self.words(declared)
        blank = gone | (self.texts.isin(numerals.NO_NUMBER) & ~words.all())
        numeric = (~words | blank).all()
        return self.texts[~words] if numeric and not numerals.are_codes(self.texts) else None

    def as_numbers(self, texts: pd.Series, decimal: str, declared: Declared) -> TypedColumn:
        values = np.full(len(self.texts) + 1, np.nan)
        values[texts.index] = numerals.to_floats(texts, decimal)
        gone = np.isin(values[:-1], declared.numbers) | self.words(declared)[1]
        notes = _blanks(self.texts, np.isnan(values[:-1]) & ~gone)
        if texts.str.contains(",", regex=False).any():
            meaning = "the decimal mark" if decimal == "," else "separators of thousands"
            notes.append(f"Commas are read as {meaning}; text=[...] keeps a column as typed.")
        elif decimal == "," and texts.str.contains(".", regex=False).any():
            notes.append("Points are read as separators of thousands.")
        values[:-1][gone] = np.nan
        return TypedColumn(numerals.tidy_numbers(values[self.codes]), self.rows_with(gone), notes)

    def as_text(self, declared: Declared, as_typed: bool) -> TypedColumn:
        gone = np.zeros(len(self.texts), bool)
        if declared.keys:
            gone[:] = [answer_key(text) in declared.keys for text in self.texts]
        texts = self.texts.mask(gone)
        set_aside = self.rows_with(gone)
        answers = texts.mask(texts == "NA").dropna().str.lower()
        if not as_typed and 0 < len(answers) < 20 and answers.isin(["true", "false"]).all():
            truth = (answers == "true").astype("boolean").reindex(texts.index)
            values = pd.Series(truth.array.take(self.codes, allow_fill=True))
            is_na = (texts == "NA").to_numpy(bool, na_value=False)
            return TypedColumn(values, set_aside, _blanks(self.texts, is_na))
        if texts.isna().all():
            return TypedColumn(np.full(len(self.codes), np.nan), set_aside, [])
        notes = ["An unquoted NA is read as missing, as R writes it."] if self.has_na else []
        values = pd.Series(texts.astype("str").array.take(self.codes, allow_fill=True))
        return TypedColumn(values, set_aside, notes)


def _blanks(texts: pd.Series, which: np.ndarray) -> list[str]:
    if not which.any():
        return []
    return [f"{listing(texts[which])} is read as missing; text=[...] keeps a column as typed."]


def _decimal_mark(numeric: dict[str, pd.Series], separator: str, name: str) -> str:
    """The mark that the file's numbers prove. In a comma-separated file "1,3" may be a list."""
    if separator == ",":
        return "."
    needs_point = any(not numerals.are_numerals(texts, ",").all() for texts in numeric.values())
    needs_comma = any(not numerals.are_numerals(texts, ".").all() for texts in numeric.values())
    if needs_point != needs_comma:
        return "." if needs_point else ","
    for column, texts in numeric.items():
        unclear = texts[texts.str.contains("[.,]")]
        if len(unclear):
            raise DataError(
                f"{name} does not show whether its decimal mark is a point or a comma: column "
                f"{column!r} holds {unclear.iloc[0]!r}. Give decimal='.' or decimal=','."
            )
    return "."


def typed(
    columns: Mapping[str, TextColumn], options: Options, separator: str, file: str
) -> tuple[pd.DataFrame, Provenance]:
    declared = dict.fromkeys(columns, Declared.of(())) | by_column(options.missing, list(columns))
    as_typed = {frames.named_by("text", name, columns) for name in options.text}
    numeric = {}
    for name, column in columns.items():
        texts = None if name in as_typed else column.numerals(declared[name])
        if texts is not None and (options.decimal or not numerals.may_be_lists(texts)):
            numeric[name] = texts
    decimal = options.decimal or _decimal_mark(numeric, separator, file)
    found = {}
    for name, column in columns.items():
        if name in numeric and numerals.are_numerals(numeric[name], decimal).all():
            found[name] = column.as_numbers(numeric[name], decimal, declared[name])
        else:
            found[name] = column.as_text(declared[name], name in as_typed)
    record = Provenance(blanked=tuple(name for name, x in found.items() if x.declared))
    changes = {name: [*declared_note(x.declared), *x.notes] for name, x in found.items()}
    data = pd.DataFrame({name: x.values for name, x in found.items()}, copy=False)
    return data, record.changing(changes)
