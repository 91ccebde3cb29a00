"""Predictions for any rows, from a record without the fit's rows, which can be sent to Dask's workers."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np

from rglm.arrays import Bools, Floats
from rglm.caching import cached_property
from rglm.design.design import Design
from rglm.design.frame import Frame, incomplete
from rglm.engine.matrix.matrix import Encoder, Matrix
from rglm.engine.rows.rows import BLOCK_ROWS, Block, slices
from rglm.families.links import Link
from rglm.fit.fit import Fit
from rglm.fit.fitted_rows import FAR
from rglm.fit.require import fitted_rows_of, means_of
from rglm.inference.intervals.contrasts import critical_values
from rglm.variance.estimates import Estimates

_BLOCK_NUMBERS = 2**19
# A risk of exactly one half is fitted a rounding error to either side of it.
_TIE = 1e-10


@dataclass(frozen=True)
class Forecast:
    """Linear predictors, or means if `response`, or classes at a `threshold`.

    With a confidence `level`, also standard errors and limits. Results are arrays of `columns` by rows.
    """

    design: Design
    encoder: Encoder
    estimates: Estimates
    link: Link
    response: bool = False
    level: float | None = None
    threshold: float | None = None

    @classmethod
    def of(
        cls,
        model: Fit,
        *,
        response: bool = False,
        level: float | None = None,
        threshold: float | None = None,
    ) -> "Forecast":
        estimates = model.estimates.without_rows()
        return cls(
            model.design,
            model.rows.encoder,
            estimates,
            means_of(model, "predict").link,
            response,
            level,
            threshold,
        )

    @property
    def columns(self) -> list[str] | None:
        """None for a single column, which has no name."""
        return None if self.level is None else ["fit", "se_fit", "lwr", "upr"]

    def __call__(self, frame: Frame) -> Floats:
        """For new rows. NaN where a row is incomplete or the data do not determine its mean."""
        estimates = self.estimates
        needs_rows = self.level is not None and not estimates.variance.shared_df
        folded = (
            not needs_rows and estimates.separation is None and not estimates.parameters.columns.null.size
        )
        width = len(self.encoder.layout.dense_columns if folded else self.design.names)
        return over_complete_rows(frame, self._of_new_rows, len(self.columns) if self.columns else 1, width)

    def of_fit(self, model: Fit) -> Floats:
        """For the rows of the fit, which are all estimable."""
        rows = fitted_rows_of(model, "predict")

        def of_block(block: Block) -> Floats:
            eta = rows.linear_predictor(block)
            if self.estimates.separation is not None:
                eta = np.where(np.abs(eta) == FAR, eta * inf, eta)
            return self._report(eta, block.x)

        return model.rows.per_row(of_block)

    def _of_new_rows(self, frame: Frame) -> Floats:
        x, separation = self.encoder.matrix(frame), self.estimates.separation
        eta = x.times(self.estimates.theta)
        if frame.offset is not None:
            eta += frame.offset
        if separation is not None:
            eta += separation.limits(x.dense().T)
        if self.estimates.parameters.columns.null.size:
            eta[~self.estimates.parameters.columns.estimable(self.design.dense(frame))] = np.nan
        return self._report(eta, x)

    def _report(self, eta: Floats, x: Matrix) -> Floats:
        if self.threshold is not None:
            risk = self.link.limiting_mean(eta)
            return np.where(np.isnan(risk), np.nan, reaches(risk, self.threshold))[None]
        if self.level is None:
            return (self.link.limiting_mean(eta) if self.response else eta)[None]
        error, low, high = error_and_limits(
            eta, self._variances(x), lambda: x.dense().T, self.estimates, self.level
        )
        if not self.response:
            return np.stack([eta, error, low, high])
        link, slope = self.link, self.link.inverse(eta)[1]
        if not link.additive and 0 in (link.at(0), link.at(inf)):
            # The square root and inverse links turn back at zero, so a limit stops there.
            low, high = (np.where(limit * eta < 0, np.copysign(0, eta), limit) for limit in (low, high))
        if link.at(0.25) > link.at(0.75):
            low, high = high, low
        mean, low, high = (link.limiting_mean(values) for values in (eta, low, high))
        return np.stack([mean, error * np.abs(slope), low, high])

    @cached_property
    def _variances(self) -> Callable[[Matrix], Floats]:
        return self.encoder.quadratic_form(self.estimates.covariance)

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def error_and_limits(
    eta: Floats, variance: Floats, working: Callable[[], Floats], estimates: Estimates, level: float
) -> tuple[Floats, Floats, Floats]:
    """An infinite value is its own limit on that side, and has no error and no Wald limit on the other.

    `working` gives each value's weights on θ, which few models need.
    """
    df: Floats | float = estimates.variance.df
    if not estimates.variance.shared_df or estimates.variance.lone is not None:
        contrasts = working()
        df = estimates.variance.degrees_of_freedom(contrasts)
        variance = np.where(estimates.variance.assessed(contrasts), variance, np.nan)
    error = np.where(np.isfinite(eta), np.sqrt(np.maximum(variance, 0)), np.nan)
    reach = critical_values(level, df) * error
    return error, np.where(eta == -inf, eta, eta - reach), np.where(eta == inf, eta, eta + reach)


def over_complete_rows(frame: Frame, values: Callable[[Frame], Floats], columns: int, width: int) -> Floats:
    """`values` of the complete rows and NaN for the rest, in blocks that allow `width` numbers a row."""
    result, start = np.full((columns, frame.size), np.nan), 0
    with np.errstate(all="ignore"):
        for part in slices(frame, rows_at_once(width)):
            complete = np.flatnonzero(~incomplete(Frame(part.size, part.variables, offset=part.offset)))
            if part.size and len(complete) == part.size:
                result[:, start : start + part.size] = values(part)
            elif len(complete):
                result[:, start + complete] = values(part[complete])
            start += part.size
    return result


def rows_at_once(width: int) -> int:
    return min(BLOCK_ROWS, max(512, _BLOCK_NUMBERS // (width + 1)))


def reaches(risk: Floats, threshold: float) -> Bools:
    """The rule that classifies a row as a case."""
    return risk >= threshold * (1 - _TIE)
