"""Carrying a fit's uncertainty into each area of a population."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits, seeds
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, PopulationError, listing, suggestion
from survey_stats.formula import values
from survey_stats.models.contract import Fit
from survey_stats.population import matching
from survey_stats.population.engine import Engine
from survey_stats.population.estimates import Estimates, Method
from survey_stats.population.modelled import Links, Modelled, choose
from survey_stats.population.places import Places
from survey_stats.population.population import Population, Seed
from survey_stats.population.scenarios import BASELINE, Target, layout_of, read_targets
from survey_stats.population.second_stage import SecondStage
from survey_stats.population.supply import Margins, Supply, product

Names = str | Sequence[str] | None


def survey_figures(fit: Fit, outcome: str | None, places: Places) -> pd.DataFrame | None:
    """Each area's ``respondents``, their weighted ``share``, and its effective ``size``."""
    if (area := places.area_of_row()) is None:
        return None
    y, count = fit.happened(outcome), len(places.population)
    rows = (area >= 0) & ~np.isnan(y)
    weights = fit.sample.unit_weights[rows]
    total, events, squares, n = (
        np.bincount(area[rows], x, count) for x in (weights, weights * y[rows], weights**2, None)
    )
    with np.errstate(invalid="ignore"):
        return pd.DataFrame({"respondents": n, "share": events / total, "size": total**2 / squares})


@dataclass(frozen=True)
class Plan:
    """A call of `simulate`, checked. Nothing in it depends on the fit's estimates."""

    fit: Fit
    outcome: str | None
    supply: Supply
    states: pd.DataFrame
    places: Places
    modelled: Sequence[Modelled]
    targets: Sequence[Target]
    layout: np.ndarray
    by: str | None
    seed_name: str | None
    given: Places | None
    """For a conditional event, the places of its condition."""

    @classmethod
    def of(
        cls,
        fit: Fit,
        population: Population,
        *,
        outcome: str | None = None,
        area_sd: float | None = None,
        places: Names = None,
        rake: bool = True,
        modelled: Names = None,
        shares: Mapping[str, Any] | None = None,
        scenarios: Mapping[str, Any] | None = None,
        by: str | None = None,
    ) -> "Plan":
        if not isinstance(fit, Fit) or not isinstance(population, Population):
            raise OptionError("This takes a fit from this package, then an ss.Population.")
        fit.event(outcome)
        population = population.respelt([*fit.settable, *filter(None, [by])])
        targets = read_targets(shares, scenarios, fit, population)
        lacking = choose(fit, population, modelled)
        if by is not None and by not in (known := [*population.variables, *lacking]):
            raise PopulationError(
                f"by={by!r} is not a variable within the areas. {suggestion(by, known)}"
            )
        margins = Margins.of(
            population,
            {
                *fit.variables,
                *(name for group in fit.groups for name in group.term.columns),
                *filter(None, [by]),
            },
        )
        matching.check_variables(fit.variables, margins.areas, margins.inhabited())
        matching.check_groups(fit.groups, population, margins.inhabited())
        found = Places.of(fit, population, outcome, places, area_sd)
        seed = (
            (population.seed or Seed(fit.sample.data, fit.sample.weights, "the survey"))
            if rake
            else None
        )
        supply = margins.crossed(seed, {target.variable for target in targets})
        chain = [Modelled.of(name, fit) for name in lacking]
        axes = [*(one.axis for one in chain), *supply.axes]
        limits.COMBINATIONS.check(
            int(np.prod([len(one.axis) for one in chain], dtype=float)),
            f"Modelling {listing(lacking)}",
            "Merge levels, or use fewer such predictors.",
        )
        names = list(dict.fromkeys([BASELINE, *(target.scenario for target in targets)]))
        layout = layout_of(targets, names, axes)
        raked = None if supply.seed is None or seed is None else seed.source
        condition, states = fit.condition_of(outcome), product(axes)[0]
        given = (
            Places.of(fit, population, condition, places, None)
            if condition and area_sd is None
            else None
        )
        return cls(fit, outcome, supply, states, found, chain, targets, layout, by, raked, given)

    def _subgroups(self) -> tuple[tuple[str, ...], Floats]:
        if self.by is None:
            return (), np.empty((0, len(self.states)))
        answers = frames.as_answers(self.states[self.by]).remove_unused_categories()
        if self.by in self.fit.sample.data and not frames.is_numeric(self.states[self.by]):
            order = frames.as_answers(self.fit.sample.data[self.by]).categories
            places = np.argsort(values.positions(order, answers.categories), kind="stable")
            answers = answers.reorder_categories(answers.categories[places])
        return tuple(answers.categories), 1.0 * (
            answers.codes == np.arange(len(answers.categories))[:, None]
        )

    def _notes(self, stage: SecondStage | None) -> list[str]:
        label, places, notes = self.fit.sample.provenance.label, self.places, []
        if self.seed_name:
            notes.append(
                f"Within each area, variables are associated as in {self.seed_name}, raked to the "
                "area's margins."
            )
        elif len(self.supply.factors) > 1:
            notes.append("Within each area, the margins are taken to be independent.")
        if self.modelled:
            notes.append(
                "Modelled from the survey, as the population lacks them: "
                f"{listing(label(one.name) for one in self.modelled)}."
            )
        if fixed := [
            label(target.variable) for target in self.targets if target.scenario == BASELINE
        ]:
            notes.append(f"Shares that were stated, not estimated: {listing(fixed)}.")
        notes += [stage.note] if stage else []
        if places.area_sd is not None:
            notes.append(
                f"The variation between areas is assumed, not estimated: sd {places.area_sd:g} in "
                "log-odds."
            )
        elif places.own is None:
            notes.append(
                f"The survey has no {places.population.area!r}, so areas are assumed to vary "
                "within its places as much as those do."
            )
        return notes

    def run(self, draws: int, seed: int) -> Estimates:
        fit, places, population = self.fit, self.places, self.places.population
        limits.check_count("draws", draws, least=2)
        limits.DRAWS.check(draws, "This simulation")
        size = max(len(population), 4 * len(self.states) * bool(self.modelled or self.targets))
        limits.STORED.check(draws * size, "This simulation", "Ask for fewer draws, areas or cells.")
        names = tuple(dict.fromkeys([BASELINE, *(target.scenario for target in self.targets)]))
        (levels, groups), parameters = self._subgroups(), fit.uncertainty.draws(draws, seed)
        links = Links.fit(self.modelled, fit, self.supply, places, draws, seed)

        def engine_for(outcome: str | None, own: Places, name: str) -> Engine:
            """The name keeps its place effects' random numbers apart from another event's."""
            predictor = fit.predictor(parameters, seed, outcome)
            stage = (
                SecondStage.of(fit, predictor, own, outcome, draws, seed, name)
                if own.staged
                else None
            )
            effects = stage.effects if stage else None
            return Engine(
                predictor,
                self.supply,
                self.states,
                stage,
                own.shift(effects, draws, seed, name) if stage or own.area_sd else None,
                links,
                self.layout,
                np.array([target.amounts for target in self.targets]).reshape(-1, len(population)),
                len(names),
                groups,
                self.supply.areas.iloc[:: len(population) // 12 + 1],
            )

        rivals = fit.rivals(self.outcome)
        engine = engine_for(self.outcome, places, fit.event(self.outcome) * bool(rivals))
        sums, stage = engine.run(), engine.stage
        if rivals:  # Each class has its own place effects, after which they must still add up.
            others = (engine_for(x, places, fit.event(x)).run().events for x in rivals)
            sums = sums.rescaled(sum(others, sums.events), sums.people)
        if self.given:  # How many meet the condition varies between places too.
            meeting = engine_for(fit.condition_of(self.outcome), self.given, " given").run().events
            sums = sums.rescaled(sums.people, meeting)
        method = Method(
            fit.event(self.outcome),
            population.caveats_with(fit),
            tuple(self._notes(stage)),
            fit.sample.provenance,
            places.area_sd,
            places.unmatched(),
            float(stage.slope.mean()) if stage else None,
            names,
            self.targets,
            self.by,
            levels,
            fit,
            self.outcome,
            seed,
        )
        return Estimates(
            population, method, sums, survey_figures(fit, self.outcome, places), engine
        )


def simulate(
    fit: Fit,
    population: Population,
    *,
    outcome: str | None = None,
    draws: int = 1000,
    seed: int = seeds.DEFAULT_SEED,
    scenarios: Mapping[str, Mapping[str, Any]] | None = None,
    shares: Mapping[str, Any] | None = None,
    by: str | None = None,
    rake: bool = True,
    modelled: Names = None,
    places: Names = None,
    area_sd: float | None = None,
) -> Estimates:
    """Estimate each area's share: the model's probabilities, averaged over its people, per draw.

    A fit with no group term for the areas gets place effects from a second stage on the survey. A
    place without respondents gets a fresh effect in each draw. Predictors that the population lacks
    are modelled from the survey.

    Parameters
    ----------
    outcome
        The event: for a bivariate fit ``"b"``, ``"a & ~b"`` or ``"b | a"``; for a classifier, a
        class.
    draws, seed
        How many draws make up each distribution. They do not depend on the other areas chosen.
    scenarios
        By name, the shares that each sets or shifts: ``{"Campaign": {"informed":
        ss.shift(0.05)}}``.
    shares
        Shares to fix in the baseline, such as ``{"informed": 0.43}``.
    by
        A variable whose subgroups within each area get estimates too.
    rake
        False takes the margins to be independent within an area.
    modelled
        Predictors to model although they have many values, or look like one of the population's.
    places
        The columns of the second stage. By default the area, and its state, county, region or
        division.
    area_sd
        In place of the second stage: the standard deviation between areas, in log-odds.

    Examples
    --------
    >>> import survey_stats as ss
    >>> example = ss.examples.preparedness()
    >>> survey = ss.fips(example.survey, areas=example.margins)
    >>> fit = ss.logit("prepared ~ experience + income", survey)
    >>> counties = ss.Population.from_margins(example.margins, area="fips", total="adults")
    >>> simulate(fit, counties.where(state="Florida"), seed=1)["Miami-Dade County"].shape
    (1000,)
    """
    plan = Plan.of(
        fit,
        population,
        outcome=outcome,
        area_sd=area_sd,
        places=places,
        rake=rake,
        modelled=modelled,
        shares=shares,
        scenarios=scenarios,
        by=by,
    )
    return plan.run(draws, seed)
