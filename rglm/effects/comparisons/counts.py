"""People, events and person-time in each cell of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from rglm.arrays import Floats
from rglm.data.factors import relabel
from rglm.design.frame import Frame
from rglm.effects.distribution import people_in
from rglm.effects.exposures.exposure import Exposure
from rglm.effects.whole_people import round_counts, round_cross_table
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
    categories: tuple[str, ...]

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
            categories=() if outcome.categories is None else outcome.categories.labels,
        )


def count(model: Fit, counting: Counting, groupings: Sequence[Sequence[Exposure]]) -> list[Floats]:
    """For each grouping, an array with an axis for each exposure and a last for what is counted.

    That is n, events, person-time and the people in each category. Imputed data sets are averaged.
    What the model does not have is NaN.
    """
    shapes = [tuple(len(exposure.points) for exposure in grouping) for grouping in groupings]

    def of_model(fit: Fit) -> tuple[Floats, ...]:
        outcome = fit.rows.outcome

        def of_frame(frame: Frame) -> list[Floats]:
            y, trials = outcome.values(frame)
            people = people_in(frame, trials, weighted=counting.weighted)
            exposed = multiply(people, frame.weights) if counting.weights_are_time else people
            amounts = [people, multiply(y, exposed)] if counting.events else [people]
            if counting.person_time:
                amounts.append(multiply(None if frame.offset is None else np.exp(frame.offset), exposed))
            totals: dict[tuple[Exposure, ...], Floats] = {}
            # Every numeric exposure has the same grouping, which is none.
            for grouping, shape in dict(zip(map(tuple, groupings), shapes, strict=True)).items():
                cells = np.zeros(frame.size, dtype=np.intp)
                for exposure in grouping:
                    cells = cells * len(exposure.points) + exposure.codes(frame)
                sums = np.full((prod(shape), 3 + len(counting.categories)), np.nan)
                for place, amount in enumerate(amounts):
                    sums[:, place] = np.bincount(cells, amount, len(sums))
                if outcome.categories is not None:
                    # A refit may lack some categories.
                    places = relabel(y.astype(np.intp), outcome.categories.labels, counting.categories)
                    width = len(counting.categories)
                    sums[:, 3:] = np.bincount(cells * width + places, people, len(sums) * width).reshape(
                        -1, width
                    )
                totals[grouping] = sums
            return [totals[tuple(grouping)] for grouping in groupings]

        # A matched set that lacks a case or a control adds nothing to a fit.
        source = (fit.solution.seen(fit.rows) if counting.matched else fit.rows).source
        return tuple(total_over_frames(source, of_frame))

    by_fit = [of_model(fit) for fit in model.single_fits]
    means = [np.mean(sums, axis=0).round(8) for sums in zip(*by_fit, strict=True)]
    if model.imputation is not None:
        means = [_whole_people(sums, counting, binary=model.rows.outcome.binary) for sums in means]
    return [sums.reshape(*shape, -1) for shape, sums in zip(shapes, means, strict=True)]


def _whole_people(means: Floats, counting: Counting, *, binary: bool) -> Floats:
    """Rounded within each outcome, as in Table 1, so that the cells add up and the two tables agree."""
    whole = means.copy()
    if counting.categories:
        whole[:, 3:] = round_cross_table(means[:, 3:].T).T
        whole[:, 0] = whole[:, 3:].sum(axis=1)
    elif binary and counting.events:
        others, events = round_cross_table(np.array([means[:, 0] - means[:, 1], means[:, 1]]))
        whole[:, 0], whole[:, 1] = others + events, events
    else:
        for place in range(2 if counting.events else 1):
            whole[:, place] = round_counts(means[:, place])
    return whole
