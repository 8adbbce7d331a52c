"""When two values count as the same answer, whatever their type, case or spacing."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"(-?)0*(\d+)(\.0*)?", re.ASCII)
_UNANSWERED = re.compile(
    r"(-?\d+ ?[-.:)=]? )?(\(vol\.?\) )?"
    r"((i )?(don'?t|do not|can'?t|cannot) (know|say|recall|remember|choose).*"
    r"|(i'?d? )?(prefer|rather) not.*|refus.*|declin.*|(not |un)sure|no (answer|response|opinion)"
    r"|does not apply|(valid |legitimate )?skip(ped( on web)?)?|missing|unknown|dk( "
    r"?/.*)?|n/?a|iap|niu"
    r"|inapplicable.*|not (asked|applicable|stated|answered|ascertained|provided|in universe))"
    r"|-([7-9]|[789]{2,})|9+[6-9]"
)
_PUNCTUATION = str.maketrans("’‘“”–—−", "''\"\"---")
_YES_NO = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}


def answer_text(value: object) -> str:
    """How a value is written as a level: 2, 2.0 and "2" are all "2"."""
    if isinstance(value, str):
        return " ".join(unicodedata.normalize("NFC", value).split())
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, Real) and math.isfinite(value) and value == math.floor(value):
        return str(math.floor(value))
    return str(value)


def answer_key(value: object) -> str:
    """The form in which answers are compared.

    >>> answer_key(" Don’t  KNOW"), answer_key("01001") == answer_key(1001.0)
    ("don't know", True)
    """
    return _key_of_text(value if isinstance(value, str) else answer_text(value))


@lru_cache(2**17)
def _key_of_text(value: str) -> str:
    text = unicodedata.normalize("NFKC", answer_text(value)).translate(_PUNCTUATION).casefold()
    text = text.removesuffix(".") or text
    whole = _WHOLE.fullmatch(text)
    return whole[1] + whole[2] if whole else text


def looks_unanswered(answer: object) -> bool:
    """Whether this is one of the usual ways of recording that there was no answer."""
    return bool(_UNANSWERED.fullmatch(answer_key(answer)))


def is_total(answer: object) -> bool:
    return bool(re.fullmatch(r"(grand )?totals?\b.*|all", answer_key(answer)))


def yes_no(answers: Iterable[object]) -> list[float] | None:
    """1 for each Yes, True or 1 and 0 for each No, False or 0; None if there is anything else."""
    keys = [answer_key(answer) for answer in answers]
    return [_YES_NO[key] for key in keys] if all(key in _YES_NO for key in keys) else None


def listed(items: Any) -> list[Any]:
    """Several values, or one, as a list."""
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
