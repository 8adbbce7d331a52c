"""A regression with its priors, arranged for the multilevel solver and the sampler."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.designs import linearisation
from survey_stats.estimation import weighting
from survey_stats.estimation.bayes.axes import choose_axes
from survey_stats.estimation.bayes.posterior_arrays import Posterior
from survey_stats.estimation.bayes.priors import Priors, correlations_name
from survey_stats.estimation.bayes.sampler_rows import SamplerRows
from survey_stats.estimation.bayes.target import Target
from survey_stats.estimation.predictor import DrawnIndices
from survey_stats.models.regression import Prepared, Regression
from survey_stats.multilevel import solver
from survey_stats.multilevel.groups import Group
from survey_stats.multilevel.model import Hyperparameter, Multilevel, Term
from survey_stats.multilevel.place_terms import CLUSTER
from survey_stats.multilevel.slope_term import SlopeTerm
from survey_stats.multilevel.slopes import SlopeGroup


def _merged(columns: Sequence[np.ndarray]) -> tuple[Ints, Ints]:
    """Which distinct row each respondent has, and the first respondent who has each.

    The rows are shuffled. In a run of one group, each addition to its sum would wait for the last.
    """
    table = pd.DataFrame(np.column_stack(columns))
    row = table.groupby(list(table.columns)).ngroup().to_numpy()
    row = seeds.stream(0, "distinct rows").permutation(row.max() + 1)[row]
    return row, np.unique(row, return_index=True)[1]


@dataclass(frozen=True, kw_only=True)
class PosteriorModel:
    """The solver's coefficients are every equation's, and then the ancillary parameters."""

    prepared: Prepared
    priors: Priors
    clusters: Ints | None
    """Each row's cluster, if those get an effect that is then integrated out."""
    dispersion: float = 1.0
    """What the log likelihood is divided by."""

    @property
    def spec(self) -> Regression:
        return self.prepared.spec

    @cached_property
    def _whiten(self) -> Floats:
        return self.prepared.whiten

    @cached_property
    def _is_fixed(self) -> Mask:
        """Which of the specification's parameters are the solver's coefficients."""
        return self.spec.of_kind("coefficient", "ancillary", "dispersion")

    @property
    def _cutpoints(self) -> int:
        """How many of the last coefficients must increase."""
        family = self.spec.family
        return len(family.ancillary) if family.has_cutpoints else 0

    @cached_property
    def _codes(self) -> list[Ints]:
        """Each group term's levels, coarsest first."""
        groups = (group for equation in self.spec.equations for group in equation.groups)
        return sorted((group.codes(self.spec.sample.data) for group in groups), key=np.max)

    @cached_property
    def weights(self) -> Floats:
        """What each respondent's log likelihood is multiplied by."""
        weights = self.spec.sample.unit_weights
        if not self._codes:
            return weights
        x = np.hstack(self.prepared.matrices)
        return weighting.working_weights(weights, x, self._codes) / self.dispersion

    def _terms_of(self, group: Group, prefix: str) -> list[Term]:
        data, priors = self.spec.sample.data, self.priors.deviations
        sd = [priors[prefix + group.sd_of(column)] for column in group.varying]
        if isinstance(group, SlopeGroup):
            return [SlopeTerm.of(group, data, sd, priors.get(prefix + correlations_name(group)))]
        return group.terms(data, sd[0], self.spec.family.link.logit_units, alone=True)

    @cached_property
    def terms(self) -> list[list[list[Term]]]:
        """By equation, each group's terms over the respondents, and last the clusters'."""
        units = self.spec.family.link.logit_units
        found = []
        for equation in self.spec.equations:
            own = [self._terms_of(group, self.spec.prefix(equation)) for group in equation.groups]
            if self.clusters is not None:
                sd = Hyperparameter("sd(cluster)", CLUSTER.scaled(1 / units))
                own.append([Term.intercepts(self.clusters, self.clusters.max() + 1, sd)])
            found.append(own)
        return found

    @cached_property
    def _offsets(self) -> list[Floats]:
        return self.spec.offsets() if self.spec.has_offsets else []

    @property
    def inputs(self) -> list[object]:
        """All that the posterior depends on. No label is among it."""
        terms = [
            [[term.row_keys, term.basis, term.loadings] for group in own for term in group]
            for own in self.terms
        ]
        priors = [*self.priors.coefficients.values(), *self.priors.deviations.values()]
        rows = [*self.prepared.matrices, *self._offsets, self.spec.y, self.weights, *self._codes]
        family = [self.spec.family.name, repr(self.spec.family.options)]
        pairs = [group.pairs for equation in self.spec.equations for group in equation.groups]
        return [family, rows, terms, repr(pairs), repr(priors), self.priors.anchor]

    @property
    def _kind_of_rows(self) -> type[SamplerRows]:
        return self.spec.family.sampler_rows() or SamplerRows

    def _over(self, row: Ints, first: Ints, weights: Floats) -> Multilevel:
        """The model without its terms, over distinct rows. Its prior is for whitened columns."""
        family, count = self.spec.family, len(first)
        blocks = [sparse.csr_array(x[first]) for x in self.prepared.matrices]
        blocks += [sparse.csr_array(np.ones((count, 1))) for _ in family.ancillary]
        offset = np.zeros((len(blocks), count))
        for k, own in enumerate(self._offsets):
            offset[k] = own[first]
        scale = np.ones((len(blocks), count))
        scale[: len(self.spec.equations)] = family.link.scale
        precision, mean = self.priors.normal_part(self._whiten)
        x = sparse.block_diag(blocks, "csr")
        if (centres := self.prepared.centres).any():
            # The index and the cutpoints all move alike, which changes no probability.
            shift = sparse.csr_array(np.append(centres, np.zeros(len(family.ancillary)))[None])
            x = (x - sparse.kron(np.ones((x.shape[0], 1)), shift)).tocsr()
        return Multilevel(
            likelihood=self._kind_of_rows.of(family, row, first, weights),
            x=x,
            terms=[],
            prior_precision=precision,
            prior_mean=mean,
            offset=offset.ravel(),
            scale=scale.ravel(),
        )

    def _over_everyone(self, weights: Floats) -> Multilevel:
        everyone = np.arange(self.spec.nobs)
        return self._over(everyone, everyone, weights)

    @cached_property
    def _rows(self) -> tuple[Ints, Ints]:
        members = [term.row_keys for own in self.terms for group in own for term in group]
        outcomes = [] if self._kind_of_rows.merges_outcomes else list(self.spec.y)
        return _merged([*members, *self.prepared.matrices, *outcomes, *self._offsets])

    @cached_property
    def _distinct(self) -> Multilevel:
        """The whole model over its distinct rows."""
        row, first = self._rows
        model = self._over(row, first, self.weights)
        terms = []
        for k, own in enumerate(self.terms):
            into = sparse.eye_array(model.x.shape[0], len(first), k=-k * len(first))
            terms += [
                replace(term, members=(into @ term.members[first]).tocsr())
                for group in own
                for term in group
            ]
        return replace(model, terms=terms)

    def _whitened(self, model: Multilevel) -> Multilevel:
        return replace(model, x=model.x @ sparse.csr_array(self._whiten))

    @cached_property
    def _mode(self) -> solver.Conditional:
        return solver.solve(self._whitened(self._distinct))

    def allowing_for_misfit(self) -> "PosteriorModel":
        """Where the family's likelihood would make the posterior too narrow, one that does not.

        Without groups, the draws are widened to the sandwich. Groups' effects would take the
        excess variation for their own, so with them the likelihood is tempered instead.
        """
        spec, (row, first) = self.spec, self._rows
        if spec.family.is_categorical or spec.sample.sampling.vce in ("classical", "oim"):
            return self
        model = self._mode.quadratic.model
        stacked = (model.times(self._mode.mean) + model.offset).reshape(-1, len(first))
        if (reason := spec.family.why_robust(list(stacked[:, row]))) is None:
            return self
        found = replace(self, prepared=replace(self.prepared, spec=spec.robust_because(reason)))
        if not self._codes or spec.of_kind("dispersion").any():
            return found
        for _ in range(2):
            totals = np.bincount(row, found.weights).astype(float)
            excess = weighting.dispersion(found._mode, totals, spec.nobs)
            found = replace(found, dispersion=excess)
        return found

    def _collected(self, hyperparameters: Floats, latent: Floats) -> Floats:
        """Draws in the specification's order, with any cluster effects integrated out."""
        coefficients, effects = self._distinct.split(latent)
        parts, cluster_sd = [], []
        for equation, groups in zip(self.spec.equations, self.terms, strict=True):
            sd, own = [], []
            for k, terms in enumerate(groups):
                count = sum(len(term.hyperparameters) for term in terms)
                scales, hyperparameters = np.split(hyperparameters, [count], axis=1)
                sd.append(scales[:, :1])
                if isinstance(terms[0], SlopeTerm):
                    levels = len(equation.groups[k].levels)
                    own.append(terms[0].parameters(scales, effects[0], levels))
                elif k < len(equation.groups):
                    own.append(equation.groups[k].collect(scales, effects[: len(terms)]))
                effects = effects[len(terms) :]
            if self.clusters is not None:
                cluster_sd.append(sd.pop())
            width = len(equation.model_matrix.columns)
            parts.append(np.hstack([coefficients[:, :width], *sd, *own]))
            coefficients = coefficients[:, width:]
        draws = np.hstack([*parts, coefficients])
        return self._across_clusters(draws, cluster_sd) if cluster_sd else draws

    @cached_property
    def _is_shape(self) -> Mask:
        return self.spec.of_kind("shape")

    @cached_property
    def _typical_mean(self) -> float:
        return self.spec.family.typical_mean

    def _across_clusters(self, draws: Floats, cluster_sd: Sequence[Floats]) -> Floats:
        spec, parts, attenuations = self.spec, [], []
        for k, equation in enumerate(spec.equations):
            marginal = weighting.across_clusters(
                cluster_sd[k], spec.family.link, self._typical_mean
            )
            parts.append(spec.of_equation(k, draws) * marginal.attenuation)
            if equation.formula.intercept:
                parts[k][:, :1] += marginal.lift
            attenuations.append(marginal.attenuation)
        ancillary = spec.family.ancillary_across_clusters(
            spec.ancillary_of(draws), cluster_sd, attenuations
        )
        return np.where(self._is_shape, draws, np.hstack([*parts, ancillary]))

    def target(self) -> Target:
        """The posterior, whose kept parameters are in the specification's order."""
        model, rows = self._distinct, self._distinct.likelihood
        assert isinstance(rows, SamplerRows)
        axes = choose_axes(self._mode, self._whiten)
        posterior = Posterior.of(
            model,
            axes,
            self.priors,
            rows=len(rows.weights),
            equations=len(self.spec.equations),
            cutpoints=self._cutpoints,
        )
        density = rows.log_posterior(posterior)
        count = len(model.hyperparameters)
        places = count + np.argsort(axes.order)

        def parameters(points: Floats) -> Floats:
            found = np.array([density.values(point) for point in np.ascontiguousarray(points)])
            hyper = found[:, :count]
            hyper = np.where(model.logged, np.exp(hyper), hyper)
            return self._collected(hyper, found.take(places, axis=1))

        centre = np.zeros(count + len(axes.order))
        return Target(density.log_density, parameters, centre)

    def approximate_draws(self, count: int, seed: int = 0) -> Floats:
        """The solver's normal approximation, in the place of sampling."""
        rng = seeds.stream(seed, "approximation")
        hyper, latent = solver.posterior_draws(self._mode, count, rng)
        fixed = len(self._whiten)
        latent[:, :fixed] = latent[:, :fixed] @ self._whiten.T
        return self.under_design(self._collected(hyper, latent), seed=0)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Draws from the priors alone, in the specification's order."""
        model = self._distinct
        anchored = [prior.draw(count, rng) for prior in self.priors.coefficients.values()]
        hyper = np.reshape([x.prior.draw(count, rng) for x in model.hyperparameters], (-1, count)).T
        hyper = np.where(model.logged, np.abs(hyper), hyper)
        points = np.where(model.logged, np.log(np.abs(hyper)), hyper)
        effects = rng.normal(0, np.exp(model.base_log_sd + points @ model.loadings.T))
        first = 0
        for term, start in zip(model.terms, model.starts - model.coefficients, strict=False):
            own, last = slice(start, start + term.size), first + len(term.hyperparameters)
            effects[:, own] = term.correlated(hyper[:, first:last], effects[:, own])
            first = last
        coefficients = np.linalg.solve(self.priors.anchor, anchored).T
        if self._cutpoints:
            coefficients[:, -self._cutpoints :].sort(axis=1)
        return self._collected(hyper, np.hstack([coefficients, effects]))

    def under_design(self, draws: Floats, seed: int) -> Floats:
        """The draws, as the survey's design requires them."""
        sample = self.spec.sample
        if not self._codes:
            return draws if sample.sampling.is_classical else self._widened(draws, seed)
        if not sample.sampling.weights:
            return draws
        # With every sd at zero, a row of unknown group has no effect of it.
        mean = np.where(self.spec.of_kind("sd"), 0, draws.mean(axis=0))
        indices = DrawnIndices(spec=self.spec, parameters=mean[None], seed=seed, data=sample.data)
        unweighted = self._whitened(self._over_everyone(np.ones(self.spec.nobs)))
        correction = weighting.design_correction(
            unweighted,
            np.concatenate(np.broadcast_arrays(*indices.for_likelihood()), axis=None),
            unweighted=unweighted.likelihood,
            weights=sample.unit_weights,
            working=self.weights,
            sample=sample,
        )
        corrected = draws.copy()
        corrected[:, self._is_fixed] += correction.draws(len(draws), seed) @ self._whiten.T
        return corrected

    def _widened(self, draws: Floats, seed: int) -> Floats:
        """Stretch a pseudo-posterior about its mean until it has the sandwich's spread.

        Let A be the information and B the design's variance of the score, each with the prior's
        precision added. The draws have covariance about A⁻¹, but the estimate has A⁻¹ B A⁻¹. No
        direction is narrowed. For categorical outcomes A is Σ w s s′ over the scores s, which is
        positive even where the likelihood is not concave.
        """
        sample, mean = self.spec.sample, draws.mean(axis=0)
        model = self._over_everyone(sample.unit_weights)
        slopes, curvature = model.likelihood.derivatives(model.x @ mean + model.offset)
        scores = weighting.respondents_scores(model.x, slopes, self.spec.nobs) @ self._whiten
        if self.spec.family.is_categorical:
            information = scores.T / sample.unit_weights @ scores
        else:
            information = self._whiten.T @ (model.x.T @ curvature @ model.x) @ self._whiten
        ratios, axes = linalg.eigh(
            linearisation.score_variance(scores, sample) + model.prior_precision,
            information + model.prior_precision,
        )
        axes = self._whiten @ axes
        standard = np.linalg.solve(axes, (draws - mean).T).T
        if df := linearisation.design_df(sample):  # Few units leave the spread itself uncertain.
            standard /= np.sqrt(seeds.stream(seed, "spread").chisquare(df, (len(draws), 1)) / df)
        return np.asarray(mean + (standard * np.sqrt(ratios.clip(1))) @ axes.T)
