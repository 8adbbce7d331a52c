"""The change from the sampler's axes to the parameters, and the priors, with their gradients.

PyTensor takes tens of seconds to compile this graph for each new model. These kernels are
compiled once and cached; the tests hold them equal to the same model in ``generative.py``.

A point is one z for each hyperparameter, each coefficient and each effect. After `expand`, a
family replaces the indices by its log likelihood's slopes in them, and `complete` does the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from survey_stats.core import vectorised
from survey_stats.core.arrays import Floats
from survey_stats.core.compiled import inner_kernel, kernel
from survey_stats.estimation.bayes import compact_design, slope_density
from survey_stats.estimation.bayes.posterior_arrays import (
    CoefficientArrays,
    EffectArrays,
    Posterior,
)
from survey_stats.estimation.bayes.products import (
    add_band,
    add_band_dots,
    add_bands,
    band_dot,
    dot,
    substitute,
    substitute_back,
)
from survey_stats.estimation.bayes.slope_density import Slopes
from survey_stats.multilevel.prior_densities import log_hyperprior, log_prior

_compiled = kernel(fastmath={"contract"}, inline=True)
_inner = inner_kernel(fastmath={"contract"})


class Expanded(NamedTuple):
    """What a point stands for."""

    hyper: Floats
    theta: Floats
    """The value of each of the design's columns."""
    indices: Floats
    """Each equation's index in turn, and then each ancillary parameter. More follows them."""
    scale: Floats
    """What each coefficient's and each effect's z is multiplied by."""
    standard: Floats
    """That product, for the coefficients."""
    precision: Floats
    """Of each effect's prior."""
    variance: Floats
    """Of each effect, given all before it."""
    values: Floats
    """``hyper`` and then ``theta``, which are views of it."""


@_inner
def _softplus(x: float) -> float:
    """log(1 + exp(x))."""
    return (x if x > 0 else 0.0) + math.log1p(math.exp(-abs(x)))


@_inner
def _order(coefficients: Floats, gap_scales: Floats) -> None:
    """Make the last coefficients increase."""
    first = len(coefficients) - len(gap_scales)
    below = coefficients[first - 1]
    for k in range(len(gap_scales)):
        raw = coefficients[first + k]
        gap = gap_scales[k] * _softplus((raw - below) / gap_scales[k])
        coefficients[first + k] = coefficients[first + k - 1] + gap
        below = raw


@_inner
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


@_inner
def _place_coefficients(m: CoefficientArrays, z: Floats, found: Expanded) -> None:
    hyper, theta, _, scale, standard, _, _, _ = found
    for j in range(len(z)):
        scale[j] = m.noise[j]
    for k in range(len(hyper)):
        add_band(m.spread, k, math.exp(2 * hyper[k]), scale)
    for j in range(len(z)):
        scale[j] = math.sqrt(scale[j])
        standard[j] = scale[j] * z[j]
        theta[j] = m.centre[j]
    add_band_dots(m.basis, standard, theta)
    _order(theta[: len(z)], m.gap_scales)


@_inner
def _place_effects(
    m: EffectArrays, slopes: Slopes | None, z: Floats, found: Expanded, pulls: Floats
) -> None:
    """``pulls`` is room for the weights' pull on each tied effect, and starts as zeros."""
    hyper, theta, _, scales, standard, precision, variance, _ = found
    u, scale = theta[len(standard) :], scales[len(standard) :]
    for j in range(len(z)):
        precision[j] = m.log_sd[j]
        u[j] = m.pull[j]
    add_bands(m.loadings, hyper, precision)
    add_bands(m.from_coefficients, standard, u)
    for j in range(len(z)):
        precision[j] = m.is_single[j] * vectorised.exp(-2 * precision[j])
        variance[j] = 1 / (m.information[j] + precision[j])
        scale[j] = m.is_single[j] * math.sqrt(variance[j])
        u[j] = variance[j] * u[j] + scale[j] * z[j]
    for k in range(len(pulls)):
        u[m.tied[k]] += variance[m.tied[k]] * pulls[k]
        if k < len(m.from_weights.spans):
            add_band(m.from_weights, k, u[k], pulls)
    done = 0
    if slopes is not None:
        done = slope_density.expand_levels(slopes, m.from_levels, z, hyper, variance, u)
    substitute(m.from_levels, done, len(m.from_levels.values), variance, u)
    add_bands(m.functions, u, u[len(z) :])


@_compiled
def expand(m: Posterior, point: Floats) -> Expanded:
    count, p = len(m.hyper_centre), len(m.coefficients.centre)
    effects = len(point) - count - p
    values = np.zeros(count + m.columns)
    found = Expanded(
        values[:count],
        values[count:],
        np.empty(len(m.x.offset)),
        np.empty(p + effects),
        np.empty(p),
        np.empty(effects),
        np.empty(effects),
        values,
    )
    for k in range(count):
        found.hyper[k] = m.hyper_centre[k] + m.hyper_scale[k] * point[k]
    _place_coefficients(m.coefficients, point[count : count + p], found)
    _place_effects(m.effects, m.slopes, point[count + p :], found, np.zeros(len(m.effects.tied)))
    compact_design.multiply(m.x, found.theta, found.indices)
    return found


@_inner
def _complete_effects(
    m: EffectArrays,
    slopes: Slopes | None,
    z: Floats,
    found: Expanded,
    adjoint: Floats,
    in_z: Floats,
    in_standard: Floats,
    in_hyper: Floats,
    room: Floats,
) -> float:
    """The effects' log prior and log |Jacobian|. Their gradient goes back as far as it can."""
    hyper, theta, _, scales, standard, precision, variance, _ = found
    u, scale = theta[len(standard) :], scales[len(standard) :]
    add_band_dots(m.functions, adjoint[len(z) :], adjoint)
    for j in range(len(z)):
        adjoint[j] -= u[j] * precision[j]
        room[j] = vectorised.log(variance[j] * precision[j]) - u[j] * u[j] * precision[j]
    total = dot(m.is_single, room) / 2

    left = len(m.from_levels.values)
    if slopes is not None:
        value, left = slope_density.complete_levels(
            slopes, m.from_levels, z, hyper, variance, u, adjoint, in_z, in_hyper
        )
        total += value
    substitute_back(m.from_levels, 0, left, variance, adjoint)
    for k in range(len(m.tied) - 1, -1, -1):
        if k < len(m.from_weights.spans):
            adjoint[k] += band_dot(m.from_weights, k, room)
        room[k] = variance[m.tied[k]] * adjoint[m.tied[k]]

    in_log_sd = room
    for j in range(len(z)):
        slope = adjoint[j]
        in_z[j] += slope * scale[j]
        through_axes = variance[j] * (1 + slope * (2 * u[j] - scale[j] * z[j]))
        in_log_sd[j] = precision[j] * (u[j] * u[j] + through_axes) - 1
        adjoint[j] = slope * variance[j]
    add_band_dots(m.loadings, in_log_sd, in_hyper)
    add_band_dots(m.from_coefficients, adjoint, in_standard)
    return total


@_inner
def _complete_coefficients(
    m: CoefficientArrays,
    z: Floats,
    found: Expanded,
    adjoint: Floats,
    in_z: Floats,
    in_hyper: Floats,
) -> float:
    """The same for the coefficients. ``in_z`` comes in as the gradient in their scaled z."""
    hyper, theta, _, scale, _, _, _, _ = found
    total = 0.0
    for i in range(len(z)):
        value, slope = log_prior(band_dot(m.anchor, i, theta), m.priors[i])
        total += value + math.log(scale[i])
        add_band(m.anchor, i, slope, adjoint)
    total += _through_order(theta[: len(z)], m.gap_scales, adjoint)
    add_bands(m.basis, adjoint, in_z)
    for j in range(len(z)):
        adjoint[j] = (in_z[j] * z[j] + 1 / scale[j]) / scale[j]
        in_z[j] *= scale[j]
    for k in range(len(hyper)):
        in_hyper[k] += math.exp(2 * hyper[k]) * band_dot(m.spread, k, adjoint)
    return total


@_compiled
def complete(m: Posterior, point: Floats, found: Expanded, total: float) -> tuple[float, Floats]:
    """Add the priors and log |Jacobian| to a log likelihood, and carry its gradient to the point.

    ``found.indices`` now holds the log likelihood's slopes in the indices.
    """
    count, p = len(m.hyper_centre), len(m.coefficients.centre)
    adjoint, gradient = np.zeros(m.columns), np.zeros(len(point))
    compact_design.add_transposed(m.x, found.indices, adjoint)
    value, in_hyper = log_hyperprior(found.hyper, m.hyperpriors, m.logged)
    z, in_z = point[count:], gradient[count:]
    room = np.empty(len(z) - p)
    total += value + _complete_effects(
        m.effects, m.slopes, z[p:], found, adjoint[p:], in_z[p:], in_z, in_hyper, room
    )
    total += _complete_coefficients(m.coefficients, z[:p], found, adjoint, in_z, in_hyper)
    for k in range(count):
        gradient[k] = in_hyper[k] * m.hyper_scale[k]
    return total, gradient
