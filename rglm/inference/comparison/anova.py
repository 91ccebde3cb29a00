"""Analysis of deviance: a model's terms in order, or a sequence of nested models."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import numpy as np

from rglm.engine.optimise.likelihood import Likelihood
from rglm.errors import RglmError, require_choice, warn
from rglm.fit.alike import check_kind
from rglm.fit.cluster_effects import AddedEffects
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.inference.accessors import with_dispersion
from rglm.inference.comparison.anova_table import AnovaTable, anova_table, bartlett_note, wald_columns
from rglm.inference.comparison.nesting import Nested, added_effects, check_complete, nest
from rglm.inference.overdispersion import warn_of_overdispersion
from rglm.variance.variance import Test
from rglm.variance.wording import describe_errors

_TESTS = ("Chisq", "LRT", "F", "Rao", "Wald")


def anova(*models: Fit, test: str | bool | None = None, dispersion: float | None = None) -> AnovaTable:
    """Tests of one model's terms, added in order, or of each of several nested models against the last.

    Parameters
    ----------
    test
        "Chisq" or "LRT" (likelihood ratio), "F", "Rao" (score), "Wald", or False for none. The default is
        "F" where the dispersion is estimated and "Chisq" elsewhere. A model with robust errors, or without
        a likelihood, always gets Wald tests.
    dispersion
        A dispersion to take as known, in place of the model's.

    Examples
    --------
    >>> df = load_data("ihd")
    >>> m0 = glm("y ~ smoking", binomial, df)
    >>> anova(m0, glm("y ~ smoking + hyperlipidemia", binomial, df))
    Analysis of Deviance Table
    <BLANKLINE>
    Model 1: y ~ smoking
    Model 2: y ~ smoking + hyperlipidemia
      Resid. Df Resid. Dev Df Deviance  Pr(>Chi)
    1       427     537.88
    2       426     515.94  1   21.946 2.804e-06 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    if not models:
        raise RglmError("anova() needs at least one fitted model.")
    models = tuple(with_dispersion(require_fit(model, "anova"), dispersion) for model in models)
    largest = max(models, key=lambda model: model.estimates.parameters.size)
    chosen = choose_test(largest, test)
    if chosen:
        warn_of_overdispersion(largest)
    return _of_terms(largest, chosen) if len(models) == 1 else _of_models(models, largest, chosen)


def choose_test(model: Fit, test: str | bool | None) -> str | None:
    """The test to run: "LRT", "F", "Rao", "Wald" or None."""
    if isinstance(test, str):  # R completes a name, and its textbooks write test = "Chi".
        test = next((name for name in _TESTS if test and name.startswith(test)), test)
    require_choice("test", test, (None, *_TESTS, False))
    if model.likelihood is None:
        return "Wald"
    known_dispersion = model.likelihood.df == np.inf
    if test is None:
        return "LRT" if known_dispersion else "F"
    if test == "F" and known_dispersion:
        distribution = model.kind.distribution
        warn(f'An F test assumes an estimated dispersion, which {distribution} has not. Use test="LRT".')
    if not isinstance(test, str):
        return None
    return "LRT" if test == "Chisq" else test


def method_line(model: Fit, test: str | None, *, holds_nuisance: bool = True) -> str:
    """How the tests were made, where that is not the usual way."""
    if test == "Wald":
        errors = describe_errors(model.estimates.variance)
        return f"Wald tests with {errors}\n" if errors else "Wald tests\n"
    if holds_nuisance and (nuisance := model.solution.nuisance):
        return "".join(f"With {name} held at {value:.5g}\n" for name, value in nuisance.items())
    return "Penalised likelihood (Firth)\n" if model.likelihood and model.likelihood.penalised else ""


def _of_terms(model: Fit, test: str | None) -> AnovaTable:
    design, parameters, likelihood = model.design, model.estimates.parameters, model.likelihood
    labels = [term.label for term in design.terms]
    # As in R, the heading shows a negative binomial's theta. Each imputation has its own.
    kind = model.kind if model.pooled else model.solution.holding_nuisance
    heading = (
        f"Analysis of Deviance Table\n\nModel: {kind.distribution}, link: {kind.link}\n\n"
        f"Response: {model.rows.outcome.event or model.rows.outcome.name}\n\n"
        f"Terms added sequentially (first to last)\n{method_line(model, test)}"
    )
    if likelihood is None or test == "Wald":
        terms = design.formula
        fits = [model.refit(terms.with_terms(terms.terms[:count])) for count in range(1, len(labels))]
        if labels:
            fits.append(model)
        tests = [
            fit.estimates.wald_test(fit.estimates.parameters.omitting(fit.design.terms[-1].columns))
            for fit in fits
        ]
        return anova_table(heading, ["NULL", *labels], wald_columns([None, *tests]))

    width = len(design.names)
    starts = [term.columns.start for term in design.terms] + [width]
    hypotheses = [parameters.omitting(range(start, width)) for start in starts]
    found = model.rows.source.each(likelihood.under, hypotheses, "Fitting sub-models")
    dfs: list[float] = [model.df_residual + len(constraints) for constraints in hypotheses]
    rises = np.array([submodel.rise for submodel in found])
    scores = [
        likelihood.score_statistic(submodel, within)
        for submodel, within in zip(found, hypotheses[1:] if test == "Rao" else [], strict=False)
    ]
    inflations = [
        model.estimates.variance.inflation(*pair) if test == "LRT" else 1 for pair in pairwise(hypotheses)
    ]
    steps = _steps(dfs, list(rises), likelihood, test, scores, inflations)
    residual = {"Resid. Df": dfs}
    if not likelihood.penalised:  # A penalised rise is no difference of two deviances.
        residual["Resid. Dev"] = list(model.solution.deviance + rises)
    return anova_table(
        heading + bartlett_note(inflations),
        ["NULL", *labels],
        {name: steps[name] for name in ("Df", "Deviance")} | residual | steps,
    )


def _of_models(models: Sequence[Fit], largest: Fit, test: str | None) -> AnovaTable:
    check_complete(models)
    pairs: list[tuple[Fit, Nested]] = []
    added: list[AddedEffects] = []
    for (i, first), (j, second) in pairwise(enumerate(models, 1)):
        if first.estimates.parameters.size > second.estimates.parameters.size:
            (i, first), (j, second) = (j, second), (i, first)
        check_kind(first, second, f"Models {min(i, j)} and {max(i, j)}")
        pairs.append((second, nest(first, second, (i, j))))
        added.append(added_effects(first, second, (i, j)))
    if any(larger.likelihood is None for larger, _ in pairs):
        test = "Wald"
    if test in ("Wald", "Rao", "F") and any(each.parameters for each in added):
        raise RglmError(
            "Models with different random effects are compared only by the likelihood ratio of single fits. "
            "Leave out test=, and of pooled fits compare their imputations."
        )
    if test != "Wald":
        models = [_comparable(model, largest) for model in models]
    formulas = "\n".join(f"Model {k}: {model.design.formula.formula}" for k, model in enumerate(models, 1))
    heading = f"Analysis of Deviance Table\n{method_line(largest, test, holds_nuisance=False)}\n{formulas}"
    labels, likelihood = range(1, len(models) + 1), largest.likelihood
    dfs: list[float] = [model.df_residual for model in models]
    if likelihood is None or test == "Wald":
        tests = [larger.estimates.wald_test(nested.constraints()) for larger, nested in pairs]
        return anova_table(heading, labels, {"Resid. Df": dfs} | wald_columns([None, *tests]))

    solutions = [model.solution for model in models]
    columns: dict[str, list[float]] = {"Resid. Df": dfs, "Resid. Dev": [each.deviance for each in solutions]}
    deviances = columns["Resid. Dev"]
    if largest.solution.nuisance:
        # Deviances at different values of these are on different scales.
        deviances = [-2 * each.log_likelihood for each in solutions]
        columns = {name: [each.nuisance[name] for each in solutions] for name in largest.solution.nuisance}
        columns |= {"Resid. Df": dfs, "2 x log-lik.": [-value for value in deviances]}
    signs, scores = np.sign(-np.diff(dfs)), []
    if test == "Rao" or likelihood.penalised:
        # The penalty depends on the columns, so the smaller model must be fitted under the larger's.
        parents = [cast(Likelihood, larger.likelihood) for larger, _ in pairs]
        found = [
            parent.under(nested.constraints()) for parent, (_, nested) in zip(parents, pairs, strict=True)
        ]
        scores = [
            sign * parent.score_statistic(sub)
            for sign, parent, sub in zip(signs, parents, found, strict=True)
        ]
        if likelihood.penalised:
            deviances = [0, *-np.cumsum(signs * [submodel.rise for submodel in found])]
    # Finding the constraints takes a pass over the rows, which only a model with levels can repay.
    inflations = [
        1
        if test != "LRT" or each.parameters or (variance := larger.estimates.variance).shared_df
        else variance.inflation(nested.constraints())
        for (larger, nested), each in zip(pairs, added, strict=True)
    ]
    heading += bartlett_note(inflations)
    steps = _steps(dfs, deviances, likelihood, test, scores, inflations)
    for row in (row for row, each in enumerate(added, 1) if test and each.variances == 1):
        # Half the time a variance that is truly zero is estimated as zero (Stram and Lee, 1994).
        fewer = abs(int(steps["Df"][row])) - 1
        of_fewer = Test("", abs(steps["Deviance"][row]), fewer).p_value if fewer else 0
        steps["Pr(>Chi)"][row] = (steps["Pr(>Chi)"][row] + of_fewer) / 2
    if test and any(each.variances == 1 for each in added):
        heading += "\nThe P value for one more variance allows for the boundary at zero."
    return anova_table(heading, labels, columns | steps)


def _comparable(model: Fit, largest: Fit) -> Fit:
    kind = largest.solution.comparable(model.kind)
    return model if kind == model.kind else model.refit(model.design.formula.formula, kind=kind)


def _steps(
    dfs: Sequence[float],
    deviances: Sequence[float],
    likelihood: Likelihood,
    test: str | None,
    scores: list[float],
    inflations: list[float],
) -> dict[str, list[float]]:
    """The columns that compare each row with the one before."""
    gained = [int(before - after) for before, after in pairwise(dfs)]
    drops = [before - after for before, after in pairwise(deviances)]
    columns: dict[str, Sequence[float]] = {"Df": gained, "Deviance": drops}
    if test == "Rao":
        columns["Rao"] = drops = scores
    scaled = likelihood.scaled(np.maximum(np.sign(gained) * drops, 0)) / inflations
    tests = [
        Test.of_chi_squared("", value, abs(df), likelihood.df if test == "F" else np.inf)
        for df, value in zip(gained, scaled, strict=True)
    ]
    if test == "F":
        columns["F"] = [result.statistic if result.df else np.nan for result in tests]
    if test:
        columns["Pr(>F)" if test == "F" else "Pr(>Chi)"] = [result.p_value for result in tests]
    return {name: [np.nan, *values] for name, values in columns.items()}
