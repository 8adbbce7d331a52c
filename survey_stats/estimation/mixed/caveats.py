"""What every output of a multilevel fit must say, where its figures may mislead."""

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.estimation.mixed import level_weights, search
from survey_stats.estimation.mixed.estimates import MixedEstimates, ParameterOrder
from survey_stats.estimation.mixed.model import MixedModel
from survey_stats.estimation.predictor import DrawnIndices
from survey_stats.models.regression import Regression

_LITTLE_INFORMATION = 3
"""In a typical group: that of 12 yes/no answers at even odds. Below it Laplace's method is off."""
_SMALL_SD = 0.3


def conditional_index(spec: Regression, modes: Floats) -> list[Floats]:
    """The fitted rows' indices, as the family takes them, with the effects at their modes."""
    parameters = np.where(spec.of_kind("sd"), 0, modes)[None]
    indices = DrawnIndices(spec=spec, parameters=parameters, seed=0, data=spec.sample.data)
    return [x[0] for x in indices.for_likelihood()]


def on_boundaries(spec: Regression, model: MixedModel, estimates: MixedEstimates) -> list[str]:
    names = spec.parameters.index
    places, found = ParameterOrder(spec, model), []
    for name in names[places.sd[estimates.centre[places.sd] == 0]]:
        found.append(f"{name} is estimated at zero: the groups differ no more than by chance.")
    hierarchy = model.hierarchy
    for group, own in zip(hierarchy.groups, hierarchy.columns, strict=True):
        varying = np.count_nonzero(estimates.centre[places.sd[own]])
        if np.count_nonzero(estimates.triangle[:, own].any(axis=0)) < varying:
            found.append(
                f"The effects of {group.term.name} are estimated to be perfectly correlated (a "
                "singular fit), so their intervals are too narrow. Fewer slopes, or "
                f"(x || {group.term.name}), may suit these rows."
            )
    return found


def on_accuracy(model: MixedModel, found: MixedEstimates) -> list[str]:
    if not found.is_settled:
        return [
            f"It was too costly to confirm that {found.nodes} quadrature points are enough. "
            "Compare a larger quadrature=, or the Bayesian fit (ss.bayes)."
        ]
    if found.nodes > 1 or model.family.is_normal:
        return []
    hierarchy = model.hierarchy
    small = [
        group.term.name
        for group, codes, own in zip(
            hierarchy.groups, hierarchy.codes, hierarchy.columns, strict=True
        )
        if np.median(np.bincount(codes, found.curvature)) < _LITTLE_INFORMATION * len(own)
        and np.linalg.norm(found.triangle[own]) > _SMALL_SD
    ]
    if not small:
        return []
    remedy = "Use the Bayesian fit (ss.bayes)."
    if search.affordable(model):
        remedy = "Leave quadrature= out."
    return [
        f"The groups of {small[0]} are small, so Laplace's method is biased: it usually "
        f"understates their variance and the coefficients' sizes. {remedy}"
    ]


def on_design(
    spec: Regression, model: MixedModel, estimates: MixedEstimates, group_weights: str | None
) -> list[str]:
    found = []
    sampling = spec.sample.sampling
    is_weighted_by_means = sampling.weights and not group_weights
    if not is_weighted_by_means and (not sampling.is_classical or sampling.vce):
        return []
    index = conditional_index(spec, estimates.modes)
    if is_weighted_by_means:
        residuals = spec.family.derivatives(spec.y, index).slopes[0]
        if level_weights.follow_outcome(spec.sample, model.hierarchy, residuals):
            found.append(
                "Within groups the weights are related to the outcome, so a group's mean "
                "weight may be too. That can bias the intercept and the variances. Give the "
                "groups' own weights in group_weights=, or a column of ones if all groups "
                "had the same chance."
            )
    elif reason := spec.family.why_robust(index):
        found.append(
            f"The standard errors may be wrong, because {reason}. These groups are crossed or "
            "too few, and so allow no robust ones."
        )
    return found
