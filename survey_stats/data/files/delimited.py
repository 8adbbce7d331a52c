"""Delimited text as people save it, without guessing where it is ambiguous."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from survey_stats.core.answers import answer_key, is_total
from survey_stats.core.errors import DataError
from survey_stats.core.provenance import Provenance
from survey_stats.data.files.columns import Column, typed
from survey_stats.data.files.layout import Layout
from survey_stats.data.missing import Missing

_LONGEST_LABEL, _LAST_ROWS = 80, 4


def _fields(text: str, layout: Layout, name: str) -> pa.Table:
    """Every field as text. A row of the wrong width is refused, since its values may have slid."""
    ragged = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(layout.separator, "").strip(' \t"\x1a'):
            return "skip"
        ragged.append(row)
        return "error"

    places = [str(i) for i in range(len(layout.names))]
    rows = text[layout.body :].rstrip("\x1a")
    # Arrow sees a quotation mark only at a field's very start.
    if '"' in rows and f'{layout.separator} "' in rows:
        rows = re.sub(f'("[^"]*")|(?<=[{layout.separator}]) +(?=")', r"\1", rows)
    # A last row of our own shows whether an open quotation mark swallowed the end of the file.
    rows += "\n" + layout.separator.join("\0" * len(places))
    body = rows.encode()
    del rows
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(body),
            arrow_csv.ReadOptions(column_names=places, use_threads=False, block_size=1 << 24),
            arrow_csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.dictionary(pa.int32(), pa.string())),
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


def _check_totals(columns: Mapping[str, Column], data: pd.DataFrame, file: str) -> None:
    """Refuse a spreadsheet's row of totals or means, which would pass for one more respondent."""
    first = next(iter(columns.values()))
    for row in range(max(len(data) - _LAST_ROWS, 1), len(data)):
        code = first.codes[row]
        label = (
            first.texts[code] if code >= 0 and np.count_nonzero(first.codes == code) == 1 else ""
        )
        if is_total(label) or answer_key(label) in ("sum", "sums", "mean", "means", "average"):
            raise DataError(f"Near the end of {file} is {label!r}, a row of totals. Delete it.")
        for name, x in data.select_dtypes("number").items() if code < 0 else ():
            if np.isclose(x[row], x[:row].sum()) and x[row] > 3 * x[:row].abs().max() > 0:
                raise DataError(
                    f"Near the end of {file} is a row of totals, with {name} = {x[row]:g}. Delete "
                    "it."
                )


def _check_quotes(column: Column, layout: Layout, file: str) -> None:
    """Two stray quotation marks make one field of all the rows between them."""
    separators = len(layout.names) - 1
    for text in column.texts[column.texts.str.contains("\n", regex=False)] if separators else ():
        first, *middle, last = text.split("\n")
        whole = all(line.count(layout.separator) == separators for line in (*middle, first + last))
        if whole and (middle or layout.separator != ","):
            raise DataError(
                f"In {file}, a quotation mark before {first[:40]!r} is not closed on its line, and "
                f"swallows the next {len(middle) + 1:,} rows. Delete it, or close it."
            )


def read_table(
    text: str, layout: Layout, file: str, missing: Missing, decimal: str | None
) -> tuple[pd.DataFrame, Provenance]:
    columns = {}
    for i, fields in enumerate(_fields(text, layout, file).columns):
        column, name = Column.of(fields), layout.names[i]
        if not layout.of_sheet:
            _check_quotes(column, layout, file)
        if not name and len(column.texts) and not any(layout.names[i:]):
            raise DataError(
                f"The rows of {file} have more values than line {layout.header_line} has "
                "names. Name every column, or give the header's line number as header=."
            )
        if name or len(column.texts):
            columns[name or f"Unnamed: {i}"] = column
    filled = np.any([column.codes >= 0 for column in columns.values()], axis=0)
    if not filled.any():
        raise DataError(f"{file} has column names on line {layout.header_line}, but no rows.")
    if not filled.all():
        columns = {name: Column(x.texts, x.codes[filled]) for name, x in columns.items()}
    data = typed(columns, missing, decimal, layout.separator, file)
    _check_totals(columns, data, file)
    blanked = (name for name, x in columns.items() if data[name].count() < np.sum(x.codes >= 0))
    questions = {
        name: x for name, x in zip(layout.names, layout.questions, strict=False) if name and x
    }
    labels = {name: x for name, x in questions.items() if len(x) <= _LONGEST_LABEL}
    return data, Provenance(labels, questions, notes=layout.notes, blanked=tuple(blanked))
