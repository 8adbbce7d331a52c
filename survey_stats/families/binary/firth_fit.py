"""A logit or probit with Firth's penalty."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats
from survey_stats.estimation.likelihood import Likelihood, Maximum
from survey_stats.estimation.likelihood_fit import LikelihoodFit
from survey_stats.estimation.regression_fit import Heading
from survey_stats.families.binary.firth import Firth, PenalisedProfile
from survey_stats.models.identification import whitening


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FirthFit(LikelihoodFit):
    _intervals: dict[float, Floats] = field(default_factory=dict)

    @classmethod
    def _maximum(cls, likelihood: Likelihood, explain: Any) -> Maximum:
        firth = Firth(likelihood)
        point = firth.estimate()
        return Maximum(
            point=point,
            value=likelihood.value(point),
            information=firth.information(point),
            scores=likelihood.scores,
            reweighted=lambda weights: Firth(replace(likelihood, weights=weights)).objective,
            matrices=likelihood.x,
            penalty_variance=firth.penalty_variance(point),
        )

    @property
    def _has_likelihood_ratio(self) -> bool:
        return False

    @property
    def _is_profiled(self) -> bool:
        """Near separation the likelihood is far from quadratic, and Wald intervals miss."""
        return self.spec.sample.sampling.is_classical

    @cached_property
    def _profiles(self) -> list[PenalisedProfile]:
        model_matrix = self.spec.equations[0].model_matrix
        x = model_matrix.build(self.spec.sample.data)
        whiten = whitening(x, model_matrix.names)
        firth = Firth(Likelihood.of(self.spec, [x @ whiten]))
        estimate = np.linalg.solve(whiten, self.uncertainty.centre)
        return [PenalisedProfile(firth, estimate, row) for row in whiten]

    @cached_property
    def _profile_ratios(self) -> Floats:
        return np.array([profile.ratio(0.0) for profile in self._profiles])

    def _estimates(self, level: float) -> pd.DataFrame:
        table = super()._estimates(level)
        if not self._is_profiled:
            return table
        if level not in self._intervals:
            with parallel.single_threaded_blas():
                self._intervals[level] = np.array([x.interval(level) for x in self._profiles])
        table[["conf_low", "conf_high"]] = self._intervals[level].copy()
        table["statistic"] = np.sign(table["estimate"]) * np.sqrt(self._profile_ratios)
        table["p_value"] = special.chdtrc(1, self._profile_ratios)
        return table

    def _published(self, level: float) -> tuple[pd.DataFrame, list[str]]:
        table, notes = super()._published(level)
        return table, [*notes, "Estimated with Firth's penalty."]

    def _heading(self, level: float) -> Heading:
        heading = super()._heading(level)
        if self._is_profiled:
            heading.notes.append(
                "Intervals, z and p come from the profile of the penalised likelihood."
            )
        return heading

    def _check_rows(self) -> list[tuple[str, str]]:
        rows = dict(super()._check_rows()) | {"Separation": "allowed for by Firth's penalty"}
        return list(rows.items())
