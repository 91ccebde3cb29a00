"""Intervals and tests for linear combinations of the coefficients, by likelihood or by Wald's method."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np
from scipy import linalg, special

from rglm.arrays import Bools, Floats
from rglm.engine.optimise.likelihood import Likelihood
from rglm.errors import RglmError
from rglm.fit.fit import Fit
from rglm.inference.intervals.expansion import Expansion, Neighbourhood
from rglm.inference.intervals.profile import profile_limit, rise_at_zero
from rglm.variance.estimates import Contrasts
from rglm.variance.variance import Test
from rglm.variance.wording import describe_errors

Method: TypeAlias = Literal["profile", "wald"]
Expansions: TypeAlias = Mapping[int, Expansion | None]

# From this χ² on one degree of freedom, the p-value is 0 in double precision.
_ZERO_P_FROM = 1500


@dataclass(frozen=True)
class Intervals:
    """`expansions` has those of some contrasts' profiles, by row. They spare `p_values` most of its work."""

    low: Floats
    high: Floats
    expansions: Expansions = field(default_factory=dict)


def check_level(level: object) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise RglmError(f"The confidence level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def critical_values(level: float, df: Floats | float) -> Floats:
    """The two-sided quantile of t, which is the normal's where `df` is infinite."""
    tail = (1 - check_level(level)) / 2
    of_t = special.stdtrit(np.where(np.isinf(df), 1, df), tail)
    return np.asarray(-np.where(np.isinf(df), special.ndtri(tail), of_t))


def two_sided_p(statistics: Floats, df: Floats | float) -> Floats:
    lower = -np.abs(statistics)
    one_sided: Floats = np.where(
        np.isinf(df), special.ndtr(lower), special.stdtr(np.where(np.isinf(df), 1, df), lower)
    )
    return 2 * one_sided


def wald_statistics(contrasts: Contrasts) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return contrasts.estimate / contrasts.std_error


def intervals(model: Fit, contrasts: Contrasts, level: float, method: Method) -> Intervals:
    """NaN for what is not estimable and, by Wald's method, for what is infinite."""
    if method == "wald":
        reach = critical_values(level, contrasts.df) * contrasts.std_error
        found = Intervals(contrasts.estimate - reach, contrasts.estimate + reach)
        if (infinite := _beyond_wald(model, contrasts)).any():
            profiled = intervals(model, replace(contrasts, estimable=infinite), level, "profile")
            found.low[infinite], found.high[infinite] = profiled.low[infinite], profiled.high[infinite]
        return found
    likelihood = _likelihood_of(model)
    rise = likelihood.dispersion * float(critical_values(level, likelihood.profile_df)) ** 2
    rises = {
        row: rise * model.estimates.variance.inflation(contrasts.working[row, None])
        for row in np.flatnonzero(contrasts.estimable).tolist()
    }
    expansions = _expansions(model, contrasts, rises)

    def limit(job: tuple[int, int]) -> float:
        row, side = job
        weights, estimate = contrasts.working[row], contrasts.estimate[row]
        return profile_limit(likelihood, weights, estimate, side, rises[row], expansions.get(row))

    jobs = [(row, side) for row in rises for side in (-1, 1)]
    limits = np.full((len(contrasts.estimate), 2), np.nan)
    limits[contrasts.estimable] = np.reshape(model.rows.source.each(limit, jobs, "Profiling"), (-1, 2))
    return Intervals(limits[:, 0], limits[:, 1], expansions)


def _expansions(model: Fit, contrasts: Contrasts, rises: Mapping[int, float]) -> Expansions:
    """Those of the finite contrasts, where passes are dear and the profile is smooth."""
    likelihood = _likelihood_of(model)
    maximum = likelihood.maximum
    is_smooth = maximum.converged and likelihood.is_regular and not likelihood.wald_first
    if not (maximum.objective.terrain.costly and is_smooth):
        return {}
    around = Neighbourhood(likelihood, model.rows, model.estimates.parameters)
    rows = [row for row in rises if np.isfinite(contrasts.estimate[row])]
    found = model.rows.source.each(
        lambda row: around.expansion(contrasts.working[row], rises[row]), rows, "Profiling"
    )
    return dict(zip(rows, found, strict=True))


def p_values(
    model: Fit, contrasts: Contrasts, method: Method, expansions: Expansions | None = None
) -> Floats:
    """That each contrast is zero, by the test that agrees with `intervals`."""
    if method == "wald":
        p = two_sided_p(wald_statistics(contrasts), contrasts.df)
        if (infinite := _beyond_wald(model, contrasts)).any():
            p[infinite] = p_values(model, replace(contrasts, estimable=infinite), "profile")[infinite]
        return p
    df = _likelihood_of(model).profile_df
    rough_from = _ZERO_P_FROM if np.isinf(df) else np.inf
    return two_sided_p(likelihood_roots(model, contrasts, rough_from, expansions), df)


def likelihood_roots(
    model: Fit, contrasts: Contrasts, rough_from: float = np.inf, expansions: Expansions | None = None
) -> Floats:
    """The signed root of each contrast's likelihood-ratio statistic. See `Likelihood.held`."""
    likelihood = _likelihood_of(model)

    def rise(row: int) -> float:
        inflation = model.estimates.variance.inflation(contrasts.working[row, None])
        rough_rise = rough_from * inflation * likelihood.dispersion if likelihood.dispersion else np.inf
        expansion = expansions.get(row) if expansions else None
        return (
            float(np.maximum(rise_at_zero(likelihood, contrasts.working[row], rough_rise, expansion), 0))
            / inflation
        )

    rows = np.flatnonzero(contrasts.estimable & contrasts.working.any(axis=1))
    rises = np.full(len(contrasts.estimate), np.nan)
    rises[rows] = model.rows.source.each(rise, rows.tolist(), "Testing")
    return np.asarray(np.copysign(np.sqrt(likelihood.scaled(rises.clip(0))), contrasts.estimate))


def joint_tests(model: Fit, hypotheses: list[Floats], method: Method) -> list[Test]:
    """For each set of independent constraints on θ, the test that they are all zero.

    `ParameterMap.omitting` gives the constraints for some columns, and `independent` for any contrasts.
    """
    if method == "wald":
        tests = [model.estimates.wald_test(constraints) for constraints in hypotheses]
        return [
            joint_tests(model, [held], "profile")[0]
            if np.isnan(test.statistic) and _falls_back(model)
            else test
            for test, held in zip(tests, hypotheses, strict=True)
        ]
    likelihood = _likelihood_of(model)
    name = "Penalised likelihood-ratio" if likelihood.penalised else "Likelihood-ratio"
    found = model.rows.source.each(likelihood.under, hypotheses, "Testing")
    return [
        Test.of_chi_squared(
            name,
            float(likelihood.scaled(submodel.rise)) / model.estimates.variance.inflation(constraints),
            len(constraints),
            likelihood.profile_df,
        )
        for submodel, constraints in zip(found, hypotheses, strict=True)
    ]


def independent(contrasts: Contrasts) -> Floats:
    """As many of the estimable contrasts as are linearly independent, as constraints on θ."""
    rows = contrasts.working[contrasts.estimable & contrasts.working.any(axis=1)]
    # Rows that each have a column to themselves, as the levels of a factor do, need no decomposition.
    sizes = np.abs(rows)
    own = sizes[:, np.count_nonzero(rows, axis=0) == 1].max(axis=1, initial=0)
    if (own > 1e-3 * sizes.max(axis=1, initial=0)).all():
        return rows
    scaled = rows / np.abs(rows).max(axis=0).clip(1e-300)
    triangle, order = linalg.qr((scaled / np.linalg.norm(scaled, axis=1)[:, None]).T, mode="r", pivoting=True)
    return rows.take(np.sort(order[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-8)]), axis=0)


def _falls_back(model: Fit) -> bool:
    """Whether the likelihood gives what Wald's method, which is the model's default, cannot."""
    return (
        model.likelihood is not None
        and model.likelihood.wald_first
        and model.estimates.separation is not None
    )


def _beyond_wald(model: Fit, contrasts: Contrasts) -> Bools:
    return contrasts.estimable & ~np.isfinite(contrasts.estimate) & _falls_back(model)


def _likelihood_of(model: Fit) -> Likelihood:
    if model.likelihood is None:
        raise RglmError(
            f"This model has {describe_errors(model.estimates.variance)}, so it has no profile intervals or "
            'likelihood-ratio tests. Use ci="wald".'
        )
    return model.likelihood
