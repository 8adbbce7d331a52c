"""Carrying a fit's uncertainty into each area of a population."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from survey_stats.core import limits, seeds
from survey_stats.models.contract import Fit
from survey_stats.population.estimates import Estimates, Method
from survey_stats.population.notes import method_notes
from survey_stats.population.plan import Plan
from survey_stats.population.population import Population
from survey_stats.population.poststratification import Poststratification

Names = str | Sequence[str] | None


def _in_wave(made: Poststratification, seed: int, wave: str | None) -> Estimates:
    plan, sums = made.plan, made.sums(wave)
    fit, places, stage = plan.fit, plan.places, made.stages[-1]
    respondents = made.respondents(wave, plan.outcome)
    method = Method(
        event=fit.event(plan.outcome) + (f", in {wave}" if wave else ""),
        caveats=plan.population.caveats_with(fit),
        notes=method_notes(made, wave),
        record=fit.sample.provenance,
        area_sd=places.area_sd,
        unmatched=places.unmatched,
        slope=float((stage.slope / stage.effects.attenuation).mean()) if stage.effects else None,
        scenarios=plan.scenarios,
        targets=plan.targets,
        by=places.subgroups.column if places.subgroups else None,
        levels=places.subgroups.levels if places.subgroups else (),
        fit=fit,
        outcome=plan.outcome,
        seed=seed,
        waves=places.waves,
        wave=wave,
    )
    return Estimates(
        population=plan.population,
        method=method,
        sums=sums,
        _survey=respondents.by_area(plan.population.chosen),
        _made=made,
        _in_wave=partial(_in_wave, made, seed),
    )


def run(plan: Plan, draws: int, seed: int) -> Estimates:
    """The estimates for the last wave."""
    limits.check_count("draws", draws, least=2)
    limits.DRAWS.check(draws, "This simulation")
    cells = 4 * len(plan.states) if plan.modelled or plan.targets else 0
    limits.STORED.check(
        draws * max(len(plan.working), cells),
        "This simulation",
        "Ask for fewer draws, areas or cells.",
    )
    made = Poststratification(plan, draws, plan.fit.own_seed(seed))
    return _in_wave(made, seed, plan.places.last_wave)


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
    benchmark: Any = None,
    time: str | bool | None = None,
    places: Names = None,
    context: bool | str | Sequence[str] = True,
    space: bool = True,
    size_scaled: bool = True,
    area_sd: float | None = None,
) -> Estimates:
    """Estimate each area's share by multilevel regression and poststratification (MRP).

    The model's probabilities are averaged over each area's people, once for each draw. The place
    model adds how areas differ beyond their people: by their upper levels, their size and make-up,
    where they lie, and an effect of their own. Predictors that the population lacks are modelled
    from the survey. Under sampling weights, the areas add up to the weighted survey.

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
    benchmark
        A published share that the areas must add up to: ``0.51``; with its standard error,
        ``(0.51, 0.01)``; by region, ``{"state": {"Florida": (0.6, 0.02)}}``; or a DataFrame.
    time
        The survey's column of waves; by default the one that `stack` made, or ``wave``. False
        pools the waves as one survey.
    places
        The columns that get effects. By default the area and all its upper levels.
    context
        False leaves out the areas' size and make-up. Names of attributes add to them.
    space, size_scaled
        False leaves out the spatial field; or makes small areas vary no more than large ones.
    area_sd
        In place of the place model: the standard deviation between areas, in log-odds.

    Returns
    -------
    Estimates
        Each area's draws, for the last wave.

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
        benchmark=benchmark,
        time=time,
        context=context,
        space=space,
        size_scaled=size_scaled,
    )
    return run(plan, draws, seed)
