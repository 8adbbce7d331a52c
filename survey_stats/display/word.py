"""Tables as real, editable Word tables: a journal's rules, repeated headers, and decimal tabs."""

import io
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.table import WD_ALIGN_VERTICAL
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt

from survey_stats.display import layout
from survey_stats.display.cells import Number
from survey_stats.display.table import Row, Table

_PAGES: list[layout.Page] = [(468, 10, False), (468, 9, False), (648, 10, True), (648, 8, True)]


def _child(parent: Any, tag: str, **attributes: object) -> Any:
    element = OxmlElement(f"w:{tag}", {qn(f"w:{key}"): str(x) for key, x in attributes.items()})
    parent.append(element)
    return element


def _rules(cell: Any, **eighths_of_a_point: int) -> None:
    if drawn := {side: size for side, size in eighths_of_a_point.items() if size}:
        borders = _child(cell._tc.get_or_add_tcPr(), "tcBorders")
        for side, size in drawn.items():
            _child(borders, side, val="single", sz=size, space=0, color="auto")


def _minus(cell: str) -> str:
    return cell if type(cell) is str else cell.replace("-", "−")


def _new_row(grid: Any, header: bool = False) -> list[Any]:
    row = grid.add_row()
    for tag in ["cantSplit", *["tblHeader"] * header]:
        _child(row._tr.get_or_add_trPr(), tag)
    return list(row.cells)


def _fill(cell: Any, text: str, row: Row, column: int, point: float | None, size: float) -> None:
    """``point`` is where the column's decimal points stand; None in the stub."""
    paragraph = cell.paragraphs[0]
    if isinstance(text, Number) and point is not None:
        # In a table, Word aligns on a decimal tab without a tab character.
        if text.aligned:
            paragraph.paragraph_format.tab_stops.add_tab_stop(Pt(point), WD_TAB_ALIGNMENT.DECIMAL)
        else:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
        paragraph.add_run(text.figure.replace("-", "−"))
        if text.stars:
            paragraph.add_run(text.stars).font.superscript = True
    elif text:
        run = paragraph.add_run(_minus(text))
        if point is not None:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
        elif column == 0:
            run.bold, run.italic = row.role == "panel" or None, row.role == "heading" or None
            paragraph.paragraph_format.left_indent = Pt(size * (row.role == "indented"))


def add_grid(document: Any, table: Table, page: layout.Layout) -> Any:
    size, section = page.points, document.sections[-1]
    widths = [(width + layout.PADDING) * size for width in page.widths]
    room = (section.page_width - section.left_margin - section.right_margin) / Pt(1)
    widths = [width + (room - sum(widths)) / len(widths) for width in widths]
    grid = document.add_table(0, len(widths))
    grid.autofit = False
    margins = OxmlElement("w:tblCellMar")
    grid._tbl.tblPr.find(qn("w:tblLayout")).addnext(margins)
    for side in ("left", "right"):
        _child(margins, side, w=round(10 * layout.PADDING * size), type="dxa")
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Pt(width)

    for i, line in enumerate(table.head):
        cells, start = _new_row(grid, header=True), 0
        for text, count in line:
            cell = cells[start].merge(cells[start + count - 1]) if count > 1 else cells[start]
            _rules(cell, top=8 * (i == 0), bottom=4 * bool(text or i == len(table.spans)))
            cell.vertical_alignment = WD_ALIGN_VERTICAL.BOTTOM
            _fill(cell, text, Row(()), start, None if start < table.stub else 0, size)
            start += count

    points: list[float | None] = [None] * table.stub
    for j in range(table.stub, len(widths)):
        before, after = layout.halves(table.numbers(j))
        points.append((widths[j] + size * (before - after - layout.PADDING)) / 2)
    for row, following in zip(table.rows, [*table.rows[1:], None], strict=False):
        cells = _new_row(grid)
        cells = [cells[0].merge(cells[-1])] if row.spans else cells
        for j, cell in enumerate(cells):
            _rules(cell, top=4 * (row.role in ("panel", "footer")), bottom=8 * (following is None))
            _fill(cell, row.shown[j], row, j, points[j], size)
        if row.role == "continued" or (following is not None and following.role == "continued"):
            # A label takes up both rows, so that wrapping cannot part a figure from its error.
            cells[0]._tc.vMerge = "continue" if row.role == "continued" else "restart"
        if row.spans or following is None or following.role == "continued":
            cells[0].paragraphs[0].paragraph_format.keep_with_next = True
    return grid


def document(table: Table) -> bytes:
    parts, result = layout.parts(table, _PAGES[-1]), docx.Document()
    page = layout.lay_out(table, _PAGES)
    section, style = result.sections[0], result.styles["Normal"]
    section.left_margin = section.right_margin = Inches(1)
    if page.landscape:
        section.orientation = WD_ORIENT.LANDSCAPE
        section.page_width, section.page_height = section.page_height, section.page_width
    style.font.name, style.font.size = "Times New Roman", Pt(page.points)
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1)
    style.paragraph_format.line_spacing = 1

    for part in parts:
        title = result.add_paragraph()
        title.add_run(part.title).bold = True
        shape = title.paragraph_format
        shape.keep_with_next, shape.space_after, shape.page_break_before = (
            True,
            Pt(6),
            part is not parts[0],
        )
        add_grid(result, part, layout.lay_out(part, _PAGES[-1:]) if len(parts) > 1 else page)
    for line in (*table.facts, *table.notes):
        result.add_paragraph().add_run(line).font.size = Pt(min(page.points, 9))
    properties = result.core_properties
    properties.author, properties.comments, properties.title = "", "", table.title[:255]
    content = io.BytesIO()
    result.save(content)
    return content.getvalue()
