"""Summing probabilities over each area's people, for every draw, scenario and subgroup."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import limits, parallel
from survey_stats.core.arrays import Floats, Ints
from survey_stats.models.contract import BLOCK, Additive, Predictor, blocks
from survey_stats.models.links import LOGIT
from survey_stats.population import joint, kernels
from survey_stats.population.modelled import Links
from survey_stats.population.second_stage import SecondStage, log_odds
from survey_stats.population.supply import Supply

SOURCES = ("coefficients", "place", "modelled")
_AREAS_AT_ONCE = 32
"""Few enough that their weights stay in the processor's cache."""
_SINGLE = 25
"""The largest log-odds of which three can be added, exponentiated, in single precision."""


@dataclass(frozen=True)
class Sums:
    """Shares of each area's people: scenarios by groups by areas by draws. Group 0 is everyone."""

    events: Floats
    people: Floats
    """Those who are in the group and meet the event's condition."""
    reached: Floats
    """Each target's share before and after, by area."""

    def rescaled(self, base: Floats, people: Floats) -> "Sums":
        """The events as the same share of ``people`` as they are of ``base``."""
        return Sums(self.events * people / np.maximum(base, 1e-300), people, self.reached)


@dataclass(frozen=True)
class _Outcome:
    """Some states' part of the index, draws by states, as a kernel takes it."""

    cell: Floats
    condition: Floats | None
    probit: bool


def _plain(
    outcome: _Outcome, groups: Floats, cells: slice, part: tuple[Supply, Floats]
) -> tuple[Floats, Floats]:
    supply, shift = part
    weights, events, people = supply.weights(slice(None), cells), [], []
    for members in (np.ones(weights.shape[1]), *groups):
        counted = members[None] if outcome.condition is None else members * outcome.condition
        if outcome.probit:
            events.append(kernels.normal_shares(weights * members, outcome.cell, shift))
        else:
            events.append(
                kernels.logistic_shares(weights, outcome.cell, kernels.odds_against(shift), counted)
            )
        people.append(np.einsum("ac,dc->ad", weights, counted))
    return np.array(events)[None], np.array(people)[None]


def _single(x: Floats) -> Floats:
    return np.ascontiguousarray(x, dtype=np.float32)


def _joint(
    outcome: _Outcome,
    groups: Floats,
    chain: joint.Chain,
    layout: Ints,
    scenarios: int,
    part: tuple[Supply, Floats, Floats, Floats],
) -> tuple[Floats, Floats]:
    supply, shift, links, targets = part
    found: tuple[Floats, Floats] = joint.sums(
        _single(supply.weights(slice(None))),
        outcome.cell,
        _single(shift if outcome.probit else kernels.odds_against(shift, _SINGLE)),
        outcome.probit,
        np.empty((0, 0), np.float32) if outcome.condition is None else _single(outcome.condition),
        _single(groups),
        chain._replace(area=_single(kernels.odds_against(links, _SINGLE))),
        joint.Tilts(layout, np.ascontiguousarray(targets)),
        scenarios,
    )
    return found


def _held(draws: Floats, varies: bool) -> Floats:
    return draws if varies else np.broadcast_to(draws.mean(axis=0), draws.shape)


@dataclass(frozen=True)
class Engine:
    predictor: Predictor
    supply: Supply
    states: pd.DataFrame
    stage: SecondStage | None
    added: Floats | None
    """What places add to the model's own log-odds, draws by areas."""
    links: Links
    layout: Ints
    targets: Floats
    scenarios: int
    groups: Floats
    """Subgroups by states."""
    spread: pd.DataFrame
    """A few areas, against which another's own effect can be told."""

    @property
    def draws(self) -> int:
        return len(self.links.cell)

    @property
    def _is_plain(self) -> bool:
        return not (len(self.links.sizes) or len(self.layout))

    @property
    def _form(self) -> Additive | None:
        """The index as a cell's part plus an area's. Log-odds do not add to a probit's index."""
        form = self.predictor.additive(set(self.supply.areas.columns))
        return form if form and (form.link.name == LOGIT.name or self.added is None) else None

    def baseline_of(self, areas: list[int]) -> "Engine":
        """For some areas, without scenarios or subgroups."""
        fixed = self.layout[:, 0] == 0
        return replace(
            self,
            supply=self.supply.only(areas),
            added=None if self.added is None else self.added[:, areas],
            links=replace(self.links, area=self.links.area[..., areas]),
            layout=self.layout[fixed],
            targets=self.targets[fixed][:, areas],
            scenarios=1,
            groups=self.groups[:0],
        )

    def _people(self, states: slice, areas: slice | Ints) -> pd.DataFrame:
        """Some states in one area, or one state in some areas."""
        a, b = self.states.iloc[states], self.supply.areas.iloc[areas]
        rows = np.arange(max(len(a), len(b)))
        return (
            a.iloc[rows % len(a)]
            .reset_index(drop=True)
            .join(b.iloc[rows % len(b)].reset_index(drop=True))
        )

    def _index(self, states: slice, area: int) -> tuple[Floats, Floats | None]:
        people, form = self._people(states, slice(area, area + 1)), self._form
        index = form.cell_index(people) if form else log_odds(self.predictor.probability(people))
        if self.stage:
            index = self.stage.offset[:, None] + self.stage.slope[:, None] * index
        return index, self.predictor.condition(people)

    def _outcome(self, index: Floats, condition: Floats | None) -> _Outcome:
        probit = bool((form := self._form) and form.link.name != LOGIT.name)
        if self._is_plain:
            return _Outcome(index if probit else kernels.odds_against(index), condition, probit)
        return _Outcome(
            _single(index if probit else kernels.odds_against(index, 2 * _SINGLE)),
            condition,
            probit,
        )

    def _shift(self) -> Floats:
        count, form = len(self.supply.areas), self._form
        shift = np.zeros((self.draws, count)) if self.added is None else self.added.copy()
        for areas in blocks(count, self.draws) if form and form.area_shift else ():
            own = form.area_shift(self._people(slice(1), areas))  # type: ignore[misc, union-attr]
            shift[:, areas] += own * self.stage.slope[:, None] if self.stage else own
        return shift

    def _work(self, outcome: _Outcome, states: slice, only: str | None) -> Any:
        if self._is_plain:
            return partial(_plain, outcome, self.groups[:, states], states)
        cell, earlier = (
            _single(kernels.odds_against(_held(x, only in (None, "modelled")), _SINGLE))
            for x in (self.links.cell, self.links.earlier)
        )
        return partial(
            _joint,
            outcome,
            self.groups,
            joint.Chain(self.links.sizes, cell, earlier, earlier),
            self.layout,
            self.scenarios,
        )

    def _part(self, areas: slice, shift: Floats, only: str | None) -> tuple[Any, ...]:
        part = self.supply.only(areas), shift[:, areas]
        links = _held(self.links.area[..., areas], only in (None, "modelled"))
        return part if self._is_plain else (*part, links, self.targets[:, areas])

    def _typical(self, states: slice) -> Floats:
        """The mean index over a spread of all the areas that were simulated."""
        spread = replace(self, supply=replace(self.supply, areas=self.spread))
        return np.mean([spread._index(states, a)[0] for a in range(len(self.spread))], axis=0)

    def _one_area(
        self, states: slice, only: str | None, typical: Floats | None, task: tuple[int, Floats]
    ) -> Any:
        """The general path, which asks the model about every state of one area."""
        area, shift = task
        index, condition = self._index(states, area)
        if typical is not None:  # What this area has beyond a typical one is its place effect.
            own = (index - typical).mean(axis=1, keepdims=True)
            index = _held(index - own, only == "coefficients") + own.mean()
        part = self._part(
            slice(area, area + 1),
            np.broadcast_to(shift, (self.draws, len(self.supply.areas))),
            only,
        )
        return self._work(self._outcome(index, condition), states, only)(part)

    def run(self, only: str | None = None) -> Sums:
        """With ``only`` "coefficients" or "modelled", all else is held at its mean."""
        count, shift = len(self.supply.areas), _held(self._shift(), only is None)
        shape = (self.scenarios, 1 + len(self.groups), count, self.draws)
        limits.STORED.check(
            2 * int(np.prod(shape)),
            "This simulation",
            "Ask for fewer draws, areas, scenarios or subgroups.",
        )
        general = self._form is None and self.supply.areas.shape[1] > 0
        events, people, reached = (
            np.zeros(shape),
            np.zeros((*shape[:3], 1)),
            np.zeros((2, len(self.layout), count)),
        )
        for states in blocks(len(self.states), self.draws) if self._is_plain else [slice(None)]:
            if general:
                typical = self._typical(states) if only else None
                size, work = 1, partial(self._one_area, states, only, typical)
            else:
                index, condition = self._index(states, 0)
                outcome = self._outcome(_held(index, only in (None, "coefficients")), condition)
                size = (
                    max(BLOCK // index.shape[1], 1)
                    if outcome.probit and self._is_plain
                    else _AREAS_AT_ONCE
                )
                work = self._work(outcome, states, only)
            # Results come back a few thousand areas at a time, which bounds the memory.
            starts = range(0, count, size)
            for batch in (starts[i : i + 64] for i in range(0, len(starts), 64)):
                parts = [
                    (a, shift[:, [a]]) if general else self._part(slice(a, a + size), shift, only)
                    for a in batch
                ]
                for a, (first, second) in zip(batch, parallel.map_areas(work, parts), strict=True):
                    if not self._is_plain:
                        reached[..., a : a + size], (first, second) = second, first
                    if second.shape[-1] > people.shape[-1]:
                        people = np.repeat(people, self.draws, axis=-1)
                    events[:, :, a : a + size] += first
                    people[:, :, a : a + size] += second
        return Sums(events, people, reached)
