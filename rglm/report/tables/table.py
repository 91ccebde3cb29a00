"""The table that users hold: it prints, renders in a notebook, saves, and gives its numbers."""

import importlib
import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rglm.errors import RglmError
from rglm.report.tables.grid import Grid
from rglm.report.tables.writers import html, terminal
from rglm.report.tables.writers.file import write_whole
from rglm.text.style import Style

_WRITERS = {
    ".docx": "word",
    ".xlsx": "excel",
    ".html": "html",
    ".tex": "latex",
    ".md": "markdown",
    ".csv": "csv",
}


@dataclass(frozen=True, slots=True)
class ForestPlot:
    """The rows that `forest` draws, and what they measure: in full (on one line or two) and in short.

    `null` is 1 or 0. The axis covers `reach`, if there is one, and a dashed line stands at `guide`.
    """

    grid: Grid
    title: str
    heading: str
    null: float
    reach: tuple[float, float] | None = None
    guide: float | None = None


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class JournalTable:
    """A table for a paper, from `odds_ratios`, `table_one` and their like."""

    grid: Grid
    numbers: pd.DataFrame
    style: Style
    plot: ForestPlot | None = None

    def __repr__(self) -> str:
        return terminal.render(self.grid)

    def _repr_html_(self) -> str:
        return html.fragment(self.grid)

    def to_frame(self) -> pd.DataFrame:
        """The unrounded numbers, a row for each line of the table and each model or group."""
        return self.numbers.copy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as .docx, .xlsx, .html, .tex, .md or .csv. A failure leaves an old file whole.

        Labels are always text, never markup. In a CSV file, a cell that a spreadsheet would take for a
        formula starts with an apostrophe, and one that it would take for a date (11/26) with a space. In
        LaTeX, characters that pdflatex lacks need lualatex or xelatex, and a font that the file lists.
        """
        if not isinstance(path, str | os.PathLike):
            raise RglmError(f"save() needs a file's name, such as 'table2.docx', not {path!r}.")
        named = os.fspath(path)
        writer = _WRITERS.get(Path(named).suffix.lower())
        if writer is None:
            raise RglmError(f"Cannot save '{named}': end the name with one of {', '.join(_WRITERS)}.")
        content = importlib.import_module(f"rglm.report.tables.writers.{writer}").render(self.grid)
        write_whole(named, content.encode() if isinstance(content, str) else content)
