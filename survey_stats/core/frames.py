"""Finding a column by name, and seeing it as numbers or as answers whatever its dtype."""

import warnings
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from survey_stats.core.answers import Label, answer_key, answer_text
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import DataError, listing, suggestion
from survey_stats.core.provenance import Provenance

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_POWERS_OF_TEN = 10.0 ** np.arange(23)
"""Those that a double holds exactly."""

# Files with replicate weights have hundreds of columns, and pandas warns at each one that we add.
warnings.filterwarnings("ignore", category=pd.errors.PerformanceWarning, module="survey_stats")


def as_frame(data: Any, what: str = "The data") -> pd.DataFrame:
    """A pandas frame as it is, and one of polars, Arrow or the like as one of pandas."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(type(data), "incomplete"):
        raise DataError(
            f"{what} must be one data set here, not {len(data)} imputations: this cannot be "
            "pooled. Give it their .incomplete rows, or each of their .designs in turn."
        )
    import narwhals

    frame = narwhals.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        kind = f"{type(data).__module__.partition('.')[0]}.{type(data).__name__}"
        remedy = "ss.read(path) makes one."
        if hasattr(data, "collect"):
            remedy = "Collect it first."
        elif hasattr(data, "sampling"):
            remedy = "A design's rows are its .data."
        raise DataError(
            f"{what} must be a DataFrame, not {kind.removeprefix('builtins.')}. {remedy}"
        )
    converted = frame.to_pandas()
    for name, kind_of_column in frame.schema.items():
        if kind_of_column == narwhals.Categorical:  # Its order is only that of first appearance.
            converted[name] = converted[name].astype("str")
    return converted


def spelling(name: str, known: Collection[str]) -> str | None:
    """The name itself if it is known, or else the only one that differs from it in letter case."""
    if name in known:
        return name
    alike = {x for x in known if isinstance(x, str) and x.casefold() == str(name).casefold()}
    return alike.pop() if len(alike) == 1 else None


def named_by(option: str, name: str, columns: Collection[str]) -> str:
    """The column that an option names."""
    if (own := spelling(name, columns)) is None:
        raise DataError(
            f"{option}= names {name!r}, which is no column. {suggestion(name, columns)}"
        )
    return own


def respelt(data: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The frame with these columns spelt as they are asked for."""
    asked: dict[str, str] = {}
    for name in names:
        if not (own := spelling(name, data.columns)):
            continue
        first = asked.setdefault(own, name)
        if first != name:
            raise DataError(f"One column is written both as {listing([first, name])}. Choose one.")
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
    if values.dtype.kind in "iuf":
        return False
    if isinstance(values.dtype, pd.CategoricalDtype):
        return False
    return types.is_bool_dtype(values.dtype) or (
        values.dtype == object and types.infer_dtype(values) == "boolean"
    )


def is_numeric(values: pd.Series) -> bool:
    if values.dtype == object:
        return types.infer_dtype(values) in _NUMERIC_OBJECTS
    return types.is_numeric_dtype(values.dtype) and not is_logical(values)


def widened(single: np.ndarray) -> Floats:
    """Single-precision numbers as the decimals that were typed: 0.7, not 0.699999988."""
    x = single.astype(np.float64)
    with np.errstate(all="ignore"):
        magnitude = np.nan_to_num(np.floor(np.log10(np.abs(x))), posinf=0, neginf=0).astype(int)
        for digits in (7, 6):
            power = _POWERS_OF_TEN.take(digits - 1 - magnitude, mode="clip")
            short = np.round(x * power) / power
            x = np.where(short.astype(np.float32) == single, short, x)
    return x


def as_floats(values: pd.Series) -> Floats:
    """A numeric or logical column as floats, with NaN for missing."""
    if values.dtype in (np.float64, np.int64):
        return np.asarray(values.to_numpy(), dtype=np.float64)
    if values.dtype == object:
        values = values.where(values.notna(), np.nan)
    if getattr(values.dtype, "numpy_dtype", values.dtype) == np.float32:
        return widened(values.to_numpy(dtype=np.float32, na_value=np.nan))
    return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))


def ranked_integers(x: Ints) -> tuple[Ints, Ints]:
    """Each one's place among the distinct values, and those in order."""
    if not len(x) or int(x.max()) - int(x.min()) > len(x):
        codes, distinct = pd.factorize(x, sort=True)
        return codes, distinct
    # Numbers of groups lie close together, and a table of them all is quicker than hashing.
    lowest = x.min()
    above = x - lowest
    is_used = np.bincount(above) > 0
    places = above if is_used.all() else (np.cumsum(is_used) - 1).take(above)
    return places, lowest + np.flatnonzero(is_used)


def _level_key(text: str) -> str:
    """Equal for spellings of one answer. The space sets apart those that keep their case."""
    keeps_case = isinstance(text, Label) or (len(text) == 1 and text.isalpha())
    return f" {text}" if keeps_case else answer_key(text)


def _texts_and_keys(distinct: tuple[object, ...]) -> tuple[list[str], list[str]]:
    texts = [answer_text(value) if pd.notna(value) else "" for value in distinct]
    return texts, list(map(_level_key, texts))


_of_plain_text = lru_cache(16)(_texts_and_keys)
"""A column of places is read many times over. A `Label` equals its text, so none may come here."""


def _coded_text(values: pd.Series) -> tuple[Ints, list[str]]:
    """As ``factorize``, without its conversions. Missing text has the code −1."""
    coded = pa.array(values.array, pa.large_string()).dictionary_encode()
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.combine_chunks()
    codes = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    return codes.to_numpy(), coded.dictionary.to_pylist()


def as_answers(values: pd.Series, as_spelt: bool = False) -> pd.Categorical:
    """Any column as text levels. Blank text is missing.

    A categorical keeps its order, numbers go in numeric order and text in alphabetical order.
    Spellings that differ only in case or spacing become the commonest of them, unless they are
    wanted ``as_spelt``. Labels and single letters keep their case: "a" and "A" may be two codes.
    """
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    if declared:
        codes, distinct = values.array.codes, values.array.categories.tolist()
        order = np.arange(len(distinct))
    elif values.dtype == "str":
        codes, texts = _coded_text(values)
        order = np.array(texts, dtype=object).argsort()
        distinct = [texts[i] for i in order]
    else:
        if values.dtype == object and not (is_numeric(values) or is_logical(values)):
            values = values.map(answer_text, na_action="ignore")
        elif values.dtype == np.float32:
            values = pd.Series(as_floats(values))
        codes, found = values.array.factorize()
        order = found.argsort()
        distinct = found.take(order).tolist()
        if values.dtype.kind in "iu":  # Each has one spelling, and groups' numbers can be many.
            places = np.append(np.argsort(order), -1)
            return with_levels(places.take(codes), map(str, distinct))
    is_plain_text = (values.array.categories if declared else values).dtype == "str"
    texts, keys = (_of_plain_text if is_plain_text else _texts_and_keys)(tuple(distinct))
    if as_spelt:
        keys = texts
    commonest = dict(zip(keys, texts, strict=True))
    if len(commonest) < len(keys):
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))[order]
        commonest = {keys[i]: texts[i] for i in np.argsort(counts, kind="stable")}
    levels = [commonest[key] for key in dict.fromkeys(keys) if key]
    if not (declared or is_numeric(values)):
        levels.sort(key=lambda level: (level.casefold(), level))
    position = {level: i for i, level in enumerate(levels)}
    lookup = np.full(len(keys) + 1, -1, dtype=np.min_scalar_type(-len(keys) - 2))
    lookup[order] = [position.get(commonest[key], -1) for key in keys]
    return with_levels(lookup.take(codes), levels, ordered=declared and values.array.ordered)


def alike(spellings: Iterable[str]) -> list[list[str]]:
    """Each set of these spellings that `as_answers` takes for one answer."""
    found: dict[str, list[str]] = {}
    for text in spellings:
        found.setdefault(_level_key(text), []).append(text)
    return [own for own in found.values() if len(own) > 1]


def with_levels(codes: np.ndarray, levels: Iterable[str], ordered: bool = False) -> pd.Categorical:
    """A categorical whose levels stay as they are. pandas would turn labels into plain text."""
    dtype = pd.CategoricalDtype(pd.Index(list(levels), dtype=object), ordered)
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def without_unused(answers: pd.Categorical) -> pd.Categorical:
    """As ``remove_unused_categories``, which sorts the rows where this counts them."""
    size = len(answers.categories) + 1
    for rows in (answers.codes[:1000], answers.codes):  # The first rows often settle it.
        is_used = np.bincount(rows.astype(np.intp) + 1, minlength=size)[1:] > 0
        if is_used.all():
            return answers
    codes = np.append(np.cumsum(is_used) - 1, -1)[answers.codes]
    return pd.Categorical.from_codes(codes, answers.categories[is_used], answers.ordered)


def is_missing(values: pd.Series) -> Mask:
    if values.dtype == np.int64:
        return np.zeros(len(values), dtype=bool)
    if values.dtype == np.float64:
        return np.asarray(np.isnan(values.to_numpy()))
    if values.dtype == "str":
        text = pa.array(values.array, pa.large_string())
        is_blank = pc.or_(pc.utf8_is_space(text), pc.equal(pc.binary_length(text), 0))
        return np.asarray(is_blank.fill_null(True))
    if is_numeric(values) or is_logical(values):
        return np.isnan(as_floats(values))
    return np.asarray(as_answers(values).codes < 0)


def per_answer(answers: pd.Categorical, values: object, missing: object = np.nan) -> np.ndarray:
    """Spread one value per level over the rows."""
    return np.append(np.asarray(values), np.asarray([missing])).take(answers.codes)
