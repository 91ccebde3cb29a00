"""The linear predictor over two numeric columns, with the model's other columns at typical values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rglm.arrays import Floats
from rglm.data.values import Columns, Factor
from rglm.design.frame import Frame
from rglm.engine.optimise.separation import Separation
from rglm.engine.rows.outcome import multiply
from rglm.errors import RglmError, listing, suggestion
from rglm.fit.fit import Fit
from rglm.formula.syntax import names_in
from rglm.prediction.forecast import Forecast

# So far along the separating direction, the finite part no longer moves the boundary visibly.
_ALONG = 1e4


@dataclass(frozen=True)
class RiskSurface:
    """`held` gives the other columns' values in the fit: the median, or the commonest level."""

    model: Fit
    columns: tuple[str, str]
    held: Mapping[str, float | str]

    @classmethod
    def of(cls, model: Fit, first: str, second: str) -> "RiskSurface":
        design, frame = model.design, model.rows.frame
        used = [name for names in design.sources.values() for name in names]
        in_factors = {name for label in design.levels for name in design.sources[label]}
        numeric = [
            name
            for name in dict.fromkeys(used)
            if isinstance(frame.columns[name], np.ndarray) and name not in in_factors
        ]
        for name in (first, second):
            if not isinstance(name, str) or name not in numeric:
                raise RglmError(
                    f"{name!r} is not a column that the model uses as a number. Those are: "
                    f"{listing(numeric, 12) or 'none'}.{suggestion(str(name), numeric)}"
                )
        if first == second:
            raise RglmError(f"The two axes are both {first}. Name two columns among {listing(numeric, 12)}.")
        if "offset" in design.arguments and design.arguments["offset"] is None:
            raise RglmError(
                "The model's offset was given as an array, so it has no value between the rows. Make it a "
                "column, and fit with offset() in the formula."
            )
        used += [name for node in design.offsets() for name in names_in(node) if name in frame.columns]
        people = multiply(multiply(frame.weights, frame.freq), model.rows.outcome.values(frame)[1])
        others = [name for name in dict.fromkeys(used) if name not in (first, second)]
        return cls(model, (first, second), {name: _typical(frame, name, people) for name in others})

    def predictor(self, first: Floats, second: Floats) -> Floats:
        """At these pairs of values. Under separation, for one of the many rules that separate the classes."""
        model, estimates = self.model, self.model.estimates
        if isinstance(separation := estimates.separation, Separation):
            theta = estimates.theta + _ALONG * separation.direction
            estimates = replace(estimates, theta=theta, separation=None)
        copies = model.rows.frame[np.zeros(len(first), dtype=np.intp)]
        grid = model.design.assign(copies, {**self.held, self.columns[0]: first, self.columns[1]: second})
        # Any random effects are zero, as in a typical cluster.
        return np.asarray(replace(Forecast.of(model), estimates=estimates, shift=None)(grid)[0])


def _typical(frame: Frame, name: str, people: Floats | None) -> float | str:
    column = frame.columns[name]
    assert not isinstance(column, Columns)
    if isinstance(column, Factor):
        return column.levels[int(np.bincount(column.codes + 1, people)[1:].argmax())]
    # A value that occurs, since the column may be the codes of a factor.
    return float(np.nanquantile(column, 0.5, method="inverted_cdf", weights=people))
