"""The standard normal distribution, for compiled loops."""

import math

import numpy as np
from scipy import special

from survey_stats.core import vectorised
from survey_stats.core.compiled import inner_kernel, kernel

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


@kernel()
def log_cdf_and_hazard(x: float) -> tuple[float, float]:
    """log Φ(x) and φ(x) / Φ(x). Where erfc would underflow, Laplace's continued fraction."""
    if x > -30:
        cdf = 0.5 * math.erfc(-x / math.sqrt(2))
        return math.log(cdf), math.exp(-0.5 * x * x - LOG_ROOT_2PI) / cdf
    hazard = -x
    for k in range(8, 0, -1):
        hazard = k / hazard - x
    return -0.5 * x * x - LOG_ROOT_2PI - math.log(hazard), hazard


def _mills_series() -> np.ndarray:
    """Φ(−x) exp(x² / 2) as a polynomial in (x − 5) / (x + 5) for 0 ≤ x ≤ 9, highest power first."""

    def ratio(u: np.ndarray) -> np.ndarray:
        return special.erfcx(5 * (1 + u) / (1 - u) / math.sqrt(2)) / 2

    series = np.polynomial.Chebyshev.interpolate(ratio, 17, domain=[-1, 2 / 7])
    return np.array(series.convert(kind=np.polynomial.Polynomial).coef[::-1])


_mills = vectorised.polynomial(_mills_series())
MILLS_REACH = 9.0
_inlined = inner_kernel(fastmath={"contract"})


@_inlined
def vector_exp(x: float) -> float:
    """exp(x), or exp(−40) if that is larger, which keeps products clear of denormal numbers.

    Loops over this and `vector_cdf` vectorise, which those over the C library's functions do not.
    """
    return vectorised.exp(x if x > -40 else -40.0)


def _exp2_series() -> np.ndarray:
    """2^x as a polynomial for |x| ≤ 1/2, highest power first."""
    series = np.polynomial.Chebyshev.interpolate(np.exp2, 9, domain=[-0.5, 0.5])
    return np.array(series.convert(kind=np.polynomial.Polynomial).coef[::-1])


_exp2 = vectorised.polynomial(_exp2_series())
_ROUNDER = 1.5 * 2.0**52 + 1023
"""A sum with this is a whole number, whose last bits are a binary exponent as it is stored."""


@_inlined
def vector_exp2(x: float) -> float:
    """2^x for x from −60 to zero, to a relative 2e-14, in half the time of `vector_exp`."""
    x = x if x > -60 else -60.0
    rounded = x + _ROUNDER
    power_of_two = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    return power_of_two * _exp2(x - (rounded - _ROUNDER))


@_inlined
def mills_ratio(x: float) -> float:
    """Φ(−x) exp(x² / 2), for x from zero to `MILLS_REACH`. A larger x counts as that."""
    x = x if x < MILLS_REACH else MILLS_REACH
    return _mills((x - 5) / (x + 5))


@_inlined
def vector_cdf(x: float, bell: float) -> float:
    """Φ(x), to an absolute 1e-14, given bell = exp(−x² / 2)."""
    tail = mills_ratio(abs(x)) * bell
    return 1 - tail if x > 0 else tail
