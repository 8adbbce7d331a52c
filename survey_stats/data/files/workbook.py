"""A spreadsheet's sheet as delimited text, which is then read by the same rules."""

import csv
import io
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError

from survey_stats.core.errors import DataError, OptionError, listing, suggestion
from survey_stats.data.files.layout import Source
from survey_stats.data.files.options import Options
from survey_stats.data.files.text import opening
from survey_stats.formula import values

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
Merged = tuple[tuple[int, int], tuple[int, int]]


def _chosen(book: CalamineWorkbook, sheet: str | None, file: str) -> str:
    names = book.sheet_names
    if sheet is None:
        used = [
            name
            for name in names
            if len(names) == 1 or book.get_sheet_by_name(name, load_merged_cells=False).height
        ]
        if len(used) > 1:
            raise OptionError(f"{file} has the sheets {listing(used, 30)}. Choose one with sheet=.")
        return (used or names)[0]
    [place] = values.positions(names, [sheet])
    if place < 0:
        raise OptionError(f"{file} has no sheet {sheet!r}. {suggestion(sheet, names)}")
    return names[place]


def _cells(sheet: CalamineSheet, path: Path) -> list[list[Any]]:
    try:
        return sheet.to_python(skip_empty_area=False)
    except OverflowError:
        if path.suffix.lower() not in (".xlsx", ".xlsm"):
            raise DataError(
                f"{path.name} has a duration of millions of years. Save it as .xlsx."
            ) from None
    import openpyxl  # It is slower, but marks such a duration #VALUE! and goes on.

    with warnings.catch_warnings(action="ignore"):
        rows = openpyxl.load_workbook(path, data_only=True)[sheet.name].values
        return [["" if cell is None else cell for cell in row] for row in rows]


def _heading_row(merged: Sequence[Merged]) -> int | None:
    """Headings over two rows have cells that are merged across, beside cells merged down."""
    top = min((first[0] for first, _ in merged), default=0)
    across = any(first[0] == last[0] == top for first, last in merged)
    down = [last[0] for first, last in merged if first[0] == top and first[1] == last[1]]
    return max(down) + 1 if across and down and top < 3 else None


def read_sheet(path: Path, options: Options) -> Source:
    try:
        with opening(path):
            book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        name = _chosen(book, options.sheet, path.name)
        mergeable = path.suffix.lower() != ".ods"
        sheet = book.get_sheet_by_name(name, load_merged_cells=mergeable)
    except PasswordError:
        raise DataError(f"{path.name} has a password. Save a copy without one.") from None
    except CalamineError as problem:
        raise DataError(
            f"{path.name} cannot be read as a workbook: {problem}. Is it whole, is its ending "
            "right, and is it free of stray cells far from the table?"
        ) from None
    rows = _cells(sheet, path)
    merged = sheet.merged_cell_ranges or []
    for (top, left), (bottom, right) in merged:
        if left == right < len(rows[0]):  # A cell that is merged downwards is meant for each row.
            for row in rows[top : bottom + 1]:
                row[left] = rows[top][left]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for number, row in enumerate(rows, 1):
        if options.leaves_out(number):
            writer.writerow([])
        else:
            # The writer spells text and numbers itself, but a whole number must lose its ".0".
            writer.writerow([int(x) if type(x) is float and x.is_integer() else x for x in row])
    # A sheet's numbers are written here with points, whatever the spreadsheet shows.
    if options.decimal:
        options = replace(options, decimal=".")
    utf8 = pa.py_buffer(text.getvalue().encode())
    return Source(utf8, path.name, options, is_sheet=True, heading_row=_heading_row(merged))
