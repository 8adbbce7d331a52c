"""The sampler's log likelihoods of the families that are one file each."""

import math

import numpy as np
from scipy import special

from survey_stats.core import vectorised
from survey_stats.core.arrays import Floats
from survey_stats.estimation.bayes.compiled_posterior import (
    CompiledRows,
    LikelihoodCall,
    likelihood_kernel,
)
from survey_stats.estimation.bayes.products import dot
from survey_stats.models.normal import LOG_ROOT_2PI

_SMALL_HAZARD = 1e-3
"""Below this, 1 − exp(−hazard) loses more digits than its series does."""
_CERTAIN_HAZARD = 600.0


@likelihood_kernel
def _linear(index: Floats, y: Floats, weights: Floats, constants: Floats) -> float:
    """−Σ w ((y − index)² / (2 sigma²) + log sigma + log √(2π))."""
    residuals, total_weight = np.empty(len(weights)), constants[0]
    log_sigma = index[len(weights)]
    precision = math.exp(-2 * log_sigma)
    for i in range(len(weights)):
        residuals[i] = y[0, i] - index[i]
        index[i] = weights[i] * residuals[i] * precision
    squares = dot(residuals, index)
    index[len(weights)] = squares - total_weight
    return -squares / 2 - total_weight * (log_sigma + LOG_ROOT_2PI)


@likelihood_kernel
def _poisson(index: Floats, y: Floats, weights: Floats, constants: Floats) -> float:
    """Σ w (y × index − exp(index) − log y!). The constant is Σ w log y!."""
    values = np.empty(len(weights))
    for i in range(len(weights)):
        mean = vectorised.exp(index[i])
        values[i] = y[0, i] * index[i] - mean
        index[i] = weights[i] * (y[0, i] - mean)
    return dot(weights, values) - constants[0]


@likelihood_kernel
def _cloglog(index: Floats, y: Floats, weights: Floats, constants: Floats) -> float:
    """With the hazard h = exp(index), Σ w (y log(1 − exp(−h)) − (1 − y) h)."""
    values = np.empty(len(weights))
    for i in range(len(weights)):
        hazard = vectorised.exp(index[i])
        h = hazard if hazard < _CERTAIN_HAZARD else _CERTAIN_HAZARD
        survival = vectorised.exp(-h)
        value, slope = vectorised.log(1 - survival), h * survival / (1 - survival)
        if h < _SMALL_HAZARD:
            value, slope = index[i] - h / 2 + h * h / 24, 1 - h / 2 + h * h / 12
        values[i] = value if y[0, i] else -hazard
        index[i] = weights[i] * (slope if y[0, i] else -hazard)
    return dot(weights, values)


class CompiledCloglogRows(CompiledRows):
    def likelihood(self) -> LikelihoodCall:
        return LikelihoodCall(_cloglog, self.y)


class CompiledLinearRows(CompiledRows):
    def likelihood(self) -> LikelihoodCall:
        return LikelihoodCall(_linear, self.y, constants=(self.weights.sum(),))


class CompiledPoissonRows(CompiledRows):
    def likelihood(self) -> LikelihoodCall:
        log_factorials = float(self.weights @ special.gammaln(self.y[0] + 1))
        return LikelihoodCall(_poisson, self.y, constants=(log_factorials,))
