"""A pipe table, as GitHub, Pandoc and Quarto read it."""

import re
from functools import partial

from rglm.console import pad, text_width
from rglm.report.tables.grid import Cell, Grid
from rglm.report.tables.writers.plain import joined_headings, marked, note_lines

# "<" and "&" are markup only where a tag or an entity could follow, and "]" only before a link's target.
_MARKUP = re.compile(r"[\\`*_|~^$@{]|<(?![\d.·= ])|&(?! )|\](?=[(\[:])|(?<=\w):(?=//)")
_BLOCK_START = re.compile(r"^(\d*)([-+#>=.):])")


def render(grid: Grid) -> str:
    def write(cell: Cell) -> str:
        return _escaped(marked(grid, cell))

    headings = joined_headings(grid, write)
    body = [["&emsp;" * row.indent + write(row.cells[0]), *map(write, row.cells[1:])] for row in grid.rows]
    widths = [max(3, *map(text_width, column)) for column in zip(headings, *body, strict=True)]
    rule = [":" + "-" * (size - 1) for size in widths]
    table = "\n".join(
        f"| {' | '.join(map(partial(pad, left=True), texts, widths))} |" for texts in [headings, rule, *body]
    )
    title = [f"**{_escaped(grid.title)}**"] if grid.title else []
    notes = [_BLOCK_START.sub(r"\1\\\2", _escaped(line)) for line in note_lines(grid)]
    return "\n\n".join([*title, table, *notes]) + "\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
