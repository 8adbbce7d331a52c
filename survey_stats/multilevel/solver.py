"""The multilevel solver: a normal approximation to the effects, integrated over their scales.

Newton steps on the effects alternate with average-information steps on the hyperparameters. A
concave likelihood's derivatives are averaged over the effects' uncertainty, which gives the
Gaussian variational approximation (Opper and Archambeau 2009). Unlike the mode, that does not pull
small groups towards 50%.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, special, stats

from survey_stats.core import parallel, seeds
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import ConvergenceError
from survey_stats.multilevel import related_factors
from survey_stats.multilevel.model import Multilevel
from survey_stats.multilevel.precision import Blocks, Cholesky
from survey_stats.multilevel.prior_densities import log_hyperprior

_ITERATIONS = 200
_LONGEST_MOVE = 1.5
"""The most that one step may change an index."""
_PROBES = 16
"""Pairs of opposite draws over which the derivatives are averaged."""
_PROPOSALS = 64
_PROPOSAL_DF = 8
_KEPT = 25
"""How many of the proposed hyperparameters are resampled."""
_BORROWED = 4
"""How many of those a model takes from a `SharedShape`."""
_LARGEST_KEPT_FACTOR = 600_000

Known = dict[bytes, "Conditional"]
"""By their points, those of the proposals, for drawing there without more work."""


@dataclass(frozen=True, kw_only=True)
class Quadratic:
    """The log likelihood and the coefficients' prior, to second order: b′θ − θ′ Q θ / 2."""

    model: Multilevel
    precision: Blocks
    """Q."""
    linear_term: Floats
    """b."""
    weight: Any
    """Minus the likelihood's Hessian in the indices."""

    @classmethod
    def around(cls, model: Multilevel, latent: Floats, probes: Floats | None) -> "Quadratic":
        fitted = model.times(latent)
        index = fitted + model.offset
        if probes is not None:
            index = index[:, None] + np.hstack([probes, -probes])
        score, weight = model.likelihood.derivatives(index)
        levels = model.sparse_design
        p = model.coefficients
        dense, cross = model.dense_products(weight)
        dense[:p, :p] += model.prior_precision
        linear_term = model.transposed_times(score + weight @ fitted)
        linear_term[:p] += model.prior_precision @ model.prior_mean
        precision = Blocks(
            is_dense=model.dense,
            dense=dense,
            cross=cross,
            sparse=(levels.T @ weight @ levels).tocsc(),
        )
        return cls(model=model, precision=precision, linear_term=linear_term, weight=weight)

    def effects_precision(self, point: Floats) -> Floats:
        """The diagonal that the effects' prior adds to Q; zero for the coefficients."""
        return np.append(np.zeros(self.model.coefficients), self.model.sd(point) ** -2)

    def given(self, point: Floats) -> "Conditional":
        """The latent vector's distribution at these hyperparameters."""
        prior_precision = self.effects_precision(point)
        factor = self.precision.factor(prior_precision)
        mean = factor.solve(self.linear_term)
        return Conditional(
            quadratic=self,
            point=point,
            prior_precision=prior_precision,
            factor=factor,
            mean=mean,
            quadratic_form=float(self.linear_term @ mean),
        )

    def made_concave(self, point: Floats, latent: Floats) -> "Quadratic":
        """With enough added curvature in the last coefficient, such as athrho, to be concave.

        That is the one parameter in which a likelihood need not be. With all else free, it gets at
        least its prior's precision.
        """
        last = self.model.coefficients - 1
        blocks = self.precision
        least = 1 / np.linalg.inv(self.model.prior_precision)[last, last]
        prior_precision = self.effects_precision(point)
        unit = np.zeros(len(prior_precision))
        unit[last] = 1
        # Q may have no Cholesky factor yet, so an ample ridge is added, and then taken off again.
        ridge = 1e3 * (abs(blocks.dense[last, last]) + least)
        variance = blocks.factor(prior_precision + ridge * unit).solve(unit)[last]
        marginal_precision = 1 / variance - ridge
        shortfall = max(least - marginal_precision, 0)
        dense = blocks.dense.copy()
        dense[last, last] += shortfall
        return replace(
            self,
            precision=replace(blocks, dense=dense),
            linear_term=self.linear_term + shortfall * latent[last] * unit,
        )


@dataclass(frozen=True, kw_only=True)
class Conditional:
    """The normal distribution of the latent vector, given the hyperparameters."""

    quadratic: Quadratic
    point: Floats
    prior_precision: Floats
    """Of each effect; zero for the coefficients, whose prior is in the quadratic."""
    factor: Cholesky
    mean: Floats
    quadratic_form: float
    """b′ Q⁻¹ b."""

    def moved_to(self, point: Floats, factor: Cholesky) -> "Conditional":
        """At other hyperparameters. Only the change is solved for, so a close factor will do."""
        prior_precision = self.quadratic.effects_precision(point)
        residual = (self.prior_precision - prior_precision) * self.mean
        mean = self.mean + factor.solve(residual)
        return replace(
            self,
            point=point,
            prior_precision=prior_precision,
            factor=factor,
            mean=mean,
            quadratic_form=self.quadratic_form + float(residual @ mean),
        )

    @property
    def log_posterior(self) -> float:
        """Of the hyperparameters, with the latent vector integrated out."""
        model = self.quadratic.model
        prior_log_determinant = np.log(self.prior_precision[model.coefficients :]).sum()
        log_determinant_ratio = prior_log_determinant - self.factor.log_determinant
        log_marginal = float(self.quadratic_form + log_determinant_ratio) / 2
        log_prior, _ = log_hyperprior(self.point, model.hyperpriors, model.logged)
        return log_marginal + log_prior

    @cached_property
    def information(self) -> Floats:
        """The hyperparameters' average information (Gilmour and others 1995), and their prior's."""
        model = self.quadratic.model
        loadings = np.pad(model.loadings, ((model.coefficients, 0), (0, 0)))
        working_variates = loadings * self.mean[:, None]
        weighted = self.prior_precision[:, None] * working_variates
        average = 2 * weighted.T @ (working_variates - self.factor.solve(weighted))
        _, slope_below = log_hyperprior(self.point - 0.01, model.hyperpriors, model.logged)
        _, slope_above = log_hyperprior(self.point + 0.01, model.hyperpriors, model.logged)
        prior_curvature = np.maximum((slope_below - slope_above) / 0.02, 1)
        return np.asarray(average + np.diag(prior_curvature))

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
    point = np.array([one.start(float(np.max(model.scale))) for one in model.hyperparameters])
    latent = np.append(model.prior_mean, np.zeros(len(model.loadings)))
    white = seeds.stream(0, "solver probes").standard_normal((len(latent), _PROBES))
    white /= np.sqrt(np.mean(white**2, axis=1, keepdims=True))
    concave = model.likelihood.concave
    probes = None
    feasible = latent
    previous_step = np.zeros_like(point)
    damping = 1.0
    with parallel.single_threaded_blas():
        for _ in range(_ITERATIONS):
            quadratic = Quadratic.around(model, latent, probes)
            if not np.isfinite(quadratic.linear_term).all():  # Cutpoints have crossed.
                latent = (latent + feasible) / 2
                continue
            feasible = latent
            if not concave:
                quadratic = quadratic.made_concave(point, latent)
            found = quadratic.given(point)
            move = np.abs(model.times(found.mean - latent) / model.scale).max(initial=0)
            if move > _LONGEST_MOVE:
                latent = latent + (found.mean - latent) * _LONGEST_MOVE / move
                continue
            step = found.newton_step() if len(point) else point
            smoothed = probes is not None or not concave
            if smoothed and move < 0.02 and step @ found.information @ step < 0.01:
                return found
            if step @ found.information @ previous_step < 0:  # It overshot.
                damping *= 0.7
            point = point + damping * step
            previous_step = step
            if concave:
                found = quadratic.given(point)
                # The order of elimination never changes, so the probes move smoothly.
                widest = 3 * np.reshape(model.scale, (-1, 1))
                probes = model.times(found.factor.coloured(white)).clip(-widest, widest)
            latent = found.mean
    if not concave:
        return found
    raise ConvergenceError(
        "The multilevel model could not be solved. Look for extreme weights or predictors."
    )


def _log_posteriors(mode: Conditional, points: Floats, known: Known) -> Floats:
    quadratic = mode.quadratic
    if mode.factor.root.size + mode.factor.lower.values.size > _LARGEST_KEPT_FACTOR:
        return np.array(parallel.map_blocks(lambda x: quadratic.given(x).log_posterior, points))
    if quadratic.model.likelihood.concave and related_factors.are_worthwhile(mode.factor):
        diagonals = np.array([quadratic.effects_precision(point) for point in points])
        factors = related_factors.related_factors(mode.factor, diagonals)
        found = parallel.map_blocks(lambda x: mode.moved_to(*x), zip(points, factors, strict=True))
    else:
        found = parallel.map_blocks(quadratic.given, points)
    known |= {one.point.tobytes(): one for one in found}
    return np.array([one.log_posterior for one in found])


def _hyperparameter_draws(mode: Conditional, known: Known) -> Floats:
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
    squared_distance = np.sum(standard**2, axis=1)
    log_proposal = -(_PROPOSAL_DF + count) / 2 * np.log1p(squared_distance / _PROPOSAL_DF)
    weights = special.softmax(_log_posteriors(mode, points, known) - log_proposal)
    # Truncating the largest ratios trades a little bias for much less noise (Ionides 2008).
    weights = np.minimum(weights, _PROPOSALS**-0.5)
    cumulative = np.cumsum(weights) / weights.sum()
    quantiles = (np.arange(_KEPT) + 0.5) / _KEPT
    return np.asarray(points[np.searchsorted(cumulative, quantiles)])


@dataclass
class SharedShape:
    """Of the hyperparameters' posterior around its mode, for models that are nearly the same.

    The first model finds it, which is most of the work. Each later one takes a few of its points,
    and sets them around its own mode.
    """

    distances: Floats | None = None

    def points(self, mode: Conditional, rng: np.random.Generator, known: Known) -> Floats:
        if self.distances is None or self.distances.shape[1] != len(mode.point):
            points = _hyperparameter_draws(mode, known)
            self.distances = points - mode.point
            return points
        return np.asarray(mode.point + rng.permutation(self.distances)[:_BORROWED])


def posterior_draws(
    mode: Conditional,
    count: int,
    rng: np.random.Generator,
    linear_terms: Floats | None = None,
    shape: SharedShape | None = None,
) -> tuple[Floats, Floats]:
    """Draws of the hyperparameters, with standard deviations as such, and of the latent vector.

    ``linear_terms`` has a column for each draw, which is added to the quadratic's own. That is
    how a draw is made conditional on its own offsets.
    """
    with parallel.single_threaded_blas():
        known: Known = {}
        kept = (shape or SharedShape()).points(mode, rng, known)
        distinct, point_of_kept = np.unique(kept, axis=0, return_inverse=True)
        point_of_draw = point_of_kept.ravel()[rng.permutation(count) % len(kept)]
        latent = seeds.normal_draws(rng, count, len(mode.mean))

        def fill(k: int) -> None:
            rows = np.flatnonzero(point_of_draw == k)
            found = known.get(distinct[k].tobytes()) or mode.quadratic.given(distinct[k])
            draws = found.mean[:, None] + found.factor.coloured(latent[rows].T)
            if linear_terms is not None:
                draws += found.factor.solve(linear_terms[:, rows])
            latent[rows] = draws.T

        parallel.map_blocks(fill, np.unique(point_of_draw))
    points = distinct[point_of_draw]
    return np.where(mode.quadratic.model.logged, np.exp(points), points), latent
