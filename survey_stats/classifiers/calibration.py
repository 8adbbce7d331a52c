"""Scores to probabilities: softmax(slope × score + shift), which for two classes is Platt's."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation import newton

_RIDGE = 0.01
"""Keeps the slope finite where the scores never err, and a shift where a class is absent."""


@dataclass(frozen=True)
class Calibration:
    slope: float
    shifts: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.asarray(special.softmax(self.slope * scores + self.shifts, axis=1))

    @classmethod
    def learn(cls, scores: Floats, y: Ints, weights: Floats) -> "Calibration":
        """From scores on unseen rows. Any that point the wrong way are noise, and get no slope."""
        scores, classes = scores - scores.mean(axis=1, keepdims=True), scores.shape[1]
        weights, spread = weights / weights.mean(), np.sqrt(np.mean(scores**2)) or 1.0
        scores, totals = scores / spread, np.bincount(y, weights, classes)
        own = weights @ scores[np.arange(len(y)), y]

        def objective(point: Floats) -> tuple[float, Floats, Floats]:
            index = point[0] * scores + point[1:]
            top = index.max(axis=1)
            p = np.exp(index - top[:, None])
            mass = p.sum(axis=1)
            p /= mass[:, None]
            mean, weighted = np.sum(p * scores, axis=1), p * weights[:, None]
            centred, expected = scores - mean[:, None], weighted.sum(axis=0)
            curvature = _RIDGE * np.eye(classes + 1)
            curvature[0, 0] += np.sum(weighted * centred**2)
            curvature[0, 1:] = curvature[1:, 0] = np.sum(weighted * centred, axis=0)
            curvature[1:, 1:] += np.diag(expected) - weighted.T @ p
            value = point[0] * own + totals @ point[1:] - weights @ (top + np.log(mass))
            gradient = np.append(own - weights @ mean, totals - expected) - _RIDGE * point
            return float(value - _RIDGE * point @ point / 2), gradient, curvature

        flat = np.log(totals + _RIDGE) - np.log(totals + _RIDGE).mean()
        point = newton.maximise(objective, np.append(0, flat), negligible_gain=1e-10)[0]
        return cls(float(point[0] / spread), point[1:]) if point[0] > 0 else cls(0.0, flat)

    def matched(self, scores: Floats, weights: Floats, shares: Floats) -> "Calibration":
        """With the shifts at which these rows' mean probabilities are these shares."""
        found = self
        for _ in range(200):
            change = np.log(shares / np.average(found(scores), axis=0, weights=weights))
            found = Calibration(self.slope, found.shifts + change)
            if np.abs(change).max() < 1e-6:
                break
        return found
