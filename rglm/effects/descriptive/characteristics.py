"""Summaries of one characteristic, in everyone and in each group, with or without survey weights."""

from dataclasses import dataclass
from math import nan

import numpy as np
import pandas as pd

from rglm.arrays import Bools, Floats, Ints
from rglm.data.values import Factor
from rglm.effects.descriptive import group_tests, survey_tests
from rglm.variance.survey.design import SurveyDesign


@dataclass(frozen=True)
class Groups:
    """Each row's group, or -1 for one that is left out."""

    codes: Ints
    count: int
    survey: SurveyDesign | None

    def members(self, known: Bools) -> list[Bools]:
        """The rows with a value: in everyone, and then in each group."""
        return [known & (self.codes >= 0), *(known & (self.codes == code) for code in range(self.count))]

    def weights(self, rows: Bools) -> Floats | None:
        return None if self.survey is None else self.survey.weights[rows]


@dataclass(frozen=True)
class Description:
    """`statistics` have a row for everyone and then one for each group, and a column for each level."""

    statistics: dict[str, Floats]
    missing: list[int]
    smd: float
    test: tuple[str, float] | None


def summarise_numbers(values: Floats, groups: Groups, *, median: bool, tested: bool) -> Description:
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
            kind = "rank-sum" if median else "t" if len(sizes) == 2 else "F"
            p_value = survey_tests.equal_means(scores, groups.codes[everyone], everyone, groups.survey)
            test = f"Design-based {kind} test", p_value
        elif median:
            test = group_tests.rank_sum(values[everyone], groups.codes[everyone])
        else:
            test = group_tests.welch(values[everyone], groups.codes[everyone])
    return Description(
        dict(zip(("n", "mean", "sd", "q1", "median", "q3"), described.T[..., None], strict=True)),
        [int(rows.sum()) for rows in groups.members(~known)],
        group_tests.standardised_difference(means[:, None], sds[:, None, None] ** 2),
        test,
    )


def summarise_levels(factor: Factor, groups: Groups, *, tested: bool) -> Description:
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
        rows = members[0]
        levels = factor.codes[rows].astype(np.intp)
        test = "Rao-Scott test", survey_tests.equal_shares(levels, groups.codes[rows], rows, groups.survey)
    covariances = np.array([np.diag(share) - np.outer(share, share) for share in present])
    return Description(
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
