"""One outcome and its linear index."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.outcome import Outcome, read_outcome
from survey_stats.formula.terms import Formula
from survey_stats.models.groups import Group


@dataclass(frozen=True)
class Equation:
    """A formula as learnt from the fitted rows.

    Its parameters are the coefficients, each group term's sd, and each group term's effects.
    """

    outcome: Outcome
    model_matrix: ModelMatrix
    groups: tuple[Group, ...]

    @classmethod
    def learn(cls, formula: Formula, data: pd.DataFrame) -> tuple["Equation", Floats, Floats]:
        """The equation, its design matrix and its outcome."""
        outcome, y = read_outcome(formula, data)
        model_matrix = ModelMatrix.learn(formula, data)
        groups = tuple(Group.learn(term, data) for term in formula.groups)
        return cls(outcome, model_matrix, groups), model_matrix.build(data), y

    @property
    def size(self) -> int:
        return len(self.model_matrix.columns) + sum(1 + group.size for group in self.groups)

    def split(self, parameters: Floats) -> tuple[Floats, Floats, list[Floats]]:
        sizes = [len(self.model_matrix.columns), len(self.groups), *(g.size for g in self.groups)]
        coefficients, sd, *effects, _ = np.split(parameters, np.cumsum(sizes), axis=-1)
        return coefficients, sd, effects

    @property
    def sources(self) -> list[tuple[str, ...]]:
        """The raw columns behind each design column, then behind each group term."""
        fixed = [column.variables for column in self.model_matrix.columns]
        return fixed + [group.term.columns for group in self.groups]

    def index(
        self, data: pd.DataFrame, parameters: Floats, seed: int, only: np.ndarray | None = None
    ) -> Floats:
        """The linear index, draws by rows. ``only`` is a mask over ``sources``."""
        coefficients, sd, effects = self.split(parameters)
        only = np.ones(len(self.sources), dtype=bool) if only is None else only
        fixed, varying = np.split(only, [coefficients.shape[1]])
        index = (coefficients * fixed) @ self.model_matrix.build(data).T
        for k in np.flatnonzero(varying):
            index += self.groups[k].effects(data, effects[k], sd[:, k], seed, self.outcome.name)
        return np.asarray(index)
