"""How far groups differ in one characteristic: standardised differences, and the usual tests."""

from itertools import combinations
from math import comb, nan

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Floats, Ints
from rglm.variance.variance import Test

_MOST_TABLES = 1_000_000
_SIMULATED_TABLES = 100_000
# A hypergeometric draw takes as long as drawing this many people one by one.
_PEOPLE_FOR_A_DRAW = 20
_MOST_ARRANGEMENTS = 10_000
_RESAMPLES = 4999
_MOST_DRAWS = 500
# Welch's P value is too small where a difference of means is more skewed than this, or a group is tiny.
_MOST_SKEW = 0.5
_TINY_GROUP = 4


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


def welch(values: Floats, groups: Ints, freq: Floats | None = None) -> tuple[str, float]:
    """Where Welch's approximation fails, his statistic is referred to resamples of the residuals."""
    groups, freq = pd.factorize(groups, sort=True)[0], np.ones(len(values)) if freq is None else freq
    sizes = np.bincount(groups, freq).astype(np.int64)
    name = "Welch's t test" if len(sizes) == 2 else "Welch's analysis of variance"
    if sizes.min() < 2:
        return name, nan
    means = np.bincount(groups, freq * values) / sizes
    residuals = values - means[groups]
    squares = freq * residuals * residuals
    statistic, df = _welch_statistic(sizes, means, np.bincount(groups, squares) / (sizes - 1))
    if not np.isfinite(statistic) or not _welch_fails(sizes, float(squares @ residuals), squares.sum()):
        return name, float(special.fdtrc(len(sizes) - 1, df, statistic))
    order = np.argsort(residuals)
    resampled, _ = _welch_statistic(sizes, *_resampled_moments(residuals[order], freq[order], sizes))
    as_large = np.count_nonzero(~(resampled < statistic))
    return f"{name}, from {_RESAMPLES:,} resamples", (1 + as_large) / (1 + _RESAMPLES)


def _welch_fails(sizes: Ints, sum_of_cubes: float, sum_of_squares: float) -> bool:
    smallest, rest = float(sizes.min()), float(sizes.sum() - sizes.min())
    skewness = abs(sum_of_cubes) * np.sqrt(sizes.sum()) / sum_of_squares**1.5
    of_difference = skewness * (smallest**-2 - rest**-2) / (1 / smallest + 1 / rest) ** 1.5
    is_skewed = of_difference > _MOST_SKEW and smallest <= _MOST_DRAWS
    return bool(is_skewed or (smallest <= _TINY_GROUP and rest > 3 * smallest))


@np.errstate(all="ignore")
def _welch_statistic(sizes: Ints, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """F and its denominator's degrees of freedom. The groups lie along the last axis."""
    groups, errors = len(sizes), variances / sizes
    if groups == 2:  # The same test, in a form that allows one variance of zero.
        total = errors.sum(axis=-1)
        return (means[..., 0] - means[..., 1]) ** 2 / total, total**2 / (errors**2 / (sizes - 1)).sum(axis=-1)
    shares = 1 / errors / (1 / errors).sum(axis=-1, keepdims=True)
    spread = ((1 - shares) ** 2 / (sizes - 1)).sum(axis=-1) / (groups**2 - 1)
    between = ((means - (shares * means).sum(axis=-1, keepdims=True)) ** 2 / errors).sum(axis=-1)
    return between / (groups - 1) / (1 + 2 * (groups - 2) * spread), 1 / (3 * spread)


def _resampled_moments(residuals: Floats, freq: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Means and variances of groups drawn from the residuals, with a row for each resample."""
    generator, means, variances = np.random.default_rng(0), [], []
    variance, last_person = np.average(residuals**2, weights=freq), np.cumsum(freq) - 1
    for size in sizes:
        if size > _MOST_DRAWS:  # Beside a small group, a large one's mean is normal and its variance known.
            means.append(generator.normal(0, np.sqrt(variance / size), _RESAMPLES))
            variances.append(np.full(_RESAMPLES, variance))
        else:
            people = generator.integers(sizes.sum(), size=(_RESAMPLES, size))
            draws = residuals[people if len(freq) == sizes.sum() else np.searchsorted(last_person, people)]
            means.append(draws.mean(axis=1))
            variances.append(draws.var(axis=1, ddof=1))
    return np.transpose(means), np.transpose(variances)


def rank_sum(values: Floats, groups: Ints, freq: Floats | None = None) -> tuple[str, float]:
    """Corrected for ties, and not for continuity. For two very small groups it is exact."""
    freq = np.ones(len(values)) if freq is None else freq
    people, places = int(freq.sum()), np.unique(values, return_inverse=True)[1]
    tied = np.bincount(places, freq)
    ranks = (np.cumsum(tied) - tied / 2)[places] - people / 2
    codes, distinct = pd.factorize(groups)
    name = "Wilcoxon rank-sum test" if len(distinct) == 2 else "Kruskal-Wallis test"
    if not ranks.any():
        return name, nan
    sizes, totals = np.bincount(codes, freq), np.bincount(codes, freq * ranks)
    smaller = int(sizes.min())
    if len(distinct) == 2 and smaller < 10 and comb(people, smaller) <= _MOST_ARRANGEMENTS:
        everyone = np.repeat(ranks, freq.astype(np.intp)).tolist()
        sums = np.abs([sum(chosen) for chosen in combinations(everyone, smaller)])
        return f"Exact {name}", float(np.mean(sums >= abs(totals[0])))
    statistic = (people - 1) * np.sum(totals**2 / sizes) / (freq @ ranks**2)
    return name, Test(name, float(statistic), len(distinct) - 1).p_value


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
    counts = counts if counts.shape[0] >= counts.shape[1] else counts.T
    factorials = _all_tables(counts)
    if factorials is not None:
        chances = np.exp(factorials.min() - factorials)
        return "Fisher's exact test", float(chances[factorials >= observed].sum() / chances.sum())
    factorials = _random_tables(counts, np.random.default_rng(0))
    name = f"Fisher's exact test, from {_SIMULATED_TABLES:,} simulated tables"
    return name, (1 + np.count_nonzero(factorials >= observed)) / (1 + _SIMULATED_TABLES)


def _all_tables(counts: Ints) -> Floats | None:
    """Σ log(cell!) for each table with these margins, unless they are too many."""
    columns, factorials = counts.sum(axis=0)[None], np.zeros(1)
    for total in np.sort(counts.sum(axis=1)):
        left = np.full(len(columns), total)
        for place in range(columns.shape[1]):
            here, later = columns[:, place], columns[:, place + 1 :].sum(axis=1)
            least = np.maximum(left - later, 0)
            choices = np.minimum(left, here) - least + 1
            if choices.sum() > _MOST_TABLES:
                return None
            parents = np.repeat(np.arange(len(choices)), choices)
            cells = least[parents] + np.arange(len(parents)) - (np.cumsum(choices) - choices)[parents]
            columns, left, factorials = columns[parents], left[parents], factorials[parents]
            columns[:, place] -= cells
            left -= cells
            factorials += special.gammaln(cells + 1)
    return factorials


def _random_tables(counts: Ints, generator: np.random.Generator) -> Floats:
    """Σ log(cell!) for random tables with these margins, which are all filled together, row by row."""
    people, width = int(counts.sum()), counts.shape[1]
    # For each table, the people not yet placed who belong to the first column, the first two, and so on.
    waiting = counts.sum(axis=0).cumsum().astype(np.min_scalar_type(-people - 1))
    waiting = np.repeat(waiting[:, None], _SIMULATED_TABLES, axis=1)
    factorials = np.zeros(_SIMULATED_TABLES)
    for total in counts.sum(axis=1).tolist():
        before = waiting.copy()
        if total <= _PEOPLE_FOR_A_DRAW * (width - 1):
            for remaining in range(people, people - total, -1):
                waiting -= (
                    generator.integers(remaining, size=_SIMULATED_TABLES, dtype=waiting.dtype) < waiting
                )
            cells = np.diff(before - waiting, axis=0, prepend=waiting.dtype.type(0))
            logs = special.gammaln(np.arange(total + 1) + 1).take(cells)
        else:
            left, placed = np.full(_SIMULATED_TABLES, total), []
            for column, here in enumerate(np.diff(before, axis=0, prepend=0)[:-1]):
                placed.append(generator.hypergeometric(here, people - before[column], left))
                left = left - placed[-1]
            waiting -= np.cumsum([*placed, left], axis=0)
            logs = special.gammaln(np.array([*placed, left]) + 1)
        factorials += logs.sum(axis=0)
        people -= total
    return factorials
