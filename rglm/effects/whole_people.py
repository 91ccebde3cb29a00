"""Counts that are means over imputations, as whole people who still add up."""

import numpy as np

from rglm.arrays import Floats


def round_counts(counts: Floats) -> Floats:
    """They keep their sum, by rounding up where most is left over."""
    return _rounded(counts, counts.sum().round(), np.zeros(len(counts)))


def round_cross_table(counts: Floats) -> Floats:
    """Each row keeps its sum. What a column loses in one row, it gains in the next."""
    whole, owed = np.empty_like(counts), np.zeros(counts.shape[1])
    for row, total in enumerate(round_counts(counts.sum(axis=1))):
        whole[row] = _rounded(counts[row], total, owed)
        owed += counts[row] - whole[row]
    return whole


def _rounded(counts: Floats, total: float, owed: Floats) -> Floats:
    # Without the error of a mean, ties fall the same way in every table.
    counts = counts.round(8)
    whole = np.floor(counts)
    claims = np.where(counts > whole, (counts - whole + owed).round(6), -np.inf)
    return np.asarray(whole + ((-claims).argsort(kind="stable").argsort() < total - whole.sum()))
