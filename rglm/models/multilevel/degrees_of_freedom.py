"""The degrees of freedom of the level at which a contrast varies.

A term that describes whole clusters is compared between clusters, so it has their number less the terms of
that kind. So has a term with a random slope. Which combinations of the columns those are is found from the
rows, and does not depend on how the terms are coded. A contrast has a level's degrees of freedom if at least
half of its variance comes from them, and as in Satterthwaite's rule it has more as that share falls.

Maximum likelihood divides the clusters' scatter by their number, and not by those degrees of freedom. Where
that would make too many intervals miss, limits and tests are moved to where they are exact for a balanced
linear model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from rglm.arrays import Floats, Ints
from rglm.engine.rows.rows import Rows, block_rows
from rglm.variance.variance import TOO_MANY_MISSES, Test, Variance, chi_squared, variances

# A few rows rule out most combinations, and the rest are then cheap to try on all rows.
_FIRST_ROWS = 1024
# A mean square within clusters that is only rounding, for columns whose own is 1.
_CONSTANT = 1e-14


class Stratum(NamedTuple):
    """Directions in θ that only the differences between some clusters determine."""

    clusters: int
    directions: Floats

    @property
    def df(self) -> int:
        return self.clusters - len(self.directions.T)

    def wald_df(self, count: int = 1) -> float:
        """For `count` constraints: the denominator at which F's 5% point allows for the small variance."""
        usual, excess = special.fdtri(count, self.df, 0.95), self.clusters / self.df
        if special.fdtrc(count, self.df, usual / excess) <= TOO_MANY_MISSES:
            return self.df
        return float(special.fdtridfd(count, 0.95, usual * excess))

    def upper_rise(self, level: float) -> float | None:
        """The rise in deviance at the upper limit of the standard deviation, unless the usual one will do."""
        # At r times the true variance, the deviance has risen by clusters * (r - 1 - log r).
        low, high = -special.lambertw(-np.exp(-1 - special.chdtri(1, 0.05) / self.clusters), [0, -1]).real
        misses = special.chdtr(self.df, self.clusters * low) + special.chdtrc(self.df, self.clusters * high)
        if misses <= TOO_MANY_MISSES:
            return None
        ratio = special.chdtri(self.df, (1 + level) / 2) / self.clusters
        return float(self.clusters * (ratio - 1 - np.log(ratio)))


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
        divisors = np.where(largest[own], column[leaders[own]], 1)
        of_leaders = encoder.matrix(frame[leaders[own]]).times(found) / divisors
        apart = encoder.matrix(frame[some]).times(found) - of_leaders[:, places] * column[some]
        squares, axes = np.linalg.eigh(apart @ apart.T)
        found = found @ axes[:, squares < _CONSTANT * max(squares[-1], apart.shape[1])]
        start, stop = stop, stop + block_rows(encoder)
    return found


@dataclass(frozen=True, eq=False, kw_only=True)
class LevelVariance(Variance):
    """`df` is that within clusters. Each of `roots` is D, where DD' is the covariance in those directions."""

    strata: Sequence[Stratum]
    roots: Sequence[Floats]

    shared_df = False

    @classmethod
    def of(cls, covariance: Floats, strata: Sequence[Stratum], within: float) -> "LevelVariance":
        """The parameters of the variances, with which θ ends, go with the fewest degrees of freedom."""
        width, lengths = len(strata[0].directions), np.sqrt(covariance.diagonal())
        scales = np.where(lengths > 0, lengths, 1)
        values, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
        root = vectors * np.sqrt(values.clip(0))
        ordered = sorted(strata, key=lambda stratum: stratum.df)
        between, roots = np.eye(len(root))[:, width:], []
        for stratum in ordered:
            more = np.pad(stratum.directions, ((0, len(root) - width), (0, 0))) / scales[:, None]
            between = np.column_stack([between, more / np.linalg.norm(more, axis=0)])
            # What is left of the covariance once everything else is known.
            others = linalg.null_space(between.T, 1e-9).T @ root
            unknown = linalg.null_space(others, 1e-9) if len(others) else np.eye(len(root))
            roots.append(scales[:, None] * root @ unknown)
        return cls(covariance=covariance, df=max(within, ordered[-1].df), strata=ordered, roots=roots)

    def degrees_of_freedom(self, contrasts: Floats, count: int = 1) -> Floats:
        whole, dfs = variances(contrasts, self.covariance), np.full(len(contrasts), self.df, dtype=float)
        for stratum, root in zip(self.strata, self.roots, strict=True):
            share = np.divide(((contrasts @ root) ** 2).sum(axis=1), whole, out=0 * whole, where=whole > 0)
            dfs = np.minimum(dfs, stratum.wald_df(count) / _belonging(share))
        return dfs

    def test_with(self, values: Floats, constraints: Floats, covariance: Floats) -> Test:
        df = float(self.degrees_of_freedom(constraints, len(values)).min())
        return Test.of_chi_squared("Wald", chi_squared(values, covariance), len(values), df)

    def inflation(self, constraints: Floats, given: Floats | None = None) -> float:
        given = constraints[:0] if given is None else given
        if not (count := len(constraints) - len(given)):
            return 1.0
        factor = 1.0
        for stratum, both, held in zip(self.strata, *map(self._counts, (constraints, given)), strict=True):
            own = both - held
            excess = stratum.clusters / (stratum.df + held + max(own, 1) / 2 - 1) - 1
            factor = max(factor, 1 + excess * own / count)
        misses = special.chdtrc(count, special.chdtri(count, 0.05) / factor)
        return factor if misses > TOO_MANY_MISSES else 1.0

    def _counts(self, constraints: Floats) -> list[float]:
        """How many of the constraints belong to each stratum."""
        if not len(constraints):
            return [0.0] * len(self.roots)
        rows = constraints / np.sqrt(variances(constraints, self.covariance)).clip(1e-150)[:, None]
        values, vectors = np.linalg.eigh(rows @ self.covariance @ rows.T)
        rows = (vectors[:, values > 1e-12] / np.sqrt(values[values > 1e-12])).T @ rows
        return [_belonging(np.linalg.svd(rows @ root, compute_uv=False) ** 2).sum() for root in self.roots]


def _belonging(shares: Floats) -> Floats:
    """How far contrasts with these shares of their variance from a stratum count as its own."""
    return np.asarray((2 * shares).clip(1e-9, 1) ** 2)
