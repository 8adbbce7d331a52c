"""Summing predictions over each area's people, for every draw, scenario and subgroup.

A cell is a census cell together with one combination of any modelled predictors.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from survey_stats.core import limits, parallel
from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation.predictor import BLOCK, Additive, AreaGrid, Predictor, blocks
from survey_stats.population import abridged_sums
from survey_stats.population.kernel_calls import AreaBatch, CellModel, Summer, is_logit, tilted_once
from survey_stats.population.modelled_logits import ModelledLogits
from survey_stats.population.poststratification_table import PoststratificationTable
from survey_stats.population.sums import Sums

_AREAS_AT_ONCE = 32
"""Few enough that their weights stay in the processor's cache."""
_BATCHES_AT_ONCE = 64
"""Results come back a few thousand areas at a time, which bounds the memory."""


class _CellBatch(NamedTuple):
    cells: Ints
    subgroup: int | None
    """The one that they share, if they do."""


def _held(draws: Floats, *, varies: bool) -> Floats:
    return draws if varies else np.broadcast_to(draws.mean(axis=0), draws.shape)


def _weighted(summer: Summer, census: Ints, areas: AreaBatch) -> Sums:
    return summer(areas.table.weights(cells=census), areas)


@dataclass(frozen=True, kw_only=True)
class Summation:
    """A person's index is slope × the predictor's + intercept + their place's effect."""

    predictor: Predictor
    slope: Floats
    intercept: Floats
    place_effects: Floats | None
    """Draws by areas by subgroups; the last axis has one entry if the subgroups share it."""
    table: PoststratificationTable
    cells: pd.DataFrame
    constants: Sequence[str]
    """Columns of the cells that are the same for everyone, such as the wave."""
    modelled: ModelledLogits
    layout: Ints
    targets: Floats
    """With the layout, as in `scenario_kernel.Tilts`."""
    scenarios: int
    subgroup_of_cell: Ints | None
    reference_areas: pd.DataFrame
    """A few areas, against which another's own effect can be told."""
    may_abridge: bool
    only: str | None = None
    """With "coefficients" or "modelled", every other source of variance is held at its mean."""

    @property
    def draws(self) -> int:
        return len(self.slope)

    @property
    def _is_plain(self) -> bool:
        """Whether there are neither modelled predictors nor shares to reach."""
        return not (len(self.modelled.sizes) or len(self.layout))

    @property
    def _additive(self) -> Additive | None:
        return self.predictor.additive(set(self.table.areas.columns), self.constants)

    def _varies(self, source: str) -> bool:
        return self.only in (None, source)

    def _rows(self, cells: Ints, areas: slice) -> pd.DataFrame:
        """Some cells in one area, or one cell in some areas."""
        variables = self.cells.iloc[cells]
        attributes = self.table.areas.iloc[areas]
        rows = np.arange(max(len(variables), len(attributes)))
        variables = variables.iloc[rows % len(variables)].reset_index(drop=True)
        attributes = attributes.iloc[rows % len(attributes)].reset_index(drop=True)
        return variables.join(attributes)

    def _cell_model(self, cells: Ints, area: int = 0) -> CellModel:
        return self._model_of(self._rows(cells, slice(area, area + 1)))

    def _model_of(self, rows: pd.DataFrame) -> CellModel:
        additive = self._additive
        index = additive.cell_index(rows) if additive else self.predictor.linear(rows)
        modelled = self.modelled
        # Modelled predictors multiply the cells, and their kernel is in single precision anyway.
        precision = np.float32 if len(modelled.sizes) else np.float64
        index = np.multiply(self.slope[:, None], index, dtype=precision)
        index += self.intercept[:, None].astype(precision)
        varies = self._varies("modelled")
        return CellModel(
            link=self.predictor.link,
            index=index,
            condition=self.predictor.condition(rows),
            sizes=modelled.sizes,
            modelled_cell=_held(modelled.cell, varies=varies),
            modelled_earlier=_held(modelled.earlier, varies=varies),
            subgroup_of_cell=None if self._is_plain else self.subgroup_of_cell,
            layout=self.layout,
            scenarios=self.scenarios,
        )

    @cached_property
    def _area_shift(self) -> Floats:
        """The place effects, with the part of the index that comes from areas' attributes."""
        count = len(self.table.areas)
        shift = self.place_effects
        if shift is None:
            shift = np.zeros((self.draws, count, 1))
        additive = self._additive
        if additive and additive.area_shift:
            shift = shift.copy()
            for areas in blocks(count, self.draws):
                own = additive.area_shift(self._rows(np.arange(1), areas))
                shift[:, areas] += (own * self.slope[:, None])[..., None]
        return shift

    def _summer(
        self, model: CellModel, cells: Ints, *, may_abridge: bool
    ) -> Callable[[AreaBatch], Sums]:
        census = cells[: model.census]
        summer_of: Callable[[CellModel], Summer] = CellModel.summer
        if may_abridge:
            summer_of = partial(abridged_sums.summer, self.table.importance[census])
        if len(model.layout) and not len(model.sizes):
            untilted = summer_of(replace(model, layout=model.layout[:0], scenarios=1))
            summer: Summer = partial(tilted_once, untilted, model.layout, model.scenarios)
        else:
            summer = summer_of(model)
        return partial(_weighted, summer, census)

    def _area_batch(self, areas: slice, subgroup: int | None) -> AreaBatch:
        shift = self._area_shift[:, areas]
        if subgroup is not None and shift.shape[-1] > 1:
            shift = shift[..., subgroup : subgroup + 1]
        return AreaBatch(
            table=self.table.only(areas),
            shift=_held(shift, varies=self._varies("place")),
            modelled_shift=_held(self.modelled.area[..., areas], varies=self._varies("modelled")),
            targets=self.targets[:, areas],
            first=areas.start,
        )

    def _typical_index(self, cells: Ints) -> Floats:
        """The mean index over the reference areas."""
        reference = replace(self, table=replace(self.table, areas=self.reference_areas))
        areas = range(len(self.reference_areas))
        return np.mean([reference._cell_model(cells, a).index for a in areas], axis=0)

    def _one_area(
        self,
        cells: Ints,
        typical: Floats | None,
        rows: pd.DataFrame,
        in_area: Callable[[int], Predictor] | None,
        area: AreaBatch,
    ) -> Sums:
        """The general path, which asks the model about every cell of one area."""
        if in_area:
            found = replace(self, predictor=in_area(area.first))._model_of(rows)
        else:
            found = replace(self, table=area.table)._cell_model(cells)
        if typical is not None:  # What this area has beyond a typical one is its place effect.
            own = (found.index - typical).mean(axis=1, keepdims=True)
            rest = _held(found.index - own, varies=self._varies("coefficients"))
            found = replace(found, index=rest + own.mean())
        return self._summer(found, cells, may_abridge=False)(area)

    def _cell_batches(self) -> Iterator[_CellBatch]:
        everyone = np.arange(len(self.cells))
        if not self._is_plain:
            yield _CellBatch(everyone, None)
        elif self.subgroup_of_cell is None:
            for some in blocks(len(everyone), self.draws):
                yield _CellBatch(everyone[some], None)
        else:
            for subgroup in range(self.subgroup_of_cell.max() + 1):
                members = everyone[self.subgroup_of_cell == subgroup]
                for some in blocks(len(members), self.draws):
                    yield _CellBatch(members[some], subgroup)

    def _over_areas(self, batch: _CellBatch) -> Iterator[tuple[slice, Sums]]:
        """These cells' sums, for a few areas at a time."""
        summer: Callable[[AreaBatch], Sums]
        if self._additive is None and self.table.areas.shape[1]:
            typical = self._typical_index(batch.cells) if self.only else None
            grid = AreaGrid(
                cells=self._rows(batch.cells, slice(1)),
                areas=self._rows(batch.cells[:1], slice(None)),
                area_columns=set(self.table.areas.columns),
                constants=self.constants,
            )
            summer = partial(
                self._one_area, batch.cells, typical, grid.cells, self.predictor.by_area(grid)
            )
            size = 1
        else:
            found = self._cell_model(batch.cells)
            found = replace(found, index=_held(found.index, varies=self._varies("coefficients")))
            summer = self._summer(found, batch.cells, may_abridge=self.may_abridge)
            is_undivided = self._is_plain or self.subgroup_of_cell is None
            is_interpolated = is_undivided and not len(found.sizes) and not is_logit(found.link)
            size = max(BLOCK // len(batch.cells), 1) if is_interpolated else _AREAS_AT_ONCE
        slices = [slice(start, start + size) for start in range(0, len(self.table.areas), size)]
        # A scenario's batch holds every subgroup, where a plain one holds only its own.
        is_large = self.subgroup_of_cell is not None and not self._is_plain
        at_once = _BATCHES_AT_ONCE // 4 if is_large else _BATCHES_AT_ONCE
        for first in range(0, len(slices), at_once):
            some = slices[first : first + at_once]
            areas = [self._area_batch(x, batch.subgroup) for x in some]
            with parallel.single_threaded_blas():
                found_sums = parallel.map_areas(summer, areas)
            yield from zip(some, found_sums, strict=True)

    def run(self) -> Sums:
        count = len(self.table.areas)
        groups = 1 if self.subgroup_of_cell is None else self.subgroup_of_cell.max() + 2
        shape = (self.scenarios, groups, count, self.draws)
        limits.STORED.check(
            2 * int(np.prod(shape)),
            "This simulation",
            "Ask for fewer draws, areas, scenarios or subgroups.",
        )
        outcome = np.zeros(shape)
        people = np.zeros((*shape[:3], 1))
        target_shares = np.zeros((2, len(self.layout), count))
        for batch in self._cell_batches():
            into = slice(None)
            if batch.subgroup is not None:  # Its cells count for everyone, and for itself.
                into = slice(0, batch.subgroup + 2, batch.subgroup + 1)
            for areas, sums in self._over_areas(batch):
                if sums.people.shape[-1] > people.shape[-1]:
                    people = np.repeat(people, self.draws, axis=-1)
                outcome[:, into, areas] += sums.outcome
                people[:, into, areas] += sums.people
                target_shares[..., areas] = sums.target_shares
        return Sums(outcome=outcome, people=people, target_shares=target_shares)
