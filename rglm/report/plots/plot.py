"""R's `plot` of a fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rglm.diagnostics.influence import Influence
from rglm.errors import RglmError
from rglm.fit.fit import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(model: Fit, which: int | Sequence[int] = (1, 2, 3, 5)) -> "Figure":
    """R's diagnostic panels, on one matplotlib Figure. Each names its three most extreme rows.

    Many rows are shaded by their density, and none is sampled away. Separated rows are left out.

    Parameters
    ----------
    which
        R's numbers: 1 residuals against the linear predictor, 2 half-normal quantiles, 3 scale against
        location, 4 Cook's distances, 5 residuals against leverage, 6 Cook's distances against leverage.

    Examples
    --------
    >>> figure = plot(glm("low ~ age + lwt + smoke", binomial, load_data("birthwt")))
    >>> [axes.get_title() for axes in figure.axes]
    ['Residuals vs Fitted', 'Q-Q Residuals', 'Scale-Location', 'Residuals vs Leverage']
    >>> figure.savefig("diagnostics.png")
    """
    if not isinstance(model, Fit) and hasattr(model, "plot"):
        raise RglmError("plot() draws a fitted model's diagnostics. To draw this result, call its .plot().")
    influence = Influence.of(model, "plot")
    from rglm.report.plots.residual_panels import PANELS, draw

    chosen = np.ravel(which).tolist()
    if not chosen or any(number not in PANELS for number in chosen):
        raise RglmError(f"which={which!r} is not known. Give panels from 1 to 6, as in which=[1, 2, 3, 5].")
    return draw(influence, sorted(set(chosen)))
