"""An exposure's curve in each subgroup, all against one reference value."""

from dataclasses import replace
from typing import NamedTuple

from rglm.effects.comparisons.measures import MEASURES
from rglm.effects.comparisons.results import Interaction
from rglm.effects.comparisons.series import find_series
from rglm.effects.curve import Curve, curve_within
from rglm.effects.exposures.exposure import Exposure
from rglm.effects.exposures.request import Request
from rglm.effects.exposures.subgroups import Grouping, grouping_of
from rglm.errors import RglmError, listing

_MOST_CURVES = 6


class Subgroups(NamedTuple):
    """`curves` are by the names of the `grouping`'s levels. One that cannot be fitted has none."""

    grouping: Exposure
    curves: dict[str, Curve]
    interaction: Interaction


def subgroup_curves(whole: Curve, request: Request) -> Subgroups:
    """As the tables find them under `by`, with the same refits, warnings and test for interaction."""
    model, name = whole.model, whole.exposure.name
    grouping = _grouping(whole, request)
    measure = next(each for each in MEASURES if each.scale is whole.scale)
    request = replace(request, include=(name,))
    (series,) = find_series([measure.analysis(model, None)], request, measure.null)
    panels = [panel for panel in series.panels if panel.by]
    curves = {}
    for point, panel in zip(grouping.exposure.points, panels, strict=True):
        if panel.refit.failed:
            continue
        where = grouping.text, str(point.value)
        fit = model.refit(grouping.within(model.design.formula), data=request.data, where=where)
        curves[point.text] = curve = curve_within(whole, fit)
        if not curve.reaches([whole.reference])[0]:
            reference, low, high = whole.exposure.written(model, [whole.reference, *curve.extremes])
            raise RglmError(
                f"Where {grouping.text} is {point.text}, {name} runs from {low} to {high}, and the reference "
                f"is {reference}. Choose a reference that every subgroup reaches."
            )
    if not curves:
        raise RglmError(f"The model cannot be fitted in any subgroup of {grouping.text}.")
    return Subgroups(grouping.exposure, curves, panels[0].interaction)


def _grouping(whole: Curve, request: Request) -> Grouping:
    if len(request.by) != 1:
        raise RglmError(f"by takes one column or expression here, not {list(request.by)}. Draw each apart.")
    grouping, exposure = grouping_of(whole.model, request.by[0], request), whole.exposure
    if (count := len(grouping.exposure.points)) > _MOST_CURVES:
        raise RglmError(
            f"by={grouping.text!r} has {count} levels, and one figure holds {_MOST_CURVES} curves. "
            "Merge levels, or fit some with subset."
        )
    beside = {label for term in exposure.terms for label in term.variables} - set(exposure.labels)
    held = {column for label in grouping.replaces for column in exposure.design.sources[label]}
    if beside - grouping.replaces or exposure.modifiers - held:
        raise RglmError(
            f"The effect of {exposure.name} depends on {listing(sorted(exposure.modifiers))} in this model, "
            f"so it has no single curve in each subgroup of {grouping.text}. Leave that product out."
        )
    return grouping
