"""Lays a forest plot out in points, from the measured text, so that nothing overlaps at any size."""

import math
import textwrap
from dataclasses import dataclass
from itertools import accumulate, cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from rglm.console import one_line
from rglm.report.plots.figure import COLOURS, journal_figure
from rglm.report.plots.fonts import families_for, width_in_points
from rglm.report.plots.forest_axis import even_ticks, ticks_between, ticks_for
from rglm.report.tables.grid import Column, Grid, Row
from rglm.report.tables.table import ForestPlot
from rglm.text import numbers
from rglm.text.numbers import Interval
from rglm.text.style import Style

_SIZE, _LINE, _ROW_PADDING = 8.5, 11.0, 4.0
_INDENT, _GAP, _MARGIN, _PLOT_WIDTH = 9.0, 14.0, 10.0, 190.0
_LABEL_CHARACTERS, _CAPTION_CHARACTERS = 40, 50
_HEADING_CHARACTERS, _NARROW_HEADING_CHARACTERS = 22, 14
_MARKERS = "soD^vPX"


@dataclass(frozen=True, slots=True)
class _Band:
    """One row of the table: the lines of each text column, and each line's model and interval."""

    texts: list[list[str]]
    indent: int
    points: list[tuple[int, Interval]]

    @property
    def lines(self) -> int:
        return max(map(len, self.texts))


@dataclass(frozen=True, slots=True)
class _Sheet:
    """A figure that is measured in points from its top left corner."""

    figure: Figure
    families: list[str]

    def font(self, bold: bool = False) -> FontProperties:
        return FontProperties(family=self.families, size=_SIZE, weight="bold" if bold else "normal")

    def measure(self, text: str, bold: bool = False) -> float:
        return width_in_points(text, self.font(bold)) if text else 0

    def points(self) -> Affine2D:
        width, height = self.figure.get_size_inches() * 72
        return Affine2D().scale(1 / width, -1 / height).translate(0, 1)

    def write(self, lines: list[str], left: float, top: float, bold: bool = False) -> None:
        for number, text in enumerate(lines):
            x, y = self.points().transform((left, top + (number + 0.77) * _LINE))
            if text:
                self.figure.text(x, y, text, fontproperties=self.font(bold), parse_math=False)


def draw(plot: ForestPlot, style: Style, ends: tuple[float, float] | None) -> Figure:
    # The layout is measured, so the user's matplotlib settings must not restyle it.
    with journal_figure(styles=["default"]) as figure:
        _draw(figure, plot, style, ends)
    return figure


def _draw(figure: Figure, plot: ForestPlot, style: Style, ends: tuple[float, float] | None) -> None:
    grid = plot.grid
    # The models' columns of one kind share a text column, with a line for each model.
    places: dict[tuple[str, str], list[int]] = {}
    for role in ("count", "estimate", "interaction"):
        for place, each in enumerate(grid.columns):
            if each.role == role:
                places.setdefault((role, each.heading.text if role == "count" else ""), []).append(place)
    models = [grid.columns[place].model for place in places["estimate", ""]]
    headings = [_wrapped(grid.columns[0].heading.text, _LABEL_CHARACTERS)]
    headings += [_heading([grid.columns[place] for place in found], plot) for found in places.values()]
    bands = [_band(grid, row, list(places.values())) for row in grid.rows]
    if ends is not None:
        ticks = ticks_between(*ends, plot.null)
    elif plot.reach is not None:
        ticks = even_ticks(*plot.reach)
    else:
        ticks = ticks_for([values for band in bands for _, values in band.points], plot.null)
    caption = [
        line for part in plot.title.splitlines() for line in _wrapped(one_line(part), _CAPTION_CHARACTERS)
    ]
    text = "".join([grid.title, *caption, numbers.MINUS, *models, *(cell.text for cell in grid.cells())])
    sheet = _Sheet(figure, families_for(text, ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"]))

    widths = [max(sheet.measure(line, bold=True) for line in heading) for heading in headings]
    for band in bands:
        for column, lines in enumerate(band.texts):
            indent = 0 if column else band.indent * _INDENT
            widths[column] = max([widths[column], *(indent + sheet.measure(line) for line in lines)])
    tick_labels = [numbers.quantity(tick, style) for tick in ticks]
    plot_width = max(
        _PLOT_WIDTH, 1.5 * len(ticks) * max(map(sheet.measure, tick_labels)), *map(sheet.measure, caption)
    )
    overhang = max(map(sheet.measure, tick_labels)) / 2
    plot_column = 1 + list(places).index(("estimate", ""))
    widths.insert(plot_column, plot_width + overhang)
    *lefts, right = accumulate((width + _GAP for width in widths), initial=_MARGIN)
    right -= _GAP
    plot_left = lefts.pop(plot_column)

    title = _wrapped(grid.title, int((right - _MARGIN) / (0.56 * _SIZE)))
    heading_top = _MARGIN + (len(title) * _LINE + _ROW_PADDING if grid.title else 0)
    body_top = heading_top + max(map(len, headings)) * _LINE + _ROW_PADDING
    *tops, bottom = accumulate((band.lines * _LINE + _ROW_PADDING for band in bands), initial=body_top)
    legend_columns = min(len(models), max(1, int(right / (max(map(sheet.measure, models)) + 45))))
    legend_height = 1.3 * _LINE * math.ceil(len(models) / legend_columns) + 4 if len(models) > 1 else 0
    height = bottom + 21 + len(caption) * _LINE + legend_height + _MARGIN
    sheet.figure.set_size_inches((right + _MARGIN) / 72, height / 72)

    sheet.write(title, _MARGIN, _MARGIN, bold=True)
    for lines, left in zip(headings, lefts, strict=True):
        sheet.write(lines, left, body_top - _ROW_PADDING - len(lines) * _LINE, bold=True)
    _shade_variables(sheet, bands, [*tops, bottom], right)
    corners = sheet.points().transform([(plot_left, bottom), (plot_left + plot_width, body_top)])
    axes = sheet.figure.add_axes((*corners[0], *(corners[1] - corners[0])), ylim=(bottom, body_top))
    _dress(axes, plot, dict(zip(ticks, tick_labels, strict=True)), sheet.font())
    axes.set_xlabel("\n".join(caption), fontproperties=sheet.font(), parse_math=False)
    looks: list[dict[str, Any]] = [
        {"color": colour, "marker": marker, "markersize": 4.5, "linewidth": 1.1}
        for _, colour, marker in zip(models, cycle(COLOURS), cycle(_MARKERS))
    ]
    for band, top in zip(bands, tops, strict=True):
        for column, (lines, left) in enumerate(zip(band.texts, lefts, strict=True)):
            indent = 0 if column else band.indent * _INDENT
            sheet.write(lines, left + indent, top + (_ROW_PADDING + (band.lines - len(lines)) * _LINE) / 2)
        first = top + (_ROW_PADDING + (band.lines - len(band.points) + 1) * _LINE) / 2
        for line, (model, values) in enumerate(band.points):
            _plot(axes, values, first + line * _LINE, looks[model])
    if len(models) > 1:
        handles = [Line2D([], [], **look) for look in looks]
        options: dict[str, Any] = {"ncols": legend_columns, "frameon": False, "prop": sheet.font()}
        for name in sheet.figure.legend(handles, models, loc="lower center", **options).get_texts():
            name.set_parse_math(False)


def _wrapped(text: str, characters: int) -> list[str]:
    # Wide characters take twice the room, and a long text of them has no spaces to break at.
    wide = sum(ord(character) >= 0x2E80 for character in text)
    if not text:
        return [""]
    return textwrap.wrap(text, round(characters * len(text) / (len(text) + wide)), break_long_words=wide > 0)


def _heading(columns: list[Column], plot: ForestPlot) -> list[str]:
    first = columns[0]
    if first.role == "estimate":
        return _wrapped(plot.heading if columns[1:] else first.heading.text, _HEADING_CHARACTERS)
    lines = _wrapped(first.heading.text, _NARROW_HEADING_CHARACTERS)
    return [*lines, first.spanner.text] if first.spanner.text and not first.model else lines


def _band(grid: Grid, row: Row, places: list[list[int]]) -> _Band:
    """A line for each model that has an estimate, but one for a reference that they all share."""
    estimates = [
        (column.model, cell)
        for column, cell in zip(grid.columns, row.cells, strict=True)
        if column.role == "estimate"
    ]
    points = [(number, cell.interval) for number, (_, cell) in enumerate(estimates) if cell.interval]
    texts = []
    for found in places:
        by_model = {grid.columns[place].model: row.cells[place].text for place in found}
        is_by_line = points and any(by_model) and any(by_model.values())
        texts.append(
            [by_model.get(estimates[number][0], "") for number, _ in points]
            if is_by_line
            else list(filter(None, by_model.values()))
        )
    are_references = points and all(_is_reference(values) for _, values in points)
    if are_references and all(len(set(lines)) < 2 for lines in texts):
        points, texts = points[:1], [lines[:1] for lines in texts]
    return _Band([_wrapped(row.cells[0].text, _LABEL_CHARACTERS), *texts], row.indent, points)


def _is_reference(values: Interval) -> bool:
    return values.estimate in (0, 1) and math.isnan(values.low) and math.isnan(values.high)


def _shade_variables(sheet: _Sheet, bands: list[_Band], edges: list[float], right: float) -> None:
    """A rule under the headings, and a tint behind every second variable to lead the eye across."""
    transform = sheet.points() + sheet.figure.transFigure
    left, right = _MARGIN - 3, right + 3
    sheet.figure.add_artist(Line2D([left, right], [edges[0]] * 2, color="black", lw=0.7, transform=transform))
    starts = [top for band, top in zip(bands, edges, strict=False) if not band.indent] + edges[-1:]
    for top, bottom in zip(starts[1::2], starts[2::2], strict=False):
        tint = Rectangle((left, top), right - left, bottom - top, color="0.95", lw=0, zorder=-1)
        tint.set_transform(transform)
        sheet.figure.add_artist(tint)


def _dress(axes: Axes, plot: ForestPlot, ticks: dict[float, str], font: FontProperties) -> None:
    axes.set_xscale("log" if plot.null else "linear")
    axes.set_xticks(list(ticks), list(ticks.values()), fontproperties=font)
    axes.set(xlim=(min(ticks), max(ticks)), yticks=[], facecolor="none")
    axes.minorticks_off()
    axes.spines[["left", "right", "top"]].set_visible(False)
    guide = plot.null if plot.guide is None else plot.guide
    axes.axvline(guide, color="0.4", linewidth=0.7, linestyle=(0, (3, 2)), zorder=1)


def _plot(axes: Axes, values: Interval, y: float, look: dict[str, Any]) -> None:
    def add(xs: list[float], **changes: Any) -> None:
        axes.add_line(Line2D(xs, [y] * len(xs), clip_on=False, **look | changes))

    start, end = axes.get_xlim()
    if _is_reference(values):
        add([values.estimate], color="0.3", marker="s", markerfacecolor="white")
        return
    if not (math.isnan(values.low) or math.isnan(values.high)):
        add([min(max(limit, start), end) for limit in values[1:]], marker="", solid_capstyle="butt")
    if start <= values.estimate <= end:
        add([values.estimate])
    if values.low < start:
        add([start], marker="<")
    if values.high > end:
        add([end], marker=">")
