"""A Word document that holds one real table, with a journal's three rules."""

import io
from datetime import UTC, datetime
from typing import Any

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.oxml import parse_xml
from docx.shared import Pt
from docx.text.paragraph import Paragraph

from rglm.report.tables.grid import Cell, Grid
from rglm.report.tables.writers.page import MARGIN, PADDING, Page, fit, unbroken

_HEAVY, _LIGHT = 8, 4  # Eighths of a point.
_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def render(grid: Grid) -> bytes:
    page = fit(grid)
    document = _blank_document(grid, page)
    if grid.title:
        document.add_paragraph(grid.title, "Table Title")
    _add_table(document, grid, page)
    _add_rules(document, grid)
    notes = grid.notes()
    for number, (mark, text) in enumerate(notes, 1):
        # The notes hold on to one another and to the last row, so no page has them without their table.
        paragraph = document.add_paragraph(style="Table Note")
        paragraph.paragraph_format.keep_together = True
        paragraph.paragraph_format.keep_with_next = number < len(notes)
        if mark:
            paragraph.add_run(mark).font.superscript = True
        paragraph.add_run(f" {text}" if mark else text)
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()


def _blank_document(grid: Grid, page: Page) -> Document:
    document = docx.Document()
    properties = document.core_properties
    properties.author = properties.comments = ""
    properties.title = grid.title[:255]
    properties.created = properties.modified = datetime.now(UTC)
    section = document.sections[0]
    section.left_margin = section.right_margin = Pt(MARGIN)
    if page.landscape:
        section.orientation = WD_ORIENT.LANDSCAPE
        section.page_width, section.page_height = section.page_height, section.page_width
    for name, size, before, after, is_heading in [
        ("Table Title", 11, 0, 6, True),
        ("Table Heading", page.font_size, 2, 2, True),
        ("Table Text", page.font_size, 1.5, 1.5, False),
        ("Table Note", min(page.font_size, 9), 3, 0, False),
    ]:
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.font.name, style.font.size, style.font.bold = "Times New Roman", Pt(size), is_heading
        layout = style.paragraph_format
        layout.space_before, layout.space_after, layout.line_spacing = Pt(before), Pt(after), 1
        layout.keep_with_next = is_heading
    return document


def _add_table(document: Document, grid: Grid, page: Page) -> None:
    # Looking a style up by name is slow, and a long table has thousands of cells.
    heading_style, text_style = document.styles["Table Heading"], document.styles["Table Text"]

    def write(paragraph: Paragraph, cell: Cell, style: Any) -> None:
        paragraph.style = style
        paragraph.add_run(cell.text)
        if cell.notes:
            paragraph.add_run(grid.mark(cell)).font.superscript = True

    table = document.add_table(0, len(grid.columns))
    table.autofit = False
    for column, points in zip(table.columns, page.widths, strict=True):
        column.width = Pt(points)
    if spans := grid.spans():
        cells = table.add_row().cells
        for spanner, places in spans:
            merged = cells[places[0]].merge(cells[places[-1]])
            merged.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
            write(merged.paragraphs[0], spanner, heading_style)
    for target, heading in zip(table.add_row().cells, grid.columns, strict=True):
        target.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
        write(target.paragraphs[0], unbroken(heading.heading), heading_style)
    for place, row in enumerate(grid.rows):
        paragraphs = [target.paragraphs[0] for target in table.add_row().cells]
        for paragraph, cell in zip(paragraphs, row.cells, strict=True):
            write(paragraph, cell, text_style)
        paragraphs[0].paragraph_format.left_indent = Pt(page.font_size * row.indent)
        if grid.opens_group(place) or place >= len(grid.rows) - 2:
            for paragraph in paragraphs:
                paragraph.paragraph_format.keep_with_next = True


def _add_rules(document: Document, grid: Grid) -> None:
    """Borders, padding and repeated headings, for which python-docx has only its XML."""
    (table,) = document.element.xpath("//w:tbl")
    padding = "".join(f'<w:{side} w:w="{20 * PADDING:.0f}" w:type="dxa"/>' for side in ("left", "right"))
    table.xpath("w:tblPr/w:tblLayout")[0].addnext(_element("tblCellMar", padding))
    rows = table.xpath("w:tr")
    spans = grid.spans()
    last_heading = 1 if spans else 0
    for place, row in enumerate(rows):
        repeated = "<w:tblHeader/>" if place <= last_heading else ""
        row.insert(0, _element("trPr", f"<w:cantSplit/>{repeated}"))
        for number, cell in enumerate(row.xpath("w:tc")):
            borders = _border("top", _HEAVY) if place == 0 else ""
            if place == last_heading or (place < last_heading and spans[number][0].text):
                borders += _border("bottom", _LIGHT)
            elif place == len(rows) - 1:
                borders += _border("bottom", _HEAVY)
            if borders:
                # The schema puts a cell's borders straight after its width and span.
                cell.xpath("w:tcPr/w:tcW | w:tcPr/w:gridSpan")[-1].addnext(_element("tcBorders", borders))


def _border(side: str, size: int) -> str:
    return f'<w:{side} w:val="single" w:sz="{size}" w:space="0" w:color="000000"/>'


def _element(name: str, content: str = "") -> Any:
    return parse_xml(f'<w:{name} xmlns:w="{_NAMESPACE}">{content}</w:{name}>')
