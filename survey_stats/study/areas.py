"""A study's area estimates, their validation and its Monte Carlos: checked first, then run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

import survey_stats as ss
from survey_stats.core import reuse
from survey_stats.core.errors import OptionError, listing
from survey_stats.core.head_start import head_start
from survey_stats.core.reuse import Identity
from survey_stats.core.settings import settings
from survey_stats.display.table import Table
from survey_stats.estimation.fit import Fit
from survey_stats.models.specification import Specification
from survey_stats.population.estimates import Estimates
from survey_stats.population.indicator_set import IndicatorSet
from survey_stats.population.level_estimates import LevelEstimates
from survey_stats.population.plan import SimulationPlan
from survey_stats.population.population import Population
from survey_stats.population.priority_rule import PriorityRule
from survey_stats.population.questions import check_threshold
from survey_stats.population.regions import Regions
from survey_stats.population.residents import Residents
from survey_stats.population.simulation import check_no_benchmark, estimate
from survey_stats.population.subpopulation import restricted
from survey_stats.population.validation import CrossValidation, ValidationPlan
from survey_stats.population.validation_result import Validation
from survey_stats.report.indicator_options import check_reportable
from survey_stats.study.area_keys import IndicatorKeys
from survey_stats.study.schema import Study

Check = tuple[str, Callable[[], object]]
"""A place in the file, and a call that raises any error of that part which needs no fit."""


def priority_options(study: Study, keys: IndicatorKeys) -> dict[str, Any] | None:
    """For `Estimates.priorities`. An indicator in which nobody is in need has none."""
    shared = study.report.need
    need = keys.need or (shared.get(str(keys.label)) if isinstance(shared, dict) else shared)
    if keys.priorities is None:
        return None
    options = {"need": need or "low", **keys.priorities.options}
    if keys.need:  # An indicator has one direction, whatever the shared priorities say.
        options["need"] = keys.need
    return None if options["need"] == "none" else options


def _check_plan(keys: IndicatorKeys, spec: Specification, population: Population) -> None:
    plan = SimulationPlan.of(spec, population, **keys.options(spec))
    plan.check_draws(keys.draws)
    named = plan.places.subgroups.named if plan.places.subgroups else {}
    if rare := [name for name, subgroup in named.items() if subgroup.is_rare]:
        raise OptionError(
            f"The subgroup {rare[0]!r} has fewer than {settings.min_cell} respondents, so a report "
            "could not show it (min_cell). Give it more levels."
        )


def _check_place_options(keys: IndicatorKeys, spec: Specification, study: Study) -> None:
    shared = study.estimates.place_options
    differing = [name for name, x in keys.place_options.items() if x != shared.get(name)]
    if spec.place_terms and differing:
        raise OptionError(
            f"Its model samples the place model, with the options of [estimates], so "
            f"{listing(differing)} cannot be set here."
        )


def _check_priorities(
    options: Mapping[str, Any], keys: IndicatorKeys, spec: Specification, population: Population
) -> None:
    levels = spec.each_level(keys.outcome)
    if levels:
        raise OptionError("Priorities are for one share, so say which levels, with outcome.")
    unit = spec.quantity(keys.outcome).unit
    PriorityRule.of(restricted(population, spec.sample, needed=()), unit, **options)


def _estimate_checks(
    study: Study, place: str, population: Population, spec: Specification
) -> Iterator[Check]:
    keys = study.estimated[place]
    levels = spec.each_level(keys.outcome)
    gives_each_level = bool(levels) and place != "estimates"
    if gives_each_level and keys.benchmark is not None:
        yield f"{place}.benchmark", partial(check_no_benchmark, keys.benchmark)
    planned = keys.model_copy(update={"outcome": levels[-1]}) if gives_each_level else keys
    yield place, partial(_check_plan, planned, spec, population)
    yield place, partial(_check_place_options, keys, spec, study)
    quantity = partial(spec.quantity, planned.outcome)
    if spec.each_level(None) and not levels:
        yield f"{place}.outcome", lambda: check_reportable(quantity())
    if keys.below is not None:
        yield f"{place}.below", lambda: check_threshold(keys.below, quantity().unit)
    is_inherited = keys.priorities is study.estimates.priorities
    options = priority_options(study, keys)
    if options is not None and not (gives_each_level and is_inherited):
        home = "estimates" if is_inherited else place
        yield f"{home}.priorities", partial(_check_priorities, options, keys, spec, population)


def _validation_options(study: Study, spec: Specification) -> dict[str, Any]:
    """Those of the first estimates; of its first level, if it gives each."""
    keys = study.first_estimated
    options = keys.method(spec)
    if study.indicators and (levels := spec.each_level(keys.outcome)):
        options["outcome"] = levels[0]
    return options


def area_checks(
    study: Study, population: Population, specs: Mapping[str, Specification]
) -> Iterator[Check]:
    for place, keys in study.estimated.items():
        yield from _estimate_checks(study, place, population, specs[str(keys.model)])
    if study.estimates.regions is not None:
        yield "estimates.regions", partial(Regions.of, population, study.estimates.regions)
    if own := study.validation:
        spec = specs[study.validated_model]
        options = _validation_options(study, spec)
        check = partial(ValidationPlan.of, spec, population, least=own.least, folds=own.folds)
        yield "validation", partial(check, **options)
    for name, run in study.monte_carlo.items():
        spec = specs[run.model or study.estimating_model]
        options = run.given("outcome", "cut", "normal", "shares", "modelled", "at")
        yield f"monte_carlo.{name}", partial(Residents.of, spec, population, **options)


@dataclass(frozen=True)
class StudyIndicators:
    """A study's estimates, by their places in the file."""

    study: Study
    estimates: Mapping[str, Estimates | LevelEstimates]

    def _keys(self) -> Iterator[tuple[IndicatorKeys, Estimates | LevelEstimates]]:
        for place, keys in self.study.estimated.items():
            yield keys, self.estimates[place]

    @cached_property
    def together(self) -> IndicatorSet:
        return ss.indicators({str(keys.label): own for keys, own in self._keys()})

    @property
    def first(self) -> Estimates:
        return next(iter(self.together.values()))


@dataclass(frozen=True)
class AreaWork:
    study: Study
    population: Population
    fits: Mapping[str, Fit]
    identity: Identity

    def _fit(self, name: str | None) -> Fit:
        return self.fits[name or self.study.estimating_model]

    def estimates(self, place: str) -> Estimates | LevelEstimates:
        """Those of one place in the file."""
        keys = self.study.estimated[place]
        fit = self._fit(keys.model)
        options = keys.options(fit.spec)
        found: Estimates | LevelEstimates = estimate(
            fit,
            self.population,
            draws=keys.draws,
            seed=self.study.seed,
            identity=(*self.identity, place),
            **options,
        )
        return found

    @contextmanager
    def validating(self) -> Iterator[Callable[[], Validation]]:
        """Begin the validation in idle time. The value is a function that finishes it."""
        study = self.study
        assert study.validation is not None
        name = study.validated_model
        fit = self.fits[name]
        work = CrossValidation.of(
            fit,
            self.population,
            least=study.validation.least,
            folds=study.validation.folds,
            seed=study.seed,
            options=_validation_options(study, fit.spec),
        )
        identity = (*self.identity, "validation")
        count = 0 if reuse.is_kept(identity) else len(work.checked.folds)
        with head_start(work.without, count) as finished:

            def finish() -> Validation:
                found = work.result(study.level, identity=identity, done=finished())
                if name == study.estimating_model:
                    return found
                return replace(found, model=study.labels[name])

            yield finish

    def monte_carlo(self, name: str) -> Table:
        """For the chosen areas, or for all if there are none."""
        own = self.study.monte_carlo[name]
        areas = self.population
        if codes := [areas.find(area) for area in self.study.estimates.highlight]:
            areas = replace(areas, chosen=np.asarray(areas.universe.index.isin(codes)))
        options = own.given(*own.model_fields_set - {"model", "title"})
        found = ss.monte_carlo(self._fit(own.model), areas, seed=self.study.seed, **options)
        table = found.summary(self.study.level)
        return replace(table, title=own.title or f"{table.title} ({name})")
