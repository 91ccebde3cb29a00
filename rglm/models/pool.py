"""One model fitted to several imputed data sets, combined by Rubin's rules."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from rglm.design.sample import NewColumns, Sample
from rglm.design.tables import ValueTable
from rglm.errors import RglmError, listing, warn
from rglm.families.family import Family
from rglm.fitting.glm_objective import Predictor
from rglm.fitting.rows import Rows
from rglm.fitting.rubin import PooledEstimates, combine
from rglm.formula.syntax import Formula
from rglm.inference.nesting import check_kind
from rglm.models.methods import Methods
from rglm.protocols import Call, Model, Offer, require
from rglm.report.summary import missingness_lines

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
    """
    if hasattr(models, "refusals") or not isinstance(models, Iterable):
        raise RglmError("pool() takes a list of fits, one for each imputed data set: pool([m1, m2, ...]).")
    fits = list(models.values() if isinstance(models, Mapping) else models)
    fits = [require(fit, None, "pool") for fit in fits]
    if len(fits) < 2:
        raise RglmError(
            f"pool() needs the fits to at least two imputed data sets, and was given {len(fits)}."
        )
    for number, fit in enumerate(fits, 1):
        _check_same_model(fits[0], fit, number)
    model = _pool(fits)
    if not np.ptp([np.nan_to_num(fit.estimates.coefficients) for fit in fits], axis=0).any() and (
        lost := model.sample.census.missing
    ):
        warn(
            f"The fits are identical, and {listing(lost)} still has missing values. Fit the imputed data sets."
        )
    return model


def _check_same_model(first: Model, other: Model, number: int) -> None:
    both = f"Fits 1 and {number}"
    if isinstance(other, Pooled):
        raise RglmError(
            f"Fit {number} is pooled already. Pool the single fits, which are in its .imputations."
        )
    check_kind(first, other, both)

    def settings(fit: Model) -> dict[str, object]:
        arguments = fit.call.arguments
        return {
            "formulas": str(fit.design.formula.with_terms(fit.design.formula.terms)),
            "events": fit.rows.outcome.event,
            "kinds of standard error": fit.estimates.robust is not None and "robust",
            "factors": listing(fit.design.levels, 100),
            # Arrays may rightly differ from one imputation to the next.
            **{
                f"{name}=": value if value is None or isinstance(value, str) else "an array"
                for name in ("weights", "freq", "offset", "subset", "cluster", "id", "corstr", "vcov")
                for value in [arguments.get(name)]
            },
        }

    for (what, mine), theirs in zip(settings(first).items(), settings(other).values(), strict=True):
        if mine != theirs:
            raise RglmError(
                f"{both} have different {what} ({mine or 'none'}; {theirs or 'none'}). Rubin's rules combine "
                "one model fitted to each imputed data set."
            )
    if (mine := first.sample.census.total) != (theirs := other.sample.census.total) and not (
        first.sample.census.people or first.call.arguments.get("subset") is not None
    ):
        raise RglmError(
            f"{both} come from tables of different sizes ({mine:,} and {theirs:,} rows), so these are not "
            "imputations of one data set. Pass whole imputed tables, and choose rows with subset=."
        )
    _check_imputed(first, other, number)


def _check_imputed(first: Model, other: Model, number: int) -> None:
    """mice's and Stata's long formats can carry the incomplete original as imputation 0."""
    if first.sample.census.incomplete and other.sample.census.incomplete:
        return
    for place, fit in ((1, first), (number, other)):
        if fit.sample.census.incomplete:
            raise RglmError(
                f"Fit {place} lost {fit.sample.census.incomplete:,} rows to missing values of "
                f"{listing(fit.sample.census.missing)}, and another fit lost none. If it is the fit to the "
                "original data (imputation 0), leave it out."
            )


def _pool(fits: Sequence[Model], refitted: bool = False) -> "Pooled":
    first = fits[0]
    alike = [
        fit if fit.design.same_state(first.design) else _like(first, fit, k) for k, fit in enumerate(fits, 1)
    ]
    for number, fit in enumerate(alike, 1):
        _check_estimates(first, fit, number)
    return Pooled(tuple(alike), refitted or any(new is not old for new, old in zip(alike, fits, strict=True)))


def _like(first: Model, other: Model, number: int) -> Model:
    """`other`, fitted again with the knots, breaks, centres and levels of `first`."""
    sample = other.sample
    try:
        columns = ValueTable(sample.frame.columns, sample.frame.size)
        frame = replace(first.design, arguments={}).frame(columns, response=True)
    except RglmError as error:
        raise RglmError(
            f"Fit {number} cannot be given the levels and breaks of fit 1, so the two cannot be pooled. Merge "
            f"rare levels, or write breaks that cover every imputation. {error}"
        ) from None
    frame = replace(sample.frame, variables=frame.variables, response=frame.response)
    recoded: Model = replace(cast(Any, other), sample=replace(sample, design=first.design, frame=frame))
    return recoded.refit(first.design.formula.formula)


def _check_estimates(first: Model, other: Model, number: int) -> None:
    names, estimates = np.array(first.estimates.names), other.estimates
    if estimates.names != first.estimates.names or not all(
        np.array_equal(coding.contrasts, theirs.codings[label].contrasts)
        for mine, theirs in zip(first.design.terms, other.design.terms, strict=True)
        for label, coding in mine.codings.items()
    ):
        raise RglmError(
            f"Fits 1 and {number} code their factors differently. Fit both with the same contrasts."
        )
    if (uneven := estimates.basis.aliased != first.estimates.basis.aliased).any():
        raise RglmError(
            f"{listing(names[uneven])} can be estimated in only one of fits 1 and {number}, so it cannot be "
            "pooled. Merge rare levels, or remove the term."
        )
    if estimates.separation is not None:
        infinite = ~np.isfinite(estimates.coefficients) & ~estimates.basis.aliased
        raise RglmError(
            f"Separation in fit {number} leaves no finite estimate of {listing(names[infinite])}, and Rubin's "
            'rules need one. Merge sparse levels, or fit a logistic glm with method="firth".'
        )


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Methods):
    """The single fits are `imputations`. `sample` and `rows` are the first one's."""

    imputations: tuple[Model, ...]
    refitted: bool

    @property
    def sample(self) -> Sample:
        return self.imputations[0].sample

    @property
    def rows(self) -> Rows:
        return self.imputations[0].rows

    @property
    def completed_rows(self) -> tuple[Rows, ...]:
        """The rows of each imputation, all in the working coordinates of `estimates`."""
        return tuple(replace(fit.rows, encoder=self.rows.encoder) for fit in self.imputations)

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
        return all(cast(Any, fit).converged for fit in self.imputations)

    @property
    def df_residual(self) -> float:
        """That of complete data."""
        return min(fit.df_residual for fit in self.imputations)

    @cached_property
    def estimates(self) -> PooledEstimates:
        single = [fit.estimates for fit in self.imputations]
        errors = single[0].robust or "standard errors"
        complete_df = max(min(self.df_residual, *(estimates.df for estimates in single)), 1)
        return combine(
            single, complete_df, f"{errors}, pooled over {len(single)} imputations by Rubin's rules"
        )

    @property
    def fmi(self) -> "pd.Series[float]":
        """Each coefficient's fraction of missing information."""
        contrasts = self.estimates.of_coefficients()
        fractions = self.estimates.missing_information(contrasts.working)
        return pd.Series(np.where(contrasts.estimable, fractions, np.nan), index=self.estimates.index)

    @property
    def remarks(self) -> tuple[str, ...]:
        own = [
            "Knots, breaks or centres differed between imputations, so all were refitted with the first one's."
        ]
        single = (remark for fit in self.imputations for remark in fit.remarks)
        return (*own * self.refitted, *dict.fromkeys(single))

    def describe(self) -> list[str]:
        contrasts = self.estimates.of_coefficients()
        table = pd.DataFrame({"df": contrasts.df.round(1), "fmi": self.fmi.round(3)})[contrasts.estimable]
        return [
            f"Pooled over {len(self.imputations)} imputations. Degrees of freedom and fraction of missing "
            "information:",
            *table.to_string().splitlines(),
            *missingness_lines(self),
        ]

    def map(self, change: Callable[[Any], Model]) -> "Pooled":
        """The pool of each single fit, changed in the same way."""
        return _pool([change(fit) for fit in self.imputations], self.refitted)

    def refit(
        self,
        formula: Formula,
        *,
        data: Any = None,
        where: tuple[str, str] | None = None,
        columns: NewColumns | None = None,
    ) -> "Pooled":
        assert not columns or callable(columns), "values from one imputation do not serve the others"
        return self.map(lambda fit: fit.refit(formula, data=data, where=where, columns=columns))
