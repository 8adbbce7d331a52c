"""The listed functions: all that a formula can call."""

import math
from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core import frames
from survey_stats.core.answers import NUMBER, answer_text
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import listing
from survey_stats.core.nonanswers import non_answers
from survey_stats.formula import bases, values
from survey_stats.formula.values import Contrast, Factor, Unsuitable, Value, numbers, vector

CONTRASTS = {name: Contrast(name) for name in ("Treatment", "Sum", "Helmert", "Poly", "Diff")}
CONTRASTS |= {f"contr.{name.lower()}": CONTRASTS[name] for name in list(CONTRASTS)[:4]}


def _combine(*items: Value) -> list[Value]:
    flat = []
    for item in items:
        flat += item if isinstance(item, list) else [item]
    if not all(isinstance(x, str | float | bool) for x in flat):
        raise Unsuitable("A list holds numbers or quoted answers, not columns.")
    return flat


def _factor(
    memory: bases.Memory,
    /,
    x: Value,
    levels: Value = None,
    labels: Value = None,
    ordered: Value = False,
) -> Factor:
    found = values.answers(x)
    if levels is None and not memory:
        levels = list(found.remove_unused_categories().categories)
    if not memory:
        given = values.in_own_words(found.categories, _combine(levels or []))
        memory["levels"] = list(map(answer_text, given))
    wanted = memory["levels"]
    found = found.remove_unused_categories()
    places = values.positions(wanted, found.categories)
    if left_out := [level for level, i in zip(found.categories, places, strict=True) if i < 0]:
        raise Unsuitable(
            f"The data hold {listing(left_out)}, but the levels are {listing(wanted)}. "
            "Recode those rows, or declare them missing."
        )
    names = wanted if labels is None else [answer_text(label) for label in _combine(labels)]
    if len(names) != len(wanted):
        raise Unsuitable(f"There are {len(wanted)} levels but {len(names)} labels.")
    distinct = pd.Index(list(dict.fromkeys(names)), dtype=object)
    codes = frames.per_answer(found, distinct.get_indexer([names[i] for i in places]), -1)
    return Factor(pd.Categorical.from_codes(codes, distinct, bool(ordered) or found.ordered))


def _relevel(memory: bases.Memory, /, x: Value, ref: Value) -> Factor:
    found = values.answers(x)
    if not memory:
        present = found.remove_unused_categories().categories
        # R reads a bare number as a position, where most people mean the code.
        is_position = isinstance(ref, float) and not values.has_codes(found)
        if is_position and values.positions(present, [ref])[0] != ref - 1:
            raise Unsuitable(f"Name the reference level in quotes: one of {listing(present)}.")
        memory["reference"] = present[values.existing(present, ref)]
    first = memory["reference"]
    levels = pd.Index([first, *found.categories.drop(first, "ignore")], dtype=object)
    return Factor(found.set_categories(levels, False))


def _categorical(
    memory: bases.Memory, /, data: Value, contrast: Value = None, levels: Value = None
) -> Factor:
    contrast = contrast or Contrast()
    if not isinstance(contrast, Contrast):
        raise Unsuitable(f"The contrast must be one of {listing(CONTRASTS)}, without quotes.")
    factor = _factor(memory.setdefault("factor", {}), data, levels)
    if contrast.reference is not None:
        factor = _relevel(memory.setdefault("relevel", {}), factor, answer_text(contrast.reference))
    return Factor(factor.answers, contrast.name)


def _cut(
    x: Value,
    breaks: Value,
    labels: Value = None,
    include_lowest: Value = False,
    right: Value = True,
) -> Factor:
    if values.is_text(x) and values.has_codes(values.answers(x)):
        x = _as_numeric(x)
    x = vector(x)
    edges = np.atleast_1d(numbers(breaks))
    if len(edges) < 3 or not np.all(np.diff(edges) > 0):
        raise Unsuitable("Give three or more rising breaks, as in c(18, 45, 65, Inf).")
    opening, closing = "(]" if right else "[)"
    names = [f"{opening}{low:g},{high:g}{closing}" for low, high in pairwise(edges)]
    codes = np.digitize(x, edges, right=bool(right)) - 1
    if include_lowest:
        band = 0 if right else len(names) - 1
        open_edge = edges[0] if right else edges[-1]
        codes[x == open_edge] = band
        names[band] = f"[{names[band][1:-1]}]"
    if labels is not None:
        given = [answer_text(label) for label in _combine(labels)]
        if len(set(given)) != len(given) or len(given) != len(names):
            raise Unsuitable(f"These breaks need {len(names)} different labels.")
        names = given
    outside = ((codes < 0) | (codes >= len(names))) & ~np.isnan(x)
    if outside.any():
        raise Unsuitable(
            f"{listing(map(answer_text, np.unique(x[outside])), 5)} fall outside the breaks. "
            "Widen them, or add include.lowest = TRUE."
        )
    codes[np.isnan(x)] = -1
    return Factor(frames.with_levels(codes, names, ordered=True))


def _as_numeric(x: Value) -> Floats:
    if values.is_text(x):
        found = values.answers(x).remove_unused_categories()
        if values.has_codes(found):
            if unanswered := non_answers(found, on_scale=True):
                raise Unsuitable(f"{listing(unanswered)} is no number. Declare that missing=.")
            return values.as_codes(found)
        if all(NUMBER.fullmatch(level) for level in found.categories):
            return frames.per_answer(found, found.categories.astype(float))
    return numbers(x)


def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    chosen = numbers(values.logical(test))
    if not (values.is_text(yes) or values.is_text(no)):
        return np.where(np.isnan(chosen), np.nan, np.where(chosen == 1, numbers(yes), numbers(no)))
    yes, no = (x if isinstance(x, str | float) else values.answers(x) for x in (yes, no))
    mixed = np.where(chosen == 1, np.asarray(yes, dtype=object), np.asarray(no, dtype=object))
    return Factor(frames.as_answers(pd.Series(mixed, dtype=object).mask(np.isnan(chosen))))


def _is_missing(x: Value) -> BooleanArray:
    column = x.answers if isinstance(x, Factor) else x
    return pd.array(np.asarray(pd.isna(column)), "boolean")


def _elementwise(operation: Callable[[Floats], Floats]) -> Callable[..., Floats]:
    return lambda x: operation(numbers(x))


def _across(operation: np.ufunc) -> Callable[..., Floats]:
    return lambda x, *others: reduce(operation, map(numbers, others), numbers(x))


def _remembered(statistic: Callable[[Floats], np.floating]) -> Callable[..., float]:
    """A summary of the fitted rows, which new data do not change."""

    def summary(memory: bases.Memory, /, x: Value, *, na_rm: Value = True) -> float:
        if not memory:
            memory["value"] = float(statistic(vector(x)))
        return float(memory["value"])

    return summary


PLAIN: dict[str, Callable[..., Value]] = {
    "I": lambda x: x,
    "c": _combine,
    "cut": _cut,
    "ifelse": _ifelse,
    "where": _ifelse,
    "is.na": _is_missing,
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "Treatment": lambda reference=None: Contrast("Treatment", reference),
    "log": lambda x, base=math.e: np.log(numbers(x)) / np.log(numbers(base)),
    "round": lambda x, digits=0: np.round(numbers(x), values.whole(digits, "digits", -15, 15)),
    "power": lambda x, exponent: numbers(x) ** numbers(exponent),
    "ceiling": _elementwise(np.ceil),
    **dict.fromkeys(["pmin", "minimum"], _across(np.minimum)),
    **dict.fromkeys(["pmax", "maximum"], _across(np.maximum)),
    **{
        name: _elementwise(getattr(np, name))
        for name in ("log2", "log10", "log1p", "exp", "sqrt", "square", "abs", "floor", "ceil")
    },
}
LEARNING: dict[str, Callable[..., Value]] = {
    "factor": _factor,
    "as.factor": _factor,
    "relevel": _relevel,
    "C": _categorical,
    "scale": bases.scale,
    "center": bases.center,
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
    "mean": _remembered(np.nanmean),
    "median": _remembered(np.nanmedian),
    "min": _remembered(np.nanmin),
    "max": _remembered(np.nanmax),
    "sd": _remembered(lambda x: np.nanstd(x, ddof=1)),
}
INSTEAD = {
    "offset": "An offset stands on its own: add it with +.",
    "cbind": "Give one row per respondent, with a yes/no outcome.",
    "interaction": "Write a:b.",
    "standardize": "Write scale(x).",
    "ordered": "Write factor(x, levels = c(...)).",
    **dict.fromkeys(["s", "cr", "rcs"], "For a smooth curve write ns(x, df = 4)."),
}
