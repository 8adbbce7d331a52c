"""Each model's distinct rows, and its compiled log posterior."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from survey_stats.bayes.density import Posterior, complete, expand, row_add, row_dot
from survey_stats.core import compiled
from survey_stats.core.arrays import Floats
from survey_stats.models.binary_rows import BinaryRows
from survey_stats.models.bivariate import cdf
from survey_stats.models.bivariate.likelihood import row_derivatives
from survey_stats.models.links import PROBIT
from survey_stats.models.normal import log_cdf_and_hazard

_compiled = compiled.kernel()


@_compiled
def _likelihood(index: float, yes: float, no: float, probit: bool) -> tuple[float, float]:
    """yes × log F(index) + no × log F(−index), and its derivative."""
    if not probit:
        small = math.exp(-abs(index))
        p = (1.0 if index > 0 else small) / (1 + small)
        return yes * index - (yes + no) * (max(index, 0.0) + math.log(1 + small)), yes - (
            yes + no
        ) * p
    value = slope = 0.0
    for weight, sign in ((yes, 1.0), (no, -1.0)):
        if weight > 0:
            log_cdf, hazard = log_cdf_and_hazard(sign * index)
            value += weight * log_cdf
            slope += weight * sign * hazard
    return value, slope


@_compiled
def _binary_density(point: Floats, data: tuple[Posterior, Floats, bool]) -> tuple[float, Floats]:
    m, counts, probit = data
    expanded = expand(point, m)
    theta = expanded[0]
    total, adjoint = 0.0, np.zeros(len(theta))
    for i in range(len(counts)):
        value, slope = _likelihood(row_dot(m.x, i, theta), counts[i, 1], counts[i, 0], probit)
        total += value
        row_add(m.x, i, slope, adjoint)
    return complete(point, m, expanded, total, adjoint)


@_compiled
def _bivariate_density(
    point: Floats, data: tuple[Posterior, Floats, Floats]
) -> tuple[float, Floats]:
    m, signs, weights = data
    expanded = expand(point, m)
    theta, n, last = expanded[0], len(weights), len(m.centre) - 1
    h, k, both = np.empty(n), np.empty(n), signs[0] * signs[1]
    for i in range(n):
        h[i], k[i] = (
            signs[0, i] * row_dot(m.x, i, theta),
            signs[1, i] * row_dot(m.x, n + i, theta),
        )
    rows = cdf.score(h, k, both, theta[last], cdf.quadrature(theta[last]))
    total, adjoint = 0.0, np.zeros(len(theta))
    for i in range(n):
        total += weights[i] * rows[0, i]
        row_add(m.x, i, weights[i] * signs[0, i] * rows[1, i], adjoint)
        row_add(m.x, n + i, weights[i] * signs[1, i] * rows[2, i], adjoint)
        adjoint[last] += weights[i] * both[i] * rows[3, i]
    return complete(point, m, expanded, total, adjoint)


@dataclass(frozen=True)
class BivariateRows:
    """The indices are every row's first, then every row's second, then athrho once per row."""

    signs: Floats
    weights: Floats
    concave = False

    def derivatives(self, index: Floats) -> tuple[Floats, Any]:
        rows = row_derivatives(index.reshape(3, -1)[:2], self.signs, index[-1]) * self.weights
        layout = [[4, 5, 7], [5, 6, 8], [7, 8, 9]]
        hessian = sparse.block_array(
            [[sparse.diags_array(rows[k]) for k in line] for line in layout]
        )
        return rows[1:4].ravel(), hessian.tocsr()


def kernel(rows: BinaryRows | BivariateRows, posterior: Posterior) -> tuple[Any, tuple[Any, ...]]:
    """The compiled log posterior, and its data."""
    if isinstance(rows, BinaryRows):
        return _binary_density, (posterior, rows.counts, rows.link.name == PROBIT.name)
    return _bivariate_density, (posterior, rows.signs, rows.weights)
