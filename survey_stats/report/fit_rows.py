"""The rows of fit statistics at the foot of a publication table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from survey_stats.core.errors import OptionError, check_choice
from survey_stats.display.cells import Stars, fixed, p_value
from survey_stats.display.precision import Precision
from survey_stats.display.table import Row
from survey_stats.estimation.likelihood_fit import LikelihoodFit
from survey_stats.inference.comparison import Comparison, compare, likelihood_notes, statistic_name
from survey_stats.inference.samples import align_samples
from survey_stats.report.columns import TableColumn


class _RowFormat(NamedTuple):
    label: str
    decimals: int


_STATISTICS = {
    "predicted": _RowFormat("Predicted value", 3),
    "nobs": _RowFormat("N", 0),
    "imputations": _RowFormat("Imputations", 0),
    "groups": _RowFormat("Groups", 0),
    "icc": _RowFormat("ICC", 3),
    "llf": _RowFormat("Log likelihood", 2),
    "wald": _RowFormat("Wald χ²", 2),
    "aic": _RowFormat("AIC", 2),
    "bic": _RowFormat("BIC", 2),
    "df": _RowFormat("Parameters", 0),
    "r2": _RowFormat("R²", 3),
    "pseudo_r2": _RowFormat("Pseudo R²", 3),
    "loo": _RowFormat("LOO log predictive density", 1),
}
_DEFAULT = [key for key in _STATISTICS if key not in ("pseudo_r2", "loo")]
_NOT_COMPARABLE = (
    "{} cannot be compared between columns with different rows, designs or outcomes, or between a "
    "density and a probability."
)
_OTHER_ROWS = "{} cannot be compared between columns with different numbers of rows."


class StatisticRow(NamedTuple):
    """A statistic in each column, and perhaps its p-values or errors to go with it."""

    row: Row
    second: Sequence[str] = ()
    second_name: str = ""


class FitRows(NamedTuple):
    rows: list[StatisticRow]
    notes: list[str]


class _Criteria(NamedTuple):
    notes: Sequence[str] = ()
    design_bic: Mapping[int, float] | None = None
    """By the column's position. Weighted fits get their BIC from each other."""


def _explained(column: TableColumn) -> frozenset[str]:
    """Its outcomes. The panels of a multinomial model are all about one."""
    if column.fit and column.fit.spec.family.levels:
        return frozenset([column.fit.spec.equations[0].formula.outcome.text])
    return frozenset(panel.event for panel in column.entries)


def _on_design_based(comparison: Comparison, shown: Sequence[str]) -> Sequence[str]:
    """A comparison's first note is on both criteria, and its second on the BIC."""
    if len(shown) > 1:
        return comparison.notes[:2]
    [name] = shown
    if comparison.tidy()["aic"].isna().all():
        return [_NOT_COMPARABLE.format(name)]
    source = f"{name} is the design-based one of Lumley and Scott (2015)."
    return [source, comparison.notes[1]] if name == "BIC" else [source]


def _criteria(columns: Sequence[TableColumn], shown: Sequence[str]) -> _Criteria:
    """What must be said of the columns' AIC or BIC, such as that they cannot be ranked."""
    subject = " and ".join(shown)
    with_aic = [column for column in columns if column.statistics.get("aic") is not None]
    notes = []
    if "AIC" in shown and len({column.statistic_names["aic"] for column in with_aic}) > 1:
        notes.append("The AIC of a weighted or clustered fit is design-based.")
    if len({(column.statistic_names["aic"], _explained(column)) for column in with_aic}) > 1:
        return _Criteria([*notes, _NOT_COMPARABLE.format(subject)])
    if len({column.statistics.get("nobs") for column in with_aic}) > 1:
        return _Criteria([*notes, _OTHER_ROWS.format(subject)])

    fits = {i: x.fit for i, x in enumerate(columns) if isinstance(x.fit, LikelihoodFit)}
    try:
        if len(fits) > 1 and all(fit._is_design_based for fit in fits.values()):
            comparison = compare(list(fits.values()))
            on_criteria = _on_design_based(comparison, shown)
            bic = dict(zip(fits, comparison.tidy()["bic"], strict=True))
            return _Criteria([*notes, *on_criteria], design_bic=bic)
        if len(fits) > 1:
            align_samples({str(i): fit.spec for i, fit in fits.items()})
    except OptionError:
        notes.append(_NOT_COMPARABLE.format(subject))
    return _Criteria(notes)


def _loo(column: TableColumn) -> Any:
    return getattr(column.fit, "loo", None)


def _wald_rows(columns: Sequence[TableColumn], stars: Stars, decimals: int) -> list[StatisticRow]:
    """F and χ² statistics are on different scales, so each has its own row."""
    names = [column.statistic_names.get("wald", _STATISTICS["wald"].label) for column in columns]
    rows = []
    for wanted in dict.fromkeys(names):
        tests = [
            column.statistics.get("wald") if name == wanted else None
            for column, name in zip(columns, names, strict=True)
        ]
        cells = [fixed(x.statistic, decimals, stars(x.p_value)) if x else "" for x in tests]
        p_values = [p_value(x.p_value, "({})") if x else "" for x in tests]
        rows.append(StatisticRow(Row((f"{wanted} (p)", *cells)), second=p_values, second_name="p"))
    return rows


def _statistic_rows(
    key: str, columns: Sequence[TableColumn], stars: Stars, digits: int | None
) -> list[StatisticRow]:
    """Some statistics have a row for each group term. Counts never have decimals."""
    default, decimals = _STATISTICS[key]
    if decimals and digits is not None:
        decimals = digits
    if key == "wald":
        return _wald_rows(columns, stars, decimals)
    label = statistic_name(key, default, (column.statistic_names for column in columns))
    if key == "loo":
        loos = [_loo(column) for column in columns]
        cells = [fixed(loo.elpd, decimals) if loo else "" for loo in loos]
        errors = [fixed(loo.std_error, decimals, form="({})") if loo else "" for loo in loos]
        return [StatisticRow(Row((label, *cells)), second=errors, second_name="Std. error")]
    figures = [column.statistics.get(key) for column in columns]
    if key == "predicted":
        decimals = Precision.of([(x, abs(x) / 10) for x in figures if x], digits).decimals
    if key not in ("groups", "icc"):
        return [StatisticRow(Row((label, *(fixed(x, decimals) for x in figures))))]
    by_group = [x or {} for x in figures]
    return [
        StatisticRow(Row((f"{label}: {name}", *(fixed(x.get(name), decimals) for x in by_group))))
        for name in dict.fromkeys(name for of_column in by_group for name in of_column)
    ]


def fit_rows(
    columns: Sequence[TableColumn], wanted: Sequence[str] | None, stars: Stars, digits: int | None
) -> FitRows:
    """The rows for which some column has a figure, and notes on them."""
    if wanted is None:
        wanted = _DEFAULT
    for key in wanted:
        check_choice("statistics", key, _STATISTICS)
    columns = list(columns)
    notes: list[str] = []
    if "llf" in wanted:
        notes += likelihood_notes(
            x.fit for x in columns if x.fit and x.statistics.get("llf") is not None
        )
    if shown := [key.upper() for key in ("aic", "bic") if key in wanted]:
        criteria = _criteria(columns, shown)
        notes += criteria.notes
        for i, bic in (criteria.design_bic or {}).items():
            columns[i] = replace(columns[i], statistics={**columns[i].statistics, "bic": bic})
    if "loo" in wanted:
        unreliable = [x.name for x in columns if (loo := _loo(x)) and loo.unreliable]
        notes += [f"The LOO of {name} is unreliable (high Pareto k)." for name in unreliable]
    rows = [row for key in wanted for row in _statistic_rows(key, columns, stars, digits)]
    return FitRows([one for one in rows if any(one.row.cells[1:])], notes)
