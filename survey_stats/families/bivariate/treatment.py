"""In a recursive model, the outcome that is also a predictor of the other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import FormulaError
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.models.setting import AS_OBSERVED, Setting


@dataclass(frozen=True, kw_only=True)
class Treatment:
    equation: int
    column: str
    label: str
    answers: tuple[object, object]
    """The column's value for no, and for yes."""
    excluded: tuple[str, ...]
    """The variables that are in its equation only."""

    @property
    def outcome_equation(self) -> int:
        """That of the outcome which it predicts."""
        return 1 - self.equation

    def setting(self, treated: bool) -> Setting:
        return AS_OBSERVED.fixing({self.column: self.answers[treated]})


def excluded_variables(
    own: ModelMatrix, other: ModelMatrix, x: Floats, other_x: Floats
) -> tuple[str, ...]:
    """The variables of one equation that the other lacks, and does not absorb.

    State effects absorb a state's policy. A few hundred rows usually show that nothing does.
    """

    def adds(columns: list[int], step: int) -> bool:
        known, new = (
            m[::step] / (np.linalg.norm(m[::step], axis=0) + 1e-300)
            for m in (other_x, x[:, columns])
        )
        known = np.column_stack([known, np.ones(len(known))])
        return bool(np.linalg.norm(new - known @ np.linalg.lstsq(known, new)[0]) > 1e-7)

    candidates = {
        name: [j for j, column in enumerate(own.columns) if name in column.variables]
        for name in own.variables
        if name not in other.variables
    }
    steps = (len(x) // 300 + 1, 1)
    return tuple(
        name for name, columns in candidates.items() if any(adds(columns, step) for step in steps)
    )


def _has_two_answers(column: pd.Series, y: Floats) -> bool:
    if column.dtype.kind in "biuf" and np.array_equal(frames.as_floats(column), y):
        return True
    answers = frames.as_answers(pd.Series(column.unique()))
    return len(answers.remove_unused_categories().categories) <= 2


def find_treatment(
    model_matrices: Sequence[ModelMatrix],
    matrices: Sequence[Floats],
    y: Floats,
    data: pd.DataFrame,
    labels: Mapping[str, str],
) -> Treatment | None:
    """None if the model is seemingly unrelated; an error if it is neither that nor recursive."""
    a, b = formulas = [matrix.formula for matrix in model_matrices]
    if shared := [name for name in a.outcome_columns if name in b.outcome_columns]:
        raise FormulaError(
            f"Both outcomes come from {shared[0]!r}. A bivariate probit needs two questions."
        )
    grouping = (*a.group_columns, *b.group_columns)
    if groups := [name for name in (*a.outcome_columns, *b.outcome_columns) if name in grouping]:
        raise FormulaError(
            f"{groups[0]!r} is an outcome, so it cannot be a group. Make it a plain term."
        )
    feeding = [
        (i, name)
        for i in (0, 1)
        for name in formulas[i].outcome_columns
        if name in formulas[1 - i].predictor_columns
    ]
    if not feeding:
        return None
    if len({i for i, _ in feeding}) > 1:
        raise FormulaError(
            f"{feeding[0][1]!r} and {feeding[-1][1]!r} are each in the other's equation. The four "
            "probabilities of such a model do not add to one. Keep one direction only."
        )
    i, name = feeding[0]
    column = data[name]
    if len(formulas[i].outcome_columns) > 1 or not _has_two_answers(column, y[i]):
        raise FormulaError(
            f"{name!r} is in one equation's outcome and among the other's predictors, but is more "
            "than that yes/no outcome. Make the outcome a column with ss.recode, and use it in "
            "both."
        )
    return Treatment(
        equation=i,
        column=name,
        label=labels.get(name, name),
        answers=(column.iloc[int(y[i].argmin())], column.iloc[int(y[i].argmax())]),
        excluded=excluded_variables(
            model_matrices[i], model_matrices[1 - i], matrices[i], matrices[1 - i]
        ),
    )
