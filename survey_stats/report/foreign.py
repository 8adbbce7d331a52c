"""Results of statsmodels and linearmodels as columns of a publication table."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_text, yes_no
from survey_stats.core.errors import OptionError, SurveyStatsError
from survey_stats.formula import values
from survey_stats.formula.expression import columns_in
from survey_stats.formula.syntax import parse
from survey_stats.models.lines import Line, Part, line_of
from survey_stats.report.columns import CONSTANT, Column, Panel, entries_of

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


def is_foreign(result: object) -> bool:
    return type(result).__module__.partition(".")[0] in ("statsmodels", "linearmodels")


def is_logit(result: Any) -> bool:
    model = getattr(result, "model", None)
    link = getattr(getattr(model, "family", None), "link", model)
    return type(link).__name__ == "Logit"


def _part(text: str, names: list[str], frame: Any) -> Part:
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
    return Part(node, suffix, levels)


def _line(name: str, names: list[str], frame: Any, labels: Mapping[str, str]) -> Line:
    if name in ("Intercept", "const"):
        return CONSTANT
    try:
        parts = [_part(text, names, frame) for text in _FACTORS.findall(name)]
        return line_of(parts, labels, (name, *columns_in(part.node for part in parts)))
    except (SurveyStatsError, IndexError):  # Any column name, or a function that we do not have.
        return Line(name, label=labels.get(name, name), names=(name,))


def _panel(outcome: str | list[str], labels: Mapping[str, str]) -> Panel:
    """statsmodels' GLM takes the first of two named levels, often "No", for the event."""
    name, level = _NAMED.findall(outcome if isinstance(outcome, str) else outcome[0])[0]
    if level and yes_no([level]) != [1]:
        return Panel(name, f"{labels.get(name, name)} = {level}", f"{name} = {level}")
    return Panel(name, labels.get(name, name), name)


def foreign_column(
    path: tuple[str, ...], result: Any, labels: Mapping[str, str], level: float, odds: bool
) -> Column:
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
    # A mixed model's remaining "parameters" are variances in units of the residual's.
    lines = [
        _line(name, names, frame, labels)
        for name in names[: len(getattr(result, "fe_params", names))]
    ]
    statistics = {key: getattr(result, name, None) for key, name in _STATISTICS.items()} | criteria
    kind = getattr(result, "cov_type", None) or getattr(result, "_cov_type", "as fitted")
    panel = _panel(outcome, labels)
    return Column(
        path,
        "Odds ratio"
        if odds
        else "Logit coefficient"
        if is_logit(result)
        else f"{type(result.model).__name__} coefficient",
        {panel: dict(zip(lines, entries_of(table), strict=False))},
        {key: x for key, x in statistics.items() if isinstance(x, int | float | np.number)},
        statistic_names={"aic": "AIC", "bic": "BIC"},
        notes=(
            f"{type(result.model).__name__} of “{panel.label}”.",
            f"Standard errors: {_ERRORS.get(str(kind).lower(), kind)}.",
        ),
    )
