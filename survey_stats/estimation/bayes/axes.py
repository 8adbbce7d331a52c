"""The sampler's axes, from the multilevel solver's normal approximation.

Sampling coefficients and group effects as they stand mixes badly: the intercept trades off
against the effects, and the effects' scale depends on their standard deviation. The sampler
instead moves in units of the approximation. That is an exact change of variables, so a poor
approximation costs time and never accuracy.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from survey_stats.core.arrays import Floats, Ints
from survey_stats.multilevel.solver import Conditional

_WEAK = 0.15
"""A level whose data are worth less than this share of its prior is not tied to basis weights."""


@dataclass(frozen=True, kw_only=True)
class Axes:
    """For standard normal z, the parameters are about as follows.

    Hyperparameters are hyper_centre + hyper_scale × z. Coefficients are centre + basis · (z ×
    √(noise + spread · sd²)). Each effect in turn is N(v (pull − coupling · before), v), where
    v = 1 / (information + 1 / sd²), and ``before`` is all that precedes it in ``order``.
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


def choose_axes(mode: Conditional, whiten: Floats) -> Axes:
    """For the columns x, from a solution for the columns x @ whiten."""
    p = len(whiten)
    basis, noise, spread = _coefficient_axes(mode)
    order, precision, coupling = _conditionals(mode, whiten)
    mean = np.append(whiten @ mode.mean[:p], mode.mean[order[p:]])
    return Axes(
        hyper_centre=mode.point,
        hyper_scale=np.diag(mode.information) ** -0.5,
        order=order,
        centre=mean[:p],
        basis=whiten @ basis,
        noise=noise,
        spread=spread,
        information=(precision - mode.prior_precision[order[p:]]).clip(0),
        pull=precision * mean[p:] + coupling @ mean,
        coupling=coupling,
    )
