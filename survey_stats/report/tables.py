"""Publication tables: any fits and effects, side by side."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from survey_stats.core import limits
from survey_stats.core.answers import answer_text, listed
from survey_stats.core.errors import OptionError, check_choice, check_level
from survey_stats.core.provenance import noted
from survey_stats.core.settings import settings
from survey_stats.display.cells import (
    STARS,
    Stars,
    level_text,
)
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.regression_fit import ODDS_RATIO, RegressionFit
from survey_stats.inference.effects import Effects, EffectsPlan
from survey_stats.models.regression import Regression
from survey_stats.models.term_labels import stubs
from survey_stats.report import adapters
from survey_stats.report.arrangement import TermSelection, shared_notes
from survey_stats.report.columns import (
    CONSTANT,
    EFFECT,
    FIGURES_OF_ENTRY,
    JOINT,
    Entry,
    Panel,
    TableColumn,
    effect_columns,
    regression_column,
)
from survey_stats.report.fit_rows import fit_rows
from survey_stats.report.table_cells import (
    Panels,
    Style,
    body_rows,
    footer_rows,
    headings,
    table_notes,
)

if TYPE_CHECKING:
    from survey_stats.display.plots import Plot

Names = str | Sequence[str]
_OURS = (RegressionFit, Regression, Effects, EffectsPlan)


@dataclass(frozen=True, repr=False, eq=False)
class ResultsTable(Publishable):
    """The result of `table`."""

    _table: Table
    _columns: Sequence[TableColumn]
    _panels: Panels
    _level: float

    def summary(self) -> Table:
        return self._table

    def tidy(self) -> pd.DataFrame:
        """One row for each ``column``, ``equation`` and ``term`` that has an estimate."""
        rows = [
            (column.name, own, line.label, line.level, column.kind, *entry[:-1])
            for panel, lines in self._panels.items()
            for line, entries in lines
            for column, entry in zip(self._columns, entries, strict=True)
            if entry and (own := _own_panel(column, panel).name or "correlation")
        ]
        table = pd.DataFrame(
            rows, columns=["column", "equation", "term", "level", "kind", *FIGURES_OF_ENTRY]
        )
        return noted(table, self._table.facts)

    def plotted_terms(self) -> tuple[list[Row], list[Sequence[Entry | None]]]:
        """The rows of `plot` and their entries, or an error if there can be no plot."""
        kinds = list(dict.fromkeys(column.kind for column in self._columns))
        if len({kind.split()[-1] for kind in kinds}) > 1:
            raise OptionError(f"{' and '.join(kinds[:2])} have different scales. Plot them apart.")
        ratio = self._columns[0].is_ratio
        rows: list[Row] = []
        entries: list[Sequence[Entry | None]] = []
        for panel, lines in self._panels.items():
            own = [
                (line, x)
                for line, x in lines
                if line != CONSTANT
                and not line.rare
                and not (ratio and (line.is_ancillary or line.subject.startswith("sd(")))
            ]
            if len(self._panels) > 1 and panel != JOINT:
                rows.append(Row((panel.label,), "panel"))
                entries.append([None] * len(self._columns))
            cells = (x for _, x in own)
            for row, line in stubs([line for line, _ in own], reference=None):
                rows.append(row)
                entries.append(next(cells) if line else [None] * len(self._columns))
        if not rows:
            raise OptionError("There is nothing to plot but constants.")
        return rows, entries

    def plot(self) -> "Plot":
        """The same estimates and their intervals, without the constants."""
        from survey_stats.display import charts

        rows, entries = self.plotted_terms()
        kinds = dict.fromkeys(column.kind for column in self._columns)
        series = {
            column.name: [
                (e.estimate, e.conf_low, e.conf_high) if (e := x[i]) else None for x in entries
            ]
            for i, column in enumerate(self._columns)
        }
        events = dict.fromkeys(panel.label for c in self._columns for panel in c.entries)
        about = f" ({'; '.join(events)})" if len(self._panels) == 1 else ""
        axis = f"{' or '.join(kinds)}{about}, with {level_text(self._level)} interval"
        return charts.intervals(
            rows, series, axis, self._table.facts, ratio=self._columns[0].is_ratio
        )


def _own_panel(column: TableColumn, panel: Panel) -> Panel:
    return panel if len(column.entries) > 1 else next(iter(column.entries))


def _flattened(
    results: object, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(results, list | tuple):
        results = {f"({i})": result for i, result in enumerate(results, 1)}
    if isinstance(results, Mapping):
        limits.NESTING.check(len(path), "This table")
        for name, result in results.items():
            yield from _flattened(result, (*path, str(name)))
    elif isinstance(results, _OURS) or adapters.is_adaptable(results):
        yield path or ("",), results
    else:
        hint = ""
        if isinstance(results, Publishable):
            hint = " It has a table of its own: call its .save()."
        elif isinstance(results, Fit):
            hint = " It has no coefficients: pass ss.effects(fit)."
        raise OptionError(
            "A column is a fit, the result of ss.effects, or a result of statsmodels or "
            f"linearmodels; got {type(results).__name__}.{hint}"
        )


def _ratio_of(result: Any) -> str | None:
    """What its exponentiated coefficients are called, if they mean anything."""
    if isinstance(result, RegressionFit | Regression):
        spec = result.spec if isinstance(result, RegressionFit) else result
        return spec.family.ratio
    return ODDS_RATIO if adapters.is_logit(result) else None


def _exponentiated(
    able: Sequence[tuple[str, ...]], option: str, chosen: bool | Collection[str]
) -> list[tuple[str, ...]]:
    """Of the columns that are able to be, those that an option chooses."""
    if chosen is False:
        return []
    if not able and option == "odds_ratios":
        raise OptionError("Odds ratios need a logit, and no column is one.")
    if not able:
        raise OptionError("No column has coefficients that are the logs of ratios.")
    if chosen is True:
        return list(able)
    for name in listed(chosen):
        check_choice(option, name, dict.fromkeys(x for path in able for x in path))
    return [path for path in able if set(path) & set(listed(chosen))]


def _columns(
    results: object,
    *,
    labels: Mapping[str, str],
    level: float,
    odds_ratios: bool | Collection[str],
    ratios: bool | Collection[str],
) -> list[TableColumn]:
    items = list(_flattened(results))
    if not items:
        raise OptionError("A table needs at least one column.")
    logits = [path for path, x in items if _ratio_of(x) == ODDS_RATIO]
    exponentiated = _exponentiated(logits, "odds_ratios", odds_ratios)
    exponentiated += _exponentiated([path for path, x in items if _ratio_of(x)], "ratios", ratios)
    made = {}
    known_labels: dict[str, str] = {}
    for path, x in items:
        if isinstance(x, Effects | EffectsPlan):
            made[path] = list(effect_columns(path, x, labels, level))
        elif isinstance(x, RegressionFit | Regression):
            is_ratio = path in exponentiated
            made[path] = [regression_column(path, x, labels=labels, level=level, ratios=is_ratio)]
            spec = x.spec if isinstance(x, RegressionFit) else x
            known_labels = spec.sample.provenance.labels | known_labels
    for path, x in items:
        if path not in made:
            column = adapters.adapted_column(
                path, x, known=known_labels, chosen=labels, level=level, odds=path in exponentiated
            )
            made[path] = [column]
    if not (columns := [column for path, _ in items for column in made[path]]):
        raise OptionError(f"Every subgroup has fewer than {settings.min_cell} respondents.")
    limits.TABLE_COLUMNS.check(len(columns), "This table", "Split it, or use the results' tidy().")
    return columns


def table(
    results: object,
    *,
    title: str | None = None,
    show: str = "se",
    beside: bool = False,
    odds_ratios: bool | Names = False,
    ratios: bool | Names = False,
    stars: Sequence[float] | bool = STARS,
    digits: int = 3,
    level: float | None = None,
    labels: Mapping[str, str] | None = None,
    keep: Names | None = None,
    drop: Names = (),
    order: Names = (),
    references: bool = True,
    statistics: Names | None = None,
    rows: Mapping[str, Sequence[object]] | None = None,
    notes: Names = (),
) -> ResultsTable:
    """Set fits and effects side by side, with a panel for each equation. ``.save()`` writes it.

    Parameters
    ----------
    results
        The columns by name: fits, effects, or results of statsmodels or linearmodels. A dict within
        the dict is a group of columns.
    show, beside
        What goes under each estimate, or beside it: "se", "interval", "p", "t" or "none".
    odds_ratios
        True for every logit, or some columns' names.
    ratios
        The same for every model whose coefficients are logs of ratios, such as rate ratios.
    stars
        The significance levels; an empty list for none. Bayesian columns never have any.
    labels
        New words for variables, levels, coefficients or outcomes.
    keep, drop, order
        Variables, terms or coefficients. Those kept come in the order given.
    references
        False names a factor's reference level in its heading, not in a row.
    statistics
        The fit rows: "nobs", "llf", "wald", "aic", "bic", "df", "r2", "pseudo_r2", "loo",
        "predicted".
    rows, notes
        Your own rows, with a value for each column, and your own notes.

    Examples
    --------
    >>> import survey_stats as ss
    >>> fit = ss.logit("prepared ~ informed + age", ss.examples.preparedness().survey)
    >>> both = table({"Logit": fit, "Effects": ss.effects(fit)}, keep="informed")
    >>> both.save(getfixture("tmp_path") / "table1.docx").name, len(both.tidy())
    ('table1.docx', 2)
    """
    if level is None:
        level = next((x.level for _, x in _flattened(results) if isinstance(x, Effects)), 0.95)
    check_level(level)
    check_choice("show", show, ["se", "interval", "p", "t", "none"])
    limits.check_count("digits", digits, least=0)
    limits.DIGITS.check(digits, "This table")
    for option, value, example in (
        ("labels", labels, '{"age": "Age"}'),
        ("rows", rows, '{"Controls": [False, True]}'),
    ):
        if not isinstance(value, Mapping | None):
            raise OptionError(f"{option}= is a dict, such as {example}.")
    labels = {answer_text(name): str(label) for name, label in (labels or {}).items()}
    style = Style(show, beside and show != "none", digits, Stars.of(stars), level)
    columns = _columns(results, labels=labels, level=level, odds_ratios=odds_ratios, ratios=ratios)
    panels = TermSelection(
        None if keep is None else listed(keep), listed(drop or ()), listed(order or ()), labels
    ).panels(columns)
    figures, on_figures = fit_rows(
        columns, None if statistics is None else listed(statistics), style.stars
    )
    header, spans = headings(columns, style)
    if title is None:
        kinds = {column.kind for column in columns}
        title = "Marginal effects" if kinds == {EFFECT} else "Estimates"
    made = Table(
        title,
        header,
        (
            *body_rows(panels, columns, style, references),
            *footer_rows(figures, rows or {}, len(columns), style),
        ),
        tuple(shared_notes(columns, lambda column: column.caveats)),
        (*table_notes(columns, panels, style), *on_figures, *map(str, listed(notes or ()))),
        spans=tuple(spans),
    )
    return ResultsTable(made, columns, panels, level)
