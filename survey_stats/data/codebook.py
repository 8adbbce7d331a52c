"""What each column of a file holds, and what in it may need declaring missing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_text, looks_unanswered
from survey_stats.core.errors import listing
from survey_stats.core.provenance import Provenance
from survey_stats.data import numerals
from survey_stats.display.cells import fixed
from survey_stats.display.table import Figures, Row, Table
from survey_stats.formula import screening, values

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


def _of_numbers(x: np.ndarray) -> Entry:
    codes = screening.likely_missing_codes(x)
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


def _of_numerals(texts: pd.Series, stray: list[str], blank: list[str]) -> Entry:
    doubts = (f"{listing(stray, 4)} is no number",) * bool(stray)
    if not numerals.are_numerals(texts, ".").all():
        return Entry(
            "text", ("numbers with commas",), tuple(blank), (*doubts, "is decimal=',' needed?")
        )
    codes = screening.likely_missing_codes(numerals.to_floats(texts, "."))
    return Entry(
        "number", ("numbers, held as text",), (*blank, *codes), doubts, bool(blank) and not stray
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
    blank = [
        x
        for x in texts[~numeric]
        if looks_unanswered(x) or (mostly_numbers and x in numerals.NO_NUMBER)
    ]
    if mostly_numbers and not numerals.are_codes(texts[numeric]):
        return _of_numerals(texts[numeric], [x for x in texts[~numeric] if x not in blank], blank)
    blank += [x for x in texts[numeric] if looks_unanswered(x) and not mostly_numbers]
    # Free text and IDs may name people, so they are counted and not shown.
    if len(counts) > _MOST_LEVELS or (len(counts) > _MOST_SHOWN and counts.median() < 2):
        return Entry("text", (f"{len(counts):,} different values",), tuple(blank))
    shown = [f"{level} ({count:,})" for level, count in counts.iloc[:_MOST_SHOWN].items()]
    shown += [f"and {len(counts) - _MOST_SHOWN} more"] * (len(counts) > _MOST_SHOWN)
    is_yes_no = values.zero_one(answers.remove_categories(blank)) is not None
    return Entry(
        "yes/no" if is_yes_no else "ordered " * answers.ordered + "levels",
        tuple(shown),
        tuple(blank),
    )


def codebook(data: pd.DataFrame) -> Figures:
    """Each column's label, type, missing count and values, with likely codes for no answer.

    Examples
    --------
    >>> codebook(pd.DataFrame({"trust": [1, 2, 5, 99]})).tidy()["likely_missing"][0]
    [99]
    """
    frames.check_frame(data)
    record, rows, found = Provenance.of(data), [], []
    for name in data.columns:
        column = frames.column(data, name)
        own, missing = entry(column), int(frames.is_missing(column).sum())
        label = record.labels.get(name) or record.descriptions.get(name, "")
        flags = [f"likely missing: {listing(own.likely_missing)}"] * bool(own.likely_missing)
        lines = [
            *filter(None, [label]),
            *own.holds,
            *(f"{code} = {x}" for code, x in record.codes.get(name, {}).items()),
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
        *["Declare a code for no answer with missing=."] * any(x[5] for x in found),
    )
    table = Table(
        "Codebook", ("Variable", "Type", "Holds", "Missing"), tuple(rows), facts, notes, stub=3
    )
    return Figures(table, record.marked(pd.DataFrame(found, columns=columns)))
