"""Comma-separated text that a spreadsheet opens as it is."""

import csv
import io
import re

from rglm.report.tables.grid import Grid
from rglm.report.tables.writers.plain import joined_headings, marked, note_lines


def render(grid: Grid) -> bytes:
    rows = [list(map(_inert, joined_headings(grid, lambda cell: marked(grid, cell))))]
    for row in grid.rows:
        label, *values = (_inert(marked(grid, cell)) for cell in row.cells)
        rows.append(["  " * row.indent + label, *values])
    # The title goes below, so that the first line holds the headings, where programs expect them.
    blanks = [""] * (len(grid.columns) - 1)
    rows += [[_inert(line), *blanks] for line in [grid.title, *note_lines(grid)] if line]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the signature to read UTF-8.


def _inert(text: str) -> str:
    """Text that a spreadsheet neither runs as a formula nor, as with 11/26, turns into a date."""
    if text.startswith(("=", "+", "-", "@")):
        return "'" + text
    return " " + text if re.fullmatch(r"\d+[/-]\d+", text) else text
