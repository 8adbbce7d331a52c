"""The directions in which places can move an outcome's levels.

The levels are reached by a tree of yes/no splits. A direction says how far each split's log-odds
move together. Directions that are orthogonal under the survey's information have nearly
independent likelihoods, so each can have a place model of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.models.links import LOGIT
from survey_stats.models.quantities import Splits
from survey_stats.multilevel.model import indicators

_WELL_SAMPLED = 30
"""Past so many respondents, a place's own deviation matters more than its sample's noise."""
_LARGEST_SHIFT = 15
_RIDGE = 0.02
"""Of the best informed split's information. It keeps a rare level's noise out of a direction."""


@dataclass(frozen=True, kw_only=True)
class SplitAnswers:
    """Splits by respondents."""

    observed: Floats
    """NaN where a respondent's level is on neither side."""
    log_odds: Floats

    @property
    def is_reached(self) -> Mask:
        return ~np.isnan(self.observed)

    @property
    def information(self) -> Floats:
        return np.asarray(LOGIT.derivative(self.log_odds) * self.is_reached)

    def moved(self, changes: Floats) -> "SplitAnswers":
        return SplitAnswers(observed=self.observed, log_odds=self.log_odds + changes)

    def along(self, direction: Floats, y: Floats, weights: Floats) -> "DirectionRows":
        """As `Response.rows`. Every respondent has a level, so ``y`` adds nothing."""
        return DirectionRows(answers=self, direction=direction, weights=weights)


@dataclass(frozen=True, kw_only=True)
class DirectionRows:
    """The levels' likelihood, with one index for each respondent: the distance in a direction."""

    answers: SplitAnswers
    direction: Floats
    weights: Floats
    concave = True

    def derivatives(self, index: Floats) -> tuple[Floats, Any]:
        index = index.reshape(len(index), -1)
        slopes, curvatures = np.zeros((2, len(index)))
        for k in np.flatnonzero(self.direction):
            loading = self.direction[k]
            observed = self.answers.observed[k]
            rows = np.flatnonzero(~np.isnan(observed))
            p = LOGIT.inverse(self.answers.log_odds[k, rows, None] + loading * index[rows])
            slopes[rows] += loading * (observed[rows] - p.mean(axis=1))
            curvatures[rows] += loading**2 * np.mean(p * (1 - p), axis=1)
        return self.weights * slopes, sparse.diags_array(self.weights * curvatures)


def along_the_scale(answers: SplitAnswers, chance_of_reaching: Floats) -> Floats:
    """The direction of a shift in an ordered outcome's latent scale.

    Under proportional odds, a split's log-odds move by the shift times the chance of reaching it.
    """
    information = answers.information + 1e-300
    return np.asarray(np.average(chance_of_reaching, weights=information, axis=1))


def curvature_of_scale(splits: Splits, k: int, shift: Floats) -> Floats:
    """What a shift t in an ordered scale adds to a split's log-odds, beyond its linear part.

    With a share a at or above the split's levels and c above them, proportional odds move it by
    log(1 − a + a eᵗ) − log(1 − c + c eᵗ). So a middle level shrinks under a large shift either way.
    """
    split = splits.tree[k]
    places = np.flatnonzero(split.no | split.yes)
    a = min(splits.shares[places[0] :].sum(), 1)
    c = splits.shares[places[-1] + 1 :].sum()
    growth = np.expm1(shift.clip(-_LARGEST_SHIFT, _LARGEST_SHIFT))
    linear = (a - c) * np.log1p(growth)
    return np.asarray(np.log1p(a * growth) - np.log1p(c * growth) - linear)


def of_most_variation(answers: SplitAnswers, places: Sequence[Ints]) -> Floats:
    """The first principal axis of the covariance between residuals of respondents in one place."""
    residuals = answers.observed - LOGIT.inverse(answers.log_odds)
    residuals = np.nan_to_num(residuals - np.nanmean(residuals, axis=1, keepdims=True))
    information = answers.information.sum(axis=1)
    scale = np.sqrt(information + _RIDGE * information.max())
    scores = residuals.T / scale
    between = np.zeros((len(scale), len(scale)))
    for codes in places:
        members = indicators(codes, codes.max() + 1)
        weights = (1 + members.sum(axis=0) / _WELL_SAMPLED) ** -2.0
        totals = members.T @ scores
        between += (totals.T * weights) @ totals - (scores.T * (members @ weights)) @ scores
    axis = np.linalg.eigh(between).eigenvectors[:, -1] / scale
    return np.asarray(axis / axis[np.abs(axis).argmax()])


def completed(leading: Floats, answers: SplitAnswers) -> Floats:
    """Directions by splits: the leading one, then what each split has beyond those before it."""
    information = answers.information.sum(axis=1)
    most_alike = np.argmax(information * leading**2)
    directions = [leading]
    for own in np.delete(np.eye(len(leading)), most_alike, axis=0):
        for earlier in directions:
            own = own - earlier * (information * earlier @ own) / (information @ earlier**2)
        directions.append(own / np.abs(own).max())
    return np.array(directions)
