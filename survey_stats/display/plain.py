"""Tables as plain text and as Markdown."""

import re

from rich.cells import cell_len

from survey_stats.display.cells import Number, is_aligned
from survey_stats.display.content import Row, Span, TableContent

_GAP = 3


def _aligned(table: TableContent) -> list[list[str]]:
    """The rows' cells, with numbers padded on the right so that their points line up."""

    def tail(cell: Number) -> int:
        return len(cell) - len(cell.halves[0])

    tails = [max(map(tail, table.numbers(j)), default=0) for j in range(len(table.header))]

    def padded(row: Row) -> list[str]:
        return [
            cell + " " * (longest - tail(cell)) if is_aligned(cell) else cell
            for cell, longest in zip(row.shown, tails, strict=True)
        ]

    return [padded(row) for row in table.rows]


def _pad(text: str, width: int, side: str) -> str:
    spare = max(width - cell_len(text), 0)
    left = {"left": 0, "centre": spare // 2, "right": spare}[side]
    return " " * left + text + " " * (spare - left)


def text(table: TableContent) -> str:
    grid = _aligned(table)
    for row, cells in zip(table.rows, grid, strict=True):
        cells[0] = {"indented": "  {}", "panel": "[{}]"}.get(row.role, "{}").format(cells[0])
    sized = [table.header, *(c for row, c in zip(table.rows, grid, strict=True) if not row.spans)]
    widths = [max(map(cell_len, column)) for column in zip(*sized, strict=True)]

    def room(line: tuple[Span, ...]) -> list[int]:
        """Each span's width, once its last column has been widened to hold it."""
        start = 0
        found = []
        for words, count in line:
            width = sum(widths[start : start + count]) + _GAP * (count - 1)
            start += count
            widths[start - 1] += max(cell_len(words) - width, 0)
            found.append(max(width, cell_len(words)))
        return found

    def line(cells: list[str] | tuple[str, ...]) -> str:
        sides = ["left"] * table.stub + ["right"] * len(cells)
        return (" " * _GAP).join(map(_pad, cells, widths, sides))

    for spans in table.spans:
        room(spans)
    body = []
    for spans in table.spans:
        pairs = list(zip(spans, room(spans), strict=True))
        body.append((" " * _GAP).join(_pad(span.text, n, "centre") for span, n in pairs))
        body.append((" " * _GAP).join(("-" if span.text else " ") * n for span, n in pairs))
    body += [line(table.header), "-" * (sum(widths) + _GAP * (len(widths) - 1))]
    for i, (row, cells) in enumerate(zip(table.rows, grid, strict=True)):
        if i > 0 and row.role in ("panel", "footer"):
            body.append("")
        body.append(line(cells))
    lines = [table.title, *table.facts, "", *body, "", *table.notes]
    return "\n".join(map(str.rstrip, lines)).strip("\n")


def _escaped(words: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!^@{}]|:(?=\S)|(?<=www)\.)", r"\\\1", words.strip())


def paragraph(words: str) -> str:
    """Text that would start a list or a rule is escaped too."""
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", _escaped(words))


def markdown(table: TableContent) -> str:
    """A pipe table has one header row, so a grouped column is named after its groups too."""
    levels = ([span.text for span in line for _ in range(span.width)] for line in table.head)
    header = [": ".join(filter(None, names)) for names in zip(*levels, strict=True)]
    rule = [":--" if j < table.stub else "--:" for j in range(len(header))]
    lines = [list(map(_escaped, header)), rule]
    for row in table.rows:
        first, *rest = map(_escaped, row.shown)
        style = {"panel": "**{}**", "heading": "*{}*", "indented": "&emsp;{}"}.get(row.role, "{}")
        lines.append([style.format(first) if first else "", *rest])
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    title = f"**{_escaped(table.title)}**" if table.title.strip() else ""
    parts = [title, *map(paragraph, table.facts), grid, *map(paragraph, table.notes)]
    return "\n\n".join(filter(None, parts))
