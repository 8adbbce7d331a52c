"""Tick-all-that-apply questions: any of the boxes, or how many."""

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_key
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.data.missing import Declared
from survey_stats.data.rules import Rule

_UNTICKED = Declared.of(
    [
        "0",
        "no",
        "n",
        "false",
        "blank",
        "off",
        "unchecked",
        "unticked",
        "not selected",
        "not mentioned",
    ]
)
_TICKED = Declared.of(
    ["1", "yes", "y", "true", "x", "on", "checked", "ticked", "selected", "mentioned"]
)


def _states(name: str, answers: pd.Categorical, rule: Rule, missing: Declared) -> list[float]:
    """For each of a box's answers: 1 if ticked, 0 if not, NaN if declared missing."""
    keys = [answer_key(level) for level in answers.categories]
    unticked = (_UNTICKED if rule.unticked is None else Declared.of(rule.unticked)).keys
    # A "don't know" box often holds its own words, which elsewhere mean no answer.
    unknown = frozenset() if name in rule.dont_know else missing.keys - unticked
    others = [key for key in keys if key not in unticked | unknown]
    if rule.ticked is not None:
        ticked = Declared.of(rule.ticked).keys
        if (
            rule.unticked is None
            and len(rest := set(others) - ticked) == 1
            and not unticked & {*keys}
        ):
            unticked = frozenset(rest) - _TICKED.keys
    else:
        ticked = frozenset(others if len(others) == 1 else ())
        if name in rule.dont_know and len(others) > 1:
            ticked = frozenset(others) & (missing.keys | _TICKED.keys)
    if not set(others) <= ticked | unticked:
        raise DataError(
            f"The box {name!r} holds {listing(answers.categories)}, so it is unclear what a tick "
            "is. Sort these into ticked=, unticked= and missing=."
        )
    return [1.0 if key in ticked else np.nan if key in unknown else 0.0 for key in keys]


def count_ticks(rule: Rule, data: pd.DataFrame, missing: dict[str, Declared]) -> tuple[Floats, int]:
    """Each row's any-of or count-of, and how many rows contradict themselves.

    The result is missing for "don't know", for a tick beside "none" or "don't know", for a box
    whose state could change it, and, where there is a "none" box, for a row with no tick at all.
    """
    boxes = {
        name: frames.as_answers(frames.column(data, name)).remove_unused_categories()
        for name in rule.all_boxes
    }
    own = Declared.of(rule.missing).keys
    states = {
        name: _states(name, answers, rule, Declared(own | missing.get(name, Declared(own)).keys))
        for name, answers in boxes.items()
    }
    # Where unticked boxes say so, an empty one was not asked. Otherwise empty means unticked.
    explicit = any(0.0 in state for state in states.values()) and "" not in (rule.unticked or [])
    erased = [name for name in rule.all_boxes if name in Provenance.of(data).blanked]
    if erased and not explicit and not (rule.none and set(erased) <= set(rule.dont_know)):
        raise DataError(
            f"Reading made answers in {listing(erased)} missing, and they now look like unticked "
            "boxes. Give missing= to ss.recode instead of ss.read."
        )
    empty = np.nan if explicit else 0.0

    def table(names: list[str]) -> Floats:
        columns = [frames.per_answer(boxes[name], states[name], empty) for name in names]
        return np.array(columns, dtype=np.float64).reshape(len(names), len(data))

    options, none, dont_know = table(rule.boxes), table(rule.none), table(rule.dont_know)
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
