"""Firth's penalty (Jeffreys' prior), which keeps estimates finite under separation."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, stats

from survey_stats.core.arrays import Floats
from survey_stats.models import newton
from survey_stats.models.likelihood import BinaryLikelihood, weighted_gram

_EXACT_HESSIAN_WORK = 3e8


@dataclass(frozen=True)
class Firth:
    """log L(β) + ½ log det I(β), where I is the expected information."""

    model: BinaryLikelihood

    def information(self, params: Floats) -> Floats:
        model = self.model
        return weighted_gram(
            model.exog, model.weights * model.link.information(model.exog @ params)
        )

    def _leverage_root(self, params: Floats) -> tuple[Floats, float]:
        """Q, whose squared rows sum to the leverages, and ½ log det I."""
        model = self.model
        root = linalg.cholesky(self.information(params), lower=True)
        scale = np.sqrt(model.weights * model.link.information(model.exog @ params))
        inverse = linalg.solve_triangular(root, np.eye(len(root)), lower=True)
        return model.exog @ inverse.T * scale[:, None], float(np.log(np.diag(root)).sum())

    def objective(self, params: Floats) -> tuple[float, Floats, Floats]:
        """With leverage h and u = d log(information) / d index, the penalty's score is ½Σ h u x."""
        model, link, x = self.model, self.model.link, self.model.exog
        try:
            q, penalty = self._leverage_root(params)
        except np.linalg.LinAlgError:
            return -np.inf, params, np.eye(len(params))
        index, leverage = x @ params, np.einsum("ij,ij->i", q, q)

        def growth(at: Floats) -> Floats:
            return 2 * link.slope(at) - link.hazard(at) + link.hazard(-at)

        u = growth(index)
        bend = (growth(index + 1e-4) - growth(index - 1e-4)) / 2e-4
        value, score, curvature = model.objective(params)
        curvature -= x.T @ (x * (leverage * bend / 2)[:, None])
        # The rest of the Hessian costs n p³. It only speeds convergence, and matters in small data.
        if len(x) * len(params) ** 3 < _EXACT_HESSIAN_WORK:
            slopes = np.array([(q.T @ (q * (u * column)[:, None])).ravel() for column in x.T])
            curvature += (slopes @ slopes.T - weighted_gram(x, leverage * u**2)) / 2
        return value + penalty, score + (leverage * u / 2) @ x, curvature

    def estimate(self) -> Floats:
        return newton.maximise(self.objective, np.zeros(self.model.exog.shape[1]), 1000)[0]

    def penalty_variance(self, params: Floats) -> Floats:
        """The score variance of the h/2 successes and h/2 failures that the penalty adds per row.

        A separated level has almost no residuals, so without this its sandwich error would
        shrink towards zero. Elsewhere the addition is of order p / n.
        """
        q, _ = self._leverage_root(params)
        index, hazard = self.model.exog @ params, self.model.link.hazard
        spread = (hazard(index) ** 2 + hazard(-index) ** 2) / 2
        return weighted_gram(self.model.exog, np.einsum("ij,ij->i", q, q) * spread)


class Profile:
    """The penalised likelihood ratio for one linear function, c′β, of the parameters."""

    def __init__(self, firth: Firth, estimate: Floats, c: Floats) -> None:
        self.firth, self.estimate = firth, estimate
        self.peak = firth.objective(estimate)[0]
        self.centre = float(c @ estimate)
        along = np.linalg.solve(firth.information(estimate), c)
        self.error = float(np.sqrt(c @ along))
        self.along = along / self.error**2
        self.free = linalg.null_space(c[None])
        self.solved = {self.centre: np.zeros(self.free.shape[1])}

    def ratio(self, value: float) -> float:
        """Twice the fall in the penalised likelihood when c′β is held at a value."""
        origin = self.estimate + self.along * (value - self.centre)

        def restricted(offset: Floats) -> tuple[float, Floats, Floats]:
            height, gradient, curvature = self.firth.objective(origin + self.free @ offset)
            return height, gradient @ self.free, self.free.T @ curvature @ self.free

        nearest = min(self.solved, key=lambda known: abs(known - value))
        self.solved[value], height = newton.maximise(restricted, self.solved[nearest], 1000)
        return max(2 * (self.peak - height), 0)

    def interval(self, level: float) -> tuple[float, float]:
        critical = stats.norm.ppf((1 + level) / 2)

        def end(side: int) -> float:
            def excess(errors: float) -> float:
                return float(
                    np.sqrt(self.ratio(self.centre + side * errors * self.error)) - critical
                )

            near, far = 0.0, critical
            while excess(far) < 0:
                near, far = far, far * 1.3
            return float(
                self.centre + side * self.error * optimize.brentq(excess, near, far, xtol=1e-7)
            )

        return end(-1), end(1)
