"""The joint uncertainty of a multilevel fit's parameters and of its groups' effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation.mixed.elimination import Elimination
from survey_stats.estimation.mixed.model import MixedModel
from survey_stats.estimation.mixed.variances import Deviations
from survey_stats.estimation.uncertainty import Asymptotic

_TYPICAL_PAIRS = 32
_REPLICATES = 1000


def standardised(noise: Floats) -> Floats:
    """The nearest columns with means of exactly zero and a covariance of exactly the identity."""
    left, _, right = np.linalg.svd(noise - noise.mean(axis=0), full_matrices=False)
    return np.asarray(left @ right * np.sqrt(len(noise)))


def in_own_units(model: MixedModel, triangle: Floats, effects: Floats) -> Floats:
    """From v to the effects of known levels, term by term and column by column.

    Both have a column for each draw.
    """
    root, parts = model.whitening @ triangle, []
    for k, (group, own) in enumerate(
        zip(model.hierarchy.groups, model.hierarchy.columns, strict=True)
    ):
        standard = effects[model.starts[k] : model.starts[k + 1]].reshape(*model.shapes[k], -1)
        found = np.einsum("ab,lbd->ald", root[np.ix_(own, own)], standard[: len(group.levels)])
        parts.append(found.reshape(-1, effects.shape[1]))
    return np.vstack(parts)


@dataclass(frozen=True, kw_only=True)
class JointNormal(Asymptotic):
    """The estimates are normal or t. Given them, the effects are normal.

    The ``centre`` has the effects' conditional means, and the ``root`` has how those move with the
    estimates. Their conditional covariance stays a sparse factor of its inverse.
    """

    model: MixedModel
    triangle: Floats
    curvature: Floats
    deviations: Deviations
    effects: Ints
    """Their places among the parameters, in the order of `in_own_units`."""
    sd_of_effect: Ints
    """For each of those, the place of its standard deviation among the `deviations`."""
    correlations: Sequence[int]

    @cached_property
    def _factor(self) -> Elimination:
        return self.model.factor(self.model.z @ self.triangle, self.curvature)

    def _conditional(self, noise: Floats) -> Floats:
        """The effects' distances from their means, draws by effects, from noise for v by draws."""
        scaled = noise * np.sqrt(self.model.effect_weights)[:, None]
        return in_own_units(self.model, self.triangle, self._factor.coloured(scaled)).T

    @cached_property
    def _typical_distances(self) -> Floats:
        """Normal quantiles, arranged so that each row's own effects are exactly uncorrelated."""
        rng, axes = seeds.stream(0, "typical effects"), self._factor.axis_of_effect
        pairs = max(_TYPICAL_PAIRS, 4 * self.model.z.shape[1])
        upper = special.ndtri(0.5 + (np.arange(pairs) + 0.5) / (2 * pairs))
        half = rng.permuted(np.tile(upper, (axes.max() + 1, 1)), axis=1).T
        half *= rng.choice([-1, 1], half.shape)
        points = standardised(np.vstack([half, -half]))
        return self._conditional(points.T[axes] * rng.choice([-1, 1], (len(axes), 1)))

    @cached_property
    def conditional_variances(self) -> Floats:
        """Of the `effects`."""
        return np.asarray(np.mean(self._typical_distances**2, axis=0))

    @cached_property
    def _respondents(self) -> Floats:
        """Behind each of the `effects`."""
        groups = self.model.hierarchy.groups
        return np.concatenate([np.tile(x.respondents, len(x.varying)) for x in groups])

    def typical(self) -> Floats:
        """The estimates, with points over the effects' distribution. A new group has no effect."""
        points = np.tile(self.centre, (len(self._typical_distances), 1))
        points[:, self.effects] += self._typical_distances
        points[:, self.deviations.places] = 0
        return points

    @property
    def realisations(self) -> int:
        return 1 + max(_REPLICATES, 2 * self.root.shape[1])

    def standard_deviations(self, noise: Floats, rng: np.random.Generator) -> Floats:
        """Their draws, given standard normal draws along the root's axes."""
        own = self.deviations
        deviates = (
            noise @ self.root[own.places].T / np.where(own.is_zero, 1, own.errors.clip(1e-300))
        )
        return own.at(np.where(own.is_zero, rng.standard_normal(deviates.shape), deviates))

    def given(self, noise: Floats, rng: np.random.Generator, scale: Floats | float = 1) -> Floats:
        """Draws of everything, from draws along the root's axes and what makes those t."""
        draws = self.centre + (noise * scale) @ self.root.T
        draws[:, self.correlations] = draws[:, self.correlations].clip(-1, 1)
        draws[:, self.deviations.places] = sd = self.standard_deviations(noise, rng)

        # An effect's precision is that of its prior, which is drawn, plus that of its data.
        fitted, drawn = self.deviations.estimates[self.sd_of_effect], sd[:, self.sd_of_effect]
        prior = np.where(fitted == 0, 1, fitted**2)
        share = (self.conditional_variances / prior).clip(1e-12, 1)
        ratio = drawn**2 / prior
        distances = self._conditional(rng.standard_normal((self.model.starts[-1], len(noise))))
        distances *= np.sqrt(ratio / (share + (1 - share) * ratio))
        for k in np.flatnonzero(self.deviations.is_zero):
            # The coefficients already carry the uncertainty of the effects' mean.
            own = self.sd_of_effect == k
            fresh = rng.normal(0, drawn[:, own])
            mean = np.average(fresh, axis=1, weights=self._respondents[own], keepdims=True)
            distances[:, own] = fresh - mean
        draws[:, self.effects] += distances
        return np.asarray(draws)

    def draws(self, count: int, seed: int) -> Floats:
        rng = seeds.stream(seed, "parameters")
        noise = rng.standard_normal((count, self.root.shape[1]))
        if self.df is None:
            return self.given(noise, rng)
        return self.given(noise, rng, np.sqrt(self.df / rng.chisquare(self.df, (count, 1))))
