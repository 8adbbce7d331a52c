"""The sampler's log likelihood of a logit or a probit."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from survey_stats.core import vectorised
from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation.bayes.compiled_posterior import (
    CompiledRows,
    LikelihoodCall,
    likelihood_kernel,
)
from survey_stats.estimation.bayes.products import dot
from survey_stats.models.binary_rows import BinaryRows
from survey_stats.models.links import PROBIT
from survey_stats.models.normal import LOG_ROOT_2PI, MILLS_REACH, log_cdf_and_hazard, mills_ratio


@likelihood_kernel
def _logit(index: Floats, y: Floats, weights: Floats, constants: Floats) -> float:
    """With weights w and shares y of yeses, Σ w (y × index − log(1 + exp(index)))."""
    shares, values = y[0], np.empty(len(weights))
    for i in range(len(weights)):  # The processor overlaps the rows of two short loops better.
        values[i] = vectorised.exp(-abs(index[i]))
    for i in range(len(weights)):
        x, small = index[i], values[i]
        values[i] = (shares[i] - (x > 0)) * x - vectorised.log(1 + small)
        index[i] = weights[i] * (shares[i] - (1.0 if x > 0 else small) / (1 + small))
    return dot(weights, values)


@likelihood_kernel
def _probit(index: Floats, y: Floats, weights: Floats, constants: Floats) -> float:
    """Σ w (y log Φ(index) + (1 − y) log Φ(−index))."""
    shares, values, slopes = y[0], np.empty(len(weights)), np.empty(len(weights))
    for i in range(len(weights)):
        x = index[i]
        unlikely = 1 - shares[i] if x > 0 else shares[i]
        bell, ratio = vectorised.exp(-x * x / 2), mills_ratio(abs(x))
        likely = 1 - ratio * bell
        values[i] = unlikely * (vectorised.log(ratio) - x * x / 2)
        values[i] += (1 - unlikely) * vectorised.log(likely)
        outwards = ((1 - unlikely) * bell / likely - unlikely / ratio) * math.exp(-LOG_ROOT_2PI)
        slopes[i] = outwards if x > 0 else -outwards
    for i in range(len(weights)):
        if abs(index[i]) > MILLS_REACH:
            log_yes, yes_hazard = log_cdf_and_hazard(index[i])
            log_no, no_hazard = log_cdf_and_hazard(-index[i])
            values[i] = shares[i] * log_yes + (1 - shares[i]) * log_no
            slopes[i] = shares[i] * yes_hazard - (1 - shares[i]) * no_hazard
        index[i] = weights[i] * slopes[i]
    return dot(weights, values)


@dataclass(frozen=True, kw_only=True)
class CompiledBinaryRows(CompiledRows):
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

    def likelihood(self) -> LikelihoodCall:
        compiled = _probit if self.family.link.name == PROBIT.name else _logit
        return LikelihoodCall(compiled, self.y)
