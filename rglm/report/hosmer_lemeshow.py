"""Hosmer and Lemeshow's test, and the calibration plot."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rglm.console import PrintsAsText, format_number, p_value_clause, printable
from rglm.diagnostics.classifier.calibration import pearson_statistic, risk_groups
from rglm.diagnostics.classifier.scored import score
from rglm.errors import RglmError
from rglm.fit.fit import Fit
from rglm.inference.intervals.contrasts import critical_values
from rglm.variance.variance import Test

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_GROUPS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class HosmerLemeshow(PrintsAsText):
    """What `hosmer_lemeshow` returns. Unless people are `independent` and unweighted, there is no test."""

    event: str
    statistic: float
    df: int
    independent: bool
    _table: pd.DataFrame
    _notes: tuple[str, ...]

    @property
    def p_value(self) -> float:
        return Test("Hosmer-Lemeshow", self.statistic, self.df).p_value

    def to_frame(self) -> pd.DataFrame:
        """Each group's range of risks, its size `n`, and its `observed` and `expected` cases."""
        return self._table.copy()

    def plot(self, level: float = 0.95) -> "Figure":
        """Each group's observed risk, with Wilson's interval, against its mean predicted risk."""
        from rglm.report.plots.axes import unit_square

        size = self._table["n"].to_numpy()
        observed, predicted = (self._table[name].to_numpy() / size for name in ("observed", "expected"))
        pull = critical_values(level, np.inf) ** 2 / size
        centre = (observed + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * np.maximum(observed * (1 - observed), 0) + pull**2 / 4) / (1 + pull)
        top = max((centre + reach if self.independent else observed).max(), predicted.max())
        label = f"Observed risk ({100 * level:g}% CI)" if self.independent else "Observed risk"
        with unit_square("Predicted risk", label, max(min(1.05 * top, 1), top)) as (figure, axes):
            if self.independent:
                axes.vlines(predicted, centre - reach, centre + reach, color="black", linewidth=0.8)
            axes.plot(predicted, observed, "o", color="black", markersize=4.5)
        return figure

    def __repr__(self) -> str:
        statistic = format_number(self.statistic, 5)
        lines = [
            f"Hosmer-Lemeshow test for {self.event}, in {len(self._table)} groups of risk",
            f"X-squared = {statistic}, df = {self.df}, {p_value_clause(self.p_value)}",
            *self._notes,
        ]
        return printable("\n".join(lines))


def hosmer_lemeshow(model: Fit, groups: int = 10, *, newdata: object = None) -> HosmerLemeshow:
    """Compare observed with expected cases in `groups` of equal size, by predicted risk.

    The degrees of freedom are the groups less 2 on the rows of the fit, and the groups on `newdata`.
    People at one risk stay together, so there may be fewer groups. With sampling weights or clusters the
    test does not hold and is NaN, but the table and the plot stand.

    Returns
    -------
    HosmerLemeshow
        With `.statistic`, `.df`, `.p_value`, `.to_frame()` and `.plot()`.

    Examples
    --------
    >>> hosmer_lemeshow(glm("low ~ lwt + smoke + ht", binomial, load_data("birthwt")))
    Hosmer-Lemeshow test for low = 1, in 10 groups of risk
    X-squared = 4.7028, df = 8, p-value = 0.7888
    """
    if not isinstance(groups, Integral) or not 3 <= groups <= _MOST_GROUPS:
        given = (
            repr(groups) if np.isscalar(groups) else f"a {type(groups).__name__}; name a table with newdata="
        )
        raise RglmError(f"groups must be a whole number from 3 to {_MOST_GROUPS:,}, not {given}.")
    scored = score(model, newdata, "hosmer_lemeshow")
    if not (scored.cases.any() or scored.controls.any()):
        raise RglmError("newdata stands for nobody: its weights, freq or trials are all zero.")
    table = risk_groups(scored, groups)
    df = max(len(table) - 2, 0) if newdata is None else len(table)
    independent = scored.sampling is None and scored.dependence is None
    notes = list(scored.notes)
    if len(table) < groups:
        notes.append(f"Tied risks leave {len(table)} groups of the {groups} asked for.")
    if not df:
        notes.append("There is no test with fewer than 3 groups.")
    if not independent:
        notes.append("The test does not hold with sampling weights or clusters. Judge by .plot().")
    outcome = model.rows.outcome
    statistic = pearson_statistic(table) if independent else np.nan
    return HosmerLemeshow(outcome.event or outcome.name, statistic, df, independent, table, tuple(notes))
