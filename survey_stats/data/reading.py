"""Reading a CSV file as people save it, without guessing where it is ambiguous."""

import codecs
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from survey_stats.core import limits
from survey_stats.core.answers import answer_key, is_total, yes_no
from survey_stats.core.arrays import Ints
from survey_stats.core.errors import DataError, OptionError, check_choice, closest
from survey_stats.core.provenance import Provenance, Step
from survey_stats.data import numerals
from survey_stats.data.layout import Layout, find_layout
from survey_stats.data.missing import Declared, Missing, by_column

_OTHER_FORMATS = (
    ".xlsx",
    ".xls",
    ".ods",
    ".dta",
    ".sav",
    ".sas7bdat",
    ".parquet",
    ".rds",
    ".zip",
    ".gz",
)


def read_text(path: Path, encoding: str, remedy: str) -> str:
    """A file's text, or an error that says why it cannot be had."""
    try:
        name = codecs.lookup(encoding).name
        text = path.read_text(encoding="utf-8-sig" if name == "utf-8" else name)
    except LookupError:
        raise OptionError(f"encoding={encoding!r} is not a text encoding. {remedy}") from None
    except UnicodeError:
        text = "\0"
    except FileNotFoundError:
        near = closest(path.name, (other.name for other in path.parent.glob("*")))
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise DataError(f"There is no file {path}.{hint}") from None
    except OSError as problem:
        raise DataError(f"{path} cannot be read: {problem.strerror}.") from None
    if "\0" in text:
        raise DataError(f"{path.name} is not {encoding} text. {remedy}")
    return text


def _fields(text: str, layout: Layout, name: str) -> pa.Table:
    """Every field as text. A row of the wrong width is refused, since its values may have slid."""
    ragged = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(layout.separator, "").strip(' \t"\x1a'):
            return "skip"
        ragged.append(row)
        return "error"

    places = [str(i) for i in range(len(layout.names))]
    rows = text[layout.body :].rstrip("\x1a") + "\n"
    if f'{layout.separator} "' in rows:  # Arrow sees a quotation mark only at a field's very start.
        rows = re.sub(f'("[^"]*")|(?<=[{layout.separator}]) +(?=")', r"\1", rows)
    body = rows.encode()
    # A last row of our own shows whether an open quotation mark swallowed the end of the file.
    body += layout.separator.join("\0" * len(places)).encode()
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(body),
            arrow_csv.ReadOptions(column_names=places, use_threads=False, block_size=1 << 24),
            arrow_csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()),
                null_values=["NA"],
                strings_can_be_null=layout.quotes_text,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as problem:
        if not ragged:
            raise DataError(f"{name} cannot be read as a table: {problem}") from None
        row = ragged[0]
        start = row.text.partition("\n")[0]
        line = text.count("\n", 0, (text + "\n").find(f"\n{start}\n", layout.body - 1) + 1) + 1
        raise DataError(
            f"Line {line} of {name} has {row.actual_columns} fields where the table has "
            f"{row.expected_columns}: {start[:60]!r}. Delete the line if it is a note. Otherwise "
            f"look for a stray quotation mark, or an answer with an unquoted {layout.separator!r}."
        ) from None
    if table[-1][-1].as_py() != "\0":
        raise DataError(f"A quotation mark in row {len(table):,} of {name} is never closed.")
    return table.slice(0, len(table) - 1)


@dataclass(frozen=True)
class _Column:
    """A column as its distinct texts, and each row's place among them (-1 for a blank)."""

    texts: pd.Series
    codes: Ints

    @classmethod
    def of(cls, fields: pa.ChunkedArray) -> "_Column":
        stripped = pd.Series(pd.arrays.ArrowStringArray(fields)).str.strip()
        codes, texts = pd.factorize(stripped.mask(stripped == ""))
        return cls(pd.Series(texts), codes)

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
        values = np.append(texts.to_numpy(dtype=object, na_value=np.nan), np.nan)
        return pd.Series(values[self.codes])


def _check_last_row(columns: list[_Column], name: str) -> None:
    """Refuse a spreadsheet's row of totals, which would pass for one more respondent."""
    codes, texts = columns[0].codes, columns[0].texts
    alone = codes[-1] >= 0 and np.count_nonzero(codes == codes[-1]) == 1
    if alone and len(codes) > 1 and is_total(texts[codes[-1]]):
        raise DataError(
            f"The last row of {name} is {texts[codes[-1]]!r}, a row of totals. Delete it."
        )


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


def read(
    path: str | PathLike[str],
    *,
    missing: Missing = (),
    encoding: str = "utf-8",
    sep: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
) -> pd.DataFrame:
    """Read a CSV or other delimited text file.

    Codes with leading zeros stay text, and "None" and "NA" among words stay answers.

    Parameters
    ----------
    missing
        Answers that mean no answer: a list for every column, or a dict of lists by column.
    encoding
        For a file that is not UTF-8, such as "cp1252" from Excel on Windows.
    sep, decimal, header
        The separator, the decimal mark and the header's line number, where the file leaves doubt.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "survey.csv"
    >>> _ = file.write_text("zip;age\\n02134;41,5\\n33101;Refused\\n")
    >>> read(file, missing=["Refused"]).to_dict("list")
    {'zip': ['02134', '33101'], 'age': [41.5, nan]}
    """
    path = Path(path).expanduser()
    if path.suffix.lower() in _OTHER_FORMATS:
        raise DataError(
            f"{path.name} is not delimited text. Save it as CSV, or load it with pandas."
        )
    if decimal is not None:
        check_choice("decimal", decimal, ".,")
    if sep is not None:
        check_choice("sep", sep, ",;\t|: ")
    if header is not None:
        limits.check_count("header", header, least=1)
    text = read_text(
        path, encoding, 'Name its encoding, as in encoding="cp1252" or encoding="utf-16".'
    )
    layout = find_layout(text, path.name, sep, header)
    columns = {}
    for i, fields in enumerate(_fields(text, layout, path.name).columns):
        column, name = _Column.of(fields), layout.names[i]
        if not name and len(column.texts) and not any(layout.names[i:]):
            raise DataError(
                f"The rows of {path.name} have more values than line {layout.header_line} has "
                "names. Name every column, or give the header's line number as header=."
            )
        if name or len(column.texts):
            columns[name or f"Unnamed: {i}"] = column
    filled = np.any([column.codes >= 0 for column in columns.values()], axis=0)
    if not filled.any():
        raise DataError(f"{path.name} has column names on line {layout.header_line}, but no rows.")
    columns = {
        name: _Column(column.texts, column.codes[filled]) for name, column in columns.items()
    }

    _check_last_row(list(columns.values()), path.name)

    declared = dict.fromkeys(columns, Declared.of(())) | by_column(missing, list(columns))
    candidates = {name: column.numerals(declared[name]) for name, column in columns.items()}
    numeric = {name: texts for name, texts in candidates.items() if texts is not None}
    decimal = decimal or _decimal_mark(numeric, layout.separator, path.name)
    data = pd.DataFrame(
        {
            name: column.as_numbers(numeric[name], decimal, declared[name])
            if name in numeric and numerals.are_numerals(numeric[name], decimal).all()
            else column.as_text(declared[name])
            for name, column in columns.items()
        }
    )
    blanked = [
        name for name, column in columns.items() if data[name].count() < np.sum(column.codes >= 0)
    ]
    first = Step(f"Rows in {path.name}", len(data))
    return Provenance(steps=(first,), blanked=tuple(blanked)).attach(data)
