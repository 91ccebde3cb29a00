"""`glm_nb`: from the user's arguments to a fitted model."""

from collections.abc import Mapping, Sequence
from math import inf
from numbers import Real

from rglm.design.coding.contrasts import Contrast
from rglm.engine.optimise.control import Control
from rglm.errors import RglmError, require_choice
from rglm.families.family import Family
from rglm.fit.call import UserCall
from rglm.fit.first_fit import first_fit
from rglm.formula.syntax import Formula
from rglm.models.negative_binomial.kind import NegativeBinomial
from rglm.models.public_fit import PublicFit


def glm_nb(
    formula: str | Formula,
    data: object = None,
    *,
    weights: object = None,
    freq: object = None,
    offset: object = None,
    subset: object = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Contrast] | None = None,
    link: str = "log",
    init_theta: float | None = None,
    start: Sequence[float] | None = None,
    vcov: str | None = None,
    cluster: object = None,
    env: Mapping[str, object] | None = None,
    control: Control | None = None,
) -> PublicFit:
    """Fit counts with variance μ + μ²/theta, estimating theta too, as MASS::glm.nb does.

    The estimate is `m.theta`, and its standard error `m.SE_theta`. Counts that vary no more than a
    Poisson's give an infinite theta and the Poisson fit, with a warning. As in R, the coefficients'
    errors and intervals, `anova(m)`, `drop1` and `add1` hold theta at its estimate, while
    `anova(m0, m1)` and `step` estimate it for each model. With few rows for each coefficient, the variances
    are multiplied by n / (n − p), with t and F on n − p degrees of freedom, unless vcov="model".

    Parameters
    ----------
    link
        "log", "sqrt" or "identity".
    init_theta
        A starting value. It is never needed.
    formula, data, weights, freq, offset, subset, na_action, contrasts, start, vcov, cluster, env, control
        As in `glm`.

    Examples
    --------
    >>> m = glm_nb("ftv ~ age + smoke", data=load_data("birthwt"))
    >>> round(m.theta, 2)
    2.19
    """
    if isinstance(data, Family):
        raise RglmError("glm_nb() takes no family: write glm_nb(formula, data=df).")
    require_choice("link", link, ("log", "sqrt", "identity"))
    if init_theta is not None and not (isinstance(init_theta, Real) and float(init_theta) > 0):
        raise RglmError(f"init_theta must be a positive number, not {init_theta!r}. Or leave it out.")
    kind = NegativeBinomial(link, init_theta or inf, errors_as_in_r=vcov is not None)
    return first_fit(PublicFit, UserCall.of(glm_nb, locals()), kind, formula, data, start)
