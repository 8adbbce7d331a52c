"""A family's distinct rows, and the log posterior that the sampler follows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation.bayes import density
from survey_stats.estimation.bayes.density import Posterior
from survey_stats.estimation.bayes.target import bound
from survey_stats.models.family import Family
from survey_stats.models.family_rows import FamilyRows

LogPosterior = Callable[[Floats], tuple[float, Floats]]


@dataclass(frozen=True, kw_only=True)
class SamplerRows(FamilyRows):
    """This serves any family, in NumPy. A subclass may compile the same for one of them."""

    merges_outcomes: ClassVar[bool] = False
    """Whether respondents who differ only in their outcomes can share a row."""

    @classmethod
    def of(cls, family: Family, row: Ints, first: Ints, weights: Floats) -> Self:
        """From each respondent's ``row`` and weight, and the ``first`` respondent of each row."""
        totals = np.bincount(row, weights).astype(float)
        return cls(family=family, y=np.ascontiguousarray(family.y[:, first]), weights=totals)

    def log_posterior(self, posterior: Posterior, offset: Floats, centre: Floats) -> LogPosterior:
        """As a function of a point like ``centre``, with its gradient."""
        expand = bound(density.expand, posterior, centre)
        complete = density.bound_completion(posterior, centre)
        starts, columns, values = posterior.x
        shape = (len(starts) - 1, len(expand(centre)[0]))
        x = sparse.csr_array((values, columns.astype(np.intp), starts.astype(np.intp)), shape)
        transposed = x.T.tocsr()
        equations = len(self.family.equations)

        def evaluate(point: Floats) -> tuple[float, Floats]:
            expanded = expand(point)
            stacked = (x @ expanded[0] + offset).reshape(-1, len(self.weights))
            index = [*stacked[:equations], *stacked[equations:, :1]]
            with np.errstate(all="ignore"):  # A divergent step is the sampler's to judge.
                value = float(self.weights @ self.family.log_likelihood(self.y, index))
                slopes = self.family.derivatives(self.y, index).slopes
                adjoint = transposed @ np.concatenate([self.weights * slope for slope in slopes])
            return complete(point, expanded, value, adjoint)

        return evaluate
