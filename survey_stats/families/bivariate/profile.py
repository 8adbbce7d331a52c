"""The likelihood as a function of athrho alone, with the coefficients at their best."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import optimize

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import ConvergenceError
from survey_stats.estimation import newton
from survey_stats.families.bivariate.likelihood import BivariateLikelihood

EDGE = 7.0
"""The athrho that stands for the boundary: rho is then within 2e-6 of ±1."""

_SIDE = [*np.arange(0.2, 2.1, 0.2), 2.5, 3, 3.5, 4, 5, 6, EDGE]
GRID = np.array([*(-t for t in reversed(_SIDE)), 0, *_SIDE])


class Peak(NamedTuple):
    """The best whitened parameters, perhaps for a fixed athrho, and their log likelihood."""

    point: Floats
    value: float
    information: Floats | None = None
    """None if athrho was fixed."""


def climb(likelihood: BivariateLikelihood, start: Floats, gain: float = 2e-15) -> Peak:
    """To the nearest maximum well inside the boundary.

    A step that promises a smaller relative ``gain`` is the last. By default that is one whose gain
    is lost in the rounding of the sum, so that no pass could confirm it.
    """
    information: Floats = np.eye(len(start))

    def objective(params: Floats) -> tuple[float, Floats, Floats]:
        nonlocal information
        if abs(params[-1]) >= EDGE:
            return -np.inf, params, information
        value, score, information = likelihood.objective(params)
        return value, score, information

    if abs(start[-1]) >= EDGE:
        raise ConvergenceError("rho is at the boundary.")
    point, value = newton.maximise(
        objective, start, iterations=25, longest_step=1, negligible_gain=gain
    )
    if np.linalg.eigvalsh(information).min() < 1e-9 * len(likelihood.weights):
        raise ConvergenceError("The likelihood is flat at its maximum.")
    return Peak(point, value, information)


@dataclass
class RhoProfile:
    """For a fixed athrho the likelihood is concave, so each point has one sure maximum."""

    likelihood: BivariateLikelihood
    separate: Floats | None = None
    """Coefficients near those of two separate probits, if some are at hand."""
    known: dict[float, Peak] = field(default_factory=dict)
    gain: float = 1e-10
    """The relative gain at which the search for each point stops."""

    def climb_from(self, start: Floats) -> Peak:
        peak = climb(self.likelihood, start)
        self.known[float(peak.point[-1])] = peak
        return peak

    def _start(self, athrho: float) -> Floats:
        if athrho == 0 and self.separate is not None:
            return self.separate
        if not self.known:
            return np.zeros(self.likelihood.coefficients)
        nearest = min(self.known, key=lambda other: abs(other - athrho))
        return self.known[nearest].point[:-1]

    def at(self, athrho: float) -> Peak:
        def objective(coefficients: Floats) -> tuple[float, Floats, Floats]:
            value, score, curvature = self.likelihood.objective(np.append(coefficients, athrho))
            return value, score[:-1], curvature[:-1, :-1]

        if athrho not in self.known:
            best, value = newton.maximise(objective, self._start(athrho), negligible_gain=self.gain)
            self.known[athrho] = Peak(np.append(best, athrho), value)
        return self.known[athrho]

    def curve(self) -> Floats:
        """The log likelihood along `GRID`, worked outward from zero."""
        for athrho in sorted(GRID, key=abs):
            self.at(athrho)
        return np.array([self.at(athrho).value for athrho in GRID])

    def peaks(self) -> list[float]:
        """The athrho of each local maximum, highest first; ±`EDGE` where it is the boundary."""
        curve = self.curve()
        padded = np.concatenate([[-np.inf], curve, [-np.inf]])
        found = []
        for i in np.flatnonzero((curve > padded[:-2]) & (curve >= padded[2:])):
            # Towards the boundary the curve may level off so fully that rounding makes a peak.
            outward = curve[i:] if GRID[i] > 0 else curve[: i + 1]
            if outward.min() > curve[i] - 1e-5 and GRID[i] != 0:
                found.append(float(np.sign(GRID[i]) * EDGE))
                continue
            bounds = GRID[[i - 1, i + 1]]
            best = optimize.minimize_scalar(lambda t: -self.at(t).value, bounds=bounds)
            found.append(float(best.x))
        return sorted(set(found), key=lambda t: -self.at(t).value)

    def interval(self, peak: float, fall: float) -> tuple[float, float]:
        """The lowest and highest rho at which the log likelihood is within ``fall`` of its peak."""
        floor = self.at(peak).value - fall
        self.curve()
        points = sorted(self.known)
        inside = [i for i, athrho in enumerate(points) if self.known[athrho].value >= floor]

        def end(i: int, side: int) -> float:
            if not 0 <= i + side < len(points):
                return float(side)
            root = optimize.brentq(
                lambda t: self.at(t).value - floor, points[i], points[i + side], xtol=1e-8
            )
            return float(np.tanh(root))

        return end(inside[0], -1), end(inside[-1], 1)
