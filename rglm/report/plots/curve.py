"""Draws a dose-response curve above the distribution of its exposure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator

from rglm.arrays import Floats
from rglm.report.plots.axes import label
from rglm.report.plots.figure import journal_figure
from rglm.report.plots.fonts import families_for

_INK, _BAND, _GREY = "#1b2a38", "#0072B2", "#8a949e"


def draw_curve(
    curve: pd.DataFrame,
    histogram: tuple[Floats, "pd.Index[Any]"],
    *,
    reference: tuple[int, str],
    is_ratio: bool,
    titles: tuple[str, str],
    p_values: Mapping[str, float],
) -> Figure:
    """`reference` is a row of `curve` and its text. `titles` are the horizontal and the vertical one."""
    null = float(is_ratio)
    values, (estimate, low, high) = (
        curve.index.to_numpy(),
        curve[["estimate", "conf_low", "conf_high"]].to_numpy().T,
    )
    look = {"font.size": 9, "font.family": families_for("", ["Arial", "DejaVu Sans"])}
    with journal_figure((5, 4.2), ["default", look, {"date.converter": "concise"}]) as figure:
        above, below = figure.subplots(2, sharex=True, height_ratios=[4, 1])
        above.axhline(null, color=_GREY, linewidth=0.8, linestyle="--")
        above.fill_between(values, low, high, color=_BAND, alpha=0.2, linewidth=0)
        above.plot(values, estimate, color=_INK, linewidth=1.6)
        above.plot(
            values[reference[0]], null, "o", color=_INK, markersize=5, markerfacecolor="white", clip_on=False
        )
        if is_ratio:
            _ratio_axis(above, estimate)
        above.set_xlim(values[0], values[-1])
        label(above, "", titles[1])
        tests = [f"{name} P {_p_text(p)}" for name, p in p_values.items() if np.isfinite(p)]
        above.set_title("; ".join([f"Reference {reference[1]}", *tests]), loc="left", fontsize=8.5)
        below.stairs(histogram[0], histogram[1].to_numpy(), fill=True, color=_GREY)
        label(below, titles[0], "Sample, %")
        figure.align_ylabels()
    return figure


def _ratio_axis(axes: Axes, estimates: Floats) -> None:
    """Logarithmic. A band that flares at the ends is cut off, so that it does not flatten the curve."""
    axes.set_yscale("log")
    finite = estimates[(estimates > 0) & (estimates < np.inf)]
    low, high = axes.get_ylim()
    low, high = max(low, finite.min(initial=1) / 10), min(high, finite.max(initial=1) * 10)
    axes.set_ylim(low, high)
    steps = (1, 2, 5) if high / low < 2000 else (1,)
    axes.yaxis.set_major_locator(
        MaxNLocator(6, steps=[1, 2, 5]) if high / low < 8 else LogLocator(subs=steps)
    )
    axes.yaxis.set_major_formatter(FuncFormatter(lambda tick, _: f"{tick:g}"))
    axes.minorticks_off()


def _p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"= {p:.{3 if p < 0.06 else 2}f}"
