"""Interaction on the additive scale: RERI, the attributable proportion and the synergy index."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Floats
from rglm.effects.variables import Variable, find_variable, repeated_row
from rglm.errors import RglmError, listing, warn
from rglm.fit.fit import Fit
from rglm.fit.kind import Scale
from rglm.fit.require import require_fit
from rglm.inference.intervals.contrasts import critical_values, two_sided_p
from rglm.inference.intervals.effect_table import effect_table, exponentiated, wald_table
from rglm.variance.estimates import Contrasts, delta_method

_RESTS_ON = {
    Scale.ODDS_RATIO: "odds ratios, which stand for risk ratios only where the outcome is rare",
    Scale.RISK_RATIO: "risk ratios",
    Scale.RATE_RATIO: "rate ratios",
    Scale.MEAN_RATIO: "ratios of means",
}
# 1 − AP is skewed like a ratio. Past this relative error, a symmetric 95% interval misses in over 7.5%.
_MOST_RELATIVE_ERROR = 0.4
# A limit this many standard errors away has a P value of next to nothing.
_FURTHEST = 40.0


def reri(model: Fit, a: str, b: str, *, level: float = 0.95) -> pd.DataFrame:
    """Interaction on the additive scale between two exposures with two levels each.

    With ratios R10, R01 and R11 against those with neither exposure, RERI is R11 − R10 − R01 + 1, AP is
    RERI / R11, and S is (R11 − 1) / (R10 + R01 − 2). Without such interaction they are 0, 0 and 1. They
    presume that both exposures are harmful, and a warning says how to recode one that is not.

    Parameters
    ----------
    model
        A fit with the logit or log link that has the product of the exposures, as in `y ~ a * b`.
    a, b
        The exposures. The second level of each is the exposed one.
    level
        The confidence level.

    Returns
    -------
    DataFrame
        `estimate`, `conf_low`, `conf_high` and `p_value`, by the delta method; for S, on the log scale.
        Where AP is too uncertain for that, its limits are its extremes over the ratios' confidence region.

    Examples
    --------
    >>> m = glm("y ~ smoking * hyperlipidemia + hypertension", binomial, load_data("ihd"))
    >>> reri(m, "smoking", "hyperlipidemia").round(2)
          estimate  conf_low  conf_high  p_value
    RERI     -0.03     -3.94       3.88     0.99
    AP       -0.01     -0.66       0.65     0.99
    S         0.99      0.45       2.18     0.99
    """
    scale = require_fit(model, "reri").solution.scale
    if scale is None or not scale.is_ratio:
        hint = " Its product term measures additive interaction already." if scale else ""
        raise RglmError(
            f"reri() needs ratios, from a logit or log link, and this model has the "
            f"{model.kind.link} link.{hint}"
        )
    if model.estimates.parameters.equations[1:]:
        raise RglmError(
            "reri() needs one ratio for each exposure, and this model has one for each category. Fit a "
            "binomial glm() to the rows of one category and of the reference."
        )
    first, second = find_variable(model, a), find_variable(model, b)
    _check_product(first, second)
    for exposure, other in ((first, second), (second, first)):
        if exposure.is_matched_on(model):
            raise RglmError(
                f"{exposure.name} is constant within the matched sets, so it has no odds ratio of its own, "
                f"which RERI needs. odds_ratios() shows how it modifies the odds ratio of {other.name}."
            )
    (a0, a1), (b0, b1) = _two_levels(model, first), _two_levels(model, second)
    cells = [(a0, b0), (a1, b0), (a0, b1), (a1, b1)]
    frame = first.set(repeated_row(model, 4), [cell[0] for cell in cells])
    rows = model.design.dense(second.set(frame, [cell[1] for cell in cells]))
    logs = model.estimates.of_contrasts(rows[1:] - rows[0])
    names = [f"{first.name} = {_text(x)} and {second.name} = {_text(y)}" for x, y in cells]
    if not np.isfinite(logs.estimate).all():
        lacking = [
            name for name, value in zip(names[1:], logs.estimate, strict=True) if not np.isfinite(value)
        ]
        raise RglmError(
            f"There is no finite ratio for {'; '.join(lacking)} against {names[0]}: one of these groups is "
            "empty, has only one outcome, or is marked out by another variable of the model. Merge groups, "
            'drop that variable or, for a logistic model with one outcome in a group, use method="firth".'
        )
    ratios = np.exp(logs.estimate)
    if ratios[:2].min() < 1:
        _warn_of_protection([first, second], ratios, names)

    values, derivatives = _additive_measures(ratios)
    contrasts = delta_method(model.estimates.variance, values, derivatives @ logs.working)
    table = wald_table(model, contrasts, level, ["RERI", "AP", "S"]).drop(columns="std_error")
    table = pd.concat([table[:2], exponentiated(table[2:])])
    if np.isnan(values[2]) and (excess := ratios[0] + ratios[1] - 2):
        table.loc["S", "estimate"] = (ratios[2] - 1) / excess
    is_skewed = contrasts.std_error[1] > _MOST_RELATIVE_ERROR * abs(1 - values[1])
    if is_skewed:
        table.loc["AP", ["conf_low", "conf_high", "p_value"]] = _skewed_proportion(
            logs, level, contrasts.df[1]
        )
    method = "delta method; for AP, from the ratios' joint region" if is_skewed else "delta method"
    heading = [
        f"Additive interaction, with {100 * level:g}% intervals ({method}).",
        f"It rests on {_RESTS_ON[scale]}.",
        f"Against {names[0]}:",
        *(f"  {ratio:.3g} for {name}" for ratio, name in zip(ratios, names[1:], strict=True)),
    ]
    if np.isnan(values[2]):
        heading.append("S is not positive, so it has no interval.")
    return effect_table(model, table, "\n".join(heading))


def _additive_measures(ratios: Floats) -> tuple[Floats, Floats]:
    """RERI, AP and log S, and their derivatives in the logarithms of the ratios."""
    r10, r01, r11 = ratios
    excess, apart = r11 - r10 - r01 + 1, r10 + r01 - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        values = [excess, excess / r11, np.log((r11 - 1) / apart)]
        derivatives = [
            [-r10, -r01, r11],
            [-r10 / r11, -r01 / r11, (r10 + r01 - 1) / r11],
            [-r10 / apart, -r01 / apart, r11 / (r11 - 1)],
        ]
    return np.array(values), np.array(derivatives)


def _skewed_proportion(logs: Contrasts, level: float, df: float) -> tuple[float, float, float]:
    """AP's least and most over the confidence ellipsoid of the three log ratios, and the matching P value.

    The logarithms are far nearer to normal than AP is.
    """
    from scipy.optimize import brentq

    sizes, axes = np.linalg.eigh(logs.working @ logs.variance.covariance @ logs.working.T)
    steps = axes * np.sqrt(sizes.clip(0)) @ _sphere()

    def limit(deviate: float) -> float:
        """The upper limit at this many standard errors, or the lower if they are negative."""
        log10, log01, log11 = logs.estimate[:, None] + abs(deviate) * steps
        over_both = np.exp((np.array([log10, log01, 0 * log11]) - log11).clip(max=300))
        proportions = 1 - over_both[0] - over_both[1] + over_both[2]
        return float(proportions.max() if deviate > 0 else proportions.min())

    furthest = -np.sign(limit(0)) * _FURTHEST
    to_null = brentq(limit, 0, furthest) if limit(furthest) * limit(0) < 0 else furthest
    critical = float(critical_values(level, df))
    return limit(-critical), limit(critical), float(two_sided_p(np.asarray(to_null), df))


def _sphere(count: int = 8192) -> Floats:
    """Unit vectors, evenly spread by turns of the golden angle."""
    heights, angles = (2 * np.arange(count) + 1) / count - 1, np.pi * (3 - np.sqrt(5)) * np.arange(count)
    radii = np.sqrt(1 - heights**2)
    return np.array([radii * np.cos(angles), radii * np.sin(angles), heights])


def _check_product(first: Variable, second: Variable) -> None:
    if first.columns & second.columns:
        raise RglmError(f"reri() needs two different exposures, not {first.name} and {second.name}.")
    if not first.modifiers & second.columns:
        raise RglmError(
            f"The model has no interaction of {first.name} and {second.name}, so their joint effect is "
            f"assumed rather than estimated. Refit it with {first.labels[0]} * {second.labels[0]}."
        )
    if others := (first.modifiers | second.modifiers) - first.columns - second.columns:
        raise RglmError(
            f"The effects of {first.name} and {second.name} depend on {listing(sorted(others))} in this "
            "model, so there is no single RERI. Refit without that interaction, or in each subset."
        )


def _two_levels(model: Fit, variable: Variable) -> Sequence[Any]:
    levels = variable.levels(model)
    if levels is None or len(levels) != 2:
        found = "many values" if levels is None else listing([*map(_text, levels)])
        raise RglmError(
            f"reri() needs exposures with two levels, and {variable.name} has {found}. Keep two with subset, "
            f"or split it in the formula, as in I({variable.name} >= ...) or I({variable.name} == ...)."
        )
    return levels


def _text(level: str | float) -> str:
    return level if isinstance(level, str) else f"{level:g}"


def _warn_of_protection(exposures: list[Variable], ratios: Floats, names: list[str]) -> None:
    """The remedy is that of Knol and others (2011): make the group at lowest risk the reference."""
    protective = [
        f"{exposure.name} ({ratio:.2f})"
        for exposure, ratio in zip(exposures, ratios, strict=False)
        if ratio < 1
    ]
    lowest = 1 + int(ratios.argmin())
    reversed_ = [exposure.name for bit, exposure in zip((1, 2), exposures, strict=True) if lowest & bit]
    warn(
        f"On its own, {listing(protective)} {'is' if len(protective) == 1 else 'are each'} protective, and "
        f"RERI, AP and S mislead unless both exposures raise the risk. Recode {listing(reversed_)}, by 1 - x "
        f"or relevel(), so that the reference is the group at lowest risk: {names[lowest]}."
    )
