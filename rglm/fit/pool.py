"""One model fitted to several imputed data sets, combined by Rubin's rules."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any, cast

import numpy as np
import pandas as pd

from rglm.data.tables import ValueTable
from rglm.design.model_frame.in_memory import MemoryModelFrame, Where
from rglm.engine.rows.rows import Rows
from rglm.errors import RglmError, listing, warn
from rglm.families.family import Family
from rglm.formula.syntax import Formula
from rglm.models.glm.objective import Predictor
from rglm.models.methods import Methods
from rglm.models.pool_checks import check_coding, check_same_model, stacked
from rglm.protocols import Call, Model, Offer, is_model, require
from rglm.report.summary import missingness_lines
from rglm.variance.estimates import Estimates
from rglm.variance.rubin import PooledVariance, combine

_REFITTED = "Knots, breaks or centres differed between imputations, so all were refitted with the first's."
_OWN_ROWS = "Each imputation has its own rows. Use one of the single fits, such as m.imputations[0]."
_REFUSALS: Mapping[Offer, str] = {
    "deviance": "A pooled fit has no likelihood. Compare nested pooled fits with anova().",
    "influence": _OWN_ROWS,
    "own rows": _OWN_ROWS,
}


def pool(models: Iterable[Model]) -> "Pooled":
    """Combine fits of one model to multiply imputed data, by Rubin's rules. rglm does not impute.

    Degrees of freedom are Barnard and Rubin's, and several coefficients are tested together by D1, as in
    mice. Fits whose knots, breaks or centres differ are fitted again with the first one's.

    Parameters
    ----------
    models
        Two or more fits from `glm`, `glm_nb`, `clogit`, `geeglm` or `svyglm`, one for each imputed data set.

    Examples
    --------
    >>> df = load_data("birthwt")
    >>> imputed = [df.assign(lwt=df.lwt.mask(df.index < 20, guess)) for guess in (110, 130, 150)]
    >>> m = pool([glm("low ~ smoke + lwt", binomial, part) for part in imputed])
    >>> m.fmi.round(2)
    (Intercept)    0.55
    smoke          0.01
    lwt            0.54
    dtype: float64
    """
    if is_model(models) or not isinstance(models, Iterable):
        raise RglmError("pool() takes a list of fits, one for each imputed data set: pool([m1, m2, ...]).")
    fits = list(models.values() if isinstance(models, Mapping) else models)
    fits = [require(fit, None, "pool") for fit in fits]
    if any(isinstance(fit, Pooled) for fit in fits):
        raise RglmError("A fit is pooled already. Pool the single fits, which are in its .imputations.")
    for fit in fits:
        fit.frame.in_memory()
    if len(fits) < 2:
        raise RglmError(f"pool() needs fits to at least two imputed data sets, and was given {len(fits)}.")
    for number, fit in enumerate(fits[1:], 2):
        check_same_model(fits[0], fit, number)
    model = _pool(fits)
    lost = model.frame.exclusions.missing
    if lost and all(np.array_equal(fit.estimates.theta, fits[0].estimates.theta) for fit in fits):
        warn(f"The fits are identical, and {listing(lost)} still has missing values. Fit the imputed data.")
    return model


def _pool(fits: Sequence[Model]) -> "Pooled":
    # A rare level may occur in only some imputations.
    first = max(fits, key=lambda fit: len(fit.design.names))
    alike = [
        fit if fit.design.same_state(first.design) else _like(first, fit, k) for k, fit in enumerate(fits, 1)
    ]
    for number, fit in enumerate(alike, 1):
        check_coding(first, fit, number)
    return Pooled(tuple(alike), tuple(fits))


def _like(first: Model, other: Model, number: int) -> Model:
    """`other`, fitted again with the knots, breaks, centres and levels of `first`."""
    sample = other.frame.in_memory()
    # Outer breaks that were learned are the first imputation's extremes, which others may exceed.
    design = replace(first.design, memory=replace(first.design.memory, open_ends=True))
    try:
        columns = ValueTable(sample.frame.columns, sample.frame.size)
        frame = replace(design, arguments={}).frame(columns, response=True)
    except RglmError as error:
        raise RglmError(
            f"Fit {number} has a level that the fit with most levels lacks, so the two cannot be pooled. "
            f"Merge rare levels. {error}"
        ) from None
    frame = replace(sample.frame, variables=frame.variables, response=frame.response)
    recoded: Model = replace(cast(Any, other), sample=replace(sample, design=design, frame=frame))
    return recoded.refit(first.design.formula.formula)


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Methods):
    """The single fits are `imputations`, which were `given` before they got the first one's knots.

    `sample` and `rows` are the first one's, with mean totals.
    """

    imputations: tuple[Model, ...]
    given: tuple[Model, ...]

    @cached_property
    def sample(self) -> MemoryModelFrame:
        tables = 1 if stacked(*self.imputations[:2]) else len(self.imputations)
        return replace(self.imputations[0].frame.in_memory(), tables=tables)

    @cached_property
    def rows(self) -> Rows:
        first, outcomes = self.imputations[0].rows, [fit.rows.outcome for fit in self.imputations]
        count, weight, total = np.mean([(each.count, each.weight, each.total) for each in outcomes], axis=0)
        return replace(first, outcome=replace(first.outcome, count=round(count), weight=weight, total=total))

    @property
    def family(self) -> Family:
        return self.imputations[0].family

    @property
    def call(self) -> Call:
        return self.imputations[0].call

    @property
    def predictor(self) -> Predictor:
        return Predictor(self.estimates.theta)

    @property
    def likelihood(self) -> None:
        return None

    @property
    def refusals(self) -> Mapping[Offer, str]:
        return {**_REFUSALS, **self.imputations[0].refusals}

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.imputations)

    @property
    def iter(self) -> int:
        return max(fit.iter for fit in self.imputations)

    @property
    def df_null(self) -> int:
        return min(fit.df_null for fit in self.imputations)

    @property
    def df_residual(self) -> float:
        """That of complete data."""
        return min(fit.df_residual for fit in self.imputations)

    @cached_property
    def estimates(self) -> Estimates:
        return combine([fit.estimates for fit in self.imputations], self.df_residual)

    @property
    def fmi(self) -> "pd.Series[float]":
        """Each coefficient's fraction of missing information."""
        contrasts = self.estimates.of_coefficients()
        fractions = cast(PooledVariance, self.estimates.variance).missing_information(contrasts.working)
        return pd.Series(
            np.where(np.isnan(contrasts.std_error), np.nan, fractions), index=self.estimates.index
        )

    @property
    def remarks(self) -> tuple[str, ...]:
        single = (remark for fit in self.imputations for remark in fit.remarks)
        return (*[_REFITTED] * (self.imputations != self.given), *dict.fromkeys(single))

    def describe(self) -> list[str]:
        contrasts = self.estimates.of_coefficients()
        table = pd.DataFrame({"df": contrasts.df.round(1), "fmi": self.fmi.round(3)}).dropna()
        return [
            f"Pooled over {len(self.imputations)} imputations. Degrees of freedom and fraction of missing "
            "information:",
            *table.to_string().splitlines(),
            *missingness_lines(self),
        ]

    def map(self, change: Callable[[Any], Model]) -> "Pooled":
        return _pool([change(fit) for fit in self.given])

    def refit(self, formula: Formula, *, data: Any = None, where: Where | None = None) -> "Pooled":
        fits = zip(self.imputations, cycle(self.sample.each_table(data)))
        return _pool([fit.refit(formula, data=table, where=where) for fit, table in fits])
