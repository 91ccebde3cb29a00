"""The range and ticks of a forest plot's axis."""

import math
from bisect import bisect_left, bisect_right

import numpy as np
from matplotlib.ticker import MaxNLocator

from rglm.text.numbers import Interval

_MOST_TICKS = 7


def ticks_for(intervals: list[Interval], null: float) -> list[float]:
    """Round values that include the null value; the first and last are the ends of the axis.

    One very wide interval is cut off, so that it does not squeeze the others into dots.
    """
    with np.errstate(divide="ignore"):
        values = np.log(np.reshape(intervals, (-1, 3))) if null else np.reshape(intervals, (-1, 3))
    finite = np.where(np.isfinite(values), values, 0.0)
    reaches = np.abs(finite).max(axis=1)
    if not reaches.any():
        return [0.5, 1, 2] if null else [-1, 0, 1]
    reach = max(3 * np.median(reaches[reaches > 0]), 1.2 * np.abs(finite[:, 0]).max())
    if null:
        are_extreme = np.median(np.abs(finite[reaches > 0, 0])) > math.log(20)
        reach = min(max(reach, math.log(10)), math.log(1e6 if are_extreme else 100))
    low, high = max(min(finite.min(), 0), -reach), min(max(finite.max(), 0), reach)
    # An arrow needs room beyond the last finite value, and the null line some on both sides.
    room = (high - low) / 10
    low = min(low - 2 * room * np.isneginf(values).any(), -room / 2)
    high = max(high + 2 * room * np.isposinf(values).any(), room / 2)
    if not null:
        return even_ticks(low, high)
    inside = reach - 1e-9
    return _ratio_ticks(math.exp(max(low, -inside)), math.exp(min(high, inside)))


def ticks_between(low: float, high: float, null: float) -> list[float]:
    """These two ends, and the round values between that leave room for their labels."""
    scale = math.log if null else float
    room = (scale(high) - scale(low)) / 12
    ticks = _ratio_ticks(min(max(low, 1e-6), 1), min(high, 1e6)) if null else even_ticks(low, high)
    inner = [tick for tick in ticks if tick > low and scale(low) + room < scale(tick) < scale(high) - room]
    return [low, *inner, high]


def even_ticks(low: float, high: float) -> list[float]:
    ticks = MaxNLocator(_MOST_TICKS - 2, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [float(f"{tick:.12g}") for tick in ticks]


def _ratio_ticks(low: float, high: float) -> list[float]:
    if high / low < 2.2:
        return [1 + tick for tick in even_ticks(low - 1, high - 1)]
    ladders = [
        [float(f"{step}e{power}") for power in range(-6, 7, stride) for step in steps]
        for steps, stride in [((1, 1.5, 2, 3, 5, 7), 1), ((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 2)]
    ]
    # From the last rung at or below `low` to the first at or above `high`.
    covers = [ladder[bisect_right(ladder, low) - 1 : bisect_left(ladder, high) + 1] for ladder in ladders]
    return next((ticks for ticks in covers if len(ticks) <= _MOST_TICKS), covers[-1])
