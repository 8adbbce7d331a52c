"""A posterior of one or two equations with group intercepts, arranged for the sampler."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from survey_stats.bayes import density, likelihoods
from survey_stats.bayes.axes import choose_axes
from survey_stats.bayes.likelihoods import BivariateRows
from survey_stats.bayes.priors import Priors
from survey_stats.bayes.target import Target, bound
from survey_stats.core import seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation import solver
from survey_stats.estimation.multilevel import Hyperparameter, Multilevel, Term
from survey_stats.models import covariance, weighting
from survey_stats.models.binary_rows import BinaryRows
from survey_stats.models.equation import Equation
from survey_stats.models.links import Link
from survey_stats.models.parametric import parameter_table
from survey_stats.models.place_terms import CLUSTER, PlaceTerms
from survey_stats.models.question import Treatment
from survey_stats.models.sample import Sample


def _merged(columns: Sequence[np.ndarray]) -> tuple[Ints, Ints]:
    """Which distinct row each respondent has, and the first respondent who has each."""
    table = pd.DataFrame(np.column_stack(columns))
    row = table.groupby(list(table.columns)).ngroup().to_numpy()
    return row, np.unique(row, return_index=True)[1]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """The data and the priors. With two equations, athrho follows their coefficients."""

    sample: Sample
    equations: tuple[Equation, ...]
    treatment: Treatment | None
    matrices: Sequence[Floats]
    y: Floats
    link: Link
    priors: Priors
    whiten: Floats
    clusters: Ints | None
    """Each row's cluster, if those get an effect that is then integrated out."""
    places: PlaceTerms | None

    @cached_property
    def parameters(self) -> pd.DataFrame:
        return parameter_table(self.equations)

    @cached_property
    def _share(self) -> float:
        return float(self.y[0].mean())

    @cached_property
    def _codes(self) -> list[Ints]:
        """Each group term's levels, coarsest first."""
        groups = (group for equation in self.equations for group in equation.groups)
        return sorted((group.codes(self.sample.data) for group in groups), key=np.max)

    @cached_property
    def _weights(self) -> Floats:
        if not self._codes:
            return self.sample.unit_weights
        x = np.hstack(self.matrices)
        return weighting.working_weights(self.sample.unit_weights, x, self._codes)

    @cached_property
    def _terms(self) -> list[list[list[Term]]]:
        """By equation, each group's terms over the respondents, and last the clusters'."""
        priors, units, found = iter(self.priors.deviations.values()), self.link.logit_units, []
        for equation in self.equations:
            own = [g.terms(self.sample.data, next(priors), units, True) for g in equation.groups]
            if self.clusters is not None:
                sd = Hyperparameter("sd(cluster)", CLUSTER.scaled(1 / units))
                own.append([Term.intercepts(self.clusters, self.clusters.max() + 1, sd)])
            found.append(own)
        return found

    @property
    def inputs(self) -> list[object]:
        """All that the posterior depends on. No label is among it."""
        terms = [
            [[t.members.indices, t.basis, t.loadings] for group in own for t in group]
            for own in self._terms
        ]
        priors = [*self.priors.coefficients.values(), *self.priors.deviations.values()]
        rows = [*self.matrices, self.y, self._weights, *self._codes]
        return [self.link.name, rows, terms, repr(priors), self.priors.anchor]

    def _rows(
        self, row: Ints, first: Ints, weights: Floats
    ) -> tuple[sparse.csr_array, BinaryRows | BivariateRows]:
        """The coefficients' design over the distinct rows, and those rows' likelihood."""
        blocks = [sparse.csr_array(x[first]) for x in self.matrices]
        if len(blocks) == 1:
            counts = [np.bincount(row, weights * (self.y[0] == value)) for value in (0, 1)]
            return blocks[0], BinaryRows(self.link, np.column_stack(counts).astype(float))
        design = sparse.block_diag([*blocks, sparse.csr_array(np.ones((len(first), 1)))], "csr")
        signs = np.ascontiguousarray(2 * self.y[:, first] - 1)
        return design, BivariateRows(signs, np.bincount(row, weights).astype(float))

    @cached_property
    def _distinct(self) -> tuple[Multilevel, BinaryRows | BivariateRows]:
        """The model over its distinct rows. Its coefficients' prior is for whitened columns."""
        terms = [(i, t) for i, own in enumerate(self._terms) for group in own for t in group]
        outcomes = list(self.y) if len(self.y) > 1 else []
        row, first = _merged([*(t.members.indices for _, t in terms), *self.matrices, *outcomes])
        x, rows = self._rows(row, first, self._weights)

        def placed(i: int, term: Term) -> Term:
            into = sparse.eye_array(x.shape[0], len(first), k=-i * len(first))
            return replace(term, members=(into @ term.members[first]).tocsr())

        precision, mean = self.priors.normal_part(self.whiten)
        model = Multilevel(
            likelihood=rows,
            x=x,
            terms=[placed(i, term) for i, term in terms],
            prior_precision=precision,
            prior_mean=mean,
        )
        return model, rows

    def _whitened(self, x: sparse.csr_array) -> Multilevel:
        return replace(self._distinct[0], x=x @ sparse.csr_array(self.whiten))

    @cached_property
    def _mode(self) -> solver.Conditional:
        return solver.solve(self._whitened(self._distinct[0].x))

    def _collected(self, hyperparameters: Floats, latent: Floats) -> Floats:
        """Draws in the order of `parameters`, with any cluster effects integrated out."""
        coefficients, effects = self._distinct[0].split(latent)
        parts, factors, start = [], [], 0
        for equation, groups in zip(self.equations, self._terms, strict=True):
            width, scales, own = len(equation.model_matrix.columns), [], []
            for k, terms in enumerate(groups):
                count = sum(len(term.hyperparameters) for term in terms)
                scales.append(hyperparameters[:, start : start + count])
                if k < len(equation.groups):
                    own.append(equation.groups[k].collect(scales[k], effects[: len(terms)]))
                effects, start = effects[len(terms) :], start + count
            sd = [scale[:, :1] for scale in scales]
            if self.clusters is not None:
                factors.append(weighting.attenuation(sd.pop(), self.link, self._share))
            parts.append(np.hstack([coefficients[:, :width], *sd, *own]))
            coefficients = coefficients[:, width:]
        if not factors:
            return np.hstack([*parts, coefficients])
        scaled = [part * factor for part, factor in zip(parts, factors, strict=True)]
        athrho = np.arctanh(np.tanh(coefficients) * np.prod(factors, axis=0))
        shapes = self.parameters["kind"] == "shape"
        return np.where(shapes, np.hstack([*parts, athrho]), np.hstack([*scaled, athrho]))

    def target(self) -> Target:
        """The posterior, whose kept parameters are in the order of `parameters`."""
        model, rows = self._distinct
        axes = choose_axes(self._mode, self.whiten)
        posterior = density.Posterior.of(model, axes, self.priors)
        centre = np.zeros(len(model.hyperparameters) + len(axes.order))
        expand, places = bound(density.expand, posterior, centre), np.argsort(axes.order)

        def parameters(point: Floats) -> Floats:
            theta, _, _, hyper = expand(point)
            hyper = np.where(model.logged, np.exp(hyper), hyper)
            return np.asarray(self._collected(hyper[None], theta[None, places])[0])

        return Target(bound(*likelihoods.kernel(rows, posterior), centre), parameters, centre)

    def approximate_draws(self, count: int) -> Floats:
        """The solver's normal approximation, in the place of sampling."""
        hyper, latent = solver.posterior_draws(self._mode, count, seeds.stream(0, "approximation"))
        latent[:, : len(self.whiten)] = latent[:, : len(self.whiten)] @ self.whiten.T
        return self.under_design(self._collected(hyper, latent), seed=0)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Draws from the priors alone, in the order of `parameters`."""
        model = self._distinct[0]
        anchored = [prior.draw(count, rng) for prior in self.priors.coefficients.values()]
        hyper = np.reshape([x.prior.draw(count, rng) for x in model.hyperparameters], (-1, count)).T
        hyper = np.where(model.logged, np.abs(hyper), hyper)
        points = np.where(model.logged, np.log(np.abs(hyper)), hyper)
        effects = rng.normal(0, np.exp(model.base_log_sd + points @ model.loadings.T))
        coefficients = np.linalg.solve(self.priors.anchor, anchored).T
        return self._collected(hyper, np.hstack([coefficients, effects]))

    def under_design(self, draws: Floats, seed: int) -> Floats:
        """The draws, as the sampling weights and clusters require them."""
        sampling = self.sample.sampling
        if not self._codes:
            return self._widened(draws) if sampling.weights or sampling.cluster else draws
        if not sampling.weights:
            return draws
        everyone, mean = np.arange(self.y.shape[1]), draws.mean(axis=0)
        x, unweighted = self._rows(everyone, everyone, np.ones(len(everyone)))
        # With every sd at zero, a row of unknown group has no effect of it.
        mean[self.parameters["kind"] == "sd"] = 0
        indices = []
        for equation in self.equations:
            indices.append(equation.index(self.sample.data, mean[None], seed)[0])
            mean = mean[equation.size :]
        correction = weighting.design_correction(
            self._whitened(x),
            np.concatenate([*indices, np.repeat(mean, len(everyone))]),
            unweighted=unweighted,
            weights=self.sample.unit_weights,
            working=self._weights,
            sample=self.sample,
        )
        corrected = draws.copy()
        shifts = correction.draws(len(draws), seed) @ self.whiten.T
        corrected[:, self.parameters["kind"] == "coefficient"] += shifts
        return corrected

    def _widened(self, draws: Floats) -> Floats:
        """Stretch a pseudo-posterior about its mean until it has the sandwich's spread.

        For scores s, let A = Σ w s s′ and B be the design's variance of Σ w s, each with the
        prior's precision added. The draws have covariance about A⁻¹, but the estimate has
        A⁻¹ B A⁻¹. No direction is narrowed.
        """
        everyone, mean = np.arange(self.y.shape[1]), draws.mean(axis=0)
        x, rows = self._rows(everyone, everyone, self.sample.unit_weights)
        slopes, _ = rows.derivatives(x @ mean)
        scores = weighting.respondents_scores(x, slopes, len(everyone)) @ self.whiten
        prior, _ = self.priors.normal_part(self.whiten)
        ratios, axes = linalg.eigh(
            covariance.score_variance(scores, self.sample) + prior,
            scores.T / self.sample.unit_weights @ scores + prior,
        )
        axes = self.whiten @ axes
        standard = np.linalg.solve(axes, (draws - mean).T).T
        return np.asarray(mean + (standard * np.sqrt(ratios.clip(1))) @ axes.T)
