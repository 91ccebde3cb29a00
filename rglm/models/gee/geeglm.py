"""`geeglm`: from the user's arguments to a fitted model."""

from collections.abc import Mapping

from rglm.design.coding.contrasts import Contrast
from rglm.engine.optimise.control import Control
from rglm.errors import RglmError, require_choice
from rglm.fit.call import UserCall
from rglm.fit.first_fit import first_fit
from rglm.formula.syntax import Formula
from rglm.models.gee.kind import Gee
from rglm.models.glm.kind import Glm
from rglm.models.public_fit import PublicFit


def geeglm(
    formula: str | Formula,
    family: object = None,
    data: object = None,
    *,
    id: object,
    corstr: str = "independence",
    weights: object = None,
    freq: object = None,
    offset: object = None,
    subset: object = None,
    vcov: str | None = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Contrast] | None = None,
    env: Mapping[str, object] | None = None,
    control: Control | None = None,
) -> PublicFit:
    """Fit a population-averaged model to clustered rows, with robust errors, as geepack does.

    Parameters
    ----------
    id
        The clusters: a column's name, an R expression, an array or a Series. Rows may be in any order.
    corstr
        The working correlation within a cluster: "independence" or "exchangeable".
    vcov
        "robust", the default, is as in `glm`. "HC0" gives geepack's errors, which are too small where few
        clusters bear on a coefficient.
    formula, family, data, weights, freq, offset, subset, na_action, contrasts, env, control
        As in `glm`. The people that `freq` counts are in their row's cluster.

    Examples
    --------
    >>> m = geeglm("induced ~ age", poisson, load_data("infert"), id="stratum", corstr="exchangeable")
    >>> round(m.correlation, 3), m.clusters
    (0.24, 83)
    """
    call = UserCall.of(geeglm, locals(), cluster_argument="id")
    independent = Glm.of(family)
    require_choice("corstr", corstr, ("independence", "exchangeable"))
    require_choice("vcov", vcov, (None, "robust", "HC0"))
    if id is None:
        raise RglmError('geeglm() needs the clusters, as in id="patient". For independent rows use glm().')
    kind = Gee(independent.family, named=independent.named, exchangeable=corstr == "exchangeable")
    return first_fit(PublicFit, call.with_family(independent.family), kind, formula, data)
