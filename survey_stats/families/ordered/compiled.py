"""The compiled log posterior of an ordered logit or probit."""

import math

import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.compiled import kernel
from survey_stats.estimation.bayes.density import Posterior, complete, expand, row_add, row_dot
from survey_stats.estimation.bayes.sampler_rows import LogPosterior, SamplerRows
from survey_stats.estimation.bayes.target import bound
from survey_stats.models.links import PROBIT
from survey_stats.models.normal import log_cdf_and_hazard

_compiled = kernel()


@_compiled
def _log_cdf(x: float, probit: bool) -> tuple[float, float]:
    """log F(x) and its derivative."""
    if x == -math.inf:
        return x, 0.0
    if probit:
        return log_cdf_and_hazard(x)
    small = math.exp(-abs(x))
    return min(x, 0.0) - math.log(1 + small), (small if x > 0 else 1.0) / (1 + small)


@_compiled
def _log_between(low: float, high: float, probit: bool) -> tuple[float, float, float]:
    """log(F(high) − F(low)), and its slopes in low and in high."""
    is_turned = low + high > 0
    if is_turned:
        low, high = -high, -low
    log_low, hazard_low = _log_cdf(low, probit)
    log_high, hazard_high = _log_cdf(high, probit)
    left = -math.expm1(log_low - log_high)
    in_low, in_high = -hazard_low * (1 - left) / left, hazard_high / left
    if is_turned:
        in_low, in_high = -in_high, -in_low
    return log_high + math.log(left), in_low, in_high


@_compiled
def _log_posterior(
    point: Floats, data: tuple[Posterior, Ints, Floats, bool]
) -> tuple[float, Floats]:
    posterior, levels, weights, probit = data
    expanded = expand(point, posterior)
    theta = expanded[0]
    n, count = len(weights), len(posterior.gap_scales) + 1
    cutpoints, in_cutpoints = np.empty(count + 2), np.zeros(count + 2)
    cutpoints[0], cutpoints[-1] = -math.inf, math.inf
    for k in range(1, count + 1):
        cutpoints[k] = row_dot(posterior.x, k * n, theta)
    total = 0.0
    adjoint = np.zeros(len(theta))
    for i in range(n):
        k, index = levels[i], row_dot(posterior.x, i, theta)
        value, in_low, in_high = _log_between(
            cutpoints[k] - index, cutpoints[k + 1] - index, probit
        )
        total += weights[i] * value
        in_cutpoints[k] += weights[i] * in_low
        in_cutpoints[k + 1] += weights[i] * in_high
        row_add(posterior.x, i, -weights[i] * (in_low + in_high), adjoint)
    for k in range(1, count + 1):
        row_add(posterior.x, k * n, in_cutpoints[k], adjoint)
    return complete(point, posterior, expanded, total, adjoint)


class CompiledOrderedRows(SamplerRows):
    def log_posterior(self, posterior: Posterior, offset: Floats, centre: Floats) -> LogPosterior:
        is_probit = self.family.link.name == PROBIT.name
        data = (posterior, self.y[0].astype(np.intp), self.weights, is_probit)
        return bound(_log_posterior, data, centre)
