"""Columns that would give a wrong model if taken at face value."""

import re
from collections.abc import Iterable, Iterator
from types import EllipsisType

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core import frames
from survey_stats.core.answers import NUMBER, code_of, is_bare
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import DataError, listing
from survey_stats.core.nonanswers import likely_missing_codes, non_answers, off_scale
from survey_stats.formula import values
from survey_stats.formula.expression import Evaluator, columns_in, condition
from survey_stats.formula.syntax import Node, parse
from survey_stats.formula.terms import Formula

Rows = Mask | EllipsisType

_NUMBER_LIKE = re.compile(r"[-+−$€£ ]*\d[\d.,' ]*[%$€£ ]*")
_MOST_NUMERAL_LEVELS = 20
_TAKEN_AS_GIVEN = ("as.numeric", "factor", "as.factor", "C", "relevel", "is.na")
_ORDERINGS, _EQUALITIES = ("<", "<=", ">", ">="), ("==", "!=", "%in%")


def screen_numbers(name: str, x: Floats, rows: Rows = ...) -> None:
    """Refuse to do arithmetic, in these rows, on what look like undeclared missing codes."""
    if (codes := likely_missing_codes(x)) and np.isin(x[rows], codes).any():
        rest = x[~np.isin(x, codes)]
        raise DataError(
            f"Column {name!r} holds {', '.join(map(str, codes))} in "
            f"{len(x) - len(rest):,} rows, while its other values run from "
            f"{np.nanmin(rest):g} to {np.nanmax(rest):g}. If these are "
            f"codes for no answer, declare them: missing={ {name: codes} }. "
            f"If they are real values, write as.numeric({name}) in its place."
        )


def screen_scale(name: str, answers: pd.Categorical, exempt: Iterable[str] = ()) -> None:
    """Refuse to rank or score answers that have no place on their scale."""
    if doubtful := [level for level in off_scale(answers) if level not in exempt]:
        raise DataError(
            f"{name!r} has {listing(doubtful)}, which is no point on its scale. Declare that "
            "missing=, or give it a place with values= in ss.recode."
        )


def _taken_as_numbers(node: Node) -> Iterator[str]:
    if node.kind == "name":
        yield node.value
    as_given = node.kind == "call" and node.value in _TAKEN_AS_GIVEN
    for arg in node.args:
        if not (as_given and arg.kind == "name"):
            yield from _taken_as_numbers(arg)


def _compared(node: Node, symbols: Iterable[str], through: Iterable[str] = ()) -> Iterator[str]:
    """The columns that stand beside one of these symbols, perhaps inside such a function."""
    for part in (part for part in node.walk() if part.kind == "operator" and part.value in symbols):
        for side in part.args:
            while side.kind == "brackets" or (side.kind == "call" and side.value in through):
                side = side.args[0] if side.args else part
            if side.kind == "name":
                yield side.value


def _mentioned(node: Node, name: str, levels: pd.Index) -> list[str]:
    """The levels that the expression compares the column with, and so knows of."""
    constants: list[object] = []
    for part in node.walk():
        if part.kind == "operator" and part.value in (*_ORDERINGS, *_EQUALITIES):
            named = [name in columns_in([side]) for side in part.args]
            if any(named) and not columns_in([other := part.args[named[0]]]):
                constant = Evaluator({})(other, part)
                constants += constant if isinstance(constant, list) else [constant]
    return [levels[i] for i in values.positions(levels, constants) if i >= 0]


def _screen_equality(name: str, answers: pd.Categorical, mentioned: list[str]) -> None:
    unanswered = non_answers(answers)
    doubtful = [level for level in unanswered if level not in mentioned]
    if doubtful and not (mentioned and set(mentioned) <= set(unanswered)):
        raise DataError(
            f"Column {name!r} has {listing(doubtful)}, which would count as an answer in this "
            f"comparison. Declare that missing= or, to count it, write factor({name})."
        )


def screen(node: Node, evaluator: Evaluator, rows: Rows = ..., is_filter: bool = False) -> None:
    """Refuse an expression that would take a non-answer, in these rows, for an answer."""
    columns = evaluator.columns
    for name in dict.fromkeys(_taken_as_numbers(node)):
        if isinstance(x := columns.get(name), np.ndarray):
            screen_numbers(name, x, rows)
    ranked = set(_compared(node, _ORDERINGS, through=("factor", "as.factor", "I")))
    equated = set() if is_filter else set(_compared(node, _EQUALITIES))
    for name in sorted(ranked | equated):
        if isinstance(answers := columns.get(name), pd.Categorical):
            present = answers[rows].remove_unused_categories().categories
            mentioned = _mentioned(node, name, answers.categories)
            if name in ranked:
                absent = answers.categories.difference(present)
                screen_scale(name, answers, exempt=[*mentioned, *absent])
            else:
                _screen_equality(name, answers[rows], mentioned)


def screen_formula(formula: Formula, data: pd.DataFrame, rows: Rows = ...) -> None:
    nodes = [formula.outcome, *formula.factors, *formula.offsets]
    # Plain text that enters as a factor has nothing to screen here, and is slow to convert.
    names = [*formula.outcome_columns, *formula.predictor_columns]
    computed = columns_in(node for node in nodes if node.kind != "name")
    columns = {name: frames.column(data, name) for name in names}
    wanted = {name: x for name, x in columns.items() if name in computed or x.dtype != "str"}
    evaluator = Evaluator({name: values.from_column(x) for name, x in wanted.items()}, source=data)
    for node in nodes:
        screen(node, evaluator, rows)
    for name in (node.value for node in formula.factors if node.kind == "name"):
        if isinstance(answers := evaluator.columns.get(name), pd.Categorical):
            levels = answers[rows].remove_unused_categories().categories
            bare = {code_of(level) for level in levels if is_bare(level)}
            if len(bare) > len(levels) / 2:
                words = [x for x in levels if not is_bare(x)]
                apart = [x for x in words if bare.isdisjoint([code_of(x) - 1, code_of(x) + 1])]
                if words:
                    _refuse_words(name, apart or words)


def screen_expression(
    text: str, data: pd.DataFrame, rows: Rows = ..., is_filter: bool = False
) -> None:
    node = parse(text)
    screen(node, Evaluator.on(data, columns_in([node])), rows, is_filter)


def screened_filter(text: str, data: pd.DataFrame) -> BooleanArray:
    """A row filter. It may drop rows that hold a non-answer, but not keep them on its account."""
    meets = condition(text, data)
    screen_expression(text, data, meets.to_numpy(dtype=bool, na_value=False), is_filter=True)
    return meets


def _refuse_words(name: str, words: Iterable[str]) -> None:
    raise DataError(
        f"Column {name!r} is mostly numbers, but also holds {listing(words, 5)}. Declare those "
        f"missing= or recode them. If the values are categories, write factor({name})."
    )


def screen_text(name: str, answers: pd.Categorical) -> None:
    """Refuse to turn a column of numbers that was read as text into a factor."""
    levels: Iterable[str] = answers.categories
    numeric = np.array([bool(_NUMBER_LIKE.fullmatch(x) or NUMBER.fullmatch(x)) for x in levels])
    if numeric.sum() <= len(numeric) / 2:
        return
    if not numeric.all():
        _refuse_words(name, answers.categories[~numeric])
    if len(numeric) > _MOST_NUMERAL_LEVELS or not all(x.isdigit() for x in levels):
        raise DataError(
            f"Column {name!r} holds numbers stored as text, such as {listing(levels, 3)}. Write "
            f"as.numeric({name}) for a quantity or factor({name}) for categories. Numbers with "
            "commas need decimal=',' or decimal='.' in ss.read, lists of ticks need count_of, and "
            "signs such as $ and % need recoding. A row of units under the names needs start=."
        )
