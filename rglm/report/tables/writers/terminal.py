"""Aligned text."""

from dataclasses import replace
from functools import partial

from rglm.console import pad, printable, text_width
from rglm.report.tables.grid import Cell, Grid
from rglm.report.tables.writers.plain import marked, note_lines
from rglm.text.numbers import MINUS
from rglm.text.style import Style

_GAP = 3
# Numbers that are copied from a terminal should be readable by other programs.
_TYPED = str.maketrans({MINUS: "-", "\N{NO-BREAK SPACE}": " "})


def render(grid: Grid) -> str:
    marks = "".join(mark for mark, _ in grid.notes())
    if printable(marks) != marks:
        grid = replace(grid, symbols=Style().marks)  # A dagger has no ASCII spelling, but letters do.

    def write(cell: Cell) -> str:
        return printable(marked(grid, cell))

    headings = [write(column.heading).replace("\N{NO-BREAK SPACE}", " ") for column in grid.columns]
    body = [
        ["  " * row.indent + write(row.cells[0])] + [write(cell).translate(_TYPED) for cell in row.cells[1:]]
        for row in grid.rows
    ]
    widths = [max(map(text_width, column)) for column in zip(headings, *body, strict=True)]
    spanners, underlines, extents = [], [], []
    for spanner, places in grid.spans():
        text = write(spanner)
        extent = sum(widths[place] + _GAP for place in places) - _GAP
        widths[places[-1]] += max(0, text_width(text) - extent)
        extents.append(max(extent, text_width(text)))
        spanners.append(text)
        underlines.append("─" * extents[-1] if text else "")
    rule = "─" * (sum(widths) + _GAP * (len(widths) - 1))
    lines = [grid.title, rule, _line(spanners, extents), _line(underlines, extents), _line(headings, widths)]
    lines += [rule, *(_line(texts, widths) for texts in body), rule, *note_lines(grid)]
    return printable("\n".join(filter(None, lines)))


def _line(texts: list[str], widths: list[int]) -> str:
    return (" " * _GAP).join(map(partial(pad, left=True), texts, widths)).rstrip()
