"""The forest plot of a table."""

from typing import TYPE_CHECKING

from rglm.errors import RglmError
from rglm.report.tables.table import JournalTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def forest(table: JournalTable) -> "Figure":
    """Draw a table's own rows as a forest plot.

    Labels, counts and estimates stand in text columns. Ratios are on a log axis, and an arrow marks a
    limit that is infinite or off the axis. Several models share the axis, each with its own marker.
    Text stays editable in PDF and SVG.

    Parameters
    ----------
    table : JournalTable
        From `odds_ratios`, `risk_ratios`, `rate_ratios`, `risk_differences` or `mean_differences`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> m = glm("low ~ smoke + factor(race)", binomial, load_data("birthwt"))
    >>> forest(odds_ratios(m, crude=True)).savefig("figure.pdf")
    """
    if not isinstance(table, JournalTable) or table.axis is None:
        given = "a table of descriptions" if isinstance(table, JournalTable) else f"a {type(table).__name__}"
        raise RglmError(f"forest draws a table of estimates, not {given}. Write forest(odds_ratios(model)).")
    from rglm.report.plots.forest_drawing import draw

    return draw(table.grid, table.axis, table.style)
