"""The one table model, and its text and HTML forms. Cells are text and always stay text."""

import io
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from html import escape
from typing import Literal


@dataclass(frozen=True)
class Row:
    """A table row. A heading names the indented rows under it; a panel or footer opens a part."""

    cells: tuple[str, ...]
    role: Literal["plain", "heading", "indented", "panel", "footer"] = "plain"


class Displayed(ABC):
    """A result that shows itself as its summary table, in a terminal and in Jupyter."""

    @abstractmethod
    def summary(self) -> "Table": ...

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()


@dataclass(frozen=True, repr=False)
class Table(Displayed):
    """A titled table. The first ``stub`` columns hold words; the rest align as numbers."""

    title: str
    header: tuple[str, ...]
    rows: tuple[Row, ...]
    facts: tuple[str, ...] = ()
    """Lines between the title and the table."""
    notes: tuple[str, ...] = ()
    stub: int = 1

    def summary(self) -> "Table":
        return self

    def _cells(self, row: Row) -> tuple[str, ...]:
        return row.cells + ("",) * (len(self.header) - len(row.cells))

    def text(self) -> str:
        from rich import box
        from rich.console import Console
        from rich.table import Table as Grid
        from rich.text import Text

        grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for i, name in enumerate(self.header):
            grid.add_column(Text(name), justify="left" if i < self.stub else "right")
        for row in self.rows:
            first, *rest = self._cells(row)
            if row.role in ("panel", "footer"):
                grid.add_section()
            first = f"[{first}]" if row.role == "panel" else first
            grid.add_row(Text("  " * (row.role == "indented") + first), *map(Text, rest))
        page = io.StringIO()
        Console(file=page, width=1000, color_system=None, force_jupyter=False).print(grid)
        body = [line.rstrip().replace("─", "-") for line in page.getvalue().splitlines()]
        return "\n".join([self.title, *self.facts, "", *body, "", *self.notes]).strip()

    def html(self) -> str:
        def line(cells: tuple[str, ...], tag: str, role: str) -> str:
            styles = [
                f"text-align:{'left' if i < self.stub else 'right'}" for i in range(len(cells))
            ]
            styles[0] += ";padding-left:1.6em" * (role == "indented")
            styles[0] += ";font-weight:bold" * (role == "panel")
            inner = (
                f'<{tag} style="{style}">{escape(cell)}</{tag}>'
                for style, cell in zip(styles, cells, strict=True)
            )
            return f'<tr class="{role}">{"".join(inner)}</tr>'

        def paragraphs(lines: tuple[str, ...], role: str) -> str:
            return f'<p class="{role}">{"<br>".join(map(escape, lines))}</p>' if lines else ""

        body = "\n".join(line(self._cells(row), "td", row.role) for row in self.rows)
        # The two "ignore" classes keep Jupyter from typesetting "$10,000 to $14,999" as maths.
        return (
            '<div class="table tex2jax_ignore mathjax_ignore">'
            f'<p class="title"><strong>{escape(self.title)}</strong></p>'
            f"{paragraphs(self.facts, 'facts')}"
            f"<table><thead>{line(self.header, 'th', 'header')}</thead>\n"
            f"<tbody>{body}</tbody></table>{paragraphs(self.notes, 'notes')}</div>"
        )


def number(value: float, decimals: int = 4) -> str:
    """Fixed decimals, unless that would hide a small number or stretch a huge one.

    >>> number(0.25), number(-0.0000123), number(float("nan"))
    ('0.2500', '-1.23e-05', '')
    """
    if math.isnan(value):
        return ""
    if value and not 10 ** (1 - decimals) <= abs(value) < 1e7:
        return f"{value:.2e}"
    return f"{value:.{decimals}f}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else "" if math.isnan(value) else f"{value:.3f}"


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def level_text(level: float) -> str:
    return f"{100 * level:g}%"
