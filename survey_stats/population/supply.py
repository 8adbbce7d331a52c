"""The population reduced to one model's variables: its cells, and each area's share in each."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import PopulationError, listing
from survey_stats.population import raking
from survey_stats.population.population import Population, Seed
from survey_stats.population.tables import Block


def product(axes: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, Ints]:
    """Every combination of the frames' rows, the last changing fastest, and which rows each has."""
    sizes = [len(axis) for axis in axes]
    limits.CELLS.check(math.prod(sizes), "This model", "Use fewer variables or coarser bands.")
    codes = np.indices(sizes).reshape(len(sizes), math.prod(sizes))
    columns = {
        name: axis[name].array.take(code)
        for axis, code in zip(axes, codes, strict=True)
        for name in axis
    }
    return pd.DataFrame(columns, index=range(math.prod(sizes))), codes


@dataclass(frozen=True)
class Supply:
    areas: pd.DataFrame
    """The attributes that the model uses."""
    axes: Sequence[pd.DataFrame]
    cells: pd.DataFrame
    """The product of the axes."""
    factors: Sequence[Floats]
    """For each block, areas by its cells: its shares or, after raking, the seed's multipliers."""
    codes: Sequence[Ints]
    """For each block, which of its cells each joint cell takes. The last stands for nobody."""
    seed: Floats | None

    def weights(self, areas: slice, cells: slice | Ints = slice(None)) -> Floats:
        """The share of each of these areas that lives in each of these cells."""
        weights = np.ones((len(self.areas.index[areas]), len(self.cells.index[cells])))
        if self.seed is not None:
            weights *= self.seed[cells]
        for factors, codes in zip(self.factors, self.codes, strict=True):
            weights *= factors[areas].take(codes[cells], axis=1)
        return weights

    def only(self, areas: slice | Ints) -> "Supply":
        return replace(self, areas=self.areas.iloc[areas], factors=[x[areas] for x in self.factors])


def _usable(block: Block, names: list[str]) -> Mask:
    return np.asarray(~np.any([frames.is_missing(block.cells[name]) for name in names], axis=0))


def _merged(block: Block, names: list[str], population: Population) -> tuple[pd.DataFrame, Floats]:
    """A block's distinct cells over some of its variables, and the chosen areas' shares in them."""
    usable = _usable(block, names)
    cells = block.cells.loc[usable, names].reset_index(drop=True)
    merged = cells.groupby(names, observed=True).ngroup().to_numpy()
    _, first = np.unique(merged, return_index=True)
    counts = np.zeros((len(population), len(first)))
    np.add.at(counts.T, merged, block.counts[population.chosen][:, usable].T)
    totals = counts.sum(axis=1, keepdims=True)
    if (empty := ~(totals[:, 0] > 0)).any():
        raise PopulationError(
            f"The counts of {listing(names)} are blank, absent or all zero for {empty.sum():,} "
            f"areas: {listing(population.names[empty], 5)}. Fill them in, or leave those areas "
            "out with where."
        )
    return cells.iloc[first].reset_index(drop=True), counts / totals


def complete_areas(population: Population, needed: Collection[str]) -> Mask:
    """The areas of the universe that have people, and all that a model needs of them."""
    complete = population.sizes > 0
    for name in population.universe.columns.intersection(list(needed)):
        complete &= ~frames.is_missing(population.universe[name])
    for block in population.blocks:
        if names := [name for name in block.cells.columns if name in needed]:
            complete &= block.counts[:, _usable(block, names)].sum(axis=1) > 0
    return np.asarray(complete)


def _attributes(population: Population, needed: Collection[str]) -> pd.DataFrame:
    areas = population.areas
    areas = areas[[name for name in areas.columns if name in needed]]
    for name in areas.columns:
        if (blank := frames.is_missing(areas[name])).any():
            raise PopulationError(
                f"{name!r} is missing for {blank.sum():,} areas: "
                f"{listing(population.names[blank], 5)}. "
                "Fill it in, or leave those areas out with where."
            )
    return areas


@dataclass(frozen=True)
class Margins:
    """The blocks that a model needs, before they are crossed."""

    areas: pd.DataFrame
    cells: Sequence[pd.DataFrame]
    shares: Sequence[Floats]

    @classmethod
    def of(cls, population: Population, needed: Collection[str]) -> "Margins":
        parts = [
            _merged(block, names, population)
            for block in population.blocks
            if (names := [name for name in block.cells.columns if name in needed])
        ]
        return cls(
            _attributes(population, needed),
            [cells for cells, _ in parts],
            [shares for _, shares in parts],
        )

    def inhabited(self) -> dict[str, pd.Series]:
        """Each variable's values, where someone in the chosen areas has them."""
        parts = zip(self.cells, self.shares, strict=True)
        return {
            name: cells.loc[shares.any(axis=0), name] for cells, shares in parts for name in cells
        }

    def crossed(self, seed: Seed | None, apart: Collection[str] = ()) -> Supply:
        """Raked to a seed, or else independent. A variable set ``apart`` gets an axis of its own.

        Such axes come first and keep their empty levels, since a scenario may fill them.
        """
        own = [
            [cells[[name]].drop_duplicates() for name in cells if name in apart]
            for cells in self.cells
        ]
        rests = [
            cells.loc[
                shares.any(axis=0), [name for name in cells if name not in apart]
            ].drop_duplicates()
            for cells, shares in zip(self.cells, self.shares, strict=True)
        ]
        axes = [axis for some in own for axis in some] + [rest for rest in rests if rest.shape[1]]
        joint, _ = product(axes)
        codes = [
            pd.MultiIndex.from_frame(cells).get_indexer(
                pd.MultiIndex.from_frame(joint[cells.columns])
            )
            for cells in self.cells
        ]
        factors, table = list(self.shares), None
        if seed is not None and len(self.cells) > 1:
            limits.CELLS.check(
                math.prod(map(len, self.cells)), "Raking", "Use fewer variables or coarser bands."
            )
            table = raking.seed_table(seed.data, seed.weights, self.cells, seed.source)
            factors, table = raking.factors(table, factors), table[tuple(codes)]
        return Supply(
            self.areas, axes, joint, [np.pad(x, ((0, 0), (0, 1))) for x in factors], codes, table
        )
