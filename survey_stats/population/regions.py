"""Adding areas up into states or other regions, draw by draw."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core import frames
from survey_stats.core.errors import OptionError, PopulationError, listing
from survey_stats.geography.geography import Geography
from survey_stats.geography.territory import Territory
from survey_stats.population.engine import Sums
from survey_stats.population.population import Population

if TYPE_CHECKING:
    from survey_stats.population.estimates import Estimates


def members(
    population: Population, by: str | Mapping[str, Sequence[object]] | None
) -> tuple[dict[str, list[int]], list[str]]:
    """Each region's areas, and the regions of which only some areas were simulated."""
    population.people()
    if by is None:
        return {"All these areas": population.positions()}, []
    if isinstance(by, Mapping):
        if not by or not all(len(population.positions(areas)) for areas in by.values()):
            raise OptionError('Each region needs some areas, as in {"Coast": ["12086", "12011"]}.')
        return {str(name): population.positions(areas) for name, areas in by.items()}, []
    everywhere = frames.as_answers(
        frames.column(population.with_levels().universe.reset_index(), by, "the areas' attributes")
    )
    chosen = everywhere[population.chosen]
    if chosen.isna().any():
        raise PopulationError(
            f"{by!r} is missing for {listing(population.names[chosen.isna()], 5)}."
        )
    inside = {
        name: np.flatnonzero(chosen == name).tolist()
        for name in chosen.remove_unused_categories().categories
    }
    return inside, [name for name in inside if len(inside[name]) < np.sum(everywhere == name)]


def add_up(
    estimates: "Estimates",
    by: str | Mapping[str, Sequence[object]] | None,
    survey: pd.DataFrame | None,
) -> tuple[Population, Sums, pd.DataFrame | None, list[str]]:
    """A conditional share is a ratio of the regions' sums."""
    population, (regions, partial) = estimates.population, members(estimates.population, by)
    rows = np.repeat(np.arange(len(regions)), list(map(len, regions.values())))
    inside = sparse.csr_array(
        (np.ones(len(rows)), (rows, np.concatenate(list(regions.values())))),
        (len(regions), len(population)),
    )
    totals = inside @ population.people()
    mix = sparse.diags_array(1 / totals) @ inside @ sparse.diags_array(population.people())
    old = estimates.sums
    events, people = (
        np.array([[mix @ part for part in scenario] for scenario in x])
        for x in (old.events, old.people)
    )
    index = pd.Index(list(regions), name=by if isinstance(by, str) else "region")
    base = pd.Series(totals, index, name=population.base.name)  # type: ignore[union-attr]
    summed = Population(
        territory=Territory(pd.DataFrame(index=index), Geography(), ()),
        chosen=np.ones(len(index), dtype=bool),
        blocks=(),
        base=base,
        simulated=population.simulated,
        among=population.among,
        conditions=population.conditions,
    )
    if survey is not None:
        counts = (inside @ survey["respondents"]).astype(int)
        survey = pd.DataFrame({"respondents": counts, "answers": 0, "share": np.nan})
    notes = [
        f"Areas are weighted by their {base.name}.",
        *[f"Only the simulated areas of {listing(partial)} are included."] * bool(partial),
    ]
    return summed, Sums(events, people, old.reached @ mix.toarray().T), survey, notes
