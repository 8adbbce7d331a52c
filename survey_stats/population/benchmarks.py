"""Published shares or means that the areas are made to add up to."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.arrays import Mask
from survey_stats.core.errors import OptionError, PopulationError, suggestion
from survey_stats.formula import values
from survey_stats.models.quantities import Quantity
from survey_stats.multilevel.place_terms import Waves
from survey_stats.population.population import Population

_FORMS = (
    "benchmark= is a share or a mean, such as 0.51; one with its standard error, (0.51, 0.01); "
    'those by region, {"state": {"Florida": (0.6, 0.02)}}; or a DataFrame with the columns '
    "estimate and std_error, and any of a region and the wave."
)


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    estimate: float
    std_error: float
    areas: Mask
    """Over the population's universe."""
    region: str | None
    wave: str | None


def _figures(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    pair = list(given) if isinstance(given, list | tuple) else [given, 0]
    if len(pair) != 2:
        raise OptionError(f"{_FORMS} Got {given!r}.")
    return {"estimate": pair[0], "std_error": pair[1]}


def _as_table(given: Any) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, list) and all(isinstance(row, Mapping) for row in given):
        return pd.DataFrame(given)
    if isinstance(given, Mapping) and len(given) == 1 and "estimate" not in given:
        [(level, regions)] = given.items()
        if isinstance(regions, Mapping):
            return pd.DataFrame([{level: name, **_figures(x)} for name, x in regions.items()])
    return pd.DataFrame([_figures(given)])


def _areas(population: Population, level: str, region: object) -> Mask:
    answers = frames.as_answers(frames.column(population.universe.reset_index(), level))
    spell = population.territory.atlas.standard_name
    [place] = values.positions(answers.categories, [region])
    if place < 0:
        [place] = values.positions(map(spell, answers.categories), [spell(region)])
    if place < 0:
        raise PopulationError(
            f"There is a benchmark for {level} {region!r}, which no area has. "
            f"{suggestion(region, answers.categories)}"
        )
    return np.asarray(answers.codes == place)


def _wave(waves: Waves, given: object) -> str:
    if pd.isna(given):
        return waves.levels[-1]
    if (place := values.positions(waves.levels, [given])[0]) < 0:
        raise OptionError(
            f"There is a benchmark for the wave {given!r}. {suggestion(given, waves.levels)}"
        )
    return waves.levels[place]


def _check_figures(estimate: Any, error: Any, quantity: Quantity) -> None:
    are_numbers = isinstance(estimate, Real) and isinstance(error, Real)
    if quantity.unit.is_share:
        if are_numbers and 0 < estimate < 1 and 0 <= error < np.sqrt(estimate * (1 - estimate)) / 2:
            return
        raise OptionError(
            "A benchmark and its standard error are shares, as 0.51 and 0.01 are for 51% and one "
            f"point; got {estimate!r} and {error!r}."
        )
    low, high = quantity.link.bounds
    if not (are_numbers and low < estimate < high and 0 <= error < np.inf):
        raise OptionError(
            f"A benchmark is a possible mean of “{quantity.label}”, and its standard error is not "
            f"negative; got {estimate!r} and {error!r}."
        )


def read_benchmarks(
    given: Any, population: Population, waves: Waves | None, quantity: Quantity
) -> list[Benchmark]:
    if given is None:
        return []
    table = _as_table(given)
    others = ["estimate", "std_error", *([waves.column] if waves else [])]
    levels = [name for name in table.columns if name not in others]
    if "estimate" not in table.columns or len(levels) > 1 or table.empty:
        raise OptionError(_FORMS)
    found: list[Benchmark] = []
    for row in table.to_dict("records"):
        estimate = row["estimate"]
        error = row.get("std_error", 0)
        _check_figures(estimate, error, quantity)
        region = row[levels[0]] if levels else None
        everywhere = np.ones(len(population.universe), dtype=bool)
        new = Benchmark(
            estimate=float(estimate),
            std_error=float(error),
            areas=_areas(population, levels[0], region) if levels else everywhere,
            region=None if region is None else str(region),
            wave=_wave(waves, row.get(waves.column)) if waves else None,
        )
        if any(old.wave == new.wave and (old.areas & new.areas).any() for old in found):
            raise OptionError(f"There are two benchmarks for {new.region or 'the same areas'}.")
        found.append(new)
    return found
