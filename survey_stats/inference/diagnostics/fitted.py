"""A quantity's fitted and observed values in a regression's own rows."""

from dataclasses import dataclass

import numpy as np

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.estimation.predictor import blocks
from survey_stats.estimation.regression_fit import RegressionFit
from survey_stats.models.quantities import IndexQuantity


@dataclass(frozen=True, kw_only=True)
class FittedValues:
    name: str
    quantity: IndexQuantity
    observed: Floats
    """NaN in a row that does not show it."""
    mean: Floats

    @classmethod
    def all_of(cls, fit: RegressionFit) -> list["FittedValues"]:
        """One for each outcome, or for each level. A Bayesian fit's are posterior means."""
        parameters, data = fit.uncertainty.typical(), fit.spec.sample.data
        found = []
        for name, quantity in fit.spec.family.observable.items():
            predictor = fit._predictor(quantity, parameters, seeds.DEFAULT_SEED)
            parts = (predictor.values(data.iloc[x]) for x in blocks(len(data), len(parameters)))
            mean = np.concatenate([part.mean(axis=0) for part in parts])
            observed = fit.spec.observed(quantity)
            found.append(cls(name=name, quantity=quantity, observed=observed, mean=mean))
        return found

    @property
    def is_observed(self) -> Mask:
        return ~np.isnan(self.observed)

    @property
    def residual(self) -> Floats:
        return self.observed - self.mean

    @property
    def rank(self) -> Ints:
        """Of each observed row's mean among the distinct ones. Rounding error breaks no tie."""
        mean = self.mean[self.is_observed]
        order = np.argsort(mean)
        ordered = mean[order]
        rises = np.diff(ordered, prepend=ordered[0]) > 1e-12 * np.abs(ordered)
        rank = np.empty(len(mean), dtype=np.intp)
        rank[order] = np.cumsum(rises)
        return rank

    def groups(self, count: int, weights: Floats) -> Floats:
        """Rows by groups, with a 1 for each row's group of about equal weight, by fitted value.

        Ties stay together, so there may be fewer groups. They are those of Stata's ``xtile``.
        """
        rank = self.rank
        totals = np.bincount(rank, weights[self.is_observed])
        share_below = (np.cumsum(totals) - totals) / totals.sum()
        band = np.floor(count * share_below + 1e-9).clip(max=count - 1)
        _, group = np.unique(band, return_inverse=True)
        members = np.zeros((len(weights), group.max() + 1))
        members[np.flatnonzero(self.is_observed), group[rank]] = 1
        return members
