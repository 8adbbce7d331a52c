"""Columns of text as numbers or as answers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from survey_stats.core.answers import answer_key, yes_no
from survey_stats.core.arrays import Ints
from survey_stats.core.errors import DataError
from survey_stats.data import numerals
from survey_stats.data.missing import Declared, Missing, by_column


@dataclass(frozen=True)
class Column:
    """A column as its distinct texts, and each row's place among them (-1 for a blank)."""

    texts: pd.Series
    codes: Ints

    @classmethod
    def of(cls, fields: pa.ChunkedArray) -> "Column":
        coded = fields.combine_chunks()
        places = coded.indices.fill_null(-1).to_numpy()
        used = np.bincount(places + 1, minlength=len(coded.dictionary) + 1)[1:] > 0
        stripped = pd.Series(pd.arrays.ArrowStringArray(coded.dictionary)).str.strip()
        codes, texts = pd.factorize(stripped.where(used & (stripped != "")))
        return cls(pd.Series(texts), np.append(codes, -1).astype(np.int32)[places])

    def words(self, declared: Declared) -> tuple[np.ndarray, np.ndarray]:
        """Which texts are no numeral in any convention, and which of those are declared."""
        words = ~(numerals.are_numerals(self.texts, ".") | numerals.are_numerals(self.texts, ","))
        gone = words.copy()
        gone[words] = (
            [answer_key(text) in declared.keys for text in self.texts[words]]
            if declared.keys
            else False
        )
        return words, gone

    def numerals(self, declared: Declared) -> pd.Series | None:
        """The texts that are values, if this is a column of numbers."""
        words, gone = self.words(declared)
        numeric = (~words | gone | self.texts.isin(numerals.NO_NUMBER)).all()
        return self.texts[~words] if numeric and not numerals.are_codes(self.texts) else None

    def as_numbers(self, texts: pd.Series, decimal: str, declared: Declared) -> np.ndarray:
        values = np.full(len(self.texts) + 1, np.nan)
        values[texts.index] = numerals.to_floats(texts, decimal)
        values[np.isin(values, declared.numbers)] = np.nan
        return numerals.tidy_numbers(values[self.codes])

    def as_text(self, declared: Declared) -> pd.Series:
        texts = self.texts
        if declared.keys:
            texts = texts.mask(
                np.array([answer_key(text) in declared.keys for text in texts], bool)
            )
        answers = texts.mask(texts == "NA")
        if answers.count() < 20 and (coded := yes_no(answers.dropna())):
            texts = answers
            if answers.dropna().str.lower().isin(["true", "false"]).all():
                truth = pd.Series(coded, answers.dropna().index).reindex(texts.index)
                return pd.Series(truth.astype("boolean").array.take(self.codes, allow_fill=True))
        if texts.isna().all():
            return pd.Series(np.full(len(self.codes), np.nan))
        return pd.Series(texts.astype("str").array.take(self.codes, allow_fill=True))


def _decimal_mark(numeric: dict[str, pd.Series], separator: str, name: str) -> str:
    """The mark that the file's numbers prove. In a comma-separated file "1,3" may be a list."""
    if separator == ",":
        return "."
    proof = {
        mark: [
            column
            for column, texts in numeric.items()
            if not numerals.are_numerals(texts, other).all()
        ]
        for mark, other in (".,", ",.")
    }
    if bool(proof["."]) != bool(proof[","]):
        return "." if proof["."] else ","
    for column, texts in numeric.items():
        if len(unclear := texts[texts.str.contains("[.,]")]):
            raise DataError(
                f"{name} does not show whether its decimal mark is a point or a comma: column "
                f"{column!r} holds {unclear.iloc[0]!r}. Give decimal='.' or decimal=','."
            )
    return "."


def typed(
    columns: Mapping[str, Column], missing: Missing, decimal: str | None, separator: str, file: str
) -> pd.DataFrame:
    declared = dict.fromkeys(columns, Declared.of(())) | by_column(missing, list(columns))
    candidates = {name: column.numerals(declared[name]) for name, column in columns.items()}
    numeric = {name: texts for name, texts in candidates.items() if texts is not None}
    decimal = decimal or _decimal_mark(numeric, separator, file)
    return pd.DataFrame(
        {
            name: column.as_numbers(numeric[name], decimal, declared[name])
            if name in numeric and numerals.are_numerals(numeric[name], decimal).all()
            else column.as_text(declared[name])
            for name, column in columns.items()
        },
        copy=False,
    )
