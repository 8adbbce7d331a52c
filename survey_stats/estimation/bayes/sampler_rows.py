"""A family's distinct rows, and the log posterior that the sampler follows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numba
import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation.bayes import density
from survey_stats.estimation.bayes.density import Expanded
from survey_stats.estimation.bayes.posterior_arrays import Posterior
from survey_stats.models.family import Family
from survey_stats.models.family_rows import FamilyRows


class Density(NamedTuple):
    """Two functions of a point on the sampler's axes."""

    log_density: Callable[[Floats], tuple[float, Floats]]
    """With its gradient."""
    values: Callable[[Floats], Floats]
    """See `Expanded`."""


@dataclass(frozen=True, kw_only=True)
class SamplerRows(FamilyRows):
    """This serves any family, in NumPy. `CompiledRows` is for one that has a kernel."""

    merges_outcomes: ClassVar[bool] = False
    """Whether respondents who differ only in their outcomes can share a row."""

    @classmethod
    def of(cls, family: Family, row: Ints, first: Ints, weights: Floats) -> Self:
        """From each respondent's ``row`` and weight, and the ``first`` respondent of each row."""
        totals = np.bincount(row, weights).astype(float)
        return cls(family=family, y=np.ascontiguousarray(family.y[:, first]), weights=totals)

    def log_posterior(self, posterior: Posterior) -> Density:
        # Numba would otherwise work out the arrays' types on every call, while holding the GIL.
        vector = numba.float64[::1]
        expand = partial(density.expand.compile((numba.typeof(posterior), vector)), posterior)
        expanded = numba.types.NamedUniTuple(vector, len(Expanded._fields), Expanded)
        types = (numba.typeof(posterior), vector, expanded, numba.float64)
        complete = density.complete.compile(types)
        equations, ancillary = len(self.family.equations), len(self.family.ancillary)
        end = equations * len(self.weights)

        def evaluate(point: Floats) -> tuple[float, Floats]:
            found = expand(point)
            of_rows = found.indices[:end].reshape(equations, -1)
            shared = found.indices[end : end + ancillary]
            index = [*of_rows.copy(), *shared[:, None].copy()]
            with np.errstate(all="ignore"):  # A divergent step is the sampler's to judge.
                value = float(self.weights @ self.family.log_likelihood(self.y, index))
                slopes = self.family.derivatives(self.y, index).slopes
                for k in range(equations):
                    of_rows[k] = self.weights * slopes[k]
                for k in range(ancillary):
                    shared[k] = np.sum(self.weights * slopes[equations + k])
            return complete(posterior, point, found, value)

        return Density(evaluate, values=lambda point: expand(point).values)
