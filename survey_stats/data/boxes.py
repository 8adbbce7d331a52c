"""Tick-all-that-apply questions: any of the boxes, or how many."""

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_key, looks_unanswered
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.data.missing import Declared
from survey_stats.data.rules import Rule

_MARKS = ("checked", "ticked", "selected", "mentioned")
_TICKED = frozenset(["1", "yes", "y", "true", "x", "on", *_MARKS])
_UNTICKED = frozenset(
    [
        "0",
        "no",
        "n",
        "false",
        "blank",
        "off",
        *(no + mark for no in ("not ", "un") for mark in _MARKS),
    ]
)


def _unticked(rule: Rule, keys: dict[str, set[str]]) -> frozenset[str]:
    """What an unticked box holds. Given ``ticked=1`` and boxes of 1 and 2, that is the 2."""
    if rule.unticked is not None:
        return Declared.of(rule.unticked).keys
    if rule.ticked is not None:
        ticked = Declared.of(rule.ticked).keys
        rest = set().union(*keys.values()) - ticked
        if len(rest) == 1 and any(held > rest for held in keys.values()):
            return _UNTICKED | {key for key in rest - _TICKED if not looks_unanswered(key)}
    return _UNTICKED


def _states(
    name: str,
    answers: pd.Categorical,
    rule: Rule,
    unticked: frozenset[str],
    unknown: frozenset[str],
) -> list[float]:
    """For each of a box's answers: 1 if ticked, 0 if not, NaN if declared missing."""
    keys = [answer_key(level) for level in answers.categories]
    others = {key for key in keys if key not in unticked | unknown}
    if rule.ticked is not None:
        ticked = Declared.of(rule.ticked).keys
    else:
        # A ticked box may hold its option's own words, which "don't know" does quite properly.
        own_words = len(others) == 1 and (len(keys) > 1 or (answers.codes < 0).any())
        words = {key for key in others if name in rule.dont_know or not looks_unanswered(key)}
        ticked = _TICKED | (words if own_words else set())
    if others - ticked or (len(others) > 1 and rule.ticked is None):
        raise DataError(
            f"The box {name!r} holds {listing(answers.categories)}, so it is unclear what a tick "
            "is. Sort these into ticked=, unticked= and missing=."
        )
    return [0.0 if key in unticked - ticked else 1.0 if key in others else np.nan for key in keys]


def _ticks(rule: Rule, data: pd.DataFrame, missing: dict[str, Declared]) -> dict[str, Floats]:
    """Each box as 1, 0 or NaN in each row."""
    boxes = {
        name: frames.as_answers(frames.column(data, name)).remove_unused_categories()
        for name in rule.all_boxes
    }
    own = Declared.of(rule.missing)
    unknown = {name: own.keys | missing.get(name, own).keys for name in boxes}
    keys = {
        name: set(map(answer_key, box.categories)) - unknown[name] for name, box in boxes.items()
    }
    unticked, erased, ticks = _unticked(rule, keys), Provenance.of(data).blanked, {}
    for name, box in boxes.items():
        states = _states(name, box, rule, unticked, unknown[name])
        # Where unticked boxes say so, an empty one was not asked. Otherwise empty means unticked.
        explicit = 0.0 in states and "" not in unticked
        if name in erased and not explicit and not (rule.none and name in rule.dont_know):
            raise DataError(
                f"Answers in {name!r} were made missing earlier, and now look like unticked "
                "boxes. Give missing= to this call of ss.recode instead."
            )
        ticks[name] = frames.per_answer(box, states, np.nan if explicit else 0.0)
    return ticks


def count_ticks(rule: Rule, data: pd.DataFrame, missing: dict[str, Declared]) -> tuple[Floats, int]:
    """Each row's any-of or count-of, and how many rows contradict themselves.

    The result is missing for "don't know", for a tick beside "none" or "don't know", for a box
    whose state could change it, and, where there is a "none" box, for a row with no tick at all.
    """
    ticks = _ticks(rule, data, missing)
    options, none, dont_know = (
        np.array([ticks[name] for name in names]).reshape(len(names), len(data))
        for names in (rule.boxes, rule.none, rule.dont_know)
    )
    count = np.nansum(options, axis=0)
    said_none, said_unsure = (none == 1).any(axis=0), (dont_know == 1).any(axis=0)
    contradictory = (count > 0).astype(int) + said_none + said_unsure > 1
    open_boxes = np.isnan(options).any(axis=0)
    no_zero = ~said_none if rule.none else open_boxes | np.isnan(dont_know).any(axis=0)
    unsettled = np.where(count == 0, no_zero, open_boxes & bool(rule.count_of))
    result = count if rule.count_of else np.minimum(count, 1)
    return np.where(contradictory | said_unsure | unsettled, np.nan, result), int(
        contradictory.sum()
    )
