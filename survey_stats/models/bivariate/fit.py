"""The result of a bivariate probit by maximum likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError
from survey_stats.display.table import Row, Table
from survey_stats.models import covariance
from survey_stats.models.bivariate.profile import EDGE, GRID, Profile, climb
from survey_stats.models.bivariate.system import SystemFit
from survey_stats.models.covariance import Test
from survey_stats.models.likelihood_fit import LikelihoodFit, Maximum
from survey_stats.models.uncertainty import Asymptotic, Sampled

_SHOWN_FROM_ERROR = 0.15


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BiprobitFit(LikelihoodFit, SystemFit):
    """The result of `biprobit`. Parameters are named ``outcome:term``, and then ``athrho``."""

    peaks: tuple[float, ...]
    """The athrho of each of the likelihood's maxima, highest first, if it had to be profiled."""
    _profile: Profile
    _whiten: Floats
    _rho_design_effect: float

    family = "bivariate probit"

    def on_columns(self, matrices: Sequence[Floats]) -> tuple[Maximum, Floats]:
        first, second = (np.ascontiguousarray(x.T) for x in matrices)
        model = replace(self._profile.model, x=(first, second))
        profile = Profile(model)
        point, value, information = climb(model, profile.at(profile.peaks()[0])[0])
        maximum = Maximum(point, value, information, np.eye(len(point)))
        return maximum, covariance.score_variance(model.score_obs(point), self.sample)

    @property
    def at_boundary(self) -> bool:
        """Whether the likelihood rises all the way to rho = ±1."""
        return bool(abs(self.uncertainty.centre[-1]) >= EDGE)

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        if self.at_boundary:
            return (
                *super().caveats,
                f"rho is at the boundary ({self.rho:+.0f}), where standard errors and tests mean "
                "nothing, so none are given. ss.bayes.biprobit gives intervals here.",
            )
        if not self._profiled:
            return super().caveats
        (low, high), test = self.rho_interval(), self.rho_test
        margin = self.uncertainty.critical(0.95) * np.linalg.norm(self.uncertainty.root[-1])
        wald = np.ptp(np.tanh(self.uncertainty.centre[-1] + np.array([-margin, margin])))
        if high - low < 1.5 * wald and not (low < 0 < high and test and test.p_value < 0.05):
            return super().caveats
        return (
            *super().caveats,
            "These standard errors and tests overstate the precision: the likelihood allows any "
            f"rho from {low:.2f} to {high:.2f}. Rely on that interval, or on ss.bayes.biprobit.",
        )

    @property
    def _profiled(self) -> bool:
        """Whether rho is uncertain enough for its profile to be shown without being asked for."""
        return bool(self.peaks) or bool(
            np.linalg.norm(self.uncertainty.root[-1]) > _SHOWN_FROM_ERROR
        )

    def _rivals(self, level: float) -> list[float]:
        """The other maxima that lie within rho's interval."""
        floor = self._profile.at(self.uncertainty.centre[-1])[1] - self._fall(level, self._scale)
        return [t for t in self.peaks[1:] if self._profile.at(t)[1] > floor]

    @cached_property
    def llf_separate(self) -> float:
        """The log likelihood with rho at zero: the sum of two separate probits'."""
        return float(self._profile.at(0.0)[1] * self.sample.weights.mean())

    @property
    def rho_test(self) -> Test | None:
        """The test of rho = 0: likelihood ratio, or Wald on athrho under a sandwich."""
        if self.at_boundary:
            return None
        if self._classical:
            return Test("LR", max(2 * (self.llf - self.llf_separate), 0), 1)
        return self.wald_test(["athrho"])

    def _fall(self, level: float, scale: float) -> float:
        return self.uncertainty.critical(level) ** 2 / 2 * scale

    @cached_property
    def _scale(self) -> float:
        """The design effect by which the likelihood ratio is divided under a sandwich.

        It is never under one: where rho is weakly determined the sandwich rests on few rows, and
        often comes out far too small. The boundary has no Wald variances to compare. There it is
        the design effect of athrho's efficient score, at the inner end of the 95% interval.
        """
        scale, model = max(self._rho_design_effect, 1), self._profile.model
        for _ in range(8 if self.at_boundary and not self._classical else 0):
            inner = min(
                self._profile.interval(self.uncertainty.centre[-1], self._fall(0.95, scale)),
                key=abs,
            )
            point = self._profile.at(float(np.arctanh(inner)) if abs(inner) < 1 else 0.0)[0]
            curvature = model.objective(point)[2]
            efficient = np.append(-np.linalg.solve(curvature[:-1, :-1], curvature[:-1, -1]), 1)
            scores = model.score_obs(point) @ efficient
            variance = covariance.score_variance(scores[:, None], self.sample)[0, 0]
            scale = max(float(variance / np.sum(scores**2 / model.weights)), 1)
        return scale

    def rho_interval(self, level: float = 0.95) -> tuple[float, float]:
        """The profile-likelihood interval for rho, design-scaled under a sandwich."""
        return self._profile.interval(self.uncertainty.centre[-1], self._fall(level, self._scale))

    def profile(self) -> pd.DataFrame:
        """The best log likelihood, ``llf``, at each of a range of values of ``rho``."""
        llf = self._profile.curve() * self.sample.weights.mean()
        return self.marked(pd.DataFrame({"rho": np.tanh(GRID), "llf": llf}))

    def sensitivity(self, rho: list[float] | None = None, level: float = 0.95) -> pd.DataFrame:
        """The average treatment effect with rho held at each value; intervals take rho as known."""
        model, rows = self._profile.model, []
        values = np.linspace(-0.9, 0.9, 19).round(1) if rho is None else np.atleast_1d(rho)
        if not len(values) or not np.all(np.abs(values) <= np.tanh(EDGE)):
            raise OptionError(f"Each rho must lie strictly between -1 and 1; got {rho}.")
        for value in values:
            point = self._profile.at(float(np.arctanh(value)))[0]
            variance = naive = np.linalg.inv(model.objective(point)[2][:-1, :-1])
            if not self._classical:
                meat = covariance.score_variance(model.score_obs(point)[:, :-1], self.sample)
                variance = naive @ meat @ naive
            root = self._whiten[:, :-1] @ covariance.symmetric_root(variance)
            given = Asymptotic(self._whiten @ point, root, self.design_df)
            rows.append(given.summarise(replace(self, uncertainty=given).treatment_effect(), level))
        table = pd.concat(rows, ignore_index=True).drop(columns=["statistic", "p_value"])
        table.insert(0, "rho", values)
        return self.marked(table)

    def rho_warnings(self, level: float = 0.95) -> list[str]:
        low, high = self.rho_interval(level)
        span, found = f"from {low:.2f} to {high:.2f}", super().rho_warnings(level)
        for t in self._rivals(level):
            found.append(
                f"The likelihood has a second maximum, nearly as high, at rho = {np.tanh(t):.2f}."
            )
        if self.treatment:
            ends = np.arctanh(np.clip([low, high], -np.tanh(EDGE), np.tanh(EDGE)))
            points = [
                self._profile.at(float(t))[0]
                for t in (*ends, *GRID[(ends[0] < GRID) & (ends[1] > GRID)])
            ]
            along: Any = Sampled(np.array(points) @ self._whiten.T)
            effects = replace(self, uncertainty=along).treatment_effect()
            if effects.min() < 0 < effects.max():
                found.append(
                    f"The effect of {self.treatment.column} changes sign within rho's interval: as "
                    f"rho goes {span}, it ranges from {effects.min():+.3f} to {effects.max():+.3f}."
                )
        return found

    def _estimates(self, level: float) -> pd.DataFrame:
        table = super()._estimates(level)
        athrho = dict(zip(table.columns, table.to_numpy()[-1], strict=True))
        ends = np.tanh([athrho["conf_low"], athrho["conf_high"]])
        low, high = self.rho_interval(level) if self.at_boundary else ends
        rho = {"estimate": self.rho, "std_error": (1 - self.rho**2) * athrho["std_error"]}
        row = pd.DataFrame(
            rho | {"conf_low": low, "conf_high": high}, ["rho"], table.columns, float
        )
        both = pd.concat([table, row])
        both.attrs = table.attrs
        return both

    def checks(self) -> Table:
        counts = np.bincount((2 * self.observed[0] + self.observed[1]).astype(int), minlength=4)
        rows = [
            ("Optimiser", "rho at the boundary" if self.at_boundary else "converged"),
            ("Separation and exact collinearity", "none"),
            (
                "Other maxima within rho's 95% interval",
                str(len(self._rivals(0.95))) if self.peaks else "not searched",
            ),
            (
                "Rows that are no/no, no/yes, yes/no and yes/yes",
                ", ".join(f"{n:,}" for n in counts),
            ),
        ]
        return Table(
            "Estimation checks", ("Check", "Result"), tuple(map(Row, rows)), self.caveats, stub=2
        )

    def _header(self, level: float) -> tuple[str, list[str], list[str]]:
        facts, notes = self._fit_facts(), self.error_notes()
        if test := self.rho_test:
            notes.insert(0, f"Test of rho = 0: {test}.")
        if self._profiled:
            low, high = self.rho_interval(level)
            scaled = "" if self._classical else ", design-scaled"
            notes.insert(
                0, f"Profile-likelihood interval for rho{scaled}: [{low:.4f}, {high:.4f}]."
            )
            facts += self.rho_warnings(level)
        return self._kind.capitalize(), [*facts, *self.identification_warnings()], notes
