"""The picture of a model as a classifier."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from rglm.arrays import Floats
from rglm.diagnostics.classifier.risk_surface import RiskSurface
from rglm.diagnostics.classifier.scored import Scored, score
from rglm.fit.fit import Fit
from rglm.fit.require import means_of
from rglm.prediction.predict import check_threshold

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GRID = 150
_SQUARES = 40
_CONTROL, _CASE = "#0072b2", "#d55e00"


def decision_boundary(
    model: Fit, x1: str, x2: str, threshold: float = 0.5, *, newdata: object = None
) -> "Figure":
    """Cases and controls over two numeric columns, and the line on which the risk equals `threshold`.

    The line is straight where the two columns enter the formula as they are. Other variables are held
    at their median or commonest level, which the caption states. The points are the rows of the fit, or
    those of `newdata`. Thousands of rows are shown as the share of cases in each small square.

    Examples
    --------
    >>> m = glm("low ~ age + lwt", binomial, load_data("birthwt"))
    >>> decision_boundary(m, "age", "lwt", threshold=0.3).savefig("boundary.png")
    """
    from matplotlib.patches import Patch

    from rglm.report.plots.axes import as_typed, label
    from rglm.report.plots.figure import journal_figure

    threshold = check_threshold(threshold)
    scored = score(model, newdata, "decision_boundary")
    surface = RiskSurface.of(model, x1, x2)
    x, y = (np.asarray(scored.frame.columns[name]) for name in (x1, x2))
    placed = np.isfinite(x + y)
    across, up = np.meshgrid(*(np.linspace(v[placed].min(), v[placed].max(), _GRID) for v in (x, y)))
    link = means_of(model, "decision_boundary").link
    direction = 1 if link.at(0.25) < link.at(0.75) else -1
    eta = surface.predictor(across.ravel(), up.ravel()).reshape(across.shape)
    excess = np.clip(direction * (eta - link.at(threshold)), -1e12, 1e12)
    crossed = (excess > 0).any() and (excess < 0).any()

    held = [
        f"{name} = {value if isinstance(value, str) else format(value, '.5g')}"
        for name, value in surface.held.items()
    ]
    notes = [] if crossed else ["The risk does not cross the threshold within these data."]
    if model.estimates.separation is not None:
        notes.append("The data are separated, so this is one of many lines that fit as well.")
    if held:
        notes.append(f"Risks are at {', '.join(held)}.")
    lines = textwrap.fill(" ".join(notes), 85, max_lines=4, placeholder=" …")

    with journal_figure((5.6, 5)) as figure:
        axes = figure.add_subplot()
        axes.use_sticky_edges = False
        axes.contourf(across, up, excess, levels=[0, np.inf], colors=[_CASE], alpha=0.1)
        if crossed:
            axes.contour(across, up, excess, levels=[0], colors="black", linewidths=1.4, zorder=3)
        outcome = model.rows.outcome
        handles = _draw_people(axes, x, y, scored, outcome.event or outcome.name, threshold)
        shade = Patch(facecolor=(_CASE, 0.1), edgecolor="black", label=f"Risk at least {threshold:g}")
        legend = figure.legend(
            handles=[*handles, shade], loc="outside upper center", ncols=3, frameon=False, fontsize=9
        )
        label(axes, *(model.frame.labels.get(name, name) for name in (x1, x2)))
        as_typed([*legend.get_texts(), figure.supxlabel(lines, fontsize=8)])
    return figure


def _draw_people(
    axes: "Axes", x: Floats, y: Floats, scored: Scored, event: str, threshold: float
) -> list["Artist"]:
    """Returns what the legend must explain."""
    from matplotlib.colors import LinearSegmentedColormap, TwoSlopeNorm
    from matplotlib.lines import Line2D

    from rglm.report.plots.axes import EVERY_POINT_UP_TO, as_typed, scatter

    placed = np.isfinite(x + y)
    x, y, cases, controls = (values[placed] for values in (x, y, scored.cases, scored.controls))
    if len(x) > EVERY_POINT_UP_TO:
        # Whichever class was drawn last would hide the other.
        people, across, up = np.histogram2d(x, y, _SQUARES, weights=cases + controls)
        shares = np.histogram2d(x, y, _SQUARES, weights=cases)[0] / np.where(people > 0, people, np.nan)
        colours = LinearSegmentedColormap.from_list("cases", [_CONTROL, "0.85", _CASE])
        # The colour turns at the threshold, so that it turns at the line where the model fits.
        norm = TwoSlopeNorm(min(max(threshold, 1e-6), 1 - 1e-6), 0, 1)
        mesh = axes.pcolormesh(across, up, shares.T, cmap=colours, norm=norm, zorder=2)
        bar = axes.figure.colorbar(mesh, ax=axes, shrink=0.7, label=f"Share of cases ({event})")
        bar.set_ticks([0, threshold / 2, threshold, (1 + threshold) / 2, 1])
        as_typed([bar.ax.yaxis.label])
        return []
    classes = ((controls, _CONTROL, "o", "Controls"), (cases, _CASE, "^", f"Cases ({event})"))
    for mass, color, marker, _ in classes:
        scatter(axes, x[mass > 0], y[mass > 0], color, marker)
    return [
        Line2D([], [], color=color, marker=marker, fillstyle="none", linestyle="", label=name)
        for _, color, marker, name in classes
    ]
