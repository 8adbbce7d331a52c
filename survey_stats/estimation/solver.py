"""The multilevel solver: a normal approximation to the effects, integrated over their scales.

Newton steps on the effects alternate with average-information steps on the hyperparameters. A
concave likelihood's derivatives are averaged over the effects' uncertainty, which gives the
Gaussian variational approximation (Opper and Archambeau 2009). Unlike the mode, that does not pull
small groups towards 50%.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, special, stats

from survey_stats.core import parallel, seeds
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import ConvergenceError
from survey_stats.estimation.multilevel import Multilevel
from survey_stats.estimation.precision import Blocks, Cholesky
from survey_stats.estimation.prior_densities import log_hyperprior

_ITERATIONS = 200
_LONGEST_MOVE = 1.5
"""The most that one step may change an index."""
_PROBES = 16
"""Pairs of opposite draws over which the derivatives are averaged."""
_PROPOSALS, _KEPT, _PROPOSAL_DF = 64, 25, 8


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood and the coefficients' prior, to second order: pull′θ − θ′ Q θ / 2."""

    model: Multilevel
    precision: Blocks
    pull: Floats
    weight: Any
    """Minus the likelihood's Hessian in the indices."""

    @classmethod
    def around(cls, model: Multilevel, latent: Floats, probes: Floats | None) -> "Quadratic":
        fitted = model.times(latent)
        index = fitted + model.offset
        if probes is not None:
            index = index[:, None] + np.hstack([probes, -probes])
        slope, weight = model.likelihood.derivatives(index)
        (members, basis), levels, p = model.dense_design, model.sparse_design, model.coefficients
        weighted = weight @ members
        dense = basis.T @ ((members.T @ weighted) @ basis)
        dense[:p, :p] += model.prior_precision
        pull = model.transposed_times(slope + weight @ fitted)
        pull[:p] += model.prior_precision @ model.prior_mean
        cross = np.ascontiguousarray((levels.T @ weighted) @ basis)
        blocks = Blocks(model.dense, dense, cross, (levels.T @ weight @ levels).tocsc())
        return cls(model, blocks, pull, weight)

    def given(self, point: Floats) -> "Conditional":
        prior = np.append(np.zeros(self.model.coefficients), self.model.sd(point) ** -2)
        factor = self.precision.factor(prior)
        return Conditional(self, point, prior, factor, factor.solve(self.pull))

    def steadied(self, point: Floats, latent: Floats) -> "Quadratic":
        """With enough added curvature in the last coefficient, such as athrho, to be concave.

        That is the one parameter in which a likelihood need not be. With all else free, it gets at
        least its prior's precision.
        """
        last, blocks = self.model.coefficients - 1, self.precision
        least = 1 / np.linalg.inv(self.model.prior_precision)[last, last]
        ample = 1e3 * (abs(blocks.dense[last, last]) + least)
        prior = np.append(np.zeros(last + 1), self.model.sd(point) ** -2)
        unit = np.zeros(len(prior))
        unit[last] = 1
        own = 1 / blocks.factor(prior + ample * unit).solve(unit)[last] - ample
        missing, dense = max(least - own, 0), blocks.dense.copy()
        dense[last, last] += missing
        steady = Blocks(blocks.is_dense, dense, blocks.cross, blocks.sparse)
        return Quadratic(self.model, steady, self.pull + missing * latent[last] * unit, self.weight)


@dataclass(frozen=True)
class Conditional:
    """The normal distribution of the latent vector, given the hyperparameters."""

    quadratic: Quadratic
    point: Floats
    prior_precision: Floats
    """Of each effect; zero for the coefficients, whose prior is in the quadratic."""
    factor: Cholesky
    mean: Floats

    @property
    def log_posterior(self) -> float:
        """Of the hyperparameters, with the latent vector integrated out."""
        model = self.quadratic.model
        volume = (
            np.log(self.prior_precision[model.coefficients :]).sum() - self.factor.log_determinant
        )
        return (
            float(self.quadratic.pull @ self.mean + volume) / 2
            + log_hyperprior(self.point, model.hyperpriors, model.logged)[0]
        )

    @cached_property
    def information(self) -> Floats:
        """The hyperparameters' average information (Gilmour and others 1995), and their prior's."""
        model, precision = self.quadratic.model, self.prior_precision[:, None]
        moves = np.pad(model.loadings, ((model.coefficients, 0), (0, 0))) * self.mean[:, None]
        pulls = precision * moves
        average = 2 * pulls.T @ (moves - self.factor.solve(pulls))
        slopes = [
            log_hyperprior(self.point + h, model.hyperpriors, model.logged)[1]
            for h in (-0.01, 0.01)
        ]
        return np.asarray(average + np.diag(np.maximum((slopes[0] - slopes[1]) / 0.02, 1)))

    def newton_step(self) -> Floats:
        """Towards the hyperparameters' mode."""
        model = self.quadratic.model
        second_moments = (self.mean**2 + self.factor.variances()) * self.prior_precision
        gradient = (second_moments[model.coefficients :] - 1) @ model.loadings
        gradient += log_hyperprior(self.point, model.hyperpriors, model.logged)[1]
        step = linalg.solve(self.information, gradient, assume_a="sym")
        return np.asarray(step / max(1, np.abs(step).max()))


def solve(model: Multilevel) -> Conditional:
    """The approximation at the hyperparameters' mode."""
    point = np.array([one.start for one in model.hyperparameters])
    latent = np.append(model.prior_mean, np.zeros(len(model.loadings)))
    white = seeds.stream(0, "solver probes").standard_normal((len(latent), _PROBES))
    white /= np.sqrt(np.mean(white**2, axis=1, keepdims=True))
    probes, previous, damping = None, 0 * point, 1.0
    with parallel.single_threaded_blas():
        for _ in range(_ITERATIONS):
            quadratic = Quadratic.around(model, latent, probes)
            if not model.likelihood.concave:
                quadratic = quadratic.steadied(point, latent)
            found = quadratic.given(point)
            move = np.abs(model.times(found.mean - latent)).max(initial=0)
            if move > _LONGEST_MOVE:
                latent = latent + (found.mean - latent) * _LONGEST_MOVE / move
                continue
            step = found.newton_step() if len(point) else point
            smoothed = probes is not None or not model.likelihood.concave
            if smoothed and move < 0.02 and step @ found.information @ step < 0.01:
                return found
            if step @ found.information @ previous < 0:  # It overshot.
                damping *= 0.7
            point, previous = point + damping * step, step
            found = quadratic.given(point) if model.likelihood.concave else found
            latent = found.mean
            if model.likelihood.concave:
                # The order of elimination never changes, so the probes move smoothly.
                probes = model.times(found.factor.coloured(white)).clip(-3, 3)
    if not model.likelihood.concave:
        return found
    raise ConvergenceError(
        "The multilevel model could not be solved. Look for extreme weights or predictors."
    )


def _hyperparameter_draws(mode: Conditional) -> Floats:
    """Equally likely points, by importance resampling from a t distribution around the mode."""
    count = len(mode.point)
    if not count:
        return np.empty((1, 0))
    unit = stats.qmc.Sobol(count + 1, seed=0).random(_PROPOSALS // 2)
    spread = np.sqrt(stats.chi2.ppf(unit[:, :1], _PROPOSAL_DF) / _PROPOSAL_DF)
    half = special.ndtri(unit[:, 1:]) / spread
    standard = np.vstack([half, -half])
    standard = standard[np.argsort(standard.sum(axis=1))]
    root = linalg.cholesky(mode.information, lower=True)
    points = mode.point + linalg.solve_triangular(root.T, standard.T).T.clip(-4, 4)
    proposal = -(_PROPOSAL_DF + count) / 2 * np.log1p(np.sum(standard**2, axis=1) / _PROPOSAL_DF)
    target = parallel.map_blocks(lambda point: mode.quadratic.given(point).log_posterior, points)
    chances = special.softmax(target - proposal)
    # Truncating the largest ratios trades a little bias for much less noise (Ionides 2008).
    chances = np.minimum(chances, _PROPOSALS**-0.5)
    shares = np.cumsum(chances) / chances.sum()
    return np.asarray(points[np.searchsorted(shares, (np.arange(_KEPT) + 0.5) / _KEPT)])


def posterior_draws(
    mode: Conditional, count: int, rng: np.random.Generator, pulls: Floats | None = None
) -> tuple[Floats, Floats]:
    """Draws of the hyperparameters, with standard deviations as such, and of the latent vector.

    ``pulls`` has a column for each draw, which is added to the quadratic's linear part. That is
    how a draw is made conditional on its own offsets.
    """
    with parallel.single_threaded_blas():
        kept = _hyperparameter_draws(mode)
        distinct, kind = np.unique(kept, axis=0, return_inverse=True)
        kind = kind.ravel()[rng.permutation(count) % len(kept)]
        latent = rng.standard_normal((count, len(mode.mean)))

        def fill(k: int) -> None:
            rows, found = np.flatnonzero(kind == k), mode.quadratic.given(distinct[k])
            draws = found.mean[:, None] + found.factor.coloured(latent[rows].T)
            if pulls is not None:
                draws += found.factor.solve(pulls[:, rows])
            latent[rows] = draws.T

        parallel.map_blocks(fill, np.unique(kind))
    points = distinct[kind]
    return np.where(mode.quadratic.model.logged, np.exp(points), points), latent
