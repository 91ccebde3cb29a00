"""The degrees of freedom of the level at which a contrast varies.

A term that describes whole clusters is compared between clusters, so it has their number less the terms of
that kind. So has a term with a random slope. Which combinations of the columns those are is found from the
rows, and does not depend on how the terms are coded. A contrast has a level's degrees of freedom if at least
half of its variance comes from them, and as in Satterthwaite's rule it has more as that share falls.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rglm.arrays import Floats, Ints
from rglm.engine.rows.rows import Rows, block_rows
from rglm.variance.variance import Test, Variance, chi_squared, variances

# A few rows rule out most combinations, and the rest are then cheap to try on all rows.
_FIRST_ROWS = 1024
# A mean square within clusters that is only rounding, for columns whose own is 1.
_CONSTANT = 1e-14


class Stratum(NamedTuple):
    """Directions in θ that only the differences between some clusters determine."""

    df: float
    directions: Floats


def between_clusters(rows: Rows, units: Floats, clusters: Ints, column: Floats) -> Floats:
    """The combinations of the working columns that are, within each cluster, a multiple of `column`."""
    frame, encoder, sizes = rows.frame, rows.encoder, np.abs(column)
    # Each row is compared with the row of its cluster where the column is largest.
    leaders, largest = np.empty(clusters.max() + 1, dtype=np.intp), np.zeros(clusters.max() + 1)
    np.maximum.at(largest, clusters, sizes)
    candidates = np.flatnonzero(sizes == largest[clusters])
    leaders[clusters[candidates]] = candidates
    found, start, stop = np.diag(units), 0, _FIRST_ROWS
    while start < frame.size and found.size:
        some = slice(start, stop)
        own, places = np.unique(clusters[some], return_inverse=True)
        of_leaders = encoder.matrix(frame[leaders[own]]).times(found) / np.where(
            largest[own], column[leaders[own]], 1
        )
        apart = encoder.matrix(frame[some]).times(found) - of_leaders[:, places] * column[some]
        squares, axes = np.linalg.eigh(apart @ apart.T)
        found = found @ axes[:, squares < _CONSTANT * max(squares[-1], apart.shape[1])]
        start, stop = stop, stop + block_rows(encoder)
    return found


@dataclass(frozen=True, eq=False, kw_only=True)
class LevelVariance(Variance):
    """`df` is that within clusters. Each of `roots` is D, where DD' is the covariance in those directions."""

    level_dfs: Floats
    roots: Sequence[Floats]

    shared_df = False

    @classmethod
    def of(cls, covariance: Floats, strata: Sequence[Stratum], within: float) -> "LevelVariance":
        """The parameters of the variances, with which θ ends, go with the fewest degrees of freedom."""
        width, lengths = len(strata[0].directions), np.sqrt(covariance.diagonal())
        scales = np.where(lengths > 0, lengths, 1)
        values, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
        root = vectors * np.sqrt(values.clip(0))
        ordered, between, roots = (
            sorted(strata, key=lambda stratum: stratum.df),
            np.eye(len(root))[:, width:],
            [],
        )
        for stratum in ordered:
            more = np.pad(stratum.directions, ((0, len(root) - width), (0, 0))) / scales[:, None]
            between = np.column_stack([between, more / np.linalg.norm(more, axis=0)])
            # What is left of the covariance once everything else is known.
            others = linalg.null_space(between.T, 1e-9).T @ root
            roots.append(
                scales[:, None]
                * root
                @ (linalg.null_space(others, 1e-9) if len(others) else np.eye(len(root)))
            )
        dfs = np.array([stratum.df for stratum in ordered])
        return cls(covariance=covariance, df=max(within, dfs.max()), level_dfs=dfs, roots=roots)

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        whole, dfs = variances(contrasts, self.covariance), np.full(len(contrasts), self.df, dtype=float)
        for df, root in zip(self.level_dfs, self.roots, strict=True):
            share = np.divide(((contrasts @ root) ** 2).sum(axis=1), whole, out=0 * whole, where=whole > 0)
            dfs = np.minimum(dfs, df / (2 * share).clip(1e-9, 1) ** 2)
        return dfs

    def test_with(self, values: Floats, constraints: Floats, covariance: Floats) -> Test:
        df = float(self.degrees_of_freedom(constraints).min())
        return Test.of_chi_squared("Wald", chi_squared(values, covariance), len(values), df)
