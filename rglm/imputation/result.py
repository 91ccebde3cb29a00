"""What `mice` returns: the completed tables, with what it prints and draws of them."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rglm.arrays import Floats
from rglm.console import PrintsAsText, aligned, one_line, printable
from rglm.data.dates import Dates
from rglm.data.imputed import ImputedTables
from rglm.errors import RglmError, listing, plural, suggestion
from rglm.imputation.variables import Categories, Unusable, as_numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rglm.report.plots.imputation import Panel

_WIDTH = 100
_MOST_DRAWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Imputed(ImputedTables, PrintsAsText):
    """Completed tables. `imp[0]` is the first, `len(imp)` their number, and a model takes them all as `data`.

    `traces` holds the mean of each variable's imputed values, as chains by sweeps.
    """

    left_out: Mapping[str, Unusable]
    categories: Mapping[str, Categories | None]
    traces: Mapping[str, Floats]
    maxit: int
    seed: int

    def __repr__(self) -> str:
        imputation, size = self.imputation, self.incomplete.size
        gaps = imputation.gaps
        lacking = len(np.unique(np.concatenate([[], *(each.rows for each in gaps.values())])))
        rows = [("", "Missing", "%", "Imputed by")]
        for name, (places, method) in gaps.items():
            rows.append((one_line(name), f"{len(places):,}", f"{100 * len(places) / size:.1f}", method.value))
        table = aligned(list(zip(*rows, strict=True)), left=[0, 3], gap="  ")
        heading = (
            f"{len(self)} imputations of {size:,} rows, {lacking:,} of them incomplete "
            f"({100 * lacking / size:.1f}%); {plural(self.maxit, 'sweep')}, seed {self.seed}"
        )
        notes = [textwrap.fill(note, _WIDTH) for note in self._notes()]
        return printable("\n".join([heading, "", *table, "", *notes] if gaps else [heading, *notes]))

    def _notes(self) -> list[str]:
        imputation, notes = self.imputation, []
        if complete := [
            name for name in imputation.predictors if name not in (*imputation.gaps, *self.left_out)
        ]:
            notes.append(f"Complete, and used as predictors: {listing(complete, 30)}.")
        if imputation.formula is not None:
            notes.append(f"The draws are compatible with {imputation.formula}.")
        for reason in Unusable:
            if names := [name for name, why in self.left_out.items() if why is reason]:
                notes.append(f"Left as they were ({reason.value}): {listing(names, 30)}.")
        return notes

    def plot(self, include: str | list[str] | None = None) -> "Figure":
        """For each variable, the chains, and the imputed values beside the observed ones.

        The chains should mingle and show no trend; if they drift, raise `maxit`. Imputed values may differ
        from observed ones, but in a way that the other variables explain.

        Parameters
        ----------
        include
            Up to 12 variables. Left out, those with most gaps.
        """
        gaps = self.imputation.gaps
        if include is None:
            include = sorted(gaps, key=lambda name: -len(gaps[name].rows))[:_MOST_DRAWN]
        names = [include] if isinstance(include, str) else list(include)
        for name in names:
            if name not in gaps:
                raise RglmError(
                    f"{name!r} was not imputed. Choose from {listing(gaps, 12)}.{suggestion(str(name), gaps)}"
                )
        if not 0 < len(names) <= _MOST_DRAWN:
            raise RglmError(f"plot() draws from 1 to {_MOST_DRAWN} imputed variables, and has {len(names)}.")
        from rglm.report.plots.imputation import draw_imputation

        return draw_imputation([self._panel(name) for name in names])

    def _panel(self, name: str) -> "Panel":
        from rglm.report.plots.imputation import Panel

        column, categories = self.incomplete.read(name), self.categories[name]
        assert column is not None
        values = as_numbers(column)
        if categories is not None:
            values = categories.codes(values)
        observed = np.delete(values, self.imputation.gaps[name].rows)
        title = self.incomplete.labels.get(name) or name
        if isinstance(column, Dates):
            title += ", days since 1970"
        levels = () if categories is None else categories.levels
        return Panel(title, levels, observed, values[self.donors[name]], self.traces[name])
