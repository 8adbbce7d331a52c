"""Where the table is in a delimited text file: its separator, its header and its width."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from survey_stats.core.answers import NUMBER
from survey_stats.core.errors import DataError, listing
from survey_stats.data.files import headings

_SEPARATORS = ",;\t|"
_ROWS_EXAMINED = 200


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]
    """One per field of a data row; empty where the header leaves a column unnamed."""
    header_line: int
    body: int
    """Where the data start in the text."""
    quotes_text: bool
    """Whether every name is quoted, as R writes files. An unquoted NA is then missing."""
    questions: tuple[str, ...]
    """The columns' descriptions, from a line above or below their names."""
    notes: tuple[str, ...]
    of_sheet: bool


@dataclass(frozen=True)
class _Line:
    cells: list[str]
    number: int
    start: int
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def _lines(text: str, separator: str, by_row: bool, skipped: int) -> list[_Line]:
    source = io.StringIO(text[:5_000_000])
    reader, lines, start = csv.reader(source, delimiter=separator, skipinitialspace=True), [], 0
    try:
        for row, cells in enumerate(islice(reader, skipped + _ROWS_EXAMINED), 1):
            cells = [" ".join(cell.split()) for cell in cells]
            lines.append(
                _Line(cells, row if by_row else reader.line_num, start, start := source.tell())
            )
    except csv.Error:  # A field is very long, so the lines before it must do.
        lines = lines * (len(lines) > 1)
    return [line for line in lines if line.filled]


def _regularity(lines: list[_Line]) -> tuple[float, int]:
    """The share of lines that have the commonest width above one, and that width."""
    widths = Counter(len(line.cells) for line in reversed(lines) if len(line.cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return count / max(len(lines), 1), width


def _is_header(line: _Line, fullest: int) -> bool:
    """A title fills few cells. A header fills most, though a column of row numbers may lack one."""
    if line.cells[0].startswith("#") and line.filled < fullest:
        return False
    return line.filled > fullest / 2 or (not line.cells[0] and all(line.cells[1:]))


def _questions(top: _Line, lines: list[_Line], start: int | None) -> tuple[_Line | None, _Line]:
    """The line of the columns' questions, if there is one, and the last line before the data."""
    below = [line for line in lines if line.number > top.number]
    if start is None:
        count = headings.labelling_rows(top.cells, [line.cells for line in below])
    elif start > top.number:
        count = sum(line.number < start for line in below)
    else:
        raise DataError(f"start={start} must come after the names, which are on line {top.number}.")
    if count:
        return below[0] if "ImportId" not in below[0].cells[0] else None, below[count - 1]
    above = (line for line in lines if line.number == top.number - 1)
    return next((x for x in above if headings.are_questions(x.cells, len(top.cells))), None), top


def find_layout(
    text: str,
    name: str,
    separator: str | None,
    header: int | None,
    start: int | None,
    by_row: bool = False,
) -> Layout:
    """Find what is not given. ``header`` and ``start`` count lines from 1, or a sheet's rows."""
    options = {
        option: _lines(text, option, by_row, max(header or 0, start or 0))
        for option in separator or _SEPARATORS
    }
    separator = max(options, key=lambda option: _regularity(options[option]))
    if _regularity(options[separator])[0] < 0.2:
        separator = next(iter(options))
    lines = [line for line in options[separator] if line.number >= (header or 0)]
    if not lines:
        raise DataError(f"{name} holds no table. Is it empty, or is a quotation mark left open?")
    fullest = Counter(line.filled for line in reversed(lines)).most_common(1)[0][0]
    top = lines[0] if header else next(line for line in lines if _is_header(line, fullest))
    below = [line.cells for line in lines if line.number > top.number]
    if not header and below and headings.are_names(below[0], top.cells, below[1:]):
        top = lines[-len(below)]
    names = [cell for cell in top.cells if cell]
    if not header and (
        all(map(NUMBER.fullmatch, names))
        or (len(below) > 4 and headings.are_answers(top.cells, below))
    ):
        raise DataError(
            f"{name} has no column names: line {top.number} holds {listing(names, 4)}. "
            "Add a header line, or give its number as header=."
        )
    if repeated := [cell for cell, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"Line {top.number} of {name} names more than one column {listing(repeated)}. "
            "Rename them or, if the names are on another line, give its number as header=."
        )
    questions, last = _questions(top, options[separator], start)
    widths = Counter(len(line.cells) for line in lines if line.number > last.number)
    width = max(widths.most_common(1)[0][0] if widths else 0, len(top.cells))
    while width > 1 and width not in widths and len(top.cells) == width and not top.cells[-1]:
        width -= 1
        top.cells.pop()
    quoted = re.fullmatch(r'("[^"]*".?)+\s*', text[top.start : top.end])
    notes = (
        f"Line {top.number} of {name} has the names, and the rows start after line {last.number}.",
    ) * (last is not top)
    padded = (*top.cells, *[""] * (width - len(top.cells)))
    return Layout(
        separator,
        padded,
        top.number,
        last.end,
        bool(quoted),
        tuple("" if x in headings.SURVEYMONKEY else x for x in questions.cells)
        if questions
        else (),
        notes,
        by_row,
    )
