"""The left-hand side: which answer is the event."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core.answers import answer_text
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.core.settings import settings
from survey_stats.formula import values
from survey_stats.formula.expression import Evaluator
from survey_stats.formula.terms import Formula


@dataclass(frozen=True)
class Outcome:
    """A yes/no outcome's name, and its event in words, such as ``prepared = Yes``."""

    name: str
    event: str
    label: str
    """The event for readers: the variable's label, where it has one."""


def read_outcome(formula: Formula, data: pd.DataFrame) -> tuple[Outcome, Floats]:
    """The outcome, and its value as 1 or 0 in each row."""
    node, names = formula.outcome, formula.outcome_columns
    evaluator = Evaluator.on(data, names)
    value, columns = evaluator(node), evaluator.columns
    if isinstance(value, str | float | list | values.Contrast) or np.ndim(value) > 1:
        raise node.error("The outcome must give one value for each row.")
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
    event = node.text
    if node.kind == "name":
        event += f" = {answer_text(value[y.argmax()])}"
    label = Provenance.of(data).labels.get(node.value, event) if node.kind == "name" else event
    if node.kind != "name" and len(names) == 1 and values.is_text(column := columns[names[0]]):
        counts = column[y == 0].remove_unused_categories().value_counts()
        common = counts.index[counts >= settings.min_cell]
        others = [listing(common, 6)] if len(common) else []
        if len(common) < len(counts):
            others.append("rare answers")
        event += f", against {' and '.join(others)}"
    return Outcome(names[0] if len(names) == 1 else node.text, event, label), y
