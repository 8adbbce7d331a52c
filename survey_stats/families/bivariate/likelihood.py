"""The bivariate probit's log likelihood, score and Hessian, in one pass over the rows."""

import math
from dataclasses import dataclass

import numpy as np

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats
from survey_stats.core.compiled import inner_kernel, kernel
from survey_stats.families.bivariate import cdf

_summing = kernel(fastmath={"reassoc", "contract"})

_Four = tuple[float, float, float, float]

_CHUNK = 544
"""Rows whose columns stay in the processor's cache while their products are summed.

At a power of two, the columns would compete for the same places in it.
"""
_BLOCK = 8192
"""Rows per task. It is fixed, so sums are taken in the same order on any number of cores."""


@kernel()
def row_derivatives(index: Floats, signs: Floats, t: float) -> Floats:
    """Per row: the log likelihood, its slopes in the two indices and t, and `cdf.curvature`."""
    a, b, cosh, sinh = signs[0], signs[1], math.cosh(t), math.sinh(t)
    h, k, both = np.empty(len(a)), b * index[1], a * b
    for i in range(len(h)):
        h[i] = cdf.signed(a[i], index[0, i])
    first, out = cdf.score(h, k, both, t, cdf.quadrature(t)), np.empty((10, len(h)))
    for i in range(len(h)):
        in_h, in_k, in_t = first[1, i], first[2, i], first[3, i]
        hh, hk, kk, ht, kt, tt = cdf.curvature(h[i], k[i], cosh, both[i] * sinh, in_h, in_k, in_t)
        out[0, i], out[1, i], out[2, i] = first[0, i], a[i] * in_h, b[i] * in_k
        out[3, i], out[4, i], out[5, i], out[6, i] = both[i] * in_t, hh, both[i] * hk, kk
        out[7, i], out[8, i], out[9, i] = b[i] * ht, a[i] * kt, tt
    return out


@inner_kernel(fastmath={"reassoc", "contract"})
def _plus(sums: _Four, factor: float, x: _Four) -> _Four:
    return (
        sums[0] + factor * x[0],
        sums[1] + factor * x[1],
        sums[2] + factor * x[2],
        sums[3] + factor * x[3],
    )


@_summing
def _add_products(a: Floats, b: Floats, into: Floats) -> None:
    """Add a b′ on and above the diagonal, four rows by four. BLAS is slow on shapes this small."""
    last_a, last_b = len(a) - 1, len(b) - 1
    for j in range(0, len(a), 4):
        j1, j2, j3 = min(j + 1, last_a), min(j + 2, last_a), min(j + 3, last_a)
        for m in range(j, len(b), 4):
            m1, m2, m3 = min(m + 1, last_b), min(m + 2, last_b), min(m + 3, last_b)
            s0 = s1 = s2 = s3 = (0.0, 0.0, 0.0, 0.0)
            for i in range(a.shape[1]):
                x = (b[m, i], b[m1, i], b[m2, i], b[m3, i])
                s0, s1 = _plus(s0, a[j, i], x), _plus(s1, a[j1, i], x)
                s2, s3 = _plus(s2, a[j2, i], x), _plus(s3, a[j3, i], x)
            sums = (s0, s1, s2, s3)
            for row in range(min(4, len(a) - j)):
                for column in range(min(4, len(b) - m)):
                    into[j + row, m + column] += sums[row][column]


@_summing
def _totals(
    x: tuple[Floats, Floats], signs: Floats, weights: Floats, params: Floats, start: int, stop: int
) -> Floats:
    """Minus the Hessian's upper triangle, with the score as one more column, over the value."""
    first, p = len(x[0]), len(x[0]) + len(x[1])
    totals = np.zeros((p + 2, p + 2))
    for low in range(start, stop, _CHUNK):
        size = min(_CHUNK, stop - low)
        w, columns, index = weights[low : low + size], np.empty((p, size)), np.zeros((2, size))
        for j in range(p):
            side, coefficient = int(j >= first), params[j]
            source = x[side][j - side * first, low : low + size]
            column, own = columns[j], index[side]
            for i in range(size):
                column[i] = source[i]
                own[i] += coefficient * source[i]
        rows = row_derivatives(index, signs[:, low : low + size].copy(), params[p])
        value = slope = bend_in_t = 0.0
        for i in range(size):
            value += w[i] * rows[0, i]
            slope += w[i] * rows[3, i]
            bend_in_t += w[i] * rows[9, i]
        totals[p + 1, p + 1] += value
        totals[p, p + 1] += slope
        totals[p, p] += bend_in_t
        for side, begin, end in ((0, 0, first), (1, first, p)):
            # This equation's columns meet themselves and those after them, then t, then the score.
            scaled = np.empty((p + 2 - begin, size))
            for j in range(begin, p):
                bend = 4 + side + (j >= first)
                for i in range(size):
                    scaled[j - begin, i] = w[i] * rows[bend, i] * columns[j, i]
            for i in range(size):
                scaled[p - begin, i] = w[i] * rows[7 + side, i]
                scaled[p + 1 - begin, i] = w[i] * rows[1 + side, i]
            _add_products(columns[begin:end], scaled, totals[begin:end, begin:])
    return totals


@dataclass(frozen=True)
class BivariateLikelihood:
    """Σ w log Φ₂(±x₁′β₁, ±x₂′β₂, ±tanh t), with parameters [β₁, β₂, t]."""

    x: tuple[Floats, Floats]
    """Each equation's design, columns by rows."""
    signs: Floats
    weights: Floats

    @property
    def coefficients(self) -> int:
        return len(self.x[0]) + len(self.x[1])

    def objective(self, params: Floats) -> tuple[float, Floats, Floats]:
        n, params = len(self.weights), np.array(params, dtype=np.float64)

        def block(start: int) -> Floats:
            stop = min(start + _BLOCK, n)
            return np.asarray(_totals(self.x, self.signs, self.weights, params, start, stop))

        totals = np.sum(parallel.map_blocks(block, range(0, n, _BLOCK)), axis=0)
        upper = np.triu(totals[:-1, :-1])
        value = float(totals[-1, -1]) if np.isfinite(totals).all() else -np.inf
        return value, totals[:-1, -1], upper + np.triu(upper, 1).T

    def scores(self, params: Floats) -> Floats:
        """Each row's weighted score, rows by parameters."""
        parts = np.split(params[:-1], [len(self.x[0])])
        index = np.array([part @ x for part, x in zip(parts, self.x, strict=True)])
        slopes = row_derivatives(index, self.signs, params[-1])[1:4] * self.weights
        return np.vstack([self.x[0] * slopes[0], self.x[1] * slopes[1], slopes[2]]).T

    def thinned(self, step: int) -> "BivariateLikelihood":
        a, b, signs, weights = (v[..., ::step].copy() for v in (*self.x, self.signs, self.weights))
        return BivariateLikelihood((a, b), signs, weights)
