"""Brant's (1990) test that each odds ratio is the same at every cut of an ordinal outcome."""

from math import inf

import numpy as np
from scipy import special

from rglm.console import format_number, grid
from rglm.design.design import Design
from rglm.engine.rows.outcome import categories_of
from rglm.errors import RglmError
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.inference.comparison.anova_table import AnovaTable, anova_table
from rglm.models.ordinal.kind import Ordinal
from rglm.models.ordinal.separate_cuts import SeparateCuts
from rglm.variance.estimates import Estimates
from rglm.variance.variance import Test
from rglm.variance.wording import describe_errors


def brant(model: Fit) -> AnovaTable:
    """Test the proportional odds that `polr` assumes, for all terms and for each.

    A logistic model is fitted at each cut, and their slopes are compared by Wald's test with the model's own
    kind of errors: clustered, of a survey, or pooled. In a large study a harmless difference is significant
    too, so read the odds ratios at each cut, which are printed above the tests.

    Returns
    -------
    DataFrame
        `X2`, `df` and `probability`, in the rows "Omnibus" and each term.

    Notes
    -----
    An F test is reported as the chi-squared with the same p-value. A ratio that is infinite at a cut adds
    nothing to the statistic but keeps its degree of freedom, so the test is then cautious.

    Examples
    --------
    >>> m = polr("cut(bwt, c(0, 2500, 3500, Inf)) ~ smoke + lwt", load_data("birthwt"))
    >>> brant(m).probability.round(2)
    Omnibus    0.72
    smoke      0.49
    lwt        0.67
    Name: probability, dtype: float64
    """
    if not isinstance(require_fit(model, "brant").kind, Ordinal):
        raise RglmError(f"brant() tests a fit from polr(), not one from {model.call.function.__name__}().")
    design, outcome = model.design, model.rows.outcome
    if len(categories_of(outcome).labels) < 3:
        raise RglmError(f"{outcome.name} has two categories and so one cut, with nothing to compare it with.")
    if not design.terms:
        raise RglmError("The model has no terms, so it has no odds ratio to compare between the cuts.")
    estimates = model.refit(design.formula.formula, kind=SeparateCuts()).estimates
    columns = {"Omnibus": range(1, len(design.names)), **{term.label: term.columns for term in design.terms}}
    tests = [_test(estimates, own) for own in columns.values()]
    found = dict(zip(("X2", "df", "probability"), zip(*tests, strict=True), strict=True))
    return anova_table(_heading(design, estimates), list(columns), found)


def _test(estimates: Estimates, columns: range) -> tuple[float, int, float]:
    """A slope that is infinite at a cut adds nothing to the statistic, but as in R it keeps its df."""
    every, parameters = estimates.of_coefficients(), estimates.parameters
    differences, df = [], 0
    for column in columns:
        places = parameters.places([column])
        df += max(int(every.estimable[places].sum()) - 1, 0)
        differences.append(np.diff(every.working[places[np.isfinite(every.std_error[places])]], axis=0))
    test = estimates.wald_test(np.concatenate(differences))
    # An F test is reported as the chi-squared with the same P value.
    statistic = test.statistic if test.denominator_df == inf else special.chdtri(test.df, test.p_value)
    return float(statistic), int(df), Test("Wald", float(statistic), df).p_value


def _heading(design: Design, estimates: Estimates) -> str:
    cuts = estimates.parameters.equations
    with np.errstate(over="ignore"):
        ratios = np.exp(estimates.coefficients).reshape(len(cuts), -1)[:, 1:]
    by_cut = {cut: [format_number(ratio, 3) for ratio in own] for cut, own in zip(cuts, ratios, strict=True)}
    errors = describe_errors(estimates.variance)
    lines = ["Odds ratios of lying above each cut:", grid(design.names[1:], by_cut)]
    if estimates.separation is not None:
        lines.append("A ratio without a finite estimate adds nothing to the tests, which are then cautious.")
    basis = f", with {errors}" if errors else ""
    return "\n".join([*lines, "", f"Brant's test that they are equal{basis}:"])
