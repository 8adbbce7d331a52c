"""Fits that are equations with named coefficients, under statsmodels' names."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError
from survey_stats.display.table import Table
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.outcome import read_outcome
from survey_stats.formula.terms import GroupTerm
from survey_stats.models import orthants, people
from survey_stats.models.coefficient_table import coefficient_table
from survey_stats.models.contract import BLOCK, Fit
from survey_stats.models.equation import Equation
from survey_stats.models.groups import Group
from survey_stats.models.people import People
from survey_stats.models.question import Question, Scenario
from survey_stats.models.rarity import rare_coefficients
from survey_stats.models.uncertainty import Asymptotic, Sampled

CORRELATION = "correlation"
"""The ``equation`` of the terms athrho and rho."""


def parameter_table(equations: Sequence[Equation]) -> pd.DataFrame:
    """The ``equation``, ``term`` and ``kind`` of each parameter in order, indexed by its name."""
    rows = []
    for equation in equations:
        name, groups = equation.outcome.name, equation.groups
        rows += [(name, term, "coefficient") for term in equation.model_matrix.names]
        rows += [(name, f"sd({group.term.name})", "sd") for group in groups]
        rows += [(name, term, kind) for group in groups for term, kind in group.parameters]
    if len(equations) == 1:
        names = [term for _, term, _ in rows]
    else:
        names = [*(f"{name}:{term}" for name, term, _ in rows), "athrho"]
        rows.append((CORRELATION, "athrho", "coefficient"))
    return pd.DataFrame(rows, names, ["equation", "term", "kind"])


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ParametricFit(Fit):
    uncertainty: Asymptotic | Sampled
    equations: tuple[Equation, ...]

    @property
    def model_matrices(self) -> tuple[ModelMatrix, ...]:
        return tuple(equation.model_matrix for equation in self.equations)

    @property
    def outcomes(self) -> list[str]:
        return [equation.outcome.name for equation in self.equations]

    @abstractmethod
    def form(self, question: Question, scenario: Scenario, people: pd.DataFrame) -> orthants.Form:
        """The event as orthants of the equations' indices."""

    def averages(self, question: Question) -> Floats:
        data, weights = self.sample.data[self.settable], self.sample.unit_weights
        subgroup, draws = question.members(self.nobs), len(self.uncertainty.typical())
        if question.at_means:
            everyone: Iterable[People] = people.mean_people(
                data, weights, subgroup, self.model_matrices
            )
        else:
            rows = (data, weights, subgroup)
            width = sum(len(model_matrix.columns) for model_matrix in self.model_matrices)
            size = max(BLOCK // (2 * draws + width), 1)
            everyone = people.row_blocks(*(people.merge_alike(*rows) if draws > 1 else rows), size)
        return orthants.shares(
            self.equations,
            self.uncertainty,
            partial(self.form, question),
            question.scenarios,
            everyone,
            subgroup.max() + 1,
        )

    @property
    def groups(self) -> tuple[Group, ...]:
        return tuple(
            dict.fromkeys(group for equation in self.equations for group in equation.groups)
        )

    @cached_property
    def observed(self) -> Floats:
        """The fitted rows' outcomes as 1 and 0, equations by rows."""
        y = np.array(
            [read_outcome(e.model_matrix.formula, self.sample.data)[1] for e in self.equations]
        )
        y.flags.writeable = False
        return y

    @cached_property
    def _parameters(self) -> pd.DataFrame:
        return parameter_table(self.equations)

    def by_equation(self, parameters: Floats) -> list[tuple[Equation, Floats]]:
        """Each equation with its own part of the parameters."""
        ends = np.cumsum([equation.size for equation in self.equations])
        return list(zip(self.equations, np.split(parameters, ends, axis=-1), strict=False))

    def without_groups(self, unwanted: Collection[GroupTerm]) -> Self:
        if not any(group.term in unwanted for group in self.groups):
            return self
        equations, kept = [], []
        for equation in self.equations:
            wanted = [group.term not in unwanted for group in equation.groups]
            equations.append(replace(equation, groups=tuple(compress(equation.groups, wanted))))
            kept += [True] * len(equation.model_matrix.columns) + wanted
            kept += [x for x, g in zip(wanted, equation.groups, strict=True) for _ in range(g.size)]
        draws = self.uncertainty.typical()
        kept += [True] * (draws.shape[1] - len(kept))
        return replace(self, equations=tuple(equations), uncertainty=Sampled(draws[:, kept]))

    def mean_parameters(self) -> Floats:
        """The estimate as one draw, in which a group that is new or unknown has no effect."""
        mean = self.uncertainty.typical().mean(axis=0, keepdims=True)
        return np.where(self._parameters["kind"] == "sd", 0, mean)

    @abstractmethod
    def _estimates(self, level: float) -> pd.DataFrame:
        """One row per reported parameter, indexed by its name."""

    @abstractmethod
    def _header(self, level: float) -> tuple[str, list[str], list[str]]:
        """The summary's title, the facts above its table and the notes below it."""

    @property
    def params(self) -> pd.Series:
        chosen = self._parameters["kind"] == "coefficient"
        return pd.Series(self.mean_parameters()[0], self._parameters.index)[chosen]

    def cov_params(self) -> pd.DataFrame:
        chosen = (self._parameters["kind"] == "coefficient").to_numpy()
        names = self._parameters.index[chosen]
        return pd.DataFrame(self.uncertainty.covariance(chosen), names, names)

    @property
    def bse(self) -> pd.Series:
        covariance = self.cov_params()
        return pd.Series(np.sqrt(np.diag(covariance)), covariance.index)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Interval ends in columns 0 and 1, as in statsmodels."""
        ends = self._estimates(1 - alpha).loc[self.params.index, ["conf_low", "conf_high"]]
        return ends.set_axis([0, 1], axis=1)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row per term, keyed by ``equation`` and ``term``."""
        estimates = self._estimates(level)
        rows, table = (
            self._parameters.index.get_indexer(estimates.index),
            estimates.reset_index(drop=True),
        )
        for key, of_rho in (("term", "rho"), ("equation", CORRELATION)):
            table.insert(0, key, np.append(self._parameters[key], of_rho)[rows])
        return self.marked(table)

    def _tidy_for_reports(self, level: float) -> pd.DataFrame:
        """Without the coefficients of levels that too few respondents have."""
        table = self.tidy(level)
        rare = {
            (equation.outcome.name, term)
            for equation in self.equations
            for term in rare_coefficients(equation.model_matrix, self.sample.data)
        }
        return table[
            [key not in rare for key in zip(table["equation"], table["term"], strict=True)]
        ]

    def odds_ratios(self, level: float = 0.95) -> pd.DataFrame:
        raise OptionError("A probit's coefficients are not log odds. Fit a logit instead.")

    def summary(self, level: float = 0.95, odds_ratios: bool = False) -> Table:
        """The model table, with variable labels and reference levels."""
        title, facts, notes = self._header(level)
        if self.missing:
            counts = ", ".join(f"{name} ({count:,})" for name, count in self.missing.items())
            notes.append(f"Rows left out for missing values: {counts}.")
        notes += self.data_notes()
        formulas = [equation.model_matrix.formula.text for equation in self.equations]
        events = "; ".join(equation.outcome.event for equation in self.equations)
        frame = Table(
            title,
            ("", "Odds ratio" if odds_ratios else "Estimate"),
            (),
            (*self.caveats, *formulas, f"Event: {events}. N = {self.nobs:,}.", *facts),
            tuple(notes),
        )
        estimates = self.odds_ratios(level) if odds_ratios else self.tidy(level)
        return coefficient_table(estimates, self.equations, self.sample, frame, level)
