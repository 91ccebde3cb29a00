"""How uncertain estimates are: a covariance, and the distribution to which Wald statistics are referred."""

from dataclasses import dataclass, field, replace
from enum import Enum
from math import inf
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import special
from scipy.linalg import lapack

from rglm.arrays import Bools, Floats
from rglm.engine.matrix.solve import cholesky, solve, thin_product

# A customary method gives way to one for small samples where its 95% interval would miss this often.
TOO_MANY_MISSES = 0.07


class Errors(Enum):
    """Where standard errors come from. The values are the choices of `vcov=`, apart from "survey"."""

    MODEL = "model"
    ROBUST = "robust"
    HC0 = "HC0"
    HC1 = "HC1"
    HC2 = "HC2"
    HC3 = "HC3"
    SURVEY = "survey"


@dataclass(frozen=True)
class Test:
    """A test of `df` constraints: by chi-squared, or by F where `denominator_df` is finite.

    `numerator_df` is set where the statistic has fewer degrees of freedom than there are constraints.
    """

    __test__ = False

    name: str
    statistic: float
    df: int
    denominator_df: float = inf
    numerator_df: float | None = None

    @classmethod
    def of_chi_squared(cls, name: str, value: float, df: int, denominator_df: float = inf) -> "Test":
        """From the chi-squared form of the statistic."""
        return cls(name, value / df if df and denominator_df < inf else value, df, denominator_df)

    @property
    def p_value(self) -> float:
        if not self.df:
            return np.nan
        df, statistic = self.numerator_df or self.df, np.maximum(self.statistic, 0)
        if self.denominator_df < inf:
            return float(special.fdtrc(df, self.denominator_df, statistic))
        return float(special.chdtrc(df, statistic))


def variances(contrasts: Floats, covariance: Floats) -> Floats:
    """The variance of each row of weights."""
    return np.asarray(np.einsum("ij,ij->i", thin_product(contrasts, covariance), contrasts))


def chi_squared(values: Floats, covariance: Floats) -> float:
    """Wald's statistic. NaN if the covariance is singular, as one from too few clusters is."""
    errors = np.sqrt(np.abs(covariance.diagonal()))
    if not (errors > 0).all():
        return np.nan
    if not len(values):
        return 0.0
    factor = cholesky(covariance / np.outer(errors, errors))
    # With a norm of 1, LAPACK's reciprocal condition number estimates the least eigenvalue.
    if factor is None or lapack.dpocon(factor, 1.0)[0] <= 1e-13:
        return np.nan
    return float(values / errors @ solve(factor, values / errors))


class LoneDirections(NamedTuple):
    """What single rows or clusters determine alone, so that no residual shows its error.

    `model_based` is the inverse information. The part of it that they account for is D D', where D is
    `directions`.
    """

    directions: Floats
    model_based: Floats

    def shares(self, contrasts: Floats) -> Floats:
        """How much of each contrast's model-based variance is theirs."""
        own, whole = ((contrasts @ self.directions) ** 2).sum(axis=1), variances(contrasts, self.model_based)
        return np.asarray(np.divide(own, whole, out=np.zeros(len(own)), where=whole > 0))


@dataclass(frozen=True, eq=False, kw_only=True)
class Variance:
    """A covariance whose contrasts are all referred to t on `df`; to the normal, if that is infinite.

    Subclasses have their own degrees of freedom and tests. A contrast is a row of weights on the estimates.
    """

    covariance: Floats
    errors: Errors = Errors.MODEL
    df: float = inf
    clusters: int | None = None
    imputations: int = 1
    lone: LoneDirections | None = None

    # Whether `df` holds for every contrast, so that `degrees_of_freedom` need not be asked.
    shared_df: ClassVar[bool] = True

    @property
    def is_model_based(self) -> bool:
        return self.errors is Errors.MODEL

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        return np.full(len(contrasts), self.df, dtype=float)

    def assessed(self, contrasts: Floats) -> Bools:
        """Whether `covariance` holds all of each contrast's variance."""
        if self.lone is None:
            return np.ones(len(contrasts), dtype=bool)
        return self.lone.shares(contrasts) < 1e-10

    def std_errors(self, contrasts: Floats) -> Floats:
        errors = np.sqrt(np.maximum(variances(contrasts, self.covariance), 0))
        return np.where(self.assessed(contrasts), errors, np.nan)

    def test(self, values: Floats, constraints: Floats) -> Test:
        """That independent contrasts, estimated as `values`, are all zero."""
        if not len(constraints) or not np.isfinite(values).all() or not self.assessed(constraints).all():
            return Test("Wald", np.nan, len(constraints), self.df)
        return self.test_with(
            values, constraints, thin_product(constraints, thin_product(constraints, self.covariance).T)
        )

    def test_with(self, values: Floats, constraints: Floats, covariance: Floats) -> Test:
        """The test, given the covariance of `values`."""
        return Test.of_chi_squared("Wald", chi_squared(values, covariance), len(values), self.df)

    def inflation(self, constraints: Floats, given: Floats | None = None) -> float:
        """Bartlett's factor: how many times too large their likelihood ratio is for chi-squared.

        Some of the constraints may be `given`, and then hold in the larger model too.
        """
        return 1.0

    def without_rows(self) -> Self:
        """For many contrasts at once, as in predictions: it never reads the rows, so it can go to them."""
        return self

    def of_functions(self, jacobian: Floats, added: Floats | float = 0.0) -> "DeltaMethod":
        """The variance of functions of the estimates, given a row of derivatives for each.

        `added` is any covariance that they have from another source.
        """
        return DeltaMethod(
            covariance=jacobian @ self.covariance @ jacobian.T + added,
            errors=self.errors,
            df=self.df,
            clusters=self.clusters,
            imputations=self.imputations,
            source=self,
            jacobian=jacobian,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class DeltaMethod(Variance):
    """Each contrast of the functions is judged as the contrast of the `source` that it moves with."""

    source: Variance
    jacobian: Floats = field(repr=False)

    shared_df = False

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        return self.source.degrees_of_freedom(contrasts @ self.jacobian)

    def assessed(self, contrasts: Floats) -> Bools:
        return self.source.assessed(contrasts @ self.jacobian)

    def test_with(self, values: Floats, constraints: Floats, covariance: Floats) -> Test:
        return self.source.test_with(values, constraints @ self.jacobian, covariance)

    def without_rows(self) -> Self:
        return replace(self, source=self.source.without_rows())
