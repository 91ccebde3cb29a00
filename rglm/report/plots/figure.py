"""The figure that rglm's plots are drawn on, and its place among pyplot's."""

import io
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast
from weakref import WeakKeyDictionary

import matplotlib
import matplotlib.style
from matplotlib import pyplot
from matplotlib.figure import Figure

# rglm chooses the ink, for white paper, so no style may change the colours around it.
_PAPER = {str(name): value for name, value in matplotlib.rcParamsDefault.items() if "color" in name}
# Okabe and Ito's colours, for readers with colour blindness. Shapes and dashes serve in black and white.
COLOURS = ["#1b2a38", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00"]
_EDITABLE_TEXT = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}
# The figures that were handed to pyplot, oldest first.
_opened: "WeakKeyDictionary[Figure, None]" = WeakKeyDictionary()


class JournalFigure(Figure):
    """A figure that saves as journals ask, with editable text and at print resolution."""

    def savefig(self, fname: Any, **options: Any) -> None:
        # matplotlib reads the font types when it saves, and has no argument for them.
        with matplotlib.style.context([_PAPER, _EDITABLE_TEXT]):
            options.setdefault("dpi", 300)
            super().savefig(fname, **options)

    def show(self, warn: bool = True) -> None:
        """Show the figure, even if it was closed. A script waits, as for `pyplot.show`."""
        if _is_inline():
            from IPython.display import display  # type: ignore[import-not-found, unused-ignore]

            display(self)  # type: ignore[no-untyped-call, unused-ignore]
        else:
            _make_current(self)
            pyplot.show()

    def _repr_mimebundle_(self, **_: object) -> None:
        """IPython calls this as it shows the figure. Left open, it would show again when the cell ends."""
        if _is_inline():
            pyplot.close(self)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


@contextmanager
def journal_figure(
    size: tuple[float, float] | None = None, styles: Sequence[str | dict[str, Any]] = ()
) -> Iterator[Figure]:
    """A figure to draw on within the block, after which it is pyplot's current one.

    With a `size` in inches, matplotlib arranges what it holds. `styles` override the user's settings.
    """
    with matplotlib.style.context([*styles, _PAPER]):
        figure = JournalFigure(figsize=size, layout="constrained" if size else None)
        yield figure
        for axes in figure.axes:
            # An axis makes its first tick when asked, in the style of that moment. The rest copy it.
            for axis in (axes.xaxis, axes.yaxis):
                axis.get_major_ticks(1)
    # pyplot may make a window, which only the main thread can do.
    if threading.current_thread() is threading.main_thread():
        _make_current(figure)


def _make_current(figure: Figure) -> None:
    """pyplot keeps a figure until it is closed, so rglm's oldest make way before it would warn of that."""
    manager = figure.canvas.manager
    if manager and pyplot.fignum_exists(manager.num) and pyplot.figure(manager.num) is figure:
        return
    most = matplotlib.rcParams["figure.max_open_warning"]
    while _opened and 0 < most <= len(pyplot.get_fignums()):
        oldest = next(iter(_opened))
        del _opened[oldest]
        pyplot.close(oldest)
    # Before matplotlib 3.11, pyplot adopts a finished figure only as if it had made it.
    pyplot.figure(FigureClass=cast(type[Figure], lambda **_: figure))
    _opened[figure] = None


def _is_inline() -> bool:
    return matplotlib.get_backend().endswith("inline")
