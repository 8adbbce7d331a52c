"""Telling a row of names, or of questions, from a respondent's row."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from survey_stats.core.answers import answer_key, looks_unanswered
from survey_stats.data.numerals import NO_NUMBER

Cells = Sequence[str]

_NAME = re.compile(r"[^\W\d][\w.]*")
_FIGURE = re.compile(r"[-+]?[\d.,' ]*\d")
_KNOWN_LABELS = {
    ("startdate", "start date"),
    ("responseid", "response id"),
    ("v1", "responseid"),
    ("geo_id", "geography"),
    ("geo_id", "id"),
}
"""A name and the text under it, in Qualtrics's exports and in data.census.gov's."""


def _unlike_answers(row: Cells, below: Sequence[Cells]) -> tuple[int, int]:
    """In how many columns it alone is no number, and alone has its answer; none if it fits in."""
    filled, among_numbers, among_answers = list(filter(None, row)), 0, 0
    if any(map(_FIGURE.fullmatch, filled)) or len(set(filled)) < 0.75 * len(filled):
        return 0, 0
    for cell, column in zip(row, zip_longest(*below, fillvalue=""), strict=False):
        others = [x for x in column if x and x not in NO_NUMBER and not looks_unanswered(x)]
        if not (cell and others):
            continue
        if looks_unanswered(cell) or answer_key(cell) in map(answer_key, others):
            return 0, 0
        among_numbers += all(map(_FIGURE.fullmatch, others)) and not re.search(
            r"(?<![\w.])\d", cell
        )
        among_answers += len(others) >= 10 and len(set(others)) <= len(others) / 2
    return among_numbers, among_answers


def are_questions(row: Cells) -> bool:
    """Whether a line above the names holds their questions, and not a title."""
    filled = list(filter(None, row))
    return len(filled) > 1 and (any("?" in x for x in filled) or all(" " in x for x in row))


def are_names(row: Cells, above: Cells, below: Sequence[Cells]) -> bool:
    """Whether these are the names, and the line above them only their questions."""
    filled = list(filter(None, row))
    named = len(set(filled)) == len(filled) > 0.9 * len(row) and all(map(_NAME.fullmatch, filled))
    return named and are_questions(above) and max(_unlike_answers(row, below)) > 0


def labelling_rows(names: Cells, rows: Sequence[Cells]) -> int:
    """How many rows under the names describe the columns."""
    for i, row in enumerate(rows[:2]):
        if any(re.match(r"\{\W*ImportId", cell) for cell in row):
            return i + 1
    if not rows:
        return 0
    if _KNOWN_LABELS & {(a.lower(), b.lower()) for a, b in zip(names, rows[0], strict=False)}:
        return 1
    among_numbers, among_answers = _unlike_answers(rows[0], rows[1:])
    asks = sum(cell.endswith("?") for cell in rows[0]) > 1
    worded = sum(" " in cell for cell in rows[0]) > len(names) / 2
    return int((asks and among_numbers + among_answers > 1) or (worded and among_numbers > 1))
