"""How well left-out areas were estimated, judged from their respondents' noisy shares.

Most areas have a respondent or two, so each says next to nothing. Together they show the bias, and
whether the errors are as large as the intervals claim.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy import special, stats

from survey_stats.core.arrays import Floats

_RATIOS = np.geomspace(0.25, 32, 71)
_SHAPES = (stats.norm(), stats.t(3, scale=0.7))
"""For the true errors. A few far outliers cost less coverage than a wide spread does."""
_STEPS = (np.arange(120) + 0.5) / 120
_FEWEST_PAIRS = 100
"""Of respondents who share an area, for the error to be told from their noise."""
_LOGISTIC = 0.346
"""A normal effect of variance v flattens a logit by about √(1 + 0.346 v)."""


def held_out_position(draws: Floats, observed: Floats, size: Floats) -> Floats:
    """Where each observed share lies in the distribution of a sample of its size, from 0 to 1.

    The draws are areas by draws. A tie counts as half.
    """
    n = np.maximum(size.round(), 1)[:, None]
    count = (observed[:, None] * n).round()
    return np.asarray(
        np.mean(stats.binom.cdf(count, n, draws) - stats.binom.pmf(count, n, draws) / 2, axis=1)
    )


def log_score(draws: Floats, observed: Floats, size: Floats) -> Floats:
    """The log probability of each area's answers, averaged over its draws. Higher is better."""
    draws = draws.clip(1e-3, 1 - 1e-3)
    yes, no = (size * observed)[:, None], (size * (1 - observed))[:, None]
    each = yes * np.log(draws) + no * np.log1p(-draws)
    return np.asarray(special.logsumexp(each, axis=1) - np.log(draws.shape[1]))


def noise(areas: pd.DataFrame) -> pd.Series:
    """The sampling variance of each observed share."""
    return areas["observed"] * (1 - areas["observed"]) / (areas["size"] - 1).clip(lower=0.01)


def _precision(areas: pd.DataFrame) -> pd.Series:
    """Past about 30 answers, an area's own deviation matters more than its sample's noise."""
    return areas["size"] / (1 + areas["size"] / 30)


def pooled_bias(areas: pd.DataFrame) -> tuple[float, float]:
    """The mean error, and its standard error."""
    weights, error = (
        _precision(areas) / _precision(areas).sum(),
        areas["estimate"] - areas["observed"],
    )
    bias = float(weights @ error)
    return bias, float(np.linalg.norm(weights * (error - bias)))


def pooled_error(areas: pd.DataFrame) -> float:
    """The root mean square error against the true shares, from areas with two answers or more."""
    areas = areas[areas["size"] > 1.5]
    if np.sum(areas["size"] * (areas["size"] - 1)) / 2 < _FEWEST_PAIRS:
        return np.nan
    excess = (areas["estimate"] - areas["observed"]) ** 2 - noise(areas)
    weights = _precision(areas) ** 2 * (1 - 1 / areas["size"])
    return float(np.sqrt(max(np.average(excess, weights=weights), 0)))


@dataclass(frozen=True)
class Coverage:
    """How often intervals hold the true share, with that figure's own 95% interval."""

    estimate: float
    low: float
    high: float
    spread_ratio: float
    """The errors' scale, over the one that the intervals claim."""


def implied_coverage(areas: pd.DataFrame, shift: Floats, bias: Floats, level: float) -> Coverage:
    """By maximum likelihood in the ratio of the true errors' spread to the claimed one.

    The areas have the ``centre`` and ``spread`` of their draws' log-odds, and each
    ``stands_for`` a number of the population's areas. ``shift`` is taken off
    before the spread is judged, and ``bias`` is the part of it that counts against the intervals.
    """
    centre, spread = areas["centre"].to_numpy() - shift, areas["spread"].to_numpy() + 1e-6
    observed, size = areas["observed"].to_numpy(), areas["size"].to_numpy()

    z, standard, rows = special.ndtri((1 + level) / 2), bias / spread, []
    for shape, ratio in product(_SHAPES, _RATIOS):
        errors = ratio * shape.ppf(_STEPS)
        # The mean share stays as it is, so that only the spread is judged.
        variance = np.mean(errors**2) * spread**2
        flattening = np.sqrt((1 + _LOGISTIC * variance) / (1 + _LOGISTIC * spread**2))
        log_odds = (centre * flattening)[:, None] + np.outer(spread, errors)
        covered = shape.cdf((z - standard) / ratio) - shape.cdf((-z - standard) / ratio)
        rows.append(
            [
                log_score(special.expit(log_odds), observed, size).sum(),
                np.average(covered, weights=areas["stands_for"]),
                ratio,
            ]
        )
    profile, coverage, ratios = np.transpose(rows)
    best, plausible = profile.argmax(), coverage[profile >= profile.max() - 1.92]
    return Coverage(coverage[best], plausible.min(), plausible.max(), ratios[best])


def _in_log_odds(areas: pd.DataFrame) -> tuple[float, float]:
    slope = np.average(areas["estimate"] * (1 - areas["estimate"]), weights=_precision(areas))
    bias, error = pooled_bias(areas)
    return bias / slope, error / slope


def coverage_by_size(areas: pd.DataFrame, level: float) -> dict[str | None, Coverage]:
    """For each ``size_class``, and under None for all.

    A bias that all areas share is not held against the intervals: poststratification is meant to
    move every area away from a survey that is unlike the population.
    """
    estimate, observed = (
        np.average(areas[x], weights=areas["size"]) for x in ("estimate", "observed")
    )
    shared = (estimate - observed) / np.average(
        areas["estimate"] * (1 - areas["estimate"]), weights=areas["size"]
    )
    shift, bias = np.zeros((2, len(areas)))
    classes = areas.groupby("size_class", observed=True).indices
    for rows in classes.values():
        own, error = _in_log_odds(areas.iloc[rows])
        beyond_noise = np.sqrt(max((own - shared) ** 2 - error**2, 0))
        bias[rows] = np.sign(own - shared) * beyond_noise
        shift[rows] = shared + bias[rows]
    parts = {None: np.arange(len(areas)), **classes}
    return {
        name: implied_coverage(areas.iloc[rows], shift[rows], bias[rows], level)
        for name, rows in parts.items()
    }
