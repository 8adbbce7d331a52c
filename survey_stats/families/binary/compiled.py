"""The compiled log posterior of a logit or a probit."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.compiled import kernel
from survey_stats.estimation.bayes.density import Posterior, complete, expand, row_add, row_dot
from survey_stats.estimation.bayes.sampler_rows import LogPosterior, SamplerRows
from survey_stats.estimation.bayes.target import bound
from survey_stats.models.binary_rows import BinaryRows
from survey_stats.models.links import PROBIT
from survey_stats.models.normal import log_cdf_and_hazard

_compiled = kernel()


@_compiled
def _binomial(index: float, yes: float, no: float, probit: bool) -> tuple[float, float]:
    """yes × log F(index) + no × log F(−index), and its derivative."""
    if not probit:
        small = math.exp(-abs(index))
        p = (1.0 if index > 0 else small) / (1 + small)
        value = yes * index - (yes + no) * (max(index, 0.0) + math.log(1 + small))
        return value, yes - (yes + no) * p
    value = slope = 0.0
    for weight, sign in ((yes, 1.0), (no, -1.0)):
        if weight > 0:
            log_cdf, hazard = log_cdf_and_hazard(sign * index)
            value += weight * log_cdf
            slope += weight * sign * hazard
    return value, slope


@_compiled
def _log_posterior(point: Floats, data: tuple[Posterior, Floats, bool]) -> tuple[float, Floats]:
    posterior, counts, probit = data
    expanded = expand(point, posterior)
    theta = expanded[0]
    total = 0.0
    adjoint = np.zeros(len(theta))
    for i in range(len(counts)):
        value, slope = _binomial(row_dot(posterior.x, i, theta), counts[i, 1], counts[i, 0], probit)
        total += value
        row_add(posterior.x, i, slope, adjoint)
    return complete(point, posterior, expanded, total, adjoint)


@dataclass(frozen=True, kw_only=True)
class CompiledBinaryRows(SamplerRows):
    """Respondents with the same predictors share a row, which counts their noes and yeses."""

    binomial: BinaryRows

    merges_outcomes = True

    @classmethod
    def of(cls, family: Any, row: Ints, first: Ints, weights: Floats) -> Self:
        totals = [np.bincount(row, weights * (family.y[0] == answer)) for answer in (0, 1)]
        counts = np.column_stack(totals).astype(float)
        everyone = counts.sum(axis=1)
        return cls(
            family=family,
            y=counts[None, :, 1] / everyone,
            weights=everyone,
            binomial=BinaryRows(family.link, counts),
        )

    def derivatives(self, index: Floats) -> tuple[Floats, Any]:
        return self.binomial.derivatives(index)

    def log_posterior(self, posterior: Posterior, offset: Floats, centre: Floats) -> LogPosterior:
        is_probit = self.family.link.name == PROBIT.name
        return bound(_log_posterior, (posterior, self.binomial.counts, is_probit), centre)
