"""Where the table is in delimited text: its separator, its names and its first row."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from typing import Literal

import pyarrow as pa

from survey_stats.core.errors import DataError, listing
from survey_stats.data.files import exports, headings
from survey_stats.data.files.exports import Headings
from survey_stats.data.files.options import Options

_SEPARATORS = ",;\t|"
_ROWS_EXAMINED = 200
_BYTES_EXAMINED = 5_000_000


@dataclass(frozen=True)
class FileLine:
    cells: list[str]
    number: int
    start: int
    end: int
    """Both count bytes."""

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def _single_spaced(fields: list[str]) -> list[str]:
    """Few rows need it, and one look at a whole row costs less than one at each field."""
    row = "|".join(["", *fields, ""])
    if row.isprintable() and "  " not in row and "| " not in row and " |" not in row:
        return fields
    return [" ".join(field.split()) for field in fields]


@dataclass(frozen=True)
class Source:
    """A file's text, or a sheet written as text."""

    text: pa.Buffer
    """In UTF-8."""
    name: str
    options: Options
    _: KW_ONLY
    is_sheet: bool = False
    heading_row: int | None = None
    """The last row of a sheet's headings, if merged cells declare it."""

    @property
    def quoted(self) -> bool:
        return self.is_sheet or self.options.quotes is not False

    def lines(self, separator: str, within: float = math.inf) -> Iterator[FileLine]:
        """Those that hold anything and start ``within`` so many bytes.

        They stop at any with a field too long to be an answer.
        """
        start = end = 0

        def decoded() -> Iterator[str]:
            nonlocal end
            for line in io.BufferedReader(pa.BufferReader(self.text)):
                if end >= within:
                    return
                end += len(line)
                yield line.decode()

        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        reader = csv.reader(decoded(), delimiter=separator, skipinitialspace=True, quoting=quoting)
        try:
            for row, fields in enumerate(reader, 1):
                number = row if self.is_sheet else reader.line_num
                cells = _single_spaced(fields)
                if any(cells):
                    yield FileLine(cells, number, start, end)
                start = end
        except csv.Error:
            return


@dataclass(frozen=True, kw_only=True)
class FileLayout:
    separator: str
    names: tuple[str, ...]
    """One per field of a data row; empty where the header leaves a column unnamed."""
    named: int
    """How many fields the header has."""
    header_line: int
    body: int
    """The byte at which the data start."""
    quotes_text: bool
    """Whether every name is quoted, as R writes files. An unquoted NA is then missing."""
    questions: Sequence[str]
    notes: tuple[str, ...]


def _regularity(lines: list[FileLine]) -> tuple[float, int]:
    """The share of lines that have the commonest width above one, and that width."""
    widths = Counter(len(line.cells) for line in reversed(lines) if len(line.cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return count / max(len(lines), 1), width


def _lines_under_each(source: Source, separators: str, count: int) -> dict[str, list[FileLine]]:
    """The first lines. Separators that they lack all give the same, so only one is tried."""
    found: dict[str, list[FileLine]] = {}
    for separator in separators:
        if separator in found:
            continue
        found[separator] = lines = list(islice(source.lines(separator, _BYTES_EXAMINED), count))
        if len(lines) == count:
            text = source.text[: lines[-1].end].to_pybytes()
            lacking = [x for x in separators if x.encode() not in text]
            if separator in lacking:
                found |= dict.fromkeys(lacking, lines)
    return {x: found[x] for x in separators}


def _separated(source: Source) -> tuple[str, list[FileLine]]:
    options = source.options
    count = _ROWS_EXAMINED + max(options.header or 0, options.start or 0)
    candidates = "," if source.is_sheet else (options.sep or _SEPARATORS)
    found = _lines_under_each(source, candidates, count)
    first_line = options.header or 0
    tables = {x: [line for line in found[x] if line.number >= first_line] for x in found}
    regularity = {x: _regularity(lines) for x, lines in tables.items()}
    separator = max(regularity, key=lambda x: regularity[x])
    shares = {x: share for x, (share, _) in regularity.items()}
    single = [len(line.cells) == 1 for line in tables[separator]]
    # Below a title every line has the separator. In one column of answers, only some do.
    scattered = bool(single) and single[0] and single != sorted(single, reverse=True)
    if shares[separator] < (0.8 if scattered else 0.2):
        unused = [x for x in candidates if shares[x] == 0]
        separator = unused[0] if unused else candidates[0]
    return separator, found[separator]


def _is_title(line: FileLine, fullest: int) -> bool:
    """A title fills few cells. A header fills most, though a column of row numbers may lack one."""
    if line.cells[0].startswith("#") and line.filled < fullest:
        return True
    lacks_only_first = not line.cells[0] and all(line.cells[1:])
    return line.filled <= fullest / 2 and not lacks_only_first


def _ask_if_doubtful(lines: list[FileLine], is_first: bool, source: Source) -> None:
    top, *below = lines
    options = source.options
    file = source.name
    rows = [line.cells for line in below]
    if options.header is None and headings.may_be_answers(top.cells, rows, is_first):
        raise DataError(
            f"{file} may have no column names: line {top.number} holds "
            f"{listing(filter(None, top.cells), 4)}. Give the names' line, as in "
            f"header={top.number if is_first else 1}, or header=0 if there is none."
        )
    if not below or options.start is not None:
        return
    second = below[0].number
    shown = listing(filter(None, rows[0]), 3)
    if options.header is None and headings.may_be_names(rows[0], top.cells, rows[1:]):
        raise DataError(
            f"Line {second} of {file} holds {shown}. If those are the columns' names, give "
            f"header={second}. If they are a respondent's answers, give start={second}."
        )
    if headings.may_be_questions(rows[0], rows[1:]):
        raise DataError(
            f"Line {second} of {file} holds {shown}. If those describe the columns, give "
            f"start={second + 1}. If they are a respondent's answers, give start={second}."
        )


def _find_headings(lines: list[FileLine], source: Source) -> tuple[int, Headings]:
    """The place among the lines where the headings start, and what they say."""
    header = source.options.header or source.heading_row
    if header:
        first = next((i for i, line in enumerate(lines) if line.number >= header), None)
        if first is None:
            raise DataError(f"header={header} is past the end of {source.name}.")
    else:
        width = Counter(len(line.cells) for line in reversed(lines)).most_common(1)[0][0]
        fullest = max(line.filled for line in lines if len(line.cells) == width)
        first = next(i for i, line in enumerate(lines) if not _is_title(line, fullest))
    starts = [first] if header else range(first + 1)
    for i in starts:
        found = exports.recognise([line.cells for line in lines[i : i + 3]])
        # The user's word on where the names are goes before a signature's.
        following = lines[min(i + 1, len(lines) - 1)]
        if found and not (header and found.names == following.cells):
            return i, found
    _ask_if_doubtful(lines[first:], first == 0, source)
    top = lines[first]
    above = lines[first - 1]
    asks = above.number == top.number - 1 and headings.are_questions(above.cells, len(top.cells))
    return first, Headings("", 1, top.cells, above.cells if asks else ())


def _set_aside(lines: Sequence[FileLine], why: str, file: str) -> tuple[str, ...]:
    if not lines:
        return ()
    first, last = lines[0].number, lines[-1].number
    if first == last:
        return (f"Line {first} of {file} is set aside, {why}.",)
    return (f"Lines {first} to {last} of {file} are set aside, {why}.",)


def find_layout(source: Source) -> FileLayout:
    """Find what the options do not give."""
    separator, lines = _separated(source)
    options = source.options
    file = source.name
    if not lines:
        raise DataError(
            f"{file} holds no table. Is it empty? "
            "If a quotation mark is left open, give quotes=False."
        )
    if options.header == 0:
        first = 0
        found = Headings(source="", lines=0, names=())
    else:
        first, found = _find_headings(lines, source)
    after = first + found.lines
    questions = found.questions
    if options.start is not None:
        after = sum(line.number < options.start for line in lines)
        if found.lines and after <= first:
            raise DataError(
                f"start={options.start} must come after the names, which are on line "
                f"{lines[first].number}. If the file has none, give header=0."
            )
        if found.lines and not found.source and after > first + 1:
            questions = lines[first + 1].cells
    widths = Counter(len(line.cells) for line in lines[after:])
    width = widths.most_common(1)[0][0] if widths else 0
    names = list(found.names)
    while len(names) > max(width, 1) and len(names) not in widths and not names[-1]:
        names.pop()
    if options.names and len(options.names) != width:
        raise DataError(f"names= has {len(options.names)} names, and {file} {width} columns.")
    names = list(options.names) or names or [f"V{i + 1}" for i in range(width)]
    header = source.text[lines[first].start : lines[first].end].to_pybytes().decode()
    quoted = re.fullmatch(r'("[^"]*".?)+\s*', header)
    notes = _set_aside(lines[:first], "above the names", file)
    if after > first + 1 or not found.lines:
        if found.source:
            notes += _set_aside(lines[first:after], f"as headings from {found.source}", file)
        else:
            notes += _set_aside(
                lines[first + found.lines : after], "before the first respondent", file
            )
    return FileLayout(
        separator=separator,
        names=(*names, *[""] * (width - len(names))),
        named=len(names),
        header_line=lines[first].number,
        body=lines[after - 1].end if after else 0,
        quotes_text=bool(quoted and found.lines and not source.is_sheet),
        questions=questions,
        notes=notes,
    )
