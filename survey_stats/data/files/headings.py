"""Telling a row of names, or of questions, from a respondent's row."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from survey_stats.core.answers import answer_key, looks_unanswered
from survey_stats.data.numerals import NO_NUMBER

Cells = Sequence[str]

_NAME = re.compile(r"[^\W\d][\w.]*")
_FIGURE = re.compile(r"[-+]?[\d.,' ]*\d")
SURVEYMONKEY = ("Response", "Open-Ended Response")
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


def are_questions(row: Cells, width: int) -> bool:
    """Whether a line above the names holds their questions, and not a title."""
    worded = len(row) >= width and all(
        " " in x and not re.search(r"\b(19|20)\d\d\b", x) for x in row
    )
    return sum(map(bool, row)) > 1 and (any("?" in x for x in row) or worded)


def are_names(row: Cells, above: Cells, below: Sequence[Cells]) -> bool:
    """Whether these are the names, and the line above them only their questions or a title."""
    filled, (among_numbers, among_answers) = list(filter(None, row)), _unlike_answers(row, below)
    named = len(set(filled)) == len(filled) > 0.9 * len(row) and all(map(_NAME.fullmatch, filled))
    titled = sum(" " in x for x in above) > len(above) / 2 and among_numbers > 1
    return named and (
        titled or (are_questions(above, len(row)) and among_numbers + among_answers > 0)
    )


def are_answers(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a supposed header is a respondent: it has numbers, and its words come again."""
    columns = zip(row, zip_longest(*below, fillvalue=""), strict=False)
    words = [(cell, column) for cell, column in columns if cell and not _FIGURE.fullmatch(cell)]
    return any(map(_FIGURE.fullmatch, row)) and all(cell in column for cell, column in words)


def labelling_rows(names: Cells, rows: Sequence[Cells]) -> int:
    """How many rows under the names describe the columns."""
    for i, row in enumerate(rows[:2]):
        if any(re.match(r"\{\W*ImportId", cell) for cell in row):
            return i + 1
    if not rows:
        return 0
    if _KNOWN_LABELS & {(a.lower(), b.lower()) for a, b in zip(names, rows[0], strict=False)}:
        return 1
    if SURVEYMONKEY[1] in rows[0] or (list(rows[0]).count(SURVEYMONKEY[0]) > 1):
        return 1
    among_numbers, among_answers = _unlike_answers(rows[0], rows[1:])
    asks = sum(cell.endswith("?") for cell in rows[0]) > 1
    worded = sum(" " in cell for cell in rows[0]) > len(names) / 2
    return int(
        (asks and among_numbers + among_answers > 1)
        or (worded and (among_numbers > 1 or among_answers > 2))
    )
