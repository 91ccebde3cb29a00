"""`clogit`: from the user's arguments to a fitted model."""

from collections.abc import Mapping

from rglm.design.coding.contrasts import Contrast
from rglm.engine.optimise.control import Control
from rglm.fit.call import UserCall
from rglm.fit.first_fit import first_fit
from rglm.formula.syntax import Formula
from rglm.models.clogit.kind import ConditionalLogit
from rglm.models.public_fit import PublicFit


def clogit(
    formula: str | Formula,
    data: object,
    *,
    freq: object = None,
    offset: object = None,
    subset: object = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Contrast] | None = None,
    env: Mapping[str, object] | None = None,
    control: Control | None = None,
) -> PublicFit:
    """Fit a logistic model to matched sets, by the exact conditional likelihood.

    Parameters
    ----------
    formula
        With the matched sets in `strata()`, as in "case ~ smoking + strata(set)". A set may hold any
        number of cases and controls, and its rows may lie anywhere in the table.
    data, freq, offset, subset, na_action, contrasts, env, control
        As in `glm`.

    Notes
    -----
    `strata(a, b)` matches on combinations. Counts go in `freq` or `cbind(cases, controls)`. `nobs` counts
    cases, as in R's survival, and `BIC` follows it.

    Examples
    --------
    >>> m = clogit("case ~ spontaneous + induced + strata(stratum)", data=load_data("infert"))
    >>> exp(cbind(OR=coef(m), CI=confint(m))).round(2)
                   OR  2.5 %  97.5 %
    spontaneous  7.29   3.87    15.6
    induced      4.09   2.11     8.8
    """
    return first_fit(PublicFit, UserCall.of(clogit, locals()), ConditionalLogit(), formula, data)
