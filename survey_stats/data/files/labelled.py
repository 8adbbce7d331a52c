"""Stata, SPSS and SAS files, with their labels and declared missing codes."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survey_stats.core import frames
from survey_stats.core.answers import answer_key, answer_text
from survey_stats.core.errors import DataError
from survey_stats.core.provenance import Provenance
from survey_stats.data.files import stata
from survey_stats.data.files.options import Options
from survey_stats.data.labels import as_levels, labelled_column
from survey_stats.data.missing import Declared, by_column, declared_note

READERS = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
    ".ssp": "xport",
}
_FAR = "A date lies beyond the calendar, so the column holds the numbers that the file stores."
_DATED = ("DATE", "TIME", "%T", "%D", "%-T", "YY", "E8601", "B8601", "YMDHMS", "HHMM")


def _dated(about: Any) -> list[str]:
    """The columns whose display format may be one of dates or times."""
    formats = {name: str(x).upper() for name, x in about.original_variable_types.items()}
    return [name for name, shown_as in formats.items() if any(x in shown_as for x in _DATED)]


def _with_dates(read: Any) -> tuple[pd.DataFrame, Any, list[str]]:
    """The rows, their description, and the columns whose dates cannot be had."""
    try:
        data, about = read(dates_as_pandas_datetime=True)
        return data, about, []
    except (OverflowError, pd.errors.OutOfBoundsDatetime):
        data, about = read(disable_datetime_conversion=True)
    far = []
    for name in _dated(about):
        try:
            data[name] = read(usecols=[name], dates_as_pandas_datetime=True)[0][name]
        except (OverflowError, pd.errors.OutOfBoundsDatetime):
            far.append(name)
    return data, about, far


def _stata(read: Any, path: Path, encoding: str | None) -> tuple[pd.DataFrame, Any, list[str]]:
    """As `_with_dates`. Only dates and long strings need ReadStat to convert each cell."""
    about = read(metadataonly=True, output_format="dict")[1]
    converted = [*_dated(about), *stata.long_strings(about)]
    columns = stata.read_records(path, about, encoding, without=converted)
    far: list[str] = []
    if converted:
        data, _, far = _with_dates(partial(read, usecols=converted))
        columns |= dict(data.items())
    return (
        pd.DataFrame({name: columns[name] for name in about.column_names}, copy=False),
        about,
        far,
    )


def _open(
    path: Path, encoding: str | None
) -> tuple[pd.DataFrame, Any, Mapping[str, Any], list[str]]:
    """With the sets of value labels, which SAS keeps apart."""
    import pyreadstat

    options = {"encoding": encoding} if encoding and path.suffix.lower() != ".por" else {}
    reader = getattr(pyreadstat, f"read_{READERS[path.suffix.lower()]}")
    read = partial(reader, str(path), **options)
    refusals = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, EOFError)
    try:
        is_stata = path.suffix.lower() == ".dta"
        data, about, far = _stata(read, path, encoding) if is_stata else _with_dates(read)
        sets = about.value_labels
        catalogues = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
        if path.suffix.lower() == ".sas7bdat" and (found := [x for x in catalogues if x.exists()]):
            sets = pyreadstat.read_sas7bcat(str(found[0]), **options)[1].value_labels
    except (*refusals, UnicodeError, LookupError) as problem:
        raise DataError(
            f"{path.name} cannot be read: {problem}. If the file is whole and its ending is right, "
            'name its encoding, as in encoding="cp1252".'
        ) from None
    return data, about, sets, far


def _worded(labels: Mapping[Any, str], numeric: bool) -> dict[Any, str]:
    """Those that say more than their codes. Stata labels its missing values .a to .z too."""
    texts = {x: answer_text(text) for x, text in labels.items() if isinstance(x, str) != numeric}
    return {
        code: text
        for code, text in texts.items()
        if text.strip(".-_…") and answer_key(text) != answer_key(code)
    }


def _trimmed(texts: pd.Series) -> pd.Series:
    """Blank text is missing."""
    trimmed = pc.utf8_trim_whitespace(pa.array(texts.astype("str").array))
    is_filled = pc.binary_length(trimmed).cast(pa.bool_())
    return pd.Series(pc.if_else(is_filled, trimmed, None), dtype="str")


def _column(
    codes: pd.Series, labels: Mapping[Any, str], declared: Declared, ordered: bool
) -> tuple[Any, int, list[str]]:
    """The values, how many were declared missing, and notes."""
    if not frames.is_numeric(codes):
        codes = _trimmed(codes)
        left, set_aside = codes, 0
        if declared.keys:
            left = codes.mask(codes.map(answer_key).isin(declared.keys))
            set_aside = codes.count() - left.count()
        if not labels:
            return left, set_aside, []
        levels, notes = as_levels(left, labels)
        order = pd.Index(sorted(levels.categories, key=str.casefold), dtype=object)
        return levels.reorder_categories(order), set_aside, notes
    if codes.dtype == np.int64 and not (labels or declared.numbers):
        return codes, 0, []
    x, set_aside = frames.as_floats(codes), 0
    if declared.numbers:
        gone = np.isin(x, declared.numbers)
        x, set_aside = np.where(gone, np.nan, x), int(gone.sum())
    values, notes = labelled_column(x, labels, ordered)
    return values, set_aside, notes


def read_labelled(path: Path, options: Options) -> tuple[pd.DataFrame, Provenance]:
    data, about, sets, far = _open(path, options.encoding)
    declared = by_column(options.missing, list(data.columns))
    columns = dict(data.items())
    blanked = []
    changes = {name: [_FAR] for name in far}
    known = {}
    for name, codes in list(columns.items()):
        numeric = frames.is_numeric(codes)
        if not (numeric or codes.dtype == "str" or pd.api.types.is_string_dtype(codes.dropna())):
            continue
        if about.readstat_variable_types[name] == "float":
            codes = codes.astype(np.float32)
        labels = sets.get(about.variable_to_label.get(name), {}) if options.value_labels else {}
        labels = _worded(labels, numeric)
        by_code = {answer_text(code): text for code, text in labels.items()}
        columns[name], gone, notes = _column(
            codes,
            labels,
            declared.get(name, Declared.of(())).coded(by_code),
            ordered=about.variable_measure.get(name) == "ordinal",
        )
        changes[name] = [*changes.get(name, ()), *declared_note(gone), *notes]
        if gone:
            blanked.append(name)
        if numeric and labels:
            distinct = frames.as_floats(pd.Series(codes.unique())).tolist()
            present = set(map(answer_text, labels.keys() & distinct))
            known[name] = {code: text for code, text in by_code.items() if code in present}
    names = {
        name: answer_text(x) for name, x in about.column_names_to_labels.items() if x and x.strip()
    }
    record = Provenance(labels=names, blanked=tuple(blanked), codes=known)
    return pd.DataFrame(columns, copy=False), record.changing(changes)
