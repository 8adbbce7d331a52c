"""The change from the sampler's axes to the parameters, and the priors, with their gradients.

PyTensor takes tens of seconds to compile this graph for each new model. These kernels are
compiled once and cached; the tests hold them equal to the same model written in plain PyMC.

A point is [log sd of each group term, one z per coefficient, one z per group effect].
"""

import math
from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse

from survey_stats.bayes.approximation import Axes, Indices
from survey_stats.bayes.priors import EXPONENTIAL, LKJ, Priors, as_array
from survey_stats.core.arrays import Floats, Ints

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


class SparseRows(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: Floats

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "SparseRows":
        # Unsigned indices spare the loops a test for negative ones.
        return cls(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data)


class Posterior(NamedTuple):
    """Everything that the kernels read. `Axes` and `GroupAxes` explain the fields."""

    design: SparseRows
    term_of: Ints
    centre: Floats
    basis: Floats
    noise: Floats
    spread: Floats
    information: Floats
    pull: Floats
    coupling: SparseRows
    anchor: Floats
    coefficient_priors: Floats
    sd_priors: Floats

    @classmethod
    def of(cls, indices: Indices, axes: Axes, priors: Priors) -> "Posterior":
        """The priors' deviations must be in the order of the indices' group terms."""
        design = sparse.hstack([indices.x, *indices.groups], "csr")
        couplings = [sparse.csr_array(group.coupling) for group in axes.groups]
        for coupling in couplings:
            coupling.resize(coupling.shape[0], design.shape[1])
        dense = np.ascontiguousarray
        return cls(
            SparseRows.of(design),
            np.repeat(np.arange(len(indices.groups)), np.array(indices.sizes, dtype=int)),
            dense(axes.centre),
            dense(axes.basis),
            axes.noise,
            dense(axes.spread),
            np.concatenate([[], *(group.information for group in axes.groups)]),
            np.concatenate([[], *(group.pull for group in axes.groups)]),
            SparseRows.of(
                sparse.vstack([sparse.csr_array((0, design.shape[1])), *couplings], "csr")
            ),
            priors.anchor,
            as_array(priors.coefficients),
            as_array(priors.deviations),
        )


@numba.njit(inline="always")
def row_dot(matrix: SparseRows, row: int, vector: Floats) -> float:
    total = 0.0
    for k in range(matrix.starts[row], matrix.starts[row + 1]):
        total += matrix.values[k] * vector[matrix.columns[k]]
    return total


@numba.njit(inline="always")
def row_add(matrix: SparseRows, row: int, factor: float, vector: Floats) -> None:
    for k in range(matrix.starts[row], matrix.starts[row + 1]):
        vector[matrix.columns[k]] += factor * matrix.values[k]


@_compiled
def _prior(x: float, prior: Floats) -> tuple[float, float]:
    """A prior's log density, up to a constant, and its derivative."""
    df, scale = prior[0], prior[2]
    z = (x - prior[1]) / scale
    if df == EXPONENTIAL:
        return -z, -1 / scale
    if df == LKJ:
        return -2 * scale * math.log(math.cosh(x)), -2 * scale * math.tanh(x)
    if math.isinf(df):
        return -0.5 * z * z, -z / scale
    return -0.5 * (df + 1) * math.log1p(z * z / df), -(df + 1) * z / (df + z * z) / scale


@_compiled
def expand(point: Floats, m: Posterior) -> tuple[Floats, Floats, Floats]:
    """The coefficients and effects at a point, the scale of each one's z, and the sds."""
    terms, p = len(m.sd_priors), len(m.centre)
    sd, z = np.exp(point[:terms]), point[terms:]
    theta, scale = np.zeros(len(z)), np.empty(len(z))
    for j in range(p):
        variance = m.noise[j]
        for k in range(terms):
            variance += m.spread[j, k] * sd[k] ** 2
        scale[j] = math.sqrt(variance)
    for i in range(p):
        theta[i] = m.centre[i]
        for j in range(p):
            theta[i] += m.basis[i, j] * scale[j] * z[j]
    for j in range(len(m.pull)):
        variance = 1 / (m.information[j] + 1 / sd[m.term_of[j]] ** 2)
        scale[p + j] = math.sqrt(variance)
        mean = variance * (m.pull[j] - row_dot(m.coupling, j, theta))
        theta[p + j] = mean + scale[p + j] * z[p + j]
    return theta, scale, sd


@_compiled
def complete(
    point: Floats,
    m: Posterior,
    expanded: tuple[Floats, Floats, Floats],
    total: float,
    adjoint: Floats,
) -> tuple[float, Floats]:
    """Add the priors and log |Jacobian| to a log likelihood, and carry its gradient to the point.

    ``adjoint`` comes in as the log likelihood's gradient in the coefficients and effects.
    """
    terms, p = len(m.sd_priors), len(m.centre)
    theta, scale, sd = expanded
    z, gradient = point[terms:], np.zeros(len(point))
    for k in range(terms):
        value, slope = _prior(sd[k], m.sd_priors[k])
        total += value + point[k]
        gradient[k] = slope * sd[k] + 1
    for i in range(p):
        anchored = 0.0
        for j in range(p):
            anchored += m.anchor[i, j] * theta[j]
        value, slope = _prior(anchored, m.coefficient_priors[i])
        total += value
        for j in range(p):
            adjoint[j] += slope * m.anchor[i, j]
    for j in range(len(m.pull) - 1, -1, -1):
        i, k = p + j, m.term_of[j]
        standard, kept = theta[i] / sd[k], (scale[i] / sd[k]) ** 2
        total += 0.5 * (math.log(kept) - standard**2)
        slope = adjoint[i] - standard / sd[k]
        gradient[terms + i] = slope * scale[i]
        gradient[k] += standard**2 - 1 + kept * (1 + slope * (2 * theta[i] - scale[i] * z[i]))
        row_add(m.coupling, j, -slope * scale[i] ** 2, adjoint)
    for j in range(p):
        slope = 0.0
        for i in range(p):
            slope += m.basis[i, j] * adjoint[i]
        total += math.log(scale[j])
        gradient[terms + j] = slope * scale[j]
        for k in range(terms):
            gradient[k] += (slope * z[j] + 1 / scale[j]) * m.spread[j, k] * sd[k] ** 2 / scale[j]
    return total, gradient
