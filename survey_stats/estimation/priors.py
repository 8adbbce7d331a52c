"""Prior distributions, and their log densities for compiled code."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numba
import numpy as np

from survey_stats.core.arrays import Floats

EXPONENTIAL, LKJ, LOG_NORMAL = 0.0, -1.0, -2.0
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@dataclass(frozen=True)
class Prior:
    """A Student t, which is normal when ``df`` is infinite and is folded on an sd.

    Three values of ``df`` stand for other families: `EXPONENTIAL`; `LOG_NORMAL`, whose centre is
    its median; and `LKJ`, the density (1 − rho²)^(scale − 1) carried over to athrho.
    """

    df: float
    centre: float
    scale: float

    @classmethod
    def normal(cls, mean: float, sd: float) -> "Prior":
        return cls(math.inf, mean, sd)

    def scaled(self, factor: float) -> "Prior":
        """The prior of the same quantity in other units."""
        scale = self.scale if self.df == LOG_NORMAL else self.scale * factor
        return Prior(self.df, self.centre * factor, scale)

    def __str__(self) -> str:
        if self.df == LKJ:
            return f"lkj({self.scale:g}) on rho"
        if self.df == EXPONENTIAL:
            return f"exponential({1 / self.scale:.3g})"
        if self.df == LOG_NORMAL:
            return f"lognormal({math.log(self.centre):.3g}, {self.scale:.3g})"
        shape = "normal(" if math.isinf(self.df) else f"student_t({self.df:g}, "
        return f"{shape}{self.centre:.3g}, {self.scale:.3g})"

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        if self.df == LKJ:
            return np.arctanh(2 * rng.beta(self.scale, self.scale, count) - 1).clip(-15, 15)
        if self.df == EXPONENTIAL:
            return rng.exponential(self.scale, count)
        if self.df == LOG_NORMAL:
            return rng.lognormal(math.log(self.centre), self.scale, count)
        noise = rng.normal(size=count) if math.isinf(self.df) else rng.standard_t(self.df, count)
        return self.centre + self.scale * noise


def as_array(priors: Iterable[Prior]) -> Floats:
    return np.array([[p.df, p.centre, p.scale] for p in priors], float).reshape(-1, 3)


@_compiled
def log_prior(x: float, prior: Floats) -> tuple[float, float]:
    """A prior's log density, up to a constant, and its derivative."""
    df, centre, scale = prior[0], prior[1], prior[2]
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
    total, gradient = 0.0, np.empty(len(point))
    for k in range(len(point)):
        if logged[k]:
            sd = math.exp(point[k])
            value, slope = log_prior(sd, priors[k])
            total += value + point[k]
            gradient[k] = slope * sd + 1
        else:
            value, gradient[k] = log_prior(point[k], priors[k])
            total += value
    return total, gradient
