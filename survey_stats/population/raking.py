"""Raking a seed table to each area's margins, so that variables keep their associations."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import frames, parallel
from survey_stats.core.answers import yes_no
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.compiled import kernel
from survey_stats.core.errors import PopulationError, listing
from survey_stats.formula import values

_LEAST_SHRINKAGE = 0.02
"""Keeps every cell of the seed above zero, so that any margins can be met."""


def positions(column: pd.Series, levels: pd.Series, source: str) -> Ints:
    """Each row's place among a margin's levels, or -1 if it is missing.

    A number goes to the nearest level, and a tie to each side in turn.
    """
    if frames.is_numeric(column) and frames.is_numeric(levels):
        x, points = frames.as_floats(column), frames.as_floats(levels)
        order = np.argsort(points)
        cuts = (points[order][1:] + points[order][:-1]) / 2
        below, above = (np.searchsorted(cuts, x, side) for side in ("left", "right"))
        held = x[~np.isnan(x)]
        if len(points) > 1 and len(np.unique(np.searchsorted(cuts, held))) == 1 < len(
            np.unique(held)
        ):
            raise PopulationError(
                f"{column.name!r} runs from {held.min():g} to {held.max():g} in {source}, but from "
                f"{points.min():g} to {points.max():g} in the population. Recode both to the same "
                "units."
            )
        return np.where(np.isnan(x), -1, order[np.where(np.arange(len(x)) % 2, below, above)])
    answers, known = frames.as_answers(column).remove_unused_categories(), levels.tolist()
    places = np.array(values.positions(known, answers.categories), dtype=np.intp)
    if (ours := yes_no(known)) and (theirs := yes_no(answers.categories)):
        places = np.array(values.positions(ours, theirs), dtype=np.intp)
    if len(places) and (places < 0).any() and len(set(places) - {-1}) < len(known):
        raise PopulationError(
            f"The levels of {column.name!r} do not match. Only in {source}: "
            f"{listing(answers.categories[places < 0])}. Only in the population: "
            f"{listing(x for i, x in enumerate(known) if i not in places)}. Recode one side."
        )
    return frames.per_answer(answers, places, -1)


def cell_of_row(data: pd.DataFrame, cells: pd.DataFrame, source: str) -> Ints:
    ours, theirs = [], []
    for name in cells.columns:
        codes, levels = pd.factorize(cells[name])
        ours.append(codes)
        theirs.append(positions(frames.column(data, name, source), pd.Series(levels), source))
    return np.asarray(
        pd.MultiIndex.from_arrays(ours).get_indexer(pd.MultiIndex.from_arrays(theirs))
    )


def _shrunk(observed: Floats, target: Floats, size: float) -> Floats:
    """Towards the target, by the share of their distance that sampling noise explains."""
    noise, distance = (1 - np.sum(observed**2)) / size, np.sum((observed - target) ** 2)
    shrinkage = np.clip(noise / (distance + 1e-300), _LEAST_SHRINKAGE, 1)
    return np.asarray(observed + shrinkage * (target - observed))


def seed_table(
    data: pd.DataFrame, weights: Floats, blocks: Sequence[pd.DataFrame], source: str
) -> Floats:
    """The smoothed cross-table of the blocks' cells, with an axis for each block.

    Each two-way table is shrunk towards independence, and the whole table towards the log-linear
    model that has those. A level that no row has is independent of everything.
    """
    codes = np.array([cell_of_row(data, cells, source) for cells in blocks])
    usable, shape = (codes >= 0).all(axis=0), tuple(map(len, blocks))
    if not weights[usable].sum() > 0:
        raise PopulationError(
            f"No row of {source} has all of {listing(name for cells in blocks for name in cells)}."
        )
    weights = weights[usable] / weights[usable].sum()
    observed: Any = np.bincount(
        np.ravel_multi_index(codes[:, usable], shape), weights, np.prod(shape)
    ).reshape(shape)
    size, axes = 1 / np.sum(weights**2), range(len(shape))

    def margin(table: Floats, *kept: int) -> Floats:
        return np.asarray(table.sum(axis=tuple(k for k in axes if k not in kept), keepdims=True))

    singles = [(margin(observed, k) + 0.5 / size) / (1 + 0.5 * shape[k] / size) for k in axes]
    table = reduce(np.multiply, singles)
    pairs = {
        (j, k): _shrunk(margin(observed, j, k), singles[j] * singles[k], size)
        for j, k in combinations(axes, 2)
    }
    for _ in range(20):
        for pair, wanted in pairs.items():
            table = table * (wanted / margin(table, *pair))
    return _shrunk(observed, table, size) if len(shape) > 2 else table


@kernel(fastmath={"reassoc", "contract"})
def _factors(seed: Floats, shape: Ints, targets: Floats) -> Floats:
    """Iterative proportional fitting. The targets and factors have each axis's levels in turn."""
    factors, table, sums = np.ones_like(targets), np.empty_like(seed), np.empty_like(seed)
    for a in range(len(targets)):
        table[:] = seed
        for _ in range(2000):
            first, span, worst = 0, len(seed), 0.0
            for size in shape:
                # The table is outer by size by inner. Adding up its outer parts first vectorises.
                inner = span // size
                sums[:span] = 0
                for start in range(0, len(seed), span):
                    part = table[start : start + span]
                    for i in range(span):
                        sums[i] += part[i]
                for level in range(size):
                    own = sums[level * inner : (level + 1) * inner]
                    total, wanted = own.sum(), targets[a, first + level]
                    worst, ratio = (
                        max(worst, abs(total - wanted)),
                        wanted / total if wanted else 0.0,
                    )
                    factors[a, first + level] *= ratio
                    own[:] = ratio
                for start in range(0, len(seed), span):
                    part = table[start : start + span]
                    for i in range(span):
                        part[i] *= sums[i]
                first, span = first + size, inner
            if worst < 1e-8:
                break
    return factors


def factors(seed: Floats, shares: Sequence[Floats]) -> list[Floats]:
    """For each block, what each area multiplies the seed's cells by to meet all its margins."""
    targets, flat, shape = np.hstack(shares), seed.ravel(), np.array(seed.shape)
    found = parallel.map_blocks(
        lambda a: _factors(flat, shape, targets[a : a + 64]), range(0, len(targets), 64)
    )
    return np.split(np.vstack(found), np.cumsum(shape)[:-1], axis=1)
