"""Generalised linear models for complex samples, with standard errors by linearisation."""

from collections.abc import Mapping
from dataclasses import replace

from rglm.design.coding.contrasts import Contrast
from rglm.engine.optimise.control import Control
from rglm.errors import RglmError
from rglm.fit.call import UserCall
from rglm.fit.first_fit import first_fit
from rglm.formula.syntax import Formula
from rglm.models.glm.kind import Glm
from rglm.models.public_fit import PublicFit
from rglm.variance.survey.design import SurveyDesign


def svyglm(
    formula: str | Formula,
    design: SurveyDesign,
    *,
    family: object = None,
    subset: object = None,
    offset: object = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Contrast] | None = None,
    env: Mapping[str, object] | None = None,
    control: Control | None = None,
) -> PublicFit:
    """Fit a generalised linear model to a survey, with design-based errors, as R's survey package does.

    Parameters
    ----------
    design
        From `svydesign`.
    subset
        A domain (subpopulation). The variance still reflects the whole design, which it would not if the
        other rows were removed beforehand. Rows with missing values are left out in the same way.
    formula, family, offset, na_action, contrasts, env, control
        As in `glm`. `binomial` and `quasibinomial` give the same results.

    Examples
    --------
    >>> df = load_data("birthwt").assign(clinic=lambda d: d.index % 12, w=lambda d: 100 * d.race)
    >>> s = svydesign(ids="~clinic", strata="~race", weights="~w", nest=True, data=df)
    >>> exp(confint(svyglm("low ~ smoke", s, family=binomial, subset="age >= 18"), "smoke")).round(2)
           2.5 %  97.5 %
    smoke    0.9    2.83
    """
    if design is None:
        raise RglmError("svyglm() needs a survey design, from svydesign(). Without one, use glm().")
    kind = Glm.of(family)
    call = UserCall.of(svyglm, locals()).with_family(kind.family)
    # The errors assume no distribution, so the outcome need not fit one.
    kind = replace(kind, family=replace(kind.family, density=None))
    return first_fit(PublicFit, call, kind, formula, None)
