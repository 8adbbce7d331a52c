"""The one table model. Cells are text, and stay text in every format."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from survey_stats.core.settings import settings
from survey_stats.display.cells import Number, is_aligned

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")


def printable(text: str) -> str:
    """One line of text that XML and TeX can hold."""
    return _UNPRINTABLE.sub(" ", text) if _UNPRINTABLE.search(text) else text


@dataclass(frozen=True)
class Row:
    """A table row.

    A heading names the indented rows under it, and a panel or footer opens a part. A continued row,
    such as standard errors, belongs to the one above; only CSV prints its first cell.
    """

    cells: tuple[str, ...]
    role: Literal["plain", "heading", "indented", "panel", "footer", "continued"] = "plain"
    rare: bool = False
    """Whether it names, or gives a figure for, a level that too few respondents have."""

    @property
    def shown(self) -> tuple[str, ...]:
        return ("", *self.cells[1:]) if self.role == "continued" else self.cells

    @property
    def spans(self) -> bool:
        """Whether its first cell may run across the table."""
        return self.role in ("panel", "heading") and not any(self.cells[1:])


class Span(NamedTuple):
    """A heading over some columns."""

    text: str
    width: int = 1


class Displayed(ABC):
    """A result that shows itself as its summary table, in a terminal and in Jupyter."""

    @abstractmethod
    def summary(self) -> "Table": ...

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()


class Publishable(Displayed):
    """A result whose table can be saved."""

    def save(
        self, path: str | PathLike[str], *, overwrite: bool = False, standalone: bool = False
    ) -> Path:
        """Write the table as .tex, .docx, .html, .md, .xlsx, .csv or .txt, and return the path.

        Parameters
        ----------
        overwrite
            Replace a file that this package did not write.
        standalone
            Make LaTeX a whole document, not a table to ``\\input``.
        """
        from survey_stats.display import formats

        return formats.save(self.summary(), Path(path), overwrite, standalone)


@dataclass(frozen=True, repr=False)
class Table(Publishable):
    """A titled table. The first ``stub`` columns hold words; the rest align as numbers."""

    title: str
    header: tuple[str, ...]
    rows: tuple[Row, ...]
    facts: tuple[str, ...] = ()
    """Lines between the title and the table."""
    notes: tuple[str, ...] = ()
    stub: int = 1
    spans: tuple[tuple[Span, ...], ...] = ()
    """Rows of headings above the header. Each covers every column."""

    def __post_init__(self) -> None:
        def lines(texts: tuple[str, ...], least: int = 0) -> tuple[str, ...]:
            return (*map(printable, texts), *[""] * (least - len(texts)))

        vars(self).update(
            title=printable(self.title),
            header=lines(self.header),
            rows=tuple(replace(r, cells=lines(r.cells, len(self.header))) for r in self.rows),
            facts=lines(self.facts),
            notes=lines(self.notes),
            spans=tuple(tuple(Span(printable(t), n) for t, n in line) for line in self.spans),
        )

    def summary(self) -> "Table":
        return self

    def withheld(self) -> "Table":
        """As reports have it: without the rows about levels that too few respondents have."""
        if not any(row.rare for row in self.rows):
            return self
        note = (
            f"Rows about levels that fewer than {settings.min_cell} respondents have are withheld "
            "(min_cell). If that is a reference level, so is all that is measured from it."
        )
        rows = tuple(row for row in self.rows if not row.rare)
        return replace(self, rows=rows, notes=(*self.notes, note))

    @property
    def head(self) -> tuple[tuple[Span, ...], ...]:
        """The spans and then the header."""
        return (*self.spans, tuple(map(Span, self.header)))

    @property
    def small_print(self) -> str:
        """The facts and the notes as one paragraph."""
        return " ".join(
            line + "." * (not line.endswith(".")) for line in (*self.facts, *self.notes)
        )

    def numbers(self, column: int) -> list[Number]:
        return [cell for row in self.rows if is_aligned(cell := row.cells[column])]

    def text(self) -> str:
        from survey_stats.display import plain

        return plain.text(self)

    def markdown(self) -> str:
        from survey_stats.display import plain

        return plain.markdown(self)

    def html(self) -> str:
        from survey_stats.display import web

        return web.fragment(self)

    def latex(self, label: str = "", standalone: bool = False) -> str:
        """LaTeX that needs the packages booktabs, dcolumn, longtable and, if wide, pdflscape."""
        from survey_stats.display import latex

        return latex.source(self, label, standalone)


@dataclass(frozen=True, repr=False, eq=False)
class Figures(Publishable):
    """A table for people, and the same figures as a frame."""

    _shown: Table
    _frame: pd.DataFrame

    def summary(self) -> Table:
        return self._shown

    def tidy(self) -> pd.DataFrame:
        return self._frame.copy()
