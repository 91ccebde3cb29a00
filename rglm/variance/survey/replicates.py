"""A survey that is described by replicate weights, in place of its strata and sampling units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rglm.arrays import Bools, Floats, Ints
from rglm.variance.survey.design import SurveyDesign

# Replicates for calibrated weights move every row a little. A real move is this share of the row's largest.
_REAL_MOVE = 0.6


@dataclass(frozen=True, eq=False, repr=False)
class ReplicateDesign(SurveyDesign):
    """`replicates` has a row of full weights for each, and `multipliers` what its squared deviation counts.

    With `mse`, deviations are from the full sample's estimate. `df` is set if the user gave it.
    The `units` are the sets of rows that the replicates move together. They give no variance, and only show
    which estimates rest on one unit or a few.
    """

    replicates: Floats
    multipliers: Floats
    mse: bool
    method: str
    df: int | None

    def degrees_of_freedom(self, rows: Bools | Ints) -> int:
        """One less than the rank of these rows' replicate weights."""
        if self.df is not None:
            return self.df
        weighed = np.arange(len(self.units))[rows]
        weighed = weighed[self.weights[weighed] > 0]
        one_of_each_unit = weighed[np.unique(self.units[weighed], return_index=True)[1]]
        factors = self.replicates[:, one_of_each_unit] / self.weights[one_of_each_unit]
        return int(np.linalg.matrix_rank(factors @ factors.T, rtol=1e-10, hermitian=True)) - 1

    def covariance_of_totals(self, values: Floats) -> Floats:
        unweighted = values / np.where(self.weights > 0, self.weights, np.inf)[:, None]
        return self.covariance_of_replicates(self.replicates @ unweighted - values.sum(axis=0))

    def covariance_of_replicates(self, deviations: Floats) -> Floats:
        """From each replicate's estimates less those of the full sample."""
        if not self.mse:
            deviations = deviations - deviations[self.multipliers > 0].mean(axis=0)
        return np.asarray((deviations.T * self.multipliers) @ deviations)

    def __repr__(self) -> str:
        centre = "the full sample's estimate" if self.mse else "their mean"
        return (
            f"Survey design of {len(self.weights):,} rows: {len(self.replicates):,} replicates "
            f"({self.method}), with variances about {centre}"
        )


def moving_together(replicates: Floats, weights: Floats) -> Ints:
    """Codes for the sets of rows whose weights are raised and lowered in the same replicates."""
    largest = np.maximum(replicates.max(axis=0) - weights, weights - replicates.min(axis=0))
    # Each row's moves, as the digits of a number in base 3 that is renumbered before it can overflow.
    codes = np.zeros(len(weights), dtype=np.int64)
    for number, replicate in enumerate(replicates):
        moves = replicate - weights
        codes = 3 * codes + 1 + (moves > _REAL_MOVE * largest) - (moves < -_REAL_MOVE * largest)
        if number % 16 == 15:
            codes = pd.factorize(codes)[0]
    return pd.factorize(codes)[0]
