"""The sampler's log likelihood of an ordered logit or probit."""

import math

import numpy as np

from survey_stats.core import vectorised
from survey_stats.core.arrays import Floats
from survey_stats.core.compiled import kernel
from survey_stats.estimation.bayes.compiled_posterior import (
    CompiledRows,
    LikelihoodCall,
    likelihood_kernel,
)
from survey_stats.estimation.bayes.products import dot
from survey_stats.models.links import PROBIT
from survey_stats.models.normal import LOG_ROOT_2PI, log_cdf_and_hazard, vector_cdf, vector_exp

_compiled = kernel()

_SMALLEST_PLAIN = 1e-4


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


@kernel(fastmath={"contract"})
def _cdf_and_density(x: Floats, probit: bool) -> tuple[Floats, Floats]:
    """Each to an absolute 1e-14."""
    cdf, density = np.empty(len(x)), np.empty(len(x))
    if probit:
        for i in range(len(x)):
            bell = vector_exp(-x[i] * x[i] / 2)
            cdf[i] = vector_cdf(x[i], bell)
            density[i] = bell * math.exp(-LOG_ROOT_2PI)
    else:
        for i in range(len(x)):
            small = vector_exp(-abs(x[i]))
            large = 1 / (1 + small)
            cdf[i] = large if x[i] > 0 else small * large
            density[i] = small * large * large
    return cdf, density


@likelihood_kernel
def _log_likelihood(index: Floats, y: Floats, weights: Floats, constants: Floats) -> float:
    """A row's probability is a plain difference, unless that is so small that it loses digits.

    The constants are the number of cutpoints, and whether it is a probit.
    """
    n, count, probit = len(weights), int(constants[0]), constants[1] > 0
    cutpoints = index[n : n + count]
    low, high = np.empty(n), np.empty(n)
    for i in range(n):
        k = int(y[0, i])
        low[i] = cutpoints[k - 1] - index[i] if k > 0 else -math.inf
        high[i] = cutpoints[k] - index[i] if k < count else math.inf
    below, in_low = _cdf_and_density(low, probit)
    up_to, in_high = _cdf_and_density(high, probit)
    values = np.empty(n)
    for i in range(n):
        p = up_to[i] - below[i]
        values[i] = vectorised.log(p)
        in_low[i] *= -1 / p
        in_high[i] *= 1 / p
    in_cutpoints = np.zeros(count + 2)
    for i in range(n):
        if not up_to[i] - below[i] > _SMALLEST_PLAIN:
            values[i], in_low[i], in_high[i] = _log_between(low[i], high[i], probit)
        k = int(y[0, i])
        in_cutpoints[k] += weights[i] * in_low[i]
        in_cutpoints[k + 1] += weights[i] * in_high[i]
        index[i] = -weights[i] * (in_low[i] + in_high[i])
    for k in range(count):
        cutpoints[k] = in_cutpoints[k + 1]
    return dot(weights, values)


class CompiledOrderedRows(CompiledRows):
    def likelihood(self) -> LikelihoodCall:
        is_probit = self.family.link.name == PROBIT.name
        cutpoints = len(self.family.ancillary)
        return LikelihoodCall(_log_likelihood, self.y, constants=(cutpoints, is_probit))
