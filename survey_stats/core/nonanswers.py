"""The one rule for what is probably no answer, in words and in numbers.

It only finds them. Formulas and recodes refuse what it finds, and the codebook flags it.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from survey_stats.core.answers import NUMBER, Label, answer_key, code_of, is_bare
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.frames import per_answer

_PREFIX = re.compile(r"^(-?\d+ ?[-.:)=]? )?([(\[{]vol\.?[)\]}] )?(specified as )?")
_REMARK = re.compile(r" ?[/,;:({\[].*| (or|-) .*")
_UNCERTAIN = re.compile(
    r"(i )?(don'?t|do not|can'?t|cannot) (know|say|recall|remember|choose)( enough.*)?|dk"
)
_WITHHELD = re.compile(
    r"(i'?d? |i would |would )?(prefer|rather) not( to)?( (say|answer|respond|state|disclose).*)?"
    r"|refus(ed|al)|(refuse|decline)[ds]? to (answer|say|respond|state).*|no (answer|response)"
    r"|does not apply|(valid|legitimate) skip|skipped on web|n/?a|iap|niu|inapplicable"
    r"|not (asked|applicable|stated|answered|ascertained|provided|reported|in universe)"
    r"|-([7-9]|[789]{2,})|9+[6-9]"
)
_EITHER = {
    re.compile(wording): re.compile(scale)
    for wording, scale in {
        r"declined?": r"improv|increas|grew|grown|rose|risen|same|stable|unchanged|accepted",
        r"(i'?m |i am )?(not |un)sure": r"\bsure\b",
        r"unknown": r"\bknown\b",
        r"refuse": r"accept",
        r"no opinion": r"\bopinion",
        r"missing|skip(ped)?": r"present|attended",
    }.items()
}
"""Wordings that are real answers where another answer has these words, as Declined has Improved."""

_CODES = {6, 7, 8, 9, 77, 88, 777, 888, 7777, 8888, 77777, 88888}
_CODES |= {10**digits - less for digits in range(2, 13) for less in range(1, 6)}
_MOST_POINTS = 12
"""A scale has no more points than this."""


def _wordings(answer: object) -> tuple[str, str]:
    """Without a code in front, and also without what follows a comma, slash or bracket."""
    whole = _PREFIX.sub("", answer_key(answer))
    return whole, _REMARK.sub("", whole)


def _says(pattern: re.Pattern[str], answer: object) -> bool:
    return any(map(pattern.fullmatch, _wordings(answer)))


def looks_unanswered(answer: object) -> bool:
    """Whether these words, taken alone, are a usual way of recording that there was no answer."""
    return any(_says(pattern, answer) for pattern in (_WITHHELD, _UNCERTAIN, *_EITHER))


def is_stock(answer: str) -> bool:
    """Whether a non-answer has nothing of a respondent's own, as "Refused, ask my son" has."""
    parts = re.split(r" ?/ ?", _wordings(answer)[0])
    plain = all(len(part.split()) <= 5 and not _REMARK.search(part) for part in parts)
    return len(answer) <= 4 or (plain and all(map(looks_unanswered, parts)))


def _anchors_a_scale(level: str, others: Sequence[str]) -> bool:
    """Whether it is one of the two worded ends of a run of bare numbers."""
    bare = [code_of(x) for x in others if is_bare(x)]
    return any(abs(code_of(level) - code) == 1 for code in bare) and len(bare) < len(others)


def _is_answer(level: str, others: Sequence[str], between: bool) -> bool:
    """Whether a level that is worded like a non-answer is a real answer among these others."""
    if _says(_WITHHELD, level):
        return isinstance(level, Label) and bool(NUMBER.fullmatch(level))
    if between:
        return True
    if _says(_UNCERTAIN, level):
        return False
    words = " ".join(map(answer_key, others))
    fits = any(_says(wording, level) and scale.search(words) for wording, scale in _EITHER.items())
    return fits or _anchors_a_scale(level, others)


def worded_non_answers(levels: Iterable[str], on_scale: bool = False) -> list[str]:
    """The levels whose words say that they are no answer.

    If the levels are in the order of a scale, "Not sure" between two answers is its midpoint.

    >>> worded_non_answers(["Agree", "Not sure", "Disagree", "Refused"], on_scale=True)
    ['Refused']
    >>> worded_non_answers(["Declined", "Improved"]), worded_non_answers(["Declined", "Yes"])
    ([], ['Declined'])
    """
    levels = list(levels)
    places = [i for i, level in enumerate(levels) if not looks_unanswered(level)]
    answers = [levels[i] for i in places]
    answered = set(places)
    found = []
    for i, level in enumerate(levels):
        if i in answered:
            continue
        between = on_scale and bool(places) and places[0] < i < places[-1]
        if not _is_answer(level, answers, between):
            found.append(level)
    return found


def _detached(answers: pd.Categorical) -> list[str]:
    """The levels of a labelled column whose codes would be flagged among numbers."""
    codes = list(map(code_of, answers.categories))
    if np.isnan(codes).all():
        return []
    flagged = likely_missing_codes(per_answer(answers, codes))
    return [level for level in answers.categories if code_of(level) in flagged]


def _is_bipolar(codes: Floats) -> bool:
    """Whether the negative codes are one side of a scale, as those of −2 to 2 are."""
    negative = codes[codes < 0]
    unbroken = -1 in negative and -negative.min() == len(negative)
    if unbroken and len(negative) >= codes.max() / 2:
        return True
    return len(codes) > 1 and np.array_equal(codes, -codes[::-1])


def non_answers(answers: pd.Categorical, on_scale: bool = False) -> list[str]:
    """The answers that are none: by their words, by a negative code, or by a usual bare code."""
    levels = list(answers.remove_unused_categories().categories)
    found = {*worded_non_answers(levels, on_scale), *filter(is_bare, _detached(answers))}
    numerals = {x: float(x) for x in levels if NUMBER.fullmatch(x) and not isinstance(x, Label)}
    if len(numerals) > len(levels) / 2:  # Numbers that are held as text are judged as numbers.
        values = [numerals.get(x, np.nan) for x in answers.categories]
        flagged = likely_missing_codes(per_answer(answers, values))
        found = (found - numerals.keys()) | {x for x in numerals if numerals[x] in flagged}
    codes = np.array([code_of(level) for level in levels if level not in found])
    if not _is_bipolar(codes):
        found |= {level for level in levels if code_of(level) < 0 and not is_bare(level)}
    return [level for level in levels if level in found]


def off_scale(answers: pd.Categorical) -> list[str]:
    """The non-answers, and the answers whose codes stand apart, as 95 for "Other" does."""
    return list(dict.fromkeys([*non_answers(answers, on_scale=True), *_detached(answers)]))


def _stands_apart(codes: Floats, repeats: int, rest: Floats, counts: Ints) -> bool:
    """Whether codes above the other values are unlike the tail of a distribution."""
    code = codes[0]
    top = rest[-1]
    gap = code - top
    spacing = np.diff(rest[-6:]).max(initial=0)
    if code > 9 and code > 3 * max(np.abs(rest).max(), 1):
        return True
    if code > 99_000 and gap > 1:
        return True
    # A scale stops abruptly, where a count thins out. Nor does a tail end in a heap.
    abrupt = counts[-1] >= min(10, counts.max() / 3)
    heaped = repeats >= max(3, 2 * counts[-1])
    if len(rest) > _MOST_POINTS or (rest % 1).any() or top > _MOST_POINTS:
        return bool(gap > max(2, 2 * spacing) and (heaped or abrupt) and repeats >= 5)
    weekdays = rest[0] == 0 and codes[-1] <= 7 and top > 1
    detached = gap > 2 * spacing or (spacing == 1 and gap == 2)
    lone = len(rest) == 1 and top > 1
    return bool(detached and (abrupt or heaped) and codes[-1] > 6 and not (weekdays or lone))


def _high_codes(distinct: Floats, counts: Ints) -> Floats:
    first = len(distinct)
    while first > 1 and distinct[first - 1] in _CODES:
        first -= 1
    for k in range(first, len(distinct)):
        if _stands_apart(distinct[k:], counts[k:].sum(), distinct[:k], counts[:k]):
            return distinct[k:]
    return distinct[:0]


def _is_low_code(value: float) -> bool:
    return -value in _CODES or value in range(-5, 0)


def _low_codes(distinct: Floats, counts: Ints) -> Floats:
    below = distinct < 0
    negative = distinct[below]
    rest = distinct[~below]
    nothing = negative[:0]
    if not (len(rest) and len(negative)):
        return nothing
    if all(map(_is_low_code, negative)):
        run = negative[negative == np.arange(-len(negative), 0)]  # −1, −2, … without a gap
        whole = not (rest % 1).any()
        rows = counts[below].sum()
        bipolar = rest[0] == 1 and -rest[-1] in run
        if rest[0] >= 1 and len(rest) > 1 and not bipolar:
            return negative if rows > 1 or whole else nothing
        if len(run) == 0:
            lone = rows == 1 and negative[0] > -10 and not whole
            return nothing if lone else negative
        if whole and ((len(run) == 1 and 3 <= rest[-1] <= 20) or rest[-1] in (10, 100)):
            return negative if len(run) <= 3 else nothing
    # The values do go below zero, so a code must stand apart from those too.
    codes = -_high_codes(-distinct[::-1], counts[::-1])[::-1]
    others = distinct[len(codes) :]
    symmetric = others[0] == -others[-1]
    if symmetric or counts[: len(codes)].sum() >= 3:
        return codes
    return codes[codes < -9]


def likely_missing_codes(x: Floats) -> list[int]:
    """Values such as 9, 98 or -9 that are usual codes, and stand apart from the others.

    >>> likely_missing_codes(np.array([1, 2, 3, 5, 99, -9.0]))
    [-9, 99]
    >>> likely_missing_codes(np.array([18, 45, 71, 99.0]))
    []
    """
    if not len(x):
        return []
    if np.fmax.reduce(x) not in _CODES and not _is_low_code(np.fmin.reduce(x)):
        return []
    distinct, counts = np.unique(x[np.isfinite(x)], return_counts=True)
    # Low codes would make the other values seem to spread further than they do.
    low = _low_codes(distinct, counts)
    high = _high_codes(distinct[len(low) :], counts[len(low) :])
    kept = len(distinct) - len(high)
    low = _low_codes(distinct[:kept], counts[:kept])
    return [int(code) for code in (*low, *high)]
