"""`dose_response`: a numeric exposure's curve, to print and to plot."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

import numpy as np
import pandas as pd

from rglm.console import format_numbers, grid, html_grid, html_text, printable
from rglm.data.dates import Dates, Days
from rglm.effects.curve import Curve, find_curve
from rglm.effects.exposures.request import Request, read_request
from rglm.effects.subgroup_curves import Subgroups, subgroup_curves
from rglm.engine.rows.outcome import categories_of
from rglm.errors import RglmError, listing
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.formula.syntax import Name
from rglm.inference.comparison.constraint_tests import described
from rglm.text import numbers
from rglm.text.style import Style
from rglm.text.units import split_unit
from rglm.variance.wording import describe_errors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CURVE_POINTS = 101
_PRINTED_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)


class _Options(TypedDict, total=False):
    labels: Mapping[str, str] | None
    levels: Mapping[str, Mapping[Any, str]] | None
    style: str | Style | None
    level: float
    outcome: object
    data: object


@overload
def dose_response(
    model: Fit,
    variable: str,
    reference: object = None,
    at: object = None,
    *,
    by: str,
    **options: Unpack[_Options],
) -> "SubgroupResponses": ...
@overload
def dose_response(
    model: Fit,
    variable: str,
    reference: object = None,
    at: object = None,
    *,
    by: None = None,
    **options: Unpack[_Options],
) -> "DoseResponse": ...
def dose_response(
    model: Fit,
    variable: str,
    reference: object = None,
    at: object = None,
    *,
    by: str | None = None,
    labels: Mapping[str, str] | None = None,
    levels: Mapping[str, Mapping[Any, str]] | None = None,
    style: str | Style | None = None,
    level: float = 0.95,
    outcome: object = None,
    data: object = None,
) -> "DoseResponse | SubgroupResponses":
    """The effect of a numeric exposure at each of its values, against a reference value.

    Estimates are ratios for a logit or log link and differences for the identity link, with Wald intervals.

    Parameters
    ----------
    model
        Any fit in which the variable is not part of an interaction, unless that is with `by`.
    variable
        A column of numbers or dates, which may enter through `ns`, `bs`, `poly`, `log` or several terms.
    reference
        The value to compare with. The default is the median. A date is written as "2020-12-31".
    at
        The values for `.to_frame()`. The default is 101, from the 1st to the 99th percentile.
    by
        A column or expression with up to six levels. The model is refitted in each, with the same knots and
        reference. The result then has `.p_interaction`, and each subgroup's curve in `.groups`.
    labels, levels, style, level, data
        As in `odds_ratios`.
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
    request = read_request(
        require_fit(model, "dose_response"), by=by, labels=labels, levels=levels, style=style, data=data
    )
    curve = find_curve(model, variable, reference, at, level, outcome)
    exposure, whole = curve.exposure, DoseResponse(curve, request)
    if exposure.modifiers and by is None:
        raise RglmError(
            f"The effect of {exposure.name} depends on {listing(sorted(exposure.modifiers))} in this model, "
            "so it has no single curve. Draw one for each group with by=, or use odds_ratios() or its kin "
            "with at=."
        )
    whole.to_frame()  # Values that the formula cannot take are refused now.
    if by is not None:
        return SubgroupResponses(whole, subgroup_curves(curve, request))
    request.wording.warn_of_misspellings([exposure.name], model.frame.column_names(data) if labels else ())
    return whole


@dataclass(frozen=True, eq=False, repr=False)
class DoseResponse:
    """That of a subgroup has no estimate at values which the subgroup does not reach."""

    curve: Curve
    request: Request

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
        return self._compared(self.curve.at or np.linspace(*self.curve.span(), _CURVE_POINTS).tolist())

    def plot(self) -> "Figure":
        """The curve and its band, above a histogram of the exposure."""
        return self._draw({"": self}, self._p_texts())

    def _compared(self, values: list[float]) -> pd.DataFrame:
        table = self.curve.compared(values)
        if self.request.by:
            table.loc[~self.curve.reaches(values)] = np.nan
        return table

    def _drawn_span(self) -> tuple[float, float]:
        return self.curve.span(self.curve.reference, *(self.curve.at or ()))

    def _draw(self, responses: Mapping[str, "DoseResponse"], tests: list[str]) -> "Figure":
        """This curve gives the titles and the bins, and the `responses` are drawn under their names."""
        from rglm.report.plots.curve import Trace, draw_curves

        curve, spans, traces = self.curve, [each._drawn_span() for each in responses.values()], []
        edges = curve.edges(np.min(spans), np.max(spans))
        for (name, each), span in zip(responses.items(), spans, strict=True):
            values = np.union1d(np.linspace(*span, 3 * _CURVE_POINTS), curve.reference)
            traces.append(Trace(name, each._compared(values.tolist()), each.curve.histogram(edges)))
        title = self.request.wording.heading(Name(curve.exposure.name), curve.model.frame.labels)
        reference = self._reference_text
        if not isinstance(curve.example, Days):
            reference = reference.replace(".", self.request.style.decimal).replace("-", numbers.MINUS)
        elif not isinstance(curve.example, Dates):
            title = f"{split_unit(title)[0]}, days"
        return draw_curves(
            traces,
            curve.index(edges.tolist()),
            reference=curve.index([curve.reference]).to_numpy()[0],
            is_ratio=curve.scale.is_ratio,
            titles=(
                title,
                f"{self._measure} ({100 * curve.level:g}% CI)",
                "; ".join([f"Reference {reference}", *tests]),
            ),
            style=self.request.style,
        )

    def _p_texts(self) -> list[str]:
        return _stated({"overall": self.p_overall, "for non-linearity": self.p_nonlinear}, self.request.style)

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
        table = self._compared(values).drop(columns="p_value")
        return self.curve.exposure.written(self.curve.model, values), {
            str(k): format_numbers(v, 3) for k, v in table.items()
        }


@dataclass(frozen=True, eq=False, repr=False)
class SubgroupResponses:
    """A curve for each subgroup."""

    _whole: DoseResponse
    _subgroups: Subgroups

    @property
    def groups(self) -> dict[str, DoseResponse]:
        return {
            name: DoseResponse(curve, self._whole.request) for name, curve in self._subgroups.curves.items()
        }

    @property
    def p_interaction(self) -> float:
        """That the curves are the same, as a table with `by` tests it."""
        return self._subgroups.interaction.p_value

    def to_frame(self) -> pd.DataFrame:
        """Each subgroup's frame, indexed by the subgroup and the exposure's value."""
        frames = {name: each.to_frame() for name, each in self.groups.items()}
        return pd.concat(frames, names=[self._subgroups.grouping.name])

    def plot(self) -> "Figure":
        """The curves on one axis, above each subgroup's histogram."""
        named = {
            f"{self._name(name)} ({'; '.join(each._p_texts())})": each for name, each in self.groups.items()
        }
        return self._whole._draw(named, [self._test])

    def __repr__(self) -> str:
        parts = [f"{printable(self._name(name))}\n{each!r}" for name, each in self.groups.items()]
        return "\n\n".join([*parts, printable(self._test)])

    def _repr_html_(self) -> str:
        parts = [html_text(self._name(name)) + each._repr_html_() for name, each in self.groups.items()]
        return "".join([*parts, html_text(self._test)])

    def _name(self, level: str) -> str:
        grouping = self._subgroups.grouping
        return f"{grouping.heading}: {grouping.worded(level)}"

    @property
    def _test(self) -> str:
        stated = _stated({"for interaction": self.p_interaction}, self._whole.request.style)
        left_out = [*map(self._subgroups.grouping.worded, self._subgroups.interaction.left_out)]
        if not stated:
            return "No test for interaction"
        return f"{stated[0]}, without {listing(left_out)}" if left_out else stated[0]


def _stated(p_values: Mapping[str, float], style: Style) -> list[str]:
    """'P for non-linearity = .03', for each that exists."""
    texts = {name: numbers.p_value(p, style) for name, p in p_values.items() if not np.isnan(p)}
    return [
        f"{style.p_heading[0]} {name} {text[0] + ' ' + text[1:] if text[0] in '<>' else '= ' + text}"
        for name, text in texts.items()
    ]
