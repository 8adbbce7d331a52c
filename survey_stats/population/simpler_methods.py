"""The simpler methods that a validation sets beside the model."""

import numpy as np

from survey_stats.core import frames
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.families import registry
from survey_stats.geography.territory import CodeIndex
from survey_stats.multilevel.model import indicators
from survey_stats.population.direct import Respondents
from survey_stats.population.monte_carlo import monte_carlo
from survey_stats.population.plan import SimulationPlan

_REPLICATES = 200


def county_paper(plan: SimulationPlan, seed: int) -> Floats:
    """Jiang and others' method, areas by draws, on a plain model of the plan's variables.

    That is a logit, whose probabilities are not cut; or for a mean, a linear regression.
    """
    spec = plan.spec
    population = plan.population
    not_personal = (*population.areas, plan.places.terms.time)
    names = [
        name
        for name in spec.variables
        if name in population.variables or name not in not_personal
        if name not in plan.exposure.at
    ]
    data = spec.sample.data[names].assign(
        _outcome=plan.exposure.observed, _weight=spec.sample.weights
    )
    terms = [f"as.numeric(`{x}`)" if spec.variables[x].span else f"`{x}`" for x in names]
    formula = f"`_outcome` ~ {' + '.join(terms) or 1}"
    if plan.quantity.unit.is_share:
        plain = registry.function("logit")(formula, data, weights="_weight", penalty="firth")
    else:
        plain = registry.function("linear")(formula, data, weights="_weight")
    lacking = [name for name in names if name not in population.variables]
    found = monte_carlo(
        plain, population, cut=None, replicates=_REPLICATES, seed=seed, modelled=lacking
    )
    return np.asarray(found.replicates.to_numpy().T)


def _plain_means(respondents: Respondents, kept: Mask, unit: Ints, count: int) -> Floats:
    """Each unit's weighted mean among the kept respondents; the overall mean where it has none."""
    weights = np.where(kept & ~np.isnan(respondents.y), respondents.sample.unit_weights, 0)
    y = np.nan_to_num(respondents.y)
    members = indicators(unit, count)
    totals = weights @ members
    means = (weights * y) @ members / np.maximum(totals, 1e-300)
    return np.where(totals > 0, means, np.average(y, weights=weights))


def overall_mean(respondents: Respondents, kept: Mask) -> float:
    return float(_plain_means(respondents, kept, np.zeros(len(kept), int), 1)[0])


def regional_means(respondents: Respondents, kept: Mask, level: str) -> Floats:
    """For each area of the universe, the mean of its state or other upper level."""
    population = respondents.places.population
    units = frames.as_answers(population.universe[level])
    index = CodeIndex(units.categories, population.territory.atlas)
    unit_of_row = index.of_rows(respondents.region_of_row(level))
    # The extra unit has no respondents, and is for the areas whose own is missing.
    return _plain_means(respondents, kept, unit_of_row, len(units.categories) + 1)[units.codes]
