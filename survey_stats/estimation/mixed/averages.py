"""Averages of a multilevel fit's quantity, as estimates for the population of groups.

Each respondent keeps their own groups' effects. The error is the spread over replicates, in which
the parameters and the effects are drawn and the top-level groups are given random weights (Rubin's
Bayesian bootstrap). An average within one group is untouched by those weights.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import limits, seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation import averaging
from survey_stats.estimation.mixed.hierarchy import holders
from survey_stats.estimation.mixed.joint import JointNormal, standardised
from survey_stats.estimation.uncertainty import Sampled
from survey_stats.models.estimand import Question
from survey_stats.models.regression import Regression
from survey_stats.multilevel.groups import Group


@dataclass(frozen=True, kw_only=True)
class _Resampled:
    group: Group
    unit_of_level: Ints
    weights: Floats
    """Units by replicates."""

    def of_rows(self, data: pd.DataFrame) -> Floats:
        level = self.group.positions_in(data)
        return np.where(level >= 0, self.weights[self.unit_of_level[level]].T, 1)


def _random_weights(units: int, count: int, rng: np.random.Generator) -> Floats:
    """Of mean one. Under them a mean varies as much as its unbiased variance says."""
    shape = max(1 - 2 / units, 0.25)
    return rng.gamma(shape, 1 / shape, (units, count)) + 1e-12


def _resampled(
    spec: Regression, joint: JointNormal, count: int, rng: np.random.Generator
) -> list[_Resampled]:
    hierarchy, units = joint.model.hierarchy, spec.sample.units
    if spec.sample.sampling.cluster:
        found = [(0, holders(hierarchy.codes[0], units.of_row), len(units.stratum))]
    else:
        sizes = {k: len(hierarchy.groups[k].levels) for k in hierarchy.outermost}
        found = [(k, np.arange(size), size) for k, size in sizes.items()]
    return [
        _Resampled(
            group=hierarchy.groups[k],
            unit_of_level=of_level,
            weights=_random_weights(size, count, rng),
        )
        for k, of_level, size in found
    ]


def averages(
    spec: Regression, joint: JointNormal, question: Question, *, unit_axes: Floats, resample: bool
) -> Floats:
    """The estimate and then each replicate's scaled deviation, by scenarios by subgroups."""
    rng, count = seeds.stream(0, "replicates of groups"), joint.realisations - 1
    limits.STORED.check(count * len(joint.centre), "The errors of these averages")
    resampled = _resampled(spec, joint, count, rng) if resample else []
    noise = rng.standard_normal((count, joint.root.shape[1]))
    if resampled and 0 < len(unit_axes) < joint.model.shapes[-1].levels:
        # What a cluster's groups share moves the estimates and the groups' average together.
        noise = resampled[0].weights.T @ unit_axes + 1e-6 * noise

    def reweigh(data: pd.DataFrame) -> Floats:
        return np.asarray(np.prod([one.of_rows(data) for one in resampled], axis=0))

    draws = Sampled(joint.given(standardised(noise), rng))
    replicates = averaging.averages(spec, draws, question, reweigh if resampled else None)
    points = averaging.averages(spec, Sampled(joint.typical()), question)
    deviations = (replicates - replicates.mean(axis=0)) / np.sqrt(count)
    return np.concatenate([points.mean(axis=0, keepdims=True), deviations])
