"""Tick-all-that-apply questions: any of the boxes, or how many."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_key
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, listing, suggestion
from survey_stats.core.nonanswers import (
    looks_unanswered,
    worded_non_answers,
)
from survey_stats.core.provenance import Provenance
from survey_stats.data.missing import Answer, Declared
from survey_stats.data.rules import Rule

_ERASED = (
    "Answers in {!r} were made missing earlier, and now look like unticked boxes. Give missing= "
    "to this call of ss.recode instead."
)
_CODES = re.compile(r"\d+( ?, ?\d+)+")
_MARKS = ("checked", "ticked", "selected", "mentioned")
_TICKED = frozenset(["1", "yes", "y", "true", "x", "on", *_MARKS])
_NEGATED_MARKS = [f"not {mark}" for mark in _MARKS] + [f"un{mark}" for mark in _MARKS]
_UNTICKED = frozenset(["0", "no", "n", "false", "blank", "off", *_NEGATED_MARKS])


def _keys(answers: Iterable[Answer], *boxes: pd.Categorical) -> frozenset[str]:
    """With the labels of those that are codes."""
    declared = Declared.of(answers)
    return declared.keys | {answer_key(x) for box in boxes for x in declared.among(box.categories)}


def _unticked(
    rule: Rule, boxes: Collection[pd.Categorical], keys: dict[str, set[str]]
) -> frozenset[str]:
    """What an unticked box holds. Given ``ticked=1`` and boxes of 1 and 2, that is the 2."""
    if rule.unticked is not None:
        return _keys(rule.unticked, *boxes)
    if rule.ticked is not None:
        ticked = _keys(rule.ticked, *boxes)
        rest = set().union(*keys.values()) - ticked
        if len(rest) == 1 and any(held > rest for held in keys.values()):
            return _UNTICKED | {key for key in rest - _TICKED if not looks_unanswered(key)}
    return _UNTICKED


def _states(
    name: str,
    answers: pd.Categorical,
    *,
    rule: Rule,
    unticked: frozenset[str],
    unknown: frozenset[str],
) -> list[float]:
    """For each of a box's answers: 1 if ticked, 0 if not, NaN if declared missing."""
    keys = [answer_key(level) for level in answers.categories]
    others = {key for key in keys if key not in unticked | unknown}
    if rule.ticked is not None:
        ticked = _keys(rule.ticked, answers)
    else:
        # A ticked box may hold its option's own words, which "don't know" does quite properly.
        own_words = len(others) == 1 and (len(keys) > 1 or (answers.codes < 0).any())
        words = {key for key in others if name in rule.dont_know or not looks_unanswered(key)}
        ticked = _TICKED | (words if own_words else set())
    if others - ticked or (len(others) > 1 and rule.ticked is None):
        raise DataError(
            f"The box {name!r} holds {listing(answers.categories)}, so it is unclear what a tick "
            "is. Sort these into ticked=, unticked= and missing=. If a cell lists several "
            "ticks, give separator=."
        )
    states = dict.fromkeys(others, 1.0) | dict.fromkeys(unticked - ticked, 0.0)
    return [states.get(key, np.nan) for key in keys]


def _missing(rule: Rule, missing: dict[str, Declared], name: str) -> list[Answer]:
    declared = missing[name].answers if name in missing else ()
    return [*rule.missing, *declared]


def _separator(rule: Rule, data: pd.DataFrame) -> str | None:
    """Commas also come within answers, so unasked they part only codes."""
    if len(rule.boxes) > 1:
        return None
    cells = frames.as_answers(frames.column(data, rule.boxes[0])).remove_unused_categories()
    ticks = {answer_key(x) for x in cells.categories if not looks_unanswered(x)} - _UNTICKED
    if rule.separator or len(ticks) < 2:
        return rule.separator
    if any(";" in text for text in cells.categories):
        return ";"
    return "," if any(map(_CODES.fullmatch, cells.categories)) else None


def _listed_ticks(
    rule: Rule, separator: str, data: pd.DataFrame, missing: dict[str, Declared]
) -> list[Floats]:
    """The options, the "none" and the "don't know" of one column that lists each row's ticks."""
    [name] = rule.boxes
    cells = frames.as_answers(frames.column(data, name)).remove_unused_categories()
    lists = [list(filter(None, map(str.strip, x.split(separator)))) for x in cells.categories]
    given = {answer_key(option): option for own in lists for option in own}
    unknown = Declared.of([*rule.dont_know, *_missing(rule, missing, name)]).keys
    none = Declared.of(rule.none).keys
    options = given.keys() - none - unknown - Declared.of(rule.unticked or ()).keys
    if name in Provenance.of(data).blanked and not rule.none:
        raise DataError(_ERASED.format(name))
    if doubtful := worded_non_answers(given[key] for key in sorted(options)):
        raise DataError(
            f"{name!r} lists {listing(doubtful)}, which would count as an answer. Put it under "
            "dont_know= or missing=."
        )
    named = [*(rule.ticked or ()), *rule.none]
    if absent := [answer for answer in named if answer_key(answer) not in given]:
        raise DataError(
            f"No row of {name!r} lists {absent[0]!r}. {suggestion(absent[0], given.values())}"
        )
    counted = options & Declared.of(rule.ticked).keys if rule.ticked else options
    held = [set(map(answer_key, own)) for own in lists]
    # Whoever ticked only options that are not counted has answered, as if with "none".
    per_cell = (
        [len(own & counted) for own in held],
        [bool(own & none) or bool(own & options and not own & counted) for own in held],
        [bool(own & unknown) for own in held],
    )
    return [frames.per_answer(cells, np.array(x, dtype=float), 0.0)[None] for x in per_cell]


def _ticks(rule: Rule, data: pd.DataFrame, missing: dict[str, Declared]) -> dict[str, Floats]:
    """Each box as 1, 0 or NaN in each row."""
    boxes = {
        name: frames.as_answers(frames.column(data, name)).remove_unused_categories()
        for name in rule.all_boxes
    }
    unknown = {name: _keys(_missing(rule, missing, name), box) for name, box in boxes.items()}
    keys = {
        name: set(map(answer_key, box.categories)) - unknown[name] for name, box in boxes.items()
    }
    unticked = _unticked(rule, boxes.values(), keys)
    erased = Provenance.of(data).blanked
    ticks = {}
    for name, box in boxes.items():
        states = _states(name, box, rule=rule, unticked=unticked, unknown=unknown[name])
        # Where unticked boxes say so, an empty one was not asked. Otherwise empty means unticked.
        explicit = 0.0 in states and "" not in unticked
        if name in erased and not explicit and not (rule.none and name in rule.dont_know):
            raise DataError(_ERASED.format(name))
        ticks[name] = frames.per_answer(box, states, np.nan if explicit else 0.0)
    return ticks


def count_ticks(rule: Rule, data: pd.DataFrame, missing: dict[str, Declared]) -> tuple[Floats, int]:
    """Each row's any-of or count-of, and how many rows contradict themselves.

    The result is missing for "don't know", for a tick beside "none" or "don't know", for a box
    whose state could change it, and, where there is a "none" box, for a row with no tick at all.
    """
    if separator := _separator(rule, data):
        options, none, dont_know = _listed_ticks(rule, separator, data, missing)
    else:
        ticks = _ticks(rule, data, missing)
        options, none, dont_know = (
            np.array([ticks[name] for name in names]).reshape(len(names), len(data))
            for names in (rule.boxes, rule.none, rule.dont_know)
        )
    count = np.nansum(options, axis=0)
    said_none = (none == 1).any(axis=0)
    said_unsure = (dont_know == 1).any(axis=0)
    kinds_ticked = (count > 0).astype(int) + said_none + said_unsure
    contradictory = kinds_ticked > 1
    open_boxes = np.isnan(options).any(axis=0)
    zero_in_doubt = ~said_none if rule.none else open_boxes | np.isnan(dont_know).any(axis=0)
    ticks_in_doubt = open_boxes if rule.count_of else False
    unsettled = np.where(count == 0, zero_in_doubt, ticks_in_doubt)
    result = count if rule.count_of else np.minimum(count, 1)
    result = np.where(contradictory | said_unsure | unsettled, np.nan, result)
    return result, int(contradictory.sum())
