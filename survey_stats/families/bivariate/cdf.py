"""The bivariate normal log-CDF and its derivatives, with relative accuracy in the tails.

In t = atanh(rho), Plackett's identity gives ∂Φ₂(h, k) / ∂t = f(t) / 2π, where

    f(t) = exp(−A e^(2t) − B e^(−2t) − C) / cosh t,
    A = (h − k)² / 8,   B = (h + k)² / 8,   C = (h² + k²) / 4.

The bulk integrates f from t = 0, where Φ₂ is Φ(h) Φ(k), on nodes that all rows share. That sum
cancels when Φ₂ is small. Such rows integrate from t = −∞ instead, where every term is positive.
"""

import math

import numpy as np

from survey_stats.core import vectorised
from survey_stats.core.arrays import Floats
from survey_stats.core.compiled import inner_kernel, kernel
from survey_stats.models.normal import (
    LOG_ROOT_2PI,
    log_cdf_and_hazard,
    vector_cdf,
    vector_exp,
    vector_exp2,
)

_compiled = kernel()
_vectorised = kernel(fastmath={"contract"})
_inner = inner_kernel(fastmath={"contract"})

_SMALLEST_IN_BULK = 1e-4
UNBOUNDED = 12.0
_MOST_NODES = 128
_LOG_2PI = 2 * LOG_ROOT_2PI
_PER_SQUARE = -1 / (8 * math.log(2))
"""The eighth in A and B, for an exponent of two."""


def _gauss_legendre_table() -> Floats:
    """Row n holds the nodes and weights of the n-point rule on (0, 1), for some n."""
    table = np.zeros((_MOST_NODES + 1, 2, _MOST_NODES))
    for count in (*range(1, 17), 20, 24, 32, 48, 64, 96, 128):
        nodes, weights = np.polynomial.legendre.leggauss(count)
        table[count, :, :count] = (nodes + 1) / 2, weights / 2
    return table


_RULES = _gauss_legendre_table()


@_compiled
def quadrature(t: float) -> Floats:
    """The bulk's rule for one correlation: rows of e^(2s), e^(−2s) and weight / (2π cosh s).

    f is bounded within π/4 of the real axis whatever h and k are, which sets the number of nodes
    for an absolute error near 1e-15. A rule of no nodes sends every row down the careful path.
    """
    needed = 15.5 / math.asinh(math.pi / (2 * abs(t) + 1e-300))
    if not needed <= _MOST_NODES:
        return np.empty((3, 0))
    row = math.ceil(needed)
    while _RULES[row, 1, 0] == 0:
        row += 1
    rule = np.empty((3, row))
    for i in range(row):
        s = t * _RULES[row, 0, i]
        rule[0, i], rule[1, i] = math.exp(2 * s), math.exp(-2 * s)
        rule[2, i] = t * _RULES[row, 1, i] / (2 * math.pi * math.cosh(s))
    return rule


@_vectorised
def _bells(x: Floats) -> Floats:
    """exp(−x² / 2)."""
    bells = np.empty(len(x))
    for i in range(len(x)):
        bells[i] = vector_exp(-x[i] * x[i] / 2)
    return bells


@_vectorised
def _bulk(h: Floats, k: Floats, sign: Floats, rule: Floats) -> tuple[Floats, Floats, Floats]:
    """Φ₂ at correlation sign × rho, to an absolute 1e-14; and the `_bells` of h and of k.

    Φ₂ is 0 where there is no rule.
    """
    p, of_h, of_k = np.zeros(len(h)), _bells(h), _bells(k)
    if not rule.shape[1]:
        return p, of_h, of_k
    apart, along = np.empty(len(h)), np.empty(len(h))
    for i in range(len(h)):
        apart[i] = (h[i] - sign[i] * k[i]) ** 2
        along[i] = (h[i] + sign[i] * k[i]) ** 2
    for node in range(rule.shape[1]):
        up, down = (rule[0, node] + 1) * _PER_SQUARE, (rule[1, node] + 1) * _PER_SQUARE
        weight = rule[2, node]
        for i in range(len(h)):
            p[i] += weight * vector_exp2(apart[i] * up + along[i] * down)
    for i in range(len(h)):
        apart[i] = vector_cdf(h[i], of_h[i])
    for i in range(len(h)):
        p[i] = sign[i] * p[i] + apart[i] * vector_cdf(k[i], of_k[i])
    return p, of_h, of_k


@_vectorised
def _bulk_slope(
    h: Floats,
    k: Floats,
    sign: Floats,
    t: float,
    p: Floats,
    bells: Floats,
    in_h: Floats,
    in_t: Floats,
) -> None:
    """∂ log Φ₂ / ∂h = φ(h) Φ(v) / Φ₂ with v = k cosh t − h sinh t, and the slope in t.

    ``bells`` are those of h. The processor overlaps the rows of short loops better than of one.
    """
    cosh, sinh = math.cosh(t), math.sinh(t)
    v = np.empty(len(h))
    for i in range(len(h)):
        v[i] = k[i] * cosh - sign[i] * h[i] * sinh
    of_v = _bells(v)
    for i in range(len(h)):
        scale = bells[i] * math.exp(-LOG_ROOT_2PI) / p[i]
        in_h[i] = scale * vector_cdf(v[i], of_v[i])
        in_t[i] = scale * of_v[i] * (math.exp(-LOG_ROOT_2PI) / cosh)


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
                s = direction * (gone + width * _RULES[12, 0, i])
                fall = -a * math.expm1(2 * s) - b * math.expm1(-2 * s)
                total += width * _RULES[12, 1, i] * math.exp(fall) / math.cosh(peak + s)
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


@_inner
def _is_in_bulk(h: float, k: float, p: float) -> bool:
    return (p > _SMALLEST_IN_BULK) & (not math.isnan(h + k))


@_vectorised
def _logarithms(h: Floats, k: Floats, sign: Floats, t: float, p: Floats, out: Floats) -> int:
    """Fill ``out`` with log Φ₂, and count the rows that are not in the bulk."""
    others = 0
    for i in range(len(h)):
        out[i] = vectorised.log(p[i])
        others += not _is_in_bulk(h[i], k[i], p[i])
    for i in range(len(h) if others else 0):
        if not _is_in_bulk(h[i], k[i], p[i]):
            out[i] = _careful(h[i], k[i], sign[i] * t)
    return others


@_compiled
def score(h: Floats, k: Floats, sign: Floats, t: float, rule: Floats) -> Floats:
    """Rows of log Φ₂(h, k) at correlation tanh(sign × t), and its slopes in h, k and sign × t.

    ``rule`` is ``quadrature(t)``, which the caller works out once for all its rows.
    """
    p, of_h, of_k = _bulk(h, k, sign, rule)
    out = np.empty((4, len(h)))
    others = _logarithms(h, k, sign, t, p, out[0])
    _bulk_slope(h, k, sign, t, p, of_h, out[1], out[3])
    _bulk_slope(k, h, sign, t, p, of_k, out[2], out[3])
    if not others:
        return out
    cosh, sinh = math.cosh(t), math.sinh(t)
    for i in range(len(h)):
        if not p[i] > _SMALLEST_IN_BULK:
            for row, own, other in ((1, h[i], k[i]), (2, k[i], h[i])):
                v, log_scale = (
                    other * cosh - sign[i] * own * sinh,
                    -own * own / 2 - LOG_ROOT_2PI - out[0, i],
                )
                out[row, i] = math.exp(log_scale + log_cdf_and_hazard(v)[0])
                out[3, i] = math.exp(log_scale - v * v / 2 - LOG_ROOT_2PI) / cosh
    return out


@_inner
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
        p, _, _ = _bulk(h[d], k[d], sign, quadrature(t[d]))
        _logarithms(h[d], k[d], sign, t[d], p, result[d])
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


@_inner
def signed(sign: float, index: float) -> float:
    """A limit of Φ₂. An unobserved outcome has the sign zero, and no limit to speak of."""
    return sign * index if sign else UNBOUNDED
