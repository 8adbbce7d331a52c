"""Sampling weights, split between the levels of a multilevel model.

In the pseudo-likelihood of Rabe-Hesketh and Skrondal (2006), a group's log likelihood counts as
often as the group's weight says. Within a group, its members' weights are scaled to add up to
their effective number, (Σ w)² / Σ w². With any larger total, the noise that unequal weights add
would pass for differences between groups (Pfeffermann and others 1998, method 1). What they are
divided by, Σ w² / Σ w, is the group's own weight unless that is given.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import DataError, OptionError
from survey_stats.designs.sample import Sample
from survey_stats.estimation.mixed.hierarchy import Hierarchy, holders, lies_within

_CLEARLY_RELATED = 3
"""A z statistic."""


def _means(codes: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(codes, values) / np.bincount(codes))


def _weighted_means(codes: Ints, weights: Floats) -> Floats:
    return np.asarray(np.bincount(codes, weights**2) / np.bincount(codes, weights))


def _given_weights(sample: Sample, name: str, hierarchy: Hierarchy) -> Floats:
    column, top = frames.column(sample.data, name), hierarchy.codes[-1]
    values = frames.as_floats(column) if frames.is_numeric(column) else np.full(len(top), np.nan)
    if not (np.isfinite(values) & (values > 0)).all():
        raise DataError(
            f"The group weights in {name!r} must be positive numbers in every row used."
        )
    if not lies_within(top, pd.factorize(values)[0]):
        raise DataError(
            f"The group weights in {name!r} must be the same for everyone in each group of "
            f"{hierarchy.groups[-1].term.name}."
        )
    return _means(top, values)


@dataclass(frozen=True, kw_only=True)
class LevelWeights:
    """Each is the product of a unit's own scaled weight and those of the groups that hold it."""

    rows: Floats
    """They have a mean of one."""
    levels: Sequence[Floats]
    """For each term of the hierarchy."""

    @classmethod
    def of(cls, sample: Sample, hierarchy: Hierarchy, group_weights: str | None) -> "LevelWeights":
        weights, codes = sample.unit_weights, hierarchy.codes
        if not sample.sampling.weights:
            if group_weights:
                raise OptionError(
                    "group_weights= needs weights= too. If everyone in a group had the same chance "
                    f"of being drawn, give weights={group_weights!r} alone."
                )
            return cls(rows=weights, levels=[np.ones(own.max() + 1) for own in codes])
        if not hierarchy.is_nested:
            raise OptionError(
                "Weights need nested groups, since each level's weight is relative to that of the "
                "group that holds it, and these are crossed. Use the Bayesian fit (ss.bayes)."
            )
        levels = [_weighted_means(codes[0], weights)]
        for inner, outer in pairwise(codes):
            levels.append(_weighted_means(holders(inner, outer), levels[-1]))
        if not group_weights:
            return cls(rows=weights, levels=levels)
        change = (_given_weights(sample, group_weights, hierarchy) / levels[-1])[codes[-1]]
        change /= np.mean(weights * change)
        levels = [own * _means(x, change) for own, x in zip(levels, codes, strict=True)]
        return cls(rows=weights * change, levels=levels)


def follow_outcome(sample: Sample, hierarchy: Hierarchy, residuals: Floats) -> bool:
    """Whether, within groups, the weights are related to what the predictors leave unexplained."""
    codes = hierarchy.codes[0]
    relative = sample.weights / _means(codes, sample.weights)[codes] - 1
    products = np.where(np.abs(relative) > 1e-9, relative, 0) * residuals
    return bool(abs(products.sum()) > _CLEARLY_RELATED * np.linalg.norm(products))
