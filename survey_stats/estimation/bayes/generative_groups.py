"""An equation's group terms and cluster effects in the PyMC model that is being built.

Each effect is a standard normal ``z`` times its standard deviation.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from survey_stats.estimation.bayes import generative_variables as variables
from survey_stats.estimation.bayes.inference_data import pair_labels, prefix_of
from survey_stats.estimation.bayes.posterior_model import PosteriorModel
from survey_stats.multilevel.model import Hyperparameter, Term
from survey_stats.multilevel.slope_term import SlopeTerm
from survey_stats.multilevel.slopes import SlopeGroup


class RowEffects(NamedTuple):
    intercepts: Any
    """Each row's sum over the terms that have no slopes."""
    with_slopes: list[tuple[SlopeGroup, Any]]
    """The other terms, with their effects as rows by varying columns."""


def _hyperparameter(prefix: str, one: Hyperparameter) -> Any:
    """On the scale of a term's loadings, so a standard deviation comes as its log."""
    name = f"sd_{one.name.removeprefix('sd(')[:-1]}" if one.is_sd else one.name.replace(" ", "_")
    if one.is_sd:
        return pt.log(variables.deviation(prefix + name, one.prior))
    rescaled = variables.Rescaled(one.prior.scale)
    return variables.unbounded(prefix + name, one.prior, transform=rescaled)


def _levels(name: str, labels: Sequence[str], count: int) -> str:
    """A row of unknown level has a level to itself."""
    unknown = [f"unknown {j + 1}" for j in range(count - len(labels))]
    return variables.dimension(f"{name}_level", [*labels, *unknown])


def _intercepts(prefix: str, name: str, labels: Sequence[str], term: Term) -> Any:
    hyperparameters = pt.stack([_hyperparameter(prefix, one) for one in term.hyperparameters])
    sd = pt.exp(term.log_sd + pt.dot(term.loadings, hyperparameters))
    if term.basis is None:
        dim = _levels(name, labels, term.size)
    else:
        name = f"{name}_place"
        dim = variables.dimension(f"{name}_function", range(term.size))
    standard = pm.Normal(f"{prefix}z_{name}", dims=dim)
    effects = pm.Deterministic(f"{prefix}effect_{name}", sd * standard, dims=dim)
    if term.basis is not None:
        effects = pt.dot(term.basis, effects)
    return effects[variables.data(f"{name}_code", term.codes)]


def _correlation_root(prefix: str, group: SlopeGroup, term: SlopeTerm) -> Any:
    """Cholesky's factor of an LKJ matrix, from its independent partial correlations."""
    if not term.pairs:
        return pt.eye(term.width)
    name = f"{prefix}cor_{group.term.name}"
    pair = variables.dimension(f"{prefix}{group.term.name}_pair", pair_labels(group))
    shapes = np.array([one.prior.scale for one in term.hyperparameters[term.width :]])
    partial = variables.correlation(name, shapes, dims=pair)
    root, left = pt.zeros((term.width, term.width)), [pt.ones(())] * term.width
    for k, (a, b) in enumerate(term.pairs):
        root = pt.set_subtensor(root[b, a], left[b] * partial[k])
        left[b] = left[b] * pt.sqrt(1 - partial[k] ** 2)
    root += pt.eye(term.width) * pt.stack(left)
    pm.Deterministic(name, pt.stack([(root[a] * root[b]).sum() for a, b in term.pairs]), dims=pair)
    return root


def _slopes(prefix: str, group: SlopeGroup, labels: Sequence[str], term: SlopeTerm) -> Any:
    name = group.term.name
    varying = variables.dimension(f"{prefix}{name}_varying", group.varying)
    dims = (_levels(name, labels, term.size // term.width), varying)
    each = [
        variables.deviation(f"{prefix}sd_{name}_{column.replace('/', '_')}", one.prior)
        for column, one in zip(group.varying, term.hyperparameters, strict=False)
    ]
    sd = pm.Deterministic(f"{prefix}sd_{name}", pt.stack(each), dims=varying)
    standard = pm.Normal(f"{prefix}z_{name}", dims=dims)
    correlated = pt.dot(standard, _correlation_root(prefix, group, term).T)
    effects = pm.Deterministic(f"{prefix}effect_{name}", sd * correlated, dims=dims)
    return effects[variables.data(f"{name}_code", term.codes)]


def row_effects(model: PosteriorModel, k: int) -> RowEffects:
    """Of one equation."""
    equation = model.spec.equations[k]
    prefix, intercepts, with_slopes = prefix_of(model.spec, equation), [], []
    for group, terms in zip(equation.groups, model.terms[k], strict=False):
        labels = [":".join(level) for level in group.levels]
        if isinstance(group, SlopeGroup) and isinstance(terms[0], SlopeTerm):
            with_slopes.append((group, _slopes(prefix, group, labels, terms[0])))
        else:
            intercepts += [_intercepts(prefix, group.term.name, labels, term) for term in terms]
    if model.clusters is not None:
        [term] = model.terms[k][-1]
        intercepts.append(_intercepts(prefix, "cluster", [str(j) for j in range(term.size)], term))
    return RowEffects(sum(intercepts), with_slopes)
