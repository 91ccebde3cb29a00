"""The models that differ from a fit by one term, on its rows, and R's columns for comparing them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from rglm.arrays import Floats
from rglm.errors import listing
from rglm.fit.fit import Fit
from rglm.formula.terms import Terms
from rglm.inference.comparison.anova_table import wald_columns
from rglm.inference.comparison.nesting import nest
from rglm.inference.comparison.scope import Term, with_added
from rglm.variance.variance import Test


@dataclass(frozen=True)
class Neighbour:
    """`gained` counts its parameters less the fit's, and `rise` is its deviance less the fit's.

    `score` is Rao's unscaled statistic and `wald` the Wald test, if they were asked for. `inflation` is
    Bartlett's factor for a likelihood-ratio test.
    """

    gained: int
    rise: float = np.nan
    score: float = np.nan
    wald: Test | None = None
    inflation: float = 1.0


def omitting(model: Fit, terms: Collection[Term]) -> Floats:
    """The constraints on θ that take these terms' columns out."""
    columns = [c for term in model.design.terms if frozenset(term.variables) in terms for c in term.columns]
    return model.estimates.parameters.omitting(columns)


def deletions(model: Fit, terms: Iterable[Term], test: str | None) -> list[Neighbour]:
    hypotheses, likelihood = [omitting(model, [term]) for term in terms], model.likelihood
    if likelihood is None or test == "Wald":
        return [Neighbour(-len(held), wald=model.estimates.wald_test(held)) for held in hypotheses]

    def neighbour(held: Floats) -> Neighbour:
        found = likelihood.under(held)
        if test == "LRT":
            return Neighbour(-len(held), found.rise, inflation=model.estimates.variance.inflation(held))
        return Neighbour(
            -len(held), found.rise, likelihood.score_statistic(found) if test == "Rao" else np.nan
        )

    return model.rows.source.each(neighbour, hypotheses, "Dropping terms")


def additions(
    model: Fit, terms: Iterable[Term], upper: Terms, test: str | None, data: object, parent: Fit
) -> list[Neighbour]:
    """Refits of `parent`, a model of the same rows, in which the new variables must be complete."""
    # As in R, nuisance parameters keep the model's values, so that the deviances are on its scale.
    kind = None if model.pooled else model.solution.holding_nuisance

    def neighbour(term: Term) -> Neighbour:
        larger = parent.refit(with_added(model.design.formula, [term], upper), data=data, kind=kind)
        gained = larger.estimates.parameters.size - model.estimates.parameters.size
        likelihood = larger.likelihood
        if likelihood is None or test == "Wald":
            return Neighbour(gained, wald=larger.estimates.wald_test(_back_to(model, larger)))
        if not likelihood.penalised and test != "Rao":
            rise = larger.solution.deviance - model.solution.deviance
            if test != "LRT" or (variance := larger.estimates.variance).shared_df:
                return Neighbour(gained, rise)
            return Neighbour(gained, rise, inflation=variance.inflation(_back_to(model, larger)))
        # A penalty depends on the columns, so the smaller model is fitted again under the larger's.
        found = likelihood.under(_back_to(model, larger))
        return Neighbour(gained, -found.rise, likelihood.score_statistic(found) if test == "Rao" else np.nan)

    return model.rows.source.each(neighbour, list(terms), "Adding terms")


def _back_to(smaller: Fit, larger: Fit) -> Floats:
    """The constraints on the larger model's θ that give the smaller."""
    names = larger.design.names
    if set(smaller.design.names) <= set(names):
        return larger.estimates.parameters.omitting(np.flatnonzero(~np.isin(names, smaller.design.names)))
    # The new term has changed how the others are coded, as `a` does for `a:b`.
    return nest(smaller, larger, (1, 2)).constraints()


def missing_from(model: Fit, terms: Collection[Term], upper: Terms, data: object) -> dict[str, int]:
    """How many of the model's rows lack each column that these terms need."""
    frame, variables = model.frame, {label for term in terms for label in term}
    if variables <= model.design.formula.variables.keys():
        return {}
    # Main effects are enough to find the rows, however many columns the interactions would have.
    effects = with_added(model.design.formula, [frozenset([label]) for label in variables], upper)
    before, after = frame.exclusions.missing, frame.derive(effects, data=data).exclusions.missing
    return {name: count - before.get(name, 0) for name, count in after.items() if count > before.get(name, 0)}


def missing_values(missing: Mapping[str, int]) -> str:
    return (
        listing([f"{name} is missing in {count:,}" for name, count in missing.items()])
        + " of the model's rows"
    )


def criterion(model: Fit, k: float) -> float:
    """R's extractAIC, which charges 2 for a dispersion whatever `k` is, and nothing for a nuisance."""
    solution = model.solution
    dispersions = solution.parameter_count - solution.parameters.size - len(solution.nuisance)
    return -2 * solution.log_likelihood + k * solution.parameters.size + 2 * dispersions


@np.errstate(divide="ignore", invalid="ignore")  # A perfect fit has no deviance to divide by.
def comparison(model: Fit, neighbours: list[Neighbour], test: str | None, k: float) -> dict[str, Any]:
    """The columns of drop1 and add1. The first row is the fit's own."""
    likelihood = model.likelihood
    if likelihood is None or test == "Wald":
        return dict(wald_columns([None, *(neighbour.wald for neighbour in neighbours)]))
    gained = np.array([neighbour.gained for neighbour in neighbours], dtype=int)
    rises = np.array([neighbour.rise for neighbour in neighbours])
    scaled = model.solution.log_likelihood_falls(rises)
    dfs, deviance = np.abs(gained), model.solution.deviance
    columns: dict[str, Any] = {"Df": np.r_[np.nan, dfs]}
    if not likelihood.penalised:
        columns["Deviance"] = deviance + np.r_[0, rises]
        if not np.isnan(aic := criterion(model, k)):
            columns["AIC"] = aic + np.r_[0, scaled + k * gained]
    if test is None:
        return columns
    known = likelihood.df == inf
    denominators = np.full(len(dfs), inf)
    if test == "F":
        # The mean deviance of the larger model of each pair is the denominator.
        denominators = model.df_residual - np.maximum(gained, 0)
        mean_deviance = (deviance + np.minimum(rises, 0)) / denominators
        name, values = "F value", np.where(dfs > 0, np.abs(rises) / dfs / mean_deviance, np.nan)
    elif test == "Rao":
        name = "Rao score" if known else "scaled Rao sc."
        values = likelihood.scaled([n.score if n.gained else 0 for n in neighbours])
    else:
        name, values = "LRT" if known else "scaled dev.", np.maximum(-np.sign(gained) * scaled, 0)
    referred = values / [neighbour.inflation for neighbour in neighbours]
    p_values = [Test(name, *row).p_value for row in zip(referred, dfs, denominators, strict=True)]
    return columns | {name: [np.nan, *values], "Pr(>F)" if test == "F" else "Pr(>Chi)": [np.nan, *p_values]}
