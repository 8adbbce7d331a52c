"""From the stages to each area's share or mean: in one wave, added up right, and calibrated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation.fit import Fit
from survey_stats.models.links import Link
from survey_stats.models.quantities import Quantity, Steps
from survey_stats.population import calibration
from survey_stats.population.direct import Respondents
from survey_stats.population.engine import Engine, Sums
from survey_stats.population.modelled import Links
from survey_stats.population.plan import SimulationPlan
from survey_stats.population.scenarios import BASELINE
from survey_stats.population.stage import Stage, Staging

Calibrate = Callable[[int, Sums], Sums]
"""Takes a part's place among the parts, and its sums."""


def _two_outcomes(steps: Steps, parts: Sequence[Sums], calibrated: Calibrate) -> Sums:
    """The first outcome divides each area's people, and the second divides those again."""
    first = calibrated(0, parts[0])
    events, people = np.zeros_like(first.events), np.zeros_like(first.events)
    for k, members in enumerate([first.people - first.events, first.events]):
        having: Floats = np.zeros(1)
        if len(parts) > 1:
            having = calibrated(k + 1, parts[k + 1].rescaled(parts[k + 1].people, members)).events
        for j, cell in enumerate([members - having, having]):
            events += steps.wanted[k, j] * cell
            people += steps.given[k, j] * cell
    return Sums(events, first.people if steps.given.all() else people, first.reached)


@dataclass(frozen=True, eq=False)
class Poststratification:
    fit: Fit
    plan: SimulationPlan
    draws: int
    seed: int
    """The fit's own, which no other survey or outcome shares."""
    adjusted: dict[str | None, bool] = field(default_factory=dict)
    """For each wave that was calibrated to the survey, whether its share had to be adjusted."""
    _done: dict[str | None, tuple[Sums, Floats | None]] = field(default_factory=dict)

    @cached_property
    def _steps(self) -> Steps | None:
        return self.plan.quantity.steps

    @property
    def _link(self) -> Link:
        return self.plan.quantity.averages_link

    @cached_property
    def _outcomes(self) -> dict[str, list[Quantity]]:
        """Each stage's branches, by a name that is the same whichever event is asked for."""
        quantity, steps = self.plan.quantity, self._steps
        if quantity.rivals:
            return {one.label: [one] for one in (quantity, *quantity.rivals)}
        if steps is None:
            return {"outcome": [quantity]}
        if all(np.array_equal(*cells.T) for cells in (steps.wanted, steps.given)):
            return {"first": [steps.first]}
        return {"first": [steps.first], "second": list(steps.second)}

    @cached_property
    def stages(self) -> list[Stage]:
        staging = Staging(fit=self.fit, places=self.plan.places, draws=self.draws, seed=self.seed)
        return [staging.stage(branches, name) for name, branches in self._outcomes.items()]

    @cached_property
    def links(self) -> Links:
        plan = self.plan
        return Links.fit(plan.modelled, plan.spec, plan.supply, plan.places, self.draws, self.seed)

    def _parts(self, wave: str | None, areas: Ints | slice, only: str | None) -> list[Sums]:
        """With ``only``, the baseline alone, when that one source of variance varies."""
        plan, places, found = self.plan, self.plan.places, []
        named = places.areas_in(plan.working, wave).iloc[areas]
        supply, states, constants = plan.supply.only(areas), plan.states, []
        if places.waves and places.waves.column in plan.spec.settable:
            column = plan.spec.sample.data[places.waves.column]
            states = states.assign(**{column.name: column[places.in_wave(wave)].iloc[0]})
            constants = [column.name]
        amounts = np.array([x.amounts for x in plan.targets]).reshape(-1, len(plan.working))
        kept = plan.layout[:, 0] == 0 if only else slice(None)
        links = self.links.in_areas(supply.areas, named, places)
        for stage in self.stages:
            shift = stage.shift(named)
            for predictor, intercept in zip(stage.predictors, stage.intercepts.T, strict=True):
                engine = Engine(
                    predictor=predictor,
                    slope=stage.slope,
                    intercept=intercept,
                    added=shift,
                    supply=supply,
                    states=states,
                    constants=constants,
                    links=links,
                    layout=plan.layout[kept],
                    targets=amounts[kept][:, areas],
                    scenarios=1 if only else len(plan.scenarios),
                    subgroup=places.subgroups.of_state if places.subgroups else None,
                    spread=plan.supply.areas.iloc[:: len(plan.working) // 12 + 1],
                )
                found.append(engine.run(only))
        return found

    def _combined(self, parts: Sequence[Sums], calibrated: Calibrate) -> Sums:
        if self._steps is not None:
            return _two_outcomes(self._steps, parts, calibrated)
        own, *rivals = (calibrated(k, part) for k, part in enumerate(parts))
        if not rivals:
            return own
        return own.rescaled(sum((rival.events for rival in rivals), own.events), own.people)

    def respondents(self, wave: str | None, quantity: Quantity) -> Respondents:
        spec, places = self.plan.spec, self.plan.places
        return Respondents(places, spec.sample, spec.observed(quantity), places.in_wave(wave))

    def _to_survey(self, wave: str | None, part: int, sums: Sums) -> Sums:
        plan = self.plan
        if not plan.represented.any():
            return sums
        parts = zip(self.stages, self._outcomes.values(), strict=True)
        stage, branch, quantity = [(s, k, x) for s, own in parts for k, x in enumerate(own)][part]
        people = plan.people(plan.represented)
        target = calibration.survey_target(
            self.respondents(wave, quantity),
            plan.represented,
            fitted=stage.fitted(plan.spec.sample.data, branch),
            totals=calibration.total(sums, people),
            stated_shares=any(target.scenario == BASELINE for target in plan.targets),
            link=self._link,
            rng=seeds.stream(self.seed, "calibration", stage.name, str(branch), str(wave)),
        )
        if target is None:
            return sums
        self.adjusted[wave] = self.adjusted.get(wave, False) or target.adjusted
        shift = calibration.shift_to(sums, people, target.draws, self._link)
        return calibration.shifted(sums, shift, self._link)

    def _benchmark_shift(self, wave: str | None, sums: Sums) -> Floats | None:
        """A wave without benchmarks moves as the last one with them does, which keeps trends."""
        benchmarks, waves = self.plan.benchmarks, self.plan.places.waves
        if not benchmarks:
            return None
        if waves and all(x.wave != wave for x in benchmarks):
            return self._run(max((x.wave for x in benchmarks), key=waves.levels.index))[1]
        shift = np.zeros(sums.events.shape[2:])
        for one in (x for x in benchmarks if x.wave == wave):
            people, inside = self.plan.people(one.areas), one.areas[self.plan.working.chosen]
            rng = seeds.stream(self.seed, "benchmark", str(one.region), str(wave))
            part = sums.of_areas(inside)
            totals = calibration.total(part, people[inside])
            noise = rng.standard_normal(self.draws)
            wanted = calibration.coupled(
                totals, estimate=one.estimate, std_error=one.std_error, noise=noise, link=self._link
            )
            shift[inside] = calibration.shift_to(part, people[inside], wanted, self._link)
        return shift

    def _run(self, wave: str | None) -> tuple[Sums, Floats | None]:
        if wave not in self._done:
            parts = self._parts(wave, slice(None), None)
            sums = self._combined(parts, lambda k, part: self._to_survey(wave, k, part))
            if (shift := self._benchmark_shift(wave, sums)) is not None:
                sums = calibration.shifted(sums, shift, self._link)
            chosen = self.plan.population.chosen[self.plan.working.chosen]
            self._done[wave] = sums if chosen.all() else sums.of_areas(chosen), shift
        return self._done[wave]

    def sums(self, wave: str | None) -> Sums:
        """For the chosen areas."""
        return self._run(wave)[0]

    def varying(self, wave: str | None, areas: Sequence[int], only: str) -> Sums:
        """Some chosen areas' baseline, with every other source of variance held at its mean."""
        chosen = np.flatnonzero(self.plan.population.chosen[self.plan.working.chosen])
        return self._combined(self._parts(wave, chosen[areas], only), lambda _, part: part)
