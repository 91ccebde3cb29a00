"""Drawing R's six diagnostic panels."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import special

from rglm.arrays import Bools, Floats, Ints
from rglm.caching import cached_property
from rglm.diagnostics.influence import Influence
from rglm.prediction.forecast import Forecast
from rglm.report.plots.axes import as_typed, label, scatter, smooth
from rglm.report.plots.figure import journal_figure

_NAMED_ROWS = 3
_GUIDE, _NAMED = "0.55", "#1f5fa8"


@dataclass(frozen=True)
class _Panels:
    influence: Influence

    @cached_property
    def eta(self) -> Floats:
        model = self.influence.model
        return np.asarray(Forecast.of(model).of_fit(model)[0])

    @cached_property
    def standardised(self) -> Floats:
        return self.influence.standardised("pearson")

    @cached_property
    def cooks(self) -> Floats:
        return self.influence.cooks_distance()

    @property
    def people(self) -> Floats | None:
        return self.influence.model.rows.frame.freq

    def residuals(self, axes: Axes) -> None:
        pearson = self.influence.pearson
        axes.axhline(0, color=_GUIDE, linestyle=":", linewidth=0.8)
        self._points(axes, self.eta, pearson, np.abs(pearson), trend=True)
        label(axes, "Predicted values", "Pearson residuals")

    def quantiles(self, axes: Axes) -> None:
        sizes = np.abs(self.influence.standardised("deviance"))
        rows = self._usable(sizes)
        rows = rows[np.argsort(sizes[rows])]
        people = np.ones(len(rows)) if self.people is None else self.people[rows]
        shares = (people.cumsum() - people / 2) / people.sum()
        theory = np.full(len(sizes), np.nan)
        theory[rows] = special.ndtri((1 + shares) / 2)
        self._points(axes, theory, sizes, sizes, drop=0.14)
        if len(rows):
            quartiles = np.array([0.25, 0.75])
            x, y = special.ndtri((1 + quartiles) / 2), np.interp(quartiles, shares, sizes[rows])
            axes.axline((x[0], y[0]), (x[1], y[1]), color=_GUIDE, linestyle=":", linewidth=1)
        label(axes, "Theoretical quantiles (half-normal)", "|Std. deviance residuals|")

    def scale(self, axes: Axes) -> None:
        roots = np.sqrt(np.abs(self.standardised))
        self._points(axes, self.eta, roots, roots, trend=True)
        axes.set_ylim(bottom=0)
        label(axes, "Predicted values", "√|Std. Pearson residuals|")

    def distances(self, axes: Axes) -> None:
        self._points(
            axes, self.influence.model.frame.in_memory().positions.astype(float), self.cooks, self.cooks
        )
        label(axes, "Position of the row", "Cook's distance")

    def leverage(self, axes: Axes) -> None:
        axes.axhline(0, color=_GUIDE, linestyle=":", linewidth=0.8)
        self._points(axes, self.influence.hat, self.standardised, self.cooks, trend=True)
        right, (bottom, top) = axes.get_xlim()[1], axes.get_ylim()
        axes.set(xlim=(0, right), ylim=(bottom, top))
        hat = np.linspace(0, min(right, 1), 200)[1:]
        for distance, dashes in ((0.5, "--"), (1, "-.")):
            bound = np.sqrt(distance * self.influence.model.estimates.parameters.size * (1 - hat) / hat)
            if bound[-1] < max(top, -bottom):
                x, y = np.r_[hat, np.nan, hat], np.r_[bound, np.nan, -bound]
                axes.plot(x, y, dashes, color=_GUIDE, linewidth=0.8, label=f"Cook's distance {distance:g}")
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="lower right", frameon=False, fontsize=8)
        label(axes, "Leverage", "Std. Pearson residuals")

    def distances_by_leverage(self, axes: Axes) -> None:
        hat = np.where(self.influence.hat < 1, self.influence.hat, np.nan)
        self._points(axes, hat / (1 - hat), self.cooks, self.cooks, trend=True)
        label(axes, "Leverage / (1 − leverage)", "Cook's distance")

    @cached_property
    def _shown(self) -> Bools:
        """Neither separated nor without trials."""
        rows = self.influence.model.rows
        trials = rows.outcome.values(rows.frame)[1]
        return np.asarray(np.isfinite(self.eta) & (trials is None or trials > 0))

    def _usable(self, values: Floats) -> Ints:
        return np.flatnonzero(np.isfinite(values) & self._shown)

    def _points(
        self, axes: Axes, x: Floats, y: Floats, extremity: Floats, *, trend: bool = False, drop: float = 0
    ) -> None:
        rows = self._usable(x + y)
        if not len(rows):
            axes.text(0.5, 0.5, "Every row is fitted exactly", ha="center", transform=axes.transAxes)
            return
        x, y, extremity = x[rows], y[rows], extremity[rows]
        axes.margins(0.06)
        scatter(axes, x, y)
        if trend:
            axes.get_ylim()  # Fixes the limits on the points, before the smoother can widen them.
            smooth(axes, x, y, None if self.people is None else self.people[rows])
        extreme = np.argpartition(-extremity, min(_NAMED_ROWS, len(rows)) - 1)[:_NAMED_ROWS]
        self._name(axes, rows[extreme], x[extreme], y[extreme], drop)

    def _name(self, axes: Axes, rows: Ints, x: Floats, y: Floats, drop: float) -> None:
        """Mark each row, and label it on the inward side: `drop` lower, and below any label already there."""
        (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
        across, up = (x - left) / (right - left), (y - bottom) / (top - bottom)
        axes.scatter(x, y, s=14, color=_NAMED, zorder=3)
        taken: list[tuple[float, float]] = []
        for k in np.argsort(-up):
            height = min(
                [up[k] - drop, *(other - 0.05 for place, other in taken if abs(place - across[k]) < 0.3)]
            )
            taken.append((across[k], height))
            side = -1 if across[k] > 0.5 else 1
            name = str(self.influence.model.frame.in_memory().index[rows[k]])
            text = axes.annotate(
                name if len(name) <= 20 else name[:19] + "…",
                (x[k], y[k]),
                (x[k] + 0.05 * side * (right - left), bottom + height * (top - bottom)),
                ha="left" if side > 0 else "right",
                va="center",
                fontsize=8,
                color=_NAMED,
                bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5},
                arrowprops={"arrowstyle": "-", "color": _NAMED, "linewidth": 0.5, "shrinkA": 0},
            )
            as_typed([text])


PANELS: dict[int, tuple[str, Callable[[_Panels, Axes], None]]] = {
    1: ("Residuals vs Fitted", _Panels.residuals),
    2: ("Q-Q Residuals", _Panels.quantiles),
    3: ("Scale-Location", _Panels.scale),
    4: ("Cook's distance", _Panels.distances),
    5: ("Residuals vs Leverage", _Panels.leverage),
    6: ("Cook's distance vs Leverage", _Panels.distances_by_leverage),
}


def draw(influence: Influence, chosen: list[int]) -> Figure:
    columns = min(len(chosen), 2)
    rows = -(-len(chosen) // columns)
    with journal_figure((4.2 * columns, 3.4 * rows + 0.4)) as figure:
        panels = _Panels(influence)
        for place, number in enumerate(chosen, 1):
            title, draw_on = PANELS[number]
            axes = figure.add_subplot(rows, columns, place, title=title)
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            draw_on(panels, axes)
        lines = textwrap.wrap(
            str(influence.model.design.formula.formula), 50 * columns, max_lines=2, placeholder=" …"
        )
        if separated := np.count_nonzero(np.isinf(panels.eta)):
            lines.append(f"Separated rows, not shown: {separated:,}")
        if alone := np.count_nonzero(influence.hat == 1):
            lines.append(f"Rows of leverage 1, with no standardised residual: {alone:,}")
        as_typed([figure.supxlabel("\n".join(lines), fontsize=9)])
    return figure
