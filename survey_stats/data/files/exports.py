"""Exports whose headings are known by their own signatures."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

Cells = Sequence[str]

_TAG = re.compile(r"#[a-z]\w*( ?\+[a-z]\w*)*", re.IGNORECASE | re.ASCII)
NAME = re.compile(r"[^\W\d][\w.]*")
_OPEN_ENDED = "Open-Ended Response"
_ONLY_ITEM = ("", "Response", _OPEN_ENDED)


@dataclass(frozen=True)
class Headings:
    source: str
    lines: int
    """How many lines they take, from the first that was looked at."""
    names: Cells
    questions: Cells = ()


def _pairs(first: Cells, second: Cells) -> set[tuple[str, str]]:
    return {(a.casefold(), b.casefold()) for a, b in zip(first, second, strict=False)}


def _has_import_ids(row: Cells) -> bool:
    return any(re.match(r"\{\W*ImportId", cell) for cell in row)


def _qualtrics(first: Cells, second: Cells, third: Cells) -> Headings | None:
    """Names, questions, and since 2017 a row of ``{"ImportId": …}``."""
    known = {("startdate", "start date"), ("responseid", "response id"), ("v1", "responseid")}
    if _has_import_ids(second):
        return Headings("Qualtrics", 2, first)
    if _has_import_ids(third):
        return Headings("Qualtrics", 3, first, second)
    if known & _pairs(first, second):
        return Headings("Qualtrics", 2, first, second)
    return None


def _surveymonkey(first: Cells, second: Cells, third: Cells) -> Headings | None:
    """A question heads only the first of its columns, and the row below has each one's item."""
    start = [re.sub(r"[\W_]", "", cell.casefold()) for cell in first[:2]]
    signed = start == ["respondentid", "collectorid"] or _OPEN_ENDED in second
    if not (signed and second and not second[0]):
        return None
    names = []
    question = ""
    for own, item in zip_longest(first, second, fillvalue=""):
        question = own or question
        names.append(own if item in _ONLY_ITEM else f"{question} - {item}")
    return Headings("SurveyMonkey", 2, names)


def _kobo(first: Cells, second: Cells, third: Cells) -> Headings | None:
    """A row of Humanitarian Exchange Language tags, such as ``#age``, under the names."""
    tags = list(filter(None, second))
    signed = len(tags) > 1 or not {"_id", "_uuid"}.isdisjoint(first)
    if signed and tags and all(map(_TAG.fullmatch, tags)) and not any(map(_TAG.fullmatch, third)):
        return Headings("KoboToolbox", 2, first)
    return None


def _census(first: Cells, second: Cells, third: Cells) -> Headings | None:
    if {("geo_id", "geography"), ("geo_id", "id")} & _pairs(first, second):
        return Headings("data.census.gov", 2, first, second)
    return None


def _geocorr(first: Cells, second: Cells, third: Cells) -> Headings | None:
    if any(name == "afact" and "alloc" in text for name, text in _pairs(first, second)):
        return Headings("Geocorr", 2, first, second)
    return None


def _fema(first: Cells, second: Cells, third: Cells) -> Headings | None:
    """The National Household Survey has its questions above its names."""
    if first[0].startswith("Instructions for Using Data"):
        return Headings("FEMA", 1, first)
    own = [name for name in second if name.startswith("dis_") or name == "hazard_weight"]
    if own and all(map(NAME.fullmatch, filter(None, second))) and any(" " in x for x in first):
        return Headings("FEMA", 2, second, first)
    return None


def _one_row(first: Cells, second: Cells, third: Cells) -> Headings | None:
    """These have one row of headings, so the next is a respondent whatever it holds."""
    if first[0] == "Timestamp" and any(first[1:]):
        return Headings("Google Forms", 1, first)
    if first[0] in ("record_id", "Record ID") or "Complete?" in first:
        return Headings("REDCap", 1, first)
    return None


_EXPORTS: list[Callable[[Cells, Cells, Cells], Headings | None]] = [
    _qualtrics,
    _surveymonkey,
    _kobo,
    _census,
    _geocorr,
    _fema,
    _one_row,
]


def recognise(rows: Sequence[Cells]) -> Headings | None:
    """The headings that start at the first of these rows, if they are an export's."""
    first, second, third = (*rows[:3], (), ())[:3]
    for export in _EXPORTS:
        if found := export(first, second, third):
            return found
    return None
