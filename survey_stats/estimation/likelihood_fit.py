"""Fits by maximum likelihood: their covariance, tests and information criteria."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import options
from survey_stats.core.answers import listed
from survey_stats.core.archive import Tree
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, SeparationError
from survey_stats.designs import linearisation
from survey_stats.designs.linearisation import Test
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data, as_design
from survey_stats.designs.units import Units
from survey_stats.display.table import Table
from survey_stats.estimation.fit import checks_table
from survey_stats.estimation.likelihood import Likelihood, Maximum, check_separation, maximise
from survey_stats.estimation.mixed.options import MultilevelOptions
from survey_stats.estimation.regression_fit import Heading, RegressionFit, sentence_case
from survey_stats.estimation.uncertainty import Asymptotic
from survey_stats.formula.model_matrix import INTERCEPT
from survey_stats.models.family import Family
from survey_stats.models.naming import parameters_named
from survey_stats.models.regression import (
    Prepared,
    Regression,
    prepared_for,
    read_formulas,
    specify,
)


def _separated_together() -> NoReturn:
    raise SeparationError("together they predict the outcome perfectly.")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LikelihoodFit(RegressionFit):
    """A regression by maximum likelihood. A family with more to do or to say extends it."""

    uncertainty: Asymptotic
    llf: float
    """The log likelihood, without any penalty; under weights, their raw weighted sum."""
    aic: float | None
    """Under weights or clusters, the design-based AIC of Lumley and Scott (2015)."""
    _plain_criteria: bool = False
    """Whether AIC and BIC ignore its clusters, as those of a fit saved in format 1 do."""

    # Estimating.

    @classmethod
    def _estimated(cls, prepared: Prepared) -> Self:
        spec = prepared.spec
        likelihood = Likelihood.of(spec, prepared.compact_whitened())
        maximum = cls._maximum(likelihood, partial(check_separation, spec))
        if spec.sample.sampling.is_classical and not spec.sample.sampling.vce:
            spec = spec.robust_because(spec.family.why_robust(likelihood.index(maximum.point)))
        return cls(spec=spec, **cls._inference(spec, maximum, prepared.whiten))

    @classmethod
    def _maximum(cls, likelihood: Likelihood, explain: Any) -> Maximum:
        """``explain`` raises the error that names the cause, if there is no maximum."""
        return maximise(likelihood, likelihood.start(), explain)

    @classmethod
    def _small_sample(cls, spec: Regression) -> tuple[float, int | None]:
        """What the covariance is multiplied by, and the degrees of freedom of t tests, if any."""
        return 1.0, linearisation.design_df(spec.sample)

    @classmethod
    def _inference(cls, spec: Regression, maximum: Maximum, whiten: Floats) -> dict[str, Any]:
        """The fields ``uncertainty``, ``llf`` and ``aic``.

        Under weights or clusters the AIC's penalty is the sum of the design effects of all but
        the intercepts, as R's survey package has it.
        """
        sample = spec.sample
        naive = np.linalg.inv(maximum.information)
        variance = naive
        if not sample.sampling.is_classical:
            variance = maximum.sandwich(sample, apart=int(spec.of_kind("dispersion").sum()))
        penalty = float(np.sum(~spec.of_kind("dispersion")))
        if sample.sampling.weights or sample.sampling.cluster:
            counted = spec.parameters["term"].to_numpy() != INTERCEPT
            if spec.family.has_cutpoints:
                counted = spec.of_kind("coefficient")
            block = np.ix_(counted, counted)
            penalty = float(np.trace(np.linalg.solve(naive[block], variance[block])))
        factor, df = cls._small_sample(spec)
        root: Floats
        if sample.sampling.is_classical:
            root = whiten @ linearisation.symmetric_root(factor * variance)
        else:
            root = linearisation.square_root(
                factor * variance, naive, whiten, spec.parameters.index
            )
        return {
            "uncertainty": Asymptotic(whiten @ maximum.point, root, df),
            "llf": float(maximum.value * sample.weights.mean()),
            "aic": -2 * maximum.value + 2 * penalty,
        }

    def _on_columns(self, matrices: Sequence[Floats]) -> Maximum:
        """The maximum for the same rows, with other columns that are orthogonal, of size one."""
        scaled = [x * self.spec.family.link.scale for x in matrices]
        return self._maximum(Likelihood.of(self.spec, scaled), _separated_together)

    def _deviations(self, units: Units) -> Floats:
        """The parameters' `unit_deviations`, along the axes in which quantities are realised.

        The units are its own, or the same ones as another fit numbers them.
        """
        spec, normal = self.spec, self.uncertainty
        prepared = prepared_for(spec, spec.compact_matrices())
        likelihood = Likelihood.of(spec, prepared.compact_whitened())
        point = np.linalg.solve(prepared.whiten, normal.centre)
        value, _, information = likelihood.objective(point)
        maximum = likelihood.maximum_at(point, value, information)
        factor, _ = self._small_sample(spec)
        found = np.sqrt(factor) * maximum.deviations(replace(spec.sample, known_units=units))
        axes = np.linalg.pinv(normal.root / normal.errors[:, None], rtol=1e-7)
        return np.asarray(found @ prepared.whiten.T / normal.errors @ axes.T)

    @cached_property
    def _own_deviations(self) -> Floats:
        return self._deviations(self.spec.sample.units)

    def _with_deviations(self, realised: Floats, deviations: Floats) -> Floats:
        """The part that goes with the estimate's own deviations is added along its axes."""
        if self.spec.groups or not self.uncertainty.known:
            return super()._with_deviations(realised, deviations)
        axes = self._own_deviations
        if self.spec.sample.sampling.is_two_way:  # Its axes have no cross-product of their own.
            fixed = np.vstack([realised[:1], np.zeros_like(realised[1:])])
            return super()._with_deviations(fixed, deviations + axes @ realised[1:])
        along = axes.T @ deviations
        moved = np.vstack([realised[:1], realised[1:] + along])
        return super()._with_deviations(moved, deviations - axes @ along)

    def _refit(self, data: Data, changes: Mapping[str, Any]) -> Any:
        family = self.spec.family
        given = options.values(family.options) | dict(changes)
        return fit(type(family), self.spec.texts, data, given)

    def _saved(self) -> tuple[Tree, Tree]:
        normal = self.uncertainty
        estimates = {
            "names": list(self.spec.parameters.index),
            "centre": normal.centre,
            "root": normal.root,
            "df": normal.df,
            "llf": self.llf,
            "aic": self.aic,
            "plain_criteria": self._plain_criteria,
        }
        return self._call(self.spec.family.name, {}), estimates

    @classmethod
    def _restored(cls, prepared: Prepared, saved: Tree, **fields: Any) -> Self:
        normal = Asymptotic(saved["centre"], saved["root"], saved["df"])
        return cls(
            spec=prepared.spec,
            uncertainty=normal,
            llf=saved["llf"],
            aic=saved["aic"],
            _plain_criteria=saved["plain_criteria"],
            **fields,
        )

    # Statistics and tests.

    @property
    def _is_design_based(self) -> bool:
        """Whether its AIC and BIC are."""
        sampling = self.spec.sample.sampling
        return bool(sampling.weights or (sampling.cluster and not self._plain_criteria))

    @property
    def _variance_names(self) -> list[str]:
        """Of its group terms' standard deviations and correlations."""
        return list(self.spec.parameters.index[self.spec.of_kind("sd", "shape")])

    @property
    def _group_weights(self) -> str | None:
        """The column of its groups' own weights, which change what its likelihood is a sum of."""
        return None

    @property
    def _size(self) -> int:
        """The number of parameters that its criteria and tests count."""
        return len(self.params) + len(self._variance_names)

    @property
    def bic(self) -> float | None:
        """None under weights or clusters, where it needs a model that nests the others."""
        if self._is_design_based:
            return None
        return float(-2 * self.llf + self._size * np.log(self.nobs))

    @property
    def design_df(self) -> int | None:
        """The degrees of freedom of its t and F tests; None if they are z and χ²."""
        return self.uncertainty.df

    @property
    def tvalues(self) -> pd.Series:
        return self._estimates(0.95)["statistic"][self.params.index].rename(None)

    @property
    def pvalues(self) -> pd.Series:
        return self._estimates(0.95)["p_value"][self.params.index].rename(None)

    def wald_test(self, names: str | Sequence[str]) -> Test | None:
        """Test that some coefficients are all zero.

        Parameters
        ----------
        names
            Coefficients, terms or variables.

        Returns
        -------
        Test or None
            Its ``statistic``, ``df`` and ``p_value``; None if there are too few clusters.
        """
        names = listed(names)
        known, estimates, covariance = self._for_tests
        if not set(names) <= known.keys():
            names = parameters_named(self.spec, names)
        places = [known[name] for name in names]
        block = covariance[np.ix_(places, places)]
        if not len(names) or np.isnan(block).any():
            return None
        return self._wald(estimates[places], block)

    @cached_property
    def _for_tests(self) -> tuple[dict[str, int], Floats, Floats]:
        """The place of each of the `params`, and those and their covariance as plain arrays."""
        params = self.params
        places = {name: k for k, name in enumerate(params.index)}
        return places, params.to_numpy(), self.cov_params().to_numpy()

    def _wald(self, estimates: Floats, covariance: Floats) -> Test | None:
        return linearisation.wald_test(estimates, covariance, self.spec.sample, self.design_df)

    @property
    def _has_likelihood_ratio(self) -> bool:
        """Whether likelihood-ratio tests hold for it."""
        return self.spec.sample.sampling.is_classical

    @property
    def model_test(self) -> Test | None:
        """The test that every slope is zero: likelihood ratio, or Wald where that is invalid."""
        slopes = self.spec.slopes
        formulas = (equation.formula for equation in self.spec.equations)
        has_intercepts = all(x.intercept or x.has_cutpoints for x in formulas)
        if slopes and has_intercepts and self._has_likelihood_ratio:
            return Test("LR", max(2 * (self.llf - self.llnull), 0), len(slopes))
        return self.wald_test(slopes)

    @cached_property
    def llnull(self) -> float:
        """The log likelihood with no slopes."""
        spec, weights = self.spec, self.spec.sample.weights
        if spec.family.is_categorical and not spec.has_offsets:
            totals = np.bincount(spec.family.bin_of(spec.y), weights)
            return float(special.xlogy(totals, totals / totals.sum()).sum())
        constants = 0 if spec.family.has_cutpoints else 1
        ones = [np.full((self.nobs, constants), spec.family.link.scale) for _ in spec.equations]
        likelihood = Likelihood.of(spec, ones)
        return float(maximise(likelihood, likelihood.start(), lambda: None).value * weights.mean())

    @property
    def prsquared(self) -> float | None:
        """McFadden's pseudo R²."""
        return 1 - self.llf / self.llnull

    @property
    def _scaled_llf(self) -> float:
        """Under weights that average one, which is the scale of the AIC."""
        return float(self.llf / self.spec.sample.weights.mean())

    def _statistics(self) -> dict[str, Any]:
        return super()._statistics() | {
            "llf": self._scaled_llf,
            "wald": self.wald_test(self.spec.slopes),
            "aic": self.aic,
            "bic": self.bic,
            "df": self._size,
            "pseudo_r2": self.prsquared,
        }

    def _statistic_names(self) -> dict[str, str]:
        sampling = self.spec.sample.sampling
        return {
            "llf": "Log likelihood" if sampling.is_classical else "Log pseudolikelihood",
            "wald": "Wald χ²" if self.design_df is None else "Wald F",
            "aic": "Design-based AIC" if self._is_design_based else "AIC",
            "bic": "Design-based BIC" if self._is_design_based else "BIC",
        }

    # Showing.

    def _estimates(self, level: float) -> pd.DataFrame:
        normal, shown = self.uncertainty, self._in_params
        table = normal.wald(normal.centre[shown], normal.errors[shown], level)
        table.index = self.spec.parameter_names[shown]
        for one in self.spec.family.ancillary:
            if one.transformed and not one.is_dispersion:
                own = table.loc[one.name]
                row = own[["estimate", "conf_low", "conf_high"]].map(one.transformed.function)
                row["std_error"] = one.transformed.derivative(own["estimate"]) * own["std_error"]
                table.loc[one.transformed.name] = row
        table.attrs["statistic"] = "z" if self.design_df is None else "t"
        return table

    def _goodness_of_fit(self) -> list[str]:
        """What the summary gives between the log likelihood and the AIC."""
        return [f"pseudo R2 = {self.prsquared:.4f}"]

    def _heading(self, level: float) -> Heading:
        likelihood = self._statistic_names()["llf"]
        if self.spec.sample.sampling.weights:
            likelihood += " (mean weight 1)"
        figures = [f"{likelihood} = {self._scaled_llf:,.3f}", *self._goodness_of_fit()]
        criteria = {
            "design-based AIC" if self._is_design_based else "AIC": self.aic,
            "BIC": self.bic,
        }
        figures += [f"{name} = {x:,.2f}" for name, x in criteria.items() if x is not None]
        facts = [", ".join(figures) + "."]
        if test := self.model_test:
            facts.append(f"{test}.")
        elif self.spec.slopes and self.uncertainty.known:
            facts.append("No joint test: there are too few clusters for this many slopes.")
        return Heading(sentence_case(self.spec.family.description), facts, self._error_notes())

    def _error_notes(self, derived: bool = False) -> list[str]:
        sample, notes = self.spec.sample, []
        if self.uncertainty.known:
            notes.append(linearisation.describe_errors(sample, derived, self.design_df))
        if reason := sample.sampling.robust_because:
            notes.append(
                f'They are robust because {reason}; vce="classical" gives Stata\'s default.'
            )
        if sample.sampling.weights:
            notes.append(f"Sampling weights: {sample.provenance.label(sample.sampling.weights)}.")
        if sample.sampling.subpopulation:
            condition = sample.provenance.with_labels(sample.sampling.subpopulation)
            notes.append(f"Only respondents with {condition}.")
        return notes

    def _check_rows(self) -> list[tuple[str, str]]:
        rows = [("Optimiser", "converged"), ("Collinearity", "none exact")]
        if self.spec.family.is_categorical or self.spec.family.rising_towards() is not None:
            rows.append(("Separation", "none"))
        return rows

    def checks(self) -> Table:
        sample = self.spec.sample
        index = self._indices(self._mean_parameters(), sample.data).for_likelihood()
        own = self.spec.family.checks([x[0] for x in index], len(self.params))
        rows = [*self._check_rows(), *own]
        if sample.sampling.weights:
            size = f"{sample.effective_size:,.0f}"
            rows.append(("Effective sample size under the weights (Kish)", size))
        return checks_table("Estimation checks", rows, self.caveats)


def records(family: type[Family]) -> list[type]:
    """Of all the options that its fit by likelihood takes."""
    return [Sampling, family.Options, *([MultilevelOptions] if family.has_one_index else [])]


def prepare(
    family: type[Family], texts: Sequence[str], data: Any, given: Mapping[str, Any]
) -> Prepared:
    """Raise any error that a fit would raise before it starts to estimate."""
    options.check_names(given, [name for x in records(family) for name in options.descriptions(x)])
    own = options.read(family.Options, given)
    design = as_design(data, options.among(Sampling, given))
    formulas = read_formulas(family, own, texts, design)
    has_groups = any(formula.groups for formula in formulas)
    stray = [name for name, x in options.among(MultilevelOptions, given).items() if x is not None]
    if stray and not has_groups:
        raise OptionError(f"{stray[0]}= is for a formula with a group term, such as (1 | school).")
    sample = design.sample(formulas)
    if not sample.sampling.is_classical and not has_groups:
        linearisation.check_units(sample)
    return specify(family, own, texts=texts, formulas=formulas, sample=sample)


def fit_class(family: Family) -> type[LikelihoodFit]:
    return family.likelihood_fit() or LikelihoodFit


def fit(
    family: type[Family], texts: Sequence[str], data: Any, given: Mapping[str, Any]
) -> LikelihoodFit:
    prepared = prepare(family, texts, data, given)
    return fit_class(prepared.spec.family)._estimated(prepared)
