"""The ROC curve, as a result to print and to plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rglm.console import PrintsAsText, printable
from rglm.diagnostics.classifier.discrimination import Area, area_under_curve
from rglm.diagnostics.classifier.scored import Ranked, score
from rglm.errors import RglmError
from rglm.fit.fit import Fit
from rglm.inference.intervals.contrasts import check_level

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Steps of the curve that are smaller than this share of an axis cannot be seen.
_FINEST_STEP = 1 / 2000


@dataclass(frozen=True, eq=False, repr=False)
class Roc(PrintsAsText):
    """What `roc` returns."""

    event: str | None
    level: float
    _area: Area
    _ranked: Ranked
    _notes: tuple[str, ...]

    @property
    def auc(self) -> float:
        """The chance that a case has a higher predicted risk than a control, ties counting half."""
        return self._area.value

    @property
    def conf_int(self) -> tuple[float, float]:
        """The confidence limits of `auc`."""
        return self._area.limits(self.level)

    def to_frame(self) -> pd.DataFrame:
        """`sensitivity` and `specificity` with each predicted risk as the `threshold`, and then infinity."""
        ranked = self._ranked
        missed, cleared = np.r_[0, ranked.cases.cumsum()], np.r_[0, ranked.controls.cumsum()]
        return pd.DataFrame(
            {
                "threshold": np.r_[ranked.risk, np.inf],
                "sensitivity": 1 - missed / missed[-1],
                "specificity": cleared / cleared[-1],
            }
        )

    def plot(self) -> "Figure":
        """The curve, with the area and its interval."""
        from rglm.report.plots.axes import unit_square

        curve = self.to_frame()
        x, y = 1 - curve["specificity"].to_numpy(), curve["sensitivity"].to_numpy()
        # Both ends of every step that shows are kept, so that ties stay straight lines.
        moves = np.diff((x + y) // _FINEST_STEP) != 0
        shown = np.r_[True, moves] | np.r_[moves, True]
        with unit_square("1 − specificity", "Sensitivity", 1) as (figure, axes):
            axes.plot(x[shown], y[shown], color="black", linewidth=1.4)
            axes.text(
                0.97, 0.04, f"AUC {self.auc:.3f}\n{self._interval(3)}", ha="right", transform=axes.transAxes
            )
        return figure

    def _interval(self, digits: int) -> str:
        low, high = self.conf_int
        return f"{100 * self.level:g}% CI {low:.{digits}f} to {high:.{digits}f}"

    def __repr__(self) -> str:
        scale = ", adjusted near the limit" if self._area.near_limit else ""
        cases, controls = (
            f"{round(mass.sum(), 1):,.12g}" for mass in (self._ranked.cases, self._ranked.controls)
        )
        lines = [
            f"ROC curve for {self.event}: {cases} cases and {controls} controls",
            f"Area under the curve: {self.auc:.4f}",
            f"{self._interval(4)} ({self._area.method}{scale})",
            *self._notes,
        ]
        return printable("\n".join(lines))


def roc(model: Fit, newdata: object = None, *, level: float = 0.95) -> Roc:
    """How well the predicted risks tell cases from controls, on the rows of the fit or on `newdata`.

    The interval is DeLong's, on the logit scale if the area is within five standard errors of 0 or 1. It
    allows for sampling weights and, on the rows of the fit, for clusters or a survey's design.
    It takes the risks as given, so the area on the rows of the fit flatters the model.

    Returns
    -------
    Roc
        With `.auc`, `.conf_int`, `.to_frame()` and `.plot()`.

    Notes
    -----
    An area of exactly 1 has the lower limit 0.025^(1/k), where k is the size of the smaller class. `newdata`
    must hold the outcome and the columns that `weights` and `freq` named, and its rows are taken as
    independent.

    Examples
    --------
    >>> roc(glm("low ~ lwt + smoke + ht", binomial, load_data("birthwt")))
    ROC curve for low = 1: 59 cases and 130 controls
    Area under the curve: 0.6915
    95% CI 0.6107 to 0.7722 (DeLong)
    """
    level = check_level(level)
    scored = score(model, newdata, "roc")
    event = model.rows.outcome.event
    if not (scored.cases.any() and scored.controls.any()):
        absent = "controls" if scored.cases.any() else "cases"
        raise RglmError(
            f"roc() needs both cases and controls, and newdata has no {absent} "
            f"({event} is the event). Check the outcome's coding, or use more rows."
        )
    ranked = scored.ranked()
    return Roc(
        event or model.rows.outcome.name, level, area_under_curve(scored, ranked), ranked, scored.notes
    )
