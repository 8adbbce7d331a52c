"""The result of a Bayesian logit or probit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from survey_stats.bayes import backend
from survey_stats.bayes.priors import Priors
from survey_stats.bayes.sampling import Diagnostics
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, suggestion
from survey_stats.display.table import Table
from survey_stats.formula.outcome import read_outcome
from survey_stats.models.regression import RegressionFit
from survey_stats.models.uncertainty import Sampled, summarise_draws


@dataclass(frozen=True, repr=False, eq=False)
class BayesFit(RegressionFit):
    """A posterior. ``params`` and ``bse`` are the coefficients' means and standard deviations.

    ``aic`` and ``bic`` are None: they count free parameters, and priors leave none free.
    """

    uncertainty: Sampled
    diagnostics: Diagnostics
    _priors: Priors
    _statistics: xr.Dataset
    aic = bic = None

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
        return {name: str(prior) for name, prior in both.items()}

    @cached_property
    def llf(self) -> float:
        """The log likelihood at the posterior mean of the coefficients and group effects."""
        mean, data = self.uncertainty.values.mean(axis=0, keepdims=True), self.sample.data
        _, sd, _ = self.equation.split(mean)
        sd[:] = 0  # A row of unknown group takes the mean effect, not a random one.
        _, y = read_outcome(self.equation.design.formula, data)
        signed = (2 * y - 1) * self.equation.index(data, mean, seed=0)[0]
        return float(self.sample.weights @ self.link.log_cdf(signed))

    @cached_property
    def idata(self) -> Any:
        """ArviZ's view: ``beta`` by ``term``, and ``sd_<group>`` and ``effect_<group>``."""
        shape = (self.diagnostics.chains, self.diagnostics.draws)
        beta, sd, effects = self.equation.split(self.uncertainty.values.reshape(*shape, -1).copy())
        dims = ("chain", "draw")
        coords = {name: np.arange(size) for name, size in zip(dims, shape, strict=True)}
        posterior = xr.Dataset({"beta": ((*dims, "term"), beta)}, coords)
        posterior.coords["term"] = self.equation.design.names
        for k, group in enumerate(self.groups):
            name = group.term.name
            posterior[f"sd_{name}"] = (dims, sd[..., k])
            posterior[f"effect_{name}"] = ((*dims, f"{name}_level"), effects[k])
            posterior.coords[f"{name}_level"] = [":".join(level) for level in group.levels]
        posterior.attrs["caveats"] = " ".join(self.caveats)
        statistics = self._statistics.assign_coords(coords)
        return backend.inference_data({"posterior": posterior, "sample_stats": statistics})

    def group_effects(self, group: str, level: float = 0.95) -> pd.DataFrame:
        """The intercept of each level of one group term, and its number of respondents."""
        names = [known.term.name for known in self.groups]
        if group not in names:
            raise OptionError(f"The model has no (1 | {group}). {suggestion(group, names)}")
        found = self.groups[names.index(group)]
        effects = self.equation.split(self.uncertainty.values)[2][names.index(group)]
        levels = pd.DataFrame(list(found.levels), columns=list(found.term.columns))
        table = pd.concat([levels, summarise_draws(effects, level)], axis=1)
        return self.marked(table.assign(respondents=found.respondents))

    def checks(self) -> Table:
        return replace(self.diagnostics.summary(), facts=self.caveats)

    def _moments(self) -> tuple[Floats, Floats]:
        coefficients, _, _ = self.equation.split(self.uncertainty.values)
        return coefficients.mean(axis=0), np.atleast_2d(np.cov(coefficients, rowvar=False))

    def _estimates(self, level: float) -> pd.DataFrame:
        checks = self.diagnostics.by_parameter.iloc[: len(self.equation.sources)]
        table = summarise_draws(self.uncertainty.values[:, : len(checks)], level)
        table = pd.concat([table.set_axis(checks.index), checks], axis=1)
        table.attrs["std_error"] = "SD"
        return table

    def _header(self) -> tuple[str, list[str], list[str]]:
        sizes = [f"{group.term.name} ({len(group.levels):,})" for group in self.groups]
        facts = [f"Groups: {', '.join(sizes)}."] if sizes else []
        notes = [
            f"Posterior means and central intervals from {len(self.uncertainty.values):,} draws.",
            self._priors.describe(self.link),
        ]
        for group in self.groups:
            if unknown := self.nobs - sum(group.respondents):
                notes.append(
                    f"{unknown:,} rows of unknown {group.term.name} still inform the other terms."
                )
        if weights := self.sample.sampling.weights:
            notes.append(
                f"Sampling weights: {weights}. A pseudo-posterior, widened to the sandwich."
            )
        return f"Bayesian {'multilevel ' * bool(sizes)}{self.link.name}", facts, notes
