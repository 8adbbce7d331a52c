"""What a table holds, which is all that the renderers see. Cells stay text in every format."""

import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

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


@dataclass(frozen=True, repr=False)
class TableContent:
    """A title and rows. The first ``stub`` columns hold words; the rest align as numbers."""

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
        def cleaned(texts: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(map(printable, texts))

        def full_row(row: Row) -> Row:
            blanks = ("",) * (len(self.header) - len(row.cells))
            return replace(row, cells=cleaned(row.cells) + blanks)

        def cleaned_spans(line: tuple[Span, ...]) -> tuple[Span, ...]:
            return tuple(Span(printable(text), width) for text, width in line)

        vars(self).update(
            title=printable(self.title),
            header=cleaned(self.header),
            rows=tuple(map(full_row, self.rows)),
            facts=cleaned(self.facts),
            notes=cleaned(self.notes),
            spans=tuple(map(cleaned_spans, self.spans)),
        )

    @property
    def head(self) -> tuple[tuple[Span, ...], ...]:
        """The spans and then the header."""
        return (*self.spans, tuple(map(Span, self.header)))

    @property
    def small_print(self) -> str:
        """The facts and the notes as one paragraph."""
        lines = (*self.facts, *self.notes)
        return " ".join(line if line.endswith(".") else f"{line}." for line in lines)

    def numbers(self, column: int) -> list[Number]:
        cells = (row.cells[column] for row in self.rows)
        return [cell for cell in cells if is_aligned(cell)]
