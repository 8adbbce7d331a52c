"""The change from the sampler's axes to the parameters, and the priors, with their gradients.

PyTensor takes tens of seconds to compile this graph for each new model. These kernels are
compiled once and cached; the tests hold them equal to the same model in ``generative.py``.

A point is one z for each hyperparameter, each coefficient and each effect.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse

from survey_stats.core.arrays import Floats
from survey_stats.core.compiled import kernel
from survey_stats.estimation.bayes.axes import Axes
from survey_stats.estimation.bayes.priors import Priors
from survey_stats.estimation.bayes.slope_density import (
    Slopes,
    add_hyper_gradient,
    complete_level,
    covariances,
    expand_level,
)
from survey_stats.estimation.bayes.target import bound
from survey_stats.multilevel.model import Multilevel
from survey_stats.multilevel.prior_densities import log_hyperprior, log_prior
from survey_stats.multilevel.priors import as_array

_compiled = kernel()


class SparseRows(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: Floats

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "SparseRows":
        # Unsigned indices spare the loops a test for negative ones.
        return cls(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data)


class Posterior(NamedTuple):
    """Everything that the kernels read. `Axes` explains most of the fields.

    The design's columns are the coefficients, the effects in the axes' order, and then the levels
    of the terms that have a basis. Those terms' effects come first among the effects.
    """

    x: SparseRows
    functions: Floats
    """The basis functions, levels by effects."""
    hyper_centre: Floats
    hyper_scale: Floats
    hyperpriors: Floats
    logged: np.ndarray
    log_sd: Floats
    loadings: SparseRows
    centre: Floats
    basis: Floats
    noise: Floats
    spread: Floats
    information: Floats
    pull: Floats
    coupling: SparseRows
    slopes: Slopes
    anchor: Floats
    coefficient_priors: Floats
    gap_scales: Floats
    """For the gap below each cutpoint but the first, about its posterior standard deviation.

    A gap is scale × softplus(raw gap / scale), which is nearly the raw one unless that nears zero.
    """

    @classmethod
    def of(cls, model: Multilevel, axes: Axes, priors: Priors, *, cutpoints: int) -> "Posterior":
        p, (members, functions) = model.coefficients, model.dense_design
        weights = sparse.csr_array((model.x.shape[0], functions.shape[1] - p))
        of_levels = np.cumsum(~model.dense)[axes.order[functions.shape[1] :]] - 1
        x = [model.x, weights, model.sparse_design[:, of_levels], members[:, p:]]
        effects, contiguous = axes.order[p:] - p, np.ascontiguousarray
        return cls(
            x=SparseRows.of(sparse.hstack(x, "csr")),
            functions=contiguous(functions[p:, p:]),
            hyper_centre=axes.hyper_centre,
            hyper_scale=axes.hyper_scale,
            hyperpriors=model.hyperpriors,
            logged=model.logged,
            log_sd=model.base_log_sd[effects],
            loadings=SparseRows.of(sparse.csr_array(model.loadings[effects])),
            centre=contiguous(axes.centre),
            basis=contiguous(axes.basis),
            noise=axes.noise,
            spread=contiguous(axes.spread),
            information=axes.information,
            pull=axes.pull,
            coupling=SparseRows.of(axes.coupling),
            slopes=Slopes.of(model, axes),
            anchor=priors.anchor,
            coefficient_priors=as_array(priors.coefficients.values()),
            gap_scales=np.linalg.norm(np.diff(axes.basis[p - cutpoints :], axis=0), axis=1),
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


@kernel(fastmath={"reassoc", "contract"})
def _apply(functions: Floats, weights: Floats, levels: Floats, backwards: bool) -> None:
    """levels = functions · weights or, backwards, weights += functions′ · levels."""
    for i in range(len(levels)):
        row, total = functions[i], 0.0
        if backwards:
            for j in range(len(weights)):
                weights[j] += levels[i] * row[j]
        else:
            for j in range(len(weights)):
                total += row[j] * weights[j]
            levels[i] = total


@_compiled
def _order(coefficients: Floats, gap_scales: Floats) -> None:
    """Make the last coefficients increase."""
    first = len(coefficients) - len(gap_scales)
    below = coefficients[first - 1]
    for k, scale in enumerate(gap_scales):
        raw = coefficients[first + k]
        gap = scale * np.logaddexp(0.0, (raw - below) / scale)
        coefficients[first + k] = coefficients[first + k - 1] + gap
        below = raw


@_compiled
def _through_order(coefficients: Floats, gap_scales: Floats, adjoint: Floats) -> float:
    """The log Jacobian of `_order`. The gradient is carried back through both, in place."""
    first = len(coefficients) - len(gap_scales)
    log_jacobian = in_gap = in_next_raw_gap = 0.0
    for k in range(len(gap_scales) - 1, -1, -1):
        i = first + k
        in_gap += adjoint[i]
        slope = -math.expm1((coefficients[i - 1] - coefficients[i]) / gap_scales[k])
        log_jacobian += math.log(slope)
        in_raw_gap = in_gap * slope + (1 - slope) / gap_scales[k]
        adjoint[i] = in_raw_gap - in_next_raw_gap
        in_next_raw_gap = in_raw_gap
    adjoint[first - 1] += in_gap - in_next_raw_gap
    return log_jacobian


@_compiled
def expand(point: Floats, m: Posterior) -> tuple[Floats, Floats, Floats, Floats]:
    """The design's columns' values at a point, each z's scale, each sd, and the hyperparameters."""
    count, p = len(m.hyper_centre), len(m.centre)
    hyper, z = m.hyper_centre + m.hyper_scale * point[:count], point[count:]
    theta, scale = np.zeros(len(z) + len(m.functions)), np.empty(len(z))
    sd, variances = np.empty(len(m.pull)), np.exp(2 * hyper)
    for j in range(p):
        variance = m.noise[j]
        for k in range(count):
            variance += m.spread[j, k] * variances[k]
        scale[j] = math.sqrt(variance)
    for i in range(p):
        theta[i] = m.centre[i]
        for j in range(p):
            theta[i] += m.basis[i, j] * scale[j] * z[j]
    _order(theta[:p], m.gap_scales)
    slopes, widest = m.slopes, m.slopes.places.shape[1]
    found, room = covariances(hyper, slopes.places), np.empty((widest, widest))
    previous, own_sd = np.nan, np.nan
    for j in range(len(m.pull)):
        t, width = slopes.term_of[j], slopes.completes[j]
        if t >= 0:
            theta[p + j] = m.pull[j] - row_dot(m.coupling, j, theta)
            if width:
                first, end = p + j + 1 - width, p + j + 1
                information = slopes.information[first - p : end - p]
                expand_level(theta[first:end], z[first:end], information, found.precision[t], room)
            continue
        log_sd = m.log_sd[j] + row_dot(m.loadings, j, hyper)
        if log_sd != previous:
            previous, own_sd = log_sd, math.exp(log_sd)
        sd[j] = own_sd
        variance = 1 / (m.information[j] + 1 / sd[j] ** 2)
        scale[p + j] = math.sqrt(variance)
        mean = variance * (m.pull[j] - row_dot(m.coupling, j, theta))
        theta[p + j] = mean + scale[p + j] * z[p + j]
    _apply(m.functions, theta[p : p + m.functions.shape[1]], theta[len(z) :], False)
    return theta, scale, sd, hyper


@_compiled
def complete(
    point: Floats,
    m: Posterior,
    expanded: tuple[Floats, Floats, Floats, Floats],
    total: float,
    adjoint: Floats,
) -> tuple[float, Floats]:
    """Add the priors and log |Jacobian| to a log likelihood, and carry its gradient to the point.

    ``adjoint`` comes in as the log likelihood's gradient in the design's columns.
    """
    count, p = len(m.hyper_centre), len(m.centre)
    theta, scale, sd, hyper = expanded
    z, gradient = point[count:], np.zeros(len(point))
    _apply(m.functions, adjoint[p : p + m.functions.shape[1]], adjoint[len(z) :], True)
    value, hyper_gradient = log_hyperprior(hyper, m.hyperpriors, m.logged)
    total += value
    for i in range(p):
        anchored = 0.0
        for j in range(p):
            anchored += m.anchor[i, j] * theta[j]
        value, slope = log_prior(anchored, m.coefficient_priors[i])
        total += value
        for j in range(p):
            adjoint[j] += slope * m.anchor[i, j]
    slopes, shape = m.slopes, m.slopes.places.shape
    found, room = covariances(hyper, slopes.places), np.empty((3, shape[1], shape[2]))
    in_precision, levels, in_z = np.zeros(shape), np.zeros(shape[0]), gradient[count:]
    for j in range(len(m.pull) - 1, -1, -1):
        i = p + j
        t, width = slopes.term_of[j], slopes.completes[j]
        if t >= 0:
            if width:
                first, end = i + 1 - width, i + 1
                levels[t] += 1
                total += complete_level(
                    u=theta[first:end],
                    z=z[first:end],
                    information=slopes.information[j + 1 - width : j + 1],
                    precision=found.precision[t],
                    inverse_root=found.inverse_root[t],
                    adjoint=adjoint[first:end],
                    in_z=in_z[first:end],
                    in_precision=in_precision[t],
                    room=room,
                )
            row_add(m.coupling, j, -adjoint[i], adjoint)
            continue
        standard, kept = theta[i] / sd[j], (scale[i] / sd[j]) ** 2
        total += 0.5 * (math.log(kept) - standard**2)
        slope = adjoint[i] - standard / sd[j]
        gradient[count + i] = slope * scale[i]
        in_log_sd = standard**2 - 1 + kept * (1 + slope * (2 * theta[i] - scale[i] * z[i]))
        row_add(m.loadings, j, in_log_sd, hyper_gradient)
        row_add(m.coupling, j, -slope * scale[i] ** 2, adjoint)
    add_hyper_gradient(hyper, slopes.places, found, in_precision, levels, hyper_gradient)
    total += _through_order(theta[:p], m.gap_scales, adjoint)
    variances = np.exp(2 * hyper)
    for j in range(p):
        slope = 0.0
        for i in range(p):
            slope += m.basis[i, j] * adjoint[i]
        total += math.log(scale[j])
        gradient[count + j] = slope * scale[j]
        in_scale = (slope * z[j] + 1 / scale[j]) / scale[j]
        for k in range(count):
            hyper_gradient[k] += in_scale * m.spread[j, k] * variances[k]
    for k in range(count):
        gradient[k] = hyper_gradient[k] * m.hyper_scale[k]
    return total, gradient


def bound_completion(posterior: Posterior, centre: Floats) -> Callable[..., tuple[float, Floats]]:
    """`complete` for one posterior, compiled or loaded now, as `target.bound` does it."""
    expanded = bound(expand, posterior, centre)(centre)
    examples = (centre, posterior, expanded, 0.0, expanded[0])
    entry = complete.compile(tuple(map(numba.typeof, examples)))

    def completion(point: Floats, *found: object) -> tuple[float, Floats]:
        return entry(np.array(point, dtype=np.float64), posterior, *found)

    return completion
