"""Nested likelihood fits: tests between them, and Lumley and Scott's BIC against their union.

Nesting is judged by what the model matrices span, so ``age`` is nested in ``poly(age, 2)``.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg

from survey_stats.core.arrays import Floats
from survey_stats.designs.linearisation import Test
from survey_stats.estimation.likelihood_fit import LikelihoodFit
from survey_stats.models.identification import beyond


def _restrictions(small: Sequence[Floats], large: Sequence[Floats], ancillary: int) -> Floats:
    """The rows R for which Rθ = 0 leaves the small model, with θ on the large orthonormal bases."""
    blocks = [linalg.null_space(a.T @ b, rcond=1e-6).T for a, b in zip(small, large, strict=True)]
    return np.asarray(linalg.block_diag(*blocks, np.empty((0, ancillary))))


@dataclass(frozen=True)
class Spanned:
    """A fit, with its equations in a stated order and on rows in a stated order."""

    fit: LikelihoodFit
    order: Sequence[int]
    rows: pd.DataFrame

    @cached_property
    def _factored(self) -> list[tuple[Floats, Floats]]:
        return [
            linalg.qr(x.model_matrix.build(self.rows), mode="economic")
            for x in self.fit.spec.equations
        ]

    @property
    def bases(self) -> list[Floats]:
        return [self._factored[i][0] for i in self.order]

    def is_like(self, other: "Spanned") -> bool:
        """Whether one model could nest both: they have the same family and offsets."""
        ours, theirs = (
            [one.fit.spec.equations[k].offset_in(one.rows) for k in one.order]
            for one in (self, other)
        )
        same_family = self.fit.spec.family.name == other.fit.spec.family.name
        return same_family and np.allclose(ours, theirs)

    def within(self, other: "Spanned") -> bool:
        """Whether this model is the other with some restrictions."""
        return (
            self.is_like(other)
            and len(self.fit.params) < len(other.fit.params)
            and not any(beyond(a, b).size for a, b in zip(self.bases, other.bases, strict=True))
        )

    def test_of(self, small: "Spanned") -> Test | None:
        """Likelihood ratio where that is valid; otherwise Wald, from this fit."""
        fit = self.fit
        both = (fit, small.fit)
        if not all(one.uncertainty.known for one in both):
            return None
        if all(one._has_likelihood_ratio for one in both):
            df = len(fit.params) - len(small.fit.params)
            return Test("LR", max(2 * (fit.llf - small.fit.llf), 0), df)
        own_order = [small.bases[list(self.order).index(i)] for i in range(len(self.order))]
        q, r = zip(*self._factored, strict=True)
        ancillary = len(fit.spec.family.ancillary)
        rows = _restrictions(own_order, q, ancillary) @ linalg.block_diag(*r, np.eye(ancillary))
        root = rows @ fit.uncertainty.root
        return fit._wald(rows @ fit.uncertainty.centre, root @ root.T)


def design_bic(models: Sequence[Spanned]) -> list[float]:
    """W + p log n + log det Δ + the union's deviance, as in R's survey package.

    W is the union's Wald statistic for what a model leaves out, and Δ is the design-effect matrix
    of those parameters. The first model gives the rows, the equations' order and the design.
    """
    first = models[0].fit
    unions = []
    for bases in zip(*(model.bases for model in models), strict=True):
        union = bases[0]
        for basis in bases[1:]:
            union = np.hstack([union, beyond(basis, union)])
        unions.append(union)
    maximum = first._on_columns([u * np.sqrt(first.nobs) for u in unions])
    naive = np.linalg.inv(maximum.information)
    variance = maximum.sandwich(first.spec.sample)
    found = []
    for model in models:
        rows = _restrictions(model.bases, unions, len(first.spec.family.ancillary))
        estimate = rows @ maximum.point
        spread = rows @ variance @ rows.T
        if len(rows) and np.linalg.cond(spread) > 1e12:
            raise np.linalg.LinAlgError("there are too few clusters")
        effects = np.linalg.slogdet(spread)[1] - np.linalg.slogdet(rows @ naive @ rows.T)[1]
        penalty = len(model.fit.params) * np.log(first.nobs) + effects
        found.append(
            float(estimate @ np.linalg.solve(spread, estimate) + penalty - 2 * maximum.value)
        )
    return found
