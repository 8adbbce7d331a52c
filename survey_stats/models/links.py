"""The logit and probit links, accurate far into the tails."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from survey_stats.core.arrays import Floats


@dataclass(frozen=True)
class Link:
    """A symmetric distribution function F, so that P(y | index) = F(±index)."""

    name: str
    cdf: Callable[[Floats], Floats]
    log_cdf: Callable[[Floats], Floats]
    hazard: Callable[[Floats], Floats]
    """The derivative of log F."""
    slope: Callable[[Floats], Floats]
    """The derivative of log F′."""
    logit_units: float
    """About how many units of log-odds one unit of the index is worth."""

    def density(self, index: Floats) -> Floats:
        return self.hazard(index) * self.cdf(index)

    def information(self, index: Floats) -> Floats:
        """The expected information per row, F′² / (F (1 − F))."""
        return self.hazard(index) * self.hazard(-index)

    def derivatives(self, index: Floats, sign: Floats) -> tuple[Floats, Floats]:
        """The first derivative of log F(sign × index) in the index, and minus the second."""
        signed = sign * index
        hazard = self.hazard(signed)
        return sign * hazard, np.maximum(hazard * (hazard - self.slope(signed)), 0)


def _logistic_hazard(x: Floats) -> Floats:
    return special.expit(-x)


def _logistic_slope(x: Floats) -> Floats:
    return -np.tanh(x / 2)


def _normal_hazard(x: Floats) -> Floats:
    return np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2))


LOGIT = Link("logit", special.expit, special.log_expit, _logistic_hazard, _logistic_slope, 1.0)
PROBIT = Link("probit", special.ndtr, special.log_ndtr, _normal_hazard, np.negative, 1.6)
