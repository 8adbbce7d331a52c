"""Fitting a table to a printed page: its type size, its columns' widths, and which way up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from survey_stats.display.cells import Number, is_aligned
from survey_stats.display.table import Span, Table

PADDING = 0.8
"""Between columns, in ems."""
_LEAST_FOR_WORDS = 11.0
_SLACK = 1.18
"""Room for a wider type than was reckoned with, since a figure must never wrap."""


def ems(text: str) -> float:
    """About how wide text is in a roman type."""
    narrow, wide = " .,:;'!|()[]ijltfr", "-<>=+%&@#mwABCDEGHKLMNOPQRTUVWXYZ"
    return sum(
        0.34 if c in narrow else 0.8 if c in wide else 1 if c > "\u2e80" else 0.52 for c in text
    )


def halves(cells: Sequence[Number]) -> tuple[float, float]:
    """The room that numbers need before their decimal points, and from there on."""
    before = max((ems(cell.halves[0]) for cell in cells), default=0)
    # In type, "e-05" becomes "×10⁻⁵".
    rests = (ems(c.halves[1]) + 1.4 * ("e" in c) + 0.42 * len(c.stars) for c in cells)
    after = max(rests, default=0)
    return before, after


@dataclass(frozen=True)
class Layout:
    points: int
    landscape: bool
    widths: tuple[float, ...]
    """In ems, without padding."""
    wrapped: tuple[bool, ...]


def _needs(table: Table) -> tuple[list[float], list[float]]:
    """Each column's width on one line, and the least if its words wrap."""
    natural, least = [], []
    for j, heading in enumerate(table.header):
        rows = [row for row in table.rows if not row.spans]
        cells = [ems(row.shown[j]) + (j == 0 and row.role == "indented") for row in rows]
        if j < table.stub:
            natural.append(max([ems(heading), *cells]))
            least.append(min(natural[-1], max(_LEAST_FOR_WORDS, min(natural[-1] / 2, 20))))
        else:
            texts = [w for w, row in zip(cells, rows, strict=True) if not is_aligned(row.cells[j])]
            body = max([sum(halves(table.numbers(j))), *texts])
            natural.append(_SLACK * max(body, ems(heading)))
            least.append(_SLACK * max([body, *map(ems, heading.split())]))
    return natural, least


Page = tuple[float, int, bool]
"""A text width and a type size in points, and whether the page is turned."""


def _holds(page: Page, least: Sequence[float]) -> bool:
    return sum(least) + PADDING * len(least) <= page[0] / page[1]


def lay_out(table: Table, pages: Sequence[Page]) -> Layout:
    """Take the first page that holds the table, or else the last."""
    natural, least = _needs(table)
    width, points, landscape = next((page for page in pages if _holds(page, least)), pages[-1])
    spare, wanted = width / points - PADDING * len(least) - sum(least), sum(natural) - sum(least)
    share = min(max(spare, 0) / wanted, 1) if wanted else 1
    widths = tuple(low + share * (high - low) for low, high in zip(least, natural, strict=True))
    wrapped = tuple(w < high - 1e-6 for w, high in zip(widths, natural, strict=True))
    return Layout(points, landscape, widths, wrapped)


def _some_columns(table: Table, chosen: Sequence[int]) -> Table:
    def spans(line: tuple[Span, ...]) -> tuple[Span, ...]:
        owners = [k for k, span in enumerate(line) for _ in range(span.width)]
        return tuple(Span(line[k].text, n) for k, n in Counter(owners[j] for j in chosen).items())

    return replace(
        table,
        header=tuple(table.header[j] for j in chosen),
        rows=tuple(replace(row, cells=tuple(row.cells[j] for j in chosen)) for row in table.rows),
        spans=tuple(map(spans, table.spans)),
    )


def parts(table: Table, page: Page) -> list[Table]:
    """A table too wide for any page, as several. Columns under one heading stay together."""
    least, stub = _needs(table)[1], list(range(table.stub))
    ends = accumulate(span.width for span in table.head[-1 - bool(table.spans)])
    chosen: list[list[int]] = [[]]
    for start, end in pairwise([table.stub, *(end for end in ends if end > table.stub)]):
        group = [list(range(start, end))] if end - start <= 4 else [[j] for j in range(start, end)]
        for columns in group:
            if chosen[-1] and not _holds(page, [least[j] for j in stub + chosen[-1] + columns]):
                chosen.append([])
            chosen[-1] += columns
    found = [_some_columns(table, stub + columns) for columns in chosen]
    found[1:] = [replace(part, title=f"{table.title} (continued)") for part in found[1:]]
    return [*(replace(part, notes=()) for part in found[:-1]), found[-1]]
