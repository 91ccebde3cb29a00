"""What every kind of model knows: estimates, their variance, and which of them are not finite."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

import numpy as np
import pandas as pd

from rglm.arrays import Bools, Floats, Ints
from rglm.caching import cached_property
from rglm.engine.matrix.parameter_map import ParameterMap
from rglm.variance.variance import Test as Test
from rglm.variance.variance import Variance


class Limits(Protocol):
    """What separation makes of contrasts."""

    def limits(self, contrasts: Floats) -> Floats:
        """For each row of weights on θ: 0 if it stays finite, ±inf, or NaN if the limit has no sign."""

    def may_move(self, times: Callable[[Floats], Floats]) -> Bools:
        """False for contrasts that surely stay finite, found without writing them out.

        `times` gives their products with each column of a matrix, as columns by contrasts.
        """


@dataclass(frozen=True)
class Contrasts:
    """Combinations of the estimates; `working` has a row of weights on θ for each.

    One that is not `estimable` is NaN. Under separation one may be ±inf, or NaN if its limit has no sign,
    and then it has no standard error.
    """

    working: Floats
    estimable: Bools
    estimate: Floats
    std_error: Floats
    variance: Variance

    @cached_property
    def df(self) -> Floats:
        return self.variance.degrees_of_freedom(self.working)


def delta_method(variance: Variance, values: Floats, gradients: Floats) -> Contrasts:
    """Functions of the estimates, with a row of derivatives each. A row that is not finite gives no error."""
    known = np.isfinite(values) & np.isfinite(gradients).all(axis=1)
    gradients = np.where(known[:, None], gradients, 0)
    errors = np.where(known, variance.std_errors(gradients), np.nan)
    return Contrasts(gradients, ~np.isnan(values), values, errors, variance)


@dataclass(frozen=True)
class Estimates:
    """`theta` and its `variance` are in working coordinates, where they are finite."""

    parameters: ParameterMap
    theta: Floats
    variance: Variance
    separation: Limits | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.parameters.names

    @property
    def index(self) -> "pd.Index[str]":
        return text_index(self.names)

    @property
    def covariance(self) -> Floats:
        return self.variance.covariance

    @cached_property
    def coefficients(self) -> Floats:
        """All the reported parameters."""
        values = self.parameters.reported(self.theta)
        if self.separation is not None:
            values += self.separation.limits(self._unit_contrasts)
        values[self.parameters.aliased] = np.nan
        return values

    @cached_property
    def all_coefficients(self) -> Contrasts:
        """As in R, aliased columns count as left out of the model."""
        working = self._unit_contrasts
        errors = np.sqrt(np.maximum(self._reported_covariance.diagonal(), 0))
        errors[~(np.isfinite(self.coefficients) & self.variance.assessed(working))] = np.nan
        return Contrasts(working, ~self.parameters.aliased, self.coefficients, errors, self.variance)

    def coefficient_covariance(self) -> Floats:
        matrix = (self._reported_covariance + self._reported_covariance.T) / 2
        if np.count_nonzero(undefined := np.isnan(self.all_coefficients.std_error)):
            matrix[undefined] = matrix[:, undefined] = np.nan
        return matrix

    def of_coefficients(self, places: Ints | None = None) -> Contrasts:
        """These reported parameters, or all."""
        every = self.all_coefficients
        if places is None or np.array_equal(places, np.arange(len(self.names))):
            return every
        return Contrasts(
            every.working[places],
            every.estimable[places],
            every.estimate[places],
            every.std_error[places],
            self.variance,
        )

    def of_combinations(self, rows: Floats) -> Contrasts:
        """One for each row of weights on the reported parameters."""
        plain = self.parameters.as_plain(rows)
        return self._contrasts(
            self.parameters.contrasts(plain), self.parameters.estimable(plain, strict=False)
        )

    def of_contrasts(self, rows: Floats, equation: int = 0) -> Contrasts:
        """One for each row of weights on the model matrix's columns, in one equation."""
        columns = self.parameters.columns
        working = self.parameters.in_equation(columns.contrasts(rows), equation)
        return self._contrasts(working, columns.estimable(rows, strict=False))

    def wald_test(self, constraints: Floats) -> Test:
        """That `constraints @ θ` is zero, for independent constraints. NaN if it is not finite."""
        return self.variance.test(self._values(constraints), constraints)

    def without_rows(self) -> "Estimates":
        return replace(self, variance=self.variance.without_rows())

    @cached_property
    def _reported_covariance(self) -> Floats:
        return self.parameters.covariance(self.covariance)

    @property
    def _unit_contrasts(self) -> Floats:
        return self.parameters.reported(np.eye(self.parameters.size))

    def _contrasts(self, working: Floats, estimable: Bools) -> Contrasts:
        values = np.where(estimable, self._values(working), np.nan)
        errors = np.where(np.isfinite(values), self.variance.std_errors(working), np.nan)
        return Contrasts(working, estimable, values, errors, self.variance)

    def _values(self, working: Floats) -> Floats:
        values = working @ self.theta
        return values if self.separation is None else values + self.separation.limits(working)


def text_index(labels: tuple[str, ...]) -> "pd.Index[str]":
    return _index(labels).view()


@lru_cache(maxsize=64)
def _index(names: tuple[str, ...]) -> "pd.Index[str]":
    # Building an index of text costs as much as several iterations of a small fit.
    return pd.Index(names)
