"""Summaries of one characteristic, in everyone and in each group, with or without survey weights."""

from dataclasses import dataclass
from math import nan

import numpy as np
import pandas as pd

from rglm.arrays import Bools, Floats, Ints
from rglm.design.values import Factor
from rglm.fitting.estimates import Test
from rglm.protocols import Survey
from rglm.report.tables import group_tests


@dataclass(frozen=True)
class Groups:
    """Each row's group, or -1 for one that is left out."""

    codes: Ints
    count: int
    survey: Survey | None

    def members(self, known: Bools) -> list[Bools]:
        """The rows with a value: in everyone, and then in each group."""
        return [known & (self.codes >= 0), *(known & (self.codes == code) for code in range(self.count))]

    def weights(self, rows: Bools) -> Floats | None:
        return None if self.survey is None else self.survey.weights[rows]


@dataclass(frozen=True)
class Summary:
    """`statistics` have a row for everyone and then one for each group, and a column for each level."""

    statistics: dict[str, Floats]
    missing: list[int]
    smd: float
    test: tuple[str, float] | None


def summarise_numbers(values: Floats, groups: Groups, *, median: bool, tested: bool) -> Summary:
    known = ~np.isnan(values)
    members = groups.members(known)
    described = np.array([_describe(values[rows], groups.weights(rows), median) for rows in members])
    sizes, means, sds = described[1:][described[1:, 0] > 0, :3].T
    test = None
    if tested and len(sizes) > 1:
        everyone = members[0]
        if groups.survey is not None:
            scores = (
                _weighted_ranks(values[everyone], groups.survey.weights[everyone])
                if median
                else values[everyone]
            )
            name = f"Design-based {'rank-sum' if median else 'Wald'} test"
            test = name, _design_based_p(scores[:, None], everyone, groups, groups.survey)
        elif median:
            test = group_tests.rank_sum(values[everyone], groups.codes[everyone])
        else:
            test = group_tests.welch(sizes, means, sds**2)
    return Summary(
        dict(zip(("n", "mean", "sd", "q1", "median", "q3"), described.T[..., None], strict=True)),
        [int(rows.sum()) for rows in groups.members(~known)],
        group_tests.standardised_difference(means[:, None], sds[:, None, None] ** 2),
        test,
    )


def summarise_levels(factor: Factor, groups: Groups, *, tested: bool) -> Summary:
    known, width = factor.codes >= 0, len(factor.levels)
    members = groups.members(known)
    counts = np.array([np.bincount(factor.codes[rows], minlength=width) for rows in members], dtype=float)
    totals = np.array([np.bincount(factor.codes[rows], groups.weights(rows), width) for rows in members])
    with np.errstate(invalid="ignore"):
        shares = totals / totals.sum(axis=1, keepdims=True)
    present = shares[1:][counts[1:].any(axis=1)]
    test = None
    if tested and len(present) > 1 and groups.survey is None:
        test = group_tests.association(counts[1:])
    elif tested and len(present) > 1 and groups.survey is not None:
        indicators = factor.codes[members[0], None] == np.flatnonzero(counts[0])[1:]
        p_value = _design_based_p(indicators.astype(float), members[0], groups, groups.survey)
        test = "Design-based Wald test", p_value
    covariances = np.array([np.diag(share) - np.outer(share, share) for share in present])
    return Summary(
        {"n": counts, "percent": 100 * shares},
        [int(rows.sum()) for rows in groups.members(~known)],
        group_tests.standardised_difference(present, covariances),
        test,
    )


def _describe(values: Floats, weights: Floats | None, median: bool) -> list[float]:
    """The number, mean and SD and, if asked for, the quartiles."""
    size = len(values)
    if not size:
        return [0, *[nan] * 5]
    mean = np.average(values, weights=weights)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=weights) * size / (size - 1)) if size > 1 else nan
    quartiles = np.full(3, nan)
    if median and weights is None:
        quartiles = np.quantile(values, [0.25, 0.5, 0.75])
    elif median:
        quartiles = np.quantile(values, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
    return [size, float(mean), sd, *quartiles]


def _weighted_ranks(values: Floats, weights: Floats) -> Floats:
    """The share of the population below each value, counting half of those tied with it."""
    codes, _ = pd.factorize(values, sort=True)
    tied = np.bincount(codes, weights)
    return np.asarray((np.cumsum(tied) - tied / 2)[codes] / weights.sum())


def _design_based_p(values: Floats, rows: Bools, groups: Groups, survey: Survey) -> float:
    """The adjusted Wald F test that every group has the same means of the columns of `values`."""
    codes, weights = groups.codes[rows], survey.weights[rows]
    means, influences = [], []
    for code in np.unique(codes):
        shares = np.where(codes == code, weights, 0) / weights[codes == code].sum()
        means.append(shares @ values)
        influences.append(shares[:, None] * (values - means[-1]))
    differences = np.concatenate([mean - means[0] for mean in means[1:]])
    influence = np.zeros((len(rows), len(differences)))
    influence[rows] = np.hstack([each - influences[0] for each in influences[1:]])
    covariance = survey.covariance_of_totals(influence)
    df, size = survey.degrees_of_freedom(rows), len(differences)
    if not size or df < size or np.linalg.matrix_rank(covariance, hermitian=True) < size:
        return nan
    statistic = differences @ np.linalg.solve(covariance, differences)
    return Test("Wald", statistic * (df - size + 1) / (df * size), size, df - size + 1).p_value
