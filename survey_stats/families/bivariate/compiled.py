"""The compiled log posterior of a bivariate probit."""

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.core.compiled import kernel
from survey_stats.estimation.bayes.density import Posterior, complete, expand, row_add, row_dot
from survey_stats.estimation.bayes.sampler_rows import LogPosterior, SamplerRows
from survey_stats.estimation.bayes.target import bound
from survey_stats.families.bivariate import cdf


@kernel()
def _log_posterior(point: Floats, data: tuple[Posterior, Floats, Floats]) -> tuple[float, Floats]:
    posterior, signs, weights = data
    expanded = expand(point, posterior)
    theta = expanded[0]
    n = len(weights)
    athrho = len(posterior.centre) - 1
    h, k = np.empty(n), np.empty(n)
    for i in range(n):
        h[i] = cdf.signed(signs[0, i], row_dot(posterior.x, i, theta))
        k[i] = signs[1, i] * row_dot(posterior.x, n + i, theta)
    both = signs[0] * signs[1]
    rows = cdf.score(h, k, both, theta[athrho], cdf.quadrature(theta[athrho]))
    total = 0.0
    adjoint = np.zeros(len(theta))
    for i in range(n):
        total += weights[i] * rows[0, i]
        row_add(posterior.x, i, weights[i] * signs[0, i] * rows[1, i], adjoint)
        row_add(posterior.x, n + i, weights[i] * signs[1, i] * rows[2, i], adjoint)
        adjoint[athrho] += weights[i] * both[i] * rows[3, i]
    return complete(point, posterior, expanded, total, adjoint)


class CompiledBivariateRows(SamplerRows):
    def log_posterior(self, posterior: Posterior, offset: Floats, centre: Floats) -> LogPosterior:
        return bound(_log_posterior, (posterior, 2 * self.y - 1, self.weights), centre)
