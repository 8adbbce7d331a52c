"""A call of `simulate`, checked. Nothing in it depends on the fit's estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits, options
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import OptionError, PopulationError, listing, suggestion
from survey_stats.estimation.fit import Fit
from survey_stats.models.quantities import Quantity
from survey_stats.models.specification import Specification
from survey_stats.multilevel.place_terms import PlaceOptions
from survey_stats.population import calibration, matching, subgroups, subpopulation
from survey_stats.population.benchmarks import Benchmark, read_benchmarks
from survey_stats.population.modelled import Modelled, choose
from survey_stats.population.places import Places
from survey_stats.population.population import Population, Seed
from survey_stats.population.scenarios import BASELINE, ShareTarget, layout_of, read_targets
from survey_stats.population.subgroups import Subgroups
from survey_stats.population.supply import Margins, Supply, complete_areas, product


def check_arguments(fit: object, population: object) -> None:
    if not isinstance(fit, Fit) or not isinstance(population, Population):
        raise OptionError("This takes a fit from this package, then an ss.Population.")


@dataclass(frozen=True, kw_only=True, eq=False)
class SimulationPlan:
    spec: Specification
    outcome: str | None
    quantity: Quantity
    places: Places
    working: Population
    """The chosen areas, and any others that they must add up with."""
    represented: Mask
    """The areas of the universe that are to add up to the weighted survey."""
    benchmarks: Sequence[Benchmark]
    supply: Supply
    states: pd.DataFrame
    modelled: Sequence[Modelled]
    targets: Sequence[ShareTarget]
    scenarios: tuple[str, ...]
    layout: Ints
    raked_to: str | None

    @property
    def population(self) -> Population:
        return self.places.population

    def people(self, areas: Mask) -> Floats:
        """For each working area, its number of people if it is among these, and otherwise zero."""
        return np.where(areas, self.population.sizes, 0)[self.working.chosen]

    @classmethod
    def of(
        cls,
        spec: Specification,
        population: Population,
        *,
        outcome: str | None = None,
        area_sd: float | None = None,
        rake: bool = True,
        modelled: str | Sequence[str] | None = None,
        shares: Mapping[str, Any] | None = None,
        scenarios: Mapping[str, Any] | None = None,
        by: str | None = None,
        benchmark: Any = None,
        **place_options: Any,
    ) -> "SimulationPlan":
        options.check_names(place_options, PlaceOptions.names())
        if not isinstance(by, str | None):
            raise OptionError(f"by= names one variable; got {by!r}.")
        quantity = spec.quantity(outcome)
        needed = [*spec.settable, *([by] if by else [])]
        population = population.with_levels().respelt(needed)
        population = subpopulation.restricted(population, spec.sample, needed)
        read_targets(shares, scenarios, spec, population)
        places = Places.of(spec, population, PlaceOptions(**place_options), area_sd)
        time = places.terms.time
        lacking = choose(spec, population, modelled, time)
        if by is not None and by not in (known := [*population.variables, *lacking]):
            remedy = "Waves have at() and trend()." if by == time else suggestion(by, known)
            raise PopulationError(f"by={by!r} is not a variable within the areas. {remedy}")
        if time and time in (*population.variables, *population.areas.columns):
            raise PopulationError(
                f"{time!r} is the survey's time, and cannot describe the population too. Rename "
                "one, or pool the waves with time=False."
            )
        own = spec.without_groups(places.replaced)
        needed = [*own.settable, *([by] if by else [])]
        margins = Margins.of(population, needed)
        matching.check_variables(spec.variables, margins.areas, margins.inhabited())
        matching.check_groups(
            own.groups, population.territory, population.chosen, margins.inhabited()
        )

        benchmarks = read_benchmarks(benchmark, population, places.waves, quantity)
        represented = np.zeros(len(population.universe), dtype=bool)
        if spec.sample.sampling.weights and places.groups:
            represented = calibration.represented(places) & complete_areas(population, needed)
        wanted = np.any([population.chosen, represented, *(x.areas for x in benchmarks)], axis=0)
        working = population
        if not np.array_equal(wanted, population.chosen):
            working = replace(population, chosen=wanted)
            margins = Margins.of(working, needed)
        if benchmarks:
            working.people()

        chain = [Modelled.of(name, spec) for name in lacking]
        limits.COMBINATIONS.check(
            int(np.prod([len(one.axis) for one in chain], dtype=float)),
            f"Modelling {listing(lacking)}",
            "Merge levels, or use fewer such predictors.",
        )
        rows = spec.sample.data
        if by and not frames.spelling(by, rows.columns):
            rows = rows.assign(**{by: subgroups.from_predictors(by, spec, population).array})
        seed = population.seed or Seed(rows, spec.sample.weights, "the survey")
        targets = read_targets(shares, scenarios, spec, working)
        supply = margins.crossed(seed if rake else None, {target.variable for target in targets})
        axes = [*(one.axis for one in chain), *supply.axes]
        states = product(axes)[0]
        if by:
            places = places.with_subgroups(Subgroups.of(states[by], frames.column(rows, by)))
        names = tuple(dict.fromkeys([BASELINE, *(target.scenario for target in targets)]))
        return cls(
            spec=spec,
            outcome=outcome,
            quantity=quantity,
            places=places,
            working=working,
            represented=represented,
            benchmarks=benchmarks,
            supply=supply,
            states=states,
            modelled=chain,
            targets=targets,
            scenarios=names,
            layout=layout_of(targets, names, axes),
            raked_to=None if supply.seed is None else seed.source,
        )
