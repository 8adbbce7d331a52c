"""Putting indices and weights into the forms that the compiled kernels take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.models.links import LOGIT, PROBIT, Link
from survey_stats.population import kernels, scenario_kernel
from survey_stats.population.poststratification_table import PoststratificationTable
from survey_stats.population.scenario_kernel import InverseLink, ModelledOdds, SubgroupRuns, Tilts
from survey_stats.population.sums import Sums

_COMPILED = {LOGIT.name: scenario_kernel.LOGISTIC, PROBIT.name: scenario_kernel.NORMAL}
_STEPS_PER_UNIT = 256
"""For a table of any other link. Interpolating the exponential is then good to 2e-6."""
_MOST_STEPS = 1_000_000
_LARGEST_LOG_ODDS = 25
"""The largest of which three can be added, and exponentiated, in single precision."""


def is_logit(link: Link) -> bool:
    """The logit's kernels take each part of the index as odds against."""
    return link.name == LOGIT.name


@dataclass(frozen=True, kw_only=True)
class AreaBatch:
    """What a kernel needs of a few areas."""

    table: PoststratificationTable
    shift: Floats
    """Their part of the index, draws by areas by subgroups."""
    modelled_shift: Floats
    """Their part of the modelled predictors' log-odds, draws by logits by areas."""
    targets: Floats
    first: int = 0
    """The first one's position among all the areas."""

    def only(self, areas: Ints) -> "AreaBatch":
        return AreaBatch(
            table=self.table.only(areas),
            shift=self.shift[:, areas],
            modelled_shift=self.modelled_shift[..., areas],
            targets=self.targets[:, areas],
        )


Summer = Callable[[Floats, AreaBatch], Sums]
"""Takes the census cells' weights, areas by cells, and those areas."""


@dataclass(frozen=True, kw_only=True)
class CellModel:
    """What a kernel needs of some census cells, crossed with any modelled predictors."""

    link: Link
    index: Floats
    condition: Floats | None
    """The cells' part of the index, and their chance of meeting any condition: draws by cells."""
    sizes: Ints
    modelled_cell: Floats
    modelled_earlier: Floats
    """These three are as in `ModelledLogits`."""
    subgroup_of_cell: Ints | None
    """None if the sums are wanted only for everyone."""
    layout: Ints
    """As in `scenario_kernel.Tilts`."""
    scenarios: int

    @property
    def draws(self) -> int:
        return len(self.index)

    @property
    def combinations(self) -> int:
        """Of the modelled predictors' levels."""
        return int(self.sizes.prod())

    @property
    def census(self) -> int:
        return self.index.shape[1] // self.combinations

    @property
    def tilts_the_census(self) -> bool:
        """Whether a scenario changes the share of a variable that the population has."""
        return bool((self.layout[:, scenario_kernel.STRIDE] < self.census).any())

    @property
    def census_subgroups(self) -> Ints:
        """Alike for census cells that are in the same subgroups."""
        if self.subgroup_of_cell is None:
            return np.zeros(self.census, np.intp)
        return self.subgroup_of_cell[: self.census]

    @property
    def has_modelled_base(self) -> bool:
        """Whether a mean is among people who meet a condition, or give a modelled answer."""
        if self.condition is not None:
            return True
        if self.subgroup_of_cell is None:
            return False
        return bool((self.subgroup_of_cell.reshape(-1, self.census) != self.census_subgroups).any())

    def of_draws(self, draws: Ints) -> "CellModel":
        return replace(
            self,
            index=self.index[draws],
            condition=None if self.condition is None else self.condition[draws],
            modelled_cell=self.modelled_cell[draws],
            modelled_earlier=self.modelled_earlier[draws],
        )

    def of_cells(self, census: Ints) -> "CellModel":
        """Some census cells, in that order. No scenario may tilt the census."""
        cells = (self.census * np.arange(self.combinations)[:, None] + census).ravel()
        layout = self.layout.copy()
        layout[:, scenario_kernel.STRIDE] //= self.census
        layout[:, scenario_kernel.STRIDE] *= len(census)
        subgroups = self.subgroup_of_cell
        return replace(
            self,
            index=self.index.take(cells, axis=1),
            condition=None if self.condition is None else self.condition.take(cells, axis=1),
            modelled_cell=self.modelled_cell.take(census, axis=2),
            subgroup_of_cell=None if subgroups is None else subgroups[cells],
            layout=layout,
        )

    def _modelled_odds(self, area: Floats) -> ModelledOdds:
        return ModelledOdds(
            sizes=self.sizes,
            cell=_single_odds(self.modelled_cell),
            earlier=_single_odds(self.modelled_earlier),
            area=_single_odds(area),
        )

    def modelled_shares(self, shift: Floats) -> Floats:
        """Draws by combinations by census cells, given each logit's shift in each draw."""
        shape = (self.draws, self.combinations, self.census)
        if not len(self.sizes):
            return np.ones(shape)
        odds = self._modelled_odds(shift[..., None])
        return np.reshape(scenario_kernel.modelled_shares(odds, self.index.shape[1]), shape)

    def summer(self) -> Summer:
        """The sum over every one of these cells."""
        if not len(self.sizes) and not len(self.layout) and self.subgroup_of_cell is None:
            index = kernels.odds_against(self.index) if is_logit(self.link) else self.index
            return partial(_plain_sums, replace(self, index=index))
        if is_logit(self.link):
            index = _single_odds(self.index, 2 * _LARGEST_LOG_ODDS)
        else:
            index = _single(self.index)
        condition = _single(np.empty((0, 0)) if self.condition is None else self.condition)
        return partial(
            _scenario_sums,
            prepared=replace(self, index=index, condition=None),
            condition=condition,
            modelled=self._modelled_odds(np.empty(0)),
            people_vary=self.has_modelled_base or self.tilts_the_census,
        )


def _plain_sums(prepared: CellModel, weights: Floats, areas: AreaBatch) -> Sums:
    """For cells of one subgroup, without modelled predictors or scenarios."""
    shift = areas.shift[..., 0]
    counted = np.ones((1, prepared.census)) if prepared.condition is None else prepared.condition
    if is_logit(prepared.link):
        area_odds = kernels.odds_against(shift)
        weights = np.ascontiguousarray(weights)
        outcome = kernels.logistic_shares(weights, prepared.index, area_odds, counted)
    else:
        outcome = kernels.interpolated_means(weights, prepared.index, shift, prepared.link)
    people = np.einsum("ac,dc->ad", weights, counted)
    return Sums(
        outcome=outcome[None, None],
        people=people[None, None],
        target_shares=np.empty((2, 0, len(weights))),
    )


def _single(x: Floats) -> Floats:
    return np.ascontiguousarray(x, dtype=np.float32)


def _single_odds(log_odds: Floats, largest: float = _LARGEST_LOG_ODDS) -> Floats:
    return kernels.odds_against(_single(log_odds), largest)


def _inverse_link(prepared: CellModel, shift: Floats) -> InverseLink:
    """A table's points are multiples of its step, so no area's figure depends on the others."""
    link = prepared.link
    if link.name in _COMPILED:
        return InverseLink(kind=_COMPILED[link.name], first=0.0, step=1.0, values=np.empty(0))
    low = float(prepared.index.min() + shift.min())
    high = float(prepared.index.max() + shift.max())
    step = max(link.scale / _STEPS_PER_UNIT, (high - low) / _MOST_STEPS)
    points = step * np.arange(np.floor(low / step), np.ceil(high / step) + 2)
    return InverseLink(
        kind=scenario_kernel.TABULATED,
        first=float(points[0]),
        step=step,
        values=link.inverse(points),
    )


def _runs(subgroup_of_cell: Ints | None) -> SubgroupRuns:
    if subgroup_of_cell is None:
        return SubgroupRuns(starts=np.zeros(1, np.intp), subgroup=np.empty(0, np.intp), subgroups=0)
    starts = np.flatnonzero(np.diff(subgroup_of_cell, prepend=-1))
    return SubgroupRuns(
        starts=np.append(starts, len(subgroup_of_cell)),
        subgroup=subgroup_of_cell[starts],
        subgroups=int(subgroup_of_cell.max()) + 1,
    )


def _scenario_sums(
    weights: Floats,
    areas: AreaBatch,
    *,
    prepared: CellModel,
    condition: Floats,
    modelled: ModelledOdds,
    people_vary: bool,
) -> Sums:
    """For all the cells at once, with modelled predictors, subgroups or shares to reach."""
    (outcome, people), target_shares = scenario_kernel.sums(
        weights=_single(weights),
        cell=prepared.index,
        area=_single_odds(areas.shift) if is_logit(prepared.link) else _single(areas.shift),
        link=_inverse_link(prepared, areas.shift),
        condition=condition,
        runs=_runs(prepared.subgroup_of_cell),
        modelled=modelled._replace(area=_single_odds(areas.modelled_shift)),
        tilts=Tilts(prepared.layout, np.ascontiguousarray(areas.targets)),
        scenarios=prepared.scenarios,
    )
    if not people_vary:
        people = people[..., :1]
    return Sums(outcome=outcome, people=people, target_shares=target_shares)


def tilted_once(
    untilted: Summer, layout: Ints, scenarios: int, weights: Floats, areas: AreaBatch
) -> Sums:
    """Without modelled predictors, a scenario's weights are the same in every draw."""
    target_shares = np.empty((2, len(layout), len(weights)))
    baseline = _single(weights)
    parts = []
    for scenario in range(scenarios):
        mass = baseline
        for t in np.flatnonzero(layout[:, 0] == scenario):
            amounts = np.ascontiguousarray(areas.targets[t])
            mass, target_shares[:, t] = scenario_kernel.tilted(mass, layout[t], amounts)
        if scenario == 0:
            baseline = mass
        parts.append(untilted(mass.astype(float), areas))
    return Sums(
        outcome=np.concatenate([part.outcome for part in parts]),
        people=np.concatenate([part.people for part in parts]),
        target_shares=target_shares,
    )
