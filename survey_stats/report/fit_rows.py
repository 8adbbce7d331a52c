"""The rows of fit statistics at the foot of a publication table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from survey_stats.core.errors import OptionError, check_choice
from survey_stats.display.cells import Stars, fixed, p_value
from survey_stats.display.table import Row
from survey_stats.estimation.likelihood_fit import LikelihoodFit
from survey_stats.inference.comparison import compare, statistic_name
from survey_stats.inference.samples import line_up
from survey_stats.report.columns import TableColumn

_STATISTICS = {
    "predicted": ("Predicted value", 3),
    "nobs": ("N", 0),
    "llf": ("Log likelihood", 2),
    "wald": ("Wald χ²", 2),
    "aic": ("AIC", 2),
    "bic": ("BIC", 2),
    "df": ("df", 0),
    "r2": ("R²", 3),
    "pseudo_r2": ("Pseudo R²", 3),
    "loo": ("LOO log predictive density", 1),
}
_DEFAULT = [key for key in _STATISTICS if key not in ("pseudo_r2", "loo")]


def _with_criteria(columns: Sequence[TableColumn], notes: list[str]) -> list[TableColumn]:
    """Weighted fits get their BIC from each other, and fits that cannot be ranked a warning."""
    fits = {str(i): c.fit for i, c in enumerate(columns) if isinstance(c.fit, LikelihoodFit)}
    scored = [c for c in columns if c.statistics.get("aic") is not None]
    counts = {
        (c.statistics.get("nobs"), c.statistic_names["aic"], frozenset(p.event for p in c.entries))
        for c in scored
    }
    if len({c.statistic_names["aic"] for c in scored}) > 1:
        notes.append("The AIC of a weighted fit is design-based.")
    columns = list(columns)
    try:
        if len(counts) > 1:
            raise OptionError
        if len(fits) > 1 and all(fit.spec.sample.sampling.weights for fit in fits.values()):
            comparison = compare(fits)
            notes += comparison.notes[:2]
            for i, bic in zip(map(int, fits), comparison.tidy()["bic"], strict=True):
                columns[i] = replace(columns[i], statistics={**columns[i].statistics, "bic": bic})
        elif fits:
            line_up({name: fit.spec for name, fit in fits.items()})
    except OptionError:
        notes.append(
            "AIC and BIC cannot be compared between columns with different rows, weights or "
            "outcomes, or between a density and a probability."
        )
    return columns


def fit_rows(
    columns: Sequence[TableColumn], wanted: Sequence[str] | None, stars: Stars
) -> tuple[list[Row], list[str]]:
    """The rows for which some column has a figure, and notes on them."""
    wanted, rows, notes = _DEFAULT if wanted is None else wanted, [], []  # type: ignore[var-annotated]
    for key in wanted:
        check_choice("statistics", key, _STATISTICS)
    if {"aic", "bic"} & set(wanted):
        columns = _with_criteria(columns, notes)
    for key in wanted:
        label, decimals = _STATISTICS[key]
        label = statistic_name(key, label, (c.statistic_names for c in columns))
        found: list[Any] = [c.statistics.get(key) for c in columns]
        if key == "loo":
            found = [getattr(c.fit, "loo", None) for c in columns]
            notes += [
                f"The LOO of {c.name} is unreliable (high Pareto k)."
                for c, x in zip(columns, found, strict=True)
                if x and x.unreliable
            ]
            cells = [fixed(x and x.elpd, decimals) for x in found]
            below = (
                "Std. error",
                *(fixed(x and x.std_error, decimals, form="({})") for x in found),
            )
        elif key == "wald":
            label += " (p)"
            cells = [fixed(x.statistic, decimals, stars(x.p_value)) if x else "" for x in found]
            below = ("p", *(p_value(x and x.p_value, "({})") for x in found))
        else:
            cells, below = [fixed(x, decimals) for x in found], ()
        if any(cells):
            rows += [Row((label, *cells)), *[Row(below, "continued")] * bool(below)]
    return rows, notes
