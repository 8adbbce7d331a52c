"""Two probits with correlated errors as a PyMC distribution, of rows by the two outcomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from survey_stats.core.arrays import Floats
from survey_stats.families.bivariate.cdf import UNBOUNDED
from survey_stats.families.bivariate.treatment import Treatment
from survey_stats.families.symbolic_normal import bivariate_log_cdf
from survey_stats.models.family import PymcDistribution
from survey_stats.models.quantities import Index, SymbolicIndices


def _both_indices(indices: SymbolicIndices, treatment: Treatment | None, treated: bool) -> Any:
    wanted = [Index(0), Index(1)]
    if treatment:
        final = treatment.outcome_equation
        wanted[final] = Index(final, treatment.setting(treated))
    return pt.stack([indices(index) for index in wanted], axis=-1)


def distribution(
    indices: SymbolicIndices, *, treatment: Treatment | None, unselected: float
) -> PymcDistribution:
    """A recursive model's final outcome follows the treatment that is drawn, not the observed one.

    Unless ``unselected`` is NaN, it is the first outcome's code wherever the second is zero.
    """
    cause = treatment.equation if treatment else 0
    is_selection = not np.isnan(unselected)

    def logp(y: Any, untreated: Any, treated: Any, athrho: Any) -> Any:
        index = pt.switch(pt.eq(y[..., cause, None], 1), treated, untreated)
        first, second = 2 * y[..., 0] - 1, 2 * y[..., 1] - 1
        h, k = first * index[..., 0], second * index[..., 1]
        if is_selection:
            h = pt.switch(second > 0, h, UNBOUNDED)
        return bivariate_log_cdf(h, k, first * second * athrho)

    def random(
        untreated: Floats,
        treated: Floats,
        athrho: Floats,
        rng: np.random.Generator,
        size: Sequence[int] | None,
    ) -> Floats:
        own, other = rng.standard_normal((2, *(untreated.shape[:-1] if size is None else size)))
        errors = np.stack([own, np.tanh(athrho) * own + other / np.cosh(athrho)], axis=-1)
        is_treated = (untreated + errors > 0)[..., [cause]]
        y = (np.where(is_treated, treated, untreated) + errors > 0).astype(float)
        if is_selection:
            y[y[..., 1] == 0, 0] = unselected
        return y

    def variable(name: str, **keywords: Any) -> Any:
        return pm.CustomDist(
            name,
            _both_indices(indices, treatment, treated=False),
            _both_indices(indices, treatment, treated=True),
            indices.ancillary[0],
            logp=logp,
            random=random,
            signature="(k),(k),()->(k)",
            class_name="SelectionProbit" if is_selection else "BivariateProbit",
            **keywords,
        )

    return variable
