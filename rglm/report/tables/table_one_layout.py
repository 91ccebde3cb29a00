"""Lays Table 1 out as rows and columns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import mode

import numpy as np

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.data.dates import Dates, as_dates, on_calendar
from rglm.effects.descriptive.characteristics import Description
from rglm.report.tables import footnotes
from rglm.report.tables.grid import Cell, Column, Row
from rglm.text import numbers
from rglm.text.style import Style
from rglm.text.units import split_unit


@dataclass(frozen=True)
class Characteristic:
    """`levels` is None for a number. `words` stand for some levels on the page.

    `days` is an empty column of its kind, if it holds dates or durations.
    """

    name: str
    heading: str
    summary: Description
    median: bool = False
    levels: list[str] | None = None
    words: Mapping[str, str] = field(default_factory=dict)
    days: Floats | None = None

    @property
    def heading_with_unit(self) -> str:
        """A duration is in days, whatever its label says."""
        is_duration = self.days is not None and not isinstance(self.days, Dates)
        return f"{split_unit(self.heading)[0]}, days" if is_duration else self.heading

    @property
    def kind(self) -> str:
        return "proportions" if self.levels else "medians" if self.median else "means"


@dataclass(frozen=True)
class TableOneLayout:
    characteristics: list[Characteristic]
    style: Style
    smd: bool

    def columns(self, grouping: str, names: list[str], sizes: list[int]) -> tuple[Column, ...]:
        columns = [Column(Cell("Characteristic"), role="label")]
        for place, (name, size) in enumerate(zip(names, sizes, strict=True)):
            unbroken = f"(n = {numbers.count(size, self.style)})".replace(" ", "\N{NO-BREAK SPACE}")
            columns.append(Column(Cell(f"{name} {unbroken}"), Cell(grouping if place else "")))
        if self.smd:
            pairs = ", averaged over all pairs of groups" if len(names) > 3 else ""
            columns.append(Column(Cell("SMD", (f"Absolute standardised mean difference{pairs}.",))))
        if self._usual_tests:
            note = "; ".join(f"{test} for {kind}" for kind, test in self._usual_tests.items())
            columns.append(Column(Cell(self.style.p_heading, (f"{note}.",))))
        return tuple(columns)

    def rows(self) -> tuple[Row, ...]:
        return tuple(row for each in self.characteristics for row in self._rows(each))

    def remarks(self) -> list[str]:
        lone = any(
            each.kind == "means" and (each.summary.statistics["n"] == 1).any()
            for each in self.characteristics
        )
        remarks = footnotes.abbreviations([(numbers.NOT_ESTIMABLE, "not estimable")] * lone)
        if any(each.levels and each.summary.missing[0] for each in self.characteristics):
            remarks.append("Percentages are of those with a known value.")
        return remarks

    @cached_property
    def _usual_tests(self) -> dict[str, str]:
        """The commonest test of each kind of statistic. The heading names these, and cells the others."""
        used: dict[str, list[str]] = {}
        for each in self.characteristics:
            if each.summary.test:
                used.setdefault(each.kind, []).append(each.summary.test[0])
        return {kind: mode(tests) for kind, tests in used.items()}

    def _rows(self, each: Characteristic) -> list[Row]:
        summary, style = each.summary, self.style
        if each.levels is None:
            statistic = "median (IQR)" if each.median else "mean (SD)"
            texts, below = _numeric_texts(each, style), []
        else:
            statistic, texts = f"{style.count_heading} (%)", [""] * len(summary.missing)
            counts, percents = (summary.statistics[name].T.tolist() for name in ("n", "percent"))
            below = [
                [each.words.get(level, level), *map(self._share, ns, shares)]
                for level, ns, shares in zip(each.levels, counts, percents, strict=True)
            ]
        if summary.missing[0]:
            below.append(["Missing", *(numbers.count(n, style) for n in summary.missing)])
        comparisons = self._comparisons(each)
        return [
            Row((Cell(f"{each.heading_with_unit}, {statistic}"), *map(Cell, texts), *comparisons)),
            *(Row((*map(Cell, line), *[Cell()] * len(comparisons)), 1) for line in below),
        ]

    def _share(self, n: float, percent: float) -> str:
        count = numbers.count(n, self.style)
        return count if math.isnan(percent) else f"{count} ({numbers.percent(percent / 100, self.style)})"

    def _comparisons(self, each: Characteristic) -> list[Cell]:
        difference, (test, p_value) = each.summary.smd, each.summary.test or ("", math.nan)
        cells = [
            Cell("" if math.isnan(difference) else numbers.standardised(difference, self.style))
        ] * self.smd
        if self._usual_tests:
            is_marked = not math.isnan(p_value) and test != self._usual_tests[each.kind]
            cells.append(Cell(numbers.p_value(p_value, self.style), (f"{test}.",) * is_marked))
        return cells


def _numeric_texts(characteristic: Characteristic, style: Style) -> list[str]:
    """One decimal, or as many as show two figures of a small spread."""
    columns = {name: values[:, 0].tolist() for name, values in characteristic.summary.statistics.items()}
    spread = columns["q3"][0] - columns["q1"][0] if characteristic.median else columns["sd"][0]
    digits = min(max(1, numbers.decimals_for(spread, 2)), 12)
    texts = {
        name: [numbers.fixed(value, digits, style) for value in values] for name, values in columns.items()
    }
    is_dated = isinstance(characteristic.days, Dates)
    if isinstance(characteristic.days, Dates):
        layout = "%Y-%m-%d %H:%M" if 0 < spread < 1 else "%Y-%m-%d"
        for name in ("mean", "q1", "median", "q3"):
            dates = as_dates(np.array(columns[name]), characteristic.days.zone)
            texts[name] = list(on_calendar(dates).strftime(layout).fillna(""))
        texts["sd"] = [f"{text} days" for text in texts["sd"]]
    if characteristic.median:
        signed = is_dated or any(value < 0 for value in columns["q1"])
        centres = texts["median"]
        spreads = [
            numbers.span(low, high, style, signed=signed)
            for low, high in zip(texts["q1"], texts["q3"], strict=True)
        ]
    else:
        centres, spreads = texts["mean"], texts["sd"]
    return [
        f"{centre} ({spread})" if n else ""
        for n, centre, spread in zip(columns["n"], centres, spreads, strict=True)
    ]
