"""A publication table's headings, cells and notes, in a chosen style."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from string import ascii_uppercase

from survey_stats.core.answers import listed
from survey_stats.core.errors import OptionError
from survey_stats.display.cells import (
    Stars,
    centred,
    fixed,
    interval,
    level_text,
    number,
    p_value,
)
from survey_stats.display.table import Row, Span
from survey_stats.inference.effects import mark_notes, marked
from survey_stats.models.term_labels import TermLabel, stubs
from survey_stats.report.arrangement import grouped, shared_notes
from survey_stats.report.columns import (
    JOINT,
    Entry,
    Panel,
    TableColumn,
)

Panels = Mapping[Panel, Sequence[tuple[TermLabel, Sequence[Entry | None]]]]


@dataclass(frozen=True)
class Style:
    show: str
    beside: bool
    digits: int
    stars: Stars
    level: float

    @property
    def heading(self) -> str:
        names = {
            "se": "Std. error",
            "interval": f"{level_text(self.level)} interval",
            "t": "z or t",
        }
        return names.get(self.show, self.show)

    def cells(self, entry: Entry | None) -> tuple[str, str]:
        if entry is None or entry.estimate == entry.std_error == 0:  # A path that the model lacks.
            return "", ""
        # A figure is never rounded so far that its error vanishes.
        scale = entry.std_error if entry.std_error > 0 else abs(entry.estimate)
        hidden = 0 < scale < 0.5 * 10**-self.digits
        decimals = 1 - math.floor(math.log10(scale)) if hidden else self.digits

        def figure(value: float, stars: str = "", form: str = "{}") -> str:
            if decimals > max(self.digits, 8) or abs(value) >= 1e7:
                return number(value, self.digits, stars, form)
            return fixed(value, decimals, stars, form)

        second = {
            "se": figure(entry.std_error, form="({})"),
            "interval": interval(figure(entry.conf_low), figure(entry.conf_high)),
            "p": p_value(entry.p_value, "({})"),
            "t": fixed(entry.statistic, 2, form="({})"),
        }
        return figure(entry.estimate, self.stars(entry.p_value)), second.get(self.show, "")

    def rows(self, row: Row, below: Sequence[str], name: str) -> list[Row]:
        """A row, with its second figures beside its first or under them."""
        if self.beside:
            pairs = zip(row.cells[1:], [*below, *[""] * len(row.cells)], strict=False)
            return [replace(row, cells=(row.cells[0], *(x for pair in pairs for x in pair)))]
        return [row, *[Row((name, *below), "continued", row.rare)] * any(below)]


def body_rows(
    panels: Panels, columns: Sequence[TableColumn], style: Style, references: bool
) -> list[Row]:
    rows: list[Row] = []
    for letter, (panel, lines) in zip(ascii_uppercase * 4, panels.items(), strict=False):
        if panel != JOINT and any(len(column.entries) > 1 for column in columns):
            rows.append(Row((f"Panel {letter}: {panel.label}",), "panel"))
        named = [marked(line, any(e and e.discrete for e in entries)) for line, entries in lines]
        done = 0
        for row, line in stubs(named, "" if references else None):
            first, below = zip(*map(style.cells, lines[done][1]), strict=True)
            if line:
                role = "footer" if panel == JOINT else row.role
                rows += style.rows(
                    Row((row.cells[0], *first), role, row.rare), below, style.heading
                )
                done += 1
            elif row.role == "indented":
                rows += style.rows(
                    Row((row.cells[0], *(x and "ref." for x in first)), row.role, row.rare), (), ""
                )
            else:
                rows.append(row)
    return rows


def footer_rows(
    statistics: list[Row], extra: Mapping[str, Sequence[object]], count: int, style: Style
) -> list[Row]:
    def cell(value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, Real):
            return {"True": "Yes", "False": "No", "None": ""}.get(str(value), str(value))
        return fixed(float(value), 0 if isinstance(value, Integral) else style.digits)

    rows: list[Row] = []
    for label, cells in extra.items():
        if len(listed(cells)) != count:
            raise OptionError(f"The row {label!r} needs {count} values, one for each column.")
        rows += style.rows(Row((str(label), *map(cell, listed(cells)))), (), "")
    for row, following in zip(statistics, [*statistics[1:], Row(())], strict=False):
        if row.role != "continued":
            name, *below = following.cells if following.role == "continued" else [""]
            rows += style.rows(row, below, name)
    return [
        Row(tuple(map(centred, row.cells)), row.role if i else "footer")
        for i, row in enumerate(rows)
    ]


def table_notes(columns: Sequence[TableColumn], panels: Panels, style: Style) -> list[str]:
    notes = shared_notes(columns, lambda column: column.notes)
    bayesian = [column.bayesian for column in columns]
    posterior = " (posterior SDs for Bayesian fits)" * any(bayesian)
    legend = {
        "se": "Posterior SDs" if all(bayesian) else f"Standard errors{posterior}",
        "p": "p-values",
        "t": "z or t statistics",
    }
    if style.show == "interval":
        notes.append(f"{style.heading}s are in brackets.")
    elif style.show == "se" or (style.show != "none" and not all(bayesian)):
        notes.append(f"{legend[style.show]} are in parentheses.")
    shown = [e for lines in panels.values() for _, entries in lines for e in entries if e]
    marks = mark_notes({entry.discrete for entry in shown})
    if marks and any(not column.kind.endswith(("effect", "effects")) for column in columns):
        marks = [f"For effects: {marks[0]}"]
    if not all(math.isnan(entry.p_value) for entry in shown):
        marks += [
            note + " Bayesian fits have no stars." * any(bayesian) for note in style.stars.notes
        ]
    return notes + marks


def headings(
    columns: Sequence[TableColumn], style: Style
) -> tuple[tuple[str, ...], list[tuple[Span, ...]]]:
    """Columns also name their outcomes and kinds of estimate, where nothing else would."""
    paths = [column.path for column in columns]
    events = [next(iter(column.entries)).label for column in columns]
    one_panel = all(len(column.entries) == 1 for column in columns)
    if one_panel and len(set(events)) > 1 and max(map(len, paths)) == 1:
        paths = [(event, *path) for event, path in zip(events, paths, strict=True)]
    kinds = [column.kind for column in columns]
    spans = [line for line in grouped(paths, 1 + style.beside) if any(text for text, _ in line)]
    if style.beside:
        first = kinds if len(set(kinds)) > 1 else ["Estimate"] * len(kinds)
        return ("", *(x for kind in first for x in (kind, style.heading))), spans
    if len(set(kinds)) > 1 or not spans:
        return ("", *kinds), spans
    return ("", *(path[-1] for path in paths)), spans[:-1]
