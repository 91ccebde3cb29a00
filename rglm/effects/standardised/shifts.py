"""Many changes of an exposure for the price of a few.

An exposure that is in no interaction moves everyone's linear predictor by the same amount. Its changes then
differ only in an offset, and whatever is averaged is a smooth function of that. So it is found at a few
Chebyshev points and interpolated, however many levels there are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import asinh, ceil, pi
from typing import TypeAlias

import numpy as np
from numpy.polynomial import chebyshev

from rglm.arrays import Floats
from rglm.design.frame import Frame
from rglm.effects.variables import repeated_row
from rglm.fit.fit import Fit

Change: TypeAlias = Callable[[Frame], Frame]

# The logistic function has poles at ±πi, and these set how many points leave an error of exp(−this).
_LOG_ACCURACY = 28
_MOST_ERROR = 1e-10
# The first level may be one that separation sends to infinity.
_BASES_TRIED = 3


@dataclass(frozen=True)
class Basis:
    """What is computed: the change `base` with each of `shifts` added to the offset, and then each `direct`.

    `weights` turns those results into the ones for the changes that were asked for. `steps` has what each of
    these adds to the base's columns, as weights on θ. If there is `interpolation`, it gives the series.
    """

    direct: Sequence[Change]
    weights: Floats
    steps: Floats
    base: Change | None = None
    shifts: Sequence[float] = ()
    interpolation: Floats | None = None

    def is_accurate(self, means: Floats) -> bool:
        """Whether the series has converged for these means, as it need not near a link's own pole."""
        if self.interpolation is None:
            return True
        shifted = means[: len(self.shifts)]
        return not np.abs(self.interpolation[-2:] @ shifted).max() > _MOST_ERROR * np.abs(shifted).min()


def bases_for(model: Fit, changes: Sequence[Change], *, additive: bool) -> list[Basis]:
    """The cheapest first. The last is exact. `additive` changes move every row's predictor alike."""
    count, estimates = len(changes), model.estimates
    each = Basis(changes, np.eye(count), np.zeros((count, len(estimates.theta))))
    if not additive or len(estimates.parameters.equations) > 1 or model.rows.source.resident is None:
        return [each]
    row = repeated_row(model, 1)
    columns = np.concatenate([model.design.dense(change(row)) for change in changes])
    if not (
        np.isfinite(columns).all() and estimates.parameters.columns.estimable(columns - columns[0]).all()
    ):
        return [each]
    tried = [estimates.of_contrasts(columns - base) for base in columns[:_BASES_TRIED]]
    base = int(np.argmax([np.isfinite(moves.estimate).sum() for moves in tried]))
    shifts, is_finite = tried[base].estimate, np.isfinite(tried[base].estimate)
    shifts = shifts[is_finite]
    exact = Basis(
        [changes[place] for place in np.flatnonzero(~is_finite).tolist()],
        np.eye(count)[:, np.argsort(~is_finite, kind="stable")],
        tried[base].working * is_finite[:, None],
        changes[base],
        shifts.tolist(),
    )
    centre, reach = (shifts.max() + shifts.min()) / 2, np.ptp(shifts) / 2
    if not reach or (size := 2 + ceil(_LOG_ACCURACY / asinh(pi / reach))) >= len(shifts):
        return [exact]
    points = chebyshev.chebpts1(size)
    series = np.asarray(np.linalg.inv(chebyshev.chebvander(points, size - 1)))
    at_levels = chebyshev.chebvander((shifts - centre) / reach, size - 1) @ series
    weights = np.hstack([exact.weights[:, : len(shifts)] @ at_levels, exact.weights[:, len(shifts) :]])
    nodes = (centre + reach * points).tolist()
    return [replace(exact, weights=weights, shifts=nodes, interpolation=series), exact]
