"""Each cluster's predicted effect with its interval, in order: a panel for each effect of each level."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rglm.console import one_line
from rglm.design.coding.columns import INTERCEPT
from rglm.fit.kind import Scale
from rglm.inference.random_effects import PredictedEffects
from rglm.report.plots.figure import journal_figure
from rglm.report.plots.fonts import families_for
from rglm.report.plots.forest_axis import ticks_for
from rglm.text.numbers import Interval

_INK, _FAINT = "#1b2a38", "#8a96a3"
# With more clusters than this their names would not fit, and the axis shows ranks.
_MOST_NAMED = 60
_LONGEST_NAME = 30
_MOST_AS_VECTORS = 2000
_PANELS_ACROSS = 3
# In inches.
_PANEL_WIDTH, _LINE, _MARGINS, _UNNAMED_HEIGHT = 3.8, 0.15, 1.0, 4.5


def draw_clusters(effects: PredictedEffects) -> Figure:
    table = effects.to_frame()
    panels = [panel.sort_values("estimate") for _, panel in table.groupby(["grp", "term"], sort=False)]
    across = min(len(panels), _PANELS_ACROSS)
    down = -(-len(panels) // across)
    height = max(_MARGINS + _LINE * len(p) if len(p) <= _MOST_NAMED else _UNNAMED_HEIGHT for p in panels)
    names = [str(name) for panel in panels if len(panel) <= _MOST_NAMED for name in panel.cluster]
    titles = [_title(panel, effects.labels) for panel in panels]
    text = "".join([*names, *titles])
    font = {"font.family": families_for(text, ["DejaVu Sans"]), "font.size": 8.5, "text.parse_math": False}
    with journal_figure((across * _PANEL_WIDTH, down * max(height, 2)), ["default", font]) as figure:
        for place, (panel, title) in enumerate(zip(panels, titles, strict=True), 1):
            axes = figure.add_subplot(down, across, place)
            axes.set_title(title, loc="left", fontweight="bold")
            _draw_panel(axes, panel, effects.scale)
    return figure


def _title(panel: pd.DataFrame, labels: Mapping[str, str]) -> str:
    level, term = (labels.get(name, name) for name in (panel.grp.iloc[0], panel.term.iloc[0]))
    return one_line(level if term == INTERCEPT else f"{level}: {term}")


def _draw_panel(axes: Axes, panel: pd.DataFrame, scale: Scale | None) -> None:
    values = panel[["estimate", "conf_low", "conf_high"]].to_numpy()
    ranks, null = np.arange(1, len(panel) + 1), 0.0
    if scale is not None and panel.term.iloc[0] == INTERCEPT:
        values, null = np.exp(values), 1.0
        axes.set_xscale("log")
        axes.minorticks_off()
        ticks = ticks_for([Interval(*[end] * 3) for end in (values.min(), values.max())], null)
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_xlabel(f"{scale.value.capitalize()} against a typical cluster (95% interval)")
    else:
        axes.set_xlabel("Difference from a typical cluster (95% interval)")
    named, as_image = len(panel) <= _MOST_NAMED, len(panel) > _MOST_AS_VECTORS
    axes.axvline(null, color=_FAINT, linewidth=0.8, linestyle="--")
    colour, width = (_INK, 1.0) if named else (_FAINT, 0.5)
    axes.hlines(ranks, values[:, 1], values[:, 2], color=colour, linewidth=width, rasterized=as_image)
    axes.plot(values[:, 0], ranks, "s", color=_INK, markersize=3.5 if named else 1.2, rasterized=as_image)
    if named:
        axes.set_yticks(ranks, [_shortened(one_line(str(name))) for name in panel.cluster])
        axes.set_ylim(0.3, len(panel) + 0.7)
        axes.tick_params(axis="y", length=0)
    else:
        axes.set_ylabel("Rank")
    axes.spines[["top", "right"]].set_visible(False)


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
