"""Leaving whole areas out of the survey, and seeing how well they are estimated."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits, parallel, reuse, seeds
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import DataError, OptionError, SurveyStatsError, check_level, listing
from survey_stats.core.reuse import Identity
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.pooled_fit import PooledFit, imputation_seed
from survey_stats.estimation.regression_fit import RegressionFit
from survey_stats.estimation.uncertainty import central_interval
from survey_stats.models.specification import Specification
from survey_stats.multilevel.place_terms import PlaceOptions
from survey_stats.population import abridged_sums, simpler_methods, simulation
from survey_stats.population.direct import Respondents
from survey_stats.population.effective_sizes import allowing_for_clusters
from survey_stats.population.mean_scoring import MeanScoring
from survey_stats.population.mixture import FEWEST_DRAWS, mean_table
from survey_stats.population.places import Places
from survey_stats.population.plan import SimulationPlan, check_arguments
from survey_stats.population.population import Population
from survey_stats.population.scoring import Scoring
from survey_stats.population.share_scoring import ShareScoring
from survey_stats.population.validation_result import Validation

_OPTIONS = (
    "outcome",
    "area_sd",
    "rake",
    "modelled",
    "shares",
    "by",
    "subgroups",
    "benchmark",
    "at",
    *PlaceOptions.names(),
)
_SIZE_CLASSES = {"Smaller half": 0.5, "Next two fifths": 0.9, "Largest tenth": 1.0}
_SMALL_FOLDS = 10
"""Where the well-sampled areas go one at a time, the others go in this many groups."""

FoldDraws = dict[str, Floats]
"""Each method's draws for the areas of one fold."""


def _respondents(plan: SimulationPlan, time: Any) -> Respondents:
    """With their areas, even if the model itself does not use those."""
    respondents = plan.respondents(plan.places.last_wave)
    area = plan.population.area
    if plan.places.terms.with_areas or not frames.spelling(area, plan.spec.sample.data.columns):
        return respondents
    options = PlaceOptions(places=area, context=False, space=False, time=time)
    return replace(respondents, places=Places.of(plan.spec, plan.population, options, None))


def _folds(answers: pd.Series, least: int, folds: int | str) -> list[Ints]:
    """Neighbours in the population's order, as within a state, go to different folds."""
    large = answers.index[answers >= least].to_numpy()
    small = answers.index[answers < least].to_numpy()
    if folds == "each":
        groups = [*large[:, None], *(small[k::_SMALL_FOLDS] for k in range(_SMALL_FOLDS))]
    else:
        groups = [np.append(large, small)[k :: int(folds)] for k in range(int(folds))]
    return [np.sort(group) for group in groups if len(group)]


def _sampled_areas(plan: SimulationPlan, respondents: Respondents) -> pd.DataFrame:
    """The areas with answers, as `scoring` takes them, indexed by their positions."""
    population = plan.population
    if (survey := respondents.by_area(population.chosen)) is None:
        raise DataError(f"Validation needs the survey's own column {population.area!r}.")
    is_share = plan.quantity.unit.is_share
    ranks = pd.Series(population.sizes[population.chosen]).rank(pct=True, na_option="top")
    classes = pd.cut(ranks, [0, *_SIZE_CLASSES.values()], labels=list(_SIZE_CLASSES))
    columns = {
        population.area: population.names.index,
        "name": population.names.to_numpy(),
        "respondents": survey["answers"],
        "observed": survey["mean"],
        "variance": survey["mean"] * (1 - survey["mean"]) if is_share else survey["variance"],
        "size": allowing_for_clusters(respondents, survey["size"], is_share=is_share),
        "size_class": classes,
    }
    areas = pd.DataFrame(columns)[survey["answers"] > 0]

    def class_sizes(own: pd.Series) -> pd.Series:
        return own.groupby(own, observed=True).transform("size")

    return areas.assign(stands_for=class_sizes(classes) / class_sizes(areas["size_class"]))


@dataclass(frozen=True, kw_only=True)
class ValidationPlan:
    """A call of `validate`, checked."""

    plan: SimulationPlan
    given: Population
    options: Mapping[str, Any]
    respondents: Respondents
    sampled: pd.DataFrame
    folds: list[Ints]
    scoring: Scoring

    @classmethod
    def of(
        cls,
        spec: Specification,
        population: Population,
        *,
        least: int,
        folds: int | str,
        **options: Any,
    ) -> "ValidationPlan":
        limits.check_count("least", least, least=limits.FEWEST_ROWS)
        if folds != "each":
            limits.check_count("folds", folds, least=2)
        if stray := options.keys() - set(_OPTIONS):
            raise OptionError(f"{listing(sorted(stray))} is not an option of validate.")
        plan = SimulationPlan.of(spec, population, **options)
        plan.exposure.check_comparable()
        respondents = _respondents(plan, options.get("time"))
        sampled = _sampled_areas(plan, respondents)
        answers = sampled["respondents"]
        if len(answers) < 2 or answers.sum() < least:
            raise DataError(
                f"These areas have {answers.sum():,} respondents, in {len(answers)} of them. "
                f"Validation needs two areas, and {least} respondents; lower least=."
            )
        # A share that the link does not keep inside 0 to 1 may have no log-odds.
        has_log_odds = plan.quantity.link.is_distribution
        return cls(
            plan=plan,
            given=population,
            options=options,
            respondents=respondents,
            sampled=sampled,
            folds=_folds(answers, least, folds),
            scoring=ShareScoring() if has_log_odds else MeanScoring.of(sampled),
        )

    def without(
        self, fit: Fit, draws: int, seed: int, fold: Ints, imputed_outcome: Mask | None = None
    ) -> FoldDraws:
        """Each method's draws for some areas, from the survey without them."""
        population = self.plan.population
        left_out = np.flatnonzero(population.chosen)[fold]
        chosen = np.isin(np.arange(len(population.chosen)), left_out)
        kept = ~np.isin(self.respondents.places.area_of_row, left_out)
        try:
            refit = fit._refit_on(kept, draws)
            own = SimulationPlan.of(
                refit.spec,
                replace(self.given, chosen=chosen),
                imputed_outcome=False if imputed_outcome is None else imputed_outcome[kept],
                **self.options,
            )
            own = replace(own, may_abridge=len(own.working) >= abridged_sums.FEWEST_AREAS)
            found = {"model": simulation.run(refit, own, draws, seed).means()}
            paper = simpler_methods.county_paper(own, seed)
        except SurveyStatsError as problem:
            names = listing(population.names.iloc[fold], 3)
            raise type(problem)(f"Without {names}: {problem}") from None
        if region := self.plan.places.region:
            means = simpler_methods.regional_means(self.respondents, kept, region)
            found["region"] = means[left_out, None]
        overall = simpler_methods.overall_mean(self.respondents, kept)
        return found | {"national": np.full((len(fold), 1), overall), "paper": paper}

    def scored(self, results: list[FoldDraws], level: float) -> pd.DataFrame:
        """A row for each method and sampled area."""
        areas = self.sampled.loc[np.concatenate(self.folds)]
        parts = []
        for method in results[0]:
            draws = np.vstack([result[method] for result in results])
            table = areas.assign(estimate=draws.mean(axis=1))
            table.insert(0, "method", method)
            if draws.shape[1] > 1:
                low, high = central_interval(draws, level, axis=1)
                is_covered = abs(self.scoring.position(draws, areas) - 0.5) <= level / 2
                on_error_scale = self.scoring.on_error_scale(draws)
                table = table.assign(
                    conf_low=low,
                    conf_high=high,
                    covered=is_covered.astype(float),
                    centre=on_error_scale.mean(axis=1),
                    spread=on_error_scale.std(axis=1),
                )
            table["log_score"] = self.scoring.log_score(draws, areas)
            parts.append(table.sort_index())
        return pd.concat(parts, ignore_index=True)


@dataclass(frozen=True, kw_only=True)
class _OnImputations:
    """The folds take the imputations in turn, so that all are used and none is used often."""

    fit: PooledFit
    each: Sequence[ValidationPlan]
    draws: int
    seed: int

    @property
    def per_fold(self) -> int:
        return max(math.ceil(len(self.each) / len(self.each[0].folds)), 2)

    def without(self, number: int) -> FoldDraws:
        """As `ValidationPlan.without`, for the fold of this number."""
        draws = max(math.ceil(self.draws / self.per_fold), FEWEST_DRAWS)
        results = []
        for turn in range(number * self.per_fold, (number + 1) * self.per_fold):
            k = turn % len(self.each)
            own = self.fit.fits[k]
            found = self.each[k].without(
                own,
                draws=draws,
                seed=imputation_seed(self.seed, k),
                fold=self.each[0].folds[number],
                imputed_outcome=self.fit._imputed_outcomes(own),
            )
            results.append(found)
        mixed = {method: np.hstack([one[method] for one in results]) for method in results[0]}
        return {
            method: x.mean(axis=1, keepdims=True) if x.shape[1] == len(results) else x
            for method, x in mixed.items()
        }

    @property
    def note(self) -> str:
        note = f" Each group used {self.per_fold} of the {len(self.each)} imputations."
        if self.fit._imputed_outcomes(self.fit.fits[0]).any():
            note += " Imputed outcomes count in what respondents said, which flatters every method."
        return note


@dataclass(frozen=True, kw_only=True)
class CrossValidation:
    """The work of `validate`, fold by fold."""

    fit: Fit
    checked: ValidationPlan
    on_imputations: _OnImputations | None
    least: int
    draws: int
    seed: int

    @classmethod
    def of(
        cls,
        fit: Fit,
        population: Population,
        *,
        least: int,
        folds: int | str,
        seed: int,
        options: Mapping[str, Any],
        draws: int = 1000,
    ) -> "CrossValidation":
        check_arguments(fit, population)
        each = [
            ValidationPlan.of(spec, population, least=least, folds=folds, **options)
            for spec in fit.spec.each
        ]
        checked, turns = each[0], None
        if isinstance(fit, PooledFit):
            turns = _OnImputations(fit=fit, each=each, draws=draws, seed=seed)
            checked = replace(checked, sampled=mean_table([one.sampled for one in each]))
        return cls(
            fit=fit, checked=checked, on_imputations=turns, least=least, draws=draws, seed=seed
        )

    def without(self, number: int) -> FoldDraws:
        if self.on_imputations:
            return self.on_imputations.without(number)
        return self.checked.without(self.fit, self.draws, self.seed, self.checked.folds[number])

    def _each_fold(self, done: Sequence[FoldDraws], progress: bool | None) -> list[FoldDraws]:
        left = range(len(done), len(self.checked.folds))
        is_compiled = isinstance(self.fit, RegressionFit) and not self.on_imputations
        spread = parallel.map_compiled_fits if is_compiled else parallel.map_fits
        return [*done, *spread(self.without, left, "Validating", progress)]

    def result(
        self,
        level: float,
        *,
        progress: bool | None = None,
        identity: Identity = (),
        done: Sequence[FoldDraws] = (),
    ) -> Validation:
        """``done`` has the first folds' results. An ``identity`` lets `reuse` keep them all."""
        checked = self.checked
        results = reuse.recall(
            lambda: identity or None, lambda: {"folds": self._each_fold(done, progress)}
        )["folds"]
        plan = checked.plan
        nouns = plan.population.territory.nouns
        wave = plan.places.last_wave
        whole = identity and (*identity, "whole")
        return Validation(
            event=f"{plan.label}, in {wave}" if wave else plan.label,
            unit=plan.exposure.unit,
            level=level,
            least=self.least,
            caveats=plan.population.caveats_with(self.fit),
            note=(
                f"All {len(checked.sampled):,} sampled {nouns[1]} were left out, in "
                f"{len(checked.folds)} groups, and everything was fitted again without them."
                f"{self.on_imputations.note if self.on_imputations else ''}"
            ),
            nouns=nouns,
            region=plan.places.region,
            _areas=checked.scored(results, level),
            _scoring=checked.scoring,
            _estimates=partial(simulation.run, self.fit, plan, self.draws, self.seed, whole),
        )


def validate(
    fit: Fit,
    population: Population,
    *,
    least: int = 30,
    folds: int | str = 10,
    draws: int = 1000,
    level: float = 0.95,
    seed: int = seeds.DEFAULT_SEED,
    progress: bool | None = None,
    **options: Any,
) -> Validation:
    """Estimate every sampled area without its respondents, and compare with what those said.

    Everything is made again without them: the fit and its tuning, the raking seed, modelled
    predictors and the place model. A posterior is made again by the multilevel solver.

    Parameters
    ----------
    fit, population
        As for `simulate`. The survey needs each respondent's area.
    least
        The fewest respondents that an area needs to be listed. The others count only in pools.
    folds
        How many groups the areas are left out in; "each" leaves the listed ones out one at a time.
    draws, seed
        For each refit's estimates.
    level
        Of the intervals that are tested.
    progress
        Whether to show a progress bar.
    **options
        Those of `simulate`, apart from ``scenarios``.

    Returns
    -------
    Validation
        The model's bias, error, log score and coverage, beside those of simpler methods.

    Examples
    --------
    >>> import survey_stats as ss
    >>> example = ss.examples.preparedness()
    >>> fit = ss.logit("prepared ~ informed", ss.fips(example.survey, areas=example.margins))
    >>> counties = ss.Population.from_margins(example.margins, area="fips")
    >>> validate(fit, counties, folds=2).tidy()["method"].tolist()
    ['model', 'region', 'national', 'paper']
    """
    check_level(level)
    work = CrossValidation.of(
        fit, population, least=least, folds=folds, draws=draws, seed=seed, options=options
    )
    return work.result(level, progress=progress)
