"""The priors' log densities, compiled for the solver and the sampler."""

import math

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.core.compiled import kernel
from survey_stats.multilevel.priors import EXPONENTIAL, LKJ, LOG_NORMAL

_compiled = kernel()


@_compiled
def log_prior(x: float, prior: Floats) -> tuple[float, float]:
    """A prior's log density, up to a constant, and its derivative."""
    df = prior[0]
    centre = prior[1]
    scale = prior[2]
    if df == LOG_NORMAL:
        z = math.log(x / centre) / scale
        return -0.5 * z * z - math.log(x), -(z / scale + 1) / x
    z = (x - centre) / scale
    if df == EXPONENTIAL:
        return -z, -1 / scale
    if df == LKJ:
        return -2 * scale * math.log(math.cosh(x)), -2 * scale * math.tanh(x)
    if math.isinf(df):
        return -0.5 * z * z, -z / scale
    return -0.5 * (df + 1) * math.log1p(z * z / df), -(df + 1) * z / (df + z * z) / scale


@_compiled
def log_hyperprior(point: Floats, priors: Floats, logged: np.ndarray) -> tuple[float, Floats]:
    """The log density of hyperparameters and its gradient. Standard deviations come as logs."""
    total = 0.0
    gradient = np.empty(len(point))
    for k in range(len(point)):
        if logged[k]:
            sd = math.exp(point[k])
            value, slope = log_prior(sd, priors[k])
            total += value + point[k]
            gradient[k] = slope * sd + 1
        else:
            value, slope = log_prior(point[k], priors[k])
            total += value
            gradient[k] = slope
    return total, gradient
