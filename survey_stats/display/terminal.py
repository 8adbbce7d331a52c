"""Plain text that fits a terminal. Words wrap, and columns that do not fit go on below."""

import textwrap
from dataclasses import replace
from itertools import zip_longest

from rich.cells import cell_len

from survey_stats.display import layout, plain
from survey_stats.display.content import Row, TableContent

_NARROWEST = 20
"""Of a column whose words wrap."""
_INDENT = 2


def _width(table: TableContent) -> int:
    return max(map(cell_len, plain.text(table).splitlines()), default=0)


def _wrapped(words: str, width: int) -> list[str]:
    return textwrap.wrap(words, width, break_long_words=False, break_on_hyphens=False) or [""]


def _with_words_wrapped(table: TableContent, longest: int) -> TableContent:
    """A row goes on in further rows, which have nothing but the rest of its words."""
    wraps = [layout.holds_words(table, j) for j in range(len(table.header))]
    rows = []
    for row in table.rows:
        if row.spans:
            rows.append(row)
            continue
        columns = [
            _wrapped(cell, longest) if can_wrap and len(cell) > longest else [cell]
            for cell, can_wrap in zip(row.shown, wraps, strict=True)
        ]
        first, *others = zip_longest(*columns, fillvalue="")
        rows += [replace(row, cells=first), *(Row(cells, "indented") for cells in others)]
    return replace(table, rows=tuple(rows))


def _split(grid: TableContent, width: int) -> list[TableContent]:
    return layout.split(grid, lambda columns: _width(layout.some_columns(grid, columns)) <= width)


def _parts(grid: TableContent, width: int) -> list[TableContent]:
    """Words wrap only as far as they must, for the whole table to fit or else for its parts to."""
    if _width(grid) <= width:
        return [grid]
    lengths = range(width - _INDENT, _NARROWEST - 1, -5)
    for longest in lengths:
        if _width(narrower := _with_words_wrapped(grid, longest)) <= width:
            return [narrower]
    longest = max(width // 3, _NARROWEST)
    return _split(_with_words_wrapped(grid, longest), width)


def text(table: TableContent, width: int) -> str:
    grid = replace(table, title="", facts=(), notes=())

    def prose(*lines: str) -> str:
        return "\n".join(part for line in lines for part in _wrapped(line, width)).strip("\n")

    blocks = [
        prose(table.title, *table.facts),
        *map(plain.text, _parts(grid, width)),
        prose(*table.notes),
    ]
    return "\n\n".join(filter(None, blocks))
