"""Reading a survey file, in whichever format its ending names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa

from survey_stats.core.answers import answer_text, listed
from survey_stats.core.errors import DataError, OptionError
from survey_stats.core.provenance import Provenance, Step
from survey_stats.data.files import labelled, workbook
from survey_stats.data.files.delimited import read_table
from survey_stats.data.files.layout import Source
from survey_stats.data.files.options import Options
from survey_stats.data.files.text import opening, read_utf8
from survey_stats.data.labels import relabelled
from survey_stats.data.missing import Missing
from survey_stats.data.recoding import recode

_UNREAD = dict.fromkeys([".zip", ".7z"], "Unpack it first.")
_UNREAD |= dict.fromkeys([".rds", ".rda", ".rdata"], "Save it from R as Stata, Parquet or CSV.")
_PARQUET = (".parquet", ".pq")


def _parquet(path: Path, options: Options) -> tuple[pd.DataFrame, Provenance]:
    try:
        data = pd.read_parquet(path, engine="pyarrow")
    except (pa.ArrowException, OSError) as problem:
        raise DataError(f"{path.name} cannot be read as Parquet: {problem}") from None
    data = data.reset_index(drop=not any(data.index.names)).rename(columns=answer_text)
    for name, value_labels in Provenance.of(data).codes.items():
        if name in data.columns:
            data[name] = relabelled(data[name], value_labels)
    data = recode(data, missing=options.missing)
    return data, Provenance.of(data)


def _delimited(path: Path, options: Options) -> Source:
    remedy = 'Name its encoding, as in encoding="cp1252" or encoding="utf-16".'
    text = read_utf8(path, options.encoding or "utf-8", remedy)
    if options.skip or options.end:
        lines = enumerate(text.to_pybytes().split(b"\n"), 1)
        kept = (b"" if options.leaves_out(number) else line for number, line in lines)
        text = pa.py_buffer(b"\n".join(kept))
    return Source(text, path.name, options)


def _read(path: Path, options: Options) -> tuple[pd.DataFrame, Provenance]:
    ending = path.suffix.lower()
    if ending in _UNREAD:
        raise DataError(f"{path.name} cannot be read as it is. {_UNREAD[ending]}")
    if ending in workbook.ENDINGS:
        return read_table(workbook.read_sheet(path, options))
    if options.sheet is not None:
        raise OptionError(f"sheet= is for workbooks, and {path.name} is none.")
    if ending not in (*labelled.READERS, *_PARQUET):
        return read_table(_delimited(path, options))
    for option in ("end", "skip", "names", "text"):
        if getattr(options, option):
            raise OptionError(f"{option}= is for text and workbooks, and {path.name} is neither.")
    with opening(path):
        path.open("rb").close()
    if ending in _PARQUET:
        return _parquet(path, options)
    return labelled.read_labelled(path, options)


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
    end: int | None = None,
    skip: int | Sequence[int] = (),
    names: Sequence[str] = (),
    text: str | Sequence[str] = (),
    quotes: bool | None = None,
    value_labels: bool = True,
) -> pd.DataFrame:
    """Read delimited text, or an Excel, Stata, SPSS, SAS or Parquet file.

    Where the file leaves doubt, the error names the option that settles it.

    Parameters
    ----------
    path
        The file. Its ending names the format, and any unknown ending means delimited text.
    sheet
        The name of a workbook's sheet, if it has several.
    missing
        Answers that mean no answer: a list for every column, or a dict of lists by column.
    encoding
        For text that is not UTF-8, such as "cp1252" from Excel on Windows.
    sep
        The separator between columns. By default it is found from the file.
    decimal
        The decimal mark, "." or ",". By default the one that the file's numbers show.
    header
        The number of the line, or of the sheet's row, that holds the names; 0 if none does.
    start, end
        The numbers of the first and the last respondent's lines, counting from 1.
    skip
        The numbers of lines to leave out.
    names
        Names for all the columns, in place of the file's.
    text
        Columns to keep as they were typed.
    quotes
        False if quotation marks are plain text; True if they enclose answers of several lines.
    value_labels
        False keeps a Stata, SPSS or SAS file's codes as numbers.

    Returns
    -------
    DataFrame
        A row for each respondent. It remembers the file's labels, and what was set aside, for
        `codebook` and for the notes under later results.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "survey.csv"
    >>> _ = file.write_text("zip;age\\n02134;41,5\\n33101;Refused\\n")
    >>> read(file, missing=["Refused"]).to_dict("list")
    {'zip': ['02134', '33101'], 'age': [41.5, nan]}
    """
    path = Path(path).expanduser()
    options = Options(
        sheet=sheet,
        missing=missing,
        encoding=encoding,
        sep="\t" if sep in (r"\t", "tab") else sep,
        decimal=decimal,
        header=header,
        start=start,
        end=end,
        skip=listed(skip),
        names=listed(names),
        text=listed(text),
        quotes=quotes,
        value_labels=value_labels,
    )
    data, record = _read(path, options)
    if data.empty:
        raise DataError(f"{path.name} has no rows.")
    steps = record.steps
    if len(steps) <= 1:
        steps = (Step(f"Rows in {path.name}", len(data)),)
    return replace(record, labels=_told_apart(record.labels), steps=steps).attach(data)
