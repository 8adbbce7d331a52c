"""The sampler's log likelihood of a multinomial logit."""

import numpy as np

from survey_stats.core import vectorised
from survey_stats.core.arrays import Floats
from survey_stats.estimation.bayes.compiled_posterior import (
    CompiledRows,
    LikelihoodCall,
    likelihood_kernel,
)
from survey_stats.estimation.bayes.products import dot


@likelihood_kernel
def _log_likelihood(index: Floats, y: Floats, weights: Floats, constants: Floats) -> float:
    """y is the equation of each row's level, or -1 for the base level."""
    n, chosen, equations = len(weights), y[0], int(constants[0])
    highest, everything, values = np.zeros(n), np.empty(n), np.zeros(n)
    for k in range(equations):
        own = index[k * n :]
        for i in range(n):
            highest[i] = own[i] if own[i] > highest[i] else highest[i]
            values[i] += own[i] if chosen[i] == k else 0.0
    for i in range(n):
        everything[i] = vectorised.exp(-highest[i])
    for k in range(equations):
        odds = index[k * n :]
        for i in range(n):
            odds[i] = vectorised.exp(odds[i] - highest[i])
            everything[i] += odds[i]
    for i in range(n):
        values[i] -= highest[i] + vectorised.log(everything[i])
    for k in range(equations):
        odds = index[k * n :]
        for i in range(n):
            odds[i] = weights[i] * ((chosen[i] == k) - odds[i] / everything[i])
    return dot(weights, values)


class CompiledMultinomialRows(CompiledRows):
    def likelihood(self) -> LikelihoodCall:
        names = [role.name for role in self.family.equations]
        of_level = np.array([names.index(x) if x in names else -1 for x in self.family.levels])
        chosen = of_level[self.y.astype(np.intp)]
        return LikelihoodCall(_log_likelihood, chosen, constants=(len(names),))
