"""Fits and effects as columns of a publication table: estimates by term, and fit statistics.

A model that is not yet fitted gives a column without figures, against which options are checked.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from survey_stats.core.provenance import Provenance
from survey_stats.estimation.regression_fit import RegressionFit, sentence_case
from survey_stats.estimation.uncertainty import Sampled
from survey_stats.formula.model_matrix import INTERCEPT
from survey_stats.inference.averages import predicted_noun
from survey_stats.inference.changes import Change
from survey_stats.inference.effects import EFFECT, Effects, EffectsPlan
from survey_stats.inference.grid import Grid
from survey_stats.models.equation import Equation
from survey_stats.models.family import Ancillary
from survey_stats.models.regression import Regression
from survey_stats.models.term_labels import TermLabel, coefficient_labels, variance_labels

CONSTANT = TermLabel(INTERCEPT, label="Constant", names=(INTERCEPT, "Constant"))
ESTIMATE = "Estimate"
"""The kind of a column that does not say what it holds."""


class Panel(NamedTuple):
    """The part of a table that is about one outcome."""

    name: str
    label: str
    event: str
    """Columns share a panel if they are about the same event."""


JOINT = Panel("", "", "")
"""What belongs to no one equation, in a model that has several."""


class Entry(NamedTuple):
    """One term's figures in one column."""

    estimate: float = math.nan
    std_error: float = math.nan
    conf_low: float = math.nan
    conf_high: float = math.nan
    statistic: float = math.nan
    p_value: float = math.nan
    discrete: bool = False


FIGURES_OF_ENTRY = Entry._fields[:-1]


@dataclass(frozen=True, kw_only=True)
class TableColumn:
    path: tuple[str, ...]
    """Its groups' names, and then its own."""
    kind: str
    """What the estimates are, such as "Odds ratio"."""
    is_ratio: bool = False
    entries: Mapping[Panel, Mapping[TermLabel, Entry]]
    statistics: Mapping[str, Any] = field(default_factory=dict)
    statistic_names: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    is_effect: bool = False
    is_bayesian: bool = False
    fit: RegressionFit | None = None
    ancillary_equations: Mapping[str, str] = field(default_factory=dict)
    """The ``equation`` in ``tidy()`` of each ancillary parameter, by its name."""

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The labels of what it explains; none if that is not known."""
        return tuple(panel.label for panel in self.entries if panel.label)

    @property
    def name(self) -> str:
        return ": ".join(filter(None, self.path))


def entries_of(table: pd.DataFrame) -> list[Entry]:
    return [Entry(*row) for row in table.reindex(columns=FIGURES_OF_ENTRY).to_numpy(dtype=float)]


def _panel(spec: Regression, k: int, labels: Mapping[str, str]) -> Panel:
    equation, role = spec.equations[k], spec.family.equations[k]
    event = equation.formula.outcome.text
    if role.name != equation.outcome.name:
        event = f"{event}: {role.label}"
    return Panel(role.name, label=labels.get(role.name, role.label), event=event)


def _equation_terms(
    spec: Regression, equation: Equation, chosen: Mapping[str, str]
) -> dict[str, TermLabel]:
    """By their ``term`` in the fit's tidy table."""
    terms = coefficient_labels(
        equation.model_matrix, spec.sample, chosen, spec.rare_terms(equation)
    )
    if INTERCEPT in terms:
        terms[INTERCEPT] = replace(CONSTANT, rare=terms[INTERCEPT].rare)
    for group in equation.groups:
        terms |= variance_labels(group, spec.sample, chosen)
    for name, kind in (parameter for group in equation.groups for parameter in group.parameters):
        if kind != "effect" and name not in terms:
            subject = name if name.startswith("sd(") else f"sd({name})"
            terms[name] = TermLabel(subject, label=f"Place model: {name}", names=(name, "sd"))
    return terms


def _shown_name(parameter: Ancillary) -> str:
    return parameter.transformed.name if parameter.transformed else parameter.name


def _entries(
    spec: Regression, found: Mapping[tuple[str, str], Entry] | None, chosen: Mapping[str, str]
) -> dict[Panel, dict[TermLabel, Entry]]:
    """``found`` is by equation and term; None if there are no estimates yet."""
    entries = {}
    for k in spec.family.display_order:
        equation = spec.equations[k]
        terms = _equation_terms(spec, equation, chosen)
        if spec.family.equations[k].is_rare:
            terms = {term: replace(label, rare=True) for term, label in terms.items()}
        entries[_panel(spec, k, chosen)] = {
            label: Entry() if found is None else found[equation.name, term]
            for term, label in terms.items()
        }
    ancillary_panel = JOINT if len(entries) > 1 else next(iter(entries))
    for one in spec.family.ancillary:
        name = _shown_name(one)
        entry = Entry() if found is None else found.get((one.equation, name))
        if entry is not None:
            label = TermLabel(name, label=one.label, names=(name,), is_ancillary=True)
            entries.setdefault(ancillary_panel, {})[label] = entry
    return entries


def _with_chosen_labels(
    notes: Sequence[str], provenance: Provenance, chosen: Mapping[str, str]
) -> tuple[str, ...]:
    """Notes name a variable in quotation marks, and the weights after a colon."""
    for name, words in chosen.items():
        for form in ("“{}”", "weights: {}."):
            old = form.format(provenance.label(name))
            notes = [note.replace(old, form.format(words)) for note in notes]
    return tuple(notes)


def _with_group_labels(statistics: Mapping[str, Any], labels: Mapping[str, str]) -> dict[str, Any]:
    """Some statistics have a figure for each group term, by its name."""
    return {
        key: {labels.get(name, name): x for name, x in value.items()}
        if isinstance(value, Mapping)
        else value
        for key, value in statistics.items()
    }


def regression_column(
    path: tuple[str, ...],
    model: RegressionFit | Regression,
    *,
    labels: Mapping[str, str],
    level: float,
    ratios: bool,
) -> TableColumn:
    spec = model.spec if isinstance(model, RegressionFit) else model
    family = spec.family
    kind = str(family.ratio_name) if ratios else sentence_case(family.coefficient_name)
    if isinstance(model, Regression):
        entries = _entries(spec, None, labels)
        return TableColumn(path=path, kind=kind, is_ratio=ratios, entries=entries)

    table, notes = model._published(level)
    if ratios:
        table, more = model._as_ratios(table, level)
        notes = [*notes, *more]
    keys = zip(table["equation"], table["term"], strict=True)
    entries = _entries(spec, dict(zip(keys, entries_of(table), strict=True)), labels)
    events = " and ".join(f"“{panel.label}”" for panel in entries if panel != JOINT)
    if family.levels:
        events = f"“{labels.get(family.outcomes[0].name, family.outcomes[0].label)}”"
    provenance = spec.sample.provenance
    shown = f"{kind}s" if ratios else f"{sentence_case(family.title)} coefficients"
    return TableColumn(
        path=path,
        kind=kind,
        is_ratio=ratios,
        entries=entries,
        statistics=_with_group_labels(model._statistics(), {**provenance.labels, **labels}),
        statistic_names=model._statistic_names(),
        notes=(f"{shown} for {events}.", *_with_chosen_labels(notes, provenance, labels)),
        caveats=model.caveats,
        is_bayesian=isinstance(model.uncertainty, Sampled),
        fit=model,
        ancillary_equations={_shown_name(one): one.equation for one in family.ancillary},
    )


def _effects_panel(grid: Grid, labels: Mapping[str, str]) -> Panel:
    """That of an equation, if the effects are on its outcome."""
    spec = grid.spec
    event = grid.estimand.quantity.label
    if grid.levels:
        event = spec.sample.provenance.label(spec.outcomes[0])
    if isinstance(spec, Regression):
        for k, role in enumerate(spec.family.equations):
            if role.label == event:
                return _panel(spec, k, labels)
    return Panel(event, label=event, event=event)


def _change_label(grid: Grid, change: Change, labels: Mapping[str, str]) -> TermLabel:
    own = grid.spec.sample.provenance.label(change.variable)
    words = labels.get(change.variable, own) + change.label.label.removeprefix(own)
    return replace(change.label, label=words)


def effect_columns(
    path: tuple[str, ...], effects: Effects | EffectsPlan, labels: Mapping[str, str], level: float
) -> Iterator[TableColumn]:
    """A column for each part, setting and subgroup."""
    grid = effects.grid
    panel = _effects_panel(grid, labels)
    if isinstance(effects, EffectsPlan):
        blank = {_change_label(grid, change, labels): Entry() for change in effects.changes}
        for k in range(effects.set_count):
            yield TableColumn(
                path=(*path, str(k)), kind=EFFECT, is_effect=True, entries={panel: blank}
            )
        return

    figures = entries_of(effects.figures(level))
    title = effects.title if grid.levels else effects.title.replace(effects.event, panel.label)
    own_notes = (f"{title}.", *effects.notes(), *effects._derived.notes())
    notes = _with_chosen_labels(own_notes, grid.spec.sample.provenance, labels)
    if effects.quantity.unit.is_share and not grid.spec.each_level(None):
        predicted = "Predicted probability of yes"
    else:
        predicted = f"Predicted {predicted_noun(effects.quantity)}"
    for heading, positions in effects.sets().items():
        entries = {
            _change_label(grid, change, labels): figures[row]._replace(discrete=change.discrete)
            for change, row in positions.items()
        }
        last = max(positions.values(), default=None)
        statistics = {}
        if last is not None:
            respondents = None if effects.across else effects.respondents[last]
            statistics = {"predicted": effects.baseline(last), "nobs": respondents}
        yield TableColumn(
            path=(*path, heading) if heading else path,
            kind=effects._kind,
            entries={panel: entries},
            statistics=statistics,
            statistic_names={"predicted": predicted},
            notes=notes,
            caveats=effects.caveats,
            is_effect=True,
            is_bayesian=isinstance(effects.fit.uncertainty, Sampled),
        )
