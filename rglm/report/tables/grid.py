"""What a table looks like, whatever its format: plain text in rows and columns, with footnotes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from rglm.caching import cached_property
from rglm.console import one_line
from rglm.text.numbers import Interval


@dataclass(frozen=True, slots=True)
class Cell:
    """Plain text, never markup. `notes` are the texts of its footnotes; the grid chooses their marks."""

    text: str = ""
    notes: tuple[str, ...] = ()
    interval: Interval | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", one_line(self.text))


@dataclass(frozen=True, slots=True)
class Column:
    """Neighbouring columns with the same `spanner` stand under it together.

    `role` and `model`, the name of the model behind the column if it has just one, serve the forest plot.
    """

    heading: Cell
    spanner: Cell = Cell()
    role: Literal["label", "count", "estimate", "interaction", "other"] = "other"
    model: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", one_line(self.model))


@dataclass(frozen=True, slots=True)
class Row:
    """A cell for each column. `indent` is the depth of the first."""

    cells: tuple[Cell, ...]
    indent: int = 0


@dataclass(frozen=True)
class Grid:
    """A laid-out table. `remarks` are notes on the whole; `symbols` mark the footnotes, in reading order."""

    title: str
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    remarks: tuple[str, ...]
    symbols: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", one_line(self.title))

    def spans(self) -> list[tuple[Cell, range]]:
        """Each spanning heading with its columns, blank ones included; nothing if all are blank."""
        spans = []
        for spanner, group in groupby(range(len(self.columns)), lambda place: self.columns[place].spanner):
            places = list(group)
            spans.append((spanner, range(places[0], places[-1] + 1)))
        return spans if any(spanner.text for spanner, _ in spans) else []

    def mark(self, cell: Cell) -> str:
        """The marks of a cell's footnotes."""
        numbers = sorted({self._numbers[note] for note in cell.notes})
        return ("," if self.symbols.isalnum() else "").join(map(self._symbol, numbers))

    def notes(self) -> list[tuple[str, str]]:
        """The mark and text of each line under the table. Remarks come first and have no mark."""
        marked = [(self._symbol(number), note) for note, number in self._numbers.items()]
        return [(mark, one_line(text)) for mark, text in [*(("", text) for text in self.remarks), *marked]]

    def cells(self) -> Iterator[Cell]:
        """Every cell, in reading order."""
        for column in self.columns:
            yield from (column.spanner, column.heading)
        for row in self.rows:
            yield from row.cells

    def opens_group(self, place: int) -> bool:
        """Whether the row after this one is indented under it, so that no page should end between them."""
        return place + 1 < len(self.rows) and self.rows[place + 1].indent > self.rows[place].indent

    @cached_property
    def _numbers(self) -> dict[str, int]:
        notes = dict.fromkeys(note for cell in self.cells() for note in cell.notes)
        return {note: number for number, note in enumerate(notes)}

    def _symbol(self, number: int) -> str:
        rounds, place = divmod(number, len(self.symbols))
        return self.symbols[place] * (rounds + 1)
