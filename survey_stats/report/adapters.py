"""Results of statsmodels and linearmodels as columns of a publication table."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames
from survey_stats.core.answers import answer_text, yes_no
from survey_stats.core.errors import OptionError, SurveyStatsError
from survey_stats.formula import values
from survey_stats.formula.expression import columns_in
from survey_stats.formula.syntax import parse
from survey_stats.models.term_labels import TermFactor, TermLabel, term_label
from survey_stats.report.columns import CONSTANT, Entry, Panel, TableColumn, entries_of

_NAMED = re.compile(r"^(.*?)(?:\[([^\[\]]*|T\..*)\])?$", re.DOTALL)
_FACTORS = re.compile(r"(?:\[[^\[\]]*\]|[^:])+")
_ERRORS = {"nonrobust": "classical", "unadjusted": "classical", "cluster": "clustered"}
_STATISTICS = {
    "nobs": "nobs",
    "llf": "llf",
    "aic": "aic",
    "pseudo_r2": "prsquared",
    "r2": "rsquared",
}


def is_adaptable(result: object) -> bool:
    return type(result).__module__.partition(".")[0] in ("statsmodels", "linearmodels")


def is_logit(result: Any) -> bool:
    model = getattr(result, "model", None)
    link = getattr(getattr(model, "family", None), "link", model)
    return (
        type(link).__name__ == "Logit"
        or type(getattr(model, "distr", None)).__name__ == "logistic_gen"
    )


def _part(text: str, names: list[str], frame: Any) -> TermFactor:
    """A name does not give a factor's reference, but the model's own data may."""
    factor, suffix = _NAMED.findall(text)[0]
    node, levels = parse(factor), []
    columns = columns_in([node])
    if (
        suffix.startswith("T.")
        and len(columns) == 1
        and columns[0] in getattr(frame, "columns", ())
    ):
        shown = [_NAMED.findall(x)[0] for name in names for x in _FACTORS.findall(name)]
        levels = list(
            dict.fromkeys(
                answer_text(s[2:]) for f, s in shown if f == factor and s.startswith("T.")
            )
        )
        found = frames.as_answers(frame[columns[0]]).remove_unused_categories().categories
        others = [x for x, i in zip(found, values.positions(levels, found), strict=True) if i < 0]
        levels = [*others, *levels] if len(others) == 1 else []
    return TermFactor(node, suffix, levels)


def _line(
    name: str, names: list[str], frame: Any, labels: Mapping[str, str], chosen: Mapping[str, str]
) -> TermLabel:
    if name in ("Intercept", "const"):
        return CONSTANT
    try:
        parts = [_part(text, names, frame) for text in _FACTORS.findall(name)]
        return term_label(parts, labels, (name, *columns_in(part.node for part in parts)), chosen)
    except (SurveyStatsError, IndexError):  # Any column name, or a function that we do not have.
        return TermLabel(name, label=labels.get(name, name), names=(name,))


def _panel(outcome: str | list[str], labels: Mapping[str, str]) -> Panel:
    """statsmodels' GLM takes the first of two named levels, often "No", for the event."""
    name, level = _NAMED.findall(outcome if isinstance(outcome, str) else outcome[0])[0]
    if level and yes_no([level]) != [1]:
        return Panel(name, f"{labels.get(name, name)} = {level}", f"{name} = {level}")
    return Panel(name, labels.get(name, name), name)


def _untested(estimate: float, error: float, level: float) -> Entry:
    margin = special.ndtri((1 + level) / 2) * error
    return Entry(estimate, error, estimate - margin, estimate + margin)


def _cutpoints(result: Any, level: float) -> dict[TermLabel, Entry]:
    """OrderedModel keeps the first threshold, and the logs of the steps to the others."""
    count = result.model.k_levels - 1
    own = np.asarray(result.params)[-count:]
    slopes = np.tril(np.tile([1, *np.exp(own[1:])], (count, 1)))
    covariance = slopes @ np.asarray(result.cov_params())[-count:, -count:] @ slopes.T
    points = np.cumsum([own[0], *np.exp(own[1:])])
    return {
        TermLabel(name, label=f"Threshold {name}", names=(name, "cut")): _untested(
            point, error, level
        )
        for name, point, error in zip(
            result.model.exog_names[-count:], points, np.sqrt(np.diag(covariance)), strict=True
        )
    }


def _variances(result: Any, level: float) -> dict[TermLabel, Entry]:
    """MixedLM keeps its variances, and their errors, in units of the residual variance."""
    first, scale, names = len(result.fe_params), result.scale, result.model.data.param_names
    found = {}
    figures = np.column_stack([result.params, result.bse])[first:] * scale
    for name, (estimate, error) in zip(names[first:], figures, strict=True):
        label = re.sub(" Cov$", " covariance", re.sub(" Var$", " variance", name))
        found[TermLabel(name, label=label, names=(name,))] = Entry(estimate, error, np.nan, np.nan)
    residual = TermLabel("Scale", label="Residual variance", names=("Scale",))
    return found | {residual: Entry(scale, np.nan, np.nan, np.nan)}


def _other_parameters(result: Any, level: float) -> tuple[int | None, dict[TermLabel, Entry]]:
    """How many of the parameters are coefficients, and the rest as readers know them."""
    if hasattr(result, "fe_params"):
        return len(result.fe_params), _variances(result, level)
    if hasattr(result.model, "transform_threshold_params"):
        return result.model.k_vars, _cutpoints(result, level)
    return None, {}


def adapted_column(
    path: tuple[str, ...],
    result: Any,
    known: Mapping[str, str],
    chosen: Mapping[str, str],
    level: float,
    odds: bool,
) -> TableColumn:
    """``known`` are the labels of other columns' variables, and ``chosen`` the user's."""
    labels = {**known, **chosen}
    if np.ndim(getattr(result, "params", 0)) != 1 or not hasattr(result, "model"):
        raise OptionError(
            f"{path[-1]!r} is not a fitted result with one coefficient for each term."
        )
    if hasattr(result, "bse"):
        names, outcome = list(result.model.exog_names), result.model.endog_names
        names = list(getattr(result.params, "index", names))
        errors, statistic, ends = result.bse, result.tvalues, result.conf_int(1 - level)
        criteria = {"bic": getattr(result, "bic_llf", None) or getattr(result, "bic", None)}
    else:
        dependent = getattr(result.model, "dependent", None)
        names = list(result.params.index)
        outcome = next(iter(getattr(dependent, "cols", None) or getattr(dependent, "vars", [""])))
        errors, statistic, ends = result.std_errors, result.tstats, result.conf_int(level)
        criteria = {}
    figures = np.column_stack([result.params, errors, ends, statistic, result.pvalues])
    if odds:
        figures[:, [0, 2, 3]] = np.exp(figures[:, [0, 2, 3]])
        figures[:, 1] *= figures[:, 0]
    table = pd.DataFrame(
        figures, columns=["estimate", "std_error", "conf_low", "conf_high", "statistic", "p_value"]
    )
    frame, names = (
        getattr(getattr(result.model, "data", None), "frame", None),
        list(map(str, names)),
    )
    count, others = _other_parameters(result, level)
    lines = [_line(name, names, frame, labels, chosen) for name in names[:count]]
    statistics = {key: getattr(result, name, None) for key, name in _STATISTICS.items()} | criteria
    kind = getattr(result, "cov_type", None) or getattr(result, "_cov_type", "as fitted")
    panel = _panel(outcome, labels)
    model = type(result.model).__name__
    estimates = "Odds ratio" if odds else f"{'Logit' if is_logit(result) else model} coefficient"
    return TableColumn(
        path=path,
        kind=estimates,
        is_ratio=odds,
        entries={panel: dict(zip(lines, entries_of(table), strict=False)) | others},
        statistics={k: x for k, x in statistics.items() if isinstance(x, int | float | np.number)},
        statistic_names={"aic": "AIC", "bic": "BIC"},
        notes=(
            f"{model} of “{panel.label}”{', as odds ratios' if odds else ''}.",
            f"Standard errors: {_ERRORS.get(str(kind).lower(), kind)}.",
        ),
    )
