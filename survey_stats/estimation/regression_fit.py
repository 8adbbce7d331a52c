"""Fits that are equations with named coefficients, under statsmodels' names."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from survey_stats.core import options, seeds
from survey_stats.core.archive import Tree
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import OptionError
from survey_stats.core.provenance import noted
from survey_stats.designs import linearisation
from survey_stats.display.table import Table
from survey_stats.estimation import averaging, sampled_predictors
from survey_stats.estimation.coefficient_table import coefficient_table
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.predictor import DrawnIndices, Predictor, RegressionPredictor
from survey_stats.estimation.uncertainty import Asymptotic, Sampled
from survey_stats.formula.terms import GroupTerm
from survey_stats.models.estimand import Question
from survey_stats.models.family import Family
from survey_stats.models.links import SymmetricLink
from survey_stats.models.quantities import IndexQuantity, Quantity
from survey_stats.models.regression import Regression
from survey_stats.models.response import Response

ODDS_RATIO = "Odds ratio"


def check_ratios(family: Family | type[Family], *, odds: bool) -> None:
    """Refuse to exponentiate coefficients where that gives no ratio, or no odds ratio."""
    if odds and family.ratio != ODDS_RATIO:
        remedy = "Ask for ratios instead." if family.ratio else "Fit a logit instead."
        raise OptionError(f"A {family.title}'s coefficients are not log odds. {remedy}")
    if family.ratio is None:
        raise OptionError(f"A {family.title}'s coefficients are not the logs of ratios.")


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


class Heading(NamedTuple):
    """What stands around a summary's table."""

    title: str
    facts: list[str]
    notes: list[str]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RegressionFit(Fit):
    """A fitted regression, by maximum likelihood or Bayesian."""

    spec: Regression
    uncertainty: Asymptotic | Sampled

    def _predictor(self, quantity: Quantity, parameters: Floats, seed: int) -> Predictor:
        assert isinstance(quantity, IndexQuantity)
        return RegressionPredictor(
            quantity=quantity, spec=self.spec, parameters=parameters, seed=seed
        )

    def _averages(self, question: Question) -> Floats:
        return averaging.averages(self.spec, self.uncertainty, question)

    def _predictions(self, question: Question, *, fixed_predictors: bool) -> Floats:
        realised = super()._predictions(question, fixed_predictors=fixed_predictors)
        deviations = None if fixed_predictors else self._predictor_deviations(question)
        return realised if deviations is None else self._with_deviations(realised, deviations)

    def _predictor_deviations(self, question: Question) -> Floats | None:
        """From the sampling of the predictors; None where that does not count."""
        if question.at_means or not self.spec.sample.sampling.has_units:
            return None
        estimate = self._mean_parameters()
        return sampled_predictors.deviations(self.spec, self._predictor, estimate, question)

    def _with_deviations(self, realised: Floats, deviations: Floats) -> Floats:
        return self.uncertainty.widened(realised, linearisation.net(deviations, self.spec.sample))

    def _response(self, quantity: Quantity) -> Response:
        if isinstance(quantity.link, SymmetricLink):
            return super()._response(quantity)
        return Response.of(self.spec.family, self.spec.ancillary_of(self._mean_parameters()[0]))

    def _without_groups(self, unwanted: Collection[GroupTerm]) -> Self:
        if not any(group.term in unwanted for group in self.spec.groups):
            return self
        draws = self._draws_to_keep()[:, self.spec.kept_without(unwanted)]
        return replace(self, spec=self.spec.without_groups(unwanted), uncertainty=Sampled(draws))

    def _draws_to_keep(self) -> Floats:
        """Those that stand for the uncertainty of a fit with group terms."""
        return self.uncertainty.typical()

    def _mean_parameters(self) -> Floats:
        """The estimate as one draw, in which a group that is new or unknown has no effect."""
        mean = self.uncertainty.typical().mean(axis=0, keepdims=True)
        return np.where(self.spec.of_kind("sd"), 0, mean)

    def _indices(self, parameters: Floats, data: pd.DataFrame) -> DrawnIndices:
        return DrawnIndices(
            spec=self.spec, parameters=parameters, seed=seeds.DEFAULT_SEED, data=data
        )

    def _call(self, kind: str, others: Mapping[str, Any]) -> Tree:
        """How it was asked for. A saved fit is specified again from this."""
        sampling = self.spec.sample.sampling
        own = sampling.as_saved() | options.values(self.spec.family.options) | dict(others)
        return {"kind": kind, "formulas": self.spec.texts, "options": own}

    @abstractmethod
    def _estimates(self, level: float) -> pd.DataFrame:
        """A row for each reported parameter by its name, and then for each transformed one."""

    @abstractmethod
    def _heading(self, level: float) -> Heading: ...

    @property
    def _warnings(self) -> tuple[str, ...]:
        """What its summary, effects and predictions say against the estimates."""
        return ()

    def _statistics(self) -> dict[str, Any]:
        """The figures at the foot of its column in a publication table."""
        return {"nobs": self.nobs}

    def _statistic_names(self) -> dict[str, str]:
        """What some of those are called, where that depends on how it was estimated."""
        return {}

    def _published(self, level: float) -> tuple[pd.DataFrame, list[str]]:
        """Its estimates as a publication table has them, and the notes that go with them."""
        table = self.tidy(level)
        if self.spec.family.has_cutpoints:  # Zero is nothing special for them, so no stars.
            tests = table.columns.intersection(["statistic", "p_value"])
            table.loc[table["term"].isin(self.spec.ancillary_names), tests] = np.nan
        return table, self._error_notes()

    @property
    def _in_params(self) -> Mask:
        return self.spec.of_kind("coefficient", "ancillary")

    @property
    def params(self) -> pd.Series:
        return pd.Series(self._mean_parameters()[0], self.spec.parameter_names)[self._in_params]

    def cov_params(self) -> pd.DataFrame:
        """The covariance of `params`."""
        names = self.spec.parameter_names[self._in_params]
        return pd.DataFrame(self.uncertainty.covariance(self._in_params), names, names)

    @property
    def bse(self) -> pd.Series:
        shown = self._in_params
        variances = np.diag(self.uncertainty.covariance(shown))
        return pd.Series(np.sqrt(variances), self.spec.parameter_names[shown])

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The ends of 1 − alpha intervals in columns 0 and 1, as in statsmodels."""
        ends = self._estimates(1 - alpha).loc[self.params.index, ["conf_low", "conf_high"]]
        return ends.set_axis([0, 1], axis=1)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row per term, keyed by ``equation`` and ``term``, with intervals of this level."""
        estimates = self._estimates(level)
        keys = {x.name: (x.equation, x.term) for x in self.spec.listed_parameters}
        for one in self.spec.family.ancillary:
            if one.transformed:
                keys[one.transformed.name] = (one.equation, one.transformed.name)
        equations, terms = zip(*(keys[name] for name in estimates.index.tolist()), strict=True)
        tidy = estimates.reset_index(drop=True)
        tidy.insert(0, "term", terms)
        tidy.insert(0, "equation", equations)
        return noted(tidy, self.caveats)

    def _tidy_for_reports(self, level: float) -> pd.DataFrame:
        """Without the coefficients of levels that too few respondents have."""
        table = self.tidy(level)
        spec, rare = self.spec, set()
        for equation, role in zip(spec.equations, spec.family.equations, strict=True):
            terms = spec.rare_terms(equation)
            if role.is_rare:
                terms = set(table["term"])
            rare |= {(equation.name, term) for term in terms}
        keys = zip(table["equation"], table["term"], strict=True)
        return table[[key not in rare for key in keys]]

    def ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Exponentiate the coefficients: a logit's odds ratios, a Poisson model's rate ratios.

        Parameters
        ----------
        level
            Of the intervals.

        Returns
        -------
        DataFrame
            As `tidy`. Errors are by the delta method, as in Stata. The intercept's row is the
            baseline odds or rate.
        """
        check_ratios(self.spec.family, odds=False)
        coefficients = self.spec.parameter_names[self.spec.of_kind("coefficient")]
        table = self.tidy(level)[self._estimates(level).index.isin(coefficients)].copy()
        ends = ["estimate", "conf_low", "conf_high"]
        with np.errstate(over="ignore"):
            table[ends] = np.exp(table[ends])
        table["std_error"] *= table["estimate"]
        return table

    def _as_ratios(self, table: pd.DataFrame, level: float) -> tuple[pd.DataFrame, list[str]]:
        """A tidy table with `ratios` in place of its coefficients, and the notes that it needs."""
        ratios = self.ratios(level)
        others = table.drop(ratios.index)
        notes = ["Only the coefficients are exponentiated."] if len(others) else []
        if isinstance(self.uncertainty, Sampled):
            notes.append("A ratio is the exponential of its coefficient's posterior mean.")
        return pd.concat([ratios, others]).sort_index(), notes

    def odds_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """The `ratios`, if they are odds ratios, and otherwise an error."""
        check_ratios(self.spec.family, odds=True)
        return self.ratios(level)

    def summary(
        self,
        level: float = 0.95,
        odds_ratios: bool = False,
        *,
        ratios: bool = False,
        digits: int | None = None,
    ) -> Table:
        """Make the model's table, with variable labels and reference levels.

        Parameters
        ----------
        level
            Of the intervals.
        odds_ratios, ratios
            Show `odds_ratios`, or `ratios`, in place of the coefficients.
        digits
            How many decimals; by default four, or as many as the standard errors call for.

        Returns
        -------
        Table
        """
        spec = self.spec
        title, facts, notes = self._heading(level)
        if self.missing:
            label = spec.sample.provenance.label
            counts = ", ".join(f"{label(name)} ({count:,})" for name, count in self.missing.items())
            notes.append(f"Rows left out for missing values: {counts}.")
        outcomes = spec.family.outcomes
        subject = "Event" if outcomes[0].is_event else "Outcome"
        modelled = f"{subject}: {'; '.join(x.event for x in outcomes)}. N = {self.nobs:,}."
        if odds_ratios or ratios:
            check_ratios(spec.family, odds=odds_ratios)
            column = str(spec.family.ratio_name)
            estimates, more = self._as_ratios(self.tidy(level), level)
            notes += more
        else:
            column = "Coefficient"
            estimates = self.tidy(level)
        frame = Table(
            title=title,
            header=("", column),
            rows=(),
            facts=(*self.caveats, *spec.formulas, modelled, *facts),
            notes=(*notes, *spec.data_notes()),
        )
        return coefficient_table(estimates, spec, frame, level=level, digits=digits)
