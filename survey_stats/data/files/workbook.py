"""A spreadsheet's sheet as delimited text, which is then read by the same rules."""

import csv
import io
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from survey_stats.core.answers import answer_text
from survey_stats.core.errors import DataError, OptionError, listing, suggestion
from survey_stats.formula import values

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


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
    if (place := values.positions(names, [sheet])[0]) < 0:
        raise OptionError(f"{file} has no sheet {sheet!r}. {suggestion(sheet, names)}")
    return names[place]


def sheet_text(content: bytes, path: Path, sheet: str | None) -> str:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name, mergeable = _chosen(book, sheet, path.name), path.suffix.lower() != ".ods"
        cells = book.get_sheet_by_name(name, load_merged_cells=mergeable)
    except PasswordError:
        raise DataError(f"{path.name} has a password. Save a copy without one.") from None
    except CalamineError as problem:
        raise DataError(
            f"{path.name} cannot be read as a workbook: {problem}. Is it whole, is its ending "
            "right, and is it free of stray cells far from the table?"
        ) from None
    rows, text = cells.to_python(skip_empty_area=False), io.StringIO()
    for (top, left), (bottom, right) in cells.merged_cell_ranges or ():
        for row in rows[top : bottom + 1] if left == right < len(rows[0]) else ():
            row[left] = rows[top][left]  # A cell that is merged downwards is meant for each row.
    csv.writer(text, lineterminator="\n").writerows(
        [cell if isinstance(cell, str) else answer_text(cell) for cell in row] for row in rows
    )
    return text.getvalue()
