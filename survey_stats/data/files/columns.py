"""Columns of text as numbers or as answers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survey_stats.core import frames
from survey_stats.core.answers import answer_key
from survey_stats.core.arrays import Ints, Mask
from survey_stats.core.errors import DataError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.data import numerals
from survey_stats.data.files.options import Options
from survey_stats.data.missing import Declared, by_column, declared_note

_ZERO, _NINE, _PLUS, _POINT, _SMALL_E, _CAPITAL_E = b"09+.eE"
_FEW_TEXTS = 20


class TypedColumn(NamedTuple):
    values: np.ndarray | pd.Series | pd.api.extensions.ExtensionArray
    declared: int
    """In how many rows the answer was declared missing."""
    notes: list[str]


def _series(texts: pa.StringArray) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(texts), copy=False)


def _has_words(text: np.ndarray) -> bool:
    """Whether any byte belongs in no numeral. Commas and slashes are left for Arrow to refuse."""
    if text.min() < _PLUS:
        return True
    return bool(
        text.max() > _NINE and np.any((text > _NINE) & (text != _SMALL_E) & (text != _CAPITAL_E))
    )


def _has_leading_zero(text: np.ndarray, starts: Ints, lengths: Ints) -> bool:
    """As a ZIP code may."""
    from_zero = np.flatnonzero((text.take(starts, mode="clip") == _ZERO) & (lengths > 1))
    second = text.take(starts.take(from_zero) + 1)
    return bool(np.any((second >= _ZERO) & (second <= _NINE)))


def _plain_numbers(fields: pa.StringArray, has_points: bool) -> np.ndarray | None:
    """Of one block of a column. The checks run over all its bytes at once."""
    _, ends, characters = fields.buffers()
    ends = np.frombuffer(ends, np.int32, len(fields) + 1, 4 * fields.offset)
    if ends[0] == ends[-1]:
        return np.full(len(fields), np.nan)
    text = np.frombuffer(characters, np.uint8)[ends[0] : ends[-1]]
    if _has_words(text[:100]) or _has_words(text):
        return None
    has_marks = text.max() > _NINE or _POINT in text or _PLUS in text
    if has_marks and not has_points:
        return None
    lengths = ends[1:] - ends[:-1]
    has_blanks, longest = lengths.min() == 0, lengths.max()
    if longest == 1 and not (has_blanks or has_marks) and text.min() >= _ZERO:
        return text - _ZERO
    if _has_leading_zero(text, ends[:-1] - ends[0], lengths):
        return None
    if has_blanks:
        fields = pc.if_else(lengths > 0, fields, None)
    try:
        numbers = fields.cast(pa.float64() if has_marks or has_blanks else pa.int64())
    except pa.ArrowInvalid:
        return None
    found: np.ndarray = numbers.to_numpy(zero_copy_only=False)
    return None if longest > 15 and np.nanmax(abs(found)) >= 1e15 else found


@dataclass(frozen=True)
class PlainNumbers:
    """A column that is numbers beyond doubt, as most are, and so needs no look at each text."""

    values: np.ndarray
    """NaN for a blank."""

    @classmethod
    def of(cls, fields: pa.ChunkedArray, *, has_points: bool) -> Self | None:
        """None unless every field is blank or a bare numeral that loses nothing as a number.

        ``has_points`` says whether a point is known to be the decimal mark.
        """
        blocks = []
        for block in fields.chunks:
            if (numbers := _plain_numbers(block, has_points)) is None:
                return None
            blocks.append(numbers)
        if all(x.dtype == float and np.isnan(x).all() for x in blocks):
            return None
        return cls(np.concatenate(blocks, dtype=np.result_type(np.int64, *blocks)))

    @property
    def is_filled(self) -> Mask:
        return np.asarray(~np.isnan(self.values))

    def in_rows(self, rows: Mask) -> Self:
        return replace(self, values=self.values[rows])

    def label(self, row: int) -> str | None:
        """As for `TextColumn`. A number is no label."""
        return "" if np.isnan(self.values[row]) else None

    def typed(self, declared: Declared) -> TypedColumn:
        values, set_aside = self.values, 0
        if declared.numbers and (gone := np.isin(values, declared.numbers)).any():
            values, set_aside = np.where(gone, np.nan, values), int(np.count_nonzero(gone))
        if values.dtype == float:
            values = numerals.tidy_numbers(values)
        return TypedColumn(values, set_aside, [])


@dataclass(frozen=True)
class TextColumn:
    """A column as its distinct texts, and each row's place among them (-1 for a blank)."""

    texts: pd.Series
    codes: Ints
    has_na: bool = False
    """Whether some of the blanks were R's unquoted NA."""
    rows: pa.ChunkedArray | None = None
    """Each row's text, if the file's fields needed no trimming and so can serve as they are."""

    @classmethod
    def of(cls, fields: pa.ChunkedArray) -> "TextColumn":
        coded = fields.dictionary_encode().combine_chunks()
        has_na = coded.null_count > 0
        codes = (coded.indices.fill_null(-1) if has_na else coded.indices).to_numpy()
        texts = pc.utf8_trim_whitespace(coded.dictionary)
        is_filled = pc.binary_length(texts).to_numpy() > 0
        if is_filled.all() and texts.equals(coded.dictionary):
            return cls(_series(texts), codes, has_na, rows=fields.cast(pa.large_string()))
        distinct = pc.if_else(is_filled, texts, None).dictionary_encode()
        places = np.append(distinct.indices.fill_null(-1), np.int32(-1))
        return cls(_series(distinct.dictionary), places.take(codes), has_na)

    @property
    def is_filled(self) -> Mask:
        return self.codes >= 0

    def in_rows(self, rows: Mask) -> Self:
        return replace(self, codes=self.codes[rows], rows=None)

    def label(self, row: int) -> str | None:
        """A row's text, which may be blank; None if another row has it too."""
        code = self.codes[row]
        if code < 0:
            return ""
        return self.texts[code] if np.count_nonzero(self.codes == code) == 1 else None

    @cached_property
    def first_texts(self) -> list[str]:
        texts: list[str] = pa.array(self.texts.array)[:_FEW_TEXTS].to_pylist()
        return texts

    @cached_property
    def are_words(self) -> Mask:
        """Which texts are no numeral in any convention."""
        return ~numerals.are_numerals(self.texts, ".,")

    def declared_words(self, declared: Declared) -> Mask:
        gone = np.zeros(len(self.texts), dtype=bool)
        if declared.keys:
            words = self.texts[self.are_words]
            gone[self.are_words] = [answer_key(text) in declared.keys for text in words]
        return gone

    def rows_with(self, which: np.ndarray) -> int:
        return int(np.append(which, False)[self.codes].sum()) if which.any() else 0

    def numerals(self, declared: Declared) -> pd.Series | None:
        """The texts that are values, if this is a column of numbers."""
        for text in self.first_texts:  # One plain word or code settles it.
            is_blank = text in numerals.NO_NUMBER or answer_key(text) in declared.keys
            if numerals.is_code(text) or not (is_blank or numerals.is_numeral(text)):
                return None
        words, gone = self.are_words, self.declared_words(declared)
        blank = gone | (self.texts.isin(numerals.NO_NUMBER) & ~words.all())
        numeric = (~words | blank).all()
        return self.texts[~words] if numeric and not numerals.are_codes(self.texts) else None

    def as_numbers(self, texts: pd.Series, decimal: str, declared: Declared) -> TypedColumn:
        values = np.full(len(self.texts) + 1, np.nan)
        values[texts.index] = numerals.to_floats(texts, decimal)
        gone = np.isin(values[:-1], declared.numbers) | self.declared_words(declared)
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
        texts = self.texts.mask(gone) if gone.any() else self.texts
        set_aside = self.rows_with(gone)
        if gone.all():
            return TypedColumn(np.full(len(self.codes), np.nan), set_aside, [])
        if not as_typed and np.sum(~gone) <= _FEW_TEXTS:
            left = texts.array[~gone] if gone.any() else self.first_texts
            answers = [text.lower() for text in left if text != "NA"]
            if 0 < len(answers) < _FEW_TEXTS and set(answers) <= {"true", "false"}:
                truth = texts.str.lower().map({"true": True, "false": False}).astype("boolean")
                values = pd.Series(truth.array.take(self.codes, allow_fill=True))
                is_na = (texts == "NA").to_numpy(bool, na_value=False)
                return TypedColumn(values, set_aside, _blanks(self.texts, is_na))
        notes = ["An unquoted NA is read as missing, as R writes it."] if self.has_na else []
        rows = self.rows
        if rows is None or gone.any():
            rows = pa.array(texts.array).take(pa.array(self.codes, mask=self.codes < 0))
        return TypedColumn(pd.array(rows, dtype="str"), set_aside, notes)


FileColumn = TextColumn | PlainNumbers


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
    columns: Mapping[str, FileColumn], options: Options, separator: str, file: str
) -> tuple[pd.DataFrame, Provenance]:
    declared = dict.fromkeys(columns, Declared.of(())) | by_column(options.missing, list(columns))
    as_typed = {frames.named_by("text", name, columns) for name in options.text}
    numeric = {}
    for name, column in columns.items():
        if name in as_typed or isinstance(column, PlainNumbers):
            continue
        texts = column.numerals(declared[name])
        if texts is not None and (options.decimal or not numerals.may_be_lists(texts)):
            numeric[name] = texts
    decimal = options.decimal or _decimal_mark(numeric, separator, file)
    found = {}
    for name, column in columns.items():
        if isinstance(column, PlainNumbers):
            found[name] = column.typed(declared[name])
        elif name in numeric and numerals.are_numerals(numeric[name], decimal).all():
            found[name] = column.as_numbers(numeric[name], decimal, declared[name])
        else:
            found[name] = column.as_text(declared[name], name in as_typed)
    record = Provenance(blanked=tuple(name for name, x in found.items() if x.declared))
    changes = {name: [*declared_note(x.declared), *x.notes] for name, x in found.items()}
    data = pd.DataFrame({name: x.values for name, x in found.items()}, copy=False)
    return data, record.changing(changes)
