"""Lays the series of estimates out as rows and columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from rglm.caching import cached_property
from rglm.effects.comparisons.measures import Measure
from rglm.effects.comparisons.results import Counts, Line, Panel, Series
from rglm.effects.exposures.request import Request
from rglm.report.tables import footnotes
from rglm.report.tables.cluster_rows import cluster_rows
from rglm.report.tables.grid import Cell, Column, Grid, Row
from rglm.text import numbers
from rglm.text.numbers import Interval

_Source = tuple[Column, Callable[["_Slot"], Cell]]


@dataclass
class _Slot:
    """A row of the table, and what each series, by its number, has to show there for each of its outcomes.

    `terms` are the panels whose whole-term p-values stand in the row, and `blocks` those whose p-values
    for interaction do.
    """

    label: str
    indent: int
    lines: dict[tuple[int, str], tuple[Panel, Line]] = field(default_factory=dict)
    terms: dict[int, Panel] = field(default_factory=dict)
    blocks: dict[int, Panel] = field(default_factory=dict)
    children: dict[object, "_Slot"] = field(default_factory=dict)

    def child(self, label: str, key: object = None) -> "_Slot":
        return self.children.setdefault((label, key), _Slot(label, self.indent + 1))

    def descendants(self) -> list["_Slot"]:
        return [slot for child in self.children.values() for slot in (child, *child.descendants())]


@dataclass(frozen=True)
class EstimatesLayout:
    series: list[Series]
    measure: Measure
    request: Request

    def grid(self) -> Grid:
        sources = self._columns()
        first = Column(Cell("Subgroup" if self._is_compact else "Characteristic"), role="label")
        rows = tuple(
            Row((Cell(slot.label), *(cell(slot) for _, cell in sources)), slot.indent) for slot in self._slots
        )
        estimates = [place for place, (column, _) in enumerate(sources, 1) if column.role == "estimate"]
        by_column = dict(zip(estimates, self.series, strict=False))
        rows += cluster_rows(by_column, 1 + len(sources), self.request)
        short = self.measure.abbreviations
        if any(numbers.NOT_ESTIMABLE in cell.text for row in rows for cell in row.cells[1:]):
            short.append((numbers.NOT_ESTIMABLE, "not estimable"))
        remarks = [*footnotes.abbreviations(short), *self._notes.remarks]
        if self.comparison:
            remarks.append(f"Exposure: {self.comparison}.")
        columns = (first, *(column for column, _ in sources))
        return Grid(self.request.title, columns, rows, tuple(remarks), self.request.style.marks)

    @cached_property
    def _panels(self) -> list[Panel]:
        return [panel for series in self.series for panel in series.panels]

    @cached_property
    def _is_compact(self) -> bool:
        """Subgroups of a single comparison take one row each, as in the forest plot of a trial."""
        shapes = {(p.exposure.name, p.exposure.points, p.exposure.reference, len(p.by)) for p in self._panels}
        first = self._panels[0]
        return bool(self.request.by) and len(shapes) == len(first.by) == 1 and len(first.exposure.points) == 2

    @property
    def comparison(self) -> str:
        """What every row compares, if the rows are subgroups and so do not say."""
        exposure = self._panels[0].exposure
        if not self._is_compact:
            return ""
        if exposure.kind == "slope":
            return exposure.with_step
        other, reference = exposure.others[0].text, exposure.points[exposure.reference].text
        return f"{exposure.heading}, {exposure.worded(other)} vs {exposure.worded(reference)}"

    @cached_property
    def _slots(self) -> list[_Slot]:
        root, include = _Slot("", -1), self.request.include
        numbered = [(number, panel) for number, series in enumerate(self.series) for panel in series.panels]
        numbered.sort(
            key=lambda pair: next((k for k, key in enumerate(include) if key in pair[1].exposure.keys), 0)
        )
        for number, panel in numbered:
            exposure = panel.exposure
            heading = exposure.with_step or exposure.heading
            if self._is_compact:
                block = root.child(panel.by[0].heading, panel.by[0].name)
                slot = block.child(panel.by[0].worded(panel.stratum[0]))
            elif panel.by:
                modifiers = " and ".join(modifier.heading for modifier in panel.by)
                block = root.child(f"{heading}, by {modifiers}", exposure.identity)
                held = zip(panel.by, panel.stratum, strict=True)
                slot = block.child(
                    "; ".join(f"{modifier.heading}: {modifier.worded(text)}" for modifier, text in held)
                )
            else:
                block = slot = root.child(heading, exposure.identity)
            block.blocks[number] = slot.terms[number] = panel
            for line in panel.lines:
                if not (self._is_compact or exposure.kind == "slope"):
                    slot.child(exposure.worded(line.level)).lines[number, line.outcome] = panel, line
                elif not line.reference:
                    slot.lines[number, line.outcome] = panel, line
        return root.descendants()

    @cached_property
    def _notes(self) -> footnotes.Notes:
        return footnotes.of_models(self.series, self.request)

    @cached_property
    def _shares_counts(self) -> bool:
        def agree(slot: _Slot) -> bool:
            return len({repr(line.counts) for _, line in slot.lines.values()}) < 2

        return self._notes.same_people and all(map(agree, self._slots))

    def _columns(self) -> list[_Source]:
        style, everyone = self.request.style, range(len(self.series))
        estimate = self.measure.heading(self.request.level)
        sources = self._count_columns(everyone, Cell(), "") if self._shares_counts else []
        for number, series in enumerate(self.series):
            marks, title = self._notes.columns[number], self._title(series)
            if self.request.models[1:]:
                size = "" if series.crude else f" (n = {numbers.count(series.total.n, style)})"
                spanner, heading = Cell(title + size, marks), Cell(estimate)
            else:
                short = estimate[0].lower() + estimate[1:] if estimate[1].islower() else estimate
                spanner, heading = Cell(), Cell(f"{title} {short}" if title else estimate, marks)
            if not self._shares_counts:
                sources += self._count_columns(range(number, number + 1), spanner, title)
            sources += self._estimate_columns(number, heading, spanner, title)
            if not series.crude:
                sources += self._p_columns(number, spanner)
        return [(column, cell) for column, cell in sources if any(cell(slot).text for slot in self._slots)]

    def _estimate_columns(self, number: int, heading: Cell, spanner: Cell, title: str) -> list[_Source]:
        series = self.series[number]
        if not any(series.analysis.outcomes):
            return [(Column(heading, spanner, "estimate", title), partial(self._estimate, (number, "")))]
        names, sources = footnotes.category_names(series, self.request), list[_Source]()
        above = Cell(f"{spanner.text}, {heading.text}", spanner.notes) if spanner.text else heading
        for outcome in series.analysis.outcomes:
            name = names[outcome]
            if not series.analysis.standardised:
                name += f" vs {names[series.analysis.counting.categories[0]]}"
            column = Column(Cell(name), above, "estimate", f"{title}: {name}" if self.series[1:] else name)
            sources.append((column, partial(self._estimate, (number, outcome))))
        return sources

    def _title(self, series: Series) -> str:
        """What heads a series. That of a lone model says no more than is true of it."""
        if series.crude:
            return "Weighted univariable" if series.is_weighted else series.name
        if self.request.names or self.request.models[1:] or footnotes.adjusted_for(series, self.request):
            return series.name
        if series.is_weighted:
            return "Weighted"
        return "Unadjusted" if self.request.crude else ""

    def _count_columns(self, numbers_of_series: range, spanner: Cell, model: str) -> list[_Source]:
        first, style = self.series[numbers_of_series[0]], self.request.style
        counting, total = first.analysis.counting, first.total.n
        categories = list(footnotes.category_names(first, self.request).values())
        if categories:
            heading = "/".join(categories)
        elif counting.matched:
            heading = "Cases/controls"
        elif counting.person_time:
            heading = "Events/person-time"
        else:
            heading = f"Events/{style.count_heading}" if counting.events else style.count_heading

        def text(counts: Counts, category: int | None) -> str:
            if math.isnan(counts.n):
                return ""
            if counts.by_category:
                shown = counts.by_category if category is None else [counts.by_category[category]]
                return "/".join(numbers.count(part, style) for part in shown)
            if counting.person_time:
                time = footnotes.person_time(counts.person_time, style)
                return f"{numbers.count(counts.events, style)}/{time}"
            size = counts.n - counts.events if counting.matched else counts.n
            parts = [counts.events, size] if counting.events else [size]
            return "/".join(numbers.count(part, style) for part in parts)

        def cell(of_reference: bool, slot: _Slot, category: int | None = None) -> Cell:
            for panel, line in (
                found for (number, _), found in slot.lines.items() if number in numbers_of_series
            ):
                counts = (panel.lines[panel.exposure.reference] if of_reference else line).counts
                # A slope has no group of its own, and the footnote counts everyone.
                is_everyone = not panel.by and panel.exposure.kind == "slope" and counts.n == total
                return Cell("" if is_everyone and not categories else text(counts, category))
            return Cell()

        exposure = self._panels[0].exposure
        if not self._is_compact or exposure.kind != "levels":
            if categories:
                above = Cell(
                    f"{spanner.text}, {style.count_heading}" if spanner.text else style.count_heading
                )
                return [
                    (Column(Cell(name), above, "count", model), partial(cell, False, category=place))
                    for place, name in enumerate(categories)
                ]
            return [(Column(Cell(heading), spanner, "count", model), partial(cell, False))]
        groups = [(exposure.others[0], False), (exposure.points[exposure.reference], True)]
        above, after = (spanner, f", {heading}") if spanner.text else (Cell(heading), "")
        return [
            (
                Column(
                    Cell(f"{exposure.heading}: {exposure.worded(point.text)}{after}"), above, "count", model
                ),
                partial(cell, of_reference),
            )
            for point, of_reference in groups
        ]

    def _p_columns(self, number: int, spanner: Cell) -> list[_Source]:
        request, analysis = self.request, self.series[number].analysis
        test, name = footnotes.test(analysis), request.style.p_heading

        def p_cell(p: float, *notes: str) -> Cell:
            return Cell(numbers.p_value(p, request.style, request.level), notes)

        def term(slot: _Slot) -> Cell:
            return p_cell(slot.terms[number].p_term) if number in slot.terms else Cell()

        def trend(slot: _Slot) -> Cell:
            found = slot.terms[number].trend if number in slot.terms else None
            return p_cell(found.p_value, footnotes.trend(found, analysis, request.style)) if found else Cell()

        def interaction(slot: _Slot) -> Cell:
            if number not in slot.blocks or not slot.blocks[number].by:
                return Cell()
            panel = slot.blocks[number]
            return Cell(
                p_cell(panel.interaction.p_value).text or numbers.NOT_ESTIMABLE, footnotes.left_out(panel)
            )

        return [
            (Column(Cell(name, (f"{test}.",)), spanner), term),
            (Column(Cell(f"{name} for trend"), spanner), trend),
            (
                Column(
                    Cell(f"{name} for interaction", (footnotes.interaction_test(analysis, request),)),
                    spanner,
                    "interaction",
                    self._title(self.series[number]),
                ),
                interaction,
            ),
        ]

    @cached_property
    def _is_signed(self) -> bool:
        return any(line.interval.low < 0 for panel in self._panels for line in panel.lines)

    def _estimate(self, key: tuple[int, str], slot: _Slot) -> Cell:
        if key not in slot.lines:
            return Cell()
        (panel, line), measure, style = slot.lines[key], self.measure, self.request.style
        values = Interval(*(measure.factor * value for value in line.interval))
        if line.reference:
            return Cell(numbers.reference(measure.null, style), interval=values)
        digits = style.digits if measure.factor == 1 else max(style.digits - 1, 0)
        text = numbers.interval(values, measure.null, digits, style, signed=self._is_signed)
        return Cell(text, footnotes.on_estimate(panel, line, measure.null), values)
