"""Finding a column by name, and seeing it as numbers or as answers whatever its dtype."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
from pandas.api import types

from survey_stats.core.answers import answer_key, answer_text
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import DataError, listing, suggestion
from survey_stats.core.provenance import Provenance

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def check_frame(data: object, what: str = "The data") -> None:
    if not isinstance(data, pd.DataFrame):
        raise DataError(
            f"{what} must be a pandas DataFrame, not {type(data).__name__}. "
            "ss.read(path) makes one from a file."
        )


def spelling(name: str, known: Collection[str]) -> str | None:
    """The name itself if it is known, or else the only one that differs from it in letter case."""
    if name in known:
        return name
    alike = {x for x in known if isinstance(x, str) and x.casefold() == str(name).casefold()}
    return alike.pop() if len(alike) == 1 else None


def respelt(data: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The frame with these columns spelt as they are asked for."""
    asked: dict[str, str] = {}
    for name in names:
        if (own := spelling(name, data.columns)) and asked.setdefault(own, name) != name:
            raise DataError(
                f"One column is written both as {listing([asked[own], name])}. Choose one."
            )
    if all(own == name for own, name in asked.items()):
        return data
    return Provenance.of(data).renamed(asked).attach(data.rename(columns=asked))


def column(data: pd.DataFrame, name: str, where: str = "the data") -> pd.Series:
    """One column, or an error that offers the closest names."""
    if not isinstance(name, str):
        raise DataError(f"Expected the name of a column in {where}; got {type(name).__name__}.")
    if (own := spelling(name, data.columns)) is None:
        Provenance.of(data).check_held(name)
        raise DataError(f"There is no column {name!r} in {where}. {suggestion(name, data.columns)}")
    found = data[own]
    if isinstance(found, pd.DataFrame):
        raise DataError(f"{found.shape[1]} columns of {where} are named {name!r}. Rename them.")
    return found if own == name else found.rename(name)


def is_logical(values: pd.Series) -> bool:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return False
    return types.is_bool_dtype(values.dtype) or (
        values.dtype == object and types.infer_dtype(values) == "boolean"
    )


def is_numeric(values: pd.Series) -> bool:
    if values.dtype == object:
        return types.infer_dtype(values) in _NUMERIC_OBJECTS
    return types.is_numeric_dtype(values.dtype) and not is_logical(values)


def as_floats(values: pd.Series) -> Floats:
    """A numeric or logical column as floats, with NaN for missing."""
    if values.dtype == object:
        values = values.where(values.notna(), np.nan)
    return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))


def as_answers(values: pd.Series) -> pd.Categorical:
    """Any column as text levels. Blank text is missing.

    A categorical keeps its order, numbers go in numeric order and text in alphabetical order.
    Spellings that differ only in case or spacing become the commonest of them. Single letters
    keep their case, since "a" and "A" may be different codes.
    """
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    if declared:
        codes, distinct = values.cat.codes.to_numpy(), values.cat.categories
    else:
        if values.dtype == object and not (is_numeric(values) or is_logical(values)):
            values = values.map(answer_text, na_action="ignore")
        codes, distinct = pd.factorize(values, sort=True)
    texts = [answer_text(value) if pd.notna(value) else "" for value in distinct]
    keys = [text if len(text) == 1 and text.isalpha() else answer_key(text) for text in texts]
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    spelling = {keys[i]: texts[i] for i in np.argsort(counts, kind="stable")}
    levels = [spelling[key] for key in dict.fromkeys(keys) if key]
    if not (declared or is_numeric(values)):
        levels.sort(key=lambda level: (level.casefold(), level))
    position = {level: i for i, level in enumerate(levels)}
    lookup = np.array([position.get(spelling[key], -1) for key in keys] + [-1])
    return pd.Categorical.from_codes(
        lookup[codes], pd.Index(levels, dtype=object), ordered=declared and values.cat.ordered
    )


def is_missing(values: pd.Series) -> Mask:
    if is_numeric(values) or is_logical(values):
        return np.isnan(as_floats(values))
    return np.asarray(as_answers(values).codes < 0)


def per_answer(answers: pd.Categorical, values: object, missing: object = np.nan) -> np.ndarray:
    """Spread one value per level over the rows."""
    return np.append(np.asarray(values), np.asarray([missing]))[answers.codes]
