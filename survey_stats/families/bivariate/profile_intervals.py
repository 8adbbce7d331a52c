"""Profile-likelihood intervals for effects and predictions that rest on a weakly determined rho.

Given t = athrho the likelihood is concave, and a figure is about normal, with an estimate g(t) and
an error s(t). With D(t) for the deviance of t, the profile deviance of a value θ is therefore

    min over t of D(t) + ((θ − g(t)) / s(t))².
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import interpolate

from survey_stats.core.arrays import Floats
from survey_stats.estimation.derived import Combination, DerivedFigures
from survey_stats.estimation.uncertainty import Asymptotic
from survey_stats.models.links import Link

_STEPS = 40
"""Between two points of the profile, at which the curves are interpolated."""


class ProfilePoint(NamedTuple):
    athrho: float
    deviance: float
    """Twice the fall from the maximum, over any design effect."""
    slope: float
    """Of the deviance."""
    given: Asymptotic
    """The estimates' distribution if this athrho were known."""


class _Curves(NamedTuple):
    """D, g and s. The rows are values of athrho, and the columns are figures."""

    deviance: Floats
    estimate: Floats
    error: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class ProfiledFigures(DerivedFigures):
    """The estimates and standard errors are the usual ones. Intervals and tests are not."""

    uncertainty: Asymptotic
    points: Sequence[ProfilePoint]
    """In order of athrho. The maximum is one of them."""
    at_points: Sequence[Floats]
    """The figures, as realised at each."""
    is_design_scaled: bool
    interval_name = "profile-likelihood interval"

    def combined(self, combination: Combination) -> Self:
        at_points = [combination(realised) for realised in self.at_points]
        return replace(super().combined(combination), at_points=at_points)

    @cached_property
    def _curves(self) -> _Curves:
        athrho = np.array([point.athrho for point in self.points])
        steps = np.arange((len(athrho) - 1) * _STEPS + 1) / _STEPS
        fine = np.interp(steps, np.arange(len(athrho)), athrho)
        deviance = interpolate.CubicHermiteSpline(
            athrho, [point.deviance for point in self.points], [x.slope for x in self.points]
        )
        estimates = [realised[0] for realised in self.at_points]
        errors = [np.linalg.norm(realised[1:], axis=0) for realised in self.at_points]
        return _Curves(
            deviance=deviance(fine).clip(0)[:, None],
            estimate=interpolate.CubicSpline(athrho, estimates)(fine),
            error=interpolate.PchipInterpolator(athrho, errors)(fine),
        )

    def _interval(self, level: float, link: Link | None) -> dict[str, Floats]:
        """The least and the greatest value whose deviance is under the critical one."""
        deviance, estimate, error = self._curves
        spare = self.uncertainty.critical(level) ** 2 - deviance
        inside = spare[:, 0] >= 0
        estimate, margin = estimate[inside], error[inside] * np.sqrt(spare[inside])
        if link is None:
            low, high = estimate - margin, estimate + margin
        else:
            index = link.index_of(estimate, margin=1e-300)
            margin = margin / link.derivative(index)
            low, high = link.inverse(index - margin), link.inverse(index + margin)
        return {"conf_low": low.min(axis=0), "conf_high": high.max(axis=0)}

    def _statistic(self) -> Floats:
        """The signed root of the least deviance at or beyond zero, to agree with `_interval`."""
        deviance, estimate, error = self._curves
        sign = np.sign(self.realised[0])
        with np.errstate(divide="ignore", invalid="ignore"):
            distance = (sign * estimate).clip(0) / error
        return np.asarray(sign * np.sqrt(np.fmin.reduce(deviance + distance**2)))

    def summarise(self, level: float = 0.95, link: Link | None = None) -> pd.DataFrame:
        table = super().summarise(level, link).assign(**self._interval(level, link))
        if link is None:
            statistic = self._statistic()
            tests = self.uncertainty.wald(statistic, np.ones_like(statistic), level)
            table[["statistic", "p_value"]] = tests[["statistic", "p_value"]]
        return table

    def interval_notes(self) -> list[str]:
        scaled = "design-scaled " if self.is_design_scaled else ""
        note = f"As rho is uncertain, intervals and tests are by {scaled}profile likelihood"
        if not self.uncertainty.known:
            return [f"{note}."]
        return [f"{note}, not from the standard errors. as_stata=True gives Stata's."]
