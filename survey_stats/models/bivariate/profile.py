"""The likelihood as a function of athrho alone, with the coefficients at their best."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import optimize

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import ConvergenceError
from survey_stats.models import newton
from survey_stats.models.bivariate.likelihood import BivariateLikelihood

EDGE = 7.0
"""The athrho that stands for the boundary: rho is then within 2e-6 of ±1."""
_SIDE = [*np.arange(0.2, 2.1, 0.2), 2.5, 3, 3.5, 4, 5, 6, EDGE]
GRID = np.array([*(-t for t in _SIDE[::-1]), 0, *_SIDE])


def climb(model: BivariateLikelihood, start: Floats) -> tuple[Floats, float, Floats]:
    """The nearest maximum well inside the boundary, its height and its information."""
    last: list[Any] = []

    def objective(params: Floats) -> tuple[float, Floats, Floats]:
        last[:] = model.objective(params) if abs(params[-1]) < EDGE else (-np.inf, params, None)
        return last[0], last[1], last[2]

    if abs(start[-1]) >= EDGE:
        raise ConvergenceError("rho is at the boundary.")
    point, value = newton.maximise(objective, start, iterations=25, longest_step=1)
    if np.linalg.eigvalsh(last[2]).min() < 1e-9 * len(model.weights):
        raise ConvergenceError("The likelihood is flat at its maximum.")
    return point, value, last[2]


@dataclass
class Profile:
    """For a fixed athrho the likelihood is concave, so each point has one sure maximum."""

    model: BivariateLikelihood
    separate: Floats | None = None
    """Coefficients near those of two separate probits, if some are at hand."""
    known: dict[float, tuple[Floats, float]] = field(default_factory=dict)

    def at(self, t: float) -> tuple[Floats, float]:
        """The best parameters with this athrho, and their log likelihood."""
        if t not in self.known:
            nearest = min(self.known, key=lambda other: abs(other - t), default=None)
            start = (
                np.zeros(self.model.coefficients)
                if nearest is None
                else self.known[nearest][0][:-1]
            )
            if t == 0 and self.separate is not None:
                start = self.separate

            def objective(coefficients: Floats) -> tuple[float, Floats, Floats]:
                value, score, curvature = self.model.objective(np.append(coefficients, t))
                return value, score[:-1], curvature[:-1, :-1]

            best, value = newton.maximise(objective, start, negligible_gain=1e-10)
            self.known[t] = np.append(best, t), value
        return self.known[t]

    def curve(self) -> Floats:
        """The log likelihood along `GRID`, worked outward from zero."""
        for t in sorted(GRID, key=abs):
            self.at(t)
        return np.array([self.at(t)[1] for t in GRID])

    def peaks(self) -> list[float]:
        """The athrho of each local maximum, highest first; ±`EDGE` where it is the boundary."""
        curve, found = self.curve(), []
        padded = np.concatenate([[-np.inf], curve, [-np.inf]])
        for i in np.flatnonzero((curve > padded[:-2]) & (curve >= padded[2:])):
            # Towards the boundary the curve may level off so fully that rounding makes a peak.
            outward = curve[i:] if GRID[i] > 0 else curve[: i + 1]
            if outward.min() > curve[i] - 1e-5 and GRID[i] != 0:
                found.append(float(np.sign(GRID[i]) * EDGE))
                continue
            best = optimize.minimize_scalar(lambda t: -self.at(t)[1], bounds=GRID[[i - 1, i + 1]])
            found.append(float(best.x))
        return sorted(set(found), key=lambda t: -self.at(t)[1])

    def interval(self, peak: float, fall: float) -> tuple[float, float]:
        """The lowest and highest rho at which the log likelihood is within ``fall`` of its peak."""
        floor = self.at(peak)[1] - fall
        self.curve()
        points = sorted(self.known)
        inside = [i for i, t in enumerate(points) if self.known[t][1] >= floor]

        def end(i: int, side: int) -> float:
            if not 0 <= i + side < len(points):
                return float(side)
            root = optimize.brentq(
                lambda t: self.at(t)[1] - floor, points[i], points[i + side], xtol=1e-8
            )
            return float(np.tanh(root))

        return end(inside[0], -1), end(inside[-1], 1)
