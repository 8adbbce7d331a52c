"""Deriving one variable by its rule. No answer is dropped or moved unless the rule says so."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core import frames
from survey_stats.core.answers import answer_text, looks_unanswered
from survey_stats.core.errors import DataError, closest, listing, suggestion
from survey_stats.data.missing import Answer, Declared
from survey_stats.data.rules import Rule
from survey_stats.formula import expression, screening, values


def _sorted_into(column: pd.Series, listed: Sequence[Answer], key: str) -> np.ndarray:
    """Each row's place in a list that must account for every answer; -1 where missing."""
    answers = frames.as_answers(column).remove_unused_categories()
    places = np.array(values.positions(listed, answers.categories), dtype=int)
    if len(left_out := answers.categories[places < 0]):
        unused = [x for i, x in enumerate(listed) if i not in places]
        near = closest(left_out[0], unused)
        hint = f" Is {near[0]!r} a misspelling?" if near else ""
        raise DataError(
            f"Column {column.name!r} has {listing(left_out)}, which {key} does not list.{hint} "
            f"Add each to {key} or to missing."
        )
    return frames.per_answer(answers, places, -1)


def _codes(column: pd.Series) -> list[str]:
    numeric = frames.is_numeric(column)
    return (
        list(map(str, screening.likely_missing_codes(frames.as_floats(column)))) if numeric else []
    )


def _mapped(column: pd.Series, mapping: Mapping[Answer, Answer | None]) -> values.Value:
    rows, targets = _sorted_into(column, list(mapping), "values"), list(mapping.values())
    if not any(isinstance(target, str) for target in targets):
        return np.array([*targets, np.nan], dtype=np.float64)[rows]
    codes, levels = (
        pd.Series(targets, dtype=object).map(answer_text, na_action="ignore").factorize()
    )
    return pd.Categorical.from_codes(np.append(codes, -1)[rows], levels)


def _yes_or_no(column: pd.Series, yes: list[Answer], no: list[Answer] | None) -> BooleanArray:
    if frames.is_logical(column):
        yes, no = ([bool(x) if x in (0, 1) else x for x in side] for side in (yes, no or []))
    if not no:
        levels = frames.as_answers(column).remove_unused_categories().categories
        found = values.positions(levels, yes)
        for answer in (answer for answer, place in zip(yes, found, strict=True) if place < 0):
            raise DataError(
                f"No row of {column.name!r} has the answer {answer!r}. "
                f"{suggestion(answer, levels)} "
                "If it is right, list the other answers under no."
            )
        codes = _codes(column)
        no = [level for i, level in enumerate(levels) if i not in found]
        if doubtful := [level for level in no if looks_unanswered(level) or level in codes]:
            raise DataError(
                f"Column {column.name!r} has {listing(doubtful)}, which would count as no. "
                "Declare that missing, or list every answer that means no under no."
            )
    rows = _sorted_into(column, [*yes, *no], "yes or no")
    return BooleanArray(rows < len(yes), rows < 0)


def _banded(column: pd.Series, breaks: list[float], levels: list[Answer] | None) -> pd.Categorical:
    """Bands that start at each break: [18, 45) and [45, 65) for 18, 45, 65."""
    if not frames.is_numeric(column):
        shown = listing(frames.as_answers(column).categories[::-1], 3)
        raise DataError(f"breaks needs numbers, but {column.name!r} has {shown}. Use values.")
    if codes := _codes(column):
        raise DataError(
            f"Column {column.name!r} holds {', '.join(codes)}, far from its other values. Declare "
            "codes for no answer missing. If the values are real, use compute with "
            "cut(as.numeric())."
        )
    edges = [-np.inf, *breaks, np.inf]
    if not all(low < high for low, high in pairwise(edges)):
        raise DataError("The breaks must be finite and rising.")
    shown_breaks = [answer_text(edge) for edge in breaks]
    inner = [f"{low} to under {high}" for low, high in pairwise(shown_breaks)]
    names = levels or [f"Under {shown_breaks[0]}", *inner, f"{shown_breaks[-1]} or more"]
    if len(names) != len(breaks) + 1:
        raise DataError(
            f"{len(breaks)} breaks make {len(breaks) + 1} bands, so give that many levels."
        )
    return pd.cut(
        frames.as_floats(column), edges, right=False, labels=list(map(answer_text, names))
    )


def derive(name: str, rule: Rule, data: pd.DataFrame) -> values.Value:
    """The variable's values, for any rule but one of tick boxes."""
    if rule.expression:
        value = (expression.condition if rule.when else expression.evaluate)(rule.expression, data)
        screening.screen_expression(rule.expression, data)
        return value
    column = Declared.of(rule.missing).blank(frames.column(data, rule.source or name))
    if rule.values:
        return _mapped(column, rule.values)
    if rule.yes:
        return _yes_or_no(column, rule.yes, rule.no)
    return _banded(column, rule.breaks, rule.levels) if rule.breaks else column.array


def in_order(column: pd.Series, levels: list[Answer]) -> pd.Categorical:
    names = [answer_text(level) for level in levels]
    return pd.Categorical.from_codes(_sorted_into(column, names, "levels"), names, ordered=True)


def reference_first(column: pd.Series, reference: Answer) -> pd.Categorical:
    """The column with its reference level first, where a model looks for it."""
    answers = frames.as_answers(column)
    present = answers.remove_unused_categories().categories
    [place] = values.positions(present, [reference])
    if place < 0:
        raise DataError(
            f"No row of {column.name!r} has the reference level {reference!r}. "
            f"{suggestion(reference, present)}"
        )
    if place == 0:
        return answers
    return answers.reorder_categories(
        [present[place], *answers.categories.drop(present[place])], False
    )
