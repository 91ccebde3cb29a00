"""R's glm for epidemiologists who work in Python."""

from rglm.data.examples.load import load_data
from rglm.data.files.labelled import read_labelled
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
from rglm.engine.optimise.control import glm_control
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
from rglm.fit.pool import pool
from rglm.fit.update import update
from rglm.imputation.mice import mice
from rglm.inference.accessors import AIC, BIC, coef, deviance, df_residual, logLik, nobs, vcov
from rglm.inference.comparison.anova import anova
from rglm.inference.comparison.partial_tests import Anova
from rglm.inference.comparison.selection import add1, drop1, step
from rglm.inference.intervals.confint import confint, confint_default
from rglm.inference.intervals.lincom import lincom
from rglm.inference.model_matrix import model_frame, model_matrix
from rglm.inference.random_effects import VarCorr, fixef, ranef
from rglm.inference.robust_covariance import vcovCL, vcovHC
from rglm.models.clogit.clogit import clogit
from rglm.models.contingency.two_by_two import two_by_two
from rglm.models.gee.geeglm import geeglm
from rglm.models.glm.glm import glm
from rglm.models.multilevel.glmer import glmer
from rglm.models.multinomial.multinom import multinom
from rglm.models.negative_binomial.glm_nb import glm_nb
from rglm.models.ordinal.brant import brant
from rglm.models.ordinal.polr import polr
from rglm.models.survey.svrepdesign import svrepdesign
from rglm.models.survey.svydesign import svydesign
from rglm.models.survey.svyglm import svyglm
from rglm.prediction.predict import fitted, predict
from rglm.report.arithmetic import cbind, exp
from rglm.report.augment import augment
from rglm.report.broom import glance, tidy
from rglm.report.dose_response import dose_response
from rglm.report.hosmer_lemeshow import hosmer_lemeshow
from rglm.report.plots.decision_boundary import decision_boundary
from rglm.report.plots.forest import forest
from rglm.report.plots.plot import plot
from rglm.report.roc import roc
from rglm.report.summary import summary
from rglm.report.tables.estimates import (
    mean_differences,
    mean_ratios,
    odds_ratios,
    rate_ratios,
    risk_differences,
    risk_ratios,
)
from rglm.report.tables.table_one import table_one
from rglm.text.style import Style

__all__ = [
    "AIC",
    "BIC",
    "Anova",
    "Gamma",
    "RglmError",
    "RglmWarning",
    "Style",
    "VarCorr",
    "add1",
    "add_each",
    "anova",
    "attributable_fraction",
    "augment",
    "binomial",
    "brant",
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
    "fixef",
    "forest",
    "gaussian",
    "geeglm",
    "glance",
    "glm",
    "glm_control",
    "glm_nb",
    "glmer",
    "hatvalues",
    "hosmer_lemeshow",
    "inverse_gaussian",
    "ipw",
    "lincom",
    "load_data",
    "logLik",
    "mean_differences",
    "mean_ratios",
    "mice",
    "model_frame",
    "model_matrix",
    "multinom",
    "negative_binomial",
    "nobs",
    "odds_ratios",
    "plot",
    "poisson",
    "polr",
    "pool",
    "predict",
    "quasi",
    "quasibinomial",
    "quasipoisson",
    "ranef",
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
    "svrepdesign",
    "svydesign",
    "svyglm",
    "table_one",
    "tidy",
    "trend_test",
    "two_by_two",
    "update",
    "vcov",
    "vcovCL",
    "vcovHC",
    "vif",
]
