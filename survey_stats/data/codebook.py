"""What each column of a file holds, and what in it may need declaring missing."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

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
from survey_stats.designs.imputations import Imputations
from survey_stats.designs.survey import Data, rows_of
from survey_stats.display.cells import fixed
from survey_stats.display.result import FrameResult
from survey_stats.display.table import Row, Table
from survey_stats.formula import values

_MOST_SHOWN = 12
_MOST_LEVELS = 60
_TOP_CODES = (97, 98, 99, 997, 998, 999, 9998, 9999)


@dataclass(frozen=True)
class CodebookEntry:
    """What one column holds."""

    kind: str
    """One of number, yes/no, levels, ordered levels, text, date and empty."""
    _: KW_ONLY
    holds: tuple[str, ...] = ()
    likely_missing: tuple[str | int, ...] = ()
    doubts: tuple[str, ...] = ()
    usable: bool = True
    """Whether a model can take it, once its likely missing codes are declared."""
    has_rare: bool = False
    """Whether it has answers that are only counted."""


def _of_numbers(x: np.ndarray) -> CodebookEntry:
    codes = tuple(likely_missing_codes(x))
    rest = x[~np.isnan(x) & ~np.isin(x, codes)]
    if values.zero_one(rest) is not None:
        counts = tuple(f"{y} ({np.sum(rest == y):,})" for y in (0, 1))
        return CodebookEntry("yes/no", holds=counts, likely_missing=codes)
    is_top_code = np.isin(rest, _TOP_CODES)
    top = np.unique(rest[is_top_code])
    others = rest[~is_top_code]
    apart = [answer_text(code) for code in top if len(others) and code > others.max() + 3]
    doubts = (f"{listing(apart)} lies above the other values: is it real?",) if apart else ()
    low, high, mean = (
        answer_text(float(f"{y:.6g}")) for y in (rest.min(), rest.max(), round(rest.mean(), 2))
    )
    holds = (f"{low} to {high}, mean {mean}",)
    return CodebookEntry("number", holds=holds, likely_missing=codes, doubts=doubts)


def _nameable(counts: pd.Series) -> pd.Series:
    """What few people wrote may say who they are. A file's own labels are no one's words."""
    declared = np.array([isinstance(level, Label) for level in counts.index], dtype=bool)
    return counts[declared | (counts >= settings.min_cell)]


def _of_numerals(numbers: pd.Series, stray: pd.Series, blank: list[str]) -> CodebookEntry:
    """Both are counts by answer."""
    texts = pd.Series(numbers.index, dtype="str")
    named = _nameable(stray)
    doubts = []
    if len(named):
        doubts.append(f"{listing(named.index, 4)} is no number")
    if len(named) < len(stray):
        doubts.append(f"{stray.sum() - named.sum():,} rare answers are no number")
    if not numerals.are_numerals(texts, ".").all():
        return CodebookEntry(
            "text",
            holds=("numbers with commas",),
            likely_missing=tuple(blank),
            doubts=(*doubts, "is decimal=',' needed?"),
        )
    codes = likely_missing_codes(np.repeat(numerals.to_floats(texts, "."), numbers))
    return CodebookEntry(
        "number",
        holds=("numbers, held as text",),
        likely_missing=(*blank, *codes),
        doubts=tuple(doubts),
        usable=bool(blank) and stray.empty,
    )


def entry(column: pd.Series) -> CodebookEntry:
    if column.dtype.kind in "Mm":
        return CodebookEntry("date")
    if frames.is_missing(column).all():
        return CodebookEntry("empty")
    if frames.is_numeric(column):
        return _of_numbers(frames.as_floats(column))
    answers = frames.as_answers(column).remove_unused_categories()
    counts = answers.value_counts()
    texts = pd.Series(answers.categories, dtype="str")
    numeric = numerals.are_numerals(texts, ".,")
    mostly_numbers = numeric.mean() > 0.5 and not isinstance(column.dtype, pd.CategoricalDtype)
    unanswered = set(non_answers(answers))
    if mostly_numbers:
        unanswered.update(numerals.NO_NUMBER)
    named = _nameable(counts)
    words = answers.categories[~numeric] if mostly_numbers else answers.categories
    blank = [x for x in words if x in unanswered and (x in named or is_stock(x))]
    if mostly_numbers and not numerals.are_codes(texts[numeric]):
        return _of_numerals(counts[numeric], counts[~numeric].drop(blank, errors="ignore"), blank)
    if len(counts) > _MOST_LEVELS or named.sum() < counts.sum() / 2:
        holds = (f"{len(counts):,} different values",)
        return CodebookEntry("text", holds=holds, likely_missing=tuple(blank))
    shown = [f"{with_code(level)} ({count:,})" for level, count in named.iloc[:_MOST_SHOWN].items()]
    if len(named) > _MOST_SHOWN:
        shown.append(f"and {len(named) - _MOST_SHOWN} more")
    rare = len(counts) - len(named)
    if rare:
        shown.append(f"and {rare} that fewer than {settings.min_cell} gave")
    apart = [level for level in off_scale(answers) if level not in unanswered]
    doubts = (f"{listing(apart)} has a code far from the others",) if apart else ()
    if values.zero_one(answers.remove_categories(blank)) is not None:
        kind = "yes/no"
    else:
        kind = "ordered levels" if answers.ordered else "levels"
    return CodebookEntry(
        kind, holds=tuple(shown), likely_missing=tuple(blank), doubts=doubts, has_rare=rare > 0
    )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Codebook(FrameResult):
    """The result of `codebook`. ``tidy()`` has a row per ``variable``."""

    _rows: Sequence[Row]
    _size: str
    _notes: Sequence[str]

    def summary(self) -> Table:
        header = ("Variable", "Type", "Holds", "Missing")
        return self._laid_out(
            "Codebook", header, self._rows, facts=[self._size], notes=self._notes, stub=3
        )


def _holds(column: pd.Series, own: CodebookEntry, label: str, record: Provenance) -> list[str]:
    """The lines of a column's cell under "Holds"."""
    lines = [label] if label else []
    lines += own.holds
    if frames.is_numeric(column):
        value_labels = record.codes.get(column.name, {})
        lines += [with_code(Label(text, [code])) for code, text in value_labels.items()]
    lines += record.changes.get(column.name, ())
    if own.likely_missing:
        lines.append(f"! likely missing: {listing(own.likely_missing)}")
    lines += [f"! {doubt}" for doubt in own.doubts]
    return lines or [""]


def codebook(data: Data | Imputations) -> Codebook:
    """List each column's label, type, missing count and values, and likely codes for no answer.

    Parameters
    ----------
    data
        The survey, with a row for each respondent.

    Returns
    -------
    Codebook
        A table to print or ``save``. Its ``tidy()`` has a row for each column of the data, with
        ``variable``, ``label``, ``type``, ``missing``, ``values``, ``likely_missing`` and
        ``doubts``.

    Examples
    --------
    >>> codebook(pd.DataFrame({"trust": [1, 2, 5, 99]})).tidy()["likely_missing"][0]
    [99]
    """
    many = data if isinstance(data, Imputations) else None
    data = rows_of(data if many is None else many.incomplete)
    record = Provenance.of(data)
    rows = []
    found = []
    for name in data.columns:
        column = frames.column(data, name)
        own = entry(column)
        missing = int(frames.is_missing(column).sum())
        label = record.labels.get(name) or record.descriptions.get(name, "")
        first, *rest = _holds(column, own, label, record)
        rows.append(Row((name, own.kind, first, fixed(missing))))
        rows += [Row(("", "", line)) for line in rest]
        found.append(
            {
                "variable": name,
                "label": label,
                "type": own.kind,
                "missing": missing,
                "values": "; ".join(own.holds),
                "likely_missing": list(own.likely_missing),
                "doubts": "; ".join(own.doubts),
            }
        )
    columns = ["variable", "label", "type", "missing", "values", "likely_missing", "doubts"]
    tidy = pd.DataFrame(found, columns=columns)
    notes = [*record.notes, *record.layout]
    if many is not None:
        notes.append("These are the answers as given. Imputed values count as missing.")
    if any(tidy["likely_missing"]):
        notes.append("Declare a code for no answer with missing=.")
    return Codebook(
        caveats=record.caveats,
        _figures=tidy,
        _rows=rows,
        _size=f"{len(data):,} rows and {data.shape[1]:,} columns.",
        _notes=notes,
    )
