"""Fits and effects as columns of a publication table: estimates by line, and fit statistics."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from survey_stats.formula.model_matrix import INTERCEPT
from survey_stats.inference.effects import Effects
from survey_stats.models.equation import Equation
from survey_stats.models.likelihood_fit import LikelihoodFit
from survey_stats.models.lines import Line, coefficient_lines
from survey_stats.models.parametric import ParametricFit

CONSTANT = Line(INTERCEPT, label="Constant", names=(INTERCEPT, "Constant"))
RHO = Line("rho", label="Correlation of the errors (rho)", names=("rho",))


class Panel(NamedTuple):
    name: str
    label: str
    event: str
    """Columns share a panel if they are about the same event."""


JOINT = Panel("", "", "")
"""What belongs to no one equation."""


class Entry(NamedTuple):
    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    statistic: float = math.nan
    p_value: float = math.nan
    discrete: bool = False


@dataclass(frozen=True)
class Column:
    path: tuple[str, ...]
    """Its groups' names, and then its own."""
    kind: str
    """What the estimates are, such as "Odds ratio"."""
    entries: Mapping[Panel, Mapping[Line, Entry]]
    statistics: Mapping[str, Any] = field(default_factory=dict)
    statistic_names: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    bayesian: bool = False
    fit: ParametricFit | None = None

    @property
    def name(self) -> str:
        return ": ".join(filter(None, self.path))


def entries_of(table: pd.DataFrame) -> list[Entry]:
    return [Entry(*row) for row in table.reindex(columns=Entry._fields[:6]).to_numpy(dtype=float)]


def _panel(fit: ParametricFit, equation: Equation, labels: Mapping[str, str]) -> Panel:
    name, node = equation.outcome.name, equation.model_matrix.formula.outcome
    return Panel(name, labels.get(name, fit.event(name)), node.text)


def _statistics(fit: ParametricFit) -> dict[str, Any]:
    found: dict[str, Any] = {"nobs": fit.nobs}
    if isinstance(fit, LikelihoodFit):
        found |= {"llf": fit.llf, "wald": fit.slopes_test, "aic": fit.aic, "bic": fit.bic}
        found |= {"df": len(fit.params), "pseudo_r2": fit.prsquared}
    return found


def fit_column(
    path: tuple[str, ...], fit: ParametricFit, labels: Mapping[str, str], level: float, odds: bool
) -> Column:
    table, record = fit.tidy(level), fit.sample.provenance
    if odds:
        ratios = fit.odds_ratios(level)
        table = pd.concat([ratios, table[len(ratios) :]])
    keys = zip(table["equation"], table["term"], strict=True)
    found, given = dict(zip(keys, entries_of(table), strict=True)), labels
    labels = {**record.labels, **given}
    entries = {}
    for equation in fit.equations[:: -1 if fit.treatment and fit.treatment.equation else 1]:
        name = equation.outcome.name
        lines = coefficient_lines(equation.model_matrix, fit.sample, given)
        if INTERCEPT in lines:
            lines[INTERCEPT] = replace(CONSTANT, rare=lines[INTERCEPT].rare)
        for group in (group.term.name for group in equation.groups):
            words = f"SD between groups: {labels.get(group, group)}"
            lines[f"sd({group})"] = Line(f"sd({group})", label=words, names=(f"sd({group})", "sd"))
        for term in (x for own, x in found if own == name and x not in lines):
            subject = term if term.startswith("sd(") else f"sd({term})"
            lines[term] = Line(subject, label=f"Place model: {term}", names=(term, "sd"))
        entries[_panel(fit, equation, given)] = {
            line: found[name, term] for term, line in lines.items()
        }
    notes = fit.error_notes()
    if len(fit.equations) > 1:
        rho = entries_of(table[-1:])[0]
        if test := getattr(fit, "rho_test", None):
            z = math.copysign(math.sqrt(test.statistic), rho.estimate)
            rho = rho._replace(statistic=z, p_value=test.p_value)
            notes.append(
                f"rho is tested by {'likelihood ratio' if test.name == 'LR' else 'Wald on athrho'}."
            )
        entries[JOINT] = {RHO: rho}
    if getattr(fit, "penalty", None):
        notes.append("Estimated with Firth's penalty.")
    link = getattr(fit, "link", None)
    kind = "Odds ratio" if odds else f"{link.name.capitalize() if link else 'Probit'} coefficient"
    events = " and ".join(f"“{panel.label}”" for panel in entries if panel != JOINT)
    notes.insert(
        0, f"{'Bivariate probit coefficient' if JOINT in entries else kind}s for {events}."
    )
    bayesian = not isinstance(fit, LikelihoodFit)
    names = fit.statistic_names if isinstance(fit, LikelihoodFit) else {}
    return Column(
        path, kind, entries, _statistics(fit), names, tuple(notes), fit.caveats, bayesian, fit
    )


def effect_columns(
    path: tuple[str, ...], effects: Effects, labels: Mapping[str, str], level: float | None
) -> Iterator[Column]:
    """A column for each part, setting and subgroup."""
    fit, entries = effects.fit, entries_of(effects.figures(level))
    panel = Panel(effects.event, effects.event, effects.event)
    for equation in getattr(fit, "equations", ()):
        if fit.event(equation.outcome.name) == effects.event:
            panel = _panel(fit, equation, labels)  # type: ignore[arg-type]
    kind = "Difference in effects" if effects.across else "Marginal effect"
    notes = (
        f"{effects.title.replace(effects.event, panel.label)}.",
        *effects.notes(),
        *fit.error_notes(derived=True),
    )
    counts = effects.respondents
    for heading, found in effects.sets():
        lines = {}
        for contrast, row in found.items():
            line, own = contrast.line, fit.sample.provenance.label(contrast.variable)
            label = labels.get(contrast.variable, own) + line.label.removeprefix(own)
            lines[replace(line, label=label)] = entries[row]._replace(discrete=contrast.discrete)
        statistics = {
            "predicted": effects.baseline,
            "nobs": None if effects.across else counts[row],
        }
        yield Column(
            (*path, *[heading] * bool(heading)),
            kind,
            {panel: lines},
            statistics,
            notes=notes,
            caveats=effects.caveats,
            bayesian=fit.uncertainty.error_name == "SD",
        )
