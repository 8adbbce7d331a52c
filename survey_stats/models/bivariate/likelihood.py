"""The bivariate probit's log likelihood, score and Hessian, in one pass over the rows."""

import math
from dataclasses import dataclass

import numba
import numpy as np

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats
from survey_stats.models.bivariate import cdf

_CHUNK = 256
"""Rows whose columns stay in the processor's first cache while their products are summed."""
_BLOCK = 8192
"""Rows per task. It is fixed, so sums are taken in the same order on any number of cores."""


@numba.njit(cache=True, nogil=True, error_model="numpy")
def row_derivatives(index: Floats, signs: Floats, t: float) -> Floats:
    """Per row: the log likelihood, its slopes in the two indices and t, and `cdf.curvature`."""
    rule, cosh, sinh = cdf.quadrature(t), math.cosh(t), math.sinh(t)
    out = np.empty((10, index.shape[1]))
    for i in range(index.shape[1]):
        a, b = signs[0, i], signs[1, i]
        h, k = a * index[0, i], b * index[1, i]
        value, in_h, in_k, in_t = cdf.score(h, k, a * b, t, cosh, sinh, rule)
        hh, hk, kk, ht, kt, tt = cdf.curvature(h, k, cosh, a * b * sinh, in_h, in_k, in_t)
        out[0, i], out[1, i], out[2, i], out[3, i] = value, a * in_h, b * in_k, a * b * in_t
        out[4, i], out[5, i], out[6, i] = hh, a * b * hk, kk
        out[7, i], out[8, i], out[9, i] = b * ht, a * kt, tt
    return out


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _totals(
    x: Floats, first: int, signs: Floats, weights: Floats, params: Floats, start: int, stop: int
) -> Floats:
    """Minus the Hessian's upper triangle, with the score as one more column, over the value."""
    p = len(x)
    totals, scaled = np.zeros((p + 2, p + 2)), np.empty((2, _CHUNK))
    for low in range(start, stop, _CHUNK):
        high = min(low + _CHUNK, stop)
        size = high - low
        index = np.zeros((2, size))
        for j in range(p):
            column, into = x[j, low:high], index[int(j >= first)]
            for i in range(size):
                into[i] += params[j] * column[i]
        rows = row_derivatives(index, signs[:, low:high].copy(), params[p])
        for row in rows:
            row *= weights[low:high]
        totals[p + 1, p + 1] += rows[0].sum()
        totals[p, p + 1] += rows[3].sum()
        totals[p, p] += rows[9].sum()
        for j in range(p):
            column, side = x[j, low:high], int(j >= first)
            totals[j, p + 1] += _dot(column, rows[1 + side])
            totals[j, p] += _dot(column, rows[7 + side])
            for other in range(side, 2):
                into, bend = scaled[other], rows[4 + side + other]
                for i in range(size):
                    into[i] = column[i] * bend[i]
            for m in range(j, p):
                totals[j, m] += _dot(x[m, low:high], scaled[int(m >= first)])
    return totals


@dataclass(frozen=True)
class BivariateLikelihood:
    """Σ w log Φ₂(±x₁′β₁, ±x₂′β₂, ±tanh t), with parameters [β₁, β₂, t]."""

    x: Floats
    """Both equations' columns, one to a row of this array."""
    first: int
    """How many of them belong to the first equation."""
    signs: Floats
    weights: Floats

    def objective(self, params: Floats) -> tuple[float, Floats, Floats]:
        n, params = len(self.weights), np.array(params, dtype=np.float64)

        def block(start: int) -> Floats:
            stop = min(start + _BLOCK, n)
            return np.asarray(
                _totals(self.x, self.first, self.signs, self.weights, params, start, stop)
            )

        totals = np.sum(parallel.map_blocks(block, range(0, n, _BLOCK)), axis=0)
        upper = totals[:-1, :-1]
        value = float(totals[-1, -1]) if np.isfinite(totals).all() else -np.inf
        return value, totals[:-1, -1], upper + np.triu(upper, 1).T

    def score_obs(self, params: Floats) -> Floats:
        """Each row's weighted score, rows by parameters."""
        sides = np.split(np.arange(len(self.x)), [self.first])
        index = np.array([params[side] @ self.x[side] for side in sides])
        slopes = row_derivatives(index, self.signs, params[-1])[1:4] * self.weights
        scores = np.empty((len(self.weights), len(params)))
        for side, slope in zip(sides, slopes, strict=False):
            scores[:, side] = (self.x[side] * slope).T
        scores[:, -1] = slopes[2]
        return scores

    def thinned(self, step: int) -> "BivariateLikelihood":
        x, signs, weights = (a[..., ::step].copy() for a in (self.x, self.signs, self.weights))
        return BivariateLikelihood(x, self.first, signs, weights)
