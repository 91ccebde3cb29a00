"""What every kind of model knows: estimates, their covariance, and which of them are not finite."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import inf
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Bools, Floats, Ints
from rglm.design.basis import Basis
from rglm.fitting.separation import Separation


@dataclass(frozen=True)
class Test:
    """A test's result: chi-squared on `df` degrees of freedom, or F where `denominator_df` is finite."""

    __test__ = False

    name: str
    statistic: float
    df: int
    denominator_df: float = inf

    @classmethod
    def of_chi_squared(cls, name: str, value: float, df: int, denominator_df: float = inf) -> "Test":
        """From the chi-squared form of the statistic."""
        return cls(name, value / df if df and denominator_df < inf else value, df, denominator_df)

    @property
    def p_value(self) -> float:
        if not self.df:
            return np.nan
        if self.denominator_df < inf:
            return float(special.fdtrc(self.df, self.denominator_df, np.maximum(self.statistic, 0)))
        return float(special.chdtrc(self.df, np.maximum(self.statistic, 0)))


@dataclass(frozen=True)
class Contrasts:
    """Linear combinations of the coefficients; `working` has a row of weights on θ for each.

    One that is not `estimable` is NaN. Under separation one may be ±inf, or NaN if its limit has no sign,
    and then it has no standard error.
    """

    working: Floats
    estimable: Bools
    estimate: Floats
    std_error: Floats
    df: Floats


@dataclass(frozen=True)
class Estimates:
    """`theta` and `covariance` are in working coordinates, where they are finite.

    `df` is the degrees of freedom of Wald t and F statistics; infinite means z and chi-squared. `robust`
    describes a covariance that does not come from the likelihood, as in "robust (HC0) standard errors".
    The columns of `unassessed` are directions of θ whose error that covariance cannot show.
    """

    names: tuple[str, ...]
    basis: Basis
    theta: Floats
    covariance: Floats
    df: float = inf
    separation: Separation | None = None
    robust: str | None = None
    unassessed: Floats | None = None

    # Whether `df` holds for every contrast, so that `degrees_of_freedom` need not be asked.
    shared_df: ClassVar[bool] = True

    @property
    def index(self) -> "pd.Index[str]":
        return text_index(self.names)

    @cached_property
    def coefficients(self) -> Floats:
        values = self.basis.coefficients(self.theta)
        if self.separation is not None:
            values += self.separation.limits(self.basis.unit_contrasts(np.arange(len(values))))
        values[self.basis.aliased] = np.nan
        return values

    def coefficient_covariance(self) -> Floats:
        matrix = self.basis.covariance(self.covariance)
        undefined = ~np.isfinite(self.coefficients)
        if self.unassessed is not None:
            undefined |= ~self.assessed(self.basis.unit_contrasts(np.arange(len(matrix))))
        matrix[undefined] = matrix[:, undefined] = np.nan
        return (matrix + matrix.T) / 2

    def of_coefficients(self, columns: Ints | None = None) -> Contrasts:
        """These coefficients, or all. As in R, aliased columns count as left out of the model."""
        columns = np.arange(len(self.names)) if columns is None else columns
        working = self.basis.unit_contrasts(columns)
        variances = self.basis.covariance(self.covariance).diagonal()[columns]
        return self._contrasts(working, ~self.basis.aliased[columns], self.coefficients[columns], variances)

    def of_contrasts(self, rows: Floats) -> Contrasts:
        """One combination for each row of weights on the coefficients."""
        working, estimable = self.basis.contrasts(rows), self.basis.estimable(rows, strict=False)
        values = working @ self.theta
        if self.separation is not None:
            values += self.separation.limits(working)
        variances = np.einsum("ij,ij->i", working @ self.covariance, working)
        return self._contrasts(working, estimable, np.where(estimable, values, np.nan), variances)

    def degrees_of_freedom(self, working: Floats) -> Floats:
        """For each row of weights on θ."""
        return np.full(len(working), self.df)

    def assessed(self, working: Floats) -> Bools:
        """Whether `covariance` holds the variance of each row of weights on θ."""
        if self.unassessed is None:
            return np.ones(len(working), dtype=bool)
        errors = np.sqrt(np.abs(np.einsum("ij,ij->i", working @ self.covariance, working)))
        return np.asarray(np.abs(working @ self.unassessed).max(axis=1) <= 1e-6 * errors)

    def wald_test(self, constraints: Floats) -> Test:
        """That `constraints @ θ` is zero, for independent constraints. NaN if it is not finite."""
        statistic = np.nan
        if self.separation is None or not self.separation.limits(constraints).any():
            spread = constraints @ self.covariance @ constraints.T
            errors = np.sqrt(np.abs(spread.diagonal()))
            if (errors > 0).all() and self.assessed(constraints).all():
                # A robust covariance from few clusters can have too low a rank for the test.
                sizes, axes = np.linalg.eigh(spread / np.outer(errors, errors))
                if sizes.min(initial=1) > 1e-13:
                    statistic = float(((constraints @ self.theta / errors @ axes) ** 2 / sizes).sum())
        return Test.of_chi_squared("Wald", statistic, len(constraints), self.df)

    def _contrasts(self, working: Floats, estimable: Bools, values: Floats, variances: Floats) -> Contrasts:
        errors = np.where(
            np.isfinite(values) & self.assessed(working), np.sqrt(np.maximum(variances, 0)), np.nan
        )
        return Contrasts(working, estimable, values, errors, self.degrees_of_freedom(working))


def text_index(labels: tuple[str, ...]) -> "pd.Index[str]":
    return _index(labels).view()


@lru_cache(maxsize=64)
def _index(names: tuple[str, ...]) -> "pd.Index[str]":
    # Building an index of text costs as much as several iterations of a small fit.
    return pd.Index(names)
