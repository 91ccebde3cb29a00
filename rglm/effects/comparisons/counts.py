"""People, events and person-time in each cell of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from rglm.arrays import Floats
from rglm.design.frame import Frame
from rglm.effects.distribution import people_in
from rglm.effects.exposures.exposure import Exposure
from rglm.engine.rows.outcome import multiply
from rglm.engine.rows.rows import total_over_frames
from rglm.fit.fit import Fit


@dataclass(frozen=True)
class Counting:
    """What a model's rows count.

    `weighted`: the weights are people or trials. `weights_are_time`: they are the person-time of a rate.
    Any other weights, such as a survey's, are left out of the counts.
    """

    events: bool
    person_time: bool
    matched: bool
    weighted: bool
    weights_are_time: bool

    @classmethod
    def of(cls, model: Fit) -> "Counting":
        outcome = model.rows.outcome
        is_count = outcome.nature == "count"
        weights_are_time = is_count and outcome.weights == "denominators"
        has_offset = model.rows.source.empty.offset is not None
        return cls(
            events=is_count or outcome.nature == "proportion",
            person_time=weights_are_time or (is_count and has_offset),
            matched=outcome.matched,
            weighted=model.weights_are_people,
            weights_are_time=weights_are_time,
        )


def count(model: Fit, counting: Counting, groupings: Sequence[Sequence[Exposure]]) -> list[Floats]:
    """For each grouping, an array with an axis for each exposure and a last for n, events and person-time.

    Imputed data sets are averaged. What the model does not have is NaN.
    """
    shapes = [tuple(len(exposure.points) for exposure in grouping) for grouping in groupings]

    def of_model(fit: Fit) -> tuple[Floats, ...]:
        outcome = fit.rows.outcome

        def of_frame(frame: Frame) -> list[Floats]:
            y, trials = outcome.values(frame)
            people = people_in(frame, trials, weighted=counting.weighted)
            exposed = multiply(people, frame.weights) if counting.weights_are_time else people
            amounts = [people, multiply(y, exposed)]
            if counting.person_time:
                amounts.append(multiply(None if frame.offset is None else np.exp(frame.offset), exposed))
            totals: list[Floats] = []
            for grouping, shape in zip(groupings, shapes, strict=True):
                cells = np.zeros(frame.size, dtype=np.intp)
                for exposure in grouping:
                    cells = cells * len(exposure.points) + exposure.codes(frame)
                totals.append(
                    np.stack(
                        [np.bincount(cells, each, prod(shape)) for each in amounts], axis=-1, dtype=float
                    )
                )
            return totals

        # A matched set that lacks a case or a control adds nothing to a fit.
        source = (fit.solution.seen(fit.rows) if counting.matched else fit.rows).source
        return tuple(total_over_frames(source, of_frame))

    results = []
    by_fit = [of_model(fit) for fit in model.single_fits]
    for shape, *sums in zip(shapes, *by_fit, strict=True):
        result = np.full((prod(shape), 3), np.nan)
        known = 3 if counting.person_time else 2 if counting.events else 1
        result[:, :known] = np.mean(sums, axis=0)[:, :known].round(8)
        results.append(result.reshape(*shape, 3))
    return results
