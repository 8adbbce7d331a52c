"""Fitting a table to a printed page: its type size, its columns' widths, and which way up."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar

from survey_stats.display.cells import Interval, Number, is_aligned
from survey_stats.display.content import Row, Span, TableContent

PADDING = 0.8
"""Between columns, in ems."""
_LEAST_FOR_WORDS = 11.0
_LONGEST_UNWRAPPED = 14.0
"""Of text in a column that is not part of the stub."""
_LONGEST_WORD = 18.0
"""That a column makes room for, so that a code is not broken."""
_MOST_KEPT_TOGETHER = 24
_SLACK = 1.18
"""Room for a wider type than was reckoned with, since a figure must never wrap."""
_NARROW = " .,:;'!|()[]ijltfr"
_WIDE = "-<>=+%&@#mwABCDEGHKLMNOPQRTUVWXYZ"

AnyTable = TypeVar("AnyTable", bound=TableContent)


def ems(text: str) -> float:
    """About how wide text is in a roman type."""
    widths = []
    for character in text:
        if character in _NARROW:
            widths.append(0.34)
        elif character in _WIDE:
            widths.append(0.8)
        elif character > "\u2e80":  # Chinese, Japanese and Korean
            widths.append(1)
        else:
            widths.append(0.52)
    return sum(widths)


def _for_exponents(cell: str) -> float:
    """In type, "e-05" becomes "×10⁻⁵", which is wider."""
    return 1.4 * cell.count("e") if isinstance(cell, Number | Interval) else 0


def _from_the_point(cell: Number) -> float:
    return ems(cell.halves[1]) + _for_exponents(cell) + 0.42 * len(cell.stars)


def halves(cells: Sequence[Number]) -> tuple[float, float]:
    """The room that numbers need before their decimal points, and from there on."""
    before = max((ems(cell.halves[0]) for cell in cells), default=0)
    after = max(map(_from_the_point, cells), default=0)
    return before, after


class TypeMetrics(NamedTuple):
    """How much room a format needs."""

    slack: float
    """What `ems` is multiplied by for text that cannot wrap."""
    figures: Callable[[Sequence[Number]], float]
    """The width of a column's aligned figures, in ems."""


_ANY_TYPE = TypeMetrics(_SLACK, figures=lambda cells: _SLACK * sum(halves(cells)))


@dataclass(frozen=True)
class Layout:
    points: int
    landscape: bool
    widths: tuple[float, ...]
    """In ems, without padding."""
    wrapped: tuple[bool, ...]


def _cell_width(row: Row, column: int) -> float:
    indent = 1 if column == 0 and row.role == "indented" else 0
    return ems(row.shown[column]) + _for_exponents(row.shown[column]) + indent


def holds_words(table: TableContent, column: int) -> bool:
    """Whether its cells may wrap: those of the stub, and of a column of sentences."""
    if column < table.stub:
        return True
    if table.numbers(column):
        return False
    texts = (row.cells[column] for row in table.rows if type(row.cells[column]) is str)
    return any(ems(text) > _LONGEST_UNWRAPPED for text in texts)


def _needs(table: TableContent, metrics: TypeMetrics) -> tuple[list[float], list[float]]:
    """Each column's width on one line, and the least if its words wrap."""
    rows = [row for row in table.rows if not row.spans]
    natural = []
    least = []
    for j, heading in enumerate(table.header):
        if holds_words(table, j):
            widest = max([ems(heading), *(_cell_width(row, j) for row in rows)])
            wrapped = max(_LEAST_FOR_WORDS, min(widest / 2, 20))
            words = " ".join([heading, *(row.shown[j] for row in rows)]).split()
            unbroken = metrics.slack * min(max(map(ems, words), default=0), _LONGEST_WORD)
            natural.append(max(widest, unbroken))
            least.append(max(min(widest, wrapped), unbroken))
        else:
            texts = [_cell_width(row, j) for row in rows if not is_aligned(row.cells[j])]
            body = max(metrics.figures(table.numbers(j)), metrics.slack * max(texts, default=0))
            longest_word = max(map(ems, heading.split()), default=0)
            natural.append(max(body, metrics.slack * ems(heading)))
            least.append(max(body, metrics.slack * longest_word))
    for line in table.spans:
        ends = accumulate(span.width for span in line)
        for span, end in zip(line, ends, strict=True):
            start = end - span.width
            longest_word = metrics.slack * max(map(ems, span.text.split()), default=0)
            lacking = max(longest_word - sum(least[start:end]), 0)
            for j in range(start, end):
                least[j] += lacking / span.width
                natural[j] = max(natural[j], least[j])
    return natural, least


Page = tuple[float, int, bool]
"""A text width and a type size in points, and whether the page is turned."""


def _holds(page: Page, least: Sequence[float]) -> bool:
    width, points, _ = page
    return sum(least) + PADDING * len(least) <= width / points


def lay_out(table: TableContent, pages: Sequence[Page], metrics: TypeMetrics = _ANY_TYPE) -> Layout:
    """Take the first page that holds the table, or else the last."""
    natural, least = _needs(table, metrics)
    width, points, landscape = next((page for page in pages if _holds(page, least)), pages[-1])
    spare = width / points - PADDING * len(least) - sum(least)
    wanted = sum(natural) - sum(least)
    share = min(max(spare, 0) / wanted, 1) if wanted else 1
    widths = tuple(low + share * (high - low) for low, high in zip(least, natural, strict=True))
    wrapped = tuple(w < high - 1e-6 for w, high in zip(widths, natural, strict=True))
    return Layout(points, landscape, widths, wrapped)


def line_count(table: TableContent, page: Layout) -> int:
    """About how many lines the table takes, with its title and notes."""
    full_width = max(sum(page.widths) + PADDING * len(page.widths), 34)

    def lines(text: str, width: float) -> int:
        return 1 if ems(text) <= width + 0.1 else math.ceil(1.15 * ems(text) / width)

    def height(row: Row) -> int:
        if row.spans:
            return lines(row.cells[0], full_width)
        return max(
            lines(text, width + 0.1) for text, width in zip(row.shown, page.widths, strict=True)
        )

    prose = sum(lines(text, full_width) for text in (table.title, *table.facts, *table.notes))
    return sum(map(height, table.rows)) + prose + 2 * len(table.head)


def kept_with_next(table: TableContent) -> list[bool]:
    """For each row, whether a page must not end after it.

    A heading stays with its first row and an estimate with its error. The fit statistics stay
    with each other, with the last estimate before them, and with the notes.
    """
    rows = table.rows
    recent = range(max(len(rows) - _MOST_KEPT_TOGETHER, 0), len(rows))
    closing = next((i for i in recent if rows[i].role == "footer"), len(rows) - 1)
    return [
        i >= closing - 1 or row.spans or rows[i + 1].role == "continued"
        for i, row in enumerate(rows)
    ]


def some_columns(table: AnyTable, chosen: Sequence[int]) -> AnyTable:
    def spans(line: tuple[Span, ...]) -> tuple[Span, ...]:
        owners = [k for k, span in enumerate(line) for _ in range(span.width)]
        widths = Counter(owners[j] for j in chosen)
        return tuple(Span(line[k].text, width) for k, width in widths.items())

    def row_part(row: Row) -> Row:
        return replace(row, cells=tuple(row.cells[j] for j in chosen))

    return replace(
        table,
        header=tuple(table.header[j] for j in chosen),
        rows=tuple(map(row_part, table.rows)),
        spans=tuple(map(spans, table.spans)),
    )


def split(table: AnyTable, fits: Callable[[list[int]], bool]) -> list[AnyTable]:
    """As many tables as its columns need, each with the stub. Those under a heading stay together.

    ``fits`` says whether there is room for some columns.
    """
    stub = list(range(table.stub))
    headings = table.spans[-1] if table.spans else table.head[-1]
    ends = accumulate(span.width for span in headings)
    chosen: list[list[int]] = [[]]
    for start, end in pairwise([table.stub, *(end for end in ends if end > table.stub)]):
        group = [list(range(start, end))] if end - start <= 4 else [[j] for j in range(start, end)]
        for columns in group:
            if chosen[-1] and not fits(stub + chosen[-1] + columns):
                chosen.append([])
            chosen[-1] += columns
    return [some_columns(table, stub + columns) for columns in chosen]


def parts(table: AnyTable, page: Page, metrics: TypeMetrics = _ANY_TYPE) -> list[AnyTable]:
    """A table too wide for any page, as several."""
    _, least = _needs(table, metrics)
    found = split(table, lambda columns: _holds(page, [least[j] for j in columns]))
    found[1:] = [replace(part, title=f"{table.title} (continued)") for part in found[1:]]
    return [*(replace(part, notes=()) for part in found[:-1]), found[-1]]
