"""Whether a survey's groups differ in one characteristic, by Rao and Scott's second-order tests.

Each takes the statistic of a simple random sample and matches its mean and variance under the design. Unlike
a Wald test it never inverts the design's covariance, so it holds with sparse cells and few units.

The design's degrees of freedom do not describe a group that lies in a few of its units. Where there is one,
the variance is corrected for its bias and the degrees of freedom are Satterthwaite's, as in Welch's test.
"""

from math import inf, nan
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from rglm.arrays import Bools, Floats, Ints
from rglm.variance.survey.design import SurveyDesign

# For a mean, a group is small if it is worth fewer equal units than this, and than half the design's.
_FEW_EFFECTIVE_UNITS = 20
# For proportions, a category is small if it is crowded into fewer units than this, and than half of all.
_FEW_UNITS = 8
# It is crowded with this many people a unit. Fewer are only a sparse row, which the test allows for.
_CROWD = 4


class _Spread(NamedTuple):
    """How some categories lie across the sampling units, if rows are independent and equally variable.

    `units` counts each one's, and `effective_units` the equal ones that it is worth. Its mean has the
    variance of `sizes` rows, and its residuals show `variance_seen` of that.
    """

    units: Ints
    effective_units: Floats
    sizes: Floats
    variance_seen: Floats

    @classmethod
    def of(cls, codes: Ints, weights: Floats, units: Ints) -> "_Spread":
        shares = weights / np.bincount(codes, weights)[codes]
        sizes = 1 / np.bincount(codes, shares**2)
        pairs, pair = np.unique(units.astype(np.intp) * len(sizes) + codes, return_inverse=True)
        owner = pairs % len(sizes)
        of_weight, of_variance = np.bincount(pair, shares), np.bincount(pair, shares**2) * sizes[owner]
        seen = 1.0 - np.bincount(owner, of_weight * (2 * of_variance - of_weight)).astype(float)
        return cls(np.bincount(owner), 1 / np.bincount(owner, of_variance**2), sizes, seen)

    def correction(self) -> tuple[float, float]:
        """The share of the variance between categories that residuals show, and its degrees of freedom."""
        parts = 1 - self.sizes / self.sizes.sum()
        df = parts.sum() ** 2 / np.sum(parts**2 / np.maximum(self.effective_units - 1, 1))
        return float(np.average(self.variance_seen, weights=parts)), float(df)


def equal_shares(levels: Ints, groups: Ints, rows: Bools, survey: SurveyDesign) -> float:
    """The P value of no association, as survey's `svychisq`. `levels` and `groups` are those of `rows`."""
    levels, groups = (np.unique(codes, return_inverse=True)[1] for codes in (levels, groups))
    weights, units = survey.weights[rows] / survey.weights[rows].sum(), survey.units[rows]
    design_df, seen, most_df = survey.degrees_of_freedom(rows), 1.0, inf
    by_level, by_group = _Spread.of(levels, weights, units), _Spread.of(groups, weights, units)
    if (by_group.units == 1).any() or np.count_nonzero(by_level.units > 1) < 2:
        return nan
    for codes, spread, others in ((levels, by_level, groups), (groups, by_group, levels)):
        fewest = spread.units[np.bincount(codes) >= _CROWD * spread.units].min(initial=_FEW_UNITS)
        if fewest == 1:
            return nan
        if fewest < min(_FEW_UNITS, (design_df + 1) / 2):
            share, df = spread.correction()
            seen, most_df = min(seen, share), min(most_df, df * others.max())

    height, width = levels.max() + 1, groups.max() + 1
    cells = levels * width + groups
    shares = np.bincount(cells, weights, height * width)
    expected = np.outer(np.bincount(levels, weights), np.bincount(groups, weights)).ravel()
    interactions = np.kron(linalg.helmert(height), linalg.helmert(width)).T
    scaled = interactions * np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0)[:, None]
    covariance = survey.covariance_within(rows, weights[:, None] * (scaled - shares @ scaled)[cells])
    effects = np.linalg.pinv(interactions.T @ scaled, rcond=1e-12, hermitian=True) @ covariance
    pearson = float(np.sum((shares - expected) ** 2 / expected))
    return _second_order_p(seen * pearson, effects, design_df, most_df)


def equal_means(values: Floats, groups: Ints, rows: Bools, survey: SurveyDesign) -> float:
    """The P value of equal means. For two groups it is the t test on the design's degrees of freedom."""
    groups, weights = np.unique(groups, return_inverse=True)[1], survey.weights[rows]
    spread, design_df = _Spread.of(groups, weights, survey.units[rows]), survey.degrees_of_freedom(rows)
    if (spread.units == 1).any() or not np.ptp(values):
        return nan
    is_small = spread.effective_units.min() < min(_FEW_EFFECTIVE_UNITS, design_df / 2)
    seen, most_df = spread.correction() if is_small else (1.0, inf)

    shares, sizes = weights / np.bincount(groups, weights)[groups], spread.sizes
    means = np.bincount(groups, shares * values)
    influence = np.zeros((len(values), len(means)))
    influence[np.arange(len(values)), groups] = shares * (values - means[groups])
    between = np.diag(sizes) - np.outer(sizes, sizes) / sizes.sum()
    squares = float(sizes @ (means - np.average(means, weights=sizes)) ** 2)
    effects = between @ survey.covariance_within(rows, influence)
    return _second_order_p(seen * squares, effects, design_df, most_df)


def _second_order_p(statistic: float, effects: Floats, design_df: float, most_df: float) -> float:
    """The statistic is a sum of chi-squareds, each times an eigenvalue of `effects`."""
    total = np.trace(effects)
    if not (total > 0 and design_df > 0):
        return nan
    df = total**2 / np.sum(effects * effects.T)
    return float(special.fdtrc(df, min(df * design_df, most_df), statistic / total))
