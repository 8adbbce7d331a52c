"""What logit and probit fits share, however they were estimated: one linear index."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import check_choice
from survey_stats.models.contract import Additive, Predictor
from survey_stats.models.equation import Equation
from survey_stats.models.links import LOGIT, Link
from survey_stats.models.orthants import Form, Side
from survey_stats.models.parametric import ParametricFit
from survey_stats.models.question import Question, Scenario


@dataclass(frozen=True)
class IndexPredictor(Predictor):
    equation: Equation
    _link: Link
    parameters: Floats
    seed: int

    @property
    def link(self) -> Link:
        return self._link

    def linear(self, data: pd.DataFrame) -> Floats:
        return self.equation.index(data, self.parameters, self.seed)

    def probability(self, data: pd.DataFrame) -> Floats:
        return self.link.cdf(self.linear(data))

    def additive(
        self, area_columns: Collection[str], constants: Collection[str]
    ) -> Additive | None:
        kinds = [
            {name in area_columns for name in names if name not in constants}
            for names in self.equation.sources
        ]
        if {True, False} in kinds:
            return None
        of_area = np.array([kind == {True} for kind in kinds])
        index = partial(self.equation.index, parameters=self.parameters, seed=self.seed)
        shift = partial(index, only=of_area) if of_area.any() else None
        return Additive(partial(index, only=~of_area), shift)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RegressionFit(ParametricFit):
    """A logit or a probit."""

    link: Link

    @property
    def equation(self) -> Equation:
        return self.equations[0]

    @property
    def formula(self) -> str:
        return self.equation.model_matrix.formula.text

    def event(self, outcome: str | None = None) -> str:
        if outcome is not None:
            check_choice("outcome", outcome, [self.equation.outcome.name])
        return self.equation.outcome.label

    def happened(self, outcome: str | None = None) -> Floats:
        return np.asarray(self.observed[0])

    def predictor(
        self, parameters: Floats, seed: int, outcome: str | None = None, fixed: Collection[str] = ()
    ) -> Predictor:
        self.event(outcome)
        return IndexPredictor(self.equation, self.link, parameters, seed)

    def form(self, question: Question, scenario: Scenario, people: pd.DataFrame) -> Form:
        self.event(question.outcome)
        return Form(self.link, [[Side(0)]])

    def odds_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """The coefficients and their intervals, exponentiated.

        The error is by the delta method, as in Stata. The intercept's row is the baseline odds.
        """
        if self.link.name != LOGIT.name:
            return super().odds_ratios(level)
        table = self.tidy(level).iloc[: len(self.equation.model_matrix.names)].copy()
        ends = ["estimate", "conf_low", "conf_high"]
        with np.errstate(over="ignore"):
            table[ends] = np.exp(table[ends])
        table["std_error"] *= table["estimate"]
        return table
