"""How far each row moves the estimates, by one step of Newton's method without it.

Let Z be the slopes of a row's indices in the parameters, s its weighted score in those indices, and
C its weighted curvature. With Q = Z H⁻¹ Z′, its leverage is tr(CQ), and leaving it out takes
H⁻¹ Z′ (I − CQ)⁻¹ s from the estimates. For one index these are Pregibon's (1981) formulas.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from survey_stats.core import limits
from survey_stats.core.arrays import Floats
from survey_stats.estimation.at_estimate import AtEstimate
from survey_stats.estimation.likelihood import Likelihood
from survey_stats.estimation.likelihood_fit import LikelihoodFit
from survey_stats.estimation.predictor import blocks


class _Deletions(NamedTuple):
    leverage: Floats
    change: Floats
    """Rows by parameters. NaN for a row without which some parameter cannot be estimated."""


def _solved(matrices: Floats, right: Floats) -> Floats:
    """Each row's own system; NaN where it is singular."""
    if right.shape[1] == 1:
        return right / np.where(np.abs(matrices[:, 0]) < 1e-9, np.nan, matrices[:, 0])
    is_singular = np.abs(np.linalg.det(matrices)) < 1e-9
    matrices[is_singular] = np.eye(right.shape[1])
    solved = np.linalg.solve(matrices, right[..., None])[..., 0]
    return np.where(is_singular[:, None], np.nan, solved)


def _deletions(likelihood: Likelihood, point: Floats, inverse: Floats) -> _Deletions:
    """``inverse`` is of the information, without any dispersion."""
    family, weights = likelihood.family, likelihood.weights
    derivatives = family.derivatives(likelihood.y, likelihood.index(point))
    columns = dict(enumerate(likelihood.x))
    for k, one in enumerate(family.ancillary, len(likelihood.x)):
        if not one.is_dispersion:
            columns[k] = np.ones((len(weights), 1))

    z = np.zeros((len(weights), len(columns), len(inverse)))
    start = 0
    for place, x in enumerate(columns.values()):
        z[:, place, start : start + x.shape[1]] = x
        start += x.shape[1]
    curvature = np.zeros((len(weights), len(columns), len(columns)))
    for (i, a), (j, b) in product(enumerate(columns), repeat=2):
        if (own := derivatives.curvature[a][b]) is not None:
            curvature[:, i, j] = weights * own
    score = np.column_stack([weights * derivatives.slopes[k] for k in columns])

    reach = (z.reshape(-1, len(inverse)) @ inverse).reshape(z.shape)
    hat = np.einsum("iab,ibc->iac", curvature, np.einsum("iap,ibp->iab", reach, z))
    change = np.einsum("ia,iap->ip", _solved(np.eye(len(columns)) - hat, score), reach)
    return _Deletions(leverage=np.trace(hat, axis1=1, axis2=2), change=change)


def influence(fit: LikelihoodFit, at: AtEstimate) -> pd.DataFrame:
    """Cook's distance is divided by the mean design effect, which is 1 under classical errors."""
    kept = ~fit.spec.of_kind("dispersion")
    limits.STORED.check(fit.nobs * int(kept.sum()), "The table of influence")
    information, whiten = (x[np.ix_(kept, kept)] for x in (at.information, at.whiten))
    inverse = np.linalg.inv(information)
    per_row = len(inverse) * (len(fit.spec.equations) + len(fit.spec.family.ancillary))
    root = np.linalg.solve(whiten, fit.uncertainty.root[kept])
    design_effects = np.sum(information @ root * root)
    to_dfbetas = whiten / fit.uncertainty.errors[kept, None]
    table = np.empty((2 + len(inverse), fit.nobs))
    for rows in blocks(fit.nobs, per_row):
        leverage, change = _deletions(at.likelihood.of_rows(rows), at.point, inverse)
        table[0, rows] = leverage
        table[1, rows] = np.einsum("ip,ip->i", change @ information, change) / design_effects
        np.matmul(to_dfbetas, change.T, out=table[2:, rows])
    dfbetas = [f"dfbetas({name})" for name in fit.spec.parameters.index[kept]]
    names = ["leverage", "cooks_distance", *dfbetas]
    return pd.DataFrame(table.T, index=fit.spec.sample.data.index, columns=names, copy=False)
