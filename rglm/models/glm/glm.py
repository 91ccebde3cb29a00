"""`glm`: from the user's arguments to a fitted model."""

from collections.abc import Mapping, Sequence

from rglm.design.coding.contrasts import Contrast
from rglm.engine.optimise.control import Control
from rglm.errors import require_choice
from rglm.fit.call import UserCall
from rglm.fit.first_fit import first_fit
from rglm.formula.syntax import Formula
from rglm.models.glm.kind import Glm
from rglm.models.public_fit import PublicFit


def glm(
    formula: str | Formula,
    family: object = None,
    data: object = None,
    *,
    weights: object = None,
    freq: object = None,
    offset: object = None,
    subset: object = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Contrast] | None = None,
    start: Sequence[float] | None = None,
    method: str = "ml",
    vcov: str | None = None,
    cluster: object = None,
    env: Mapping[str, object] | None = None,
    control: Control | None = None,
) -> PublicFit:
    """Fit a generalised linear model.

    Parameters
    ----------
    formula
        An R formula in a string, such as "low ~ age + factor(race)".
    family
        `binomial`, `binomial(link="log")`, `"binomial"` and so on. Left out, it is `gaussian`, except that
        an outcome with two values is refused.
    data
        A pandas, Polars, Arrow or DuckDB table, a dict of columns, or a Dask DataFrame.
    weights, freq, offset, subset
        An R expression in a string, an array, or a Series aligned by its index. `weights` are denominators,
        or sampling or inverse-probability weights. `freq` is how many people a row stands for: results
        equal those of the expanded rows.
    na_action
        "omit" drops incomplete rows, "exclude" also pads per-row results with NaN, and "fail" refuses them.
    contrasts
        For each factor that needs them, a name such as "contr.sum", or a matrix.
    start
        Starting coefficients. They are never needed.
    method
        "ml", or "firth" for a logistic model with Firth's penalty.
    vcov
        The standard errors of every summary, interval, test and table. "model" gives R's, and "HC0" to "HC3"
        the sandwich package's. "robust" is HC2 with Satterthwaite's degrees of freedom. It is the default
        with `cluster`, with `weights` that are not denominators, and for a 0/1 outcome in a family other than
        the binomial, unless it has an offset.
    cluster
        Identifies rows that are not independent, and is given like `weights`.
    env
        Further values and functions that the formula may name.
    control
        From `glm_control`.

    Examples
    --------
    >>> m = glm("y ~ smoking + hyperlipidemia + hypertension", family=binomial, data=load_data("ihd"))
    >>> round(float(exp(coef(m))["smoking"]), 3)
    2.198
    """
    call = UserCall.of(glm, locals())
    require_choice("method", method, ("ml", "firth"))
    kind = Glm.of(family, firth=method == "firth")
    return first_fit(PublicFit, call.with_family(kind.family), kind, formula, data, start)
