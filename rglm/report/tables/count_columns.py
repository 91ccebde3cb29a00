"""The columns of a table of estimates that count people, events and person-time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from rglm.caching import cached_property
from rglm.effects.comparisons.results import Counts, EstimateSeries
from rglm.report.tables import footnotes
from rglm.report.tables.estimates_rows import EstimatesRows, Slot
from rglm.report.tables.grid import Cell, Column
from rglm.text import numbers

Source: TypeAlias = tuple[Column, Callable[[Slot], Cell]]


@dataclass(frozen=True)
class CountColumns:
    """Those that the series with these `numbers_of_series` share."""

    rows: EstimatesRows
    numbers_of_series: range

    def sources(self, spanner: Cell, model: str) -> list[Source]:
        exposure, style = self.rows.panels[0].exposure, self.rows.request.style
        if self.rows.is_compact and exposure.kind == "levels":
            points = exposure.others[0], exposure.points[exposure.reference]
            above, after = (spanner, f", {self._heading}") if spanner.text else (Cell(self._heading), "")
            headings = [Cell(f"{exposure.heading}: {exposure.worded(point.text)}{after}") for point in points]
            return [
                (Column(heading, above, "count", model), partial(self._cell, of_reference=of_reference))
                for heading, of_reference in zip(headings, (False, True), strict=True)
            ]
        if not self._categories:
            return [(Column(Cell(self._heading), spanner, "count", model), self._cell)]
        counted = f"{style.count_heading} (%)" if style.percentages else style.count_heading
        above = Cell(f"{spanner.text}, {counted}" if spanner.text else counted)
        return [
            (Column(Cell(name), above, "count", model), partial(self._cell, category=place))
            for place, name in enumerate(self._categories)
        ]

    @property
    def _first(self) -> EstimateSeries:
        return self.rows.series[self.numbers_of_series[0]]

    @cached_property
    def _categories(self) -> list[str]:
        return list(footnotes.category_names(self._first, self.rows.request).values())

    @property
    def _has_risks(self) -> bool:
        """Whether events are shown as a percentage of people. Counts of events may exceed them."""
        counting, outcome = self._first.analysis.counting, self._first.analysis.model.rows.outcome
        are_people = outcome.nature == "proportion" or (counting.events and outcome.binary)
        is_wanted = self.rows.request.style.percentages
        return is_wanted and are_people and not (counting.matched or counting.person_time)

    @property
    def _heading(self) -> str:
        counting, people = self._first.analysis.counting, self.rows.request.style.count_heading
        if self._categories:
            return "/".join(self._categories)
        if counting.matched:
            return "Cases/controls"
        if counting.person_time:
            return "Events/person-time"
        if self._has_risks:
            return f"Events/{people} (%)"
        return f"Events/{people}" if counting.events else people

    def _cell(self, slot: Slot, *, of_reference: bool = False, category: int | None = None) -> Cell:
        for (number, _), (panel, line) in slot.lines.items():
            if number in self.numbers_of_series:
                counts = (panel.lines[panel.exposure.reference] if of_reference else line).counts
                # A slope has no group of its own, and the footnote counts everyone.
                is_everyone = panel.exposure.kind == "slope" and counts.n == self._first.total.n
                is_added = any(each.total for each in slot.blocks.values())
                is_needed = panel.by or is_added or self.rows.request.by or self._categories
                return Cell("" if is_everyone and not is_needed else self._text(counts, category))
        for number, panel in slot.blocks.items():
            if number in self.numbers_of_series and panel.total and not self.rows.is_compact:
                return Cell(self._text(panel.total, category))
        return Cell()

    def _text(self, counts: Counts, category: int | None) -> str:
        counting, style = self._first.analysis.counting, self.rows.request.style
        if math.isnan(counts.n):
            return ""
        if counting.person_time:
            return f"{numbers.count(counts.events, style)}/{footnotes.person_time(counts.person_time, style)}"
        if category is not None:
            parts, has_share = [counts.by_category[category]], style.percentages
        elif counts.by_category:
            parts, has_share = list(counts.by_category), False
        else:
            size = counts.n - counts.events if counting.matched else counts.n
            parts, has_share = [counts.events, size] if counting.events else [size], self._has_risks
        text = "/".join(numbers.count(part, style) for part in parts)
        if not (has_share and (people := round(counts.n))):
            return text
        # Means over imputations are shown rounded, and a reader checks the percentage against those.
        return f"{text} ({numbers.percent(round(parts[0]) / people, style)})"
