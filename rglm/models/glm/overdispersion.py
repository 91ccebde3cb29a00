"""Counts that vary more than a Poisson or binomial model allows, which makes its intervals too narrow.

Pearson's statistic is no guide to this in sparse data, where one event at a tiny mean can double it. So the
rows' squared residuals are compared with their variances in two sums (see `Scatter`). In one,
rows count equally once their variance reaches 1, which for large counts is Pearson's statistic. In the other
they count by their variance, as they do in the estimates, so that a few large rows are not lost among many
small ones. Each is referred to a chi-squared on its effective number of rows.
"""

import numpy as np
from scipy import special

from rglm.engine.rows.outcome import Outcome
from rglm.models.glm.totals import Scatter

# Up to this ratio of variances, a test of up to five coefficients rejects in under 7.5% of studies.
_HARMLESS_RATIO = 1.1
# How often chance alone may raise the alarm, in each of the two sums. Together that is about 7%. A rarer
# alarm lets through so much overdispersion in 40 to 60 rows that false findings pass 10%.
_FALSE_ALARMS = 0.055
# A fit with fewer rows to spare is as a rule to a cross-tabulation of people, whose scatter is lack of fit.
_FEWEST_SPARE_ROWS = 10
_FALSE_ALARMS_WITH_FEWER = 0.01


def overdispersion_remark(outcome: Outcome, scatter: Scatter | None, fitted: int) -> str | None:
    """What to tell the user if the counts clearly vary more than a model of `fitted` parameters allows."""
    # Where no row has two events, a row is one person, and the variance follows from the mean.
    if scatter is None or not scatter.rows_with_several or (ratio := clear_ratio(scatter, fitted)) == 1:
        return None
    kind, remedies = (
        ("binomial", "family=quasibinomial suits rows of about one size")
        if outcome.nature == "proportion"
        else ("Poisson", "glm_nb() models the excess, and family=quasipoisson suits rows of like means")
    )
    return (
        f"The counts of {outcome.name} are overdispersed: they vary {ratio:.1f} times as much as "
        f"this {kind} model allows, so its intervals are too narrow and its P values too small. Add any term "
        f'that is missing, or refit with vcov="robust"; {remedies}. If each row only tallies '
        'independent people, vcov="model" keeps these errors.'
    )


def clear_ratio(scatter: Scatter, fitted: int) -> float:
    """The counts' variance over the model's; 1 unless it is clearly more."""
    if scatter.rows <= fitted:
        return 1
    unspent = 1 - fitted / scatter.rows
    ratios = (scatter.expected + scatter.excess) / (scatter.expected * unspent)
    dfs = unspent * scatter.expected**2 / scatter.expected_squares
    alarms = _FALSE_ALARMS if scatter.rows - fitted >= _FEWEST_SPARE_ROWS else _FALSE_ALARMS_WITH_FEWER
    clear = (ratios > _HARMLESS_RATIO) & (special.chdtrc(dfs, dfs * ratios) < alarms)
    return float(np.max(ratios, where=clear, initial=1))
