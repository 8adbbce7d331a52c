"""The two ways a fit is uncertain, behind one pair of questions: draw, and summarise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import ConvergenceError, check_level

Quantity = Callable[[Floats], Floats]
"""Maps parameters, one draw per row, to values, one draw per row."""


def summarise_draws(draws: Floats, level: float = 0.95) -> pd.DataFrame:
    """Each column's mean, standard deviation and central interval."""
    check_level(level)
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    spread = draws.std(axis=0, ddof=1)
    return pd.DataFrame(
        {"estimate": draws.mean(axis=0), "std_error": spread, "conf_low": low, "conf_high": high}
    )


@dataclass(frozen=True)
class Asymptotic:
    """The normal distribution of a maximum-likelihood estimate, or t under a survey design."""

    centre: Floats
    root: Floats
    """A square root of the covariance. It keeps precision where the covariance itself would not."""
    df: int | None = None

    @property
    def known(self) -> bool:
        """False for an estimate on a boundary, which has no such distribution."""
        return not np.isnan(self.root).any()

    def covariance(self, chosen: Mask) -> Floats:
        return self.root[chosen] @ self.root[chosen].T

    def typical(self) -> Floats:
        """The parameters that a point prediction averages over."""
        return self.centre[None]

    def draws(self, count: int, seed: int) -> Floats:
        if not self.known:
            raise ConvergenceError(
                "This estimate is on a boundary, so its uncertainty cannot be drawn. "
                "Use the Bayesian fit (ss.bayes)."
            )
        rng = seeds.stream(seed, "parameters")
        noise = rng.standard_normal((count, self.root.shape[1]))
        if self.df is not None:
            noise /= np.sqrt(rng.chisquare(self.df, (count, 1)) / self.df)
        return self.centre + noise @ self.root.T

    def summarise(self, quantity: Quantity, level: float = 0.95) -> pd.DataFrame:
        """The delta method, differentiating along the covariance's own axes so units cancel."""
        if not self.known:
            [estimate] = quantity(self.typical())
            return self.wald(estimate, np.full_like(estimate, np.nan), level)
        steps = 1e-4 * self.root.T
        values = quantity(self.centre + np.vstack([np.zeros_like(self.centre), steps, -steps]))
        slopes = np.subtract(*np.split(values[1:], 2)) / 2e-4
        return self.wald(values[0], np.linalg.norm(slopes, axis=0), level)

    def wald(self, estimate: Floats, error: Floats, level: float) -> pd.DataFrame:
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = estimate / error
        tail = (
            special.ndtr(-abs(statistic))
            if self.df is None
            else special.stdtr(self.df, -abs(statistic))
        )
        margin = self.critical(level) * error
        columns = {
            "estimate": estimate,
            "std_error": error,
            "statistic": statistic,
            "p_value": 2 * tail,
        }
        return pd.DataFrame(
            columns | {"conf_low": estimate - margin, "conf_high": estimate + margin}
        )

    def critical(self, level: float) -> float:
        check_level(level)
        upper = (1 + level) / 2
        return float(special.ndtri(upper) if self.df is None else special.stdtrit(self.df, upper))


@dataclass(frozen=True)
class Sampled:
    """Uncertainty held as draws, one per row, such as a posterior's."""

    values: Floats

    def covariance(self, chosen: Mask) -> Floats:
        return np.atleast_2d(np.cov(self.values[:, chosen], rowvar=False))

    def typical(self) -> Floats:
        return self.values

    def draws(self, count: int, seed: int) -> Floats:
        """Stored draws in a random order, repeated only if more are asked for than exist."""
        order = seeds.stream(seed, "parameters").permutation(len(self.values))
        return self.values[np.resize(order, count)]

    def summarise(self, quantity: Quantity, level: float = 0.95) -> pd.DataFrame:
        return summarise_draws(quantity(self.values), level)
