"""What each column of a file holds, and what in it may need declaring missing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import Label, answer_text
from survey_stats.core.errors import listing
from survey_stats.core.nonanswers import (
    is_stock,
    likely_missing_codes,
    non_answers,
    off_scale,
)
from survey_stats.core.provenance import Provenance
from survey_stats.core.settings import settings
from survey_stats.data import numerals
from survey_stats.data.labels import with_code
from survey_stats.display.cells import fixed
from survey_stats.display.table import Figures, Row, Table
from survey_stats.formula import values

_MOST_SHOWN, _MOST_LEVELS = 12, 60
_TOP_CODES = (97, 98, 99, 997, 998, 999, 9998, 9999)


@dataclass(frozen=True)
class Entry:
    kind: str
    """One of number, yes/no, levels, ordered levels, text, date and empty."""
    holds: tuple[str, ...] = ()
    likely_missing: tuple[str | int, ...] = ()
    doubts: tuple[str, ...] = ()
    usable: bool = True
    """Whether a model can take it, once its likely missing codes are declared."""
    has_rare: bool = False
    """Whether it has answers that are only counted."""


def _of_numbers(x: np.ndarray) -> Entry:
    codes = likely_missing_codes(x)
    rest = x[~np.isnan(x) & ~np.isin(x, codes)]
    if values.zero_one(rest) is not None:
        return Entry("yes/no", tuple(f"{y} ({np.sum(rest == y):,})" for y in (0, 1)), tuple(codes))
    top, others = np.unique(rest[np.isin(rest, _TOP_CODES)]), rest[~np.isin(rest, _TOP_CODES)]
    apart = [answer_text(code) for code in top if len(others) and code > others.max() + 3]
    doubts = (f"{listing(apart)} lies above the other values: is it real?",) * bool(apart)
    low, high, mean = (
        answer_text(float(f"{y:.6g}")) for y in (rest.min(), rest.max(), round(rest.mean(), 2))
    )
    return Entry("number", (f"{low} to {high}, mean {mean}",), tuple(codes), doubts)


def _nameable(counts: pd.Series) -> pd.Series:
    """What few people wrote may say who they are. A file's own labels are no one's words."""
    declared = np.array([isinstance(level, Label) for level in counts.index], dtype=bool)
    return counts[declared | (counts >= settings.min_cell)]


def _of_numerals(numbers: pd.Series, stray: pd.Series, blank: list[str]) -> Entry:
    """Both are counts by answer."""
    texts, named = pd.Series(numbers.index, dtype="str"), _nameable(stray)
    doubts: tuple[str, ...] = (f"{listing(named.index, 4)} is no number",) if len(named) else ()
    if len(named) < len(stray):
        doubts += (f"{stray.sum() - named.sum():,} rare answers are no number",)
    if not numerals.are_numerals(texts, ".").all():
        return Entry(
            "text", ("numbers with commas",), tuple(blank), (*doubts, "is decimal=',' needed?")
        )
    codes = likely_missing_codes(np.repeat(numerals.to_floats(texts, "."), numbers))
    return Entry(
        "number", ("numbers, held as text",), (*blank, *codes), doubts, bool(blank) and stray.empty
    )


def entry(column: pd.Series) -> Entry:
    if column.dtype.kind in "Mm":
        return Entry("date")
    if frames.is_missing(column).all():
        return Entry("empty")
    if frames.is_numeric(column):
        return _of_numbers(frames.as_floats(column))
    answers = frames.as_answers(column).remove_unused_categories()
    counts, texts = answers.value_counts(), pd.Series(answers.categories, dtype="str")
    numeric = numerals.are_numerals(texts, ".") | numerals.are_numerals(texts, ",")
    mostly_numbers = numeric.mean() > 0.5 and not isinstance(column.dtype, pd.CategoricalDtype)
    unanswered = {*non_answers(answers), *(numerals.NO_NUMBER if mostly_numbers else ())}
    named = _nameable(counts)
    blank = [
        x
        for x, is_number in zip(answers.categories, numeric, strict=True)
        if x in unanswered and not (is_number and mostly_numbers) and (x in named or is_stock(x))
    ]
    if mostly_numbers and not numerals.are_codes(texts[numeric]):
        return _of_numerals(counts[numeric], counts[~numeric].drop(blank, errors="ignore"), blank)
    if len(counts) > _MOST_LEVELS or named.sum() < counts.sum() / 2:
        return Entry("text", (f"{len(counts):,} different values",), tuple(blank))
    shown = [f"{with_code(level)} ({count:,})" for level, count in named.iloc[:_MOST_SHOWN].items()]
    if len(named) > _MOST_SHOWN:
        shown.append(f"and {len(named) - _MOST_SHOWN} more")
    if rare := len(counts) - len(named):
        shown.append(f"and {rare} that fewer than {settings.min_cell} gave")
    apart = [level for level in off_scale(answers) if level not in unanswered]
    doubts = (f"{listing(apart)} has a code far from the others",) if apart else ()
    if values.zero_one(answers.remove_categories(blank)) is not None:
        kind = "yes/no"
    else:
        kind = "ordered levels" if answers.ordered else "levels"
    return Entry(kind, tuple(shown), tuple(blank), doubts, has_rare=rare > 0)


def codebook(data: pd.DataFrame) -> Figures:
    """Each column's label, type, missing count and values, with likely codes for no answer.

    Examples
    --------
    >>> codebook(pd.DataFrame({"trust": [1, 2, 5, 99]})).tidy()["likely_missing"][0]
    [99]
    """
    data = frames.as_frame(data)
    record, rows, found = Provenance.of(data), [], []
    for name in data.columns:
        column = frames.column(data, name)
        own, missing = entry(column), int(frames.is_missing(column).sum())
        label = record.labels.get(name) or record.descriptions.get(name, "")
        value_labels = record.codes.get(name, {}) if frames.is_numeric(column) else {}
        flags = [f"likely missing: {listing(own.likely_missing)}"] * bool(own.likely_missing)
        lines = [
            *filter(None, [label]),
            *own.holds,
            *(with_code(Label(x, [code])) for code, x in value_labels.items()),
            *record.changes.get(name, ()),
            *(f"! {x}" for x in (*flags, *own.doubts)),
        ]
        first, *rest = lines or [""]
        rows += [Row((name, own.kind, first, fixed(missing))), *(Row(("", "", x)) for x in rest)]
        found.append(
            (
                name,
                label,
                own.kind,
                missing,
                "; ".join(own.holds),
                list(own.likely_missing),
                "; ".join(own.doubts),
            )
        )
    columns = ["variable", "label", "type", "missing", "values", "likely_missing", "doubts"]
    facts = (*record.caveats, f"{len(data):,} rows and {data.shape[1]:,} columns.")
    notes = (
        *record.notes,
        *record.layout,
        *["Declare a code for no answer with missing=."] * any(x[5] for x in found),
    )
    table = Table(
        "Codebook", ("Variable", "Type", "Holds", "Missing"), tuple(rows), facts, notes, stub=3
    )
    return Figures(table, record.marked(pd.DataFrame(found, columns=columns)))
