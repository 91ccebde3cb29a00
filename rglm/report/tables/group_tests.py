"""How far groups differ in one characteristic: standardised differences, and the usual tests."""

from itertools import combinations
from math import nan

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Floats, Ints
from rglm.fitting.estimates import Test

_MOST_TABLES = 1_000_000
_SIMULATED_TABLES = 100_000


def standardised_difference(means: Floats, covariances: Floats) -> float:
    """The distance between two groups' means in pooled SDs, averaged over all pairs of groups.

    For the shares of a factor's levels it is the Mahalanobis distance of Yang and Dalton (2012).
    """
    distances = []
    for a, b in combinations(range(len(means)), 2):
        difference, pooled = means[a] - means[b], (covariances[a] + covariances[b]) / 2
        if not np.isfinite(difference).all() or not np.isfinite(pooled).all():
            continue
        scaled = np.linalg.pinv(pooled, rcond=1e-12, hermitian=True) @ difference
        # A difference in which neither group varies is infinitely many SDs.
        is_finite = np.abs(pooled @ scaled - difference).max() <= 1e-8 * np.abs(means[[a, b]]).max()
        distances.append(np.sqrt(max(difference @ scaled, 0)) if is_finite else np.inf)
    return float(np.mean(distances)) if distances else nan


def welch(sizes: Floats, means: Floats, variances: Floats) -> tuple[str, float]:
    groups = len(sizes)
    name = "Welch's t test" if groups == 2 else "Welch's analysis of variance"
    with np.errstate(all="ignore"):
        weights = sizes / variances
        spread = np.sum((1 - weights / weights.sum()) ** 2 / (sizes - 1)) / (groups**2 - 1)
        between = weights @ (means - weights @ means / weights.sum()) ** 2 / (groups - 1)
        statistic, df = between / (1 + 2 * (groups - 2) * spread), 1 / (3 * spread)
        if groups == 2:  # The same test, in a form that allows one variance of zero.
            errors = variances / sizes
            statistic, df = (
                (means[0] - means[1]) ** 2 / errors.sum(),
                errors.sum() ** 2 / np.sum(errors**2 / (sizes - 1)),
            )
    return name, float(special.fdtrc(groups - 1, df, statistic))


def rank_sum(values: Floats, groups: Ints) -> tuple[str, float]:
    """Corrected for ties, and not for continuity."""
    ranks = pd.Series(values).rank().to_numpy() - (len(values) + 1) / 2
    codes, distinct = pd.factorize(groups)
    name = "Wilcoxon rank-sum test" if len(distinct) == 2 else "Kruskal-Wallis test"
    if not ranks.any():
        return name, nan
    between = np.sum(np.bincount(codes, ranks) ** 2 / np.bincount(codes))
    return name, Test(name, float((len(values) - 1) * between / (ranks @ ranks)), len(distinct) - 1).p_value


def association(counts: Floats) -> tuple[str, float]:
    """Pearson's test, or Fisher's where an expected count is below 5."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    if df and expected.min() < 5:
        return _fisher(counts.astype(np.int64))
    name = "Pearson's chi-squared test"
    return name, Test(name, float(np.sum((counts - expected) ** 2 / expected)), df).p_value


def _fisher(counts: Ints) -> tuple[str, float]:
    """The chance of a table with these margins that is no likelier than this one."""
    observed = float(special.gammaln(counts + 1).sum()) - 1e-7
    factorials = _tables(counts, None)
    if factorials is not None:
        chances = np.exp(factorials.min() - factorials)
        return "Fisher's exact test", float(chances[factorials >= observed].sum() / chances.sum())
    factorials = _tables(counts, np.random.default_rng(0))
    assert factorials is not None
    name = f"Fisher's exact test, from {_SIMULATED_TABLES:,} simulated tables"
    return name, (1 + np.count_nonzero(factorials >= observed)) / (1 + _SIMULATED_TABLES)


def _tables(counts: Ints, generator: np.random.Generator | None) -> Floats | None:
    """Σ log(cell!) for each table with these margins, unless they are too many; or for random ones."""
    counts = counts if counts.shape[0] >= counts.shape[1] else counts.T
    columns = np.tile(counts.sum(axis=0), (1 if generator is None else _SIMULATED_TABLES, 1))
    factorials = np.zeros(len(columns))
    for total in np.sort(counts.sum(axis=1)):
        left = np.full(len(columns), total)
        for place in range(columns.shape[1]):
            here, later = columns[:, place], columns[:, place + 1 :].sum(axis=1)
            if generator is None:
                least = np.maximum(left - later, 0)
                choices = np.minimum(left, here) - least + 1
                if choices.sum() > _MOST_TABLES:
                    return None
                parents = np.repeat(np.arange(len(choices)), choices)
                cells = least[parents] + np.arange(len(parents)) - (np.cumsum(choices) - choices)[parents]
                columns, left, factorials = columns[parents], left[parents], factorials[parents]
            else:
                cells = generator.hypergeometric(here, later, left)
            columns[:, place] -= cells
            left -= cells
            factorials += special.gammaln(cells + 1)
    return factorials
