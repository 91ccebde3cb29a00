"""Tests of each term given the others, as the car package's Anova (Fox and Weisberg, 2019)."""

from collections.abc import Mapping
from math import inf

import numpy as np
from scipy import linalg

from rglm.arrays import Floats
from rglm.engine.optimise.likelihood import Likelihood
from rglm.errors import RglmError, require_choice
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.fit.supply import Lacks
from rglm.inference.comparison.anova import method_line
from rglm.inference.comparison.anova_table import AnovaTable, anova_table, bartlett_note, wald_columns
from rglm.inference.comparison.drop_add import omitting
from rglm.inference.comparison.scope import Term, labelled
from rglm.inference.overdispersion import warn_of_overdispersion
from rglm.variance.estimates import Estimates
from rglm.variance.variance import Test

_TYPES: Mapping[int | str, str] = {2: "II", 3: "III", "2": "II", "3": "III", "II": "II", "III": "III"}


def Anova(model: Fit, type: int | str = 2, test_statistic: str = "LR") -> AnovaTable:
    """A test of each term that does not depend on the order of the terms.

    Parameters
    ----------
    type
        2 tests a term after all the others, except the interactions that contain it. 3 tests it after
        those too, and so depends on the contrasts: with the default ones, a main effect is tested at the
        reference level of whatever it interacts with.
    test_statistic
        "LR", "Wald", or "F", which estimates the dispersion from the Pearson residuals. A model with
        robust errors, or without a likelihood, always gets Wald tests.

    Examples
    --------
    >>> Anova(glm("low ~ factor(race) + smoke * ui", binomial, load_data("birthwt")))
    Analysis of Deviance Table (Type II tests)
    <BLANKLINE>
    Response: low = 1
                 LR Chisq Df Pr(>Chisq)
    factor(race) ...
    """
    terms = labelled(require_fit(model, "Anova").design.formula)
    if isinstance(type, Fit):
        raise RglmError("Anova() tests the terms of one model. To compare models, use anova().")
    require_choice("type", type, _TYPES)
    require_choice("test_statistic", test_statistic, ("LR", "Wald", "F"))
    kind, likelihood, outcome = _TYPES[type], model.likelihood, model.rows.outcome
    statistic = "Wald" if likelihood is None else test_statistic
    if statistic != "F":  # Its F test estimates the dispersion.
        warn_of_overdispersion(model)
    if likelihood is None:
        method = method_line(model, "Wald")
    else:
        method = "" if statistic == "Wald" else method_line(model, None)
    heading = (
        f"Analysis of Deviance Table (Type {kind} tests)\n{method}\nResponse: {outcome.event or outcome.name}"
    )
    # Each test is between the model without a term's relatives, and that without the term as well.
    relatives = [frozenset(other for other in terms if kind == "II" and term < other) for term in terms]
    pairs = [(others, others | {term}) for term, others in zip(terms, relatives, strict=True)]
    constraints = {omitted: omitting(model, omitted) for pair in pairs for omitted in pair}
    labels = list(terms.values())
    if likelihood is None or statistic == "Wald":
        estimates = model.estimates
        tests = [_wald(estimates, constraints[given], constraints[both]) for given, both in pairs]
        if kind == "III" and "(Intercept)" in estimates.names:
            labels.insert(0, "(Intercept)")
            tests.insert(0, estimates.wald_test(estimates.parameters.omitting(np.arange(1))))
        return anova_table(heading, labels, _wald_columns(model, tests))

    dfs = [len(constraints[both]) - len(constraints[given]) for given, both in pairs]
    rises = _rises(model, likelihood, constraints)
    falls = [
        max(rises[both] - rises[given], 0) if df else np.nan
        for (given, both), df in zip(pairs, dfs, strict=True)
    ]
    if statistic == "F":
        heading += "\nError estimate based on Pearson residuals\n"
        return anova_table(heading, [*labels, "Residuals"], _f_columns(model, falls, dfs, kind))
    scaled = likelihood.scaled(falls).tolist()
    inflations = [
        model.estimates.variance.inflation(constraints[both], constraints[given]) for given, both in pairs
    ]
    p_values = [Test("", *row).p_value for row in zip(np.divide(scaled, inflations), dfs, strict=True)]
    return anova_table(
        heading + bartlett_note(inflations), labels, {"LR Chisq": scaled, "Df": dfs, "Pr(>Chisq)": p_values}
    )


def _rises(
    model: Fit, likelihood: Likelihood, constraints: Mapping[frozenset[Term], Floats]
) -> dict[frozenset[Term], float]:
    found = model.rows.source.each(likelihood.under, list(constraints.values()), "Testing")
    return {omitted: submodel.rise for omitted, submodel in zip(constraints, found, strict=True)}


def _wald(estimates: Estimates, given: Floats, both: Floats) -> Test:
    """The test of the part of `both` whose estimate is uncorrelated with that of `given`."""
    whole, df = estimates.wald_test(both), len(both) - len(given)
    if not len(given):
        return whole
    if not df or np.isnan(whole.statistic):
        return Test(whole.name, np.nan, df, whole.denominator_df)
    covariance = estimates.covariance
    given, both = (rows / np.sqrt((rows @ covariance * rows).sum(axis=1))[:, None] for rows in (given, both))
    uncorrelated = linalg.svd(given @ covariance @ both.T)[2][len(given) :]
    return estimates.wald_test(uncorrelated @ both)


def _wald_columns(model: Fit, tests: list[Test]) -> dict[str, list[float]]:
    if model.is_profiled:
        # car refers these to chi-squared even where the dispersion is estimated.
        values = [test.statistic * (test.df if test.denominator_df < inf else 1) for test in tests]
        tests = [Test(test.name, value, test.df) for test, value in zip(tests, values, strict=True)]
    return {name.replace("Chi)", "Chisq)"): values for name, values in wald_columns(tests).items()}


def _f_columns(model: Fit, falls: list[float], dfs: list[int], kind: str) -> dict[str, list[float]]:
    if isinstance(rows := model.fitted_rows, Lacks):
        raise RglmError('This model has no residuals for an F test. Use test_statistic="LR".')
    pearson, df_residual = model.rows.total(rows.pearson_total), model.df_residual
    if not df_residual:
        raise RglmError(
            'The model has no residual degrees of freedom for an F test. Use test_statistic="LR".'
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.divide(falls, dfs) / (pearson / df_residual)
    p_values = [Test("F", value, df, df_residual).p_value for value, df in zip(values, dfs, strict=True)]
    return {
        "Sum Sq": [*falls, pearson],
        "Df": [*dfs, df_residual],
        "F value" if kind == "II" else "F values": [*values, np.nan],
        "Pr(>F)": [*p_values, np.nan],
    }
