"""The results of Bayesian fits."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from survey_stats.bayes import backend, predictive
from survey_stats.bayes.loo import Loo
from survey_stats.bayes.posing import MODEL_OPTIONS, pose
from survey_stats.bayes.priors import Priors
from survey_stats.bayes.problem import Problem
from survey_stats.bayes.sampling import Diagnostics
from survey_stats.core import limits, seeds
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, suggestion
from survey_stats.display.table import Table
from survey_stats.models.area_group import AreaGroup
from survey_stats.models.bivariate import cdf
from survey_stats.models.bivariate.system import SystemFit
from survey_stats.models.contract import blocks
from survey_stats.models.links import Link
from survey_stats.models.parametric import ParametricFit
from survey_stats.models.regression import RegressionFit
from survey_stats.models.uncertainty import Sampled, summarise_draws

_LARGEST_IN_IDATA = 100_000_000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PosteriorFit(ParametricFit):
    """A posterior. ``params`` and ``bse`` are the coefficients' means and standard deviations.

    ``aic`` and ``bic`` are None: they count free parameters, and priors leave none free.
    """

    uncertainty: Sampled
    link: Link
    diagnostics: Diagnostics
    _priors: Priors
    _statistics: xr.Dataset
    aic = bic = None

    @abstractmethod
    def _pointwise(self, parameters: Floats, rows: slice) -> Floats:
        """These fitted rows' log likelihoods, draws by rows."""

    @abstractmethod
    def _replicate(self, parameters: Floats, rows: slice, rng: np.random.Generator) -> np.ndarray:
        """New outcomes for these fitted rows, equations by draws by rows."""

    @property
    def caveats(self) -> tuple[str, ...]:
        if self.diagnostics.passed:
            return super().caveats
        failures = "; ".join(self.diagnostics.failures)
        return (*super().caveats, f"NOT CONVERGED, kept by allow_unconverged. {failures}.")

    @property
    def priors(self) -> dict[str, str]:
        """The prior in force for each coefficient and standard deviation."""
        both = self._priors.coefficients | self._priors.deviations
        for group in self.groups:
            if isinstance(group, AreaGroup):
                both |= {x.name: x.prior for x in group.hyperparameters(self.link.logit_units)}
        return {name: str(prior) for name, prior in both.items()}

    @cached_property
    def llf(self) -> float:
        """The log likelihood at the posterior mean of the coefficients and group effects."""
        return float(self._pointwise(self.mean_parameters(), slice(None))[0] @ self.sample.weights)

    def log_likelihood(self) -> Floats:
        """Each respondent's log likelihood of all their outcomes together, draws by rows.

        Under weights it is multiplied by the respondent's weight, on a mean of one.
        """
        draws = self.uncertainty.values
        limits.STORED.check(len(draws) * self.nobs, "The pointwise log likelihood")
        result = np.empty((len(draws), self.nobs))
        for rows in blocks(self.nobs, len(draws)):
            result[:, rows] = self._pointwise(draws, rows) * self.sample.unit_weights[rows]
        return result

    @cached_property
    def loo(self) -> Loo:
        """Leave-one-out cross-validation, one respondent at a time."""
        draws = self.uncertainty.values
        parts = (self._pointwise(draws, rows) for rows in blocks(self.nobs, len(draws)))
        efficiency = self.diagnostics.by_parameter["ess_bulk"].mean() / len(draws)
        return Loo.of(parts, self.sample.unit_weights, min(efficiency, 1))

    def error_notes(self, derived: bool = False) -> list[str]:
        sampling = self.sample.sampling
        notes = [
            f"Posterior means from {len(self.uncertainty.values):,} draws; intervals are central."
        ]
        if sampling.weights:
            notes.append(
                f"Sampling weights: {sampling.weights}. A pseudo-posterior, widened to the "
                "sandwich."
            )
        if sampling.cluster:
            notes.append(f"Its spread allows for clusters: {sampling.cluster}.")
        return notes

    def _posed(self, data: pd.DataFrame) -> Problem:
        call: Any = self.refitter
        options = {name: call.keywords.get(name) for name in MODEL_OPTIONS}
        return pose(self.link, call.args, data, **options)

    def approximate_refit(self, data: pd.DataFrame) -> Self:
        """The multilevel solver's draws stand in for the sampler's."""
        problem = self._posed(data)
        return replace(
            self,
            sample=problem.sample,
            equations=problem.equations,
            treatment=problem.treatment,
            uncertainty=Sampled(problem.approximate_draws(len(self.uncertainty.values))),
        )

    def _posterior(self, shape: tuple[int, int]) -> xr.Dataset:
        draws, dims = self.uncertainty.values.reshape(*shape, -1).copy(), ("chain", "draw")
        table, several = self._parameters, len(self.equations) > 1
        chosen = (table["kind"] == "coefficient") & (table.index != "athrho" if several else True)
        posterior = xr.Dataset(
            {"beta": ((*dims, "term"), draws[..., chosen])}, {"term": list(table.index[chosen])}
        )
        if several:
            posterior["athrho"], posterior["rho"] = (
                (dims, draws[..., -1]),
                (dims, np.tanh(draws[..., -1])),
            )
        for equation, own in self.by_equation(draws):
            _, sd, effects = equation.split(own)
            for k, group in enumerate(equation.groups):
                name, prefix = group.term.name, f"{equation.outcome.name}_" * several
                posterior[f"{prefix}sd_{name}"] = (dims, sd[..., k])
                own_effects = effects[k][..., : len(group.levels)]
                posterior[f"{prefix}effect_{name}"] = ((*dims, f"{name}_level"), own_effects)
                posterior.coords[f"{name}_level"] = [":".join(level) for level in group.levels]
        # What is left are the place model's slopes, field and scales.
        named = [f"{group.term.name}[" for group in self.groups]
        named += [f"sd({group.term.name})" for group in self.groups]
        rest = (table["kind"] != "coefficient") & ~table["term"].str.startswith(tuple(named))
        if rest.any():
            posterior["place_model"] = ((*dims, "place_term"), draws[..., rest])
            posterior.coords["place_term"] = list(table.index[rest])
        return posterior.assign_attrs(caveats=" ".join(self.caveats))

    @cached_property
    def idata(self) -> Any:
        """The result for ArviZ, with the pointwise log likelihood if it is under 800 MB."""
        shape = (self.diagnostics.chains, self.diagnostics.draws)
        groups = {"posterior": self._posterior(shape), "sample_stats": self._statistics}
        if len(self.uncertainty.values) * self.nobs <= _LARGEST_IN_IDATA:
            pointwise = self.log_likelihood().reshape(*shape, -1)
            groups["log_likelihood"] = xr.Dataset(
                {"outcomes": (("chain", "draw", "row"), pointwise)}
            )
        coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
        return backend.inference_data(
            {name: group.assign_coords(coords) for name, group in groups.items()}
        )

    def group_effects(
        self, group: str, outcome: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """The intercept of each level of one group term, and its number of respondents."""
        tables = {}
        for equation, own in self.by_equation(self.uncertainty.values):
            for found, effects in zip(equation.groups, equation.split(own)[2], strict=True):
                if found.term.name == group and outcome in (None, equation.outcome.name):
                    levels = pd.DataFrame(list(found.levels), columns=list(found.term.columns))
                    totals = found.effects(levels, effects, np.zeros(len(effects)), 0, "")
                    table = pd.concat([levels, summarise_draws(totals, level)], axis=1)
                    tables[equation.outcome.name] = table.assign(respondents=found.respondents)
        if not tables:
            names = [known.term.name for known in self.groups]
            raise OptionError(
                f"{outcome or 'The model'} has no (1 | {group}). {suggestion(group, names)}"
            )
        return self.marked(
            pd.concat(tables, names=["equation"]).reset_index("equation").reset_index(drop=True)
        )

    def predictive_check(
        self,
        by: str | None = None,
        *,
        prior: bool = False,
        draws: int = 500,
        seed: int = seeds.DEFAULT_SEED,
    ) -> predictive.PredictiveCheck:
        """The observed share of each combination of outcomes, beside those of replicated surveys.

        Replicates come from the posterior or, with ``prior=True``, from the priors alone. ``by``
        makes the comparison within each level of a column, which need not be in the model.
        """
        limits.check_count("draws", draws, least=2)
        limits.DRAWS.check(draws, "This check")
        rng = seeds.stream(seed, "replicates")
        parameters = (
            self._posed(self.sample.data).prior_draws(draws, rng)
            if prior
            else self.uncertainty.draws(draws, seed)
        )
        parts = (
            (rows, self._replicate(parameters, rows, rng)) for rows in blocks(self.nobs, draws)
        )
        return predictive.compare(self, parts, by, "Prior" if prior else "Posterior")

    def checks(self) -> Table:
        return replace(self.diagnostics.summary(), facts=self.caveats)

    def _estimates(self, level: float) -> pd.DataFrame:
        reported = (self._parameters["kind"] != "effect").to_numpy()
        checks = self.diagnostics.by_parameter[reported]
        table = summarise_draws(self.uncertainty.values[:, reported], level)
        table = pd.concat([table.set_axis(checks.index), checks], axis=1)
        table.attrs["std_error"] = "SD"
        return table

    def _header(self, level: float) -> tuple[str, list[str], list[str]]:
        sizes = [f"{group.term.name} ({len(group.levels):,})" for group in self.groups]
        facts = [f"Groups: {', '.join(sizes)}."] if sizes else []
        notes = [*self.error_notes(), self._priors.describe(self.link)]
        for group in self.groups:
            if unknown := self.nobs - sum(group.respondents):
                notes.append(
                    f"{unknown:,} rows of unknown {group.term.name} still inform the other terms."
                )
        return f"Bayesian {'multilevel ' * bool(sizes)}", facts, notes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BayesFit(PosteriorFit, RegressionFit):
    """The result of `bayes.logit` or `bayes.probit`."""

    def _index(self, parameters: Floats, rows: slice) -> Floats:
        return self.equation.index(self.sample.data.iloc[rows], parameters, seeds.DEFAULT_SEED)

    def _pointwise(self, parameters: Floats, rows: slice) -> Floats:
        return self.link.log_cdf((2 * self.observed[0, rows] - 1) * self._index(parameters, rows))

    def _replicate(self, parameters: Floats, rows: slice, rng: np.random.Generator) -> np.ndarray:
        p = self.link.cdf(self._index(parameters, rows))
        return (rng.random(p.shape) < p)[None]

    def _header(self, level: float) -> tuple[str, list[str], list[str]]:
        title, facts, notes = super()._header(level)
        return title + self.link.name, facts, notes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BayesBiprobitFit(PosteriorFit, SystemFit):
    """The result of `bayes.biprobit`."""

    def _pointwise(self, parameters: Floats, rows: slice) -> Floats:
        predictor, signs = (
            self.predictor(parameters, seeds.DEFAULT_SEED),
            2 * self.observed[:, rows] - 1,
        )
        h, k = (signs[i] * predictor.index(i, self.sample.data.iloc[rows], {}) for i in (0, 1))
        return cdf.log_cdf(h, k, parameters[:, -1], signs[0] * signs[1])

    def _replicate(self, parameters: Floats, rows: slice, rng: np.random.Generator) -> np.ndarray:
        predictor, people = (
            self.predictor(parameters, seeds.DEFAULT_SEED),
            self.sample.data.iloc[rows],
        )
        i, t = self.treatment.equation if self.treatment else 0, parameters[:, -1:]
        error, other = rng.standard_normal((2, len(parameters), len(people)))
        first = predictor.index(i, people, {}) + error > 0
        index = np.where(
            first, *(predictor.index(1 - i, people, {i: value}) for value in (True, False))
        )
        second = index + np.tanh(t) * error + other / np.cosh(t) > 0
        return np.array([second, first] if i else [first, second])

    def rho_interval(self, level: float = 0.95) -> tuple[float, float]:
        """The central posterior interval for rho."""
        low, high = self._estimates(level).loc["rho", ["conf_low", "conf_high"]]
        return float(low), float(high)

    def _estimates(self, level: float) -> pd.DataFrame:
        table = super()._estimates(level)
        rho = summarise_draws(np.tanh(self.uncertainty.values[:, -1:]), level).iloc[0]
        table.loc["rho"] = rho.combine_first(table.loc["athrho"])
        return table

    def _header(self, level: float) -> tuple[str, list[str], list[str]]:
        title, facts, notes = super()._header(level)
        return (
            title + self._kind,
            [*facts, *self.rho_warnings(level), *self.identification_warnings()],
            notes,
        )
