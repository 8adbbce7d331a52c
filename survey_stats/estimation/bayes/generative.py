"""A posterior written out as a PyMC model, with the variables' names that ``idata`` has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from survey_stats.core.arrays import Floats
from survey_stats.estimation.bayes import generative_variables as variables
from survey_stats.estimation.bayes.family_distribution import from_likelihood
from survey_stats.estimation.bayes.generative_groups import RowEffects, row_effects
from survey_stats.estimation.bayes.inference_data import prefix_of
from survey_stats.estimation.bayes.posterior_model import PosteriorModel
from survey_stats.estimation.bayes.priors import typical_changes
from survey_stats.models.family import Ancillary
from survey_stats.models.quantities import FIRST, Index
from survey_stats.multilevel.priors import LKJ, Prior

_FIRST_STEP = 0.25
"""In log-odds, how far a typical change in one predictor moves the index as a chain starts."""


def _coefficients(model: PosteriorModel, k: int) -> Any:
    """An equation's, from an intercept at the predictors' means and the slopes."""
    spec, equation = model.spec, model.spec.equations[k]
    prefix, names = prefix_of(spec, equation), equation.model_matrix.names
    priors = [model.priors.coefficients[spec.prefix(equation) + name] for name in names]
    changes = typical_changes(model.prepared.matrices[k], spec.sample.unit_weights)
    units = _FIRST_STEP / spec.family.link.logit_units / changes
    first = 1 if equation.formula.intercept else 0
    if first:
        rescaled = variables.Rescaled(units[0])
        intercept = variables.unbounded(f"{prefix}intercept", priors[0], transform=rescaled)
    slopes = pt.zeros(0)
    if names[first:]:
        slopes = variables.unbounded(
            f"{prefix}slopes",
            priors[first:],
            dims=variables.dimension(f"{prefix}slope", names[first:]),
            transform=variables.Rescaled(units[first:]),
        )
    if not first:
        return slopes
    place = list(model.priors.coefficients).index(spec.prefix(equation) + names[0])
    means = model.priors.anchor[place, place + 1 : place + len(names)]
    return pt.concatenate([[intercept - (means * slopes).sum()], slopes])


def _cutpoints(model: PosteriorModel, slopes: Any) -> Any:
    """They are sampled at the predictors' means, where they hardly depend on the slopes."""
    ancillary, priors = model.spec.family.ancillary, model.priors
    names = [one.name for one in ancillary]
    means = np.average(model.prepared.matrices[0], axis=0, weights=model.spec.sample.unit_weights)
    typical_index = (means * slopes).sum()
    keywords: dict[str, Any] = {}
    if (is_at_zero := np.isin(names, list(priors.chosen))).any():
        keywords = {"shift": -typical_index * is_at_zero, "initval": [x.start for x in ancillary]}
    at_means = variables.unbounded(
        "cutpoints_at_means",
        [priors.coefficients[name] for name in names],
        dims=variables.dimension("cutpoint", names),
        transform=pm.distributions.transforms.ordered,
        **keywords,
    )
    # The transform orders them for pm.sample, but not for draws from the prior.
    return pm.Deterministic("cutpoints", pt.sort(at_means) + typical_index, dims="cutpoint")


def _ancillary(one: Ancillary, prior: Prior) -> Any:
    """PyTensor has its own form of the NumPy functions that transform one."""
    if prior.df == LKJ and one.transformed:
        rho = variables.correlation(one.transformed.name, prior.scale)
        return pm.Deterministic(one.name, pt.arctanh(pm.Deterministic(one.transformed.name, rho)))
    variable = variables.unbounded(one.name, prior)
    if one.transformed and (function := getattr(pt, one.transformed.function.__name__, None)):
        pm.Deterministic(one.transformed.name, function(variable))
    return variable


def _completed(x: Floats) -> Floats:
    """An unselected row may lack predictors, and yet be selected in a draw. It gets the means."""
    return np.where(np.isnan(x), np.nanmean(x, axis=0), x)


@dataclass(frozen=True, kw_only=True)
class _Indices:
    """Each index adds its data to the model when the family first asks for it."""

    model: PosteriorModel
    coefficients: Sequence[Any]
    groups: Sequence[RowEffects]
    ancillary: Any
    _known: dict[Index, Any] = field(default_factory=dict)

    def __call__(self, index: Index = FIRST) -> Any:
        if index not in self._known:
            self._known[index] = self._built(index)
        return self._known[index]

    def _built(self, index: Index) -> Any:
        spec, k = self.model.spec, index.equation
        equation = spec.equations[k]
        data = spec.sample.data.assign(**dict(index.given.values))
        prefix = prefix_of(spec, equation) if len(spec.texts) > 1 else ""
        suffix = "".join(f"_if_{name}_{value}" for name, value in index.given.values)
        columns = variables.dimension(f"{prefix}column", equation.model_matrix.names)
        x = variables.data(
            f"{prefix}x{suffix}", _completed(equation.model_matrix.build(data)), columns
        )
        total = pt.dot(x, self.coefficients[k]) + self.groups[k].intercepts
        for group, effects in self.groups[k].with_slopes:
            name = f"{prefix}{group.term.name}"
            varying = variables.dimension(f"{name}_column", group.varying)
            z = variables.data(f"{name}_x{suffix}", _completed(group.z(data)), varying)
            total += (z * effects).sum(axis=1)
        if equation.offset:
            total += variables.data(f"{prefix}offset{suffix}", equation.offset_in(data))
        return total


def _observe(indices: _Indices, weights: Floats) -> None:
    spec = indices.model.spec
    family = spec.family
    distribution = family.pymc_distribution(indices) or from_likelihood(family, indices)
    rows = indices().shape[0]
    if len(spec.y) == 1:
        is_whole = not (family.is_continuous or (spec.y % 1).any())
        y = variables.data("y", spec.y[0].astype(int if is_whole else float))
        outcomes = distribution("outcomes", observed=y, shape=(rows,), dims="row")
    else:
        y = variables.data("y", spec.y.T.copy(), variables.dimension("outcome", spec.outcomes))
        shape = (rows, len(spec.y))
        outcomes = distribution("outcomes", observed=y, shape=shape, dims=("row", "outcome"))
    if not np.allclose(weights, 1, rtol=0, atol=1e-12):
        pm.Potential("weighting", (variables.data("weights", weights) - 1) * pm.logp(outcomes, y))


def generative_model(model: PosteriorModel) -> pm.Model:
    """Its log density is that of ``model.target()``, after a change of variables."""
    spec, family = model.spec, model.spec.family
    equations = range(len(spec.equations))
    with pm.Model(coords={"row": range(spec.nobs)}, model=None) as found:
        coefficients = [_coefficients(model, k) for k in equations]
        if terms := list(spec.parameters.index[spec.of_kind("coefficient")]):
            beta = pt.concatenate(coefficients)
            beta = pm.Deterministic("beta", beta, dims=variables.dimension("term", terms))
            ends = np.cumsum([0, *(x.shape[1] for x in model.prepared.matrices)])
            coefficients = [beta[ends[k] : ends[k + 1]] for k in equations]
        if family.has_cutpoints:
            ancillary = _cutpoints(model, coefficients[0])
        else:
            own = [_ancillary(x, model.priors.coefficients[x.name]) for x in family.ancillary]
            ancillary = pt.stack(own) if own else pt.zeros(0)
        groups = [row_effects(model, k) for k in equations]
        indices = _Indices(
            model=model, coefficients=coefficients, groups=groups, ancillary=ancillary
        )
        _observe(indices, model.weights)
    return found
