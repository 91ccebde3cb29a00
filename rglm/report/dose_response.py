"""A numeric exposure's curve: each value against a reference value."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import linalg

from rglm.arrays import Floats, Ints
from rglm.data.dates import Dates, Days, as_dates, on_calendar
from rglm.data.values import Factor, Value
from rglm.design.frame import Frame
from rglm.effects.distribution import quantiles
from rglm.effects.variables import Variable, find_variable, read_numbers, repeated_row
from rglm.engine.rows.rows import Block
from rglm.errors import RglmError, listing, warn
from rglm.inference.comparison.constraint_tests import constraint_test, default_method, described
from rglm.inference.intervals.contrasts import check_level
from rglm.inference.intervals.effect_table import exponentiated, wald_table
from rglm.inference.ratios import ratio_of
from rglm.models.glm.overdispersion import refuse_overdispersion
from rglm.protocols import Model, require
from rglm.text.console import format_numbers, grid, html_grid, html_text, printable
from rglm.text.units import split_unit
from rglm.variance.variance import Test
from rglm.variance.wording import describe_errors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RATIOS = {"odds": "Odds ratio", "risks": "Risk ratio", "rates": "Rate ratio", "means": "Ratio of means"}
_CURVE_POINTS, _PROBES, _BINS = 101, 2000, 40
# The curve leaves out the hundredth of the sample at each end, where a few rows would dominate the picture.
_SHARES = (0, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1)


def dose_response(
    model: Model, variable: str, reference: object = None, at: Any = None, *, level: float = 0.95
) -> "DoseResponse":
    """The effect of a numeric exposure at each of its values, against a reference value.

    Estimates are ratios for a logit or log link and differences for the identity link, with Wald intervals.

    Parameters
    ----------
    model
        Any fit in which the variable is not part of an interaction.
    variable
        A column of numbers or dates, which may enter through `ns`, `bs`, `poly`, `log` or several terms.
    reference
        The value to compare with. The default is the median. A date is written as "2020-12-31".
    at
        The values for `.to_frame()`. The default is 101, from the 1st to the 99th percentile.
    level
        The confidence level.

    Returns
    -------
    DoseResponse
        With `.to_frame()`, `.plot()`, and the p-values `.p_overall` and `.p_nonlinear`. These are by
        likelihood ratio where the model has a likelihood, and otherwise Wald's. `.p_nonlinear` is NaN
        unless a straight line is a special case of the curve.

    Examples
    --------
    >>> m = glm("low ~ ns(lwt, 3) + smoke", binomial, load_data("birthwt"))
    >>> curve = dose_response(m, "lwt", reference=120, at=[100, 150])
    >>> curve.to_frame().estimate.round(2).tolist()
    [1.76, 0.94]
    >>> curve.plot().savefig("weight.png")
    """
    link = require(model, None, "dose_response").family.link
    if link.ratio_of is None and not link.additive:
        raise RglmError(
            f"With the {link.name} link, the effect of an exposure depends on the other variables. Refit "
            "with a logit, log or identity link, or use standardize() with at=."
        )
    exposure = _numeric_exposure(model, variable)
    refuse_overdispersion(model)
    found = quantiles(model, lambda frame: _values(exposure, frame), _SHARES)
    percentiles = dict(zip(_SHARES, found, strict=True))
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
    curve = DoseResponse(model, exposure, references[0], asked, check_level(level), percentiles)
    curve.to_frame()  # Values that the formula cannot take are refused now.
    return curve


def _numeric_exposure(model: Model, name: str) -> Variable:
    exposure = find_variable(model, name, as_column=True)
    value = exposure.read(model.rows.source.empty)
    if isinstance(value, Factor) or all(label in model.design.levels for label in exposure.labels):
        raise RglmError(
            f"{exposure.name} enters the model as categories, and a curve needs numbers, as in ns(x, 3). For "
            "categories, use odds_ratios() or its kin, and trend_test()."
        )
    if exposure.modifiers:
        raise RglmError(
            f"The effect of {exposure.name} depends on {listing(sorted(exposure.modifiers))} in this model, "
            "so it has no single curve. Fit each group with subset, or use odds_ratios() or its kin with "
            "at=."
        )
    return exposure


def _values(exposure: Variable, frame: Frame) -> Floats:
    return np.asarray(exposure.read(frame))


@dataclass(frozen=True, eq=False, repr=False)
class DoseResponse:
    """`percentiles` are the exposure's, by share of the sample."""

    model: Model
    exposure: Variable
    reference: float
    at: list[float] | None
    level: float
    percentiles: dict[float, float]

    @property
    def p_overall(self) -> float:
        """That the exposure has no effect."""
        return self._overall.p_value

    @property
    def p_nonlinear(self) -> float:
        """That the curve is a straight line on the scale of the link."""
        return self._nonlinear.p_value

    def to_frame(self) -> pd.DataFrame:
        """`estimate`, `conf_low`, `conf_high` and `p_value`, indexed by the exposure's values."""
        return self._compared(self.at or np.linspace(*self._span(), _CURVE_POINTS).tolist())

    def plot(self) -> "Figure":
        """The curve and its band, above a histogram of the exposure."""
        from rglm.report.plots.curve import draw_curve

        low, high = self._span(self.reference, *(self.at or ()))
        values = np.union1d(np.linspace(low, high, 3 * _CURVE_POINTS), self.reference)
        title = self.model.frame.labels.get(self.exposure.name, self.exposure.name)
        if isinstance(self._example, Days) and not isinstance(self._example, Dates):
            title = f"{split_unit(title)[0]}, days"
        shares, edges = self._histogram(low, high)
        return draw_curve(
            self._compared(values.tolist()),
            (shares, self._index(edges.tolist())),
            reference=(int(np.searchsorted(values, self.reference)), self._reference_text),
            is_ratio=ratio_of(self.model) is not None,
            titles=(title, f"{self._measure} ({100 * self.level:g}% CI)"),
            p_values={"overall": self.p_overall, "non-linearity": self.p_nonlinear},
        )

    def __repr__(self) -> str:
        return printable("\n".join([self._heading, grid(*self._cells()), self._tests]))

    def _repr_html_(self) -> str:
        return html_text(self._heading) + html_grid(*self._cells()) + html_text(self._tests)

    @property
    def _example(self) -> Value:
        return self.exposure.read(self.model.rows.source.empty)

    @property
    def _reference_text(self) -> str:
        return self.exposure.written(self.model, [self.reference])[0]

    def _index(self, values: list[float]) -> "pd.Index[Any]":
        if isinstance(example := self._example, Dates):
            return on_calendar(as_dates(np.array(values), example.zone)).rename(self.exposure.name)
        return pd.Index(values, name=self.exposure.name)

    @property
    def _measure(self) -> str:
        difference = "Risk difference" if self.model.rows.outcome.event else "Mean difference"
        return _RATIOS.get(ratio_of(self.model) or "", difference)

    @property
    def _heading(self) -> str:
        robust = describe_errors(self.model.estimates.variance)
        return (
            f"{self._measure} against {self.exposure.name} = {self._reference_text}, with "
            f"{100 * self.level:g}% Wald intervals{f' from {robust}' if robust else ''}"
        )

    @property
    def _tests(self) -> str:
        return f"Overall:        {described(self._overall)}\nNon-linearity:  {described(self._nonlinear)}"

    def _cells(self) -> tuple[list[str], dict[str, list[str]]]:
        values = self.at or list(dict.fromkeys(self.percentiles[share] for share in _SHARES[2:-2]))
        table = self._compared(values).drop(columns="p_value")
        return self.exposure.written(self.model, values), {
            str(k): format_numbers(v, 3) for k, v in table.items()
        }

    def _span(self, *values: float) -> tuple[float, float]:
        low, high = self.percentiles[0.01], self.percentiles[0.99]
        ends = (low, high) if low < high else (self.percentiles[0], self.percentiles[1])
        return min(*ends, *values), max(*ends, *values)

    def _matrix(self, values: list[float]) -> Floats:
        return self.model.design.dense(self.exposure.set(repeated_row(self.model, len(values)), values))

    def _compared(self, values: list[float]) -> pd.DataFrame:
        rows = self._matrix([self.reference, *values])
        changes = rows[1:] - rows[0]
        changes[np.equal(values, self.reference)] = 0
        contrasts = self.model.estimates.of_contrasts(changes)
        table = wald_table(self.model, contrasts, self.level, self._index(values))
        return (exponentiated(table) if ratio_of(self.model) else table).drop(columns="std_error")

    def _histogram(self, low: float, high: float) -> tuple[Floats, Floats]:
        """The percentage of the sample in each bin, and the edges."""
        exposure, weighs_people = self.exposure, self.model.rows.outcome.event is not None
        edges = np.linspace(low, high, _BINS + 1)
        if (self._observed % 1 == 0).all():  # Bins that hold unequal numbers of whole values look jagged.
            step = np.ceil((high - low + 1) / _BINS)
            edges = np.arange(np.floor(low) - 0.5, high + step, step)

        def term(block: Block) -> tuple[Floats, float]:
            weights = block.weights if weighs_people else block.frame.freq
            counts = np.histogram(
                _values(exposure, block.frame), len(edges) - 1, (edges[0], edges[-1]), weights=weights
            )
            return counts[0], block.frame.size if weights is None else weights.sum()

        counts, total = self.model.rows.total(term)
        return 100 * counts / total, edges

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
    def _overall(self) -> Test:
        constraints = self.model.estimates.basis.omitting(self._columns)
        return constraint_test(self.model, constraints, default_method(self.model))

    @cached_property
    def _nonlinear(self) -> Test:
        """The straight lines are the multiples of one set of coefficients, if the curve can be one at all."""
        basis, probes = self.model.estimates.basis, self._observed
        columns = self._columns[~basis.aliased[self._columns]]
        if len(columns) == len(self._columns):  # Otherwise the curve is known only where there are data.
            probes = np.union1d(probes, np.linspace(self.percentiles[0], self.percentiles[1], _PROBES))
        curve, line = self._matrix(probes.tolist())[:, columns], probes - probes.mean()
        curve -= curve.mean(axis=0)
        sizes = np.linalg.norm(curve, axis=0)
        constraints = np.empty((0, basis.rank))
        if len(columns) > 1 and sizes.all():
            straight = np.linalg.lstsq(curve / sizes, line)[0]
            if np.linalg.norm(curve / sizes @ straight - line) < 1e-7 * np.linalg.norm(line):
                constraints = linalg.null_space(straight[None]).T * sizes @ basis.unit_contrasts(columns)
        return constraint_test(self.model, constraints, default_method(self.model))
