"""The forest plot of a table."""

from collections.abc import Iterable
from dataclasses import replace
from math import inf
from numbers import Real
from typing import TYPE_CHECKING

from rglm.errors import RglmError
from rglm.inference.random_effects import PredictedEffects
from rglm.report.tables.table import JournalTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def forest(
    table: JournalTable | PredictedEffects,
    *,
    xlim: tuple[float, float] | None = None,
    title: str | None = None,
) -> "Figure":
    """Draw a table's own rows as a forest plot.

    Labels, counts and estimates stand in text columns. Ratios are on a log axis, and an arrow marks a
    limit that is infinite or off the axis. Several models share the axis, each with its own marker.
    Text stays editable in PDF and SVG.

    Parameters
    ----------
    table : JournalTable or PredictedEffects
        From `odds_ratios` or its kin. Of a `table_one` with groups, the standardised differences are
        drawn: before and after weighting, if it has `weights`. Of `ranef(m)`, the clusters are drawn in
        order, with 95% intervals.
    xlim : pair of numbers
        The ends of the axis, in the units that the table shows: `(0.25, 4)`.
    title : str
        In place of the table's own. "" leaves it out.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> m = glm("low ~ smoke + factor(race)", binomial, load_data("birthwt"))
    >>> forest(odds_ratios(m, crude=True)).savefig("figure.pdf")
    """
    if isinstance(table, PredictedEffects):
        from rglm.report.plots.caterpillar import draw_clusters

        if xlim is not None or title is not None:
            raise RglmError("xlim and title are for a table. For clusters, set them on the figure's axes.")
        return draw_clusters(table)
    if not isinstance(table, JournalTable) or table.plot is None:
        given = "one without groups" if isinstance(table, JournalTable) else f"a {type(table).__name__}"
        raise RglmError(
            f"forest draws a table of estimates or a table_one with groups, not {given}. "
            "Write forest(odds_ratios(model)), or forest(ranef(model))."
        )
    from rglm.report.plots.forest_drawing import draw

    plot = table.plot
    if title is not None:
        plot = replace(plot, grid=replace(plot.grid, title=str(title)))
    return draw(plot, table.style, None if xlim is None else _ends(xlim, plot.null))


def _ends(xlim: object, null: float) -> tuple[float, float]:
    ends = list(xlim) if isinstance(xlim, Iterable) else []
    if len(ends) == 2 and all(isinstance(end, Real) for end in ends):
        low, high = map(float, ends)
        if (0 if null else -inf) < low <= null <= high < inf and low < high:
            return low, high
    wanted = "positive numbers around 1, such as (0.25, 4)" if null else "numbers around 0, such as (-10, 10)"
    raise RglmError(f"xlim must be two {wanted}, the lower first, not {xlim!r}.")
