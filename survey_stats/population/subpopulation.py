"""The part of a population that a ``subpop=`` fit is about."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Mask
from survey_stats.core.errors import PopulationError, SurveyStatsError, listing
from survey_stats.designs.sample import Sample
from survey_stats.designs.sampling import BEFORE_RECODING, Sampling
from survey_stats.population.population import Population


def _refusal(subpop: str, reason: str) -> PopulationError:
    return PopulationError(
        f"The model was fitted only to respondents with {subpop}, {reason} Fit it to everyone and "
        "ask for that subgroup with by=; or give a population of those people alone, with a "
        "column that says so."
    )


def _members(sampling: Sampling, table: pd.DataFrame) -> Mask:
    try:
        return np.asarray(sampling.members(table).to_numpy(dtype=bool, na_value=False))
    except SurveyStatsError as problem:
        reason = f"which the population's own values cannot settle: {problem}\n"
        raise _refusal(str(sampling.subpop), reason) from None


def _settles(population: Population, sample: Sample, condition: str) -> bool:
    """Whether a condition of ``keep`` is about the population's own columns.

    One that only cleans the survey, such as a check of attention, says nothing of who is counted.
    """
    if condition.endswith(BEFORE_RECODING):
        return False
    sampling = Sampling(subpop=condition)
    columns = sampling.all_columns(sample.data)
    population = population.respelt(columns)
    tables = [population.universe.reset_index(), *(block.cells for block in population.blocks)]
    for table in tables:
        if set(columns) <= set(table.columns):
            with suppress(SurveyStatsError):
                sampling.members(table)
                return True
    return False


def conditions_for(population: Population, sample: Sample) -> list[str]:
    """Those of a model's subpopulation to which its estimates are limited."""
    kept = [text for text in sample.sampling.kept if _settles(population, sample, text)]
    return [*kept, sample.sampling.subpop] if sample.sampling.subpop else kept


def restricted(population: Population, sample: Sample, needed: Collection[str]) -> Population:
    """Only the areas, or the people, that meet the model's conditions."""
    for condition in conditions_for(population, sample):
        population = _meeting(population, sample, condition, needed)
        population = replace(population, conditions=(*population.conditions, condition))
    return population


def _meeting(
    population: Population, sample: Sample, subpop: str, needed: Collection[str]
) -> Population:
    sampling = Sampling(subpop=subpop)
    columns = sampling.all_columns(sample.data)
    population = population.respelt(columns)
    areas = population.universe.reset_index()
    if set(columns) <= set(areas.columns):
        return _keeping(population, _members(sampling, areas), subpop)
    homes = [k for k, x in enumerate(population.blocks) if set(columns) <= set(x.cells.columns)]
    if not homes:
        raise _refusal(subpop, f"but the population does not count {listing(columns)}.")
    block = population.blocks[homes[0]]
    member = _members(sampling, block.cells)
    known = block.known(columns)
    if not np.nansum(block.counts[:, known & ~member]):
        return population
    if apart := [x for x in population.variables if x in needed and x not in block.cells]:
        raise _refusal(
            subpop,
            f"but the population gives {listing(apart)} for everyone, and not for those people.",
        )
    with np.errstate(invalid="ignore"):
        share = block.counts[:, member].sum(axis=1) / block.counts[:, known].sum(axis=1)
    blocks = list(population.blocks)
    blocks[homes[0]] = replace(block, cells=block.cells[member], counts=block.counts[:, member])
    base = None if population.base is None else population.base * share
    smaller = replace(population, blocks=tuple(blocks), base=base, among=subpop)
    return _keeping(smaller, share != 0, subpop)


def _keeping(population: Population, inhabited: Mask, subpop: str) -> Population:
    if not (population.chosen & inhabited).any():
        raise _refusal(subpop, "and nobody in these areas meets that condition.")
    return replace(population, chosen=population.chosen & inhabited)
