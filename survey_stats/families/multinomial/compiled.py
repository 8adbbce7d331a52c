"""The compiled log posterior of a multinomial logit."""

import math

import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.compiled import kernel
from survey_stats.estimation.bayes.density import Posterior, complete, expand, row_add, row_dot
from survey_stats.estimation.bayes.sampler_rows import LogPosterior, SamplerRows
from survey_stats.estimation.bayes.target import bound


@kernel()
def _log_posterior(
    point: Floats, data: tuple[Posterior, Ints, Floats, int]
) -> tuple[float, Floats]:
    posterior, chosen, weights, equations = data
    expanded = expand(point, posterior)
    theta = expanded[0]
    n = len(weights)
    total = 0.0
    adjoint, index, odds = np.zeros(len(theta)), np.empty(equations), np.empty(equations)
    for i in range(n):
        highest = 0.0
        for k in range(equations):
            index[k] = row_dot(posterior.x, k * n + i, theta)
            highest = max(highest, index[k])
        everything = math.exp(-highest)
        for k in range(equations):
            odds[k] = math.exp(index[k] - highest)
            everything += odds[k]
        own = index[chosen[i]] if chosen[i] >= 0 else 0.0
        total += weights[i] * (own - highest - math.log(everything))
        for k in range(equations):
            slope = (1.0 if k == chosen[i] else 0.0) - odds[k] / everything
            row_add(posterior.x, k * n + i, weights[i] * slope, adjoint)
    return complete(point, posterior, expanded, total, adjoint)


class CompiledMultinomialRows(SamplerRows):
    def log_posterior(self, posterior: Posterior, offset: Floats, centre: Floats) -> LogPosterior:
        names = [role.name for role in self.family.equations]
        of_level = np.array([names.index(x) if x in names else -1 for x in self.family.levels])
        data = (posterior, of_level[self.y[0].astype(np.intp)], self.weights, len(names))
        return bound(_log_posterior, data, centre)
