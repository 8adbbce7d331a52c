"""Tables and results that show and save themselves.

Each renderer is imported on first use, so that printing a table loads no other format's code.
"""

import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from survey_stats.core.answers import listed
from survey_stats.core.settings import settings
from survey_stats.display.content import Row as Row
from survey_stats.display.content import Span as Span
from survey_stats.display.content import TableContent
from survey_stats.display.content import printable as printable
from survey_stats.display.notes import edited_notes


class Displayed(ABC):
    """A result that shows itself as its summary table, in a terminal and in Jupyter."""

    @abstractmethod
    def summary(self) -> "Table": ...

    def __repr__(self) -> str:
        if sys.stdout is None or not sys.stdout.isatty():
            return self.summary().text()
        from survey_stats.display import terminal

        return terminal.text(self.summary(), shutil.get_terminal_size().columns)

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_latex(self, *, label: str = "", standalone: bool = False) -> str:
        r"""Give the table as LaTeX, whose first line names the packages that it needs.

        Parameters
        ----------
        label
            The name by which ``\ref`` finds the table; by default it has none.
        standalone
            Make a whole document, not a table to ``\input``.

        Returns
        -------
        str

        Examples
        --------
        >>> table = Table("Sample", ("Wave", "Rows"), (Row(("2023", "683")),))
        >>> print(table.to_latex(label="tab:sample").splitlines()[2])
        \caption{Sample}\label{tab:sample}\smallskip
        """
        from survey_stats.display import latex

        return latex.source(self.summary(), label, standalone)

    def to_html(self) -> str:
        """Give the table as HTML to put in a page. ``save`` writes a whole page.

        Returns
        -------
        str

        Examples
        --------
        >>> "&lt;25" in Table("Sample", ("Age", "Rows"), (Row(("<25", "683")),)).to_html()
        True
        """
        from survey_stats.display import web

        return web.fragment(self.summary())

    def to_markdown(self) -> str:
        """Give the table as a Markdown pipe table, between its title and its notes.

        Returns
        -------
        str

        Examples
        --------
        >>> print(Table("", ("Wave", "Rows"), (Row(("2023", "683")),)).to_markdown())
        | Wave | Rows |
        | :-- | --: |
        | 2023 | 683 |
        """
        from survey_stats.display import plain

        return plain.markdown(self.summary())

    def edited(
        self,
        *,
        title: str | None = None,
        notes: str | Sequence[str] = (),
        drop_notes: bool | str | Sequence[str] = False,
        reword: Mapping[str, str] | None = None,
    ) -> "Table":
        """Give the table with another title or other notes. Its warnings stay.

        Parameters
        ----------
        title
            By default its own.
        notes
            Your own, which come last.
        drop_notes
            True for all of its own notes, or some words from each one to leave out.
        reword
            Words in its notes, and what to say in their place.

        Returns
        -------
        Table

        Examples
        --------
        >>> import survey_stats as ss
        >>> fit = ss.logit("prepared ~ age", ss.examples.preparedness().survey)
        >>> ss.effects(fit).edited(drop_notes=True, notes="Adults only.").notes
        ('Adults only.',)
        """
        table = self.summary()
        own = edited_notes(table.notes, facts=table.facts, drop=drop_notes, reword=reword)
        return replace(
            table,
            title=table.title if title is None else str(title),
            notes=(*own, *map(str, listed(notes or ()))),
        )


class Publishable(Displayed):
    """A result whose table can be saved."""

    def save(
        self, path: str | PathLike[str], *, overwrite: bool = False, standalone: bool = False
    ) -> Path:
        """Write the table as .tex, .docx, .html, .md, .xlsx, .csv or .txt.

        Parameters
        ----------
        path
            The file, whose ending chooses the format.
        overwrite
            Replace a file that this package did not write.
        standalone
            Make LaTeX a whole document, not a table to ``\\input``.

        Returns
        -------
        Path
            The file that was written.

        Examples
        --------
        >>> import pandas as pd, survey_stats as ss
        >>> book = ss.codebook(pd.DataFrame({"age": [34, 51, 70]}))
        >>> book.save(getfixture("tmp_path") / "codebook.md").name
        'codebook.md'
        """
        from survey_stats.display import formats

        return formats.save(self.summary(), Path(path), overwrite, standalone)


@dataclass(frozen=True, repr=False)
class Table(TableContent, Publishable):
    """A titled table. The first ``stub`` columns hold words; the rest align as numbers."""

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

    def text(self) -> str:
        from survey_stats.display import plain

        return plain.text(self)
