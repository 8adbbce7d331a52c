"""Pareto-smoothed leave-one-out cross-validation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation.bayes import backend


def _log_sum_exp(x: Floats, axis: int) -> Floats:
    """SciPy's, which allows for signs and weights, takes several times as long."""
    largest = np.nan_to_num(x.max(axis=axis, keepdims=True), neginf=0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(x - largest).sum(axis=axis)) + largest.squeeze(axis))


@dataclass(frozen=True)
class Loo:
    """Each respondent's log predictive density when left out, times their weight.

    A weighted posterior is already as wide as the sandwich, so the importance ratios are
    unweighted. The effective number of parameters is then the sum of design effects, as in the
    design-based AIC.
    """

    pointwise: Floats
    pareto_k: Floats
    parameters: float
    highest_good_k: float
    weights: Floats

    @classmethod
    def of(cls, blocks: Iterable[Floats], weights: Floats, efficiency: float) -> "Loo":
        """From unweighted log likelihoods, in blocks of draws by rows."""
        parts = []
        for block in blocks:
            fitted = _log_sum_exp(block, axis=0) - math.log(len(block))
            left_out, k = fitted.copy(), np.zeros_like(fitted)
            if (varies := np.ptp(block, axis=0) >= 1e-9).any():  # Equal ratios have no tail to fit.
                rows = block.T[varies]
                ratios, k[varies] = backend.smoothed_ratios(-rows, efficiency)
                left_out[varies] = _log_sum_exp(ratios + rows, axis=1)
            parts.append([left_out, fitted, k])
        left_out, fitted, k = np.hstack(parts)
        highest = min(1 - 1 / math.log10(len(block)), 0.7)
        return cls(weights * left_out, k, float(weights @ (fitted - left_out)), highest, weights)

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def std_error(self) -> float:
        return self.error_of_sum(self.pointwise, np.arange(len(self.weights)))

    @property
    def unreliable(self) -> int:
        """How many rows have too high a Pareto k."""
        return int(np.sum(~(self.pareto_k <= self.highest_good_k)))

    def error_of_sum(self, weighted: Floats, rows: Ints) -> float:
        return float(np.linalg.norm(weighted - self.weights[rows] * weighted.mean()))
