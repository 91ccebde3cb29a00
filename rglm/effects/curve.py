"""A numeric exposure's curve: each value against a reference value."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from rglm.arrays import Bools, Floats, Ints
from rglm.caching import cached_property
from rglm.data.columns import level_label
from rglm.data.dates import Dates, as_dates, on_calendar
from rglm.data.typed_numbers import read_numbers
from rglm.data.values import Factor, Value
from rglm.design.frame import Frame
from rglm.effects.distribution import quantiles
from rglm.effects.histogram import bin_edges
from rglm.effects.variables import Variable, find_variable, repeated_row
from rglm.engine.rows.rows import Block
from rglm.errors import RglmError, listing, warn
from rglm.fit.fit import Fit
from rglm.fit.kind import Scale
from rglm.inference.comparison.constraint_tests import constraint_test, default_method
from rglm.inference.intervals.contrasts import check_level
from rglm.inference.intervals.effect_table import exponentiated, wald_table
from rglm.inference.overdispersion import refuse_overdispersion
from rglm.variance.variance import Test

_PROBES = 2000
# The curve leaves out the hundredth of the sample at each end, where a few rows would dominate the picture.
_SHARES = (0, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1)


def find_curve(
    model: Fit, variable: str, reference: object, at: object, level: float, outcome: object
) -> "Curve":
    if (scale := model.solution.scale) is None:
        raise RglmError(
            f"With the {model.kind.link} link, the effect of an exposure depends on the other variables. "
            "Refit with a logit, log or identity link, or use standardize() with at=."
        )
    exposure = _numeric_exposure(model, variable)
    refuse_overdispersion(model, exposure.labels)
    model.refuse_unforeseen()
    percentiles = _percentiles(model, exposure)
    example = exposure.read(model.rows.source.empty)
    references = [percentiles[0.5]] if reference is None else read_numbers("reference", reference, example)
    if len(references) > 1:
        given = listing(exposure.written(model, references))
        raise RglmError(f"reference must be one value of {exposure.name}, not {given}.")
    asked = None if at is None else read_numbers("at", at, example)
    low, high = percentiles[0], percentiles[1]
    if outside := [value for value in (*references, *(asked or ())) if not low <= value <= high]:
        first, last, *beyond = exposure.written(model, [low, high, *outside])
        warn(
            f"{exposure.name} runs from {first} to {last} in the data, so the curve at {listing(beyond)} "
            "is an extrapolation. Check the units, or choose values in that range."
        )
    return Curve(
        model,
        scale,
        _equation(model, outcome),
        exposure,
        references[0],
        asked,
        check_level(level),
        percentiles,
    )


def curve_within(whole: "Curve", fit: Fit) -> "Curve":
    """The same curve from the fit to a subgroup."""
    exposure, equations = replace(whole.exposure, design=fit.design), fit.estimates.parameters.equations
    if (outcome := whole.model.estimates.parameters.equations[whole.equation]) not in equations:
        raise RglmError(f"A subgroup has nobody in the category {outcome}. Leave it out with subset.")
    return replace(
        whole,
        model=fit,
        exposure=exposure,
        equation=equations.index(outcome),
        percentiles=_percentiles(fit, exposure),
    )


def _percentiles(model: Fit, exposure: Variable) -> dict[float, float]:
    found = quantiles(model, lambda frame: _values(exposure, frame), _SHARES)
    return dict(zip(_SHARES, found, strict=True))


def _equation(model: Fit, outcome: object) -> int:
    equations = model.estimates.parameters.equations
    if outcome is None and len(equations) == 1:
        return 0
    if not any(equations):
        raise RglmError("outcome= chooses a category of a multinomial model, and this model has one curve.")
    if outcome is None or level_label(outcome) not in equations:
        raise RglmError(
            f"This model has a curve for each category against the first. Choose one of "
            f"{listing([*map(repr, equations)], 12)}, as in outcome={equations[0]!r}."
        )
    return equations.index(level_label(outcome))


def _numeric_exposure(model: Fit, name: str) -> Variable:
    exposure = find_variable(model, name, as_column=True)
    value = exposure.read(model.rows.source.empty)
    if isinstance(value, Factor) or all(label in model.design.levels for label in exposure.labels):
        raise RglmError(
            f"{exposure.name} enters the model as categories, and a curve needs numbers, as in ns(x, 3). For "
            "categories, use odds_ratios() or its kin, and trend_test()."
        )
    return exposure


def _values(exposure: Variable, frame: Frame) -> Floats:
    return np.asarray(exposure.read(frame))


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """`percentiles` are the exposure's, by share of the sample."""

    model: Fit
    scale: Scale
    equation: int
    exposure: Variable
    reference: float
    at: list[float] | None
    level: float
    percentiles: dict[float, float]

    @property
    def example(self) -> Value:
        return self.exposure.read(self.model.rows.source.empty)

    def index(self, values: list[float]) -> "pd.Index[Any]":
        if isinstance(example := self.example, Dates):
            return on_calendar(as_dates(np.array(values), example.zone)).rename(self.exposure.name)
        return pd.Index(values, name=self.exposure.name)

    @property
    def extremes(self) -> tuple[float, float]:
        return self.percentiles[0], self.percentiles[1]

    def reaches(self, values: list[float]) -> Bools:
        low, high = self.extremes
        return np.greater_equal(values, low) & np.less_equal(values, high)

    def span(self, *values: float) -> tuple[float, float]:
        low, high = self.percentiles[0.01], self.percentiles[0.99]
        ends = (low, high) if low < high else (self.percentiles[0], self.percentiles[1])
        return min(*ends, *values), max(*ends, *values)

    def _matrix(self, values: list[float]) -> Floats:
        return self.model.design.dense(self.exposure.set(repeated_row(self.model, len(values)), values))

    def compared(self, values: list[float]) -> pd.DataFrame:
        rows = self._matrix([self.reference, *values])
        changes = rows[1:] - rows[0]
        changes[np.equal(values, self.reference)] = 0
        contrasts = self.model.estimates.of_contrasts(changes, self.equation)
        table = wald_table(self.model, contrasts, self.level, self.index(values))
        return (exponentiated(table) if self.scale.is_ratio else table).drop(columns="std_error")

    def edges(self, low: float, high: float) -> Floats:
        """Those of a histogram's bins."""
        return bin_edges(self._observed, low, high, self.model.rows.source.size)

    def histogram(self, edges: Floats) -> Floats:
        """The percentage of the sample in each bin."""
        exposure, weighs_people = self.exposure, self.model.rows.outcome.event is not None

        def term(block: Block) -> tuple[Floats, float]:
            weights = block.weights if weighs_people else block.frame.freq
            counts = np.histogram(
                _values(exposure, block.frame), len(edges) - 1, (edges[0], edges[-1]), weights=weights
            )
            return counts[0], block.frame.size if weights is None else weights.sum()

        counts, total = self.model.rows.total(term)
        return np.asarray(100 * counts / total)

    @cached_property
    def _observed(self) -> Floats:
        """Some of the exposure's values, spread over the rows."""
        source = self.model.rows.source
        values = np.unique(_values(self.exposure, source.thinned(max(1, source.size // _PROBES))))
        return np.asarray(values[~np.isnan(values)])

    @property
    def _columns(self) -> Ints:
        return np.array([column for term in self.exposure.terms for column in term.columns])

    @cached_property
    def overall(self) -> Test:
        return self._test(self.model.estimates.parameters.columns.omitting(self._columns))

    @cached_property
    def nonlinear(self) -> Test:
        """The straight lines are the multiples of one set of coefficients, if the curve can be one at all."""
        column_map, probes = self.model.estimates.parameters.columns, self._observed
        columns = self._columns[~column_map.aliased[self._columns]]
        if len(columns) == len(self._columns):  # Otherwise the curve is known only where there are data.
            probes = np.union1d(probes, np.linspace(self.percentiles[0], self.percentiles[1], _PROBES))
        curve, line = self._matrix(probes.tolist())[:, columns], probes - probes.mean()
        curve -= curve.mean(axis=0)
        sizes = np.linalg.norm(curve, axis=0)
        constraints = np.empty((0, column_map.rank))
        if len(columns) > 1 and sizes.all():
            straight = np.linalg.lstsq(curve / sizes, line)[0]
            if np.linalg.norm(curve / sizes @ straight - line) < 1e-7 * np.linalg.norm(line):
                constraints = linalg.null_space(straight[None]).T * sizes @ column_map.unit_contrasts(columns)
        return self._test(constraints)

    def _test(self, on_equation: Floats) -> Test:
        constraints = self.model.estimates.parameters.in_equation(on_equation, self.equation)
        return constraint_test(self.model, constraints, default_method(self.model))
