"""The three kinds of column that an expression computes with, and conversions between them.

Numbers are float arrays with NaN for missing, logicals are nullable Boolean arrays, and
answers are categoricals with text levels. Constants are plain Python values.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.arrays import BooleanArray

from survey_stats.core import frames
from survey_stats.core.answers import NUMBER, answer_key, answer_text, yes_no
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, listing, suggestion

Value = Any


class Unsuitable(Exception):
    """A value does not suit an operation. The evaluator adds the place in the formula."""


@dataclass(frozen=True)
class Contrast:
    """A way to code a factor, named as patsy names it."""

    name: str = "Treatment"
    reference: object = None


@dataclass(frozen=True)
class Factor:
    """Answers that the formula explicitly calls categories."""

    answers: pd.Categorical
    contrast: str = "Treatment"


def from_column(values: pd.Series) -> Value:
    """A column of any dtype as numbers, logicals or answers."""
    if types.is_datetime64_any_dtype(values.dtype) or types.is_timedelta64_dtype(values.dtype):
        raise DataError(
            f"Column {values.name!r} holds dates or times. Turn it into a number or a category."
        )
    if frames.is_logical(values):
        return logical(frames.as_floats(values))
    if frames.is_numeric(values):
        return frames.as_floats(values)
    return frames.as_answers(values)


def is_text(value: Value) -> bool:
    return isinstance(value, pd.Categorical | Factor | str)


def answers(value: Value) -> pd.Categorical:
    if isinstance(value, Factor):
        return value.answers
    if isinstance(value, pd.Categorical):
        return value
    if isinstance(value, BooleanArray):
        codes = value.to_numpy(dtype=np.int8, na_value=-1)
        return pd.Categorical.from_codes(codes, pd.Index(["False", "True"], dtype=object))
    if np.ndim(value) != 1 or isinstance(value, list):
        raise Unsuitable("A single column is needed here.")
    return frames.as_answers(pd.Series(value))


def numbers(value: Value) -> Floats:
    if is_text(value):
        shown = [value] if isinstance(value, str) else answers(value).categories
        words = [level for level in shown if not NUMBER.fullmatch(level)] or shown
        raise Unsuitable(
            f"Numbers are needed here, but this is text, such as {listing(words, 3)}. Declare "
            "stray words missing, or turn the answers into numbers with ss.recode."
        )
    if isinstance(value, BooleanArray):
        return np.asarray(value.to_numpy(dtype=np.float64, na_value=np.nan))
    if isinstance(value, Contrast) or (isinstance(value, list) and any(map(is_text, value))):
        raise Unsuitable("Numbers are needed here.")
    return np.asarray(value, dtype=np.float64)


def vector(value: Value) -> Floats:
    """One column of numbers."""
    found = numbers(value)
    if found.ndim != 1 or isinstance(value, list):
        raise Unsuitable("A single column of numbers is needed here.")
    return found


def zero_one(value: Value) -> Floats | None:
    """1/0, True/False or Yes/No as floats; None for anything else."""
    if is_text(value):
        found = answers(value).remove_unused_categories()
        coded = yes_no(found.categories)
        return None if coded is None else frames.per_answer(found, coded)
    found = numbers(value)
    if np.ndim(found) == 1 and len(found) and 0 != found[0] != 1 and not np.isnan(found[0]):
        return None
    return found if np.all((found == 0) | (found == 1) | np.isnan(found)) else None


def logical(value: Value) -> BooleanArray:
    if isinstance(value, BooleanArray):
        return value
    coded = zero_one(value)
    if coded is None or coded.ndim != 1:
        raise Unsuitable("A yes/no column, or a comparison such as x > 0, is needed here.")
    return BooleanArray(coded == 1, np.isnan(coded))


def positions(levels: Iterable[object], wanted: Iterable[object]) -> list[int]:
    """Where each wanted answer stands among the levels, or -1. An exact spelling wins."""
    exact = {answer_text(level): i for i, level in enumerate(levels)}
    loose = {answer_key(text): i for text, i in exact.items()}
    return [exact.get(answer_text(x), loose.get(answer_key(x), -1)) for x in wanted]


def existing(levels: pd.Index, wanted: object) -> int:
    """Where an answer stands among the levels; a misspelling is refused."""
    [found] = positions(levels, [wanted])
    if found < 0:
        shown = answer_text(wanted)
        raise Unsuitable(f"No row has the answer {shown!r}. {suggestion(shown, levels)}")
    return found


def whole(value: Value, name: str, least: int, most: int) -> int:
    if not isinstance(value, int | float) or not least <= value <= most or value != int(value):
        raise Unsuitable(f"{name} must be a whole number from {least} to {most}.")
    return int(value)
