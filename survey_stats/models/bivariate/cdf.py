"""The bivariate normal log-CDF and its derivatives, with relative accuracy in the tails.

In t = atanh(rho), Plackett's identity gives ∂Φ₂(h, k) / ∂t = f(t) / 2π, where

    f(t) = exp(−A e^(2t) − B e^(−2t) − C) / cosh t,
    A = (h − k)² / 8,   B = (h + k)² / 8,   C = (h² + k²) / 4.

The bulk integrates f from t = 0, where Φ₂ is Φ(h) Φ(k), on nodes that all rows share. That sum
cancels when Φ₂ is small. Such rows integrate from t = −∞ instead, where every term is positive.
"""

import math

import numba
import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.models.normal import LOG_ROOT_2PI, log_cdf_and_hazard

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")

_SMALLEST_IN_BULK = 1e-4
_MOST_NODES = 128
_LOG_2PI = 2 * LOG_ROOT_2PI


def _gauss_legendre_table() -> Floats:
    """Row n / 4 holds the nodes and weights of the n-point rule on (0, 1)."""
    table = np.zeros((_MOST_NODES // 4 + 1, 2, _MOST_NODES))
    for count in (4, 8, 12, 16, 20, 24, 32, 48, 64, 96, 128):
        nodes, weights = np.polynomial.legendre.leggauss(count)
        table[count // 4, :, :count] = (nodes + 1) / 2, weights / 2
    return table


_RULES = _gauss_legendre_table()
_TAYLOR = tuple(1 / math.factorial(power) for power in range(15, -1, -1))


@_compiled
def quadrature(t: float) -> Floats:
    """The bulk's rule for one correlation: rows of e^(2s), e^(−2s) and weight / (2π cosh s).

    f is bounded within π/4 of the real axis whatever h and k are, which sets the number of nodes
    for an absolute error near 1e-15. A rule of no nodes sends every row down the careful path.
    """
    needed = 16 / math.asinh(math.pi / (2 * abs(t))) if abs(t) > 1e-3 else 4.0
    if not needed <= _MOST_NODES:
        return np.empty((3, 0))
    row = math.ceil(needed / 4)
    while _RULES[row, 1, 0] == 0:
        row += 1
    rule = np.empty((3, 4 * row))
    for i in range(4 * row):
        s = t * _RULES[row, 0, i]
        rule[0, i], rule[1, i] = math.exp(2 * s), math.exp(-2 * s)
        rule[2, i] = t * _RULES[row, 1, i] / (2 * math.pi * math.cosh(s))
    return rule


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _bulk_integral(a: float, b: float, c: float, rule: Floats) -> float:
    """Σ weight × exp(−a e^(2s) − b e^(−2s) − c).

    The library's exp does not vectorise. This one is a Taylor series at x / 32, squared five
    times: its absolute error is below 4e-15 for x ≤ 0, which is all that the bulk asks.
    """
    total = 0.0
    for i in range(rule.shape[1]):
        x = max(-a * rule[0, i] - b * rule[1, i] - c, -40.0) / 32
        value = 0.0
        for coefficient in _TAYLOR:
            value = value * x + coefficient
        for _ in range(5):
            value *= value
        total += rule[2, i] * value
    return total


@_compiled
def _log_tail_integral(a: float, b: float, t: float) -> float:
    """log ∫ exp(−a e^(2s) − b e^(−2s)) / cosh s, from −∞ to t.

    The integrand is log-concave. Panels go outward from its peak, each as wide as the local
    slope and curvature allow, until it has fallen by e^−38.
    """
    low, peak = min(t, 0.0) - 40, t
    if b * math.exp(-2 * t) - a * math.exp(2 * t) < math.tanh(t) / 2:
        for _ in range(50):
            middle = (low + peak) / 2
            if b * math.exp(-2 * middle) - a * math.exp(2 * middle) < math.tanh(middle) / 2:
                peak = middle
            else:
                low = middle
    a, b = a * math.exp(2 * peak), b * math.exp(-2 * peak)
    total = 0.0
    for direction, room in ((-1.0, math.inf), (1.0, t - peak)):
        gone = fall = 0.0
        while gone < room and fall > -38:
            up, down = a * math.exp(2 * direction * gone), b * math.exp(-2 * direction * gone)
            width = min(1 / (1 + abs(up - down) / 4 + math.sqrt(up + down)), room - gone)
            for i in range(12):
                s = direction * (gone + width * _RULES[3, 0, i])
                fall = -a * math.expm1(2 * s) - b * math.expm1(-2 * s)
                total += width * _RULES[3, 1, i] * math.exp(fall) / math.cosh(peak + s)
            fall += math.log(math.cosh(peak) / math.cosh(peak + direction * (gone + width)))
            gone += width
    return math.log(total) - a - b


@_compiled
def _careful(h: float, k: float, t: float) -> float:
    if math.isnan(h + k) or not abs(t) < 100:
        return math.nan
    h, k = min(max(h, -1e6), 1e6), min(max(k, -1e6), 1e6)  # Beyond this the peak cannot be found.
    c = (h * h + k * k) / 4
    rest = _log_tail_integral((h - k) ** 2 / 8, (h + k) ** 2 / 8, t) - c - _LOG_2PI
    if h + k <= 0:
        return rest
    # At rho = −1 the probability is that of the interval (−k, h).
    upper, lower = log_cdf_and_hazard(min(h, k))[0], log_cdf_and_hazard(-max(h, k))[0]
    return np.logaddexp(upper + math.log(-math.expm1(min(lower - upper, 0.0))), rest)


@numba.njit(inline="always")
def _normal_cdf(x: float) -> float:
    return 0.5 * math.erfc(-x * math.sqrt(0.5))


@numba.njit(inline="always")
def _bulk(h: float, k: float, sign: float, rule: Floats) -> float:
    """Φ₂ at correlation sign × rho, to an absolute 1e-14; 0 where there is no rule."""
    if rule.shape[1] == 0:
        return 0.0
    a, b = (h - sign * k) ** 2 / 8, (h + sign * k) ** 2 / 8
    return _normal_cdf(h) * _normal_cdf(k) + sign * _bulk_integral(a, b, (h * h + k * k) / 4, rule)


@numba.njit(inline="always")
def score(
    h: float, k: float, sign: float, t: float, cosh: float, sinh: float, rule: Floats
) -> tuple[float, float, float, float]:
    """log Φ₂(h, k) at correlation tanh(sign × t), and its slopes in h, k and sign × t.

    The caller works out cosh t, sinh t and ``quadrature(t)`` once for all its rows.
    """
    v, w = k * cosh - sign * h * sinh, h * cosh - sign * k * sinh
    p = _bulk(h, k, sign, rule)
    if p > _SMALLEST_IN_BULK:
        scale = math.exp(-LOG_ROOT_2PI) / p
        at_h, at_k = scale * math.exp(-h * h / 2), scale * math.exp(-k * k / 2)
        in_t = at_h * math.exp(-v * v / 2 - LOG_ROOT_2PI) / cosh
        return math.log(p), at_h * _normal_cdf(v), at_k * _normal_cdf(w), in_t
    value = _careful(h, k, sign * t)
    in_h = math.exp(log_cdf_and_hazard(v)[0] - h * h / 2 - LOG_ROOT_2PI - value)
    in_k = math.exp(log_cdf_and_hazard(w)[0] - k * k / 2 - LOG_ROOT_2PI - value)
    return value, in_h, in_k, math.exp(-(h * h + v * v) / 2 - _LOG_2PI - value) / cosh


@numba.njit(inline="always")
def curvature(
    h: float, k: float, cosh: float, sinh: float, in_h: float, in_k: float, in_t: float
) -> tuple[float, float, float, float, float, float]:
    """Minus the second derivatives of log Φ₂, from its slopes: hh, hk, kk, ht, kt and tt."""
    v, w = k * cosh - h * sinh, h * cosh - k * sinh
    return (
        in_h * (h + in_h) + in_t * sinh * cosh,
        in_h * in_k - in_t * cosh * cosh,
        in_k * (k + in_k) + in_t * sinh * cosh,
        in_t * (in_h + w * cosh),
        in_t * (in_k + v * cosh),
        in_t * (in_t + sinh / cosh - v * w),
    )


@_compiled
def _log_cdf(h: Floats, k: Floats, sign: Floats, t: Floats) -> Floats:
    result = np.empty(h.shape)
    for d in range(len(t)):
        rule = quadrature(t[d])
        for i in range(len(sign)):
            p = _bulk(h[d, i], k[d, i], sign[i], rule)
            small = not p > _SMALLEST_IN_BULK
            result[d, i] = _careful(h[d, i], k[d, i], sign[i] * t[d]) if small else math.log(p)
    return np.minimum(result, 0)


def log_cdf(h: Floats, k: Floats, athrho: Floats, sign: Floats | float = 1.0) -> Floats:
    """log Φ₂(h, k), draws by rows, at correlation sign × tanh(athrho) for each draw's athrho.

    >>> zero = np.zeros((1, 1))
    >>> float(np.exp(log_cdf(zero, zero, np.arctanh([0.5])))[0, 0].round(12))  # 1/4 + 1/12
    0.333333333333
    """
    signs = np.full(h.shape[1], sign, dtype=np.float64)
    h, k, athrho = (np.array(x, dtype=np.float64, order="C") for x in (h, k, athrho))
    return np.asarray(_log_cdf(h, k, signs, athrho))
