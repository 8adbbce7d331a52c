"""Turning raw answers into model variables, and keeping count of the rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core import frames
from survey_stats.core.answers import answer_key, answer_text
from survey_stats.core.errors import DataError, SurveyStatsError, closest, listing, suggestion
from survey_stats.core.provenance import Provenance
from survey_stats.data import boxes
from survey_stats.data.missing import Answer, Declared, Missing, by_column
from survey_stats.data.rules import Rule, Rules, read_rules
from survey_stats.formula import expression, screening, values
from survey_stats.formula.syntax import Node, parse

_NO_ANSWER = re.compile(
    r"(i )?(don'?t|do not) know.*|refus.*|(i )?prefer not.*|(not |un)sure|no (answer|response)"
    r"|not (asked|applicable)|declined?.*|skipped|missing|unknown|dk|n/?a|-[0-9]+|9+[6-9]"
)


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


def _mapped(column: pd.Series, mapping: Mapping[Answer, Answer]) -> values.Value:
    rows, targets = _sorted_into(column, list(mapping), "values"), list(mapping.values())
    if not any(isinstance(target, str) for target in targets):
        return np.array([*targets, np.nan], dtype=np.float64)[rows]
    codes, levels = pd.factorize(np.array([answer_text(target) for target in targets], object))
    return pd.Categorical.from_codes(np.append(codes, -1)[rows], levels, ordered=True)


def _yes_or_no(column: pd.Series, yes: list[Answer], no: list[Answer] | None) -> BooleanArray:
    if no is None:
        levels = frames.as_answers(column).remove_unused_categories().categories
        found = values.positions(levels, yes)
        for answer in (answer for answer, place in zip(yes, found, strict=True) if place < 0):
            raise DataError(
                f"No row of {column.name!r} has the answer {answer!r}. "
                f"{suggestion(answer, levels)} "
                "If it is right, list the other answers under no."
            )
        no = [level for i, level in enumerate(levels) if i not in found]
        if doubtful := [level for level in no if _NO_ANSWER.fullmatch(answer_key(level))]:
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


def _check_codes(text: str, data: pd.DataFrame) -> None:
    node = parse(text)
    names = expression.columns_in([node], available=list(data.columns))
    screening.screen_codes(
        node, {name: values.from_column(frames.column(data, name)) for name in names}
    )


def _derived(name: str, rule: Rule, data: pd.DataFrame) -> values.Value:
    if rule.expression:
        _check_codes(rule.expression, data)
        return (expression.condition if rule.when else expression.evaluate)(rule.expression, data)
    column = Declared.of(rule.missing).blank(frames.column(data, rule.source or name))
    if rule.values:
        return _mapped(column, rule.values)
    if rule.yes:
        return _yes_or_no(column, rule.yes, rule.no)
    if rule.breaks:
        screening.screen_codes(
            Node("name", str(column.name)), {str(column.name): values.from_column(column)}
        )
        return _banded(column, rule.breaks, rule.levels)
    return column.array


def _arranged(column: pd.Series, rule: Rule) -> pd.Series | pd.Categorical:
    """The column with its levels in order and its reference first, where a model looks for it."""
    if rule.levels is None and rule.reference is None:
        return column
    answers = frames.as_answers(column)
    if rule.levels is not None:
        names = [answer_text(level) for level in rule.levels]
        answers = pd.Categorical.from_codes(_sorted_into(column, names, "levels"), names, True)
    if rule.reference is not None:
        present = answers.remove_unused_categories().categories
        [place] = values.positions(present, [rule.reference])
        if place < 0:
            raise DataError(
                f"No row has the reference level {rule.reference!r}. "
                f"{suggestion(rule.reference, present)}"
            )
        if place:
            order = [present[place], *answers.categories.drop(present[place])]
            answers = answers.reorder_categories(order, ordered=False)
    return answers


def _store(value: values.Value, data: pd.DataFrame, name: str) -> pd.Series:
    column = pd.Series(value, data.index, name=name)
    return column.astype("Int8") if isinstance(value, BooleanArray) else column


def recode(
    data: pd.DataFrame,
    variables: Rules | None = None,
    *,
    missing: Missing = (),
    keep: str | Sequence[str] | Mapping[str, str] = (),
) -> pd.DataFrame:
    """Derive variables and filter rows. The frame that is passed in is not changed.

    Parameters
    ----------
    variables
        A rule for each variable, applied in order. A rule's keys are ``from``, ``label``,
        ``missing``, ``levels``, ``reference``, and one way of deriving it: ``values``, ``yes``,
        ``breaks``, ``when``, ``compute``, ``any_of`` or ``count_of``.
    missing
        Answers that mean no answer: a list for every column, or a dict of lists by column.
    keep
        Conditions that rows must meet, applied last. A dict names each for the sample flow.

    Examples
    --------
    >>> raw = pd.DataFrame({"kit": ["Full", "None", "Refused"], "age": ["18-24", "65+", "65+"]})
    >>> rules = {"ready": {"from": "kit", "yes": ["Full"]}, "age": {"values": {"18-24": 21, "65+": 74}}}
    >>> recode(raw, rules, missing=["Refused"])[["ready", "age"]].to_dict("list")
    {'ready': [1, 0, None], 'age': [21.0, 74.0, 74.0]}
    """
    frames.check_frame(data)
    rules, record = read_rules(variables or {}), Provenance.of(data)
    declared = by_column(missing, list(data.columns))
    raw, result = data.copy(), data.copy()
    for name, answers in declared.items():
        result[name] = answers.blank(frames.column(data, name))
    blanked = [name for name in declared if result[name].count() < data[name].count()]

    problems: dict[str, str] = {}
    for name, rule in rules.items():
        try:
            if problems.keys() & rule.sources(name):
                problems[name] = ""
                continue
            if rule.boxes:
                value, contradictory = boxes.count_ticks(rule, raw, declared)
                value = pd.array(value, dtype="Int16")
                if contradictory:
                    note = f"{contradictory:,} rows ticked boxes that contradict each other"
                    record = record.noting(f"{rule.label or name}: {note}, and count as missing.")
            else:
                value = _derived(name, rule, result)
            raw[name] = result[name] = _arranged(_store(value, result, name), rule)
        except SurveyStatsError as problem:
            problems[name] = f"Variable {name!r}: {problem}"
    if problems:
        raise DataError("\n".join(filter(None, problems.values())))

    labels = {name: rule.label for name, rule in rules.items() if rule.label}
    record = replace(record, labels=record.labels | labels, blanked=(*record.blanked, *blanked))
    conditions = [keep] if isinstance(keep, str) else keep
    for name in conditions:
        text = conditions[name] if isinstance(conditions, Mapping) else name
        meets = expression.condition(text, result)
        if unknown := int(meets.isna().sum()):
            record = record.after(f"Unknown whether: {name}", len(result) - unknown)
        result = result[meets.to_numpy(dtype=bool, na_value=False)]
        record = record.after(f"Keep: {name}", len(result))
        if result.empty:
            raise DataError(f"No row meets the condition {text!r}.")
    return record.attach(result.copy())
