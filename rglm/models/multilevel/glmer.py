"""`glmer`: from the user's arguments to a fitted multilevel model."""

from collections.abc import Mapping

from rglm.design.coding.contrasts import Contrast
from rglm.errors import RglmError, listing, plural, require_choice, require_whole, warn
from rglm.families.family import Family, find_family
from rglm.fit.call import UserCall
from rglm.fit.first_fit import first_fit
from rglm.formula.syntax import Formula, names_in
from rglm.models.multilevel.kind import Multilevel
from rglm.models.multilevel.likelihood.losses import LOSSES
from rglm.models.public_fit import PublicFit

_MOST_POINTS = 200


def glmer(
    formula: str | Formula,
    family: object = None,
    data: object = None,
    *,
    nAGQ: int | None = None,
    weights: object = None,
    freq: object = None,
    offset: object = None,
    subset: object = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Contrast] | None = None,
    vcov: str | None = None,
    env: Mapping[str, object] | None = None,
) -> PublicFit:
    """Fit a multilevel (mixed) logistic or Poisson model by maximum likelihood.

    The other arguments are those of `glm`.

    Parameters
    ----------
    formula
        With lme4's random terms: `(1 | g)`, `(1 | a/b)` for b within a, `(1 | a:b)`, `(1 | a) + (1 | b)` for
        crossed groupings, and `(x | g)` or, uncorrelated, `(x || g)` for slopes.
    family
        `binomial`, with the logit, probit or cloglog link, or `poisson`.
    nAGQ
        The number of quadrature points for one random intercept; 1 is Laplace's approximation. By default it
        has as many as the exact answer needs. Any other model is fitted by Laplace's approximation.
        1 asks for lme4's answer: its bias is not checked, and overdispersion does not stop a table.
    weights
        The denominators of a proportion or a rate.
    freq
        How many people of its cluster a row stands for.
    vcov
        "model" keeps the model's errors for counts that look overdispersed. There are no others.

    Notes
    -----
    `logLik` is the whole log-likelihood and `deviance` is measured from the saturated model, so both compare
    with those of `glm`. A row without a cluster is left out, with a warning. A variance that grows without
    limit is an error, and so is a standard deviation above 25 on the link's scale, where the integral is no
    longer accurate.

    Examples
    --------
    >>> m = glmer("severe ~ treatment * time + (1 | patient)", binomial, load_data("toenail"))
    >>> coef(m).round(2)
    (Intercept)                 -1.62
    treatmentterbinafine        -0.16
    time                        -0.39
    treatmentterbinafine:time   -0.14
    dtype: float64
    """
    call = UserCall.of(glmer, locals())
    require_choice("vcov", vcov, (None, "model"))
    if nAGQ is not None:
        require_whole("nAGQ", nAGQ, 1, _MOST_POINTS)
    kind = Multilevel(_multilevel_family(family), nAGQ)
    model = first_fit(PublicFit, call.with_family(kind.family), kind, formula, data)
    _warn_of_missing_clusters(model)
    return model


def _multilevel_family(given: object) -> Family:
    family = None if given is None else find_family(given)
    if family is not None and (family.name, family.link.name) in LOSSES:
        return family
    if family is None:
        raise RglmError("glmer() needs a family: binomial for a yes-or-no outcome, or poisson for counts.")
    if family.name in ("binomial", "poisson"):
        links = listing([link for name, link in LOSSES if name == family.name])
        remedy = f"Its links for {family.name} are {links}. risk_ratios() also takes a logistic fit."
    elif family.variance.closed:
        remedy = "For overdispersion, use binomial or poisson with (1 | row), where row numbers the rows."
    else:
        remedy = (
            "It fits binomial and poisson. For measurements in clusters use glm() with cluster= or "
            "geeglm(), or for a linear mixed model statsmodels' mixedlm."
        )
    raise RglmError(f"glmer() does not fit {family.as_call()}. {remedy}")


def _warn_of_missing_clusters(model: PublicFit) -> None:
    nodes = [node for term in model.design.formula.random for node in term.identifiers]
    names = {name for node in nodes for name in names_in(node)}
    for name, count in model.frame.exclusions.missing.items():
        if name in names:
            warn(
                f"{name} is missing in {plural(count, 'row')}. A row without a cluster cannot be used, and "
                "is left out. If such a row is a cluster by itself, give it an identifier of its own."
            )
