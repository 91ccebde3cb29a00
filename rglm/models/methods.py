"""Every function whose first argument is a model is also its method."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from rglm.design.design import Design
from rglm.diagnostics.classifier.classification import classification
from rglm.diagnostics.collinearity import vif
from rglm.diagnostics.influence import cooks_distance, dfbeta, dfbetas, hatvalues, rstandard, rstudent
from rglm.diagnostics.residuals import residuals
from rglm.effects.additive_interaction import reri
from rglm.effects.standardised.standardize import standardize
from rglm.effects.trend import trend_test
from rglm.errors import FieldError, RglmError
from rglm.fit.update import update
from rglm.inference.accessors import AIC, BIC, coef, deviance, logLik, nobs, vcov
from rglm.inference.comparison.anova import anova
from rglm.inference.comparison.partial_tests import Anova
from rglm.inference.comparison.selection import add1, drop1, step
from rglm.inference.intervals.confint import confint, confint_default
from rglm.inference.intervals.lincom import lincom
from rglm.inference.model_matrix import model_frame, model_matrix
from rglm.inference.robust_covariance import vcovCL, vcovHC
from rglm.prediction.predict import fitted, predict
from rglm.protocols import Model, require
from rglm.report.augment import augment
from rglm.report.broom import glance, tidy
from rglm.report.dose_response import dose_response
from rglm.report.hosmer_lemeshow import hosmer_lemeshow
from rglm.report.plots.decision_boundary import decision_boundary
from rglm.report.plots.plot import plot
from rglm.report.roc import roc
from rglm.report.summary import printed_fit, summary
from rglm.report.tables.estimates import (
    mean_differences,
    odds_ratios,
    rate_ratios,
    risk_differences,
    risk_ratios,
)
from rglm.text.console import html_text


def _field(function: Callable[[Any], object]) -> property:
    """A function of a model as its field, which a model lacks if it refuses the function."""

    @wraps(function)
    def read(model: Model) -> object:
        try:
            return function(model)
        except RglmError as refusal:
            raise FieldError(str(refusal)) from None

    return property(read)


class Methods:
    """A mix-in without state. Each kind of model refuses what it cannot give through its `refusals`."""

    AIC = AIC
    Anova = Anova
    BIC = BIC
    add1 = add1
    anova = anova
    augment = augment
    classification = classification
    coef = coef
    confint = confint
    confint_default = confint_default
    cooks_distance = cooks_distance
    decision_boundary = decision_boundary
    dfbeta = dfbeta
    dfbetas = dfbetas
    dose_response = dose_response
    drop1 = drop1
    fitted = fitted
    glance = glance
    hatvalues = hatvalues
    hosmer_lemeshow = hosmer_lemeshow
    lincom = lincom
    logLik = logLik
    mean_differences = mean_differences
    model_frame = model_frame
    model_matrix = model_matrix
    nobs = nobs
    odds_ratios = odds_ratios
    plot = plot
    predict = predict
    rate_ratios = rate_ratios
    reri = reri
    residuals = residuals
    risk_differences = risk_differences
    risk_ratios = risk_ratios
    roc = roc
    rstandard = rstandard
    rstudent = rstudent
    standardize = standardize
    step = step
    summary = summary
    tidy = tidy
    trend_test = trend_test
    update = update
    vcov = vcov
    vcovCL = vcovCL
    vcovHC = vcovHC
    vif = vif

    default_residuals = "deviance"
    coefficients = _field(coef)
    fitted_values = _field(fitted)
    # This gives the reason why a model has no deviance; one that has defines the field.
    deviance = _field(deviance)

    @property
    def design(self: Model) -> Design:
        return self.sample.design

    @property
    def formula(self: Model) -> str:
        return str(self.design.formula.formula)

    @_field
    def null_deviance(self) -> None:
        """As for `deviance`."""
        require(self, "deviance", "null_deviance")

    @property
    def df_null(self: Model) -> int:
        return self.rows.outcome.count - self.design.intercept

    @_field
    def aic(self: Any) -> float:
        return float(AIC(self))

    def __repr__(self: Model) -> str:
        return printed_fit(self, self.describe())

    def _repr_html_(self) -> str:
        return html_text(repr(self))
