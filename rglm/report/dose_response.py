"""`dose_response`: a numeric exposure's curve, to print and to plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rglm.console import format_numbers, grid, html_grid, html_text, printable
from rglm.data.dates import Dates, Days
from rglm.effects.curve import Curve, find_curve
from rglm.engine.rows.outcome import categories_of
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.inference.comparison.constraint_tests import described
from rglm.text.units import split_unit
from rglm.variance.wording import describe_errors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CURVE_POINTS = 101
_PRINTED_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)


def dose_response(
    model: Fit,
    variable: str,
    reference: object = None,
    at: object = None,
    *,
    level: float = 0.95,
    outcome: object = None,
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
    outcome
        For a multinomial model, the category whose curve it is.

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
    curve = DoseResponse(
        find_curve(require_fit(model, "dose_response"), variable, reference, at, level, outcome)
    )
    curve.to_frame()  # Values that the formula cannot take are refused now.
    return curve


@dataclass(frozen=True, eq=False, repr=False)
class DoseResponse:
    curve: Curve

    @property
    def p_overall(self) -> float:
        """That the exposure has no effect."""
        return self.curve.overall.p_value

    @property
    def p_nonlinear(self) -> float:
        """That the curve is a straight line on the scale of the link."""
        return self.curve.nonlinear.p_value

    def to_frame(self) -> pd.DataFrame:
        """`estimate`, `conf_low`, `conf_high` and `p_value`, indexed by the exposure's values."""
        return self.curve.compared(self.curve.at or np.linspace(*self.curve.span(), _CURVE_POINTS).tolist())

    def plot(self) -> "Figure":
        """The curve and its band, above a histogram of the exposure."""
        from rglm.report.plots.curve import draw_curve

        low, high = self.curve.span(self.curve.reference, *(self.curve.at or ()))
        values = np.union1d(np.linspace(low, high, 3 * _CURVE_POINTS), self.curve.reference)
        title = self.curve.model.frame.labels.get(self.curve.exposure.name, self.curve.exposure.name)
        if isinstance(self.curve.example, Days) and not isinstance(self.curve.example, Dates):
            title = f"{split_unit(title)[0]}, days"
        shares, edges = self.curve.histogram(low, high)
        return draw_curve(
            self.curve.compared(values.tolist()),
            (shares, self.curve.index(edges.tolist())),
            reference=(int(np.searchsorted(values, self.curve.reference)), self._reference_text),
            is_ratio=self.curve.scale.is_ratio,
            titles=(title, f"{self._measure} ({100 * self.curve.level:g}% CI)"),
            p_values={"overall": self.p_overall, "non-linearity": self.p_nonlinear},
        )

    def __repr__(self) -> str:
        return printable("\n".join([self._heading, grid(*self._cells()), self._tests]))

    def _repr_html_(self) -> str:
        return html_text(self._heading) + html_grid(*self._cells()) + html_text(self._tests)

    @property
    def _reference_text(self) -> str:
        return self.curve.exposure.written(self.curve.model, [self.curve.reference])[0]

    @property
    def _measure(self) -> str:
        name, model = self.curve.scale.value.capitalize(), self.curve.model
        if outcome := model.estimates.parameters.equations[self.curve.equation]:
            return f"{name} of {outcome} vs {categories_of(model.rows.outcome).labels[0]}"
        return name

    @property
    def _heading(self) -> str:
        robust = describe_errors(self.curve.model.estimates.variance)
        return (
            f"{self._measure} against {self.curve.exposure.name} = {self._reference_text}, with "
            f"{100 * self.curve.level:g}% Wald intervals{f' from {robust}' if robust else ''}"
        )

    @property
    def _tests(self) -> str:
        overall, nonlinear = described(self.curve.overall), described(self.curve.nonlinear)
        return f"Overall:        {overall}\nNon-linearity:  {nonlinear}"

    def _cells(self) -> tuple[list[str], dict[str, list[str]]]:
        values = self.curve.at or list(
            dict.fromkeys(self.curve.percentiles[share] for share in _PRINTED_SHARES)
        )
        table = self.curve.compared(values).drop(columns="p_value")
        return self.curve.exposure.written(self.curve.model, values), {
            str(k): format_numbers(v, 3) for k, v in table.items()
        }
