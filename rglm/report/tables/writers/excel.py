"""An Excel sheet in which every cell is text, so that nothing becomes a formula or a date."""

import io
import math

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.worksheet.worksheet import Worksheet

from rglm.console import text_width
from rglm.report.tables.grid import Grid
from rglm.report.tables.writers.page import fit
from rglm.report.tables.writers.plain import marked, note_lines

_PLAIN, _BOLD, _SMALL = Font("Arial", 10), Font("Arial", 10, b=True), Font("Arial", 9)
_LIGHT, _HEAVY = Side("thin"), Side("medium")
_LINE_HEIGHT = 13
_WIDEST = 50  # In characters. Longer labels wrap.


def render(grid: Grid) -> bytes:
    book = Workbook()
    book.properties.creator = None
    sheet = book.worksheets[0]
    sheet.title = "Table"
    widths = _widths(grid)
    for place, size in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(place)].width = size
    if grid.title:
        _put_across(sheet, 1, grid.title, _BOLD, widths)
    top = 2 if grid.title else 1
    heading = top + bool(grid.spans())
    for spanner, places in grid.spans():
        _put(sheet, top, places[0], marked(grid, spanner), _BOLD)
        sheet.merge_cells(None, top, places[0] + 1, top, places[-1] + 1)
    for place, column in enumerate(grid.columns):
        _put(sheet, heading, place, marked(grid, column.heading), _BOLD)
    for line, row in enumerate(grid.rows, heading + 1):
        for place, cell in enumerate(row.cells):
            _put(sheet, line, place, marked(grid, cell), _PLAIN, indent=0 if place else row.indent)
        if (size := text_width(row.cells[0].text) + 2 * row.indent) > _WIDEST:
            sheet.row_dimensions[line].height = 2 + _LINE_HEIGHT * math.ceil(size / _WIDEST)
    bottom = heading + len(grid.rows)
    for line, note in enumerate(note_lines(grid), bottom + 1):
        _put_across(sheet, line, note, _SMALL, widths)
    for place, column in enumerate(grid.columns, 1):
        sheet.cell(heading, place).border = Border(bottom=_LIGHT)
        is_underlined = column.spanner.text or top == heading
        sheet.cell(top, place).border = Border(top=_HEAVY, bottom=_LIGHT if is_underlined else None)
        sheet.cell(bottom, place).border = Border(bottom=_HEAVY)
    sheet.freeze_panes = f"A{heading + 1}"
    sheet.sheet_view.showGridLines = False
    sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
    sheet.page_setup.fitToHeight = 0
    sheet.page_setup.orientation = "landscape" if fit(grid).landscape else "portrait"
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _widths(grid: Grid) -> list[float]:
    """In characters, which is Excel's unit."""
    widths = []
    for place, column in enumerate(grid.columns):
        body = max(
            text_width(marked(grid, row.cells[place])) + (0 if place else 2 * row.indent) for row in grid.rows
        )
        widths.append(2 + max(min(body, _WIDEST), 1.1 * text_width(marked(grid, column.heading))))
    for spanner, places in grid.spans():
        needed = 2 + 1.1 * text_width(marked(grid, spanner))
        widths[places[-1]] += max(0, needed - sum(widths[place] for place in places))
    return widths


def _put(sheet: Worksheet, line: int, place: int, text: str, font: Font, indent: int = 0) -> None:
    cell = sheet.cell(line, place + 1, text or None)
    if text:
        cell.data_type = "s"  # openpyxl would store "=1+1" as a formula.
    cell.number_format, cell.font = "@", font
    cell.alignment = Alignment(
        horizontal="left", vertical="top", indent=indent, wrap_text=text_width(text) > _WIDEST - 2 * indent
    )


def _put_across(sheet: Worksheet, line: int, text: str, font: Font, widths: list[float]) -> None:
    """A title or note, wrapped to the table's width. Excel does not size merged rows by itself."""
    _put(sheet, line, 0, text, font)
    cell = sheet.cell(line, 1)
    cell.alignment = Alignment(wrap_text=True, vertical="top")
    cell.number_format = "General"  # The text format shows more than 255 characters as ####.
    sheet.merge_cells(None, line, 1, line, len(widths))
    sheet.row_dimensions[line].height = 3 + _LINE_HEIGHT * math.ceil(text_width(text) / sum(widths))
