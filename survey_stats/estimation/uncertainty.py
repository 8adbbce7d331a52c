"""The ways a fit is uncertain, behind one pair of questions: draw, and summarise.

A quantity is *realised* as an array. Under draws, it has a row for each draw. Under the delta
method, it has the estimate and then its slope along each axis of the covariance. Either way, sums
and differences of realised quantities are the realised sums and differences.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import ConvergenceError, check_level
from survey_stats.models.links import Link

FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]


def central_interval(draws: Floats, level: float, axis: int) -> Floats:
    """Both ends, as `numpy.quantile` gives them. Sorting is several times quicker than it is.

    >>> central_interval(np.arange(11.0), 0.5, axis=0).tolist()
    [2.5, 7.5]
    """
    ordered = np.array(np.moveaxis(draws, axis, -1), float, order="C")
    ordered.sort()
    last = ordered.shape[-1] - 1
    ends = []
    for position in (last * (1 - level) / 2, last * (1 + level) / 2):
        below = ordered[..., int(position)]
        above = ordered[..., min(int(position) + 1, last)]
        ends.append(below + position % 1 * (above - below))
    return np.where(np.isnan(ordered[..., -1]), np.nan, ends)


def summarise_draws(draws: Floats, level: float = 0.95) -> pd.DataFrame:
    """Each column's mean, standard deviation and central interval."""
    check_level(level)
    low, high = central_interval(draws, level, axis=0)
    spread = draws.std(axis=0, ddof=1)
    return pd.DataFrame(
        {"estimate": draws.mean(axis=0), "std_error": spread, "conf_low": low, "conf_high": high}
    )


def critical_value(df: Floats | int | None, level: float) -> Floats:
    """Of t on these degrees of freedom, or of z."""
    check_level(level)
    upper = (1 + level) / 2
    return np.asarray(special.ndtri(upper) if df is None else special.stdtrit(df, upper))


def two_sided(statistic: Any, df: Floats | int | None) -> Any:
    """The p value of t on these degrees of freedom, or of z."""
    return 2 * (special.ndtr(-abs(statistic)) if df is None else special.stdtr(df, -abs(statistic)))


def wald_columns(
    estimate: Floats, error: Floats, df: Floats | int | None, level: float
) -> dict[str, Floats]:
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = estimate / error
    margin = critical_value(df, level) * error
    return {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": two_sided(statistic, df),
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }


def wald_table(
    estimate: Floats, error: Floats, df: Floats | int | None, level: float
) -> pd.DataFrame:
    return pd.DataFrame(wald_columns(estimate, error, df, level))


@dataclass(frozen=True)
class Asymptotic:
    """The normal distribution of a maximum-likelihood estimate, or t under a survey design."""

    centre: Floats
    root: Floats
    """A square root of the covariance. It keeps precision where the covariance itself would not."""
    df: int | None = None
    error_name = "Std. error"

    @property
    def known(self) -> bool:
        """False for an estimate on a boundary, which has no such distribution."""
        return not np.isnan(self.root).any()

    @property
    def errors(self) -> Floats:
        return np.asarray(np.linalg.norm(self.root, axis=1))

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
        noise = seeds.normal_draws(rng, count, self.root.shape[1])
        if self.df is not None:
            noise /= np.sqrt(rng.chisquare(self.df, (count, 1)) / self.df)
        return self.centre + noise @ self.root.T

    @property
    def realisations(self) -> int:
        return 1 + self.root.shape[1]

    def realise(self, function: Callable[[Floats], Floats]) -> Floats:
        """Any function of the parameters, which takes and gives one draw per row.

        It is differentiated along the covariance's own axes, so that units cancel.
        """
        steps = 1e-4 * self.root.T
        values = function(self.centre + np.vstack([np.zeros_like(self.centre), steps, -steps]))
        return np.concatenate([values[:1], np.subtract(*np.split(values[1:], 2)) / 2e-4])

    def widened(self, realised: Floats, deviations: Floats) -> Floats:
        """With an independent error, whose covariance is the deviations' cross-product."""
        return np.vstack([realised, np.linalg.qr(deviations, mode="r")])

    def ratio(self, above: Floats, below: Floats) -> Floats:
        value = above[:1] / below[:1]
        return np.concatenate([value, (above[1:] - value * below[1:]) / below[:1]])

    @property
    def realised(self) -> Floats:
        """The parameters themselves, as `realise` would give them."""
        return np.vstack([self.centre, self.root.T])

    def degrees_of_freedom(self, realised: Floats) -> Floats | int | None:
        """Of each of these figures."""
        return self.df

    def summarise(self, realised: Floats, level: float = 0.95) -> pd.DataFrame:
        errors = np.linalg.norm(realised[1:], axis=0)
        return wald_table(realised[0], errors, self.degrees_of_freedom(realised), level)

    def summarise_on(self, link: Link, realised: Floats, level: float = 0.95) -> pd.DataFrame:
        """The interval is made on the link's scale, so it stays within the mean's range."""
        table = self.summarise(realised, level).drop(columns=["statistic", "p_value"])
        index = link.index_of(table["estimate"].to_numpy(), margin=1e-300)
        critical = critical_value(self.degrees_of_freedom(realised), level)
        margin = critical * table["std_error"].to_numpy() / link.derivative(index)
        return table.assign(
            conf_low=link.inverse(index - margin), conf_high=link.inverse(index + margin)
        )

    def wald(self, estimate: Floats, error: Floats, level: float) -> pd.DataFrame:
        return wald_table(estimate, error, self.df, level)

    def critical(self, level: float) -> float:
        return float(critical_value(self.df, level))


@dataclass(frozen=True)
class Sampled:
    """Uncertainty held as draws, one per row, such as a posterior's."""

    values: Floats
    error_name = "SD"

    def covariance(self, chosen: Mask) -> Floats:
        return np.atleast_2d(np.cov(self.values[:, chosen], rowvar=False))

    def typical(self) -> Floats:
        return self.values

    def draws(self, count: int, seed: int) -> Floats:
        """Stored draws in a random order, repeated only if more are asked for than exist."""
        order = seeds.stream(seed, "parameters").permutation(len(self.values))
        return self.values[np.resize(order, count)]

    @property
    def realisations(self) -> int:
        return len(self.values)

    def widened(self, realised: Floats, deviations: Floats) -> Floats:
        root = np.linalg.qr(deviations, mode="r")
        noise = seeds.stream(0, "predictors").standard_normal((len(realised), len(root)))
        return realised + (noise - noise.mean(axis=0)) @ root

    def ratio(self, above: Floats, below: Floats) -> Floats:
        return above / below

    def summarise(self, realised: Floats, level: float = 0.95) -> pd.DataFrame:
        return summarise_draws(realised, level)

    def summarise_on(self, link: Link, realised: Floats, level: float = 0.95) -> pd.DataFrame:
        return self.summarise(realised, level)


@dataclass(frozen=True)
class Bootstrap:
    """Refits, which a "parameter" names by number; −1 is the fit itself.

    The estimate is the fit's own. A hundred refits settle a spread but not a percentile, so
    intervals are t intervals around it.
    """

    count: int
    error_name = "Std. error"

    @property
    def realisations(self) -> int:
        return 1 + self.count

    def typical(self) -> Floats:
        return self.everything()[:1]

    def everything(self) -> Floats:
        return np.arange(-1.0, self.count)[:, None]

    def draws(self, count: int, seed: int) -> Floats:
        return Sampled(self.everything()[1:]).draws(count, seed)

    def _as_slopes(self, realised: Floats) -> tuple[Asymptotic, Floats]:
        slopes = (realised[1:] - realised[1:].mean(axis=0)) / np.sqrt(self.count - 1)
        return Asymptotic(realised[0], slopes.T, self.count - 1), np.vstack([realised[:1], slopes])

    def summarise(self, realised: Floats, level: float = 0.95) -> pd.DataFrame:
        normal, linearised = self._as_slopes(realised)
        return normal.summarise(linearised, level)

    def summarise_on(self, link: Link, realised: Floats, level: float = 0.95) -> pd.DataFrame:
        normal, linearised = self._as_slopes(realised)
        return normal.summarise_on(link, linearised, level)
