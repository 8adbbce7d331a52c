"""The sampler's log likelihood of a bivariate probit."""

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.estimation.bayes.compiled_posterior import (
    CompiledRows,
    LikelihoodCall,
    likelihood_kernel,
)
from survey_stats.estimation.bayes.products import dot
from survey_stats.families.bivariate import cdf


@likelihood_kernel
def _log_likelihood(index: Floats, signs: Floats, weights: Floats, constants: Floats) -> float:
    """The signs are the first outcome's, the second's, and their product."""
    n = len(weights)
    h, k, athrho = index[:n], index[n : 2 * n], index[2 * n]
    for i in range(n):
        h[i] = cdf.signed(signs[0, i], h[i])
        k[i] *= signs[1, i]
    rows = cdf.score(h, k, signs[2], athrho, cdf.quadrature(athrho))
    for i in range(n):
        h[i] = weights[i] * signs[0, i] * rows[1, i]
        k[i] = weights[i] * signs[1, i] * rows[2, i]
        rows[3, i] *= signs[2, i]
    index[2 * n] = dot(weights, rows[3])
    return dot(weights, rows[0])


class CompiledBivariateRows(CompiledRows):
    def likelihood(self) -> LikelihoodCall:
        first, second = 2 * self.y - 1
        signs = np.array([first, second, first * second])
        return LikelihoodCall(_log_likelihood, signs)
