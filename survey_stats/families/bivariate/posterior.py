"""The result of a Bayesian bivariate probit."""

from collections.abc import Iterator
from dataclasses import dataclass

from survey_stats.estimation.bayes.posterior_fit import PosteriorFit
from survey_stats.estimation.fit import Diagnostic
from survey_stats.estimation.regression_fit import Heading
from survey_stats.families.bivariate.diagnostics import (
    RhoDiagnostics,
    for_reports,
    recursive_diagnosis,
)
from survey_stats.families.bivariate.results import SystemFit


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BiprobitPosterior(PosteriorFit, SystemFit):
    def rho_interval(self, level: float = 0.95) -> tuple[float, float]:
        """The central posterior interval for rho."""
        low, high = self._estimates(level).loc["rho", ["conf_low", "conf_high"]]
        return float(low), float(high)

    def _heading(self, level: float) -> Heading:
        heading = super()._heading(level)
        heading.facts.extend([*self._rho_warnings(level), *self._identification_warnings()])
        return heading

    def _diagnosis(self, level: float) -> RhoDiagnostics:
        return recursive_diagnosis(self, level)

    def _diagnostics(self, level: float) -> Iterator[Diagnostic]:
        checks, *others = super()._diagnostics(level)
        yield from (checks, *for_reports(self, level), *others)
