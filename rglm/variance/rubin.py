"""Rubin's rules: estimates combined over multiply imputed data sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Self

import numpy as np

from rglm.arrays import Bools, Floats
from rglm.engine.matrix.parameter_map import ParameterMap
from rglm.variance.estimates import Estimates
from rglm.variance.variance import Test, Variance, variances


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledVariance(Variance):
    """`covariance` is the mean of the `parts` plus `added`, which is due to the missing values.

    Complete data would have had the parts' degrees of freedom, but no more than `df`.
    """

    parts: Sequence[Variance]
    added: Floats

    shared_df = False

    def assessed(self, contrasts: Floats) -> Bools:
        return np.asarray(np.all([part.assessed(contrasts) for part in self.parts], axis=0))

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """Barnard and Rubin's (1999), or Satterthwaite's where a contrast rests on few clusters.

        Their formula shrinks the degrees of freedom of the whole sample for the information that is missing.
        A contrast's own few have another cause, and shrunk as well they could fall below 1.
        """
        complete = 1 / np.mean(
            [1 / part.degrees_of_freedom(contrasts).clip(max=self.df) for part in self.parts], 0
        )
        share, shrunk = self._missing_share(contrasts), self.df * (1 - 2 / (self.df + 3))
        observed = np.minimum((1 - share) * shrunk, complete)
        with np.errstate(divide="ignore"):
            return np.asarray(1 / (share**2 / (self.imputations - 1) + 1 / observed))

    def missing_information(self, contrasts: Floats) -> Floats:
        """The share of each variance that is due to missing values, allowing for the degrees of freedom."""
        share = self._missing_share(contrasts)
        return share + (1 - share) * 2 / (self.degrees_of_freedom(contrasts) + 3)

    def test_with(self, values: Floats, constraints: Floats, covariance: Floats) -> Test:
        """D1 of Li, Raghunathan and Rubin (1991), on the test that complete data would have had.

        For one constraint it is the square of the t test.
        """
        count, added = len(values), constraints @ self.added @ constraints.T
        within = covariance - added
        tests = [part.test_with(values, constraints, within) for part in self.parts]
        statistic = float(np.mean([t.statistic / (1 if t.denominator_df < inf else count) for t in tests]))
        if np.isnan(statistic):
            return Test("Wald", np.nan, count, self.df)
        increase = max(float(np.linalg.lstsq(within, added)[0].trace()) / count, 0)
        if count == 1:
            df = float(self.degrees_of_freedom(constraints)[0])
        else:
            complete_df = float(np.mean([min(test.denominator_df, self.df * count) for test in tests]))
            df = self._joint_df(
                count, increase, min(self.df, complete_df) if self.is_model_based else complete_df
            )
        return Test("Wald", statistic / (1 + increase), count, df, tests[0].numerator_df)

    def without_rows(self) -> Self:
        return replace(self, parts=[part.without_rows() for part in self.parts])

    def _missing_share(self, contrasts: Floats) -> Floats:
        added, total = variances(contrasts, self.added), variances(contrasts, self.covariance)
        return np.asarray(np.divide(added, total, out=np.zeros(len(contrasts)), where=total > 0))

    def _joint_df(self, count: int, increase: float, complete_df: float) -> float:
        """Reiter (2007) where his expansion exists. Elsewhere the large-sample value of Li and others,
        combined with the complete data's as Barnard and Rubin combine them."""
        t, shrunk = count * (self.imputations - 1), complete_df * (1 - 2 / (complete_df + 3))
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


def pool_variances(values: Floats, parts: Sequence[Variance], residual_df: float) -> PooledVariance:
    """`values` has a row of estimates for each imputation."""
    count, deviations = len(parts), values - values.mean(axis=0)
    added = deviations.T @ deviations * ((1 + 1 / count) / (count - 1))
    return PooledVariance(
        covariance=sum(part.covariance for part in parts) / count + added,
        errors=parts[0].errors,
        df=max(min(residual_df, *(part.df for part in parts)), 1),
        clusters=parts[0].clusters,
        imputations=count,
        parts=parts,
        added=added,
    )


@dataclass(frozen=True)
class _PooledLimits:
    """A contrast is finite only if it is so in every fit, and infinite only if all agree on its sign."""

    parameters: ParameterMap
    fits: Sequence[Estimates]

    def may_move(self, times: Callable[[Floats], Floats]) -> Bools:
        return np.ones(times(np.zeros((self.parameters.size, 1))).shape[1], dtype=bool)

    def limits(self, contrasts: Floats) -> Floats:
        pooled = self.parameters
        on_plain = contrasts @ pooled.theta(np.eye(pooled.plain_size))
        # The round trip leaves rounding error where a weight should be zero.
        on_plain[np.abs(on_plain) < 1e-12 * np.abs(on_plain).max(axis=1)[:, None]] = 0
        found = np.zeros((len(self.fits), len(contrasts)))
        for limits, fit in zip(found, self.fits, strict=True):
            if fit.separation is not None:
                limits[:] = fit.separation.limits(fit.parameters.contrasts(on_plain))
            if (fit.parameters.aliased != pooled.aliased).any():
                limits[~(fit.parameters.estimable(on_plain) & pooled.estimable(on_plain))] = np.nan
        return np.where((found == found[0]).all(axis=0), found[0], np.nan)


def combine(fits: Sequence[Estimates], residual_df: float) -> Estimates:
    """In the first fit's working coordinates. The fits must have the same parameters."""
    pooled = fits[0].parameters
    # Each fit centred its columns at the means of its own data.
    changes = [pooled.theta(fit.parameters.plain(np.eye(fit.parameters.size))) for fit in fits]
    thetas = np.array([change @ fit.theta for change, fit in zip(changes, fits, strict=True)])
    parts = [fit.variance.of_functions(change) for change, fit in zip(changes, fits, strict=True)]
    ordinary = all(
        fit.separation is None and (fit.parameters.aliased == pooled.aliased).all() for fit in fits
    )
    return Estimates(
        pooled,
        thetas.mean(axis=0),
        pool_variances(thetas, parts, residual_df),
        None if ordinary else _PooledLimits(pooled, [fit.without_rows() for fit in fits]),
    )


def missing_information(pooled: Estimates) -> Floats:
    """For each reported parameter that has a standard error; see `PooledVariance.missing_information`."""
    assert isinstance(pooled.variance, PooledVariance)
    contrasts = pooled.of_coefficients()
    fractions = pooled.variance.missing_information(contrasts.working)
    return np.where(np.isnan(contrasts.std_error), np.nan, fractions)
