"""Lays the series of estimates out as rows and columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rglm.caching import cached_property
from rglm.effects.comparisons.measures import Measure
from rglm.effects.comparisons.results import EstimateSeries, Panel
from rglm.effects.exposures.request import Request
from rglm.report.tables import cell_notes, footnotes
from rglm.report.tables.cluster_rows import cluster_rows, has_cluster_rows
from rglm.report.tables.count_columns import CountColumns, Source
from rglm.report.tables.estimates_rows import EstimatesRows, Slot
from rglm.report.tables.grid import Cell, Column, Grid, Row
from rglm.text import numbers
from rglm.text.numbers import Interval
from rglm.text.style import Style


def without_repeated_crude(series: list[EstimateSeries]) -> list[EstimateSeries]:
    """A model that adjusts for nothing gives the crude estimates, and the page needs them once."""

    def values(each: EstimateSeries) -> list[Interval]:
        return [line.interval for panel in each.panels for line in panel.lines]

    crude = values(series[0])
    is_repeated = series[0].crude and any(
        len(own) == len(crude) and np.allclose(own, crude, rtol=1e-6, atol=0, equal_nan=True)
        for own in map(values, series[1:])
    )
    return series[1:] if is_repeated else series


@dataclass(frozen=True)
class EstimatesLayout:
    series: list[EstimateSeries]
    measure: Measure
    request: Request

    def grid(self) -> Grid:
        sources, owners = zip(*self._columns(), strict=True)
        first = Column(Cell("Subgroup" if self._rows.is_compact else "Characteristic"), role="label")
        rows = tuple(
            Row((Cell(slot.label), *(cell(slot) for _, cell in sources)), slot.indent)
            for slot in self._rows.slots
        )
        rows += cluster_rows(owners, self.request)
        remarks = [*abbreviations([self.measure], rows), *self._notes.remarks]
        if self.comparison:
            remarks.append(f"Exposure: {self.comparison}.")
        if self._rows.on_one_line:
            remarks.append("A yes/no variable compares Yes with No, and its counts are of those with Yes.")
        columns = (first, *(column for column, _ in sources))
        return Grid(self.request.title, columns, rows, tuple(remarks), self.request.style.marks)

    @cached_property
    def _rows(self) -> EstimatesRows:
        return EstimatesRows(self.series, self.request)

    @property
    def comparison(self) -> str:
        """What every row compares, if the rows are subgroups and so do not say."""
        exposure = self._rows.panels[0].exposure
        if not self._rows.is_compact:
            return ""
        if exposure.kind == "slope":
            return exposure.with_step
        other, reference = exposure.others[0].text, exposure.points[exposure.reference].text
        return f"{exposure.heading}, {exposure.worded(other)} vs {exposure.worded(reference)}"

    @cached_property
    def _notes(self) -> footnotes.Notes:
        return footnotes.of_models(self.series, self.request)

    @cached_property
    def _shares_counts(self) -> bool:
        def agree(slot: Slot) -> bool:
            totals = {repr(panel.total) for panel in slot.blocks.values() if panel.total}
            return len({repr(line.counts) for _, line in slot.lines.values()}) < 2 and len(totals) < 2

        return self._notes.same_people and all(map(agree, self._rows.slots))

    def _columns(self) -> list[tuple[Source, EstimateSeries | None]]:
        """Those with something to show, each with the series whose random effects end it, if any."""
        style, everyone = self.request.style, range(len(self.series))
        estimate = self.measure.heading(self.request.level)
        sources = CountColumns(self._rows, everyone).sources(Cell(), "") if self._shares_counts else []
        owners: dict[int, EstimateSeries] = {}
        for number, series in enumerate(self.series):
            marks, title = self._notes.columns[number], self._title(series)
            if self.request.models[1:]:
                # Where terms have their own rows, each gives its number.
                size = f" (n = {numbers.count(series.total.n, style)})"
                spanner = Cell(title if series.crude or series.screened else title + size, marks)
                heading = Cell(estimate)
            else:
                short = estimate[0].lower() + estimate[1:] if estimate[1].islower() else estimate
                spanner, heading = Cell(), Cell(f"{title} {short}" if title else estimate, marks)
            if not self._shares_counts:
                sources += CountColumns(self._rows, range(number, number + 1)).sources(spanner, title)
            if has_cluster_rows(series):
                owners[len(sources)] = series
            sources += self._estimate_columns(number, heading, spanner, title)
            if not series.crude:
                sources += self._p_columns(number, spanner)
        return [
            ((column, cell), owners.get(place))
            for place, (column, cell) in enumerate(sources)
            if place in owners or any(cell(slot).text for slot in self._rows.slots)
        ]

    def _estimate_columns(self, number: int, heading: Cell, spanner: Cell, title: str) -> list[Source]:
        series = self.series[number]
        if not any(series.analysis.outcomes):
            column = Column(heading, spanner, "estimate", title)
            return [
                (column, partial(self._estimate, (number, ""))),
                *self._level_p_column((number, ""), spanner),
            ]
        names, sources = footnotes.category_names(series, self.request), list[Source]()
        above = Cell(f"{spanner.text}, {heading.text}", spanner.notes) if spanner.text else heading
        for outcome in series.analysis.outcomes:
            name = names[outcome]
            if not series.analysis.standardised:
                name += f" vs {names[series.analysis.counting.categories[0]]}"
            column = Column(Cell(name), above, "estimate", f"{title}: {name}" if self.series[1:] else name)
            sources.append((column, partial(self._estimate, (number, outcome))))
            sources += self._level_p_column((number, outcome), above)
        return sources

    def _title(self, series: EstimateSeries) -> str:
        """What heads a series. That of a lone model says no more than is true of it."""
        if series.crude:
            return "Weighted univariable" if series.is_weighted else series.name
        if self.request.names or self.request.models[1:] or footnotes.adjusted_for(series):
            return series.name
        if series.is_weighted:
            return "Weighted"
        return "Unadjusted" if self.request.crude else ""

    def _p_cell(self, p: float, *notes: str) -> Cell:
        return Cell(numbers.p_value(p, self.request.style, self.request.level), notes)

    def _level_p_column(self, key: tuple[int, str], spanner: Cell) -> list[Source]:
        """Beside a column of estimates, if the style has it. A curve keeps its own test in its heading."""
        if not self.request.style.p_on_levels:
            return []

        def cell(slot: Slot) -> Cell:
            if key in slot.lines:
                return self._p_cell(slot.lines[key][1].p_value)
            panel = slot.terms.get(key[0])
            if panel is None or panel.exposure.kind != "values":
                return Cell()
            return self._p_cell(
                panel.p_term, f"{cell_notes.name_of_test(analysis, [panel])} of the whole curve."
            )

        analysis = self.series[key[0]].analysis
        heading = Cell(self.request.style.p_heading, (f"{cell_notes.name_of_test(analysis)}.",))
        return [(Column(heading, spanner), cell)]

    def _trend_cell(self, number: int, panels: dict[int, Panel]) -> Cell:
        if number not in panels or (found := panels[number].trend) is None:
            return Cell()
        return self._p_cell(
            found.p_value, cell_notes.trend(found, self.series[number].analysis, self.request.style)
        )

    def _p_columns(self, number: int, spanner: Cell) -> list[Source]:
        series, style = self.series[number], self.request.style

        def term(slot: Slot) -> Cell:
            return self._p_cell(slot.terms[number].p_term) if number in slot.terms else Cell()

        def interaction(slot: Slot) -> Cell:
            if number not in slot.blocks or not (panel := slot.blocks[number]).by:
                return Cell()
            text = self._p_cell(panel.interaction.p_value).text
            return Cell(text or numbers.NOT_ESTIMABLE, cell_notes.on_interaction(panel))

        sources: list[Source] = []
        if not style.p_on_levels:
            heading = Cell(style.p_heading, (f"{cell_notes.name_of_test(series.analysis, series.panels)}.",))
            sources.append((Column(heading, spanner), term))
        if not style.trend_as_row:
            heading = Cell(f"{style.p_heading} for trend")
            sources.append((Column(heading, spanner), lambda slot: self._trend_cell(number, slot.terms)))
        heading = Cell(
            f"{style.p_heading} for interaction", (cell_notes.interaction_test(series, self.request),)
        )
        return [*sources, (Column(heading, spanner, "interaction", self._title(series)), interaction)]

    @cached_property
    def _is_signed(self) -> bool:
        return any(line.interval.low < 0 for panel in self._rows.panels for line in panel.lines)

    def _estimate(self, key: tuple[int, str], slot: Slot) -> Cell:
        if key not in slot.lines:
            is_first = key[1] == self.series[key[0]].analysis.outcomes[0]
            return self._trend_cell(key[0], slot.trends) if is_first else Cell()
        (panel, line), measure, style = slot.lines[key], self.measure, self.request.style
        if line.reference:
            return Cell(numbers.reference(measure.null, style), interval=line.interval)
        cell = estimate_cell(line.interval, measure, style, signed=self._is_signed)
        return replace(cell, notes=cell_notes.on_estimate(panel, line, measure.null))


def estimate_cell(interval: Interval, measure: Measure, style: Style, *, signed: bool) -> Cell:
    """Percentage points take one decimal fewer."""
    values = Interval(*(measure.factor * value for value in interval))
    digits = style.digits if measure.factor == 1 else max(style.digits - 1, 0)
    return Cell(numbers.interval(values, measure.null, digits, style, signed=signed), interval=values)


def abbreviations(measures: Sequence[Measure], rows: Sequence[Row]) -> list[str]:
    short = [pair for measure in measures for pair in measure.abbreviations]
    if any(numbers.NOT_ESTIMABLE in cell.text for row in rows for cell in row.cells[1:]):
        short.append((numbers.NOT_ESTIMABLE, "not estimable"))
    return footnotes.abbreviations(short)
