"""Cross-fitted probabilities that do not depend on the user's choice of learner.

A doubly robust estimate is biased only by the product of its two models' errors. So a learner that
smooths too much must not also be the model of who has which level.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation import newton

_MOST_CURVED = 10
"""How many of the strongest columns get bends and products."""
_KNOTS = np.array([-1.0, 0.0, 1.0])
"""In standard deviations from the mean."""
_INTERCEPT_RIDGE = 0.01
_SLOPE_RIDGE = 2.0
_CURVE_RIDGE = 10.0


class _Basis(NamedTuple):
    """Standardised columns, as some training rows define them."""

    centre: Floats
    spread: Floats
    bent: Sequence[int] = ()
    multiplied: Sequence[tuple[int, int]] = ()

    def __call__(self, x: Floats) -> Floats:
        z = (x - self.centre) / self.spread
        tame = z.clip(-3, 3)  # Products of outliers would be extrapolated wildly.
        bends = [np.abs(tame[:, [j]] - _KNOTS) for j in self.bent]
        products = [tame[:, j] * tame[:, k] for j, k in self.multiplied]
        return np.column_stack([np.ones(len(x)), z, *bends, *products])

    def penalties(self) -> Floats:
        curves = len(self.bent) * len(_KNOTS) + len(self.multiplied)
        ridges = [_INTERCEPT_RIDGE, _SLOPE_RIDGE, _CURVE_RIDGE]
        return np.repeat(ridges, [1, len(self.centre), curves])


def _ridge_logit(x: Floats, y: Floats, weights: Floats, *, ridge: Floats, start: Floats) -> Floats:
    def objective(beta: Floats) -> tuple[float, Floats, Floats]:
        index = x @ beta
        p = special.expit(index)
        value = weights @ (y * index - np.logaddexp(0, index)) - ridge @ beta**2 / 2
        scaled = x * np.sqrt(weights * p * (1 - p))[:, None]
        score = (weights * (y - p)) @ x - ridge * beta
        return float(value), score, scaled.T @ scaled + np.diag(ridge)

    return newton.maximise(objective, start, negligible_gain=1e-6)[0]


class _Logit(NamedTuple):
    basis: _Basis
    coefficients: Floats

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(special.expit(self.basis(x) @ self.coefficients))


def _two_logits(x: Floats, y: Floats, weights: Floats) -> list[_Logit]:
    """One is linear in the columns. The other adds bends and products of the strongest."""
    weights = weights * weights.sum() / np.sum(weights**2)  # They add up to the effective size.
    # An indicator keeps its own scale, or a rare level's coefficient would hardly be shrunk.
    is_number = ((x != x.min(axis=0)) & (x != x.max(axis=0))).any(axis=0)
    spread = np.where(is_number, x.std(axis=0), np.ptp(x, axis=0) / 2)
    plain = _Basis(x.mean(axis=0), np.where(spread > 0, spread, np.inf))
    ridge = plain.penalties()
    linear = _ridge_logit(plain(x), y, weights, ridge=ridge, start=np.zeros(len(ridge)))

    strength = np.abs(linear[1:]) * x.std(axis=0) / plain.spread
    strongest = np.argsort(-strength, kind="stable")[:_MOST_CURVED].tolist()
    flexible = plain._replace(
        bent=np.flatnonzero(is_number)[np.argsort(-strength[is_number])][:_MOST_CURVED].tolist(),
        multiplied=list(combinations(strongest, 2)),
    )
    ridge = flexible.penalties()
    start = np.pad(linear, (0, len(ridge) - len(linear)))
    curved = _ridge_logit(flexible(x), y, weights, ridge=ridge, start=start)
    return [_Logit(plain, linear), _Logit(flexible, curved)]


class CrossFittedLogits(NamedTuple):
    fold: Ints
    without_fold: Sequence[Sequence[_Logit]]

    @classmethod
    def of(cls, x: Floats, y: Floats, *, weights: Floats, fold: Ints) -> "CrossFittedLogits":
        training = (fold != k for k in range(fold.max() + 1))
        return cls(fold, [_two_logits(x[rows], y[rows], weights[rows]) for rows in training])

    def __call__(self, x: Floats) -> Floats:
        """Rows by the two logits, each from the fit that never saw the row's fold."""
        found = np.empty((len(x), 2))
        for k, logits in enumerate(self.without_fold):
            rows = self.fold == k
            found[rows] = np.column_stack([logit(x[rows]) for logit in logits])
        return found


def stacking_weights(candidates: Floats, y: Floats, weights: Floats) -> Floats:
    """The average of these columns that has the least squared error (Breiman 1996).

    Least squares with one more row, which asks for a sum of one, gives a multiple of it.
    """
    errors = (candidates - y[:, None]) * np.sqrt(weights / weights.sum())[:, None]
    rows = np.vstack([errors, np.ones(candidates.shape[1])])
    multiple, _ = optimize.nnls(rows, np.append(np.zeros(len(y)), 1))
    return np.asarray(multiple / multiple.sum())
