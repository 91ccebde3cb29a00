"""The fit that users hold: a `Fit` with R's fields, and with every function of a model as a method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar, cast

import pandas as pd

from rglm.console import PrintsAsText
from rglm.diagnostics.classifier.classification import classification
from rglm.diagnostics.collinearity import vif
from rglm.diagnostics.influence import cooks_distance, dfbeta, dfbetas, hatvalues, rstandard, rstudent
from rglm.diagnostics.residuals import residuals
from rglm.effects.additive_interaction import reri
from rglm.effects.propensity import ipw
from rglm.effects.screening import add_each
from rglm.effects.standardised.attributable import attributable_fraction
from rglm.effects.standardised.standardize import standardize
from rglm.effects.trend import trend_test
from rglm.errors import FieldError, RglmError
from rglm.fit.fit import Fit
from rglm.fit.supply import supplied
from rglm.fit.update import update
from rglm.inference.accessors import AIC, BIC, coef, deviance, logLik, nobs, vcov
from rglm.inference.comparison.anova import anova
from rglm.inference.comparison.partial_tests import Anova
from rglm.inference.comparison.selection import add1, drop1, step
from rglm.inference.intervals.confint import confint, confint_default
from rglm.inference.intervals.lincom import lincom
from rglm.inference.model_matrix import model_frame, model_matrix
from rglm.inference.random_effects import VarCorr, fixef, ranef
from rglm.inference.robust_covariance import vcovCL, vcovHC
from rglm.prediction.predict import fitted, predict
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
    mean_ratios,
    odds_ratios,
    rate_ratios,
    risk_differences,
    risk_ratios,
)
from rglm.variance.rubin import missing_information

Field = TypeVar("Field")


def _field(function: Callable[[Fit], Field]) -> Field:
    """A function of a fit as its field, which the fit lacks if it refuses the function."""

    def read(model: Fit) -> Field:
        try:
            return function(model)
        except RglmError as refusal:
            raise FieldError(str(refusal)) from None

    return cast(Field, property(read, doc=function.__doc__))


def _own_field(name: str, owner: str, *, pools: bool = False) -> Any:
    """A field that only some kinds of model supply. Unless it `pools`, each imputation has its own."""

    def read(model: Fit) -> object:
        if model.pooled and not pools:
            raise FieldError(f"Each imputation has its own {name}. Read it from m.imputations[0] and so on.")
        if (value := model.solution.field(name, model.estimates)) is None:
            raise FieldError(f"Only a fit from {owner} has {name}.")
        return value

    return property(read)


@dataclass(frozen=True, eq=False, repr=False)
class PublicFit(Fit, PrintsAsText):
    """A fitted model. It never changes. What a kind of model cannot give is refused with the reason."""

    AIC = AIC
    Anova = Anova
    BIC = BIC
    VarCorr = VarCorr
    add1 = add1
    add_each = add_each
    anova = anova
    attributable_fraction = attributable_fraction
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
    fixef = fixef
    glance = glance
    hatvalues = hatvalues
    hosmer_lemeshow = hosmer_lemeshow
    ipw = ipw
    lincom = lincom
    logLik = logLik
    mean_differences = mean_differences
    mean_ratios = mean_ratios
    model_frame = model_frame
    model_matrix = model_matrix
    nobs = nobs
    odds_ratios = odds_ratios
    plot = plot
    predict = predict
    ranef = ranef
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

    coefficients = _field(coef)
    fitted_values = _field(fitted)
    deviance = _field(deviance)
    null_deviance = _field(lambda model: supplied(model.goodness, "null_deviance").null_deviance)
    aic = _field(lambda model: supplied(model.goodness, "AIC").aic)

    family = _own_field("family", "a function that takes a family", pools=True)
    theta = _own_field("theta", "glm_nb()")
    SE_theta = _own_field("SE_theta", "glm_nb()")
    sets = _own_field("sets", "clogit()")
    informative_sets = _own_field("informative_sets", "clogit()")
    correlation = _own_field("correlation", "geeglm()")

    @property
    def formula(self) -> str:
        return str(self.design.formula.formula)

    @property
    def dispersion(self) -> float:
        if self.pooled or self.survey is not None:
            raise FieldError("A pooled fit, or one to a survey, has no dispersion.")
        return self.solution.dispersion

    @property
    def clusters(self) -> int:
        if (count := self.estimates.variance.clusters) is None:
            raise FieldError("Only a fit with clustered errors has clusters.")
        return count

    @property
    def df_design(self) -> int:
        """The sampling units less the strata among the rows used."""
        if self.survey is None:
            raise FieldError("Only a fit to a survey has df_design.")
        return self.df_residual

    @property
    def imputations(self) -> tuple["PublicFit", ...]:
        if not self.pooled:
            raise FieldError("Only a pooled fit has imputations.")
        return self.pooled

    @property
    def fmi(self) -> "pd.Series[float]":
        """Each coefficient's fraction of missing information."""
        if not self.pooled:
            raise FieldError("Only a pooled fit has fmi.")
        return pd.Series(missing_information(self.estimates), index=self.estimates.index)

    def fit(self, *_: object, **__: object) -> NoReturn:
        """Reached by statsmodels' habit of writing glm(...).fit()."""
        raise RglmError("glm() returns the fitted model, so leave out .fit(). Read it with summary(m).")

    def __repr__(self) -> str:
        return printed_fit(self)
