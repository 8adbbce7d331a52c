"""How well left-out areas were estimated, judged from their respondents' noisy means.

Most areas have a respondent or two, so each says next to nothing. Together they show the bias, and
whether the errors are as large as the intervals claim.

An ``areas`` frame has each one's ``estimate``; its respondents' ``observed`` mean, ``variance`` and
effective ``size``; and the number of the population's areas that it ``stands_for``.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from survey_stats.core.arrays import Floats

RATIOS = np.geomspace(0.25, 32, 71)
"""Of the errors' true spread to the claimed one: those that are tried."""
_FEWEST_PAIRS = 100
"""Of respondents who share an area, for the error to be told from their noise."""


def noise(areas: pd.DataFrame) -> pd.Series:
    """The sampling variance of each observed mean."""
    return areas["variance"] / (areas["size"] - 1).clip(lower=0.01)


def precision(areas: pd.DataFrame) -> pd.Series:
    """Past about 30 answers, an area's own deviation matters more than its sample's noise."""
    return areas["size"] / (1 + areas["size"] / 30)


def with_pairs(areas: pd.DataFrame) -> pd.Series:
    """Which areas have about two answers or more, and so show their own noise."""
    return areas["size"] > 1.5


class PooledBias(NamedTuple):
    estimate: float
    std_error: float


def pooled_bias(areas: pd.DataFrame) -> PooledBias:
    """The mean error."""
    weights = precision(areas) / precision(areas).sum()
    error = areas["estimate"] - areas["observed"]
    bias = float(weights @ error)
    return PooledBias(bias, float(np.linalg.norm(weights * (error - bias))))


def pooled_error(areas: pd.DataFrame) -> float:
    """The root mean square error against the true means, from areas with two answers or more."""
    areas = areas[with_pairs(areas)]
    if np.sum(areas["size"] * (areas["size"] - 1)) / 2 < _FEWEST_PAIRS:
        return np.nan
    excess = (areas["estimate"] - areas["observed"]) ** 2 - noise(areas)
    weights = precision(areas) ** 2 * (1 - 1 / areas["size"])
    return float(np.sqrt(max(np.average(excess, weights=weights), 0)))


def coverage_if(
    areas: pd.DataFrame,
    *,
    ratio: float,
    bias_in_spreads: Floats,
    level: float,
    shape: stats.rv_continuous,
) -> float:
    """How often the intervals would hold the truth, if the errors had this spread and shape."""
    z = special.ndtri((1 + level) / 2)
    covered = shape.cdf((z - bias_in_spreads) / ratio) - shape.cdf((-z - bias_in_spreads) / ratio)
    return float(np.average(covered, weights=areas["stands_for"]))


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """How often intervals hold the true share or mean, with that figure's own 95% interval."""

    estimate: float
    low: float
    high: float
    spread_ratio: float
    """The errors' scale, over the one that the intervals claim."""


class Scoring(ABC):
    """What depends on how a sample's mean varies around its area's. Draws are areas by draws."""

    @abstractmethod
    def position(self, draws: Floats, areas: pd.DataFrame) -> Floats:
        """Where each observed mean lies among those of samples of its size, from 0 to 1."""

    @abstractmethod
    def log_score(self, draws: Floats, areas: pd.DataFrame) -> Floats:
        """The log probability of each area's answers, averaged over its draws. Higher is better."""

    @abstractmethod
    def on_error_scale(self, draws: Floats) -> Floats:
        """Where errors are symmetric. The areas' ``centre`` and ``spread`` are on this scale."""

    @abstractmethod
    def slope(self, estimates: pd.Series) -> pd.Series:
        """How far each estimate moves for one unit of that scale."""

    @abstractmethod
    def implied_coverage(
        self, areas: pd.DataFrame, *, shift: Floats, bias: Floats, level: float
    ) -> Coverage:
        """From the ratio of the true errors' spread to the claimed one.

        ``shift`` is taken off before the spread is judged, and ``bias`` is the part of it that
        counts against the intervals.
        """

    def coverage_by_size(self, areas: pd.DataFrame, level: float) -> dict[str | None, Coverage]:
        """For each ``size_class``, and under None for all.

        A bias that all areas share is not held against the intervals: poststratification is meant
        to move every area away from a survey that is unlike the population.
        """
        estimate, observed, slope = (
            np.average(column, weights=areas["size"])
            for column in (areas["estimate"], areas["observed"], self.slope(areas["estimate"]))
        )
        shared = (estimate - observed) / slope
        shift, bias = np.zeros((2, len(areas)))
        classes = areas.groupby("size_class", observed=True).indices
        for rows in classes.values():
            part = areas.iloc[rows]
            own = pooled_bias(part)
            slope = np.average(self.slope(part["estimate"]), weights=precision(part))
            excess = own.estimate / slope - shared
            beyond_noise = np.sqrt(max(excess**2 - (own.std_error / slope) ** 2, 0))
            bias[rows] = np.sign(excess) * beyond_noise
            shift[rows] = shared + bias[rows]
        parts = {None: np.arange(len(areas)), **classes}
        return {
            name: self.implied_coverage(
                areas.iloc[rows], shift=shift[rows], bias=bias[rows], level=level
            )
            for name, rows in parts.items()
        }
