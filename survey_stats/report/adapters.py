"""Results of statsmodels and linearmodels as columns of a publication table."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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
from survey_stats.report.columns import (
    CONSTANT,
    FIGURES_OF_ENTRY,
    Entry,
    Panel,
    TableColumn,
    entries_of,
)

_NAME_AND_SUFFIX = re.compile(r"^(.*?)(?:\[([^\[\]]*|T\..*)\])?$", re.DOTALL)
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
    """Whether it is a Logit, a GLM with the logit link, or an ordered logit."""
    model = getattr(result, "model", None)
    link = getattr(getattr(model, "family", None), "link", model)
    distribution = getattr(model, "distr", None)
    return type(link).__name__ == "Logit" or type(distribution).__name__ == "logistic_gen"


def _split(text: str) -> tuple[str, str]:
    """``g[T.b]`` as ``g`` and ``T.b``."""
    return _NAME_AND_SUFFIX.findall(text)[0]


def _levels(factor: str, column: pd.Series, names: Sequence[str]) -> list[str]:
    """The reference and then the levels with coefficients; none if the reference is unclear."""
    parts = [_split(text) for name in names for text in _FACTORS.findall(name)]
    suffixes = [suffix for name, suffix in parts if name == factor and suffix.startswith("T.")]
    estimated = list(dict.fromkeys(answer_text(x.removeprefix("T.")) for x in suffixes))
    observed = frames.as_answers(column).remove_unused_categories().categories
    positions = values.positions(estimated, observed)
    omitted = [level for level, i in zip(observed, positions, strict=True) if i < 0]
    return [*omitted, *estimated] if len(omitted) == 1 else []


def _term_factor(text: str, names: Sequence[str], frame: Any) -> TermFactor:
    """A name does not give a factor's reference, but the model's own data may."""
    factor, suffix = _split(text)
    node = parse(factor)
    columns = columns_in([node])
    is_in_frame = len(columns) == 1 and columns[0] in getattr(frame, "columns", ())
    if suffix.startswith("T.") and is_in_frame:
        return TermFactor(node, suffix, _levels(factor, frame[columns[0]], names))
    return TermFactor(node, suffix, [])


def _term_label(
    name: str,
    *,
    names: Sequence[str],
    frame: Any,
    labels: Mapping[str, str],
    chosen: Mapping[str, str],
) -> TermLabel:
    if name in ("Intercept", "const"):
        return CONSTANT
    try:
        factors = [_term_factor(text, names, frame) for text in _FACTORS.findall(name)]
        aliases = (name, *columns_in(factor.node for factor in factors))
        return term_label(factors, labels, aliases, chosen)
    except (SurveyStatsError, IndexError):  # Any column name, or a function that we do not have.
        return TermLabel(name, label=labels.get(name, name), names=(name,))


def _panel(outcome: str | list[str], labels: Mapping[str, str]) -> Panel:
    """statsmodels' GLM takes the first of two named levels, often "No", for the event."""
    name, level = _split(outcome if isinstance(outcome, str) else outcome[0])
    label = labels.get(name, name)
    if level and yes_no([level]) != [1]:
        return Panel(name, label=f"{label} = {level}", event=f"{name} = {level}")
    return Panel(name, label=label, event=name)


def _untested(estimate: float, error: float, level: float) -> Entry:
    margin = special.ndtri((1 + level) / 2) * error
    return Entry(estimate, error, conf_low=estimate - margin, conf_high=estimate + margin)


def _cutpoints(result: Any, level: float) -> dict[TermLabel, Entry]:
    """OrderedModel keeps the first threshold, and the logs of the steps to the others."""
    count = result.model.k_levels - 1
    first, *log_steps = np.asarray(result.params)[-count:]
    steps = np.exp(log_steps)
    jacobian = np.tril(np.tile([1, *steps], (count, 1)))
    covariance = jacobian @ np.asarray(result.cov_params())[-count:, -count:] @ jacobian.T
    names = result.model.exog_names[-count:]
    points = np.cumsum([first, *steps])
    errors = np.sqrt(np.diag(covariance))
    entries = {}
    for name, point, error in zip(names, points, errors, strict=True):
        term = TermLabel(name, label=f"Threshold {name}", names=(name, "cut"))
        entries[term] = _untested(point, error, level)
    return entries


def _variances(result: Any) -> dict[TermLabel, Entry]:
    """MixedLM keeps its variances, and their errors, in units of the residual variance."""
    first = len(result.fe_params)
    names = result.model.data.param_names[first:]
    figures = np.column_stack([result.params, result.bse])[first:] * result.scale
    entries = {}
    for name, (estimate, error) in zip(names, figures, strict=True):
        label = re.sub(" Var$", " variance", name)
        label = re.sub(" Cov$", " covariance", label)
        entries[TermLabel(name, label=label, names=(name,))] = Entry(estimate, error)
    entries[TermLabel("Scale", label="Residual variance", names=("Scale",))] = Entry(result.scale)
    return entries


class _Ancillary(NamedTuple):
    start: int | None
    """How many coefficients come before them; None if all the parameters are coefficients."""
    entries: dict[TermLabel, Entry]


def _ancillary(result: Any, level: float) -> _Ancillary:
    """The parameters that are not coefficients, as readers know them."""
    if hasattr(result, "fe_params"):
        return _Ancillary(len(result.fe_params), _variances(result))
    if hasattr(result.model, "transform_threshold_params"):
        return _Ancillary(result.model.k_vars, _cutpoints(result, level))
    return _Ancillary(None, {})


class _Parameters(NamedTuple):
    """What the two libraries keep under different names."""

    names: list[str]
    outcome: str | list[str]
    figures: pd.DataFrame
    bic: float | None = None


def _figures(result: Any, *, errors: Any, ends: Any, statistics: Any) -> pd.DataFrame:
    columns = np.column_stack([result.params, errors, ends, statistics, result.pvalues])
    return pd.DataFrame(columns, columns=FIGURES_OF_ENTRY)


def _of_statsmodels(result: Any, level: float) -> _Parameters:
    names = getattr(result.params, "index", result.model.exog_names)
    ends = result.conf_int(1 - level)
    return _Parameters(
        names=list(map(str, names)),
        outcome=result.model.endog_names,
        figures=_figures(result, errors=result.bse, ends=ends, statistics=result.tvalues),
        bic=getattr(result, "bic_llf", None) or getattr(result, "bic", None),
    )


def _of_linearmodels(result: Any, level: float) -> _Parameters:
    dependent = getattr(result.model, "dependent", None)
    outcomes = getattr(dependent, "cols", None) or getattr(dependent, "vars", [""])
    ends = result.conf_int(level)
    return _Parameters(
        names=list(map(str, result.params.index)),
        outcome=next(iter(outcomes)),
        figures=_figures(result, errors=result.std_errors, ends=ends, statistics=result.tstats),
    )


def _exponentiated(figures: pd.DataFrame) -> pd.DataFrame:
    """With errors by the delta method, and the same tests."""
    ratios = figures.copy()
    columns = ["estimate", "conf_low", "conf_high"]
    ratios[columns] = np.exp(figures[columns])
    ratios["std_error"] *= ratios["estimate"]
    return ratios


def adapted_column(
    path: tuple[str, ...],
    result: Any,
    *,
    known: Mapping[str, str],
    chosen: Mapping[str, str],
    level: float,
    odds: bool,
) -> TableColumn:
    """``known`` are the labels of other columns' variables, and ``chosen`` the user's."""
    if np.ndim(getattr(result, "params", 0)) != 1 or not hasattr(result, "model"):
        raise OptionError(
            f"{path[-1]!r} is not a fitted result with one coefficient for each term."
        )
    read = _of_statsmodels if hasattr(result, "bse") else _of_linearmodels
    parameters = read(result, level)
    figures = _exponentiated(parameters.figures) if odds else parameters.figures
    ancillary = _ancillary(result, level)

    labels = {**known, **chosen}
    frame = getattr(getattr(result.model, "data", None), "frame", None)
    terms = [
        _term_label(name, names=parameters.names, frame=frame, labels=labels, chosen=chosen)
        for name in parameters.names[: ancillary.start]
    ]
    coefficients = dict(zip(terms, entries_of(figures), strict=False))
    statistics = {key: getattr(result, name, None) for key, name in _STATISTICS.items()}
    statistics["bic"] = parameters.bic

    panel = _panel(parameters.outcome, labels)
    model = type(result.model).__name__
    if odds:
        kind = "Odds ratio"
        description = f"{model} of “{panel.label}”, as odds ratios."
    else:
        kind = "Logit coefficient" if is_logit(result) else f"{model} coefficient"
        description = f"{model} of “{panel.label}”."
    errors = getattr(result, "cov_type", None) or getattr(result, "_cov_type", "as fitted")
    return TableColumn(
        path=path,
        kind=kind,
        is_ratio=odds,
        entries={panel: coefficients | ancillary.entries},
        statistics={k: x for k, x in statistics.items() if isinstance(x, int | float | np.number)},
        statistic_names={"aic": "AIC", "bic": "BIC"},
        notes=(description, f"Standard errors: {_ERRORS.get(str(errors).lower(), errors)}."),
    )
