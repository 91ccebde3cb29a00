"""Draws an imputation's chains, and its values beside the observed ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from rglm.arrays import Floats
from rglm.report.plots.axes import label
from rglm.report.plots.figure import journal_figure
from rglm.report.plots.fonts import families_for

_OBSERVED, _IMPUTED, _INK = "#c3cad1", "#D55E00", "#1b2a38"
_MOST_BINS = 20
_MOST_CHAINS = 20
_LONGEST_LEVEL = 14


class Panel(NamedTuple):
    """A variable. With `levels`, its values are their codes. `imputed` and `traces` have a row per chain."""

    title: str
    levels: tuple[str, ...]
    observed: Floats
    imputed: Floats
    traces: Floats


def draw_imputation(panels: Sequence[Panel]) -> Figure:
    text = "".join(word for panel in panels for word in (panel.title, *panel.levels))
    fonts = families_for(text, ["Arial", "DejaVu Sans"])
    look = {"font.size": 9, "font.family": fonts, "text.parse_math": False}
    with journal_figure((7.5, 0.4 + 1.9 * len(panels)), ["default", look]) as figure:
        for panel, (left, right) in zip(panels, figure.subplots(len(panels), 2, squeeze=False), strict=True):
            _draw_chains(left, panel)
            _draw_values(right, panel)
        keys = [Patch(color=_OBSERVED), Line2D([], [], color=_IMPUTED), Line2D([], [], color=_INK)]
        names = ["Observed", "Each imputation", "Mean of the imputations"]
        figure.legend(keys, names, loc="outside upper center", ncols=3, frameon=False)
        figure.align_ylabels()
    return figure


def _draw_chains(axes: Axes, panel: Panel) -> None:
    traces, measure = panel.traces, "Mean imputed"
    if len(panel.levels) == 2:
        traces, measure = 100 * traces, f"Imputed as {panel.levels[1][:_LONGEST_LEVEL]}, %"
    elif panel.levels:
        traces, measure = traces + 1, "Mean imputed level"
    sweeps = np.arange(1, traces.shape[1] + 1)
    axes.plot(sweeps, traces[:_MOST_CHAINS].T, color=_IMPUTED, linewidth=0.6, alpha=0.5)
    axes.plot(sweeps, traces.mean(axis=0), color=_INK, linewidth=1.4, marker="o", markersize=2.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title(panel.title, loc="left", fontsize=9.5, fontweight="bold")
    label(axes, "Sweep", measure)


def _draw_values(axes: Axes, panel: Panel) -> None:
    edges = np.arange(len(panel.levels) + 1) - 0.5 if panel.levels else _edges(panel.observed)
    observed, *imputed = (
        100 * np.histogram(values, edges)[0] / len(values) for values in (panel.observed, *panel.imputed)
    )
    centres = (edges[:-1] + edges[1:]) / 2
    axes.bar(centres, observed, np.diff(edges) * (0.7 if panel.levels else 1), color=_OBSERVED)
    # Categories have nothing between them for a line to cross.
    marks = {"linestyle": "none", "marker": "_", "markersize": 10} if panel.levels else {}
    for shares in imputed[:_MOST_CHAINS]:
        axes.plot(centres, shares, color=_IMPUTED, linewidth=0.6, alpha=0.5)[0].set(**marks)
    axes.plot(centres, np.mean(imputed, axis=0), color=_INK, linewidth=1.4)[0].set(**marks, markeredgewidth=2)
    if panel.levels:
        names = [level[:_LONGEST_LEVEL] for level in panel.levels]
        crowded = len(names) * max(map(len, names)) > 40
        axes.set_xticks(centres, names, rotation=45 if crowded else 0, ha="right" if crowded else "center")
    label(axes, panel.title, "Rows, %")


def _edges(values: Floats) -> Floats:
    """Whole numbers get bins of a whole width, or some bins would hold more of them than others."""
    low, high = values.min(), values.max()
    bins = min(_MOST_BINS, int(np.log2(len(values))) + 3)
    if (values != np.rint(values)).any():
        return np.linspace(low, high, bins + 1)
    width = np.ceil((high - low + 1) / bins)
    return np.asarray(np.arange(low, high + width + 0.5, width) - 0.5)
