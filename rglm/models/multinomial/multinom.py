"""`multinom`: from the user's arguments to a fitted model."""

from collections.abc import Mapping

from rglm.design.coding.contrasts import Contrast
from rglm.fit.call import UserCall
from rglm.fit.first_fit import first_fit
from rglm.formula.syntax import Formula
from rglm.models.multinomial.kind import Multinomial
from rglm.models.public_fit import PublicFit
from rglm.variance.survey.design import SurveyDesign


def multinom(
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
) -> PublicFit:
    """Fit a multinomial logistic model to an outcome with several categories, as nnet::multinom does.

    Each category is compared with the first, and a coefficient is named "category:term".

    Parameters
    ----------
    formula
        For another reference, write 'relevel(factor(delivery), ref = "vaginal") ~ ...'.
    design
        A survey's design, in place of `data`.
    data, weights, freq, offset, subset, na_action, contrasts, vcov, cluster, env
        As in `glm`. An offset enters the log odds of every category against the first.

    Examples
    --------
    >>> m = multinom("race ~ smoke", load_data("birthwt"))
    >>> exp(coef(m)).round(2)
    2:(Intercept)    0.36
    2:smoke          0.53
    3:(Intercept)    1.25
    3:smoke          0.18
    dtype: float64
    """
    return first_fit(PublicFit, UserCall.of(multinom, locals()), Multinomial(), formula, data)
