"""Delimited text as people save it, without guessing where it is ambiguous."""

import math
import re
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from survey_stats.core import parallel
from survey_stats.core.answers import answer_key
from survey_stats.core.errors import DataError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.data.files.columns import FileColumn, PlainNumbers, TextColumn, typed
from survey_stats.data.files.layout import FileLayout, Source, find_layout

_LONGEST_LABEL = 80
_LAST_ROWS = 4
_PIECE = 1 << 16
_ROWS_FOR_THREADS = 20_000
"""Shorter columns are done so soon that threads would only wait for each other."""
_LEAST_BLOCK = 1 << 20
_LARGEST_BLOCK = 1 << 24
_TOTAL = re.compile(r"(grand |column )?(totals?|sums?)( ?[:(].*)?")
_SUMMARY = re.compile(r"|(totals?|all)\b.*|(mean|average)s?:?")
_STRAY_QUOTE = "If a quotation mark is part of an answer, give quotes=False."


def _ragged_error(
    rows: list[arrow_csv.InvalidRow], source: Source, layout: FileLayout
) -> DataError:
    """For the first in the file. Each thread reports the first of its own block."""
    text = source.text.to_pybytes()
    framed = b"\n" + text + b"\n"

    def line_of(row: arrow_csv.InvalidRow) -> int:
        start = row.text.partition("\n")[0]
        return text.count(b"\n", 0, framed.find(f"\n{start}\n".encode(), layout.body)) + 1

    row = min(rows, key=line_of)
    line, start = line_of(row), row.text.partition("\n")[0]
    if '"' in row.text:
        other_cause = _STRAY_QUOTE
    else:
        other_cause = f"If {layout.separator!r} does not part the columns, give sep=."
    return DataError(
        f"Line {line} of {source.name} has {row.actual_columns} fields where the table has "
        f"{row.expected_columns}: {start[:60]!r}. If it is a note, leave it out with "
        f"skip={[*source.options.skip, line]}, or give the last respondent's line as end=. "
        f"{other_cause}"
    )


def _holds(text: pa.Buffer, part: str) -> bool:
    """A buffer cannot be searched, so it is copied a piece at a time."""
    wanted, view = part.encode(), memoryview(text)
    starts = range(0, len(view), _PIECE)
    return any(wanted in view[at : at + _PIECE + len(wanted)].tobytes() for at in starts)


def _rows(source: Source, layout: FileLayout) -> pa.Buffer:
    """Without the marks with which DOS ended a file."""
    end = len(source.text)
    while end > layout.body and source.text[end - 1] == 0x1A:
        end -= 1
    return source.text[layout.body : end]


def _for_quotes(rows: pa.Buffer, layout: FileLayout) -> pa.Buffer:
    """With a last row of our own, which an open quotation mark would swallow."""
    separator = layout.separator
    if _holds(rows, f'{separator} "'):  # Arrow sees a quotation mark only at a field's very start.
        rows = re.sub(f'("[^"]*")|(?<=[{separator}]) +(?=")'.encode(), rb"\1", rows.to_pybytes())
    last = ("\n" + separator.join("\0" * len(layout.names))).encode()
    body = pa.allocate_buffer(len(rows) + len(last))
    with pa.FixedSizeBufferWriter(body) as writer:
        writer.write(rows)
        writer.write(last)
    return body


def _block_size(size: int) -> int:
    """Blocks are parsed side by side. They are few, since no row may be longer than one."""
    blocks = 2 * math.ceil((size + 1) / (2 * _LARGEST_BLOCK))
    return max(size // blocks + 1, _LEAST_BLOCK)


def _fields(source: Source, layout: FileLayout) -> pa.Table:
    """Every field as text. A row of the wrong width is refused, since its values may have slid."""
    name = source.name
    ragged = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(layout.separator, "").strip(' \t"\x1a'):
            return "skip"
        ragged.append(row)
        return "error"

    places = [str(i) for i in range(len(layout.names))]
    body = _rows(source, layout)
    if not len(body):
        return pa.table(dict.fromkeys(places, pa.array([], pa.string())))
    has_quotes = source.quoted and _holds(body, '"')
    if has_quotes:
        body = _for_quotes(body, layout)
    block = _block_size(len(body))
    try:
        table = arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(
                column_names=places, use_threads=len(body) > block, block_size=block
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                quote_char='"' if has_quotes else False,
                newlines_in_values=has_quotes,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()),
                check_utf8=False,  # It has just been encoded.
                null_values=["NA"],
                strings_can_be_null=layout.quotes_text,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as problem:
        if not ragged:
            raise DataError(f"{name} cannot be read as a table: {problem}") from None
        raise _ragged_error(ragged, source, layout) from None
    if not has_quotes:
        return table
    if table[-1][-1].as_py() != "\0":
        raise DataError(
            f"A quotation mark in row {len(table):,} of {name} is never closed. {_STRAY_QUOTE}"
        )
    return table.slice(0, len(table) - 1)


def _sums_up(row: int, first: FileColumn, data: pd.DataFrame) -> bool:
    """Whether a row is labelled a total, or holds the sum or mean of those above it."""
    if (text := first.label(row)) is None:
        return False
    label = answer_key(text)
    if _TOTAL.fullmatch(label):
        return True
    if not _SUMMARY.fullmatch(label):
        return False
    for _, x in data.select_dtypes("number").items():
        above = x[:row]
        if np.isclose(x[row], above.sum()) and x[row] > 3 * above.abs().max() > 0:
            return True
        if label and x[row] % 1 and abs(x[row] - above.mean()) < 0.06:
            return True
    return False


def _check_totals(
    first: FileColumn, data: pd.DataFrame, source: Source, layout: FileLayout
) -> None:
    """A spreadsheet's row of totals or means would pass for one more respondent."""
    for row in range(max(len(data) - _LAST_ROWS, 1), len(data)):
        if _sums_up(row, first, data):
            lines = deque(source.lines(layout.separator), maxlen=len(data) - row + 1)
            raise DataError(
                f"Line {lines[1].number} of {source.name} may be a row of totals: "
                f"{listing(filter(None, lines[1].cells), 3)}. If so, give end={lines[0].number}. "
                f"If it is a respondent, give end={lines[-1].number}."
            )


def _check_quotes(column: TextColumn, layout: FileLayout, file: str) -> None:
    """Two stray quotation marks make one field of all the rows between them."""
    separators = len(layout.names) - 1
    if not separators:
        return
    texts = pa.array(column.texts.array)
    for text in texts.filter(pc.match_substring(texts, "\n")).to_pylist():
        first, *middle, last = text.split("\n")
        whole = all(line.count(layout.separator) == separators for line in (*middle, first + last))
        if whole and (middle or layout.separator != ","):
            raise DataError(
                f"In {file}, a quotation mark before {first[:40]!r} is not closed on its line, and "
                f"swallows the next {len(middle) + 1:,} rows. {_STRAY_QUOTE} If it is one answer "
                "of several lines, give quotes=True."
            )


def _told_apart(names: tuple[str, ...]) -> list[str]:
    """A name that comes again is numbered each time, so that no column is taken for another."""
    counts = Counter(names)
    taken = set(names)
    found = []
    for name in names:
        if name and counts[name] > 1:
            number = 1
            while f"{name} ({number})" in taken:
                number += 1
            name = f"{name} ({number})"
            taken.add(name)
        found.append(name)
    return found


def _columns(source: Source, layout: FileLayout, names: list[str]) -> Mapping[str, FileColumn]:
    """Those with a name or a value, without the rows that are empty."""
    options, table = source.options, _fields(source, layout)
    as_typed = {str(name).casefold() for name in options.text}
    has_points = options.decimal == "." if options.decimal else layout.separator == ","

    def read(i: int) -> FileColumn:
        fields = table[i]
        is_text = (names[i] or f"Unnamed: {i}").casefold() in as_typed
        numbers = None if is_text else PlainNumbers.of(fields, has_points=has_points)
        return numbers or TextColumn.of(fields)

    in_turn = parallel.map_blocks if table.num_rows >= _ROWS_FOR_THREADS else map
    columns = {}
    for i, column in enumerate(in_turn(read, range(table.num_columns))):
        has_values = isinstance(column, PlainNumbers) or len(column.texts) > 0
        if isinstance(column, TextColumn) and not source.is_sheet and options.quotes is None:
            _check_quotes(column, layout, source.name)
        if i >= layout.named and has_values:
            raise DataError(
                f"The rows of {source.name} have more values than line {layout.header_line} has "
                f"names. Give all {len(names)} as names=, the names' line as header=, or "
                f"another separator than {layout.separator!r} as sep=."
            )
        if names[i] or has_values:
            columns[names[i] or f"Unnamed: {i}"] = column
    filled = np.zeros(table.num_rows, dtype=bool)
    for column in columns.values():
        filled |= column.is_filled
        if filled.all():
            break
    if not filled.any():
        raise DataError(
            f"{source.name} has column names on line {layout.header_line}, but no rows. If that "
            "line is a respondent, give header=0."
        )
    if filled.all():
        return columns
    return {name: x.in_rows(filled) for name, x in columns.items()}


def read_table(source: Source) -> tuple[pd.DataFrame, Provenance]:
    layout = find_layout(source)
    options = source.options
    names = _told_apart(layout.names)
    columns = _columns(source, layout, names)
    data, record = typed(columns, options, layout.separator, source.name)
    if options.end is None:
        _check_totals(next(iter(columns.values())), data, source, layout)
    renamed = {
        name: [f"The file names several columns {own!r}; they are numbered from the left."]
        for name, own in zip(names, layout.names, strict=True)
        if name != own
    }
    notes = list(layout.notes)
    if options.skip:
        notes.append(
            f"Lines of {source.name} that are skipped: {', '.join(map(str, options.skip))}."
        )
    if options.end:
        notes.append(f"{source.name} is read up to line {options.end}.")
    questions = {name: x for name, x in zip(names, layout.questions, strict=False) if name and x}
    labels = {name: x for name, x in questions.items() if len(x) <= _LONGEST_LABEL}
    record = replace(record, labels=labels, descriptions=questions, layout=tuple(notes))
    return data, record.changing(renamed)
