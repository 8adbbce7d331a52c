"""What a summary says of spellings that are taken for one answer, or could be misread."""

import pandas as pd

from survey_stats.core import frames
from survey_stats.core.errors import listing
from survey_stats.core.settings import settings
from survey_stats.data.numerals import NO_NUMBER


def _counts(column: pd.Series) -> pd.Series:
    if frames.is_numeric(column) or frames.is_logical(column) or column.dtype.kind in "Mm":
        return pd.Series(dtype=int)
    return frames.as_answers(column, as_spelt=True).remove_unused_categories().value_counts()


def _merging(counts: pd.Series) -> list[str]:
    merged = frames.alike(counts.index)
    if not merged:
        return []
    common = [own for own in merged if counts[own].sum() >= settings.min_cell]
    example = f", such as {listing(common[0], 3)}," if common else ""
    return [
        f"Spellings that differ only in case or punctuation{example} are one answer. To keep "
        "them apart, list each under levels= or values= in ss.recode."
    ]


def merging_notes(column: pd.Series) -> list[str]:
    return _merging(_counts(column))


def spelling_notes(column: pd.Series) -> list[str]:
    counts = _counts(column)
    notes = _merging(counts)
    if words := [text for text in NO_NUMBER if text in counts.index]:
        notes.append(f"{listing(words)} is taken as an answer; missing={words} sets it aside.")
    return notes
