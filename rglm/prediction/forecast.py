"""Predictions for any rows, from a record without the fit's rows, which can be sent to Dask's workers."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np

from rglm.arrays import Bools, Floats, Ints
from rglm.caching import cached_property
from rglm.capacity import require_room
from rglm.design.design import Design
from rglm.design.frame import Frame, incomplete
from rglm.engine.matrix.matrix import Encoder, Matrix
from rglm.engine.rows.rows import BLOCK_ROWS, Block, slices
from rglm.errors import RglmError
from rglm.families.links import Link
from rglm.fit.cluster_effects import Shift, Shifter
from rglm.fit.fit import Fit
from rglm.fit.fitted_rows import FAR
from rglm.fit.means import Predictors
from rglm.fit.require import fitted_rows_of, means_of
from rglm.fit.supply import Lacks
from rglm.inference.intervals.contrasts import critical_values
from rglm.variance.estimates import Estimates
from rglm.variance.variance import variances

_BLOCK_NUMBERS = 2**19
# A risk of exactly one half is fitted a rounding error to either side of it.
_TIE = 1e-10


@dataclass(frozen=True)
class Forecast:
    """Linear predictors, or means if `response`, or classes at a `threshold`.

    With a confidence `level`, also standard errors and limits. Results are arrays of `columns` by rows.
    `shift` adds a model's random effects to the predictor.
    """

    design: Design
    encoder: Encoder
    estimates: Estimates
    link: Link
    response: bool = False
    level: float | None = None
    threshold: float | None = None
    shift: Shifter | None = None

    @classmethod
    def of(
        cls,
        model: Fit,
        *,
        response: bool = False,
        level: float | None = None,
        threshold: float | None = None,
        cluster: str = "own",
        allow_new_levels: bool = False,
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
            _shifter(model, cluster, allow_new_levels),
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
        if not isinstance(model.solution.cluster_effects, Lacks):
            return self(model.rows.frame)

        def of_block(block: Block) -> Floats:
            eta = rows.linear_predictor(block)
            if self.estimates.separation is not None:
                eta = np.where(np.abs(eta) == FAR, eta * inf, eta)
            return self._report(eta, block.x)

        return model.rows.per_row(of_block)

    def _of_new_rows(self, frame: Frame) -> Floats:
        x = self.encoder.matrix(frame)
        predictors = Predictors(x, frame, self.estimates)
        eta = predictors.combined({0: 1})
        if self.estimates.parameters.columns.null.size:
            eta[~self.estimates.parameters.columns.estimable(self.design.dense(frame))] = np.nan
        if self.shift is None:
            return self._report(eta, x)
        shift = self.shift(predictors, self.level is not None)
        return self._report(eta + shift.value, x, shift)

    def _report(self, eta: Floats, x: Matrix, shift: Shift | None = None) -> Floats:
        if self.threshold is not None:
            risk = self.link.limiting_mean(eta)
            return np.where(np.isnan(risk), np.nan, reaches(risk, self.threshold))[None]
        if self.level is None:
            return (self.link.limiting_mean(eta) if self.response else eta)[None]
        error, low, high = error_and_limits(eta, *self._uncertainty(x, shift), self.estimates, self.level)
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

    def _uncertainty(self, x: Matrix, shift: Shift | None) -> tuple[Floats, Callable[[], Floats]]:
        """Each predictor's variance, and what gives its weights on θ."""
        if shift is None or shift.gradients is None:
            return self._variances(x), lambda: self.estimates.parameters.in_equation(x.dense().T, 0)
        gradients = np.nan_to_num(shift.gradients)
        return variances(gradients, self.estimates.covariance) + shift.variance, lambda: gradients

    @cached_property
    def _variances(self) -> Callable[[Matrix], Floats]:
        rank = self.estimates.parameters.columns.rank
        return self.encoder.quadratic_form(self.estimates.covariance[:rank, :rank])

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def _shifter(model: Fit, cluster: str, allow_new_levels: bool) -> Shifter | None:
    effects = model.solution.cluster_effects
    if isinstance(effects, Lacks):
        return None
    if cluster == "own" and model.pooled:
        raise RglmError(
            'Each imputation has its own effects of the clusters. Predict with cluster="average" or '
            '"typical", or from one of m.imputations.'
        )
    if cluster == "own":
        return effects.of_own_clusters(allow_new_levels)
    return effects.over_clusters() if cluster == "average" else None


def error_and_limits(
    eta: Floats, variance: Floats, working: Callable[[], Floats], estimates: Estimates, level: float
) -> tuple[Floats, Floats, Floats]:
    """An infinite value is its own limit on that side, and has no error and no Wald limit on the other.

    `working` gives each value's weights on θ, which few models need.
    """
    if estimates.variance.shared_df and estimates.variance.lone is None:
        quantiles = critical_values(level, estimates.variance.df)
    else:
        contrasts, which = _distinct_directions(working())
        quantiles = critical_values(level, estimates.variance.degrees_of_freedom(contrasts))[which]
        variance = np.where(estimates.variance.assessed(contrasts)[which], variance, np.nan)
    error = np.where(np.isfinite(eta), np.sqrt(np.maximum(variance, 0)), np.nan)
    reach = quantiles * error
    return error, np.where(eta == -inf, eta, eta - reach), np.where(eta == inf, eta, eta + reach)


def _distinct_directions(contrasts: Floats) -> tuple[Floats, Ints]:
    """One contrast of each direction, and which each row has. A term's rows as a rule share very few."""
    lengths = np.sqrt(np.einsum("ij,ij->i", contrasts, contrasts)).clip(1e-300)
    # Two projections on arbitrary lines, squared to lose the sign, tell directions apart.
    lines = np.random.default_rng(0).normal(size=(contrasts.shape[1], 2))
    keys = ((contrasts @ lines / lengths[:, None]) ** 2).round(11) @ np.array([1, 1j])
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return contrasts[first], which


def over_complete_rows(frame: Frame, values: Callable[[Frame], Floats], columns: int, width: int) -> Floats:
    """`values` of the complete rows and NaN for the rest, in blocks that allow `width` numbers a row."""
    require_room(
        columns * frame.size,
        f"A result of {frame.size:,} rows and {columns:,} columns",
        "Predict for some of the rows at a time.",
    )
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
