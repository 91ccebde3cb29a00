"""Rubin's rules: estimates combined over multiply imputed data sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np

from rglm.arrays import Floats
from rglm.fitting.estimates import Estimates, Test


@dataclass(frozen=True)
class PooledEstimates(Estimates):
    """`covariance` is the mean covariance within imputations plus `added`, the part due to missing values.

    `df` is the degrees of freedom that complete data would have had.
    """

    added: Floats = field(kw_only=True)
    imputations: int = field(kw_only=True)

    shared_df = False

    def missing_share(self, working: Floats) -> Floats:
        """For each row of weights on θ, the share of its variance that is due to missing values."""
        added, total = (
            np.einsum("ij,ij->i", working @ part, working) for part in (self.added, self.covariance)
        )
        return np.asarray(np.divide(added, total, out=np.zeros(len(working)), where=total > 0))

    def missing_information(self, working: Floats) -> Floats:
        """The fraction of missing information: `missing_share`, allowing for the degrees of freedom."""
        share = self.missing_share(working)
        return share + (1 - share) * 2 / (self.degrees_of_freedom(working) + 3)

    def degrees_of_freedom(self, working: Floats) -> Floats:
        """Barnard and Rubin (1999)."""
        share = self.missing_share(working)
        with np.errstate(divide="ignore"):
            return np.asarray(1 / (share**2 / (self.imputations - 1) + 1 / ((1 - share) * self._shrunk_df)))

    def wald_test(self, constraints: Floats) -> Test:
        """D1 of Li, Raghunathan and Rubin (1991). For one constraint it is the square of the t test."""
        count = len(constraints)
        within = self.covariance - self.added
        complete = Estimates(
            self.names, self.basis, self.theta, within, unassessed=self.unassessed
        ).wald_test(constraints)
        if not count or np.isnan(complete.statistic):
            return complete
        added, spread = (constraints @ part @ constraints.T for part in (self.added, within))
        increase = max(float(np.linalg.solve(spread, added).trace()) / count, 0)
        df = float(self.degrees_of_freedom(constraints)[0]) if count == 1 else self._joint_df(count, increase)
        return Test.of_chi_squared("Wald", complete.statistic / (1 + increase), count, df)

    @property
    def _shrunk_df(self) -> float:
        return self.df * (1 - 2 / (self.df + 3))

    def _joint_df(self, count: int, increase: float) -> float:
        """Reiter (2007) where his expansion exists. Elsewhere the large-sample value of Li and others,
        combined with the complete data's as Barnard and Rubin combine them."""
        t, shrunk = count * (self.imputations - 1), self._shrunk_df
        if t <= 4:
            large = t * (1 + 1 / count) * (1 + 1 / increase) ** 2 / 2 if increase else inf
        else:
            a = increase * t / (t - 2)
            c1, c2 = shrunk - 2 * (1 + a), shrunk - 4 * (1 + a)
            if 0 < c2 < inf:
                terms = c1 / ((1 + a) ** 2 * c2) + 8 * c1 / ((1 + a) * c2**2) + 4 / ((1 + a) * c2)
                terms += 4 / (c1 * c2) + 16 * c1 / c2**3 + 8 / c2**2
                return 4 + 1 / (1 / c2 + a**2 * terms / (t - 4))
            large = 4 + (t - 4) * (1 + 1 / a) ** 2 if a else inf
        reciprocal = 1 / large + (1 + increase) / shrunk
        return 1 / reciprocal if reciprocal else inf


def combine(fits: Sequence[Estimates], complete_df: float, description: str) -> PooledEstimates:
    """In the first fit's working coordinates. The fits must be finite, and aliased alike."""
    first, count = fits[0], len(fits)
    # Each fit centred its columns at the means of its own data.
    changes = [first.basis.theta(fit.basis.coefficients(np.eye(first.basis.rank))) for fit in fits]
    thetas = np.array([change @ fit.theta for change, fit in zip(changes, fits, strict=True)])
    within = (
        sum(change @ fit.covariance @ change.T for change, fit in zip(changes, fits, strict=True)) / count
    )
    deviations = thetas - thetas.mean(axis=0)
    added = deviations.T @ deviations * ((1 + 1 / count) / (count - 1))
    unassessed = [
        change @ fit.unassessed
        for change, fit in zip(changes, fits, strict=True)
        if fit.unassessed is not None
    ]
    return PooledEstimates(
        first.names,
        first.basis,
        thetas.mean(axis=0),
        within + added,
        complete_df,
        robust=description,
        unassessed=np.hstack(unassessed) if unassessed else None,
        added=added,
        imputations=count,
    )
