"""The standard normal's log distribution function, for compiled loops."""

import math

import numba

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def log_cdf_and_hazard(x: float) -> tuple[float, float]:
    """log Φ(x) and φ(x) / Φ(x). Where erfc would underflow, Laplace's continued fraction."""
    if x > -30:
        cdf = 0.5 * math.erfc(-x / math.sqrt(2))
        return math.log(cdf), math.exp(-0.5 * x * x - LOG_ROOT_2PI) / cdf
    hazard = -x
    for k in range(8, 0, -1):
        hazard = k / hazard - x
    return -0.5 * x * x - LOG_ROOT_2PI - math.log(hazard), hazard
