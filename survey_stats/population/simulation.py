"""Carrying a fit's uncertainty into each area of a population."""

from functools import partial

import numpy as np

from survey_stats.core import limits, parallel, seeds
from survey_stats.core.answers import answer_key
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError
from survey_stats.core.provenance import Provenance
from survey_stats.models.contract import Additive, Fit, Predictor, blocks
from survey_stats.models.links import LOGIT
from survey_stats.population import kernels
from survey_stats.population.estimates import Estimates
from survey_stats.population.population import Population
from survey_stats.population.supply import Supply, line_up

_AREAS_AT_ONCE = 32
"""Few enough that their weights stay in the processor's cache."""


def _assumed_effects(population: Population, area_sd: float, draws: int, seed: int) -> Floats:
    streams = (seeds.stream(seed, "area", answer_key(code)) for code in population.names.index)
    return area_sd * np.column_stack([rng.standard_normal(draws) for rng in streams])


def _general(predictor: Predictor, supply: Supply, assumed: Floats | None, draws: int) -> Floats:
    """Ask the model about every cell of every area."""

    def one_area(area: int) -> Floats:
        parts = (
            (supply.people(cells, area), supply.weights(slice(area, area + 1), cells)[0])
            for cells in blocks(len(supply.cells), draws)
        )
        return predictor.share(parts, None if assumed is None else assumed[:, [area]])

    return np.array(parallel.map_blocks(one_area, range(len(supply.areas))))


def _additive(form: Additive, supply: Supply, assumed: Floats | None, draws: int) -> Floats:
    """Compute each cell's index and each area's shift once, and combine them in a kernel."""
    count = len(supply.areas)
    shift = np.zeros((draws, count)) if assumed is None else assumed.copy()
    if form.area_shift is not None:
        for areas in blocks(count, draws):
            shift[:, areas] += form.area_shift(supply.places(areas))

    def logistic(areas: slice, cells: slice, odds: Floats) -> Floats:
        return kernels.logistic_shares(
            supply.weights(areas, cells), odds, kernels.odds_against(shift[:, areas])
        )

    shares = np.zeros((count, draws))
    for cells in blocks(len(supply.cells), draws):
        index = form.cell_index(supply.people(cells, 0))
        if form.link.name == LOGIT.name or assumed is not None:
            odds = kernels.odds_against(form.link.log_cdf(index) - form.link.log_cdf(-index))
            starts = range(0, count, _AREAS_AT_ONCE)
            work = partial(logistic, cells=cells, odds=odds)
            shares += np.vstack(
                parallel.map_blocks(work, (slice(a, a + _AREAS_AT_ONCE) for a in starts))
            )
        else:
            for areas in blocks(count, index.shape[1]):
                shares[areas] += kernels.normal_shares(
                    supply.weights(areas, cells), index, shift[:, areas]
                )
    return shares


def simulate(
    fit: Fit,
    population: Population,
    *,
    outcome: str | None = None,
    draws: int = 1000,
    seed: int = seeds.DEFAULT_SEED,
    area_sd: float | None = None,
) -> Estimates:
    """Estimate each area's share: the model's probabilities, averaged over its people, per draw.

    A county or state without respondents gets its own fresh group effect in each draw.

    Parameters
    ----------
    outcome
        For a bivariate fit, the event: ``"b"``, ``"a & ~b"`` or ``"b | a"``.
    draws
        How many draws of the uncertainty make up each area's distribution.
    seed
        An area's draws depend on the seed, and not on which other areas are simulated with it.
    area_sd
        For a fit with no group term for the areas: the standard deviation between areas that
        demographics leave unexplained, in log-odds.

    Examples
    --------
    >>> import survey_stats as ss
    >>> example = ss.examples.preparedness()
    >>> fit = ss.logit("prepared ~ experience + income", example.survey)
    >>> counties = ss.Population.from_margins(example.margins, area="fips", total="adults")
    >>> estimates = simulate(fit, counties.where(state="Florida"), area_sd=0.4, seed=1)
    >>> estimates["Miami-Dade County"].shape
    (1000,)
    """
    if not isinstance(fit, Fit) or not isinstance(population, Population):
        raise OptionError("simulate takes a fit from this package, then an ss.Population.")
    limits.check_count("draws", draws, least=2)
    limits.DRAWS.check(draws, "This simulation")
    limits.STORED.check(draws * len(population), "This simulation", "Ask for fewer draws or areas.")
    supply = line_up(fit.variables, fit.groups, fit.place_groups(outcome), population, area_sd)
    predictor = fit.predictor(fit.uncertainty.draws(draws, seed), seed, outcome)
    assumed = _assumed_effects(population, area_sd, draws, seed) if area_sd else None
    form = predictor.additive(set(supply.areas.columns))
    # A shift in log-odds cannot be added to a probit's own shift.
    if form is None or (form.link.name != LOGIT.name and assumed is not None and form.area_shift):
        shares = _general(predictor, supply, assumed, draws)
    else:
        shares = _additive(form, supply, assumed, draws)
    caveats = dict.fromkeys([*fit.caveats, *Provenance(simulated=population.simulated).caveats])
    if subpop := fit.sample.sampling.subpop:
        caveats[f"The model was fitted only to respondents with {subpop}."] = None
    return Estimates(
        population,
        fit.event(outcome),
        tuple(caveats),
        area_sd,
        supply.unmatched,
        shares.clip(0, 1),
        supply.respondents,
    )
