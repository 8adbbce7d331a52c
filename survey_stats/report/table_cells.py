"""A publication table's headings, cells and notes, in a chosen style."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, zip_longest
from numbers import Integral, Real
from string import ascii_uppercase
from typing import NamedTuple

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
from survey_stats.inference.effects import discrete_legend, mark_discrete
from survey_stats.models.term_labels import stubs
from survey_stats.report.arrangement import Panels, TermRow, group_headings, shared_notes
from survey_stats.report.columns import JOINT, Entry, TableColumn
from survey_stats.report.fit_rows import StatisticRow


class EntryCells(NamedTuple):
    estimate: str = ""
    second: str = ""
    """Its error, interval, p-value or test statistic."""


@dataclass(frozen=True, kw_only=True)
class TableStyle:
    """The options of ``ss.table`` that say how figures are printed."""

    show: str
    beside: bool
    digits: int
    stars: Stars
    level: float

    @property
    def second_name(self) -> str:
        """What the figures under or beside the estimates are called."""
        names = {
            "se": "Std. error",
            "interval": f"{level_text(self.level)} interval",
            "t": "z or t",
        }
        return names.get(self.show, self.show)

    def _decimals(self, entry: Entry) -> int:
        """A figure is never rounded so far that its error vanishes."""
        scale = entry.std_error if entry.std_error > 0 else abs(entry.estimate)
        would_vanish = 0 < scale < 0.5 * 10**-self.digits
        return 1 - math.floor(math.log10(scale)) if would_vanish else self.digits

    def cells(self, entry: Entry | None) -> EntryCells:
        if entry is None or entry.estimate == entry.std_error == 0:  # A path that the model lacks.
            return EntryCells()
        decimals = self._decimals(entry)

        def figure(value: float, stars: str = "", form: str = "{}") -> str:
            if decimals > max(self.digits, 8) or abs(value) >= 1e7:
                return number(value, self.digits, stars, form)
            return fixed(value, decimals, stars, form)

        seconds = {
            "se": figure(entry.std_error, form="({})"),
            "interval": interval(figure(entry.conf_low), figure(entry.conf_high)),
            "p": p_value(entry.p_value, "({})"),
            "t": fixed(entry.statistic, 2, form="({})"),
        }
        estimate = figure(entry.estimate, self.stars(entry.p_value))
        return EntryCells(estimate, second=seconds.get(self.show, ""))

    def rows(self, row: Row, second: Sequence[str] = (), second_name: str = "") -> list[Row]:
        """A row, with its second figures beside its first or under them."""
        if self.beside:
            label, *first = row.cells
            pairs = zip_longest(first, second, fillvalue="")
            return [replace(row, cells=(label, *(cell for pair in pairs for cell in pair)))]
        if any(second):
            return [row, Row((second_name, *second), "continued", rare=row.rare)]
        return [row]


def _panel_rows(
    terms: Sequence[TermRow], style: TableStyle, *, references: bool, is_joint: bool
) -> list[Row]:
    labels = [
        mark_discrete(term, any(entry.discrete for entry in entries if entry))
        for term, entries in terms
    ]
    rows = []
    position = 0  # Of the next term. A heading or a reference level comes just before its term.
    for stub, term in stubs(labels, reference="" if references else None):
        cells = [style.cells(entry) for entry in terms[position].entries]
        label = stub.cells[0]
        if term:
            role = "footer" if is_joint else stub.role
            row = Row((label, *(cell.estimate for cell in cells)), role, rare=stub.rare)
            rows += style.rows(row, [cell.second for cell in cells], style.second_name)
            position += 1
        elif stub.role == "indented":
            marks = ["ref." if cell.estimate else "" for cell in cells]
            rows += style.rows(replace(stub, cells=(label, *marks)))
        else:
            rows.append(stub)
    return rows


def body_rows(
    panels: Panels, columns: Sequence[TableColumn], style: TableStyle, *, references: bool
) -> list[Row]:
    """The estimates, under lettered panels if some model has several equations."""
    is_lettered = any(len(column.entries) > 1 for column in columns)
    rows = []
    for letter, (panel, terms) in zip(cycle(ascii_uppercase), panels.items()):
        if is_lettered and panel != JOINT:
            rows.append(Row((f"Panel {letter}: {panel.label}",), "panel"))
        rows += _panel_rows(terms, style, references=references, is_joint=panel == JOINT)
    return rows


def _own_cell(value: object, digits: int) -> str:
    """A value in one of the user's own rows."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return {"True": "Yes", "False": "No", "None": ""}.get(str(value), str(value))
    return fixed(float(value), 0 if isinstance(value, Integral) else digits)


def footer_rows(
    statistics: Sequence[StatisticRow],
    own_rows: Mapping[str, Sequence[object]],
    style: TableStyle,
    *,
    width: int,
) -> list[Row]:
    """The user's own rows, each of ``width`` values, and then the fit statistics."""
    rows = []
    for label, values in own_rows.items():
        cells = [_own_cell(value, style.digits) for value in listed(values)]
        if len(cells) != width:
            raise OptionError(f"The row {label!r} needs {width} values, one for each column.")
        rows += style.rows(Row((str(label), *cells)))
    for statistic in statistics:
        rows += style.rows(statistic.row, statistic.second, statistic.second_name)
    return [
        Row(tuple(map(centred, row.cells)), row.role if i else "footer")
        for i, row in enumerate(rows)
    ]


def _second_figure_notes(columns: Sequence[TableColumn], style: TableStyle) -> list[str]:
    if style.show == "interval":
        return [f"{style.second_name}s are in brackets."]
    if all(column.is_bayesian for column in columns):
        names = {"se": "Posterior SDs"}
    else:
        names = {"se": "Standard errors", "p": "p-values", "t": "z or t statistics"}
        if any(column.is_bayesian for column in columns):
            names["se"] += " (posterior SDs for Bayesian fits)"
    return [f"{names[style.show]} are in parentheses."] if style.show in names else []


def table_notes(columns: Sequence[TableColumn], panels: Panels, style: TableStyle) -> list[str]:
    """The columns' own notes, and then what the brackets, marks and stars mean."""
    notes = shared_notes(columns, lambda column: column.notes)
    notes += _second_figure_notes(columns, style)
    entries = [
        entry for terms in panels.values() for row in terms for entry in row.entries if entry
    ]
    only_effects = all(column.is_effect for column in columns)
    for legend in discrete_legend({entry.discrete for entry in entries}):
        notes.append(legend if only_effects else f"For effects: {legend}")
    if not all(math.isnan(entry.p_value) for entry in entries):
        any_bayesian = any(column.is_bayesian for column in columns)
        for legend in style.stars.notes:
            notes.append(f"{legend} Bayesian fits have no stars." if any_bayesian else legend)
    return notes


class ColumnHeadings(NamedTuple):
    header: tuple[str, ...]
    spans: list[tuple[Span, ...]]
    """The rows above the header."""


def headings(columns: Sequence[TableColumn], style: TableStyle) -> ColumnHeadings:
    """Columns also name their outcomes and kinds of estimate, where nothing else would."""
    paths = [column.path for column in columns]
    outcomes = [next(iter(column.entries)).label for column in columns]
    has_one_panel = all(len(column.entries) == 1 for column in columns)
    has_groups = max(map(len, paths)) > 1
    if has_one_panel and len(set(outcomes)) > 1 and not has_groups:
        paths = [(outcome, *path) for outcome, path in zip(outcomes, paths, strict=True)]
    groups = group_headings(paths, width=2 if style.beside else 1)
    spans = [row for row in groups if any(span.text for span in row)]

    kinds = [column.kind for column in columns]
    kinds_differ = len(set(kinds)) > 1
    if style.beside:
        header = [""]
        for kind in kinds:
            header += [kind if kinds_differ else "Estimate", style.second_name]
        return ColumnHeadings(tuple(header), spans)
    if kinds_differ or not spans:
        return ColumnHeadings(("", *kinds), spans)
    return ColumnHeadings(("", *(path[-1] for path in paths)), spans[:-1])
