"""How a raw variable enters a model, which decides what it means to change it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from survey_stats.core.answers import answer_text
from survey_stats.formula import values
from survey_stats.formula.expression import Evaluator, columns_in
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.syntax import COMPARISONS, Node

_JUMPING = {*COMPARISONS, "%in%", "%%", "cut", "round", "floor", "ceil", "ceiling", "as.integer"}
_JUMPING |= {"factor", "as.factor", "C", "relevel"}


@dataclass(frozen=True)
class Usage:
    """A variable has a few levels, enters smoothly, or is a number whose terms jump."""

    kind: Literal["levels", "smooth", "jumps"]
    levels: tuple[str, ...] = ()
    """The reference comes first."""
    examples: tuple[object, ...] = ()
    """For each level, a raw value that is in it."""
    step: float = 0.0
    """A change in a smooth variable over which its terms are as good as straight."""


def _jumps(node: Node, name: str) -> bool:
    return any(
        part.kind in ("call", "operator") and part.value in _JUMPING and name in columns_in([part])
        for part in node.walk()
    )


def _band(members: pd.Series) -> str:
    """Raw values in words. The index is their place among all the distinct values."""
    texts = [answer_text(x if isinstance(x, str) else float(f"{x:.6g}")) for x in members]
    if members.dtype == float:
        runs = np.split(np.array(texts), np.flatnonzero(np.diff(members.index) > 1) + 1)
        texts = [f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs]
    if len(texts) > 4:
        texts = [*texts[:4], "…"]
    return ", ".join(texts)


def _level_codes(model_matrix: ModelMatrix, node: Node, name: str, raw: pd.Series) -> np.ndarray:
    """Which of a factor's levels each raw value of its one variable falls in."""
    column = model_matrix.variables[name].conform(raw)
    answers = values.answers(Evaluator({name: column}, model_matrix.memory)(node))
    return np.asarray(answers.set_categories(model_matrix.codings[node].levels).codes)


def _bands(name: str, uses: list[tuple[ModelMatrix, Node]], distinct: pd.Series) -> Usage:
    """The groups of raw values that the model tells apart."""
    codes = np.array([_level_codes(matrix, node, name, distinct) for matrix, node in uses])
    finest = int(codes.max(axis=1).argmax())
    _, band = np.unique(np.vstack([codes[finest], codes]), axis=1, return_inverse=True)
    members = [part for _, part in distinct.groupby(band.ravel())]
    model_matrix, node = uses[finest]
    levels = model_matrix.codings[node].levels
    if len(levels) < len(members) or (node.kind != "name" and levels == ("False", "True")):
        levels = tuple(map(_band, members))
    return Usage("levels", levels, tuple(part.iloc[0] for part in members))


def _curvature(
    model_matrix: ModelMatrix, node: Node, *, name: str, rows: pd.DataFrame, step: float
) -> float:
    """A factor's largest second difference over its largest first difference.

    ``rows`` holds three copies of some rows, in which the variable goes down, stays and goes up.
    """
    columns = {x: model_matrix.variables[x].conform(rows[x]) for x in columns_in([node])}
    columns[name] = columns[name] + np.repeat([-step, 0, step], len(rows) // 3)
    low, middle, high = np.split(Evaluator(columns, model_matrix.memory)(node), 3)
    with np.errstate(all="ignore"):
        return float(abs(low - 2 * middle + high).max() / (abs(high - low).max() or 1))


def _step(name: str, uses: list[tuple[ModelMatrix, Node]], data: pd.DataFrame, wide: bool) -> float:
    """A step for central differences, or 0 if a term has no slope, as sqrt(x) has none at zero.

    log(income) bends on the scale of the lowest income, which may be far below the spread.
    """
    first_matrix, _ = uses[0]
    x = first_matrix.variables[name].conform(data[name])
    fractions = 0.5 ** np.arange(1, 5) if wide else 10.0 ** -np.arange(4, 11)
    steps = (x.std() or 1) * fractions
    curved = [(matrix, node) for matrix, node in uses if node.kind != "name"]
    if not curved:
        return float(steps[0])
    extremes = data.iloc[np.tile([x.argmin(), x.argmax(), abs(x).argmin()], 3)]
    tolerance = np.inf if wide else 1e-3
    usable = []
    for step in steps:
        curvatures = [
            _curvature(matrix, node, name=name, rows=extremes, step=step) for matrix, node in curved
        ]
        if np.max(curvatures) < tolerance:
            return float(step)
        if np.isfinite(curvatures).all():
            usable.append(float(step))
    return usable[0] if usable else 0.0  # At a kink, a smaller step would not help.


def usage(
    name: str, model_matrices: Iterable[ModelMatrix], data: pd.DataFrame, wide: bool = False
) -> Usage:
    """``cut(age, …)`` and ``factor(code)`` make levels of a number; ``I(age > 64) + age`` jumps.

    A model that is itself made of steps needs a ``wide`` step: half a standard deviation.
    """
    uses = []
    for matrix in model_matrices:
        uses += [(matrix, node) for node in matrix.codings if name in columns_in([node])]
    first_matrix, _ = uses[0]
    variable = first_matrix.variables[name]
    distinct: list[object]
    if variable.kind == "answers":
        distinct = list(variable.levels)
    elif variable.kind == "logical":
        distinct = [False, True]
    else:
        distinct = [0.0, 1.0]
    if all(matrix.codings[node].levels and columns_in([node]) == (name,) for matrix, node in uses):
        if variable.kind == "number":
            distinct = list(np.unique(variable.conform(data[name])))
        return _bands(name, uses, pd.Series(distinct, name=name))
    if variable.kind != "number":
        return Usage("levels", tuple(map(answer_text, distinct)), tuple(distinct))
    if any(_jumps(node, name) for _, node in uses):
        return Usage("jumps")
    step = _step(name, uses, data, wide)
    return Usage("smooth" if step else "jumps", step=step)
