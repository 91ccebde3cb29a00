"""Every function whose first argument is a model is also its method."""

from typing import Any

from rglm.console import html_text
from rglm.design.specification import Design
from rglm.diagnostics.predict import fitted
from rglm.inference import accessors
from rglm.inference.anova import anova
from rglm.inference.confint import confint, confint_default
from rglm.protocols import Model
from rglm.report.summary import printed_fit, summary


class Methods:
    """A mix-in without state. Each kind of model refuses what it cannot give through its `refusals`."""

    AIC = accessors.AIC
    BIC = accessors.BIC
    anova = anova
    coef = accessors.coef
    confint = confint
    confint_default = confint_default
    logLik = accessors.logLik
    nobs = accessors.nobs
    summary = summary
    vcov = accessors.vcov

    coefficients = property(accessors.coef)
    fitted_values = property(fitted)

    @property
    def design(self: Model) -> Design:
        return self.sample.design

    @property
    def formula(self: Model) -> str:
        return str(self.design.formula.formula)

    @property
    def aic(self: Any) -> float:
        return float(accessors.AIC(self))

    def __repr__(self: Model) -> str:
        return printed_fit(self, self.describe())

    def _repr_html_(self) -> str:
        return html_text(repr(self))
