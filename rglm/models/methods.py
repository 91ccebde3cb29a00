"""Every function whose first argument is a model is also its method."""

from rglm.console import html_text
from rglm.inference import accessors
from rglm.inference.anova import anova
from rglm.inference.confint import confint, confint_default
from rglm.report.summary import summary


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

    def _repr_html_(self) -> str:
        return html_text(repr(self))
