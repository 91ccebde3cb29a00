"""One test of a model's coefficients by its best method, and the line that reports it."""

from dataclasses import replace
from math import inf

import numpy as np

from rglm.arrays import Floats
from rglm.console import format_number, p_value_clause
from rglm.fit.fit import Fit
from rglm.inference.intervals.contrasts import Method, joint_tests
from rglm.variance.variance import Test


def default_method(model: Fit) -> Method:
    return "profile" if model.is_profiled else "wald"


def constraint_test(model: Fit, constraints: Floats, method: Method) -> Test:
    """As `anova` would test it: by F where the dispersion is estimated."""
    if not len(constraints):
        return Test("No", np.nan, 0)
    test = joint_tests(model, [constraints], method)[0]
    if method == "wald" or model.likelihood is None:
        return test if model.estimates.variance.is_model_based else replace(test, name=f"Robust {test.name}")
    if test.denominator_df < inf:
        return test
    return Test.of_chi_squared(test.name, test.statistic, test.df, model.likelihood.df)


def described(test: Test) -> str:
    if not test.df:
        return "Not testable in this model"
    name, df = (
        ("F", f"{test.numerator_df or test.df:.4g} and {test.denominator_df:.4g}")
        if test.denominator_df < inf
        else ("Chisq", test.df)
    )
    return (
        f"{test.name} test: {name} = {format_number(test.statistic, 5)}, df = {df}, "
        f"{p_value_clause(test.p_value)}"
    )
