"""What logit and probit fits share, however they were estimated: one linear index."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError
from survey_stats.display.table import Table
from survey_stats.formula.design import Design, Variable
from survey_stats.formula.outcome import Outcome, read_outcome
from survey_stats.formula.terms import Formula
from survey_stats.models.coefficient_table import coefficient_table
from survey_stats.models.contract import Additive, Fit, Predictor
from survey_stats.models.groups import Group
from survey_stats.models.links import LOGIT, Link


@dataclass(frozen=True)
class Equation:
    """A formula as learnt from the fitted rows.

    Its parameters are the coefficients, each group term's sd, and each group term's effects.
    """

    outcome: Outcome
    design: Design
    groups: tuple[Group, ...]

    @classmethod
    def learn(cls, formula: Formula, data: pd.DataFrame) -> tuple["Equation", Floats, Floats]:
        """The equation, its design matrix and its outcome."""
        outcome, y = read_outcome(formula, data)
        design = Design.learn(formula, data)
        groups = tuple(Group.learn(term, data) for term in formula.groups)
        return cls(outcome, design, groups), design.matrix(data), y

    def split(self, parameters: Floats) -> tuple[Floats, Floats, list[Floats]]:
        sizes = [len(self.design.columns), len(self.groups), *(len(g.levels) for g in self.groups)]
        coefficients, sd, *effects, _ = np.split(parameters, np.cumsum(sizes), axis=-1)
        return coefficients, sd, effects

    @property
    def sources(self) -> list[tuple[str, ...]]:
        """The raw columns behind each design column, then behind each group term."""
        fixed = [column.variables for column in self.design.columns]
        return fixed + [group.term.columns for group in self.groups]

    def index(
        self, data: pd.DataFrame, parameters: Floats, seed: int, only: np.ndarray | None = None
    ) -> Floats:
        """The linear index, draws by rows. ``only`` is a mask over ``sources``."""
        coefficients, sd, effects = self.split(parameters)
        only = np.ones(len(self.sources), dtype=bool) if only is None else only
        fixed, varying = np.split(only, [coefficients.shape[1]])
        index = (coefficients * fixed) @ self.design.matrix(data).T
        for k in np.flatnonzero(varying):
            index += self.groups[k].effects(data, effects[k], sd[:, k], seed)
        return np.asarray(index)


@dataclass(frozen=True)
class IndexPredictor(Predictor):
    equation: Equation
    link: Link
    parameters: Floats
    seed: int

    def probability(self, data: pd.DataFrame) -> Floats:
        return self.link.cdf(self.equation.index(data, self.parameters, self.seed))

    def additive(self, area_columns: Collection[str]) -> Additive | None:
        kinds = [{name in area_columns for name in names} for names in self.equation.sources]
        if {True, False} in kinds:
            return None
        of_area = np.array([kind == {True} for kind in kinds])
        index = partial(self.equation.index, parameters=self.parameters, seed=self.seed)
        shift = partial(index, only=of_area) if of_area.any() else None
        return Additive(self.link, partial(index, only=~of_area), shift)


@dataclass(frozen=True, repr=False, eq=False)
class RegressionFit(Fit):
    """A logit or a probit, with statsmodels' names for its results."""

    equation: Equation
    link: Link

    @property
    def formula(self) -> str:
        return self.equation.design.formula.text

    @property
    def event(self) -> str:
        return self.equation.outcome.label

    @property
    def variables(self) -> Mapping[str, Variable]:
        return dict(self.equation.design.variables)

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.equation.groups

    def predictor(self, parameters: Floats, seed: int) -> Predictor:
        return IndexPredictor(self.equation, self.link, parameters, seed)

    @abstractmethod
    def _moments(self) -> tuple[Floats, Floats]:
        """The coefficients' mean and covariance."""

    @abstractmethod
    def _estimates(self, level: float) -> pd.DataFrame:
        """One row per term, indexed by its name."""

    @abstractmethod
    def _header(self) -> tuple[str, list[str], list[str]]:
        """The summary's title, the facts above its table and the notes below it."""

    @property
    def params(self) -> pd.Series:
        return pd.Series(self._moments()[0].copy(), self.equation.design.names)

    @property
    def bse(self) -> pd.Series:
        return pd.Series(np.sqrt(np.diag(self._moments()[1])), self.equation.design.names)

    def cov_params(self) -> pd.DataFrame:
        names = self.equation.design.names
        return pd.DataFrame(self._moments()[1].copy(), names, names)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Interval ends in columns 0 and 1, as in statsmodels."""
        ends = self._estimates(1 - alpha).loc[self.equation.design.names, ["conf_low", "conf_high"]]
        return ends.set_axis([0, 1], axis=1)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row per term, keyed by ``equation`` and ``term``."""
        table = self._estimates(level).rename_axis("term").reset_index()
        table.insert(0, "equation", self.equation.outcome.name)
        return self.marked(table)

    def odds_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """The coefficients and their intervals, exponentiated.

        The error is by the delta method, as in Stata. The intercept's row is the baseline odds.
        """
        if self.link.name != LOGIT.name:
            raise OptionError("A probit's coefficients are not log odds. Fit a logit instead.")
        table = self.tidy(level).iloc[: len(self.equation.design.names)].copy()
        ends = ["estimate", "conf_low", "conf_high"]
        with np.errstate(over="ignore"):
            table[ends] = np.exp(table[ends])
        table["std_error"] *= table["estimate"]
        return table

    def summary(self, level: float = 0.95, odds_ratios: bool = False) -> Table:
        """The model table, with variable labels and reference levels."""
        title, facts, notes = self._header()
        if self.missing:
            counts = ", ".join(f"{name} ({count:,})" for name, count in self.missing.items())
            notes.append(f"Rows left out for missing values: {counts}.")
        return coefficient_table(
            self.odds_ratios(level) if odds_ratios else self.tidy(level),
            self.equation.design,
            self.sample.provenance,
            Table(
                title,
                ("", "Odds ratio" if odds_ratios else "Estimate"),
                (),
                (
                    *self.caveats,
                    self.formula,
                    f"Event: {self.equation.outcome.event}. N = {self.nobs:,}.",
                    *facts,
                ),
                tuple(notes),
            ),
            level,
        )
