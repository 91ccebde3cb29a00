"""Column widths, type size and orientation that fit a table on a page with no number broken over lines."""

import re
from dataclasses import dataclass, replace

from rglm.console import text_width
from rglm.report.tables.grid import Cell, Grid

# In points. The text area fits both A4 and US Letter.
MARGIN = 60.0
PADDING = 4.0
_UPRIGHT, _SIDEWAYS = 475.0, 672.0
_CHOICES = [(_UPRIGHT, 10), (_UPRIGHT, 9), (_SIDEWAYS, 10), (_SIDEWAYS, 9), (_SIDEWAYS, 8)]
_SHORTEST_WRAPPED_LABEL, _ORDINARY_LABEL = 12.0, 14.0  # In ems.
_LONGEST_UNBROKEN_HEADING = 9  # In characters.
# Two short words stay together, so that "P value for trend" takes two lines and not four.
_SHORT_BRACKET = r"\([^()]{1,18}\)"
_PHRASE = re.compile(rf"{_SHORT_BRACKET}|\S{{1,3}} \S{{1,5}}(?!\S)|\S+")


@dataclass(frozen=True, slots=True)
class Page:
    """`widths` include the padding on both sides of a cell. All measures are in points."""

    landscape: bool
    font_size: float
    widths: list[float]


def fit(grid: Grid) -> Page:
    least, natural = _widths(grid)
    padding = 2 * PADDING * len(least)
    room, size = next(
        ((room, size) for room, size in _CHOICES if sum(least) * size + padding <= room),
        (_SIDEWAYS, int(2 * (_SIDEWAYS - min(padding, _SIDEWAYS / 2)) / sum(least)) / 2),
    )
    spare = (room - padding) / size - sum(least)
    # Labels of ordinary length have the first claim on spare room, then headings, then longer labels.
    whole_label, natural[0] = natural[0], max(least[0], min(natural[0], _ORDINARY_LABEL))
    given = min(spare, natural[0] - least[0])
    least[0] += given
    spare -= given
    wanted = [most - fewest for fewest, most in zip(least, natural, strict=True)]
    share = min(1.0, spare / sum(wanted)) if sum(wanted) > 0 else 0.0
    spare -= share * sum(wanted)
    given = min(spare, whole_label - natural[0])
    least[0] += given
    extra = (spare - given) / len(least)
    widths = [
        (ems + share * more + extra) * size + 2 * PADDING for ems, more in zip(least, wanted, strict=True)
    ]
    return Page(room == _SIDEWAYS, size, widths)


def unbroken(heading: Cell) -> Cell:
    """With no place to break a line inside a short bracket, such as (95% CI)."""
    text = re.sub(_SHORT_BRACKET, lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), heading.text)
    return replace(heading, text=text)


def _widths(grid: Grid) -> tuple[list[float], list[float]]:
    """Each column's least width, with headings and labels wrapped, and its width with nothing wrapped."""

    def ems(cell: Cell) -> float:
        return _ems(cell.text) + 0.4 * len(grid.mark(cell))

    def longest_phrase(cell: Cell) -> float:
        phrases = _PHRASE.findall(cell.text) if len(cell.text) > _LONGEST_UNBROKEN_HEADING else [cell.text]
        return max(map(_ems, phrases)) + 0.4 * len(grid.mark(cell))

    least, natural = [], []
    for place, column in enumerate(grid.columns):
        body = max(ems(row.cells[place]) + (0 if place else row.indent) for row in grid.rows)
        natural.append(max(body, 1.1 * ems(column.heading)))
        least.append(
            max(body if place else min(body, _SHORTEST_WRAPPED_LABEL), 1.1 * longest_phrase(column.heading))
        )
    for spanner, places in grid.spans():
        for widths, needed in ((least, longest_phrase(spanner)), (natural, ems(spanner))):
            widths[places[-1]] += max(0.0, 1.1 * needed - sum(widths[place] for place in places))
    return least, [max(pair) for pair in zip(least, natural, strict=True)]


def _ems(text: str) -> float:
    """A slightly generous width of text in Times."""
    narrow = sum(character in " .,·()[]/-ilft" for character in text)
    wide = sum(character.isupper() or character in "mw%∞" for character in text)
    return 0.52 * text_width(text) - 0.18 * narrow + 0.25 * wide
