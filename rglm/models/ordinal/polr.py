"""`polr`: from the user's arguments to a fitted model."""

from collections.abc import Mapping

import pandas as pd

from rglm.design.coding.contrasts import Contrast
from rglm.fit.call import UserCall
from rglm.fit.first_fit import first_fit
from rglm.formula.syntax import Formula
from rglm.models.ordinal.brant import brant
from rglm.models.ordinal.kind import Ordinal
from rglm.models.public_fit import PublicFit
from rglm.variance.survey.design import SurveyDesign


class OrdinalFit(PublicFit):
    brant = brant

    @property
    def zeta(self) -> "pd.Series[float]":
        """The thresholds."""
        estimates = self.estimates
        every = pd.Series(estimates.coefficients, estimates.index, copy=True)
        return every.iloc[estimates.parameters.coefficient_count :]


def polr(
    formula: str | Formula,
    data: object = None,
    *,
    design: SurveyDesign | None = None,
    weights: object = None,
    freq: object = None,
    offset: object = None,
    subset: object = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Contrast] | None = None,
    vcov: str | None = None,
    cluster: object = None,
    env: Mapping[str, object] | None = None,
) -> OrdinalFit:
    """Fit a proportional-odds model to an outcome whose categories have an order, as MASS::polr does.

    An odds ratio above 1 means a higher category. `coef` has the slopes and `m.zeta` the thresholds; `vcov`,
    `summary` and `tidy` have both. `brant` tests that one odds ratio holds at every threshold.

    Parameters
    ----------
    formula
        The order comes from numbers, from an ordered or non-alphabetical Categorical, or from the formula, as
        in 'factor(pain, levels = c("none", "mild", "severe")) ~ ...'. Plain text is refused.
    design
        A survey's design, in place of `data`.
    data, weights, freq, offset, subset, na_action, contrasts, vcov, cluster, env
        As in `glm`.

    Examples
    --------
    >>> m = polr("cut(bwt, c(0, 2500, 3500, Inf)) ~ smoke + ui", load_data("birthwt"))
    >>> exp(coef(m)).round(2)
    smoke    0.46
    ui       0.35
    dtype: float64
    """
    return first_fit(OrdinalFit, UserCall.of(polr, locals()), Ordinal(), formula, data)
