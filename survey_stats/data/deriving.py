"""Deriving one variable by its rule. No answer is dropped or moved unless the rule says so."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core import frames
from survey_stats.core.answers import Label, answer_text
from survey_stats.core.errors import DataError, closest, listing, suggestion
from survey_stats.core.nonanswers import likely_missing_codes, non_answers
from survey_stats.core.provenance import Provenance
from survey_stats.data import labels
from survey_stats.data.missing import Answer, Declared
from survey_stats.data.rules import Rule
from survey_stats.formula import expression, screening, values


def _sorted_into(column: pd.Series, listed: Sequence[Answer], key: str) -> np.ndarray:
    """Each row's place in a list that must account for every answer; -1 where missing."""
    answers = frames.as_answers(column, as_spelt=True).remove_unused_categories()
    named = values.in_own_words(answers.categories, listed)
    if twice := [x for i, x in enumerate(named) if isinstance(x, Label) and x in named[:i]]:
        raise DataError(f"{listing(twice)} is listed twice in {key}, by its code and its label.")
    texts = [str(answer_text(answer)) for answer in named]
    places = np.array(values.positions(texts, answers.categories), dtype=int)
    left_out = answers.categories[places < 0]
    if len(left_out):
        unused = [x for i, x in enumerate(listed) if i not in places]
        near = closest(left_out[0], unused)
        hint = f" Is {near[0]!r} a misspelling?" if near else ""
        raise DataError(
            f"Column {column.name!r} has {listing(left_out)}, which {key} does not list.{hint} "
            f"Add each to {key} or to missing."
        )
    return frames.per_answer(answers, places, -1)


def _kept_apart(levels: Iterable[str]) -> list[str]:
    """Levels that the user spelt differently are different, however alike."""
    levels = list(levels)
    alike = {text for own in frames.alike(levels) for text in own}
    return [Label(text) if text in alike else text for text in levels]


def _codes(column: pd.Series) -> list[str]:
    if not frames.is_numeric(column):
        return []
    return [str(code) for code in likely_missing_codes(frames.as_floats(column))]


def _mapped(column: pd.Series, mapping: Mapping[Answer, Answer | None]) -> values.Value:
    rows = _sorted_into(column, list(mapping), "values")
    targets = list(mapping.values())
    if not any(isinstance(target, str) for target in targets):
        return np.array([*targets, np.nan], dtype=np.float64)[rows]
    texts = pd.Series(targets, dtype=object).map(answer_text, na_action="ignore")
    codes, levels = texts.factorize()
    return frames.with_levels(np.append(codes, -1)[rows], _kept_apart(levels))


def _as_logicals(answers: list[Answer]) -> list[Answer]:
    return [bool(x) if x in (0, 1) else x for x in answers]


def _yes_or_no(column: pd.Series, yes: list[Answer], no: list[Answer] | None) -> BooleanArray:
    if frames.is_logical(column):
        yes = _as_logicals(yes)
        no = _as_logicals(no or [])
    if not no:
        answers = frames.as_answers(column).remove_unused_categories()
        levels = answers.categories
        found = values.positions(levels, yes)
        if -1 in found:
            absent = yes[found.index(-1)]
            raise DataError(
                f"No row of {column.name!r} has the answer {absent!r}. "
                f"{suggestion(absent, levels)} "
                "If it is right, list the other answers under no."
            )
        unanswered = {*_codes(column), *non_answers(answers)}
        no = [level for i, level in enumerate(levels) if i not in found]
        if doubtful := [level for level in no if level in unanswered]:
            raise DataError(
                f"Column {column.name!r} has {listing(doubtful)}, which would count as no. "
                "Declare that missing, or list every answer that means no under no."
            )
    rows = _sorted_into(column, [*yes, *no], "yes or no")
    return BooleanArray(rows < len(yes), rows < 0)


def _banded(column: pd.Series, breaks: list[float], levels: list[Answer] | None) -> pd.Categorical:
    """Bands that start at each break: [18, 45) and [45, 65) for 18, 45, 65."""
    if not frames.is_numeric(column):
        answers = frames.as_answers(column)
        if values.has_codes(answers):
            screening.screen_scale(str(column.name), answers)
            column = pd.Series(values.as_codes(answers), name=column.name)
    if not frames.is_numeric(column):
        shown = listing(frames.as_answers(column).categories[::-1], 3)
        raise DataError(f"breaks needs numbers, but {column.name!r} has {shown}. Use values.")
    if codes := _codes(column):
        raise DataError(
            f"Column {column.name!r} holds {', '.join(codes)}, far from its other values. "
            "Declare codes for no answer missing. "
            "If the values are real, use compute with cut(as.numeric())."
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


def _value_labels(column: pd.Series, data: pd.DataFrame) -> Mapping[str, str]:
    return Provenance.of(data).codes.get(str(column.name), {}) if frames.is_numeric(column) else {}


def without(missing: Sequence[Answer], data: pd.DataFrame, name: str) -> pd.Series:
    """A column without some answers."""
    column = frames.column(data, name)
    if not missing:
        return column
    return Declared.of(missing).coded(_value_labels(column, data)).blank(column)


def with_labels(column: pd.Series, data: pd.DataFrame, listed: Sequence[Answer]) -> pd.Series:
    """A number as levels, if it has labels and a rule may name one."""
    if any(isinstance(x, str) for x in listed) and (known := _value_labels(column, data)):
        by_code = {float(code): text for code, text in known.items()}
        levels, _ = labels.as_levels(frames.as_floats(column), by_code)
        return pd.Series(levels, column.index, name=column.name)
    return column


def derive(name: str, rule: Rule, data: pd.DataFrame) -> values.Value:
    """The variable's values, for any rule but one of tick boxes."""
    if rule.expression:
        compute = expression.condition if rule.when else expression.evaluate
        value = compute(rule.expression, data)
        screening.screen_expression(rule.expression, data)
        return value
    column = without(rule.missing, data, rule.source or name)
    if rule.values or rule.yes or (rule.levels and not rule.way):
        column = with_labels(column, data, rule.listed)
    if rule.values:
        return _mapped(column, rule.values)
    if rule.yes:
        return _yes_or_no(column, rule.yes, rule.no)
    if rule.breaks:
        return _banded(column, rule.breaks, rule.levels)
    return column.array


def in_order(column: pd.Series, levels: list[Answer]) -> pd.Categorical:
    named = values.in_own_words(frames.as_answers(column).categories, levels)
    rows = _sorted_into(column, levels, "levels")
    return frames.with_levels(rows, _kept_apart(map(answer_text, named)), ordered=True)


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
    levels = pd.Index([present[place], *answers.categories.drop(present[place])], dtype=object)
    return answers.reorder_categories(levels, ordered=False)
