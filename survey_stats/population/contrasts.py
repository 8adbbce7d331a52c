"""Contrasts between scenarios, within each area."""

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError
from survey_stats.display.table import Row
from survey_stats.estimation.uncertainty import summarise_draws
from survey_stats.population.area_draws import AreaDraws, Areas
from survey_stats.population.area_figures import AreaFigures
from survey_stats.population.printing import change_cells, estimate_cells, interval_heading
from survey_stats.population.scenarios import BASELINE

ASSOCIATION = (
    "A scenario shows what goes with a different share in the survey, all else equal. It is an "
    "association, not proof that changing the share would cause this change."
)


def _target_columns(estimates: AreaDraws, scenario: str) -> dict[str, Floats]:
    """Each share that a scenario sets, before and after."""
    columns = {}
    for t, target in enumerate(estimates.method.targets):
        if target.scenario == scenario:
            before, after = estimates.sums.target_shares[:, t]
            columns[f"{target.variable}_baseline"] = before
            columns[f"{target.variable}_scenario"] = after
    return columns


def _target_words(estimates: AreaDraws, scenario: str, a: int) -> str:
    """What a scenario does in one area."""
    words = []
    for t, target in enumerate(estimates.method.targets):
        if target.scenario == scenario:
            label = estimates.method.record.label(target.variable)
            name = label if target.is_of_yes else f"{label} ({target.level})"
            before, after = estimates.sums.target_shares[:, t, a]
            words.append(f"{name}: {before:.0%} to {after:.0%}")
    return "; ".join(words)


def changes(estimates: AreaDraws, areas: Areas, level: float) -> AreaFigures:
    scenarios = estimates.method.scenarios
    if len(scenarios) == 1:
        raise OptionError("There are no scenarios. Pass scenarios= to ss.simulate.")
    asked = estimates.positions(areas)
    positions = sorted(set(asked))
    own = estimates if areas is None else estimates._only(positions)
    baseline = own.means()
    parts = []
    for k, name in enumerate(scenarios[1:], 1):
        draws = own.means(scenario=k)
        keys = pd.DataFrame({"scenario": name, "baseline": baseline.mean(axis=1)})
        change = summarise_draws((draws - baseline).T, level)
        change.columns = ["change", "change_error", "change_low", "change_high"]
        part = pd.concat([keys, summarise_draws(draws.T, level), change], axis=1)
        parts.append(part.assign(**_target_columns(own, name)).set_axis(positions))
    figures = pd.concat(parts)
    names = estimates.population.names
    unit = estimates.unit
    shown = estimates.shown(areas)
    at_baseline = summarise_draws(baseline[np.searchsorted(positions, shown.positions)].T, level)
    rows = []
    for a, first in zip(shown.positions, at_baseline.itertuples(), strict=True):
        rows.append(Row((names.iloc[a],), "heading"))
        rows.append(Row((BASELINE, "", *estimate_cells(first, unit)), "indented"))
        for row in figures.loc[[a]].itertuples():
            cells = (
                row.scenario,
                _target_words(estimates, row.scenario, a),
                *estimate_cells(row, unit),
                *change_cells(row.change, row.change_low, row.change_high, unit),
            )
            rows.append(Row(cells, "indented"))
    ends = interval_heading(level)
    heading = unit.change_heading("Change")
    return estimates.answer(
        figures.loc[asked],
        title=f"Scenarios: {estimates.event}{shown.remark}",
        header=("Scenario", "From the baseline share", "Estimate", ends, heading, ends),
        rows=rows,
        notes=[ASSOCIATION, *estimates.notes()],
        stub=2,
    )
