"""Estimates of standard deviations and correlations, with intervals that respect their bounds."""

from dataclasses import dataclass

import numpy as np

from survey_stats.core.arrays import Floats, Ints, Mask

_Z = 1.959963984540054


@dataclass(frozen=True, kw_only=True)
class Deviations:
    """The sampling distribution of the group terms' standard deviations.

    From G groups, an estimated variance plus the sampling variance of a group's effect is about
    χ² / G on G − p degrees of freedom, times its true value, if p coefficients are fitted to the
    groups. The log of that sum is taken to be normal, with a bias of −(p + 1) / G. With many large
    groups this is a Wald interval for log sd. With small ones it can reach zero.
    """

    places: Ints
    """Among all the parameters."""
    estimates: Floats
    errors: Floats
    """Zero for an estimate of zero."""
    reach: Floats
    """For an estimate of zero, the end of its 95% likelihood-ratio interval."""
    groups: Floats
    coefficients: Floats
    """How many are fitted to the groups."""

    @property
    def is_zero(self) -> Mask:
        return self.estimates == 0

    def at(self, deviates: Floats | float) -> Floats:
        """The values that stand at these standard normal deviates."""
        spread = np.sqrt(2 / self.groups)
        bias = np.where(self.is_zero, 0, np.minimum((self.coefficients + 1) / self.groups, spread))
        total = np.where(
            self.is_zero,
            self.reach**2 / np.expm1(_Z * spread),
            2 * self.estimates * self.errors / spread,
        )
        return np.asarray(
            np.sqrt((self.estimates**2 + total * np.expm1(bias + deviates * spread)).clip(0))
        )


def correlation_interval(estimate: Floats, error: Floats, critical: float) -> Floats:
    """Its two ends, by Fisher's transformation."""
    margin = critical * error / (1 - estimate**2)
    return np.tanh(np.arctanh(estimate) + np.outer([-1, 1], margin))
