"""What the diagnostic plots share: plain axes, and scatter plots that stay light at any number of rows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from rglm.arrays import Floats, Ints, one_of_each
from rglm.console import one_line
from rglm.report.plots.figure import journal_figure
from rglm.report.plots.fonts import families_for

EVERY_POINT_UP_TO = 3000
_CELLS = 160
_SMOOTHER_BINS = 400


def label(axes: Axes, x: str, y: str) -> None:
    as_typed([axes.set_xlabel(x), axes.set_ylabel(y)])
    axes.spines[["top", "right"]].set_visible(False)


def as_typed(texts: Iterable[Text]) -> None:
    """Keep users' names from being read as mathematics or spoiling an SVG, and find fonts for them."""
    for text in texts:
        text.set_text("\n".join(map(one_line, text.get_text().split("\n"))))
        text.set_parse_math(False)
        text.set_fontfamily(families_for(text.get_text().replace("\n", ""), list(text.get_fontfamily())))


@contextmanager
def unit_square(x: str, y: str, top: float) -> Iterator[tuple[Figure, Axes]]:
    """A `journal_figure` with equal axes from 0 to `top`, and their diagonal."""
    with journal_figure((4.2, 4.2)) as figure:
        limits = (-0.02 * top, 1.02 * top)
        axes = figure.add_subplot(xlim=limits, ylim=limits, aspect="equal")
        axes.plot([0, top], [0, top], color="0.6", linestyle="--", linewidth=0.8)
        label(axes, x, y)
        yield figure, axes


def scatter(axes: Axes, x: Floats, y: Floats, color: str = "black", marker: str = "o") -> None:
    """Many points are drawn as one for each cell of a fine grid, darker the fuller, so none is hidden."""
    if len(x) <= EVERY_POINT_UP_TO:
        axes.scatter(
            x, y, s=14, marker=marker, facecolors="none", edgecolors=color, linewidths=0.6, alpha=0.7
        )
        return
    cells = _bins(x, _CELLS) * _CELLS + _bins(y, _CELLS)
    counts = np.bincount(cells)
    held = np.flatnonzero(counts)
    darkness = 0.4 + 0.6 * np.log(counts[held]) / np.log(max(counts.max(), 2))
    rows = one_of_each(cells, np.arange(len(cells)))[held]
    axes.scatter(
        x[rows], y[rows], s=5, marker=marker, color=color, alpha=darkness, linewidths=0, rasterized=True
    )


def smooth(axes: Axes, x: Floats, y: Floats, people: Floats | None) -> None:
    """A local line through the nearest two thirds of the people, with tricube weights.

    Unlike R's lowess it does not discount large residuals, which for a rare outcome are all the cases.
    """
    if len(x) < 5 or np.ptp(x) <= 1e-9 * np.abs(x).max():
        return
    bins = _bins(x, _SMOOTHER_BINS)
    mass = np.ones(len(x)) if people is None else people
    sums = np.array([np.bincount(bins, values) for values in (mass, mass * x, mass * y)], dtype=float)
    counts, xs, ys = sums[:, sums[0] > 0]
    xs, ys = xs / counts, ys / counts
    gaps = xs - xs[:, None]
    nearest = np.argsort(np.abs(gaps), axis=1)
    edge = (counts[nearest].cumsum(axis=1) >= counts.sum() * 2 / 3).argmax(axis=1)
    spans = np.abs(xs[nearest[np.arange(len(xs)), edge]] - xs) + 1e-6 * np.ptp(x)
    weights = counts * np.maximum(1 - np.abs(gaps / spans[:, None]) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    shift = (weights * gaps).sum(axis=1)
    centred = gaps - shift[:, None]
    slopes = (weights * centred) @ ys / ((weights * centred**2).sum(axis=1) + (1e-3 * spans) ** 2)
    axes.plot(xs, weights @ ys - slopes * shift, color="#c0392b", linewidth=1.2, scaley=False)


def _bins(values: Floats, count: int) -> Ints:
    low = values.min()
    return np.asarray((values - low) * ((count - 1e-6) / ((values.max() - low) or 1)), dtype=np.intp)
