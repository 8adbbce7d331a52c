"""A yes/no outcome's likelihood, as the multilevel solver takes it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from survey_stats.core.arrays import Floats
from survey_stats.models.links import SymmetricLink


@dataclass(frozen=True)
class BinaryRows:
    """One index per row, and the total weight of its respondents without and with the event."""

    link: SymmetricLink
    counts: Floats
    concave = True

    @classmethod
    def of(cls, link: SymmetricLink, y: Floats, weights: Floats) -> "BinaryRows":
        """A row for each respondent. One whose outcome is NaN counts for nothing."""
        return cls(link, np.column_stack([weights * (y == 0), weights * (y == 1)]))

    def derivatives(self, index: Floats) -> tuple[Floats, Any]:
        index = index.reshape(len(index), -1)
        slopes, curvatures = np.zeros((2, len(index)))
        for counts, sign in zip(self.counts.T, (-1.0, 1.0), strict=True):
            rows = np.flatnonzero(counts)
            slope, curvature = self.link.derivatives(index[rows], np.array(sign))
            slopes[rows] += counts[rows] * slope.mean(axis=1)
            curvatures[rows] += counts[rows] * curvature.mean(axis=1)
        return slopes, sparse.diags_array(curvatures)
