"""Deciding whether a column of text is numbers, and what its commas and points mean."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survey_stats.core.arrays import Floats, Mask

NO_NUMBER = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", ".", "NULL", "null", "<NA>")
"""How programs write a missing number. In a column of words these stay answers."""
_CODE = "0[0-9]+|[0-9]{16,}"


def _match(texts: pd.Series, pattern: str) -> Mask:
    """By Arrow itself, since pandas takes longer to inspect a pattern than Arrow to apply it."""
    found = pc.match_substring_regex(pa.array(texts.array, pa.large_string()), f"^(?:{pattern})$")
    return np.asarray(found.fill_null(False))


def _pattern(decimal: str) -> str:
    point, group = ("\\.", ",") if decimal == "." else (",", ".")
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{group} '’\u00a0\u202f][0-9]{{3}})+)"
    return f"[-+−]?({whole}({point}[0-9]*)?|{point}[0-9]+)([eE][-+]?[0-9]+)?"


def _either(decimals: str) -> str:
    return "|".join(map(_pattern, decimals))


def is_numeral(text: str) -> bool:
    """Under either decimal mark."""
    return bool(re.fullmatch(_either(".,"), text))


def are_numerals(texts: pd.Series, decimals: str) -> Mask:
    """Under any of these decimal marks."""
    return _match(texts, _either(decimals))


def is_code(text: str) -> bool:
    """Whether digits would be damaged as a number: a ZIP or FIPS code, or a very long ID."""
    return bool(re.fullmatch(_CODE, text))


def are_codes(texts: pd.Series) -> bool:
    """Whether any of them is a code."""
    return bool(_match(texts, _CODE).any())


def may_be_lists(texts: pd.Series) -> bool:
    """Whether numerals such as 1,3 or 1,100 may be the codes of the boxes that were ticked."""
    listed = texts.str.contains(",", regex=False)
    if not (listed.any() and texts.str.fullmatch("[1-9][0-9]{0,2}(,[1-9][0-9]{0,2})*").all()):
        return False
    lists = [list(map(int, text.split(","))) for text in texts[listed]]
    alone = set(map(int, texts[~listed]))
    if any(len(set(own)) < len(own) for own in lists):
        return False
    if any(code > 99 for own in lists for code in own[1:]):
        known = all(set(own) <= alone for own in lists)
        return known or (all(own[0] in alone for own in lists) and max(alone) <= 100)
    first_codes = {own[0] for own in lists}
    later_codes = {code for own in lists for code in own[1:]}
    known = later_codes <= alone | first_codes
    return known or all(own == sorted(own) for own in lists)


def to_floats(texts: pd.Series, decimal: str) -> Floats:
    bare = texts.str.replace("−", "-").str.replace(f"[^-+0-9eE{decimal}]", "", regex=True)
    return np.asarray(bare.str.replace(",", ".").astype("float64[pyarrow]"), dtype=np.float64)


def tidy_numbers(values: Floats) -> np.ndarray:
    """Integers where every value is one, as pandas would read them."""
    for rows in (values[:100], values):  # The first rows often settle it.
        if not np.all((rows == np.round(rows)) & (np.abs(rows) < 2**53)):
            return values
    return values.astype(np.int64)


def retyped(answers: pd.Categorical) -> np.ndarray | pd.Categorical:
    """Numbers if every answer is a plain numeral; otherwise the answers."""
    used = answers.remove_unused_categories()
    texts = pd.Series(used.categories, dtype="string[pyarrow]")
    plain = are_numerals(texts, ".") & ~np.asarray(texts.str.contains(","), dtype=bool)
    if not plain.all() or are_codes(texts):
        return answers
    return tidy_numbers(np.append(to_floats(texts, "."), np.nan)[used.codes])
