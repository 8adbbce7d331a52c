"""Scoring left-out shares, whose samples are binomial."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import special, stats

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats
from survey_stats.population.scoring import RATIOS, Coverage, Scoring, coverage_if

_SHAPES = (stats.norm(), stats.t(3, scale=0.7))
"""For the true errors. A few far outliers cost less coverage than a wide spread does."""
_QUANTILES = (np.arange(120) + 0.5) / 120
_LOGISTIC = 0.346
"""A normal effect of variance v flattens a logit by about √(1 + 0.346 v)."""
_LARGEST_LOG_ODDS = float(special.logit(0.999))
_PROFILE_DROP = 1.92
"""Half of the chi-squared distribution's 95th percentile."""


def held_out_position(draws: Floats, observed: Floats, size: Floats) -> Floats:
    """Where each observed share lies in the distribution of a sample of its size, from 0 to 1.

    The draws are areas by draws. A tie counts as half.
    """
    n = np.maximum(size.round(), 1)[:, None]
    count = (observed[:, None] * n).round()
    below = stats.binom.cdf(count, n, draws) - stats.binom.pmf(count, n, draws) / 2
    return np.asarray(below.mean(axis=1))


def _log_score(log_odds: Floats, observed: Floats, size: Floats) -> Floats:
    """The log of the binomial likelihood's mean over the columns, without its coefficient."""
    log_odds = log_odds.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
    each = size * (observed * log_odds - np.log(1 + np.exp(log_odds)))
    largest = each.max(axis=1)
    return np.asarray(largest + np.log(np.exp(each - largest[:, None]).mean(axis=1)))


class ShareScoring(Scoring):
    """Errors are in log-odds, and their spread is estimated by maximum likelihood."""

    def position(self, draws: Floats, areas: pd.DataFrame) -> Floats:
        return held_out_position(draws, areas["observed"].to_numpy(), areas["size"].to_numpy())

    def log_score(self, draws: Floats, areas: pd.DataFrame) -> Floats:
        observed = areas["observed"].to_numpy()[:, None]
        size = areas["size"].to_numpy()[:, None]
        return _log_score(self.on_error_scale(draws), observed, size)

    def on_error_scale(self, draws: Floats) -> Floats:
        return np.asarray(special.logit(draws.clip(1e-9, 1 - 1e-9)))

    def slope(self, estimates: pd.Series) -> pd.Series:
        return estimates * (1 - estimates)

    def implied_coverage(
        self, areas: pd.DataFrame, *, shift: Floats, bias: Floats, level: float
    ) -> Coverage:
        centre = areas["centre"].to_numpy() - shift
        spread = areas["spread"].to_numpy() + 1e-6
        observed = areas["observed"].to_numpy()[:, None]
        size = areas["size"].to_numpy()[:, None]
        quantiles = {shape: shape.ppf(_QUANTILES) for shape in _SHAPES}

        def at(shape_and_ratio: tuple[stats.rv_continuous, float]) -> list[float]:
            shape, ratio = shape_and_ratio
            errors = ratio * quantiles[shape]
            # The mean share stays as it is, so that only the spread is judged.
            variance = np.mean(errors**2) * spread**2
            flattening = np.sqrt((1 + _LOGISTIC * variance) / (1 + _LOGISTIC * spread**2))
            log_odds = (centre * flattening)[:, None] + np.outer(spread, errors)
            log_likelihood = _log_score(log_odds, observed, size).sum()
            covered = coverage_if(
                areas, ratio=ratio, bias_in_spreads=bias / spread, level=level, shape=shape
            )
            return [log_likelihood, covered, ratio]

        rows = parallel.map_blocks(at, product(_SHAPES, RATIOS))
        profile, coverage, ratios = np.transpose(rows)
        best = profile.argmax()
        plausible = coverage[profile >= profile.max() - _PROFILE_DROP]
        return Coverage(
            estimate=coverage[best],
            low=plausible.min(),
            high=plausible.max(),
            spread_ratio=ratios[best],
        )
