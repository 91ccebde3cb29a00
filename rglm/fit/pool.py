"""One model fitted to several imputed data sets, combined by Rubin's rules."""

from collections.abc import Iterable, Mapping

import numpy as np

from rglm.errors import RglmError, listing, warn
from rglm.fit.alike import check_same_model
from rglm.fit.fit import AnyFit
from rglm.fit.require import require_fit


def pool(models: Iterable[AnyFit]) -> AnyFit:
    """Combine fits of one model to multiply imputed data, by Rubin's rules.

    This is for tables that were imputed elsewhere; a model that is given the result of `mice` pools itself.
    Degrees of freedom are Barnard and Rubin's, and several coefficients are tested together by D1, as in
    mice. Fits whose knots, breaks or centres differ are fitted again with the first one's.

    Parameters
    ----------
    models
        Two or more fits of any one kind, one for each imputed data set.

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
    if not isinstance(models, Iterable):
        raise RglmError("pool() takes a list of fits, one for each imputed data set: pool([m1, m2, ...]).")
    fits = list(models.values() if isinstance(models, Mapping) else models)
    if any(require_fit(fit, "pool").pooled for fit in fits):
        raise RglmError("A fit is pooled already. Pool the single fits, which are in its .imputations.")
    for fit in fits:
        fit.frame.in_memory()  # Refuses a fit to a Dask table.
    if len(fits) < 2:
        raise RglmError(f"pool() needs fits to at least two imputed data sets, and was given {len(fits)}.")
    for number, fit in enumerate(fits[1:], 2):
        check_same_model(fits[0], fit, number)
    model = fits[0].pool(fits)
    lost = model.frame.exclusions.missing
    if lost and all(np.array_equal(fit.estimates.theta, fits[0].estimates.theta) for fit in fits):
        warn(f"The fits are identical, and {listing(lost)} still has missing values. Fit the imputed data.")
    return model
