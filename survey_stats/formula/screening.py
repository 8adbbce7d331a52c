"""Columns that would give a wrong model if taken at face value."""

import re
from collections.abc import Iterable, Mapping
from types import EllipsisType

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core import frames
from survey_stats.core.answers import NUMBER
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import DataError, listing
from survey_stats.formula.expression import columns_in, condition
from survey_stats.formula.syntax import Node, parse
from survey_stats.formula.values import Value, from_column

_HIGH_CODES = [nines - less for nines in (99, 999, 9999, 99999, 999999) for less in range(5)]
_HIGH_CODES += [7, 8, 9, 77, 88, 777, 888, 7777, 8888]
_LOW_CODES = [-code for code in _HIGH_CODES]
_NUMBER_LIKE = re.compile(r"[-+−$€£ ]*\d[\d.,' ]*[%$€£ ]*")
_MOST_NUMERAL_LEVELS = 20
_TAKEN_AS_GIVEN = ("as.numeric", "factor", "as.factor", "C", "relevel", "is.na")


def likely_missing_codes(x: Floats) -> list[int]:
    """Values such as 98, 99 or -9 that stand far from a column of small whole numbers.

    >>> likely_missing_codes(np.array([1, 2, 3, 5, 99, -9.0]))
    [-9, 99]
    >>> likely_missing_codes(np.array([18, 45, 71, 99.0]))
    []
    """
    if np.fmax.reduce(x) not in _HIGH_CODES and np.fmin.reduce(x) not in (-1, *_LOW_CODES):
        return []
    distinct = np.unique(x[~np.isnan(x)])
    ordinary = distinct[~np.isin(distinct, [*_HIGH_CODES, *_LOW_CODES]) & (distinct != -1)]
    if len(ordinary) == 0:
        return []
    high = np.isin(distinct, _HIGH_CODES) & (distinct > 3 * max(np.abs(ordinary).max(), 1))
    low = np.isin(distinct, _LOW_CODES) & (distinct < 2 * min(ordinary[0], 0))
    gap_at_zero = len(ordinary) > 1 and ordinary[0] >= 1 and np.all(ordinary % 1 == 0)
    return [int(code) for code in distinct[high | low | ((distinct == -1) & gap_at_zero)]]


def screen_codes(node: Node, columns: Mapping[str, Value], rows: Mask | EllipsisType = ...) -> None:
    """Refuse to do arithmetic, in these rows, on what look like undeclared missing codes."""
    x = columns.get(node.value) if node.kind == "name" else None
    if (
        isinstance(x, np.ndarray)
        and (codes := likely_missing_codes(x))
        and np.isin(x[rows], codes).any()
    ):
        rest = x[~np.isin(x, codes)]
        raise DataError(
            f"Column {node.value!r} holds {', '.join(map(str, codes))} in "
            f"{len(x) - len(rest):,} rows, while its other values run from "
            f"{np.nanmin(rest):g} to {np.nanmax(rest):g}. If these are "
            f"codes for no answer, declare them: missing={codes} in ss.read or ss.recode. "
            f"If they are real values, write as.numeric({node.text}) in its place."
        )
    as_given = node.kind == "call" and node.value in _TAKEN_AS_GIVEN
    for arg in node.args:
        if not (as_given and arg.kind == "name"):
            screen_codes(arg, columns, rows)


def screen_expression(text: str, data: pd.DataFrame, rows: Mask | EllipsisType = ...) -> None:
    node = parse(text)
    screen_codes(
        node, {name: from_column(frames.column(data, name)) for name in columns_in([node])}, rows
    )


def screened_filter(text: str, data: pd.DataFrame) -> BooleanArray:
    """A row filter. It may drop rows that hold a missing code, but not keep them on its account."""
    meets = condition(text, data)
    screen_expression(text, data, meets.to_numpy(dtype=bool, na_value=False))
    return meets


def screen_text(name: str, answers: pd.Categorical) -> None:
    """Refuse to turn a column of numbers that was read as text into a factor."""
    levels: Iterable[str] = answers.categories
    numeric = np.array([bool(_NUMBER_LIKE.fullmatch(x) or NUMBER.fullmatch(x)) for x in levels])
    if numeric.sum() <= len(numeric) / 2:
        return
    if not numeric.all():
        raise DataError(
            f"Column {name!r} is mostly numbers, but also holds "
            f"{listing(answers.categories[~numeric], 5)}. Declare those missing or recode them. "
            f"If the values are categories, write factor({name})."
        )
    if len(numeric) > _MOST_NUMERAL_LEVELS or not all(x.isdigit() for x in levels):
        raise DataError(
            f"Column {name!r} holds numbers stored as text, such as {listing(levels, 3)}. Write "
            f"as.numeric({name}) for a quantity or factor({name}) for categories. Decimal commas "
            "need decimal=',' in ss.read; signs such as $ and % need recoding. A row of units "
            "under the names has this effect too."
        )
