"""The sampler's axes, from the multilevel solver's normal approximation.

Sampling coefficients and group effects as they stand mixes badly: the intercept trades off
against the effects, and the effects' scale depends on their standard deviation. The sampler
instead moves in units of the approximation. That is an exact change of variables, so a poor
approximation costs time and never accuracy.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from survey_stats.core.arrays import Floats, Ints
from survey_stats.multilevel.model import Multilevel
from survey_stats.multilevel.slope_term import SlopeTerm
from survey_stats.multilevel.solver import Conditional

_WEAK = 0.15
"""A level whose data are worth less than this share of its prior is not tied to basis weights."""


@dataclass(frozen=True, kw_only=True)
class Axes:
    """For standard normal z, the parameters are about as follows.

    Hyperparameters are hyper_centre + hyper_scale × z. Coefficients are centre + basis · (z ×
    √(noise + spread · sd²)). Each effect in turn is N(v (pull − coupling · before), v), where
    v = 1 / (information + 1 / sd²), and ``before`` is all that precedes it in ``order``. A
    level that has slopes takes all its effects at once, by the same rule in matrices.
    """

    hyper_centre: Floats
    hyper_scale: Floats
    order: Ints
    centre: Floats
    basis: Floats
    noise: Floats
    spread: Floats
    information: Floats
    pull: Floats
    coupling: sparse.csr_array
    level_information: Floats
    """For each effect of a level that has slopes, its row of that level's information."""


def _coefficient_axes(mode: Conditional) -> tuple[Floats, Floats, Floats]:
    """Axes that untangle the coefficients' variance, and how much of it each sd² brings."""
    model = mode.quadratic.model
    p = model.coefficients
    covariance = mode.factor.solve(np.eye(len(mode.mean), p))
    root = linalg.cholesky(covariance[:p], lower=True)
    standard = covariance[p:] * np.sqrt(mode.prior_precision[p:, None])
    loadings = linalg.solve_triangular(root, standard.T, lower=True)
    _, rotation = linalg.eigh(loadings @ loadings.T)
    shares = (rotation.T @ loadings) ** 2 @ (model.loadings * model.logged)
    noise = np.maximum(1 - shares.sum(axis=1), 1e-6)
    return root @ rotation, noise, shares / np.exp(2 * mode.point)


def _conditionals(mode: Conditional, whiten: Floats) -> tuple[Ints, Floats, sparse.csr_array]:
    """The order of the latent values; and each effect's precision and coupling, given the earlier.

    That order reverses the solver's elimination, so these are the rows of its Cholesky factor.
    """
    factor, p = mode.factor, len(whiten)
    schur = factor.root @ factor.root.T
    dense = linalg.cholesky(schur[::-1, ::-1])[::-1, ::-1]
    dense = (dense * np.diag(dense)[:, None])[p:]
    cross = (factor.cross * np.sqrt(factor.pivots)[:, None])[::-1]
    prior = mode.prior_precision[factor.sparse_rows][::-1]
    cross[factor.pivots[::-1] < (1 + _WEAK) * prior, p:] = 0
    to_dense = np.vstack([np.tril(dense, p - 1), cross])
    raw = np.linalg.solve(whiten.T, to_dense[:, :p].T).T
    # Rounding fills in what were exact zeros, and the kernel skips only exact ones.
    to_dense[:, :p] = np.where(np.abs(raw) < 1e-10 * np.abs(raw).max(axis=0, initial=0), 0, raw)
    count, (starts, rows, values) = len(factor.pivots), factor.lower
    upper = sparse.csr_array((values, rows, starts), (count, count))
    among_levels = (sparse.diags_array(factor.pivots) @ upper).tocsr()[::-1, ::-1]
    to_levels = sparse.vstack([sparse.csr_array((len(dense), count)), among_levels])
    return (
        np.append(factor.dense_rows, factor.sparse_rows[::-1]),
        np.append(np.diag(dense, p), factor.pivots[::-1]),
        sparse.hstack([sparse.csr_array(to_dense), to_levels], "csr"),
    )


def _levels_with_slopes(model: Multilevel) -> list[Ints]:
    """For each term with slopes, its effects' places in the latent vector, levels by columns."""
    return [
        start + np.arange(term.size).reshape(term.width, -1).T
        for term, start in zip(model.terms, model.starts, strict=False)
        if isinstance(term, SlopeTerm)
    ]


def _with_levels_together(mode: Conditional, terms: list[Ints]) -> Conditional:
    """Factored again, with each level's effects eliminated together and its last column first."""
    rows = np.sort(mode.factor.sparse_rows)
    turn = np.zeros(len(mode.mean), np.intp)
    turn[mode.factor.sparse_rows] = np.arange(len(rows))
    for levels in terms:
        turn[levels] = turn[levels].max(axis=1, keepdims=True)
    order = np.lexsort([-rows, turn[rows]])
    return replace(mode, factor=mode.quadratic.precision.factor(mode.prior_precision, order))


def _level_by_level(axes: Axes, precision: Floats, prior: Floats, terms: list[Ints]) -> Axes:
    """Join the conditionals of each level's effects into one.

    If T has their coupling to each other over their precisions D, and ones on its diagonal, then
    together they have precision T′ D T, and T′ times their pull and their coupling to the rest.
    """
    p, count = len(axes.centre), len(precision)
    terms = [np.argsort(axes.order)[levels] - p for levels in terms]
    level_of = np.arange(-p, count)
    for levels in terms:
        level_of[p + levels] = levels[:, :1]
    entries = axes.coupling.tocoo()
    row, column, value = entries.row, entries.col, entries.data
    own = level_of[p + row] == level_of[column]
    within = (value[own] / precision[row[own]], (row[own], column[own] - p))
    t = sparse.csr_array(within, (count, count)) + sparse.eye_array(count)
    to_rest = sparse.csr_array((value[~own], (row[~own], column[~own])), entries.shape)
    joint = (t.T @ sparse.diags_array(precision) @ t).tocsr()
    information = np.zeros((count, max(levels.shape[1] for levels in terms)))
    for levels in terms:
        width = levels.shape[1]
        rows, columns = levels.repeat(width, axis=1).ravel(), np.tile(levels, width).ravel()
        units = np.sqrt(prior[rows] * prior[columns]).reshape(-1, width, width)
        over_prior = joint[rows, columns].reshape(units.shape) / units - np.eye(width)
        sizes, vectors = np.linalg.eigh(over_prior)
        information[levels, :width] = units * (vectors * sizes.clip(0)[:, None] @ vectors.mT)
    return replace(
        axes,
        pull=t.T @ axes.pull,
        coupling=(t.T @ to_rest).tocsr(),
        level_information=information,
    )


def choose_axes(mode: Conditional, whiten: Floats) -> Axes:
    """For the columns x, from a solution for the columns x @ whiten."""
    p = len(whiten)
    if with_slopes := _levels_with_slopes(mode.quadratic.model):
        mode = _with_levels_together(mode, with_slopes)
    basis, noise, spread = _coefficient_axes(mode)
    order, precision, coupling = _conditionals(mode, whiten)
    mean = np.append(whiten @ mode.mean[:p], mode.mean[order[p:]])
    prior = mode.prior_precision[order[p:]]
    axes = Axes(
        hyper_centre=mode.point,
        hyper_scale=np.diag(mode.information) ** -0.5,
        order=order,
        centre=mean[:p],
        basis=whiten @ basis,
        noise=noise,
        spread=spread,
        information=(precision - prior).clip(0),
        pull=precision * mean[p:] + coupling @ mean,
        coupling=coupling,
        level_information=np.empty((len(precision), 0)),
    )
    return _level_by_level(axes, precision, prior, with_slopes) if with_slopes else axes
