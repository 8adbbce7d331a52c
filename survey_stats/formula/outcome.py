"""The left side: which answer is the event, which levels it has, or which number is modelled."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.answers import NUMBER, answer_text, code_of
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import DataError, listing
from survey_stats.core.nonanswers import non_answers
from survey_stats.core.provenance import Provenance
from survey_stats.core.settings import settings
from survey_stats.formula import values
from survey_stats.formula.expression import Evaluator, columns_in
from survey_stats.formula.screening import screen_scale
from survey_stats.formula.syntax import Node
from survey_stats.formula.terms import Formula


@dataclass(frozen=True)
class Outcome:
    """An outcome's name, and what is modelled of it in words, such as ``prepared = Yes``."""

    name: str
    event: str
    label: str
    """The same for readers: the variable's label, where it has one."""
    is_event: bool = True
    """False for a number, and for an outcome with `levels`."""
    levels: tuple[str, ...] = ()
    """The answers of an ordered or nominal outcome, which are coded 0, 1 and so on."""
    is_ordered: bool = False
    """Whether the model, or the user, has put the levels in an order."""


def evaluate_outcome(formula: Formula, evaluator: Evaluator) -> values.Value:
    value = evaluator(formula.outcome)
    if isinstance(value, str | float | list | values.Contrast) or np.ndim(value) > 1:
        raise formula.outcome.error("The outcome must give one value for each row.")
    return value


def outcome_name(formula: Formula) -> str:
    names = formula.outcome_columns
    return names[0] if len(names) == 1 else formula.outcome.text


def _against(column: pd.Categorical, y: Floats) -> str:
    """The answers that are not the event."""
    counts = column[y == 0].remove_unused_categories().value_counts()
    common = counts.index[counts >= settings.min_cell]
    others = [listing(common, 6)] if len(common) else []
    if len(common) < len(counts):
        others.append("rare answers")
    return " and ".join(others)


def read_event(formula: Formula, data: pd.DataFrame) -> tuple[Outcome, Floats]:
    """The outcome, and its value as 1 or 0 in each row."""
    node = formula.outcome
    evaluator = Evaluator.on(data, formula.outcome_columns)
    value = evaluate_outcome(formula, evaluator)
    y = values.zero_one(value)
    if y is None or np.isnan(y).any():
        levels = values.answers(value).remove_unused_categories().categories
        example = repr(levels[-1]) if values.is_text(value) else levels[-1]
        raise node.error(
            f"The outcome must be 1/0, True/False or Yes/No, but it holds {listing(levels, 8)}. "
            f"Declare non-answers missing, or name the event, as in {node.text} == {example}."
        )
    if y.min() == y.max():
        raise DataError(
            f"The outcome {node.text} is {'yes' if y[0] else 'no'} in all {len(y):,} rows used, "
            "so there is nothing to model."
        )
    if isinstance(value, values.Factor) and y[value.answers.codes.argmin()] == 1:
        raise node.error(
            "R would model the second level of this factor. Name the event: y == level."
        )
    event = label = node.text
    [column, *other_columns] = evaluator.columns.values()
    if node.kind == "name":
        event += f" = {answer_text(value[y.argmax()])}"
        label = Provenance.of(data).labels.get(node.value, event)
    elif values.is_text(column) and not other_columns:
        event += f", against {_against(column, y)}"
    return Outcome(outcome_name(formula), event, label), y


def read_number(formula: Formula, data: pd.DataFrame) -> tuple[Outcome, Floats]:
    """The outcome, and its value in each row. A yes/no one is an event, and counts as 1 or 0."""
    node = formula.outcome
    y = evaluate_outcome(formula, Evaluator.on(data, formula.outcome_columns))
    if values.zero_one(y) is not None:
        return read_event(formula, data)
    if not isinstance(y, np.ndarray):
        levels = values.answers(y).remove_unused_categories().categories
        raise node.error(
            f"The outcome must be a number, or yes/no, but it holds {listing(levels, 8)}. Declare "
            f"non-answers missing, and score the rest with as.numeric({node.text}) or ss.recode."
        )
    if undefined := np.count_nonzero(~np.isfinite(y)):
        raise node.error(
            f"The outcome is infinite or undefined in {undefined:,} rows, as the log of zero "
            "would be. Change the transform, or declare those values missing."
        )
    if y.min() == y.max():
        raise DataError(
            f"The outcome {node.text} is {y[0]:g} in all {len(y):,} rows used, so there is nothing "
            "to model."
        )
    inner = node.args[0] if node.kind == "call" and node.value == "as.numeric" else node
    label = Provenance.of(data).label(inner.value) if inner.kind == "name" else node.text
    return Outcome(outcome_name(formula), node.text, label, is_event=False), y


def _sorted(answers: pd.Categorical, key: Callable[[str], float]) -> pd.Categorical:
    order = np.argsort(list(map(key, answers.categories)))
    return frames.with_levels(np.argsort(order)[answers.codes], answers.categories[order])


def _in_order(node: Node, value: values.Value) -> pd.Categorical:
    """Numbers and labelled answers go by their values. Other text needs its order declared."""
    answers = values.answers(value).remove_unused_categories()
    if not values.is_text(value):
        return answers
    is_declared = node.kind == "call" and len(node.args) > 1 and node.value == "factor"
    if answers.ordered or is_declared:
        return answers
    if values.has_codes(answers):
        return _sorted(answers, code_of)
    if all(map(NUMBER.fullmatch, answers.categories)):
        return _sorted(answers, float)
    raise node.error(
        f"The order of {listing(answers.categories, 8)} is not known. Give it with levels= in "
        f"ss.recode, or write factor({node.text}, levels = c(...))."
    )


def read_levels(formula: Formula, data: pd.DataFrame, *, ordered: bool) -> tuple[Outcome, Floats]:
    """The outcome, and the place of each row's answer among its levels."""
    node, name = formula.outcome, outcome_name(formula)
    value = evaluate_outcome(formula, Evaluator.on(data, formula.outcome_columns))
    answers = values.answers(value).remove_unused_categories()
    limits.LEVELS.check(
        len(answers.categories), f"The outcome {node.text}", "Merge some, or fit ss.linear."
    )
    if unplaced := np.count_nonzero(answers.codes < 0):
        raise node.error(f"This gives no level in {unplaced:,} rows. Declare those values missing.")
    if len(answers.categories) < 2:
        raise DataError(
            f"The outcome {node.text} is {answers[0]} in all {len(data):,} rows used, so there is "
            "nothing to model."
        )
    if ordered:
        if values.is_text(value):
            screen_scale(name, answers)
        answers = _in_order(node, value)
    elif node.kind == "name" and (doubtful := non_answers(answers)):
        raise DataError(
            f"The outcome {name!r} has {listing(doubtful)}, which would be a level of its own. "
            f"Declare that missing= or, to model it, write factor({name})."
        )
    counts = answers.value_counts()
    named = [x if counts[x] >= settings.min_cell else "a rare answer" for x in answers.categories]
    outcome = Outcome(
        name=name,
        event=f"{name} ({(' < ' if ordered else '; ').join(named)})",
        label=Provenance.of(data).label(name),
        is_event=False,
        levels=tuple(answers.categories),
        is_ordered=ordered or bool(answers.ordered),
    )
    return outcome, answers.codes.astype(float)


def selected_rows(formula: Formula, data: pd.DataFrame) -> Mask:
    """The rows that need the formula's columns: all, unless it has a selection."""
    if formula.selection is None:
        return np.ones(len(data), dtype=bool)
    node = formula.selection
    answers = values.zero_one(Evaluator.on(data, columns_in([node]))(node))
    if answers is None:
        raise node.error(
            "The selection must be 1/0, True/False or Yes/No. Declare non-answers missing, or "
            "name the answer that selects a row."
        )
    return np.asarray(answers == 1)
