"""Reading a survey file, in whichever format its ending names."""

import re
from collections import Counter
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa

from survey_stats.core import frames, limits
from survey_stats.core.answers import answer_text
from survey_stats.core.errors import DataError, OptionError, check_choice
from survey_stats.core.provenance import Provenance, Step
from survey_stats.data.files import labelled, workbook
from survey_stats.data.files.delimited import read_table
from survey_stats.data.files.layout import find_layout
from survey_stats.data.files.text import opening, read_text
from survey_stats.data.missing import Missing, by_column

_UNREAD = dict.fromkeys([".zip", ".gz", ".7z"], "Unpack it first.")
_UNREAD |= dict.fromkeys([".rds", ".rda", ".rdata"], "Save it from R as Stata, Parquet or CSV.")
_PLACE_CODES = re.compile(
    r"(.*[\W_])?(zip_?(code)?|zcta|(st|county|cnty|stco)?fips|geoid)\d*([\W_]code)?", re.I
)


def _parquet(path: Path, missing: Missing) -> tuple[pd.DataFrame, Provenance]:
    try:
        data = pd.read_parquet(path, engine="pyarrow")
    except (pa.ArrowException, OSError) as problem:
        raise DataError(f"{path.name} cannot be read as Parquet: {problem}") from None
    record = Provenance.of(data)
    data = data.reset_index(drop=not any(data.index.names)).rename(columns=answer_text)
    counts = data.count()
    for name, declared in by_column(missing, list(data.columns)).items():
        data[name] = declared.blank(frames.column(data, name))
    return data, replace(record, blanked=(*record.blanked, *counts.index[data.count() < counts]))


def _with_zeros(codes: pd.Series) -> pd.Series:
    """ZIP and FIPS codes that a program stored as numbers, as they were before."""
    if isinstance(codes.dtype, pd.CategoricalDtype) or not codes.count():
        return codes
    answers = frames.as_answers(codes)
    texts = pd.Series(answers.categories, dtype="str")
    lengths = texts.str.len().where(texts.str.fullmatch("[0-9]{3,}"))
    width = {4: 5, 5: 5, 10: 11, 11: 11}.get(lengths.max(), 0)
    if not (short := lengths.between(width - 2, width - 1)).any():
        return codes
    return pd.Series(
        texts.mask(short, texts.str.zfill(width)).array.take(answers.codes, allow_fill=True)
    )


def _told_apart(labels: dict[str, str]) -> dict[str, str]:
    counts = Counter(labels.values())
    return {name: f"{x} ({name})" if counts[x] > 1 else x for name, x in labels.items()}


def read(
    path: str | PathLike[str],
    *,
    sheet: str | None = None,
    missing: Missing = (),
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    start: int | None = None,
    value_labels: bool = True,
) -> pd.DataFrame:
    """Read delimited text, or an Excel, Stata, SPSS, SAS or Parquet file.

    ZIP and FIPS codes keep their zeros, and "None" and "NA" among words stay answers.

    Parameters
    ----------
    sheet
        The name of a workbook's sheet, if it has several.
    missing
        Answers that mean no answer: a list for every column, or a dict of lists by column.
    encoding
        For text that is not UTF-8, such as "cp1252" from Excel on Windows.
    sep, decimal, header, start
        The separator, the decimal mark, the names' line number and the first respondent's, where
        the file leaves doubt.
    value_labels
        False keeps a Stata, SPSS or SAS file's codes as numbers.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "survey.csv"
    >>> _ = file.write_text("zip;age\\n02134;41,5\\n33101;Refused\\n")
    >>> read(file, missing=["Refused"]).to_dict("list")
    {'zip': ['02134', '33101'], 'age': [41.5, nan]}
    """
    path = Path(path).expanduser()
    ending = path.suffix.lower()
    if ending in _UNREAD:
        raise DataError(f"{path.name} cannot be read as it is. {_UNREAD[ending]}")
    if decimal is not None:
        check_choice("decimal", decimal, ".,")
    if sep is not None:
        check_choice("sep", sep := "\t" if sep in (r"\t", "tab") else sep, ",;\t|: ")
    for option, line in (("header", header), ("start", start)):
        limits.check_count(option, 1 if line is None else line, least=1)
    if sheet is not None and ending not in workbook.ENDINGS:
        raise OptionError(f"sheet= is for workbooks, and {path.name} is none.")
    if ending in workbook.ENDINGS:
        with opening(path):
            text = workbook.sheet_text(path.read_bytes(), path, sheet)
        layout = find_layout(text, path.name, ",", header, start, by_row=True)
        data, record = read_table(text, layout, path.name, missing, ".")
    elif ending in (*labelled.READERS, ".parquet", ".pq"):
        with opening(path):
            path.open("rb").close()
        data, record = (
            labelled.read_labelled(path, missing, encoding, value_labels)
            if ending in labelled.READERS
            else _parquet(path, missing)
        )
    else:
        remedy = 'Name its encoding, as in encoding="cp1252" or encoding="utf-16".'
        text = read_text(path, encoding or "utf-8", remedy)
        layout = find_layout(text, path.name, sep, header, start)
        data, record = read_table(text, layout, path.name, missing, decimal)
    if data.empty:
        raise DataError(f"{path.name} has no rows.")
    for name in filter(_PLACE_CODES.fullmatch, data.columns):
        data[name] = _with_zeros(frames.column(data, name))
    steps = record.steps if len(record.steps) > 1 else (Step(f"Rows in {path.name}", len(data)),)
    return replace(record, labels=_told_apart(record.labels), steps=steps).attach(data)
