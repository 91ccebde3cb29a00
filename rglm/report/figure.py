"""The figure that rglm's plots are drawn on."""

import io
from typing import Any

import matplotlib
from matplotlib.figure import Figure


class JournalFigure(Figure):
    """A figure that saves as journals ask, with editable text and at print resolution.

    It stands apart from pyplot, so it is freed like any object and shows once in a notebook.
    """

    def savefig(self, fname: Any, **options: Any) -> None:
        # matplotlib reads these when it saves, and has no argument for them.
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}):
            options.setdefault("dpi", 300)
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()
