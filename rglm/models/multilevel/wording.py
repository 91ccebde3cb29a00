"""What a multilevel fit says of itself: the end of its summary, and its warnings."""

import textwrap
from collections.abc import Iterator

import numpy as np

from rglm.console import aligned, format_numbers
from rglm.errors import listing
from rglm.fit.cluster_effects import Spread, correlations
from rglm.models.multilevel.cluster_effects import FittedEffects
from rglm.models.multilevel.likelihood.bias import step_to_exact
from rglm.variance.estimates import Estimates

# A bias of this many standard errors makes a 95% interval miss in 8% of studies.
_HARMFUL_BIAS = 0.5
_WIDTH = 80


def spread_lines(spreads: list[Spread]) -> list[str]:
    """lme4's table of random effects."""
    variances = np.concatenate([spread.covariance.diagonal() for spread in spreads])
    groups: list[str] = []
    names: list[str] = []
    related: list[str] = []
    for level, _, columns, covariance in spreads:
        groups += [level, *[""] * (len(columns) - 1)]
        names += columns
        related += [" ".join(f"{r:5.2f}" for r in row[:k]) for k, row in enumerate(correlations(covariance))]
    table = [
        ["Groups", *groups],
        ["Name", *names],
        ["Variance", *format_numbers(variances, 4)],
        ["Std.Dev.", *format_numbers(np.sqrt(variances), 4)],
        [" Corr" if any(related) else "", *related],
    ]
    return ["Random effects:", *(f" {line}" for line in aligned(table, left=range(len(table))))]


def df_lines(estimates: Estimates, allowance: str) -> list[str]:
    """The degrees of freedom of the coefficients, where they are few enough to matter."""
    contrasts = estimates.of_coefficients()
    by_df: dict[float, list[str]] = {}
    for name, df, error in zip(estimates.names, contrasts.df, contrasts.std_error, strict=True):
        if np.isfinite(error) and df < 100:
            by_df.setdefault(round(df, int(df < 10)), []).append(name)
    parts = [f"{df:g} for {listing(names)}" for df, names in sorted(by_df.items())]
    if not parts:
        return []
    rest = "; over 100 for the rest" if (contrasts.df[np.isfinite(contrasts.std_error)] >= 100).any() else ""
    lines = f"Degrees of freedom of t: {'; '.join(parts)}{rest}", allowance
    return [part for line in lines for part in textwrap.wrap(line, _WIDTH, subsequent_indent="  ")]


def boundary_remarks(effects: FittedEffects) -> Iterator[str]:
    likelihood = effects.likelihood
    for term, (level, _, columns, covariance) in zip(effects.in_order, effects.spreads, strict=True):
        if likelihood.parameters[likelihood.effects.terms[term].diagonal].all():
            continue
        if covariance.any():
            yield (
                f"The random effects of {listing(columns)} in {level} are estimated as perfectly correlated, "
                "or one as not varying: the data do not tell them apart. This is the maximum, and the "
                "estimates stand. A model with fewer random slopes may fit as well; anova() compares them."
            )
        else:
            yield (
                f"The variance of {listing(columns)} between the clusters of {level} is estimated as zero: "
                "they differ no more than chance would make them. The other estimates stand, and confint() "
                "shows how large the standard deviation could be."
            )


def bias_remarks(effects: FittedEffects, estimates: Estimates) -> Iterator[str]:
    """For a fit by Laplace's approximation."""
    likelihood, contrasts = effects.likelihood, estimates.of_coefficients()
    step, places = step_to_exact(likelihood), np.arange(likelihood.integral.fixed.width, len(estimates.theta))
    with np.errstate(invalid="ignore", divide="ignore"):
        biases = np.nan_to_num(np.abs(contrasts.working @ step) / contrasts.std_error)
        of_spreads = np.abs(step[places]) / np.sqrt(estimates.covariance[places, places])
    moved = [(estimates.names[k], biases[k]) for k in np.argsort(-biases)[:3]]
    moved.append(("a standard deviation", of_spreads.max()))
    if harmed := [f"{name} by {bias:.1f}" for name, bias in moved if bias > _HARMFUL_BIAS]:
        level = effects.spreads[0].level
        yield (
            f"The clusters of {level} are too small for Laplace's approximation, which this model needs. "
            f"In standard errors, the exact integral would move {listing(harmed)}, roughly. A model with "
            f"only (1 | {level}) is integrated exactly; geeglm() gives ratios for the population."
        )
