"""Results of statsmodels and linearmodels as columns of a publication table."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core.errors import OptionError
from survey_stats.models.lines import Line
from survey_stats.report.columns import CONSTANT, Column, Panel, entries_of

_LEVEL = re.compile(r"(?:C\()?([\w.]+)(?:,[^\[\]]*)?\)?\[T\.([^\[\]]*)\]")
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


def _line(name: str, labels: Mapping[str, str]) -> Line:
    if name in ("Intercept", "const"):
        return CONSTANT
    if level := _LEVEL.fullmatch(name):
        return Line(level[1], level[2], "", labels.get(level[1], level[1]), (name, level[1]))
    name = name.replace("**", "^")
    subject = ":".join(sorted(name.split(":"))) if "[" not in name else name
    return Line(subject, label=labels.get(name, name), names=(name,))


def _references(lines: list[Line], known: Iterable[Line]) -> list[Line]:
    """Their names omit a factor's reference, but the same other levels imply the same one."""
    blocks: dict[tuple[str, str], set[str]] = {}
    for line in known:
        blocks.setdefault((line.subject, line.reference), set()).add(line.level)

    def matched(line: Line) -> Line:
        levels = {other.level for other in lines if other.subject == line.subject}
        if levels in ({"Yes"}, {"True"}, {"1"}):
            return replace(line, level="")
        same = (
            ref
            for (subject, ref), own in blocks.items()
            if (subject, own) == (line.subject, levels)
        )
        return replace(line, reference=next(same, ""))

    return [matched(line) if line.level else line for line in lines]


def foreign_column(
    path: tuple[str, ...],
    result: Any,
    labels: Mapping[str, str],
    level: float,
    odds: bool,
    known: Iterable[Line],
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
    lines = _references([_line(str(name), labels) for name in names], known)
    statistics = {key: getattr(result, name, None) for key, name in _STATISTICS.items()} | criteria
    kind = getattr(result, "cov_type", None) or getattr(result, "_cov_type", "as fitted")
    outcome = re.sub(r"\[.*", "", outcome if isinstance(outcome, str) else outcome[0])
    return Column(
        path,
        "Odds ratio"
        if odds
        else "Logit coefficient"
        if is_logit(result)
        else f"{type(result.model).__name__} coefficient",
        {
            Panel(outcome, labels.get(outcome, outcome), outcome): dict(
                zip(lines, entries_of(table), strict=True)
            )
        },
        {key: x for key, x in statistics.items() if isinstance(x, int | float | np.number)},
        notes=(
            f"{type(result.model).__name__} of “{labels.get(outcome, outcome)}”.",
            f"Standard errors: {_ERRORS.get(str(kind).lower(), kind)}.",
        ),
    )
