"""Counts that vary more than a Poisson or binomial model allows, which makes its intervals too narrow.

Pearson's statistic is no guide to this in sparse data, where one event at a tiny mean can double it. So the
rows' squared residuals are compared with their variances in two sums (see `fitting.totals.Scatter`). In one,
rows count equally once their variance reaches 1, which for large counts is Pearson's statistic. In the other
they count by their variance, as they do in the estimates, so that a few large rows are not lost among many
small ones. Each is referred to a chi-squared on its effective number of rows.
"""

from statistics import median_low
from typing import Protocol, cast

import numpy as np
from scipy import special

from rglm.errors import RglmError, warn
from rglm.models.glm.totals import ResidualTotals
from rglm.protocols import Model, single_fits

# Up to this ratio of variances, a 95% interval misses in under 7.5% of studies.
_HARMLESS_RATIO = 1.2
# How often chance alone may raise the alarm, in each of the two sums.
_FALSE_ALARMS = 0.01


class _Totalled(Protocol):
    """A model with a likelihood for counts."""

    @property
    def totals(self) -> ResidualTotals: ...

    @property
    def known_dispersion(self) -> float | None: ...


def overdispersion_remark(model: Model) -> str | None:
    """What to tell the user if the model's errors assume less variation than its counts clearly have."""
    fits = single_fits(model)
    ratio = median_low(map(_clear_ratio, fits))
    if ratio == 1:
        return None
    kind, remedies = (
        ("binomial", "family=quasibinomial")
        if model.family.models_proportions
        else ("Poisson", "family=quasipoisson, with glm_nb()")
    )
    return (
        f"The counts of {model.rows.outcome.name} are overdispersed: they vary {ratio:.1f} times as much as "
        f"this {kind} model allows, so its intervals are too narrow and its P values too small. Add any term "
        f'that is missing, or refit with {remedies} or with vcov="robust". If each row only tallies '
        'independent people, vcov="model" keeps these errors.'
    )


def warn_of_overdispersion(model: Model) -> None:
    if remark := overdispersion_remark(model):
        warn(remark)


def refuse_overdispersion(model: Model) -> None:
    if remark := overdispersion_remark(model):
        raise RglmError(remark)


def _clear_ratio(fit: Model) -> float:
    """The counts' variance over the model's; 1 unless it is clearly more, and the errors assume otherwise."""
    if fit.likelihood is None or fit.call.arguments.get("vcov"):
        return 1
    if not fit.family.fixes_variance or fit.rows.outcome.binary:
        return 1
    totalled = cast(_Totalled, fit)
    scatter = None if totalled.known_dispersion else totalled.totals.scatter
    # Where no row has two events, a row is one person, and the variance follows from the mean.
    if scatter is None or not scatter.rows_with_several:
        return 1
    # Separated rows and their coefficients have left the fit.
    separation = fit.likelihood.maximum.separation
    fitted = fit.estimates.basis.rank if separation is None else len(separation.free)
    if scatter.rows <= fitted:
        return 1
    unspent = 1 - fitted / scatter.rows
    ratios = (scatter.expected + scatter.excess) / (scatter.expected * unspent)
    dfs = unspent * scatter.expected**2 / scatter.expected_squares
    clear = (ratios > _HARMLESS_RATIO) & (special.chdtrc(dfs, dfs * ratios) < _FALSE_ALARMS)
    return float(np.max(ratios, where=clear, initial=1))
