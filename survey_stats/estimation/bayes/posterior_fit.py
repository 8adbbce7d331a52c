"""The result of a Bayesian fit."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from survey_stats.core import limits, options, parallel, reuse, seeds
from survey_stats.core.archive import Tree
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.provenance import noted
from survey_stats.designs.survey import Data, SurveyDesign
from survey_stats.display.table import Table
from survey_stats.estimation.bayes import backend, inference_data, predictive
from survey_stats.estimation.bayes.loo import Loo
from survey_stats.estimation.bayes.posterior_model import PosteriorModel
from survey_stats.estimation.bayes.preparing import prepare
from survey_stats.estimation.bayes.priors import Priors
from survey_stats.estimation.bayes.sampler_options import SamplerOptions
from survey_stats.estimation.bayes.sampling import Diagnostics, sample_posterior
from survey_stats.estimation.fit import Diagnostic
from survey_stats.estimation.group_effects import effects_table
from survey_stats.estimation.predictor import blocks
from survey_stats.estimation.regression_fit import Heading, RegressionFit
from survey_stats.estimation.uncertainty import Sampled, summarise_draws
from survey_stats.models.family import Family
from survey_stats.models.regression import Prepared
from survey_stats.multilevel.area_group import AreaGroup
from survey_stats.multilevel.priors import LKJ

_LARGEST_IN_IDATA = 100_000_000
_COPIES_IN_LOO = 10
"""Of a block's log likelihoods. Together they should stay in the processor's cache."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PosteriorFit(RegressionFit):
    """A posterior. ``params`` and ``bse`` are the coefficients' means and standard deviations.

    ``aic`` and ``bic`` are None: they count free parameters, and priors leave none free.
    """

    uncertainty: Sampled
    diagnostics: Diagnostics
    _priors: Priors
    _sampler: SamplerOptions
    _sample_stats: xr.Dataset

    aic = bic = None

    @property
    def _model_options(self) -> dict[str, Any]:
        """Those that define the posterior, apart from the design's."""
        own = {"priors": dict(self._priors.chosen), "population": self.spec.place_terms}
        return options.values(self.spec.family.options) | own

    def _model_on(self, rows: Mask | None) -> PosteriorModel:
        spec = self.spec
        design = SurveyDesign.of_sample(spec.sample, rows)
        return prepare(type(spec.family), spec.texts, design, self._model_options)

    def _refit(self, data: Data, changes: Mapping[str, Any]) -> Any:
        given = self._model_options | options.values(self._sampler) | dict(changes)
        return sampled(prepare(type(self.spec.family), self.spec.texts, data, given), given)

    def _made_again(self, rows: Mask | None, *, draws: int, seed: int) -> Self:
        """The solver's draws stand in for the sampler's, unless effects are correlated."""
        if any(group.pairs for equation in self.spec.equations for group in equation.groups):
            given = options.values(self._sampler) | {"progress": False, "seed": int(seed)}
            other = sampled(self._model_on(rows), given)
            return replace(self, spec=other.spec, uncertainty=other.uncertainty)
        model = self._model_on(rows).allowing_for_misfit()
        approximate = Sampled(model.approximate_draws(draws, seed))
        return replace(self, spec=model.spec, uncertainty=approximate)

    def _refit_on(self, rows: Mask, draws: int) -> Self:
        return self._made_again(rows, draws=draws, seed=0)

    def _under_seed(self, seed: int, draws: int) -> Self:
        return self._made_again(None, draws=draws, seed=seed)

    def _saved(self) -> tuple[Tree, Tree]:
        kind = f"bayes.{self.spec.family.name}"
        estimates = {
            "names": list(self.spec.parameters.index),
            "posterior": self.diagnostics.packed(self.uncertainty.values, self._sample_stats),
            **self._priors.packed(),
        }
        return self._call(kind, self._model_options | options.values(self._sampler)), estimates

    @classmethod
    def _restored(cls, prepared: Prepared, saved: Tree, given: Mapping[str, Any]) -> Self:
        draws, sample_stats, diagnostics = Diagnostics.unpacked(saved["posterior"], saved["names"])
        return cls(
            spec=prepared.spec,
            uncertainty=Sampled(draws),
            diagnostics=diagnostics,
            _priors=Priors.unpacked(saved),
            _sampler=options.read(SamplerOptions, given),
            _sample_stats=sample_stats,
        )

    def _pointwise(self, parameters: Floats, rows: slice) -> Floats:
        """These fitted rows' log likelihoods, draws by rows."""
        indices = self._indices(parameters, self.spec.sample.data.iloc[rows])
        return self.spec.family.log_likelihood(self.spec.y[:, rows], indices.for_likelihood())

    @property
    def caveats(self) -> tuple[str, ...]:
        if self.diagnostics.passed:
            return super().caveats
        failures = "; ".join(self.diagnostics.failures)
        return (*super().caveats, f"NOT CONVERGED, kept by allow_unconverged. {failures}.")

    @property
    def priors(self) -> dict[str, str]:
        """The prior in force for each coefficient, standard deviation and correlation."""
        both = self._priors.coefficients | self._priors.deviations
        units = self.spec.family.link.logit_units
        for group in self.spec.groups:
            if isinstance(group, AreaGroup):
                both |= {one.name: one.prior for one in group.hyperparameters(units)}
        found = {name: str(prior) for name, prior in both.items()}
        deviations = self._priors.deviations.items()
        return found | {name: f"lkj({x.scale:g})" for name, x in deviations if x.df == LKJ}

    @cached_property
    def llf(self) -> float:
        """The log likelihood at the posterior mean of the coefficients and group effects."""
        [rows] = self._pointwise(self._mean_parameters(), slice(None))
        return float(rows @ self.spec.sample.weights)

    def log_likelihood(self) -> Floats:
        """Each respondent's log likelihood of all their outcomes together, draws by rows.

        Under weights it is multiplied by the respondent's weight, on a mean of one.
        """
        draws, weights = self.uncertainty.values, self.spec.sample.unit_weights
        limits.STORED.check(len(draws) * self.nobs, "The pointwise log likelihood")
        result = np.empty((len(draws), self.nobs))
        for rows in blocks(self.nobs, len(draws)):
            result[:, rows] = self._pointwise(draws, rows) * weights[rows]
        return result

    @cached_property
    def loo(self) -> Loo:
        """Leave-one-out cross-validation, one respondent at a time."""
        draws = self.uncertainty.values
        some_rows = blocks(self.nobs, _COPIES_IN_LOO * len(draws))
        parts = (self._pointwise(draws, rows) for rows in some_rows)
        efficiency = self.diagnostics.by_parameter["ess_bulk"].mean() / len(draws)
        return Loo.of(parts, self.spec.sample.unit_weights, min(efficiency, 1))

    @cached_property
    def idata(self) -> Any:
        """The result for ArviZ.

        Its pointwise log likelihood and its replicated outcomes are left out past 800 MB each.
        """
        shape = (self.diagnostics.chains, self.diagnostics.draws)
        draws = self.uncertainty.values.reshape(*shape, -1).copy()
        posterior = inference_data.posterior(self.spec, draws)
        groups = {
            "posterior": posterior.assign_attrs(caveats=" ".join(self.caveats)),
            "sample_stats": self._sample_stats,
        }
        if len(self.uncertainty.values) * self.nobs <= _LARGEST_IN_IDATA:
            pointwise = self.log_likelihood().reshape(*shape, -1)
            groups["log_likelihood"] = xr.Dataset(
                {"outcomes": (("chain", "draw", "row"), pointwise)}
            )
            rng = seeds.stream(self._sampler.seed, "replicates")
            replicates = [
                inference_data.outcomes(self.spec, y.reshape(len(y), *shape, -1))
                for _, y in self._replicates(self.uncertainty.values, rng)
            ]
            groups["posterior_predictive"] = xr.concat(replicates, "row")
        groups["observed_data"] = inference_data.outcomes(self.spec, self.spec.y)
        return backend.inference_data(
            {name: inference_data.numbered(group) for name, group in groups.items()}
        )

    def to_pymc(self) -> Any:
        """Write out the model in PyMC, to inspect, change or sample.

        It has this fit's priors and rows. What the fit does to its draws afterwards, under a
        survey design, is no part of it, and a warning then says so.

        Returns
        -------
        pymc.Model

        Examples
        --------
        >>> import pandas as pd, survey_stats as ss
        >>> survey = pd.DataFrame({"told": [0] * 4 + [1] * 4, "ready": [0, 0, 0, 1, 0, 1, 1, 1]})
        >>> model = ss.bayes.logit("ready ~ told", survey).to_pymc()
        >>> model.free_RVs, model.observed_RVs
        ([intercept, slopes], [outcomes])
        """
        from survey_stats.estimation.bayes.generative import generative_model

        if not self.spec.sample.sampling.is_classical:
            warnings.warn(
                "This fit allows for its weights, clusters or excess variation in ways that a PyMC "
                "model does not. pm.sample can give other estimates, and intervals that are too "
                "narrow. See 'Weights and clusters' in docs/bayes.md.",
                stacklevel=2,
            )
        return generative_model(self._model_on(None).allowing_for_misfit())

    def _replicates(
        self, parameters: Floats, rng: np.random.Generator
    ) -> Iterator[tuple[slice, Floats]]:
        """Blocks of the fitted rows, with new outcomes as outcomes by draws by rows."""
        for rows in blocks(self.nobs, len(parameters)):
            indices = self._indices(parameters, self.spec.sample.data.iloc[rows])
            yield rows, self.spec.family.draw(indices, rng)

    def group_effects(
        self, group: str, outcome: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Summarise the intercept, and any slopes, of each level of one group term.

        Parameters
        ----------
        group
            The term's name, such as ``"state"``.
        outcome
            The equation, if there are two; by default both.
        level
            Of the intervals.

        Returns
        -------
        DataFrame
            A row for each level and varying ``term``, with its number of ``respondents``.
        """
        summarise = partial(summarise_draws, level=level)
        draws = self.uncertainty.values
        table = effects_table(self.spec, draws, summarise, name=group, outcome=outcome)
        return noted(table, self.caveats)

    def predictive_check(
        self,
        by: str | None = None,
        *,
        prior: bool = False,
        draws: int = 500,
        seed: int = seeds.DEFAULT_SEED,
    ) -> predictive.PredictiveCheck:
        """Set the observed share of each outcome, or range of them, beside replicated surveys'.

        Parameters
        ----------
        by
            A column within whose levels to compare. It need not be in the model.
        prior
            Replicate from the priors alone, not from the posterior.
        draws, seed
            How many replicates, and their seed.

        Returns
        -------
        PredictiveCheck
        """
        limits.check_count("draws", draws, least=2)
        limits.DRAWS.check(draws, "This check")
        rng = seeds.stream(seed, "replicates")
        if prior:
            parameters = self._model_on(None).prior_draws(draws, rng)
        else:
            parameters = self.uncertainty.draws(draws, seed)
        replicates = self._replicates(parameters, rng)
        return predictive.compare(self, replicates, by, "Prior" if prior else "Posterior")

    def checks(self) -> Table:
        return replace(self.diagnostics.summary(), facts=self.caveats)

    def _diagnostics(self, level: float) -> Iterator[Diagnostic]:
        yield from super()._diagnostics(level)
        yield Diagnostic("predictive", self.predictive_check().summary())

    def _estimates(self, level: float) -> pd.DataFrame:
        reported = ~self.spec.of_kind("effect")
        checks = self.diagnostics.by_parameter[reported]
        table = summarise_draws(self.uncertainty.values[:, reported], level)
        table = pd.concat([table.set_axis(checks.index), checks], axis=1)
        ancillary = self.spec.ancillary_of(self.uncertainty.values)
        for one, draws in zip(self.spec.family.ancillary, ancillary.T, strict=True):
            if one.transformed:
                row = summarise_draws(one.transformed.function(draws)[:, None], level).iloc[0]
                table.loc[one.transformed.name] = row.combine_first(table.loc[one.name])
        table.attrs["std_error"] = "SD"
        return table

    def _error_notes(self, derived: bool = False) -> list[str]:
        sampling = self.spec.sample.sampling
        words = self.spec.sample.provenance.with_labels
        count = len(self.uncertainty.values)
        notes = [f"Posterior means from {count:,} draws; intervals are central."]
        if sampling.weights:
            notes.append(
                f"Sampling weights: {words(sampling.weights)}. A pseudo-posterior, widened to the "
                "sandwich."
            )
        if sampling.replication:
            notes.append(f"Its spread allows for {sampling.replication.description}.")
        elif sampling.cluster:
            clusters = " and ".join(map(words, sampling.clusters))
            notes.append(f"Its spread allows for clusters: {clusters}.")
        if sampling.robust_because:
            notes.append(f"Its spread allows for this: {sampling.robust_because}.")
        if sampling.subpopulation:
            notes.append(f"Only respondents with {words(sampling.subpopulation)}.")
        return notes

    def _heading(self, level: float) -> Heading:
        groups = self.spec.groups
        notes = [*self._error_notes(), self._priors.describe(self.spec.family, groups)]
        for group in groups:
            if unknown := self.nobs - sum(group.respondents):
                notes.append(
                    f"{unknown:,} rows of unknown {group.term.name} still inform the other terms."
                )
        if not groups:
            return Heading(f"Bayesian {self.spec.family.description}", [], notes)
        sizes = ", ".join(f"{group.term.name} ({len(group.levels):,})" for group in groups)
        title = f"Bayesian multilevel {self.spec.family.description}"
        return Heading(title, [f"Groups: {sizes}."], notes)


def fit_class(family: Family) -> type[PosteriorFit]:
    return family.posterior_fit() or PosteriorFit


def sampled(model: PosteriorModel, given: Mapping[str, Any]) -> PosteriorFit:
    """``given`` has the sampler's options among others."""
    sampler = options.read(SamplerOptions, given)
    # A chain turns a change in the last digit of a sum into wholly other draws.
    with parallel.single_threaded():
        model = model.allowing_for_misfit()
        names: Sequence[str] = model.spec.parameters.index
        posterior = reuse.recall(
            lambda: [model.inputs, vars(sampler) | {"progress": None}],
            lambda: sample_posterior(model.target(), names, sampler),
        )
        draws, sample_stats, diagnostics = Diagnostics.unpacked(posterior, names)
        draws = model.under_design(draws, sampler.seed)
    return fit_class(model.spec.family)(
        spec=model.spec,
        uncertainty=Sampled(draws),
        diagnostics=diagnostics,
        _priors=model.priors,
        _sampler=sampler,
        _sample_stats=sample_stats,
    )
