"""Lays two-by-two tables out: a row for each exposure, or for each of its strata."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan, nan
from typing import NamedTuple

import pandas as pd

from rglm.caching import cached_property
from rglm.effects.comparisons.measures import ODDS_RATIO, RISK_DIFFERENCE, RISK_RATIO, Measure
from rglm.effects.contingency.analysis import Stratification, Tabulated
from rglm.effects.contingency.sparse import LEAST_EXPECTED
from rglm.report.tables.estimates_layout import abbreviations, estimate_cell
from rglm.report.tables.grid import Cell, Column, Grid, Row
from rglm.report.tables.table import ForestPlot, JournalTable
from rglm.text import numbers
from rglm.text.style import Style

_CRUDE, _SUMMARY = "Crude", "Mantel-Haenszel"
_SPARSE_TABLE = (
    f"A cell expects under {LEAST_EXPECTED}, so exact mid-P methods replace Pearson's test and score limits."
)
_SPARSE_STRATA = (
    "Too sparse for Mantel and Haenszel's test, so it is exact (mid-P). The limits may be too narrow."
)


class _Words(NamedTuple):
    measure: Measure
    limits: str
    test: str


_WORDS = {
    "RR": _Words(RISK_RATIO, "score limits (Koopman)", "Pearson's chi-squared test"),
    "OR": _Words(ODDS_RATIO, "exact limits", "Fisher's exact test"),
    "RD": _Words(RISK_DIFFERENCE, "score limits (Mee)", "Pearson's chi-squared test"),
}


class Compared(NamedTuple):
    """One `level` of the exposure `term` against its `reference`, under its `heading`.

    `stratum_names` are those of the listed strata, in order. `incomplete` counts those who lack a value.
    """

    term: str
    level: str
    reference: str
    heading: str
    crude: Tabulated
    strata: Stratification | None
    stratum_names: Mapping[int, str]
    incomplete: int

    def lines(self) -> Iterator[tuple[str, Tabulated, Mapping[str, float]]]:
        """Each line's stratum, its numbers, and any P values for homogeneity."""
        yield _CRUDE, self.crude, {}
        if self.strata is not None:
            yield from ((name, self.strata.listed[code], {}) for code, name in self.stratum_names.items())
            yield _SUMMARY, self.strata.summary, self.strata.p_homogeneity


@dataclass(frozen=True)
class TwoByTwoLayout:
    """The first of the `measures` has the P values and the forest plot. `strata` is their heading, if any."""

    comparisons: Sequence[Compared]
    measures: Sequence[str]
    outcome: str
    strata: str
    level: float
    style: Style

    def table(self, title: str) -> JournalTable:
        rows = tuple(row for compared in self.comparisons for row in self._rows(compared))
        remarks = (*abbreviations([_WORDS[name].measure for name in self.measures], rows), self._method())
        first = self.measures[0]
        in_full = self._heading(first).replace(first, _WORDS[first].measure.name)
        grid = Grid(title, self._columns(), rows, remarks, self.style.marks)
        plot = ForestPlot(grid, in_full, self._heading(first), _WORDS[first].measure.null)
        return JournalTable(grid, self._frame(), self.style, plot)

    @property
    def _shows_risks(self) -> bool:
        """Odds ratios alone may be of cases and controls, who have no risks."""
        return list(self.measures) != ["OR"]

    def _heading(self, measure: str) -> str:
        return f"{measure}{', %' if measure == 'RD' else ''} ({100 * self.level:g}% CI)"

    def _columns(self) -> tuple[Column, ...]:
        first, *others = self.measures
        counts = Cell(f"Events/{self.style.count_heading} (%)" if self._shows_risks else "Cases/controls")
        test = _WORDS[first].test + ("; across strata, Mantel and Haenszel's." if self.strata else ".")
        columns = [
            Column(Cell("Exposure"), role="label"),
            Column(Cell("Exposed"), counts, "count"),
            Column(Cell("Reference"), counts, "count"),
            Column(Cell(self._heading(first)), role="estimate"),
            *(Column(Cell(self._heading(name))) for name in others),
            Column(Cell(self.style.p_heading, (test,))),
        ]
        if self.strata:
            name = "Breslow-Day-Tarone" if first == "OR" else "Score"
            note = f"{name} test that the {_WORDS[first].measure.scale.value} is the same in all strata."
            columns.append(
                Column(Cell(f"{self.style.p_heading} for homogeneity", (note,)), role="interaction")
            )
        return tuple(columns)

    def _method(self) -> str:
        limits = "; ".join(f"{name}, {_WORDS[name].limits}" for name in self.measures)
        sentences = [f"{self.outcome}."]
        if self.strata:
            sentences.append(f"Strata: {self.strata}.")
        sentences.append(f"Intervals{' of single tables' if self.strata else ''}: {limits}.")
        if self._shows_risks:
            sentences.append("Risks do not apply to a case-control sample.")
        return " ".join(sentences)

    def _rows(self, compared: Compared) -> Iterator[Row]:
        lost = numbers.count(compared.incomplete, self.style)
        label = Cell(
            compared.heading, (f"Excludes {lost} with missing values.",) if compared.incomplete else ()
        )
        if (strata := compared.strata) is None:
            yield Row((label, *self._cells(compared.crude)))
            return
        yield Row((label, *(Cell() for _ in self._columns()[1:])))
        for name, found, p_values in compared.lines():
            if not p_values:
                shown = name if found is compared.crude else f"{self.strata}: {name}"
                yield Row((Cell(shown), *self._cells(found), Cell()), 1)
                continue
            p_value = p_values[self.measures[0]]
            agreement = Cell(numbers.p_value(p_value, self.style, self.level))
            if isnan(p_value):
                reason = "too sparse" if strata.total - strata.empty > 1 else "too few"
                agreement = Cell(numbers.NOT_ESTIMABLE, (f"The strata are {reason} to compare.",))
            cells = self._cells(found, _SPARSE_STRATA)
            yield Row((Cell(name, self._strata_notes(strata)), *cells, agreement), 1)

    def _strata_notes(self, strata: Stratification) -> tuple[str, ...]:
        count, empty = (numbers.count(number, self.style) for number in (strata.total, strata.empty))
        if strata.empty:
            return (f"Leaves out {empty} of the {count} strata, with nobody in one group or both.",)
        return () if strata.listed else (f"Over {count} strata.",)

    def _cells(self, found: Tabulated, if_sparse: str = _SPARSE_TABLE) -> list[Cell]:
        (a, n1, c, n0), style = found.counts, self.style
        cells = [self._counts(a, n1), self._counts(c, n0)]
        for name, (interval, *_) in found.estimates.items():
            signed = name == "RD" and self._is_signed
            cells.append(estimate_cell(interval, _WORDS[name].measure, style, signed=signed))
        p_value = numbers.p_value(found.estimates[self.measures[0]].p_value, style, self.level)
        is_sparse = any(each.is_mid_p for each in found.estimates.values())
        return [*cells, Cell(p_value, (if_sparse,) if is_sparse else ())]

    @cached_property
    def _is_signed(self) -> bool:
        lines = (found for compared in self.comparisons for _, found, _ in compared.lines())
        return any(found.estimates["RD"].interval.low < 0 for found in lines)

    def _counts(self, events: float, people: float) -> Cell:
        style = self.style
        if not self._shows_risks:
            return Cell(f"{numbers.count(events, style)}/{numbers.count(people - events, style)}")
        share = f" ({numbers.percent(events / people, style)})" if people else ""
        return Cell(f"{numbers.count(events, style)}/{numbers.count(people, style)}{share}")

    def _frame(self) -> pd.DataFrame:
        records = []
        for compared in self.comparisons:
            for stratum, ((a, n1, c, n0), estimates), p_values in compared.lines():
                records += [
                    {
                        "term": compared.term,
                        "level": compared.level,
                        "reference_level": compared.reference,
                        "stratum": stratum,
                        "measure": measure,
                        "estimate": interval.estimate,
                        "conf_low": interval.low,
                        "conf_high": interval.high,
                        "p_value": p_value,
                        "p_homogeneity": p_values.get(measure, nan),
                        "events": round(a),
                        "n": round(n1),
                        "risk": a / n1 if n1 and self._shows_risks else nan,
                        "reference_events": round(c),
                        "reference_n": round(n0),
                        "reference_risk": c / n0 if n0 and self._shows_risks else nan,
                    }
                    for measure, (interval, p_value, _) in estimates.items()
                ]
        return pd.DataFrame(records)
