"""What the formats without typography share: raised marks as characters, and one row of headings."""

from collections.abc import Callable

from rglm.console import RAISE
from rglm.report.tables.grid import Cell, Grid


def marked(grid: Grid, cell: Cell) -> str:
    """A cell's text with its footnote marks."""
    return cell.text + grid.mark(cell).translate(RAISE)


def note_lines(grid: Grid) -> list[str]:
    return [f"{mark.translate(RAISE)} {text}".lstrip() for mark, text in grid.notes()]


def joined_headings(grid: Grid, write: Callable[[Cell], str]) -> list[str]:
    """Each column's heading, after its spanning heading."""
    return [
        ": ".join(write(cell) for cell in (column.spanner, column.heading) if cell.text)
        for column in grid.columns
    ]
