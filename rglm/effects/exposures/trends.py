"""Which of a table's variables get a test for trend, and with what scores."""

from collections.abc import Sequence

import numpy as np

from rglm.arrays import Floats
from rglm.data.tables import ValueTable
from rglm.data.values import Value
from rglm.design.frame import Frame
from rglm.effects.distribution import quantiles
from rglm.effects.exposures.exposure import Exposure
from rglm.effects.exposures.request import Request
from rglm.effects.trend import level_scores
from rglm.effects.variables import unlabelled
from rglm.errors import RglmError, listing, require_choice
from rglm.expressions.evaluation import Scope
from rglm.fit.fit import Fit
from rglm.formula.syntax import Name
from rglm.text.intervals import reading_order


def scores_for(model: Fit, exposure: Exposure, request: Request) -> dict[str, float] | None:
    """The scores of an exposure's levels, or None if it gets no test in this model.

    They are found once, so that every subgroup has the same, whichever levels it holds.
    """
    key = next((key for key in exposure.keys if key in request.trend), None)
    if key is None or exposure.kind != "levels" or not exposure.points[2:] or exposure.variable.modifiers:
        return None
    if request.trend_where_graded and not exposure.graded:
        return None
    given = request.trend[key]
    if isinstance(given, str):
        require_choice(f"trend[{key!r}]", given, ("median",))
        medians = np.mean([_medians(fit, exposure) for fit in model.single_fits], axis=0).tolist()
        given = {point.value: median for point, median in zip(exposure.points, medians, strict=True)}
    scores = level_scores(model, exposure.variable, given)
    return {level: scores[level] for level in reading_order(list(scores))}


def refuse_untested(request: Request, tested: Sequence[Exposure]) -> None:
    """Refuse a `trend` that names a variable which no model could test."""
    keys = {key for exposure in tested for key in exposure.keys}
    untested = [key for key in request.trend if key not in keys]
    if untested and not (request.trend_where_graded and tested):
        raise RglmError(
            f"There is no trend to test in {listing(untested)}. That needs a variable that the table shows "
            "by three or more ordered levels, and that is in no interaction. A number's own P value is its "
            "test for trend, and text needs scores: trend={name: {level: score}}."
        )


def _medians(model: Fit, exposure: Exposure) -> list[float]:
    """The median in each level of the numbers that the levels were made from."""
    variable, memory = exposure.variable, model.design.memory
    node = (
        unlabelled(model.design.formula.variables[variable.labels[0]])
        if variable.direct
        else Name(variable.name)
    )

    def values(frame: Frame) -> Value:
        return Scope(ValueTable(frame.columns, frame.size), memory).variable(node).value

    if not isinstance(values(model.rows.source.empty), np.ndarray):
        raise RglmError(
            f"{exposure.name} holds categories, so its levels have no medians. Cut the numbers in the "
            "formula, as in cut(bmi, c(0, 25, 30, Inf)), or give the scores: trend={name: {level: score}}."
        )

    def median(place: int) -> float:
        def read(frame: Frame) -> Floats:
            return np.where(exposure.codes(frame) == place, np.asarray(values(frame)), np.nan)

        return quantiles(model, read, [0.5])[0]

    return model.rows.source.each(median, range(len(exposure.points)), "Finding medians")
