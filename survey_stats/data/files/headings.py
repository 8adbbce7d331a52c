"""Reasons to doubt that a table's first row is its names, and its second a respondent.

A doubt only ever makes the reader ask.
"""

import re
from collections.abc import Sequence
from itertools import zip_longest

from survey_stats.core.nonanswers import looks_unanswered
from survey_stats.data.files.exports import NAME, Cells
from survey_stats.data.numerals import NO_NUMBER

_YEAR = re.compile(r"\b(19|20)\d\d\b")
_FIGURE = re.compile(r"[-+]?[\d.,' ]*\d")


def _words_over_numbers(row: Cells, below: Sequence[Cells]) -> int:
    """In how many columns it alone is no number; none if it has a number or a non-answer."""
    filled = list(filter(None, row))
    if any(map(_FIGURE.fullmatch, filled)) or any(map(looks_unanswered, filled)):
        return 0
    count = 0
    for cell, column in zip(row, zip_longest(*below, fillvalue=""), strict=False):
        others = [x for x in column if x and x not in NO_NUMBER and not looks_unanswered(x)]
        worded = cell and cell not in NO_NUMBER and not re.search(r"(?<![\w.])\d", cell)
        if worded and others and all(map(_FIGURE.fullmatch, others)):
            count += 1
    return count


def _is_new(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether most of its cells never come again in their columns."""
    columns = zip(row, zip_longest(*below, fillvalue=""), strict=False)
    return sum(cell in column for cell, column in columns if cell) <= len(row) / 10


def are_questions(row: Cells, width: int) -> bool:
    """Whether a line above the names holds their questions, and not a title."""
    worded = len(row) >= width and all(" " in x and not _YEAR.search(x) for x in row)
    return sum(map(bool, row)) > 1 and (any("?" in x for x in row) or worded)


def may_be_names(row: Cells, above: Cells, below: Sequence[Cells]) -> bool:
    """Whether these may be the names, and the line above them only questions or a title."""
    filled = list(filter(None, row))
    named = len(set(filled)) == len(filled) > 0.9 * len(row) and all(map(NAME.fullmatch, filled))
    if not (named and sum(" " in x for x in above) > sum(map(bool, above)) / 2):
        return False
    return _words_over_numbers(row, below) > 0 or (len(below) >= 10 and _is_new(row, below))


def may_be_questions(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row under the names may describe the columns."""
    asked = sum(x.endswith("?") for x in row)
    over_numbers = _words_over_numbers(row, below)
    worded = sum(" " in cell for cell in row) > len(row) / 2
    return (asked > 1 and _is_new(row, below)) or (over_numbers + asked > 1 and worded)


def may_be_answers(row: Cells, below: Sequence[Cells], is_first: bool) -> bool:
    """Whether a supposed header may be a respondent, since its words come again.

    A ticked box may hold its column's name, so a file's first line must have a number too.
    """
    if all(map(_FIGURE.fullmatch, filter(None, row))):
        return True
    columns = zip(row, zip_longest(*below, fillvalue=""), strict=False)
    words = [(cell, column) for cell, column in columns if cell and not _FIGURE.fullmatch(cell)]
    has_number = any(map(_FIGURE.fullmatch, row))
    again = [cell in column for cell, column in words]
    if is_first:
        return len(below) > 4 and has_number and all(again)
    return has_number or sum(again) >= len(again) / 2
