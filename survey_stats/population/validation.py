"""Leaving whole areas out of the survey, and seeing how well they are estimated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames, limits, parallel, seeds
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import DataError, OptionError, SurveyStatsError, check_level, listing
from survey_stats.estimation.fit import Fit
from survey_stats.families import registry
from survey_stats.geography.territory import CodeIndex
from survey_stats.models.links import LOGIT
from survey_stats.models.response import Response
from survey_stats.models.specification import Specification
from survey_stats.multilevel.model import indicators
from survey_stats.multilevel.place_terms import PlaceOptions
from survey_stats.population import scoring, simulation
from survey_stats.population.direct import Respondents
from survey_stats.population.monte_carlo import monte_carlo
from survey_stats.population.place_effects import Covariates, PlaceModel
from survey_stats.population.places import Places
from survey_stats.population.plan import SimulationPlan, check_arguments
from survey_stats.population.population import Population
from survey_stats.population.validation_result import Validation

_OPTIONS = (
    "outcome",
    "area_sd",
    "rake",
    "modelled",
    "shares",
    "by",
    "benchmark",
    *PlaceOptions.names(),
)
_SIZE_CLASSES = {"Smaller half": 0.5, "Next two fifths": 0.9, "Largest tenth": 1.0}
_SMALL_FOLDS = 10
"""Where the well-sampled areas go one at a time, the others go in this many groups."""


def _paper(
    spec: Specification, population: Population, outcome: str | None, time: str | None, seed: int
) -> Floats:
    """The county paper's method on a logit of the same variables. Its probabilities are not cut."""
    names = [
        name
        for name in spec.variables
        if name in population.variables or name not in (*population.areas, time)
    ]
    data = spec.sample.data[names].assign(
        _event=spec.observed(spec.quantity(outcome)), _weight=spec.sample.weights
    )
    terms = " + ".join(
        f"as.numeric(`{name}`)" if spec.variables[name].span else f"`{name}`" for name in names
    )
    plain = registry.function("logit")(
        f"`_event` ~ {terms or 1}", data, weights="_weight", penalty="firth"
    )
    return (
        monte_carlo(
            plain,
            population,
            cut=None,
            replicates=200,
            seed=seed,
            modelled=[x for x in names if x not in population.variables],
        )
        .replicates.to_numpy()
        .T
    )


def _plain_means(respondents: Respondents, kept: Mask, unit: Ints, count: int) -> Floats:
    """Each unit's weighted mean among the kept respondents; the overall mean where it has none."""
    weights, y = respondents.sample.unit_weights * kept * ~np.isnan(respondents.y), respondents.y
    totals, events = (x @ indicators(unit, count) for x in (weights, weights * np.nan_to_num(y)))
    overall = np.average(np.nan_to_num(y), weights=weights)
    return np.where(totals > 0, events / np.maximum(totals, 1e-300), overall)


def _effective_sizes(respondents: Respondents, sizes: pd.Series) -> pd.Series:
    """Respondents of one cluster are alike, so their area's share is noisier than it looks."""
    places, y = respondents.places, respondents.y
    if places.clusters is None:
        return sizes
    model = PlaceModel(
        places=places,
        sample=respondents.sample,
        y=y,
        response=Response.yes_no(LOGIT),
        covariates=Covariates.independent(np.ones((len(y), 1)), sd=5.0),
        factors=(),
        groups=places.groups,
    )
    variance = np.exp(2 * model.mode.point[-1]) * np.nanvar(y)
    correlation = variance / (1 + variance)
    weights = pd.Series(respondents.sample.unit_weights * ~np.isnan(y))
    by_cluster = weights.groupby([places.area_of_row, places.clusters]).sum()
    concentration = (by_cluster**2).groupby(level=0).sum() / by_cluster.groupby(level=0).sum() ** 2
    own = concentration.reindex(np.flatnonzero(places.population.chosen)).to_numpy()
    return 1 / ((1 - correlation) / sizes + correlation * own)


@dataclass(frozen=True, kw_only=True)
class LeavingOut:
    """A call of `validate`, checked."""

    plan: SimulationPlan
    given: Population
    options: Mapping[str, Any]
    respondents: Respondents
    sampled: pd.DataFrame
    """The survey's figures for each area with answers, indexed by its place among the chosen."""
    folds: list[Ints]

    @classmethod
    def of(
        cls,
        spec: Specification,
        population: Population,
        least: int,
        folds: int | str,
        **options: Any,
    ) -> "LeavingOut":
        limits.check_count("least", least, least=limits.FEWEST_ROWS)
        if folds != "each":
            limits.check_count("folds", folds, least=2)
        if stray := options.keys() - set(_OPTIONS):
            raise OptionError(f"{listing(sorted(stray))} is not an option of validate.")
        plan = SimulationPlan.of(spec, population, **options)
        places, area = plan.places, plan.population.area
        if not places.terms.with_areas and frames.spelling(area, spec.sample.data.columns):
            own = PlaceOptions(places=area, context=False, space=False, time=options.get("time"))
            places = Places.of(spec, plan.population, own, None)
        observed = spec.observed(plan.quantity)
        respondents = Respondents(places, spec.sample, observed, places.in_wave(places.last_wave))
        if (figures := respondents.by_area(plan.population.chosen)) is None:
            raise DataError(f"Validation needs the survey's own column {area!r}.")
        sampled = figures[figures["answers"] > 0]
        if len(sampled) < 2 or sampled["answers"].sum() < least:
            raise DataError(
                f"These areas have {sampled['answers'].sum():,} respondents, in {len(sampled)} of "
                f"them. Validation needs two areas, and {least} respondents; lower least=."
            )
        # Neighbours in the population's order, as within a state, go to different folds.
        is_large = sampled["answers"] >= least
        large, small = sampled.index[is_large].to_numpy(), sampled.index[~is_large].to_numpy()
        if folds == "each":
            groups = [*large[:, None], *(small[k::_SMALL_FOLDS] for k in range(_SMALL_FOLDS))]
        else:
            groups = [np.append(large, small)[k :: int(folds)] for k in range(int(folds))]
        return cls(
            plan=plan,
            given=population,
            options=options,
            respondents=respondents,
            sampled=sampled,
            folds=[np.sort(group) for group in groups if len(group)],
        )

    def without(self, fit: Fit, draws: int, seed: int, left: Ints) -> dict[str, Floats]:
        """Each method's draws for some areas, from the survey without them."""
        plan, respondents = self.plan, self.respondents
        rows = np.flatnonzero(plan.population.chosen)[left]
        chosen = np.isin(np.arange(len(plan.population.chosen)), rows)
        kept = ~np.isin(respondents.places.area_of_row, rows)
        some = replace(plan.population, chosen=chosen)
        try:
            refit = fit._refit_on(kept)
            own = SimulationPlan.of(refit.spec, replace(self.given, chosen=chosen), **self.options)
            found = {"model": simulation.run(refit, own, draws, seed).shares_in()}
            paper = _paper(refit.spec, some, plan.outcome, plan.places.terms.time, seed)
        except SurveyStatsError as problem:
            raise type(problem)(f"Without {listing(some.names, 3)}: {problem}") from None
        if plan.places.region:
            units = frames.as_answers(plan.population.universe[plan.places.region])
            index = CodeIndex(units.categories, plan.population.territory.atlas)
            of_row = index.of_rows(respondents.region_of_row(plan.places.region))
            means = _plain_means(respondents, kept, of_row, len(units.categories) + 1)
            found["region"] = means[units.codes[rows], None]
        overall = _plain_means(respondents, kept, np.zeros(len(kept), int), 1)
        return found | {"national": np.tile(overall, (len(left), 1)), "paper": paper}

    def scored(self, results: list[dict[str, Floats]], level: float) -> pd.DataFrame:
        """A row for each method and sampled area."""
        population, order = self.plan.population, np.concatenate(self.folds)
        figures = self.respondents.by_area(population.chosen)
        sizes = _effective_sizes(self.respondents, figures["size"])  # type: ignore[index]
        ranks = pd.Series(population.sizes[population.chosen]).rank(pct=True, na_option="top")
        classes = pd.cut(ranks, [0, *_SIZE_CLASSES.values()], labels=list(_SIZE_CLASSES))
        common = pd.DataFrame(
            {
                population.area: population.names.index,
                "name": population.names.to_numpy(),
                "respondents": self.sampled["answers"].reindex(classes.index, fill_value=0),
                "observed": self.sampled["share"].reindex(classes.index),
                "size": sizes,
                "size_class": classes,
            }
        ).iloc[order]
        counted, sampled = (
            x.groupby(x, observed=True).transform("size") for x in (classes, common["size_class"])
        )
        common["stands_for"] = counted.iloc[order] / sampled
        observed, size, parts = common["observed"].to_numpy(), common["size"].to_numpy(), []
        for method in results[0]:
            shares = np.vstack([result[method] for result in results])
            table = common.assign(estimate=shares.mean(axis=1))
            table.insert(0, "method", method)
            if shares.shape[1] > 1:
                low, high = np.quantile(shares, [(1 - level) / 2, (1 + level) / 2], axis=1)
                position = scoring.held_out_position(shares, observed, size)
                log_odds = special.logit(shares.clip(1e-9, 1 - 1e-9))
                table = table.assign(
                    conf_low=low,
                    conf_high=high,
                    covered=1.0 * (abs(position - 0.5) <= level / 2),
                    centre=log_odds.mean(axis=1),
                    spread=log_odds.std(axis=1),
                )
            table["log_score"] = scoring.log_score(shares, observed, size)
            parts.append(table.sort_index())
        return pd.concat(parts, ignore_index=True)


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
    least
        The fewest respondents that an area needs to be listed. The others count only in pools.
    folds
        How many groups the areas are left out in; "each" leaves the listed ones out one at a time.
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
    check_arguments(fit, population)
    leaving = LeavingOut.of(fit.spec, population, least, folds, **options)
    work = partial(leaving.without, fit, draws, seed)
    results = list(parallel.map_fits(work, leaving.folds, "Validating", progress))
    plan, nouns = leaving.plan, leaving.plan.population.territory.nouns
    wave = f", in {plan.places.last_wave}" if plan.places.waves else ""
    return Validation(
        event=plan.quantity.label + wave,
        level=level,
        least=least,
        caveats=plan.population.caveats_with(fit),
        note=(
            f"All {len(leaving.sampled):,} sampled {nouns[1]} were left out, in "
            f"{len(leaving.folds)} groups, and everything was fitted again without them."
        ),
        nouns=nouns,
        region=plan.places.region,
        _areas=leaving.scored(results, level),
        _estimates=partial(simulation.run, fit, plan, draws, seed),
    )
