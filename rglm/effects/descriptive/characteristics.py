"""Summaries of one characteristic, in everyone and in each group, with or without weights."""

from dataclasses import dataclass
from math import nan

import numpy as np
import pandas as pd

from rglm.arrays import Bools, Floats, Ints
from rglm.data.values import Factor
from rglm.effects.descriptive import group_tests, survey_tests
from rglm.engine.rows.outcome import multiply
from rglm.expressions.summaries import at_ranks, quantile_ranks
from rglm.variance.survey.design import SurveyDesign

_QUARTILES = np.array([0.25, 0.5, 0.75])


@dataclass(frozen=True)
class Groups:
    """The group of each row that is described, the people that it stands for, and its weight.

    `described` marks those rows in the whole table, all of which a `survey`'s variance needs.
    """

    codes: Ints
    count: int
    freq: Floats | None
    weights: Floats | None
    survey: SurveyDesign | None
    described: Bools

    def members(self, known: Bools) -> list[Bools]:
        """The rows with a value: in everyone, and then in each group."""
        return [known, *(known & (self.codes == code) for code in range(self.count))]

    def people(self, rows: Bools) -> Floats | None:
        return None if self.freq is None else self.freq[rows]

    def size(self, rows: Bools) -> float:
        return float(np.count_nonzero(rows) if self.freq is None else self.freq[rows].sum())

    def masses(self, rows: Bools) -> Floats | None:
        """What each row adds to a total."""
        return multiply(self.people(rows), None if self.weights is None else self.weights[rows])

    def effective_size(self, rows: Bools) -> float:
        """The number of people of equal weight who would give as precise a mean (Kish 1965)."""
        masses = self.masses(rows)
        if self.weights is None or masses is None:
            return self.size(rows)
        return float(masses.sum() ** 2 / (masses @ self.weights[rows])) if masses.any() else 0.0

    def in_table(self, rows: Bools) -> Bools:
        whole = self.described.copy()
        whole[self.described] = rows
        return whole


@dataclass(frozen=True)
class Description:
    """`statistics` have a row for everyone and then one for each group, and a column for each level."""

    statistics: dict[str, Floats]
    missing: list[int]
    smd: float
    test: tuple[str, float] | None


def summarise_numbers(values: Floats, groups: Groups, *, median: bool, tested: bool) -> Description:
    known = ~np.isnan(values)
    described = np.array([_describe(values, groups, rows, median) for rows in groups.members(known)])
    statistics = dict(zip(("n", "mean", "sd", "q1", "median", "q3"), described.T[..., None], strict=True))
    compared = int(np.count_nonzero(described[1:, 0]))
    return Description(
        statistics,
        [int(groups.size(rows)) for rows in groups.members(~known)],
        difference_between_groups(statistics),
        _test_numbers(values[known], groups, known, compared, median) if tested and compared > 1 else None,
    )


def _test_numbers(
    values: Floats, groups: Groups, rows: Bools, compared: int, median: bool
) -> tuple[str, float]:
    codes = groups.codes[rows]
    if groups.survey is None:
        return (group_tests.rank_sum if median else group_tests.welch)(values, codes, groups.people(rows))
    rows = groups.in_table(rows)
    scores = _weighted_ranks(values, groups.survey.weights[rows]) if median else values
    kind = "rank-sum" if median else "t" if compared == 2 else "F"
    return f"Design-based {kind} test", survey_tests.equal_means(scores, codes, rows, groups.survey)


def summarise_levels(factor: Factor, groups: Groups, *, tested: bool) -> Description:
    known, width = factor.codes >= 0, len(factor.levels)
    members = groups.members(known)
    counts = np.array(
        [np.bincount(factor.codes[rows], groups.people(rows), width) for rows in members], float
    )
    totals = np.array([np.bincount(factor.codes[rows], groups.masses(rows), width) for rows in members])
    with np.errstate(invalid="ignore"):
        shares = totals / totals.sum(axis=1, keepdims=True)
    statistics, compared = {"n": counts, "percent": 100 * shares}, np.count_nonzero(counts[1:].any(axis=1))
    test = None
    if tested and compared > 1 and groups.survey is None:
        test = group_tests.association(counts[1:])
    elif tested and compared > 1 and groups.survey is not None:
        levels, rows = factor.codes[known].astype(np.intp), groups.in_table(known)
        test = "Rao-Scott test", survey_tests.equal_shares(levels, groups.codes[known], rows, groups.survey)
    return Description(
        statistics,
        [int(groups.size(rows)) for rows in groups.members(~known)],
        difference_between_groups(statistics),
        test,
    )


def difference_between_groups(statistics: dict[str, Floats]) -> float:
    """The standardised difference of a `Description`'s means or shares, among the groups that have anyone."""
    present = {name: values[1:][statistics["n"][1:].any(axis=1)] for name, values in statistics.items()}
    if "mean" in present:
        return group_tests.standardised_difference(present["mean"], present["sd"][:, :, None] ** 2)
    shares = present["percent"] / 100
    covariances = np.array([np.diag(share) - np.outer(share, share) for share in shares])
    return group_tests.standardised_difference(shares, covariances)


def _describe(values: Floats, groups: Groups, rows: Bools, median: bool) -> list[float]:
    """The number, mean and SD and, if asked for, the quartiles."""
    values, size, masses = values[rows], groups.size(rows), groups.masses(rows)
    if not size or (masses is not None and not masses.any()):
        return [size, *[nan] * 5]
    mean, counted = np.average(values, weights=masses), size
    if groups.weights is not None:
        counted = groups.size(rows & (groups.weights > 0))
    squares = np.average((values - mean) ** 2, weights=masses)
    sd = np.sqrt(squares * counted / (counted - 1)) if counted > 1 else nan
    quartiles = np.full(3, nan)
    if median and masses is None:
        quartiles = np.quantile(values, _QUARTILES)
    elif median and masses is not None and groups.weights is None:
        order = np.argsort(values)
        quartiles = at_ranks(values[order], masses[order], quantile_ranks(_QUARTILES, size, kind=7))
    elif median:
        quartiles = np.quantile(values, _QUARTILES, weights=masses, method="inverted_cdf")
    return [size, float(mean), sd, *quartiles]


def _weighted_ranks(values: Floats, weights: Floats) -> Floats:
    """The share of the population below each value, counting half of those tied with it."""
    codes, _ = pd.factorize(values, sort=True)
    tied = np.bincount(codes, weights)
    return np.asarray((np.cumsum(tied) - tied / 2)[codes] / weights.sum())
