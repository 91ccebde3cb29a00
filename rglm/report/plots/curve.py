"""Draws a dose-response curve above the distribution of its exposure."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator

from rglm.arrays import Floats
from rglm.report.plots.axes import as_typed, label
from rglm.report.plots.figure import COLOURS, journal_figure
from rglm.report.plots.fonts import families_for
from rglm.text import numbers
from rglm.text.style import Style

_BAND, _GREY = "#0072B2", "#8a949e"
_DASHES = ["-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2))]


class Trace(NamedTuple):
    """One curve, with its sample's percentage in each bin. A lone one needs no `name`."""

    name: str
    curve: pd.DataFrame
    shares: Floats


def draw_curves(
    traces: list[Trace],
    edges: "pd.Index[Any]",
    *,
    reference: object,
    is_ratio: bool,
    titles: tuple[str, str, str],
    style: Style,
) -> Figure:
    """`titles` are the horizontal one, the vertical one, and the line above."""
    null, is_alone = float(is_ratio), not traces[0].name
    look = {"font.size": 9, "font.family": families_for("", ["Arial", "Liberation Sans", "DejaVu Sans"])}
    size = (5, 4.2 if is_alone else 4.3 + 0.19 * len(traces))
    with journal_figure(size, ["default", look, {"date.converter": "concise"}]) as figure:
        above, below = figure.subplots(2, sharex=True, height_ratios=[4, 1])
        above.axhline(null, color=_GREY, linewidth=0.8, linestyle="--" if is_alone else "-")
        lines = []
        for (_, curve, shares), colour, dashes in zip(traces, COLOURS, _DASHES, strict=False):
            values, band = curve.index.to_numpy(), _BAND if is_alone else colour
            above.fill_between(values, curve.conf_low, curve.conf_high, color=band, alpha=0.18, linewidth=0)
            lines += above.plot(values, curve.estimate.to_numpy(), color=colour, lw=1.6, linestyle=dashes)
            bars: dict[str, Any] = (
                {"fill": True, "color": _GREY} if is_alone else {"color": colour, "ls": dashes}
            )
            below.stairs(shares, edges.to_numpy(), **bars)
        above.plot(np.array([reference]), [null], "o", color=COLOURS[0], ms=5, mfc="white", clip_on=False)
        if is_ratio:
            _ratio_axis(above, np.concatenate([trace.curve.estimate for trace in traces]))
        above.set_xlim(
            min(each.curve.index[0] for each in traces), max(each.curve.index[-1] for each in traces)
        )
        in_style = FuncFormatter(lambda tick, _: numbers.quantity(float(f"{tick:.12g}"), style))
        for axis in (above.yaxis, below.yaxis, *([] if edges.dtype.kind == "M" else [below.xaxis])):
            axis.set_major_formatter(in_style)
        label(above, "", titles[1])
        label(below, titles[0], "Sample, %")
        as_typed([above.set_title(titles[2], loc="left", fontsize=8.5)])
        if not is_alone:
            names = [trace.name for trace in traces]
            legend = figure.legend(lines, names, loc="outside lower left", frameon=False, fontsize=8.5)
            as_typed(legend.get_texts())
        figure.align_ylabels()
    return figure


def _ratio_axis(axes: Axes, estimates: Floats) -> None:
    """Logarithmic. A band that flares at the ends is cut off, so that it does not flatten the curve."""
    axes.set_yscale("log")
    finite = estimates[(estimates > 0) & (estimates < np.inf)]
    low, high = axes.get_ylim()
    low, high = max(low, finite.min(initial=1) / 10), min(high, finite.max(initial=1) * 10)
    axes.set_ylim(low, high)
    # Even steps suit only a short axis: on a longer one they leave the part below 1 bare.
    steps = (1, 1.5, 2, 3, 5, 7) if high / low < 12 else (1, 2, 5) if high / low < 2000 else (1,)
    axes.yaxis.set_major_locator(
        MaxNLocator(6, steps=[1, 2, 5]) if high / low < 3.5 else LogLocator(subs=steps)
    )
    axes.minorticks_off()
