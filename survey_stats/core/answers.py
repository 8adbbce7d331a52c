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
_PUNCTUATION = str.maketrans("’‘“”–—−", "''\"\"---")
_YES_NO = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}


class Label(str):
    """A level that was declared, by a file or by the user, with the codes that stand for it.

    A labelled column is a categorical of these, so its codes go wherever its values go.
    """

    codes: tuple[float | str, ...]

    def __new__(cls, text: str, codes: Iterable[float | str] = ()) -> "Label":
        label = super().__new__(cls, text)
        label.codes = tuple(codes)
        return label


def code_of(level: object) -> float:
    """The number behind a label, or the lowest if several share it; otherwise NaN."""
    codes = level.codes if isinstance(level, Label) else ()
    if not codes or isinstance(codes[0], str):
        return math.nan
    return codes[0]


def is_bare(level: object) -> bool:
    """Whether this level of a labelled column is a number that had no label."""
    code = code_of(level)
    return not math.isnan(code) and level == answer_text(code)


def names_of(level: str) -> set[str]:
    """The keys that name a level: "5. Never", of code 5, is also "Never"."""
    key = answer_key(level)
    codes = map(answer_key, level.codes if isinstance(level, Label) else ())
    return {key, *(key.removeprefix(f"{code}. ") for code in codes)}


def answer_text(value: object) -> str:
    """How a value is written as a level: 2, 2.0 and "2" are all "2"."""
    if isinstance(value, Label):
        return value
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


def is_total(answer: object) -> bool:
    return bool(re.fullmatch(r"(grand )?totals?\b.*|all", answer_key(answer)))


def yes_no(answers: Iterable[object]) -> list[float] | None:
    """1 for each Yes, True or 1 and 0 for each No, False or 0; None if there is anything else."""
    keys = [min(names_of(x), key=len) if isinstance(x, Label) else answer_key(x) for x in answers]
    if not all(key in _YES_NO for key in keys):
        return None
    return [_YES_NO[key] for key in keys]


def listed(items: Any) -> list[Any]:
    """Several values, or one, as a list."""
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
