"""R's glm for epidemiologists who work in Python."""

from rglm.datasets.examples import load_data
from rglm.datasets.labelled import read_labelled
from rglm.diagnostics.classification import classification
from rglm.diagnostics.collinearity import vif
from rglm.diagnostics.influence import cooks_distance, dfbeta, dfbetas, hatvalues, rstandard, rstudent
from rglm.diagnostics.predict import fitted, predict
from rglm.diagnostics.residuals import residuals
from rglm.errors import RglmError, RglmWarning
from rglm.families.family import (
    Gamma,
    binomial,
    gaussian,
    inverse_gaussian,
    negative_binomial,
    poisson,
    quasi,
    quasibinomial,
    quasipoisson,
)
from rglm.fitting.control import glm_control
from rglm.inference.accessors import AIC, BIC, coef, deviance, df_residual, logLik, nobs, vcov
from rglm.inference.additive_interaction import reri
from rglm.inference.anova import anova
from rglm.inference.combinations import lincom
from rglm.inference.confint import confint, confint_default
from rglm.inference.model_matrix import model_frame, model_matrix
from rglm.inference.partial_tests import Anova
from rglm.inference.sandwich import vcovCL, vcovHC
from rglm.inference.selection import add1, drop1, step
from rglm.inference.standardise import standardize
from rglm.inference.trend import trend_test
from rglm.models.clogit import clogit
from rglm.models.geeglm import geeglm
from rglm.models.glm import glm
from rglm.models.negative_binomial import glm_nb
from rglm.models.pool import pool
from rglm.models.survey_design import svydesign
from rglm.models.svyglm import svyglm
from rglm.models.update import update
from rglm.report.arithmetic import cbind, exp
from rglm.report.augment import augment
from rglm.report.broom import glance, tidy
from rglm.report.decision_boundary import decision_boundary
from rglm.report.dose_response import dose_response
from rglm.report.forest import forest
from rglm.report.hosmer_lemeshow import hosmer_lemeshow
from rglm.report.plot import plot
from rglm.report.roc import roc
from rglm.report.summary import summary
from rglm.report.tables.estimates import (
    mean_differences,
    odds_ratios,
    rate_ratios,
    risk_differences,
    risk_ratios,
)
from rglm.report.tables.style import Style
from rglm.report.tables.table_one import table_one

__all__ = [
    "AIC",
    "BIC",
    "Anova",
    "Gamma",
    "RglmError",
    "RglmWarning",
    "Style",
    "add1",
    "anova",
    "augment",
    "binomial",
    "cbind",
    "classification",
    "clogit",
    "coef",
    "confint",
    "confint_default",
    "cooks_distance",
    "decision_boundary",
    "deviance",
    "df_residual",
    "dfbeta",
    "dfbetas",
    "dose_response",
    "drop1",
    "exp",
    "fitted",
    "forest",
    "gaussian",
    "geeglm",
    "glance",
    "glm",
    "glm_control",
    "glm_nb",
    "hatvalues",
    "hosmer_lemeshow",
    "inverse_gaussian",
    "lincom",
    "load_data",
    "logLik",
    "mean_differences",
    "model_frame",
    "model_matrix",
    "negative_binomial",
    "nobs",
    "odds_ratios",
    "plot",
    "poisson",
    "pool",
    "predict",
    "quasi",
    "quasibinomial",
    "quasipoisson",
    "rate_ratios",
    "read_labelled",
    "reri",
    "residuals",
    "risk_differences",
    "risk_ratios",
    "roc",
    "rstandard",
    "rstudent",
    "standardize",
    "step",
    "summary",
    "svydesign",
    "svyglm",
    "table_one",
    "tidy",
    "trend_test",
    "update",
    "vcov",
    "vcovCL",
    "vcovHC",
    "vif",
]
