"""CSV and Excel files in which numbers are numbers and no text runs as a formula."""

import io
import math
import re
from dataclasses import replace
from typing import Any

import pandas as pd

from survey_stats.display import layout
from survey_stats.display.cells import Interval, Number
from survey_stats.display.table import Span, Table

_RUNS_AS_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_FIGURE = re.compile(r"([(\[]?)(<?)-?[\d,]+(\.\d+)?(e[-+]\d+)?(%?)([)\]]?)")


def _as_text(value: object) -> object:
    runs = isinstance(value, str) and value.lstrip(" ").startswith(_RUNS_AS_FORMULA)
    return f"'{value}" if runs else value


def csv_text(table: pd.DataFrame, header: bool = True) -> str:
    """The table as CSV. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = table.astype(object).map(_as_text).rename(columns=_as_text)
    return str(safe.to_csv(index=False, header=header, lineterminator="\n"))


def _widened(table: Table, stars_apart: bool) -> Table:
    """Give an interval's upper end, and perhaps the stars, a cell of their own."""

    def cells(cell: str) -> tuple[str, str]:
        if isinstance(cell, Interval):
            low, high = cell.ends
            return Number.of(low.value, "[" * (cell[0] == "[") + low), Number.of(
                high.value, high + "]" * (cell[0] == "[")
            )
        return cell, cell.stars if stars_apart and isinstance(cell, Number) else ""

    count = len(table.header)
    sizes = [1 + any(cells(row.cells[j])[1] for row in table.rows) for j in range(count)]

    def widen(line: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(x for cell, size in zip(line, sizes, strict=True) for x in cells(cell)[:size])

    def stretch(line: tuple[Span, ...]) -> tuple[Span, ...]:
        each = iter(sizes)
        return tuple(Span(text, sum(next(each) for _ in range(n))) for text, n in line)

    return replace(
        table,
        header=widen(table.header),
        rows=tuple(replace(row, cells=widen(row.cells)) for row in table.rows),
        spans=tuple(map(stretch, table.spans)),
    )


def csv_table(table: Table, mark: str) -> str:
    """Numbers are bare and unrounded: a spreadsheet would read "(0.058)" as a negative number."""
    table = _widened(table, stars_apart=True)
    head = [[x for text, n in line for x in (text, *[""] * (n - 1))] for line in table.head]
    body = [[c.value if isinstance(c, Number) else c for c in row.cells] for row in table.rows]
    blank = [""] * (len(table.header) - 1)
    prose = [[line, *blank] for line in ("", table.title, *table.facts, *table.notes, mark)]
    return csv_text(pd.DataFrame([*head, *body, *prose], dtype=object), header=False)


def _number_format(cell: Number) -> str:
    """The format under which Excel shows the number as it is printed elsewhere."""
    opening, bound, decimals, power, share, closing = _FIGURE.findall(cell.figure)[0]
    digits = "#,##0" if "," in cell else "0"
    digits += re.sub(r"\d", "0", decimals) + "E+00" * bool(power) + share
    if bound:
        return f'[<0.001]"{cell}";{digits}'
    before, after = (text and f'"{text}"' for text in (opening, closing + cell.stars))
    return f"{before}{digits}{after};{before}-{digits}{after}"


def workbook(table: Table) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Border, Font, Side
    from openpyxl.utils import get_column_letter

    table, book, rule = _widened(table, stars_apart=False), Workbook(), Side("thin")
    sheet: Any = book.active
    sheet.title, sheet.sheet_view.showGridLines = "Table", False

    def put(row: int, column: int, text: str) -> Any:
        cell = sheet.cell(row, column + 1)
        if isinstance(text, Number) and math.isfinite(text.value):
            cell.value, cell.number_format = text.value, _number_format(text)
        elif text:
            cell.value = str(text)
            cell.data_type, cell.quotePrefix = "s", text.startswith(_RUNS_AS_FORMULA)
        return cell

    put(1, 0, table.title).font = Font("Calibri", 11, bold=True)
    for i, line in enumerate(table.head):
        start = 0
        for text, count in line:
            cell = put(i + 2, start, text)
            cell.alignment = Alignment("left" if start < table.stub else "center", wrap_text=True)
            underlined = text or i == len(table.spans)
            cell.border = Border(top=rule if i == 0 else None, bottom=rule if underlined else None)
            if count > 1:
                sheet.merge_cells(None, i + 2, start + 1, i + 2, start + count)
            start += count
    top = len(table.head) + 2
    for i, row in enumerate(table.rows):
        for j, text in enumerate(row.shown):
            cell = put(top + i, j, text)
            indent = j == 0 and row.role == "indented"
            cell.alignment = Alignment("left" if j < table.stub else "right", indent=int(indent))
            cell.font = Font("Calibri", 11, bold=row.role == "panel", italic=row.role == "heading")
            cell.border = Border(
                top=rule if row.role in ("panel", "footer") else None,
                bottom=rule if i == len(table.rows) - 1 else None,
            )
    for i, note in enumerate((*table.facts, *table.notes)):
        put(top + len(table.rows) + i, 0, note)
    for j, width in enumerate(layout.lay_out(table, [(math.inf, 11, False)]).widths):
        sheet.column_dimensions[get_column_letter(j + 1)].width = min(2.2 * width + 3, 100)
    sheet.freeze_panes = sheet.cell(top, table.stub + 1).coordinate
    book.properties.creator = None
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
