"""Corrections for each cluster's pull on its own fit, from its sums alone: no matrix of rows by rows."""

import numpy as np

from rglm.arrays import Floats

# A share of the information this near to 1 is all of it.
WHOLE = 1 - 1e-6


class Shares:
    """What share of the information each cluster holds, along the axes that make those shares independent.

    `bread` is the inverse of the whole information, and `informations` has each cluster's X'WX. The shares
    are the eigenvalues of the cluster's block of the hat matrix.
    """

    def __init__(self, bread: Floats, informations: Floats) -> None:
        free = np.flatnonzero(bread.diagonal() > 0)  # Separation leaves the others without a variance.
        self._root = np.zeros((len(bread), len(free)))
        self._root[free] = np.linalg.cholesky(bread[np.ix_(free, free)])
        shares, self._axes = np.linalg.eigh(self._root.T @ informations @ self._root)
        self._alone = shares > WHOLE
        self._others = np.where(self._alone, np.inf, 1 - shares)

    @property
    def alone(self) -> Floats | None:
        """As columns, the directions of θ that one cluster alone determines, such as its own intercept."""
        return self._root @ self._axes.transpose(0, 2, 1)[self._alone].T if self._alone.any() else None

    def shifts(self, scores: Floats) -> Floats:
        """For each cluster, (the information without it)⁻¹ (its score), with nothing along `alone`."""
        return self._scaled(scores, 1 / self._others)

    def inflation(self, sums: Floats, kind: str) -> Floats:
        """For each cluster's X'Wu, the b for which u + Xb is (I − H)^(−1/2) u ("HC2") or (I − H)⁻¹ u ("HC3").

        H is X (bread) X'W. Along an axis of share s the factor is ((1 − s)^(−power) − 1) / s, written so
        that it holds at s = 0.
        """
        divisors = self._others + np.sqrt(self._others) if kind == "HC2" else self._others
        return self._scaled(sums, 1 / divisors)

    def _scaled(self, sums: Floats, factors: Floats) -> Floats:
        along = np.einsum("gij,gi->gj", self._axes, sums @ self._root) * factors
        return np.asarray(np.einsum("gij,gj->gi", self._axes, along) @ self._root.T)
