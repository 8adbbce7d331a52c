"""Scoring left-out means. Their samples' noise is measured within the areas, not assumed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError
from survey_stats.population.scoring import (
    RATIOS,
    Coverage,
    Scoring,
    coverage_if,
    noise,
    with_pairs,
)

_FEWEST_DF = 10
_PRIOR_DF = 10
"""An area's variance is shrunk to the pooled one as if it had this many more answers."""
_Z = special.ndtri(0.975)


@dataclass(frozen=True)
class MeanScoring(Scoring):
    within_variance: float
    """Of one answer around its area's mean."""

    @classmethod
    def of(cls, areas: pd.DataFrame) -> "MeanScoring":
        """Pooled over the areas, from their ``variance`` and ``size``."""
        df = np.sum(areas["size"] - 1)
        squares = np.sum(areas["variance"] * areas["size"])
        if df < _FEWEST_DF or not squares > 0 or not with_pairs(areas).any():
            raise DataError(
                "Validating a mean needs respondents who share an area and differ, to tell the "
                "model's error from their own variation. Too few of these do."
            )
        return cls(float(squares / df))

    def position(self, draws: Floats, areas: pd.DataFrame) -> Floats:
        size = areas["size"].to_numpy()
        squares = areas["variance"].to_numpy() * size + _PRIOR_DF * self.within_variance
        std_error = np.sqrt(squares / (size - 1 + _PRIOR_DF) / size)
        errors = areas["observed"].to_numpy()[:, None] - draws
        return np.asarray(special.ndtr(errors / std_error[:, None]).mean(axis=1))

    def log_score(self, draws: Floats, areas: pd.DataFrame) -> Floats:
        """Normal, and without the constant that all methods share."""
        variance = self.within_variance / areas["size"].to_numpy()[:, None]
        each = -((areas["observed"].to_numpy()[:, None] - draws) ** 2) / (2 * variance)
        return np.asarray(special.logsumexp(each, axis=1) - np.log(draws.shape[1]))

    def on_error_scale(self, draws: Floats) -> Floats:
        return draws

    def slope(self, estimates: pd.Series) -> pd.Series:
        return pd.Series(1.0, estimates.index)

    def implied_coverage(
        self, areas: pd.DataFrame, *, shift: Floats, bias: Floats, level: float
    ) -> Coverage:
        """By the method of moments, which holds for skewed amounts and overdispersed counts.

        An area's squared error less its sample's noise is unbiased for its true squared error,
        whatever the answers' distribution. The interval has the ratios that a z test accepts.
        """
        spread = areas["spread"].to_numpy() + 1e-6 * np.sqrt(self.within_variance)
        normal = stats.norm()
        coverage = np.array(
            [
                coverage_if(
                    areas, ratio=x, bias_in_spreads=bias / spread, level=level, shape=normal
                )
                for x in RATIOS
            ]
        )
        used = with_pairs(areas).to_numpy()
        if not used.any():
            return Coverage(
                estimate=np.nan, low=coverage.min(), high=coverage.max(), spread_ratio=np.nan
            )
        excess = (areas["centre"] - shift - areas["observed"]) ** 2 - noise(areas)
        z = self._tests(
            excess.to_numpy()[used], claimed=spread[used] ** 2, size=areas["size"].to_numpy()[used]
        )
        best = np.abs(z).argmin()
        plausible = coverage[np.abs(z) <= max(_Z, abs(z[best]))]
        return Coverage(
            estimate=coverage[best],
            low=plausible.min(),
            high=plausible.max(),
            spread_ratio=RATIOS[best],
        )

    def _tests(self, excess: Floats, *, claimed: Floats, size: Floats) -> Floats:
        """For each ratio, the z statistic of E(excess) = ratio² × claimed variance."""
        expected = np.outer(RATIOS**2, claimed)
        sampling = self.within_variance / size
        variance = 2 * (expected + sampling) ** 2 + 2 * sampling**2 / (size - 1)
        weights = claimed / variance
        scores = weights * (excess - expected)
        # Where areas vary unequally, the sandwich is the larger variance; with few, it is noisy.
        fitted_ratio = (weights @ excess) / (weights @ claimed)
        residuals = weights * (excess - np.outer(fitted_ratio, claimed))
        sandwich = np.sum(residuals**2, axis=1)
        classical = np.sum(weights**2 * variance, axis=1)
        return np.asarray(scores.sum(axis=1) / np.sqrt(np.maximum(sandwich, classical)))
