"""Codes with value labels: as levels that know their codes, or as a number with a few labels."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import NUMBER, Label, answer_text, code_of, is_bare
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import listing
from survey_stats.core.nonanswers import looks_unanswered, worded_non_answers
from survey_stats.data import numerals

Labels = Mapping[float, str]
_UNDO = "value_labels=False keeps the codes."


def _are_levels(codes: Sequence[float], labels: Labels) -> bool:
    """Not if the labels only mark a number's ends, or its codes for no answer."""
    worded = [i for i, code in enumerate(codes) if code in labels]
    if len(worded) == len(codes):
        return True
    if len(worded) < 2:
        return False
    unbroken = worded[-1] - worded[0] < len(worded)
    return len(worded) > 0.7 * len(codes) or (unbroken and len(worded) >= len(codes) / 2)


def _states_its_code(label: str, code: float) -> bool:
    """As "100 or more" does for 100."""
    return bool(re.search(rf"(?<!\d){abs(code):g}(?![\d.)])", label.replace(",", "")))


def _beyond_the_ends(codes: Sequence[float], labels: Labels) -> list[float]:
    """Labelled codes that are no amount, as 88 for "None" is not. An end lies near the rest."""
    unlabelled = [code for code in codes if code not in labels]
    low, high = min(unlabelled), max(unlabelled)
    above = sorted(code for code in codes if code > high)
    below = sorted((code for code in codes if code < low), reverse=True)
    found = []
    for edge, beyond in ((high, above), (low, below)):
        starts_with_an_end = bool(beyond) and abs(beyond[0] - edge) <= 2
        found += beyond[1:] if starts_with_an_end else beyond
    return [code for code in found if not _states_its_code(labels[code], code)]


def _non_answers(present: Sequence[float], labels: Labels) -> list[float]:
    """Only the labelled codes and their neighbours need be looked at."""
    if not any(looks_unanswered(labels[code]) for code in present if code in labels):
        return []
    labelled = [i for i, code in enumerate(present) if code in labels]
    near = {i + offset for i in labelled for offset in (-1, 0, 1)}
    codes = (code for i, code in enumerate(present) if i in near)
    levels = [Label(labels.get(code) or answer_text(code), [code]) for code in codes]
    return list(map(code_of, worded_non_answers(levels, on_scale=True)))


def with_code(level: str) -> str:
    """As "9 = Refused", unless the label begins with its code."""
    codes = ", ".join(map(answer_text, getattr(level, "codes", ())))
    shown = not codes or level == codes or level.startswith(f"{codes}. ")
    return level if shown else f"{codes} = {level}"


def relabelled(column: pd.Series, value_labels: Mapping[str, str]) -> pd.Series:
    """A labelled column with its codes again, after a format that keeps only its text."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    levels = []
    for text in map(answer_text, column.cat.categories):
        codes = [code for code, label in value_labels.items() if label == text] or [text]
        if not all(map(NUMBER.fullmatch, codes)):
            return column
        levels.append(Label(text, map(float, codes)))
    return column.cat.rename_categories(pd.Index(levels, dtype=object))


def as_levels(
    codes: pd.Series | Floats, labels: Mapping[float | str, str] | Labels, ordered: bool = False
) -> tuple[pd.Categorical, list[str]]:
    """Levels in the order of their codes, and a note on any label that several codes share."""
    rows, present = pd.factorize(codes, sort=True)
    texts = [labels.get(code) or answer_text(code) for code in present.tolist()]
    sharing: dict[str, list[float | str]] = {}
    for text, code in zip(texts, present.tolist(), strict=True):
        sharing.setdefault(text, []).append(code)
    notes = [
        f"The codes {', '.join(map(answer_text, own))} share a label, and are one level; {_UNDO}"
        for own in sharing.values()
        if len(own) > 1
    ]
    position = {text: i for i, text in enumerate(sharing)}
    places = np.array([*(position[text] for text in texts), -1])
    levels = (Label(text, own) for text, own in sharing.items())
    return frames.with_levels(places.take(rows), levels, ordered), notes


def labelled_column(
    codes: Floats, labels: Labels, ordered: bool
) -> tuple[np.ndarray | pd.Categorical, list[str]]:
    """Levels or numbers, and notes on what was merged or set aside."""
    distinct = np.unique(codes) if labels else codes[:0]
    present = distinct[~np.isnan(distinct)].tolist()
    if not labels.keys() & present:
        return numerals.tidy_numbers(codes), []
    unanswered = _non_answers(present, labels)
    answers = [code for code in present if code not in unanswered]
    if _are_levels(answers, labels):
        return as_levels(codes, labels, ordered)
    notes = []
    if unanswered:
        named = listing(with_code(Label(labels[code], [code])) for code in unanswered)
        notes.append(f"{named} is no number, and counts as missing; {_UNDO}")
        codes = np.where(np.isin(codes, unanswered), np.nan, codes)
    if _beyond_the_ends(answers, labels):
        # Among levels they are not lost, and a model names them instead of averaging.
        return as_levels(codes, labels, ordered)[0], notes
    return numerals.tidy_numbers(codes), notes


def as_amounts(answers: pd.Categorical) -> np.ndarray | pd.Categorical:
    """Numbers, if only codes that have since been declared missing made these levels."""
    levels = list(answers.categories)
    if sum(map(is_bare, levels)) <= len(levels) / 2 or any(len(x.codes) != 1 for x in levels):
        return answers
    codes = list(map(code_of, levels))
    labels = {code_of(x): x for x in levels if not is_bare(x)}
    if _beyond_the_ends(codes, labels):
        return answers
    return numerals.tidy_numbers(frames.per_answer(answers, codes))
