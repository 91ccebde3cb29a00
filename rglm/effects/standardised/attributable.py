"""`attributable_fraction`: the share of events that would not occur if nobody were exposed."""

from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Floats
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.effects.standardised.limits import against_first
from rglm.effects.standardised.means import changed_matrix, is_estimable, standardised_means
from rglm.effects.standardised.population import Population
from rglm.effects.standardised.sampling import covariance_of_means
from rglm.effects.standardised.shifts import Change
from rglm.effects.standardised.standardize import scenarios
from rglm.engine.matrix.matrix import Matrix
from rglm.engine.rows.rows import Block
from rglm.errors import RglmError, listing, require_choice, warn
from rglm.fit.fit import Fit
from rglm.fit.kind import Scale
from rglm.fit.perturbed import movement, solved_on
from rglm.fit.require import means_of, require_fit
from rglm.fit.supply import Lacks
from rglm.inference.intervals.contrasts import check_level
from rglm.inference.intervals.effect_table import effect_table, exponentiated, wald_table
from rglm.variance.estimates import Estimates, delta_method
from rglm.variance.rubin import pool_variances
from rglm.variance.scores import summed_over_parts
from rglm.variance.variance import Variance

# An offset this small moves the estimates in proportion, and still far more than the search's tolerance.
_NUDGE = 1e-3


def attributable_fraction(
    model: Fit,
    variable: str,
    *,
    sampling: Literal["cohort", "case-control"] | None = None,
    reference: object = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The adjusted population attributable fraction: the share of events that would not occur if everyone
    were at an exposure's reference level. It is negative for an exposure that protects.

    Parameters
    ----------
    model
        A fit of risks, odds or counts.
    variable
        A column of the model, as in `standardize`.
    sampling
        "cohort", also for a cross-section or survey, compares the predicted events with and without the
        exposure. "case-control" uses the cases' exposures and takes odds ratios for risk ratios. It must be
        given, except for `clogit`.
    reference
        The level or value that stands for no exposure. It is the first level unless given.
    level
        The confidence level.

    Returns
    -------
    DataFrame
        One row, with `estimate`, `std_error`, `conf_low`, `conf_high` and `p_value`.

    Examples
    --------
    >>> m = glm("low ~ smoke + age + lwt + factor(race)", binomial, load_data("birthwt"))
    >>> attributable_fraction(m, "smoke", sampling="cohort").round(2)
           estimate  std_error  conf_low  conf_high  p_value
    smoke      0.25       0.09      0.07       0.41     0.01
    """
    study = _sampling(require_fit(model, "attributable_fraction"), sampling)
    check_level(level)
    if pd.api.types.is_list_like(reference):
        raise RglmError(f"reference must be one level or value, not {reference!r}.")
    exposure, values = scenarios(model, variable, reference, argument="reference")
    unexposed = partial(exposure.set, values=values[:1])
    if study == "cohort":
        means_of(model, "attributable_fraction")
        left = against_first(model, standardised_means(model, [_as_observed, unexposed]), level, ratio=True)
    else:
        left = _left_of_cases(model, unexposed, level)
    table = left.assign(
        estimate=1 - left["estimate"],
        std_error=left["estimate"] * left["std_error"],
        conf_low=1 - left["conf_high"],
        conf_high=1 - left["conf_low"],
    ).set_axis([exposure.name])
    if table[["estimate", "conf_low"]].isna().any(axis=None):
        warn(
            f"The data do not determine the fraction for {exposure.name}, or its interval: its effect is "
            "aliased, infinite, or rests on one cluster. Merge sparse levels, or drop an interaction."
        )
    outcome = model.rows.outcome
    return effect_table(
        model,
        table,
        f"Fraction of {outcome.event or outcome.name} attributable to {exposure.name}, against "
        f"{listing(exposure.shown(model, values[:1]))} for everyone ({study} sampling), with its "
        f"{100 * level:g}% interval.",
    )


def _sampling(model: Fit, given: str | None) -> str:
    outcome = model.rows.outcome
    if outcome.nature not in ("proportion", "count"):
        raise RglmError(
            f"An attributable fraction is a share of events, and this is a {model.kind.distribution} model "
            f"of {outcome.name}. Fit a binomial or Poisson model, or use standardize()."
        )
    if given is None and not outcome.matched:
        raise RglmError(
            'Say how the people were chosen: sampling="cohort" (also for a cross-section or survey), or '
            'sampling="case-control" if the number of cases was set by the study. The fractions differ.'
        )
    given = "case-control" if given is None else given
    require_choice("sampling", given, ("cohort", "case-control"))
    if given == "case-control" and model.solution.scale is not Scale.ODDS_RATIO:
        raise RglmError(
            "A case-control sample gives only odds ratios. Fit it with family=binomial and the logit link."
        )
    if given == "case-control" and not isinstance(model.solution.cluster_effects, Lacks):
        raise RglmError(
            "A case-control fraction is not available with random effects. Use clogit() with the clusters as "
            "strata, or glm() with cluster=."
        )
    return given


def _as_observed(frame: Frame) -> Frame:
    return frame


class _Left(NamedTuple):
    """The logarithm of the share of cases that would be left, with its variance if it has one."""

    log_share: float
    variance: Variance
    has_variance: bool = True


def _left_of_cases(model: Fit, unexposed: Change, level: float) -> pd.DataFrame:
    found = [_left_in_one_fit(fit, unexposed) for fit in model.single_fits]
    logs, variance = np.array([[each.log_share] for each in found]), found[0].variance
    has_variance = all(each.has_variance for each in found)
    if found[1:] and has_variance:
        variance = pool_variances(logs, [each.variance for each in found], model.df_residual)
    gradient = np.full((1, 1), 1.0 if has_variance else np.nan)
    return exponentiated(wald_table(model, delta_method(variance, logs.mean(axis=0), gradient), level, None))


def _left_in_one_fit(model: Fit, unexposed: Change) -> _Left:
    """Bruzzi's estimate: the cases' mean of 1 / odds ratio.

    The cases' exposures are a sample, and the same one that gave the odds ratios. So the variance has three
    parts: the coefficients', the cases', and their covariance (Greenland and Drescher 1993).
    """
    estimates, rows = model.estimates, model.rows
    inverse_odds = partial(_inverse_odds_ratios, model.design, estimates.without_rows(), unexposed)

    def sums(block: Block) -> tuple[float, float, object, object]:
        ratios, x = inverse_odds(block)
        cases = block.weighted(block.y)
        left = np.where(cases > 0, cases * ratios, 0)
        return cases.sum(), left.sum(), x.cross(left), block.x.cross(left)

    cases, left, after, before = rows.total(sums)
    share, gradient = left / cases, (after - before) / left
    is_moved = np.abs(gradient).max() > 1e-12 * np.abs(after / left).max()
    if not (
        is_moved
        and rows.total(lambda block: np.count_nonzero(~np.isfinite(np.log(inverse_odds(block)[0])))) == 0
    ):
        unknown = estimates.variance.of_functions(np.zeros((1, len(gradient))))
        return _Left(float(np.log(share)) if left and share != 1 else np.nan, unknown, has_variance=False)

    def deviations(block: Block) -> Floats:
        return np.asarray(inverse_odds(block)[0] / share - 1)

    of_coefficients = float(gradient @ estimates.covariance @ gradient)
    if estimates.variance.is_model_based:
        of_cases = rows.total(lambda block: block.weighted(block.y) @ deviations(block) ** 2) / cases**2
        covariance = gradient @ _covariance_with_total(model, rows.per_row(deviations)) / cases
        correlation = covariance / np.sqrt(of_coefficients * of_cases) if of_cases > 1e-20 else 0
    else:
        scores = model.solution.unit_scores
        pulls = scores.bread @ gradient * cases

        def influences(block: Block) -> Floats:
            x, score, _ = scores(block)
            of_score = summed_over_parts(x.times(pulls) * score, block) / block.weighted(
                np.ones(block.frame.size)
            )
            return np.array([block.y, block.y * deviations(block), of_score])

        (of_cases, covariance), (_, of_scores) = covariance_of_means(model, Population(rows), influences)
        # The fit's own variance is corrected for small samples, so only the correlation is taken from here.
        correlation = covariance / np.sqrt(of_scores * of_cases) if of_cases > 1e-20 else 0
    added = of_cases + 2 * np.clip(correlation, -1, 1) * np.sqrt(of_coefficients * of_cases)
    return _Left(float(np.log(share)), estimates.variance.of_functions(gradient[None], added))


def _inverse_odds_ratios(
    design: Design, estimates: Estimates, unexposed: Change, block: Block
) -> tuple[Floats, Matrix]:
    """Each row's odds when unexposed over its odds as observed, and its columns when unexposed."""
    changed, x = changed_matrix(block, unexposed)
    if x is None or not is_estimable(design, block, changed):
        return np.full(changed.size, np.nan), block.x
    logs = x.times(estimates.theta) - block.x.times(estimates.theta)
    if changed.offset is not None and block.frame.offset is not None:
        logs += changed.offset - block.frame.offset
    if estimates.separation is not None:
        logs += estimates.separation.limits((x.dense() - block.x.dense()).T)
    return np.exp(logs), x


def _covariance_with_total(model: Fit, values: Floats) -> Floats:
    """Of θ with the cases' total of `values`.

    In a logistic likelihood, conditional or not, that is how far θ falls when they are added to the offset.
    """
    frame, step = model.rows.frame, _NUDGE / max(np.abs(values).max(), 1)
    offset = step * values if frame.offset is None else frame.offset + step * values
    return -movement(model.solution, solved_on(model.solution, replace(frame, offset=offset))) / step
