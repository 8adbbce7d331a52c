"""What maximum-likelihood fits share: their rows, covariance, tests and information criteria."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import FormulaError
from survey_stats.formula.model_matrix import INTERCEPT
from survey_stats.formula.terms import Formula
from survey_stats.models import covariance
from survey_stats.models.covariance import Test
from survey_stats.models.equation import Equation
from survey_stats.models.naming import parameters_named
from survey_stats.models.parametric import ParametricFit, parameter_table
from survey_stats.models.sample import Sample, Sampling, read_formulas, select_rows
from survey_stats.models.uncertainty import Asymptotic


def choose_sample(
    texts: Sequence[str], data: pd.DataFrame, sampling: Sampling
) -> tuple[list[Formula], Sample]:
    """Read the formulas and choose the rows, refusing what maximum likelihood cannot fit."""
    data = frames.as_frame(data)
    formulas = read_formulas(texts, data, sampling)
    for name in (group.name for formula in formulas for group in formula.groups):
        model = "ss.bayes.logit or ss.bayes.probit" if len(texts) == 1 else "ss.bayes.biprobit"
        raise FormulaError(
            f"(1 | {name}) is a group term, which needs the Bayesian fit: {model}. "
            f"Here, use cluster={name!r} or factor({name})."
        )
    sample = select_rows(formulas, data, sampling)
    if sampling.method != "classical":
        covariance.check_units(sample)
    return formulas, sample


@dataclass(frozen=True)
class Maximum:
    """A likelihood's maximum in whitened units, under weights of mean one."""

    point: Floats
    value: float
    information: Floats
    whiten: Floats

    def inference(
        self, equations: Sequence[Equation], sample: Sample, score_variance: Callable[[], Floats]
    ) -> tuple[Asymptotic, float]:
        """The estimate's distribution, and the AIC.

        Under weights the AIC's penalty is the sum of the design effects of all but the
        intercepts, as R's survey package has it.
        """
        parameters = parameter_table(equations)
        variance = naive = np.linalg.inv(self.information)
        if sample.sampling.method != "classical":
            variance = naive @ score_variance() @ naive
        root = covariance.square_root(variance, naive, self.whiten, parameters.index)
        penalty = float(len(self.point))
        if sample.sampling.weights:
            block = np.ix_(*[(parameters["term"] != INTERCEPT).to_numpy()] * 2)
            penalty = float(np.trace(np.linalg.solve(naive[block], variance[block])))
        uncertainty = Asymptotic(self.whiten @ self.point, root, covariance.design_df(sample))
        return uncertainty, -2 * self.value + 2 * penalty


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LikelihoodFit(ParametricFit):
    uncertainty: Asymptotic
    llf: float
    """The log likelihood, without any penalty; under weights, their raw weighted sum."""
    aic: float | None
    """Under weights, the design-based AIC of Lumley and Scott (2015)."""

    @property
    def bic(self) -> float | None:
        """None under weights, where BIC exists only against a model that nests the others."""
        if self.sample.sampling.weights:
            return None
        return float(-2 * self.llf + len(self.params) * np.log(self.nobs))

    @property
    def design_df(self) -> int | None:
        """PSUs minus strata under a survey design, whose tests are t and F; otherwise None."""
        return self.uncertainty.df

    @property
    def tvalues(self) -> pd.Series:
        return self._estimates(0.95)["statistic"][self.params.index].rename(None)

    @property
    def pvalues(self) -> pd.Series:
        return self._estimates(0.95)["p_value"][self.params.index].rename(None)

    def wald_test(self, names: str | Sequence[str]) -> Test | None:
        """The test that these coefficients, terms or variables are all zero.

        It is None if there are too few clusters.
        """
        names = listed(names)
        if not set(names) <= set(self.params.index):
            names = parameters_named(self.equations, names)
        block = self.cov_params().loc[names, names].to_numpy()
        if not len(names) or np.isnan(block).any():
            return None
        return covariance.wald_test(self.params[names].to_numpy(), block, self.sample)

    @property
    def _slopes(self) -> list[str]:
        return [
            name
            for name, term in self._parameters["term"].items()
            if term != INTERCEPT and name != "athrho"
        ]

    @property
    def slopes_test(self) -> Test | None:
        """The Wald test that every slope is zero."""
        return self.wald_test(self._slopes)

    @property
    def model_test(self) -> Test | None:
        """The test that every slope is zero."""
        return self.slopes_test

    @property
    def llnull(self) -> float:
        """The log likelihood with no slopes, which fits each combination of outcomes its share."""
        pattern = (2 ** np.arange(len(self.observed)) @ self.observed).astype(int)
        totals = np.bincount(pattern, self.sample.weights)
        return float(special.xlogy(totals, totals / totals.sum()).sum())

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo R²."""
        return 1 - self.llf / self.llnull

    @property
    @abstractmethod
    def family(self) -> str:
        """Only fits of one family can be nested."""

    @abstractmethod
    def on_columns(self, matrices: Sequence[Floats]) -> tuple[Maximum, Floats]:
        """The maximum and the score's variance with these whitened designs for the same rows."""

    @property
    def has_likelihood_ratio(self) -> bool:
        return self._classical

    @property
    def statistic_names(self) -> dict[str, str]:
        """What the fit statistics are called under this kind of error."""
        model_matrix = "Design-based " * bool(self.sample.sampling.weights)
        return {
            "llf": f"Log {'pseudo' * (not self._classical)}likelihood",
            "wald": "Wald χ²" if self.design_df is None else "Wald F",
            "aic": f"{model_matrix}AIC",
            "bic": f"{model_matrix}BIC",
        }

    @property
    def _classical(self) -> bool:
        return self.sample.sampling.method == "classical"

    def _estimates(self, level: float) -> pd.DataFrame:
        table = self.uncertainty.wald(
            self.uncertainty.centre, np.linalg.norm(self.uncertainty.root, axis=1), level
        )
        table.attrs["statistic"] = "z" if self.design_df is None else "t"
        return table.set_axis(self._parameters.index)

    def _fit_facts(self, *others: str) -> list[str]:
        weighted = bool(self.sample.sampling.weights)
        figures = [f"Log {'pseudo' * weighted}likelihood = {self.llf:,.3f}", *others]
        criteria = {f"{'model_matrix-based ' * weighted}AIC": self.aic, "BIC": self.bic}
        figures += [
            f"{name} = {value:,.2f}" for name, value in criteria.items() if value is not None
        ]
        facts = [", ".join(figures) + "."]
        if test := self.model_test:
            facts.append(f"{test}.")
        elif self._slopes and self.uncertainty.known:
            facts.append("No joint test: there are too few clusters for this many slopes.")
        return facts

    def error_notes(self, derived: bool = False) -> list[str]:
        weights = self.sample.sampling.weights
        errors = (
            [covariance.describe_errors(self.sample, derived)] if self.uncertainty.known else []
        )
        subpop = self.sample.sampling.subpop
        errors += [f"Sampling weights: {weights}."] * bool(weights)
        return errors + [f"Only respondents with {subpop}."] * bool(subpop)
