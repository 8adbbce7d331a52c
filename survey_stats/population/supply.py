"""Lining a population up with a model: its cells, its places, and what does not match."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import (
    OptionError,
    PopulationError,
    SurveyStatsError,
    listing,
    suggestion,
)
from survey_stats.formula.design import Variable
from survey_stats.models.groups import Group, levels_of
from survey_stats.population import matching
from survey_stats.population.population import Population
from survey_stats.population.tables import Block


@dataclass(frozen=True)
class Supply:
    """The population reduced to one model's variables."""

    areas: pd.DataFrame
    cells: pd.DataFrame
    shares: tuple[Floats, ...]
    """Each block's shares, areas by that block's cells."""
    codes: tuple[Ints, ...]
    """For each block, which of its cells each joint cell takes."""
    respondents: Ints | None
    """How many respondents each area has, if a group term tells the areas apart."""
    unmatched: tuple[str, ...]
    """The survey's areas that the population does not have."""

    def weights(self, areas: slice, cells: slice) -> Floats:
        """The share of each of these areas that lives in each of these cells."""
        weights = np.ones((len(self.areas.index[areas]), len(self.cells.index[cells])))
        for shares, codes in zip(self.shares, self.codes, strict=True):
            weights *= shares[areas][:, codes[cells]]
        return weights

    def people(self, cells: slice, area: int) -> pd.DataFrame:
        """These cells, living in one area."""
        chosen = self.cells.iloc[cells]
        return chosen.join(self.areas.iloc[np.full(len(chosen), area)].set_axis(chosen.index))

    def places(self, areas: slice) -> pd.DataFrame:
        """These areas, each with the first cell's values to make the row whole."""
        chosen = self.areas.iloc[areas]
        return chosen.join(self.cells.iloc[np.zeros(len(chosen), int)].set_axis(chosen.index))


def _reduced(block: Block, names: list[str], population: Population) -> tuple[pd.DataFrame, Floats]:
    """A block's distinct, inhabited cells over some of its variables, and their shares."""
    usable = ~np.any([frames.is_missing(block.cells[name]) for name in names], axis=0)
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
    inhabited = counts.any(axis=0)
    return cells.iloc[first[inhabited]], (counts / totals)[:, inhabited]


def _area_group(groups: Sequence[Group], population: Population) -> Group | None:
    """The group term that gives each area an effect of its own, if there is one."""
    universe = population.universe.reset_index()
    own = [
        group
        for group in groups
        if set(group.term.columns) <= set(universe.columns)
        and len(levels_of(group.term, universe)[1]) == len(universe)
    ]
    return max(
        own,
        key=lambda group: (population.area in group.term.columns, len(group.levels)),
        default=None,
    )


def _check_place_variation(own: Group | None, area: str, area_sd: float | None) -> None:
    if area_sd is None and own is None:
        raise OptionError(
            "Demographics alone do not tell areas apart, so the intervals need the variation "
            f"between places. Use a Bayesian fit with (1 | {area}), or state it as area_sd=, a "
            "standard deviation in log-odds. For preparedness across US counties it is about 0.4."
        )
    if area_sd is not None and own is not None:
        raise OptionError(
            f"(1 | {own.term.name}) already gives the variation between places. Leave area_sd out."
        )
    if area_sd is not None and not (isinstance(area_sd, int | float) and 0 <= area_sd < 10):
        raise OptionError(
            f"area_sd is a standard deviation in log-odds, from 0 to 10; got {area_sd!r}."
        )


def line_up(
    variables: Mapping[str, Variable],
    groups: Sequence[Group],
    place_groups: Sequence[Group],
    population: Population,
    area_sd: float | None,
) -> Supply:
    """Check that the population can supply a model, and build the cells that the model needs."""
    needed = list(
        dict.fromkeys([*variables, *(name for group in groups for name in group.term.columns)])
    )
    areas = population.areas
    known = [*areas.columns, *population.variables]
    if absent := [name for name in needed if name not in known]:
        raise PopulationError(
            f"The model uses {listing(absent)}, which the population lacks. "
            f"{suggestion(absent[0], known)} "
            "Recode a census variable to that name, add it to the margins, or drop it from the "
            "model."
        )
    areas = areas[[name for name in areas.columns if name in needed]]
    for name in areas.columns:
        if (blank := frames.is_missing(areas[name])).any():
            raise PopulationError(
                f"{name!r} is missing for {blank.sum():,} areas: "
                f"{listing(population.names[blank], 5)}. "
                "Fill it in, or leave those areas out with where."
            )
    reduced = [
        _reduced(block, names, population)
        for block in population.blocks
        if (names := [name for name in block.cells.columns if name in needed])
    ]
    sizes = [len(part) for part, _ in reduced]
    limits.CELLS.check(math.prod(sizes), "This model", "Use fewer variables or coarser bands.")
    codes = np.indices(sizes).reshape(len(sizes), math.prod(sizes))
    cells = pd.DataFrame(
        {
            name: part[name].array.take(code)
            for (part, _), code in zip(reduced, codes, strict=True)
            for name in part
        },
        index=range(math.prod(sizes)),
    )
    problems = []
    for name, variable in variables.items():
        try:
            of_area = name in areas.columns
            matching.check_values(variable, (areas if of_area else cells)[name], of_area)
        except SurveyStatsError as problem:
            problems.append(f"In the population: {problem}")
    if problems:
        raise PopulationError("\n".join(problems))
    matching.check_groups(groups, population, cells)

    own = _area_group(place_groups, population)
    _check_place_variation(own, population.area, area_sd)
    respondents = None
    unmatched: tuple[str, ...] = ()
    if own is not None:
        rows, levels = levels_of(own.term, population.universe.reset_index())
        positions = own.positions(levels)[rows]
        respondents = np.append(own.respondents, 0)[positions[population.chosen]]
        spare = np.setdiff1d(np.arange(len(own.levels)), positions)
        unmatched = tuple(":".join(own.levels[i]) for i in spare)
    return Supply(
        areas, cells, tuple(shares for _, shares in reduced), tuple(codes), respondents, unmatched
    )
