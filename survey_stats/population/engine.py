"""Summing predictions over each area's people, for every draw, scenario and subgroup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import limits, parallel
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.estimation.predictor import BLOCK, Additive, Predictor, blocks
from survey_stats.models.links import LOGIT, PROBIT, Link
from survey_stats.population import joint, kernels
from survey_stats.population.modelled import Links
from survey_stats.population.supply import Supply

SOURCES = ("coefficients", "place", "modelled")
_AREAS_AT_ONCE = 32
"""Few enough that their weights stay in the processor's cache."""
_COMPILED = {joint.LOGISTIC: LOGIT, joint.NORMAL: PROBIT}
_STEPS_PER_UNIT, _MOST_STEPS = 256, 1_000_000
"""For a table of any other link. Interpolating the exponential is then good to 2e-6."""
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
        """The events as the same share of ``people`` as they are of ``base``, in each subgroup."""
        events = self.events * people / np.maximum(base, 1e-300)
        if events.shape[1] > 1:
            events[:, 0] = events[:, 1:].sum(axis=1)
        return Sums(events, people, self.reached)

    def of_areas(self, chosen: Mask) -> "Sums":
        return Sums(self.events[:, :, chosen], self.people[:, :, chosen], self.reached[..., chosen])


@dataclass(frozen=True)
class _Outcome:
    """Some states' part of the index, draws by states, as a kernel takes it."""

    cell: Floats
    condition: Floats | None
    link: Link

    @property
    def is_odds(self) -> bool:
        """Whether the parts of the index come as odds against, which the logit's kernels take."""
        return self.link.name == LOGIT.name


@dataclass(frozen=True)
class _Areas:
    """What a kernel needs of a few areas."""

    supply: Supply
    shift: Floats
    """Draws by areas by subgroups."""
    links: Floats
    targets: Floats


def _plain(outcome: _Outcome, cells: Ints, areas: _Areas) -> Sums:
    """For cells of one subgroup, without modelled predictors or scenarios."""
    weights, shift = areas.supply.weights(slice(None), cells), areas.shift[..., 0]
    counted = np.ones((1, len(cells))) if outcome.condition is None else outcome.condition
    if outcome.is_odds:
        events = kernels.logistic_shares(
            weights, outcome.cell, kernels.odds_against(shift), counted
        )
    else:
        events = kernels.interpolated_means(weights, outcome.cell, shift, outcome.link)
    people = np.einsum("ac,dc->ad", weights, counted)
    return Sums(events[None, None], people[None, None], np.empty((2, 0, len(weights))))


def _single(x: Floats) -> Floats:
    return np.ascontiguousarray(x, dtype=np.float32)


def _inverse_link(outcome: _Outcome, shift: Floats) -> joint.InverseLink:
    """A table's points are multiples of its step, so no area's figure depends on the others."""
    link = outcome.link
    if compiled := [k for k, x in _COMPILED.items() if x.name == link.name]:
        return joint.InverseLink(compiled[0], 0.0, 1.0, np.empty(0))
    low = float(outcome.cell.min() + shift.min())
    high = float(outcome.cell.max() + shift.max())
    step = max(link.scale / _STEPS_PER_UNIT, (high - low) / _MOST_STEPS)
    points = step * np.arange(np.floor(low / step), np.ceil(high / step) + 2)
    return joint.InverseLink(joint.TABULATED, float(points[0]), step, link.inverse(points))


def _joint(
    outcome: _Outcome,
    subgroup: Ints | None,
    chain: joint.Chain,
    layout: Ints,
    scenarios: int,
    areas: _Areas,
) -> Sums:
    count = 0 if subgroup is None else subgroup.max() + 1
    subgroup = np.zeros(outcome.cell.shape[1], np.intp) if subgroup is None else subgroup
    (events, people), reached = joint.sums(
        _single(areas.supply.weights(slice(None))),
        outcome.cell,
        _single(kernels.odds_against(areas.shift, _SINGLE) if outcome.is_odds else areas.shift),
        _inverse_link(outcome, areas.shift),
        np.empty((0, 0), np.float32) if outcome.condition is None else _single(outcome.condition),
        _single(subgroup == np.arange(count)[:, None]),
        subgroup,
        chain._replace(area=_single(kernels.odds_against(areas.links, _SINGLE))),
        joint.Tilts(layout, np.ascontiguousarray(areas.targets)),
        scenarios,
    )
    return Sums(events, people, reached)


def _held(draws: Floats, varies: bool) -> Floats:
    return draws if varies else np.broadcast_to(draws.mean(axis=0), draws.shape)


@dataclass(frozen=True, kw_only=True)
class Engine:
    """A person's index is slope × the predictor's + intercept + what their place adds."""

    predictor: Predictor
    slope: Floats
    intercept: Floats
    added: Floats | None
    """Draws by areas by subgroups; the last axis has one entry if the subgroups share it."""
    supply: Supply
    states: pd.DataFrame
    constants: Sequence[str]
    """Columns of the states that are the same for everyone, such as the wave."""
    links: Links
    layout: Ints
    targets: Floats
    scenarios: int
    subgroup: Ints | None
    """Each state's."""
    spread: pd.DataFrame
    """A few areas, against which another's own effect can be told."""

    @property
    def draws(self) -> int:
        return len(self.slope)

    @property
    def _is_plain(self) -> bool:
        return not (len(self.links.sizes) or len(self.layout))

    @property
    def _is_logit(self) -> bool:
        return self.predictor.link.name == LOGIT.name

    @property
    def _form(self) -> Additive | None:
        return self.predictor.additive(set(self.supply.areas.columns), self.constants)

    def _people(self, states: Ints, areas: slice) -> pd.DataFrame:
        """Some states in one area, or one state in some areas."""
        a, b = self.states.iloc[states], self.supply.areas.iloc[areas]
        rows = np.arange(max(len(a), len(b)))
        return (
            a.iloc[rows % len(a)]
            .reset_index(drop=True)
            .join(b.iloc[rows % len(b)].reset_index(drop=True))
        )

    def _index(self, states: Ints, area: int) -> tuple[Floats, Floats | None]:
        people, form = self._people(states, slice(area, area + 1)), self._form
        index = form.cell_index(people) if form else self.predictor.linear(people)
        index = self.intercept[:, None] + self.slope[:, None] * index
        return index, self.predictor.condition(people)

    @cached_property
    def _shift(self) -> Floats:
        count, form = len(self.supply.areas), self._form
        shift = np.zeros((self.draws, count, 1)) if self.added is None else self.added
        if form and form.area_shift:
            shift = shift.copy()
            for areas in blocks(count, self.draws):
                own = form.area_shift(self._people(np.arange(1), areas))
                shift[:, areas] += (own * self.slope[:, None])[..., None]
        return shift

    def _work(self, index: Floats, condition: Floats | None, states: Ints, only: str | None) -> Any:
        link = self.predictor.link
        if self._is_plain:
            cell = kernels.odds_against(index) if self._is_logit else index
            return partial(_plain, _Outcome(cell, condition, link), states)
        own = _single(kernels.odds_against(index, 2 * _SINGLE) if self._is_logit else index)
        cell, earlier = (
            _single(kernels.odds_against(_held(x, only in (None, "modelled")), _SINGLE))
            for x in (self.links.cell, self.links.earlier)
        )
        chain = joint.Chain(self.links.sizes, cell, earlier, earlier)
        outcome = _Outcome(own, condition, link)
        return partial(_joint, outcome, self.subgroup, chain, self.layout, self.scenarios)

    def _areas(self, areas: slice, subgroup: int | None, only: str | None) -> _Areas:
        shift = self._shift[:, areas]
        if subgroup is not None and shift.shape[-1] > 1:
            shift = shift[..., subgroup : subgroup + 1]
        return _Areas(
            self.supply.only(areas),
            _held(shift, only is None),
            _held(self.links.area[..., areas], only in (None, "modelled")),
            self.targets[:, areas],
        )

    def _typical(self, states: Ints) -> Floats:
        """The mean index over a spread of all the areas that were simulated."""
        spread = replace(self, supply=replace(self.supply, areas=self.spread))
        return np.mean([spread._index(states, a)[0] for a in range(len(self.spread))], axis=0)

    def _one_area(
        self, states: Ints, only: str | None, typical: Floats | None, areas: _Areas
    ) -> Any:
        """The general path, which asks the model about every state of one area."""
        index, condition = replace(self, supply=areas.supply)._index(states, 0)
        if typical is not None:  # What this area has beyond a typical one is its place effect.
            own = (index - typical).mean(axis=1, keepdims=True)
            index = _held(index - own, only == "coefficients") + own.mean()
        return self._work(index, condition, states, only)(areas)

    def _batches(self) -> Iterator[tuple[int | None, Ints]]:
        """The states that are summed at once, with their subgroup if they share one."""
        everyone = np.arange(len(self.states))
        if not self._is_plain:
            yield None, everyone
            return
        for g in [None] if self.subgroup is None else range(self.subgroup.max() + 1):
            members = everyone if g is None else everyone[self.subgroup == g]
            yield from ((g, members[some]) for some in blocks(len(members), self.draws))

    def run(self, only: str | None = None) -> Sums:
        """With ``only`` "coefficients" or "modelled", all else is held at its mean."""
        count = len(self.supply.areas)
        groups = 1 if self.subgroup is None else self.subgroup.max() + 2
        shape = (self.scenarios, groups, count, self.draws)
        limits.STORED.check(
            2 * int(np.prod(shape)),
            "This simulation",
            "Ask for fewer draws, areas, scenarios or subgroups.",
        )
        events, people = np.zeros(shape), np.zeros((*shape[:3], 1))
        reached = np.zeros((2, len(self.layout), count))
        for subgroup, states in self._batches():
            if self._form is None and self.supply.areas.shape[1]:
                typical = self._typical(states) if only else None
                size, work = 1, partial(self._one_area, states, only, typical)
            else:
                index, condition = self._index(states, 0)
                index = _held(index, only in (None, "coefficients"))
                interpolated = self._is_plain and not self._is_logit
                size = max(BLOCK // len(states), 1) if interpolated else _AREAS_AT_ONCE
                work = self._work(index, condition, states, only)
            into = slice(None) if subgroup is None else slice(0, subgroup + 2, subgroup + 1)
            # Results come back a few thousand areas at a time, which bounds the memory.
            parts = [slice(start, start + size) for start in range(0, count, size)]
            for batch in (parts[i : i + 64] for i in range(0, len(parts), 64)):
                found = parallel.map_areas(work, [self._areas(x, subgroup, only) for x in batch])
                for areas, sums in zip(batch, found, strict=True):
                    if sums.people.shape[-1] > people.shape[-1]:
                        people = np.repeat(people, self.draws, axis=-1)
                    events[:, into, areas] += sums.events
                    people[:, into, areas] += sums.people
                    reached[..., areas] = sums.reached
        return Sums(events, people, reached)
