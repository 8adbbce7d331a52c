"""The standard normal distribution, for compiled loops."""

import math

import numba
import numpy as np
from scipy import special

from survey_stats.core.compiled import kernel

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


_MILLS = _mills_series()
_TAYLOR = np.array([1 / math.factorial(power) for power in range(11, -1, -1)])


@numba.njit(inline="always")
def _polynomial(coefficients: np.ndarray, count: int, x: float) -> float:
    """Horner's rule on the odd and even powers side by side, which halves the wait."""
    odd, even = coefficients[0], coefficients[1]
    for j in range(1, count // 2):
        odd = odd * (x * x) + coefficients[2 * j]
        even = even * (x * x) + coefficients[2 * j + 1]
    return float(odd * x + even)


@numba.njit(inline="always")
def vector_exp(x: float) -> float:
    """exp(x) for x ≤ 0, to an absolute 1e-14: a Taylor series at x / 32, squared five times.

    Loops over this and `vector_cdf` vectorise, which those over the C library's functions do not.
    """
    x = (x if x > -40 else -40.0) / 32
    value = _polynomial(_TAYLOR, 12, x)
    for _ in range(5):
        value *= value
    return value


@numba.njit(inline="always")
def vector_cdf(x: float, bell: float) -> float:
    """Φ(x), to an absolute 1e-14, given bell = exp(−x² / 2)."""
    size = abs(x) if abs(x) < 9 else 9.0
    ratio = _polynomial(_MILLS, 18, (size - 5) / (size + 5))
    return 1 - ratio * bell if x > 0 else ratio * bell
