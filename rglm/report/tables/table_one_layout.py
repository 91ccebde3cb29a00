"""Lays Table 1 out as rows and columns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import mode

import numpy as np

from rglm.caching import cached_property
from rglm.data.dates import Dates, as_dates, on_calendar
from rglm.data.imputed import Imputation
from rglm.effects.descriptive.characteristics import Description
from rglm.effects.descriptive.sample import Categories, Characteristic, Sample
from rglm.formula.syntax import Name
from rglm.report.tables import footnotes
from rglm.report.tables.grid import Cell, Column, Grid, Row
from rglm.report.tables.table import ForestPlot
from rglm.text import numbers
from rglm.text.numbers import Interval
from rglm.text.style import Style
from rglm.text.units import split_unit
from rglm.text.wording import Wording, is_yes_no

_STAGES = ("Before weighting", "After weighting")
_IMBALANCE = 0.1


@dataclass(frozen=True)
class TableOneLayout:
    """`file_labels` are the descriptions that a file gave to its columns."""

    sample: Sample
    wording: Wording
    file_labels: Mapping[str, str]
    style: Style
    title: str
    wants_smd: bool
    is_survey: bool
    imputation: Imputation | None

    def grid(self) -> Grid:
        rows = tuple(row for each in self.sample.characteristics for row in self._rows(each))
        columns = (Column(Cell("Characteristic"), role="label"), *self._columns())
        return Grid(self.title, columns, rows, tuple(self._remarks()), self.style.marks)

    def balance_plot(self) -> ForestPlot | None:
        """The standardised differences alone, a row for each characteristic."""
        if len(self.sample.sizes) < 3:
            return None
        stages = _STAGES if self._has_stages else ("",)
        columns = [Column(Cell("SMD"), role="estimate", model=stage) for stage in stages]
        rows, largest = [], 2 * _IMBALANCE
        for each in self.sample.characteristics:
            differences = [summary.smd for summary in _summaries(each)]
            cells = [Cell(self._smd(smd), interval=Interval(smd, smd, smd)) for smd in differences]
            rows.append(Row((Cell(split_unit(self._heading(each))[0]), *cells)))
            largest = max([largest, *filter(math.isfinite, differences)])
        label = Column(Cell("Characteristic"), role="label")
        grid = Grid(self.title, (label, *columns), tuple(rows), (), self.style.marks)
        return ForestPlot(grid, "Absolute standardised mean difference", "SMD", 0, (0, largest), _IMBALANCE)

    @property
    def _has_stages(self) -> bool:
        return self.sample.effective_sizes is not None

    @property
    def _has_smd(self) -> bool:
        return self.wants_smd and len(self.sample.sizes) > 2

    @property
    def _shown(self) -> slice:
        """Of everyone and the groups. Two stages leave no room for everyone, who say nothing of balance."""
        return slice(1 if self._has_stages and self.sample.grouping else 0, None)

    @cached_property
    def _grouping(self) -> str:
        grouping = self.sample.grouping
        return self.wording.heading(grouping.node, self.file_labels) if grouping else ""

    def _level_texts(self, categories: Categories) -> list[str]:
        node, levels = categories.node, categories.levels
        words = self.wording.words(node, levels, self.style, categories.quantile_groups)
        return [words.get(name, name) for name in self.wording.level_names(node, levels)]

    def _heading(self, each: Characteristic) -> str:
        """A duration is in days, whatever its label says."""
        heading = self.wording.heading(each.categories.node, self.file_labels)
        is_duration = each.days is not None and not isinstance(each.days, Dates)
        return f"{split_unit(heading)[0]}, days" if is_duration else heading

    def _columns(self) -> list[Column]:
        sample = self.sample
        groups = self._level_texts(sample.grouping) if sample.grouping else []
        pairs = ", averaged over all pairs of groups" if groups[2:] else ""
        smd = [Cell("SMD", (f"Absolute standardised mean difference{pairs}.",))] if self._has_smd else []
        if sample.effective_sizes is not None:
            names = ["Overall", *(f"{self._grouping}: {group}" for group in groups)]
            before = self._sized(names, "n", sample.sizes)
            after = self._sized(names, "ESS", [round(size) for size in sample.effective_sizes])
            return [
                Column(heading, Cell(stage))
                for stage, headings in zip(_STAGES, (before, after), strict=True)
                for heading in (*headings, *smd)
            ]
        overall, *others = self._sized(["Overall", *groups], "n", sample.sizes)
        columns = [
            Column(overall),
            *(Column(cell, Cell(self._grouping)) for cell in others),
            *map(Column, smd),
        ]
        if self._usual_tests:
            note = "; ".join(f"{test} for {kind}" for kind, test in self._usual_tests.items())
            columns.append(Column(Cell(self.style.p_heading, (f"{note}.",))))
        return columns

    def _sized(self, names: list[str], symbol: str, sizes: list[float]) -> list[Cell]:
        counts = [f"({symbol} = {numbers.count(size, self.style)})" for size in sizes]
        unbroken = [count.replace(" ", "\N{NO-BREAK SPACE}") for count in counts]
        return [Cell(f"{name} {count}") for name, count in zip(names, unbroken, strict=True)][self._shown]

    def _remarks(self) -> list[str]:
        characteristics = self.sample.characteristics
        short = [("ESS", "effective sample size")] if self._has_stages else []
        if any(
            np.isnan(summary.statistics["sd"][summary.statistics["n"] > 0]).any()
            for each in characteristics
            if each.kind == "means"
            for summary in _summaries(each)
        ):
            short.append((numbers.NOT_ESTIMABLE, "not estimable"))
        remarks = footnotes.abbreviations(short)
        if any(each.categories.levels and each.summary.missing[0] for each in characteristics):
            remarks.append("Percentages are of those with a known value.")
        if self._has_stages:
            remarks.append("After weighting, all statistics are weighted, and percentages have no counts.")
        if self.is_survey:
            remarks.append("Counts are unweighted; all other statistics use the survey weights.")
        remarks += self._imputed()
        exclusions = self.sample.exclusions
        if left_out := exclusions.incomplete + exclusions.weightless:
            lacking = [self.wording.heading(Name(name), self.file_labels) for name in exclusions.missing]
            reasons = ["no weight" if name == "weights" else f"no value of {name}" for name in lacking]
            if exclusions.weightless:
                reasons.append("no weight")
            verb = "is" if left_out == 1 else "are"
            remarks.append(
                f"{numbers.count(left_out, self.style)} with {' or '.join(reasons)} {verb} excluded."
            )
        return remarks

    def _imputed(self) -> list[str]:
        if self.imputation is None:
            return []
        headings = {name: self.wording.heading(Name(name), self.file_labels) for name in self.sample.columns}
        sentences = footnotes.imputed(self.imputation, headings, self.sample.positions, self.style)
        if not sentences:
            return []
        sentences.append(
            f"Statistics are means over {self.imputation.count} imputed data sets, with counts rounded."
        )
        if self._usual_tests:
            sentences.append("Tests are pooled over them.")
        return [" ".join(sentences)]

    @cached_property
    def _usual_tests(self) -> dict[str, str]:
        """The commonest test of each kind of statistic. The heading names these, and cells the others."""
        used: dict[str, list[str]] = {}
        for each in self.sample.characteristics:
            if each.summary.test:
                used.setdefault(each.kind, []).append(each.summary.test[0])
        return {kind: mode(tests) for kind, tests in used.items()}

    def _rows(self, each: Characteristic) -> list[Row]:
        levels = self._level_texts(each.categories) if each.categories.levels else []
        statistic = (
            f"{self.style.count_heading} (%)" if levels else "median (IQR)" if each.median else "mean (SD)"
        )
        labels = [
            f"{self._heading(each)}, {statistic}",
            *levels,
            *(["Missing"] if each.summary.missing[0] else []),
        ]
        lines = [[Cell(label)] for label in labels]
        for summary in _summaries(each):
            for number, texts in enumerate(self._texts(each, summary)):
                lines[number] += map(Cell, texts[self._shown])
                if self._has_smd:
                    lines[number].append(Cell("" if number else self._smd(summary.smd)))
        if self._usual_tests:
            for number, line in enumerate(lines):
                line.append(Cell() if number else self._p_value(each))
        if self.style.yes_no_on_one_line and is_yes_no(levels):
            yes = lines[1 + [level.lower() for level in levels].index("yes")]
            lines[:3] = [[own if own.text else other for own, other in zip(lines[0], yes, strict=True)]]
        return [Row(tuple(line), min(number, 1)) for number, line in enumerate(lines)]

    def _texts(self, each: Characteristic, summary: Description) -> list[list[str]]:
        """For each line, the texts of everyone and of each group."""
        blank = [""] * len(summary.missing)
        is_after = each.unweighted is not None and summary is each.summary
        if each.categories.levels:
            counts, percents = (summary.statistics[name].T.tolist() for name in ("n", "percent"))
            lines = [blank] + [
                [self._share(None if is_after else n, percent) for n, percent in zip(*line, strict=True)]
                for line in zip(counts, percents, strict=True)
            ]
        else:
            lines = [_numeric_texts(each, summary, self.style)]
        if summary.missing[0]:
            lines.append(blank if is_after else [numbers.count(n, self.style) for n in summary.missing])
        return lines

    def _share(self, n: float | None, percent: float) -> str:
        """After weighting there is no count: its people would be imaginary."""
        share = "" if math.isnan(percent) else f"({numbers.percent(percent / 100, self.style)})"
        return share if n is None else f"{numbers.count(n, self.style)} {share}".strip()

    def _smd(self, difference: float) -> str:
        return "" if math.isnan(difference) else numbers.standardised(difference, self.style)

    def _p_value(self, each: Characteristic) -> Cell:
        test, p_value = each.summary.test or ("", math.nan)
        is_marked = not math.isnan(p_value) and test != self._usual_tests[each.kind]
        return Cell(numbers.p_value(p_value, self.style), (f"{test}.",) if is_marked else ())


def _summaries(each: Characteristic) -> list[Description]:
    return [each.summary] if each.unweighted is None else [each.unweighted, each.summary]


def _numeric_texts(characteristic: Characteristic, summary: Description, style: Style) -> list[str]:
    """One decimal, or as many as show two figures of a small spread."""
    columns = {name: values[:, 0].tolist() for name, values in summary.statistics.items()}
    overall = {name: float(values[0, 0]) for name, values in characteristic.summary.statistics.items()}
    spread = overall["q3"] - overall["q1"] if characteristic.median else overall["sd"]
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
