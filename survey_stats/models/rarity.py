"""Which coefficients would give a figure for a level that too few respondents have."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from survey_stats.core.settings import settings
from survey_stats.designs.sample import Sample
from survey_stats.formula import values
from survey_stats.formula.expression import Evaluator, columns_in
from survey_stats.formula.model_matrix import INTERCEPT, ModelMatrix
from survey_stats.formula.syntax import Node

Cell = dict[Node, int]
"""A level, by its place, of each of some factors. The reference's is 0."""


def _level_codes(model_matrix: ModelMatrix, data: pd.DataFrame) -> dict[Node, np.ndarray]:
    """Each row's level of each factor. A number that is 0 or 1 has two levels too."""
    variables = model_matrix.variables
    codings = {
        node: coding
        for node, coding in model_matrix.codings.items()
        if node.kind != "name" or variables[node.value].kind != "number"
    }
    columns = {name: variables[name].conform(data[name]) for name in columns_in(codings)}
    evaluator, found = Evaluator(columns, model_matrix.memory), {}
    for node, coding in codings.items():
        if coding.levels:
            found[node] = values.answers(evaluator(node)).set_categories(coding.levels).codes
        elif not coding.width and (ones := values.zero_one(evaluator(node))) is not None:
            found[node] = np.nan_to_num(ones, nan=-1).astype(int)
    return found


def _rare_cells(model_matrix: ModelMatrix, sample: Sample) -> Iterator[Cell]:
    """An imputed answer is not one that the respondent gave."""
    codes = _level_codes(model_matrix, sample.data)
    crossed = [tuple(node for node in term if node in codes) for term in model_matrix.formula.terms]
    for nodes in dict.fromkeys([*((node,) for node in codes), *filter(None, crossed)]):
        shape = [int(codes[node].max()) + 1 for node in nodes]
        is_known = np.all([codes[node] >= 0 for node in nodes], axis=0)
        cells = np.ravel_multi_index([codes[node][is_known] for node in nodes], shape)
        counts, is_imputed = np.bincount(cells), sample.is_imputed(columns_in(nodes))[is_known]
        imputed = np.bincount(cells[is_imputed], minlength=len(counts))
        rare = np.flatnonzero((counts > 0) & (counts - imputed < settings.min_cell))
        for places in np.transpose(np.unravel_index(rare, shape)).tolist():
            yield dict(zip(nodes, places, strict=True))


def _tells_of(cell: Cell, parts: dict[str, str], model_matrix: ModelMatrix) -> bool:
    """Whether a column with these parts is the cell's own, or is measured from it."""
    own = {}
    for node, place in cell.items():
        coding = model_matrix.codings[node]
        if place and coding.contrast == "Treatment":
            own[node.text] = coding.levels[place] if coding.levels else ""
    if own:
        return all(parts.get(text) in (level, f"T.{level}") for text, level in own.items())
    return not parts or any(node.text in parts for node in cell)


def rare_coefficients(model_matrix: ModelMatrix, sample: Sample) -> set[str]:
    """By name. A rare reference level takes its whole factor with it, and the intercept."""
    cells = list(_rare_cells(model_matrix, sample))
    return {
        column.name
        for column in model_matrix.columns
        for cell in cells
        if _tells_of(cell, {} if column.name == INTERCEPT else dict(column.parts), model_matrix)
    }


def _tally(answers: pd.Categorical) -> dict[str, int]:
    codes = answers.codes
    counts = np.bincount(codes[codes >= 0], minlength=len(answers.categories))
    return dict(zip(answers.categories, counts.tolist(), strict=True))


def level_counter(
    name: str, model_matrices: Sequence[ModelMatrix], sample: Sample
) -> Callable[[object], int]:
    """For a value of a variable, how many rows the model cannot tell from it by any factor.

    A number that enters smoothly has no levels, and a group's effect is shrunk, so all rows count.
    """
    data = sample.data
    uses = [
        (model_matrix, node)
        for model_matrix in model_matrices
        for node, coding in model_matrix.codings.items()
        if columns_in([node]) == (name,)
        and (coding.levels or model_matrix.variables[name].kind != "number")
    ]

    def levels(column: pd.Series) -> list[pd.Categorical]:
        evaluators = (
            Evaluator({name: d.variables[name].conform(column)}, d.memory) for d, _ in uses
        )
        found = (evaluate(node) for evaluate, (_, node) in zip(evaluators, uses, strict=True))
        return [values.answers(x) for x in found if np.ndim(getattr(x, "answers", x)) == 1]

    is_imputed = sample.is_imputed([name])
    given = data[name][~is_imputed] if is_imputed.any() else data[name]
    counts = [_tally(own) for own in levels(given)]
    is_plain = all(node.kind == "name" for _, node in uses)

    @cache
    def count(value: object) -> int:
        if is_plain and counts and isinstance(value, str) and all(value in n for n in counts):
            return min(n[value] for n in counts)
        own = levels(pd.Series([value], dtype=object, name=name))
        return min(
            (n.get(x[0], len(data)) for n, x in zip(counts, own, strict=True)), default=len(data)
        )

    return count
