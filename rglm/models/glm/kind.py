"""A fitted generalised linear model."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import floor, inf, log10, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.design.design import Design
from rglm.design.model_frame.in_memory import MemoryModelFrame, Where
from rglm.design.source import MemorySource, Source
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.likelihood import Likelihood
from rglm.engine.rows.outcome import Outcome
from rglm.errors import RglmError
from rglm.families.family import Family
from rglm.fit.remarks import fit_remarks, no_maximum, no_overdispersion_remark
from rglm.formula.syntax import Formula
from rglm.models.fields import FitFields
from rglm.models.glm.outcome import read_outcome
from rglm.models.glm.search import GlmFit, fit_glm
from rglm.models.glm.totals import ResidualTotals, log_likelihood, residual_totals
from rglm.models.methods import Methods
from rglm.models.negative_binomial.shape import fit_with_theta, theta_std_error
from rglm.progress import Progress
from rglm.protocols import Call, Offer
from rglm.report.summary import missingness_lines, printed_fit
from rglm.text.console import format_number, format_numbers
from rglm.variance.choice import empirical_variance
from rglm.variance.estimates import Estimates
from rglm.variance.scores import GlmScores
from rglm.variance.variance import TOO_MANY_MISSES, Errors, Variance

if TYPE_CHECKING:
    from rglm.backends.dask.model_frame import DaskModelFrame


def fit_model(
    call: Call,
    sample: "MemoryModelFrame | DaskModelFrame",
    outcome: Outcome,
    family: Family,
    control: Control,
    start: Floats | None = None,
) -> "GLM":
    """Fit prepared rows, without warnings."""
    firth = call.arguments.get("method") == "firth"
    with Progress("Fitting"):
        source = MemorySource(sample.frame) if isinstance(sample, MemoryModelFrame) else sample.source
        if family.estimated_theta is None:
            fit = fit_glm(sample.design, source, outcome, family, control, start=start, firth=firth)
        else:
            fit = fit_with_theta(sample.design, source, outcome, family, control, start)
    if not fit.maximum.converged and fit.maximum.iterations != control.maxit:
        raise RglmError(
            no_maximum(sample.design, outcome, family, has_offset=source.empty.offset is not None)
        )
    return GLM(call, sample, fit.plain.family, fit)


def outcome_source(sample: "MemoryModelFrame | DaskModelFrame") -> Source:
    return MemorySource(sample.frame) if isinstance(sample, MemoryModelFrame) else sample.outcome_source()


@dataclass(frozen=True, eq=False, repr=False)
class GLM(FitFields, Methods):
    """A fitted generalised linear model. It never changes; what needs the rows is found on demand."""

    call: Call
    sample: "MemoryModelFrame | DaskModelFrame"
    family: Family
    fit: GlmFit
    errors: Errors = Errors.MODEL
    known_dispersion: float | None = None

    @property
    def refusals(self) -> Mapping[Offer, str]:
        return {}

    @property
    def df_residual(self) -> int:
        return self.rows.outcome.count - self.rows.encoder.column_map.rank

    @cached_property
    def totals(self) -> ResidualTotals:
        return residual_totals(self.rows, self.family, self.predictor)

    @property
    def deviance(self) -> float:
        return self.totals.deviance

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with the intercept, if any, and the offset alone."""
        terms = self.rows.encoder.column_map.omitting(
            np.arange(self.design.intercept, len(self.design.names))
        )
        return self.deviance + Likelihood(self.fit.unpenalised()).under(terms, self.fit.maximum.neutral).rise

    @cached_property
    def log_likelihood(self) -> float:
        return log_likelihood(self.rows, self.family, self.predictor, self.deviance)

    @property
    def dispersion(self) -> float:
        if self._dispersion_df == inf:
            return self.known_dispersion or 1.0
        pearson = self.totals.pearson
        # Where the rows that are not separated are fitted exactly, nothing is left to estimate it from.
        spent = self.fit.maximum.separation is not None and pearson < 1e-12 * self.fit.plain.terrain.scale
        return pearson / self.df_residual if self.df_residual > 0 and not spent else np.nan

    @property
    def theta(self) -> float:
        """The estimate of `glm_nb`."""
        if self.family.estimated_theta is None:
            raise AttributeError("Only a fit from glm_nb() has a theta.")
        return self.family.estimated_theta

    @cached_property
    def SE_theta(self) -> float:
        return theta_std_error(self.fit, self.theta)

    @cached_property
    def estimates(self) -> Estimates:
        maximum = self.fit.maximum
        if self.errors is Errors.MODEL:
            scale, df = self._scale_of_errors
            variance = Variance(covariance=maximum.covariance * scale, df=df)
        else:
            variance = empirical_variance(self.rows, GlmScores.of(self.fit), self.errors)
        return Estimates(
            self.design.names, self.rows.encoder.column_map, maximum.theta, variance, maximum.separation
        )

    @property
    def likelihood(self) -> Likelihood | None:
        if self.errors is not Errors.MODEL:
            return None
        return Likelihood(self.fit.maximum, *self._scale_of_errors, self.fit.penalised)

    @cached_property
    def _scale_of_errors(self) -> tuple[float, float]:
        """What multiplies the model's own variances, and its degrees of freedom: as a rule, the dispersion.

        But an estimated θ is taken as known, and like any variance by maximum likelihood it is too small.
        Where rows are so few that this matters, the errors get the corrections of a linear model.
        """
        rows, df = self.rows.outcome.count, self.df_residual
        chosen = self.known_dispersion or self.call.arguments.get("vcov")
        if self.family.estimated_theta is not None and df > 0 and not chosen:
            misses = 2 * special.stdtr(df, special.ndtri(0.025) * sqrt(df / rows))
            if misses > TOO_MANY_MISSES:
                return rows / df, df
        return self.dispersion, self._dispersion_df

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        remarks = fit_remarks(self, self.fit.maximum)
        if self.family.estimated_theta == inf:
            return (*remarks, no_overdispersion_remark(self.rows.outcome.name))
        return remarks

    def describe(self) -> list[str]:
        deviances = format_numbers([self.null_deviance, self.deviance], 5)
        width, df_width = max(map(len, deviances)), len(str(self.df_null))
        dispersion = format_number(self.dispersion, 7)
        labelled = zip(("Null", "Residual"), deviances, (self.df_null, self.df_residual), strict=True)
        return [
            f"(Dispersion parameter for {self.family.name} family taken to be {dispersion})",
            "",
            *(
                f"{label:>8} deviance: {value:>{width}}  on {df:>{df_width}}  degrees of freedom"
                for label, value, df in labelled
            ),
            *missingness_lines(self),
            f"AIC: {format_number(self.aic, 5)}",
            "",
            f"Number of Fisher Scoring iterations: {self.iter}",
            *["Firth's penalised likelihood gave the estimates and the tests."] * self.fit.penalised,
            *([] if self.family.estimated_theta is None else self._theta_lines()),
        ]

    def _theta_lines(self) -> list[str]:
        decimals = max(0, 2 - floor(log10(self.SE_theta))) if self.SE_theta > 0 else 0
        theta, error = format_numbers(np.round([self.theta, self.SE_theta], decimals), 15)
        lines = {"Theta": theta, "Std. Err.": error, "2 x log-likelihood": f"{2 * self.log_likelihood:.3f}"}
        return ["", *(f"{label:>19}:  {text}" for label, text in lines.items())]

    def refit(self, formula: Formula, *, data: Any = None, where: Where | None = None) -> "GLM":
        sample = self.sample.derive(formula, data=data, where=where)
        outcome = self.rows.outcome
        start = self._start_for(sample.design)
        if (
            sample.exclusions.used != self.sample.exclusions.used
            or formula.response != self.design.formula.response
        ):
            outcome = read_outcome(sample.design, outcome_source(sample), self.family, like=outcome)
            start = None
        fit = fit_model(self.call, sample, outcome, self.family, Control(), start)
        return replace(fit, errors=self.errors, known_dispersion=self.known_dispersion)

    def __repr__(self) -> str:
        null, residual, aic = (format_number(v, 4) for v in (self.null_deviance, self.deviance, self.aic))
        return printed_fit(
            self,
            [
                f"Degrees of Freedom: {self.df_null} Total (i.e. Null);  {self.df_residual} Residual",
                *missingness_lines(self),
                f"Null Deviance:     {null}",
                f"Residual Deviance: {residual}    AIC: {aic}",
            ],
        )

    def __getstate__(self) -> dict[str, Any]:
        if self.rows.source.resident is None:
            # A Dask table is not saved, so what a summary needs of it is found now.
            with suppress(RglmError):
                self.describe()
                _ = self.estimates.of_coefficients().df, self.remarks
        return vars(self)

    def _start_for(self, design: Design) -> Floats | None:
        """These estimates, for a model that only adds columns. Over Dask, a sample's fit is nearer."""
        values = self.fit.finite_coefficients
        if values is None or self.rows.source.resident is None or set(self.design.names) - set(design.names):
            return None
        if len(values) != len(self.design.names):  # pool() has given this fit another imputation's levels.
            return None
        known = dict(zip(self.design.names, values, strict=True))
        return np.array([known.get(name, 0.0) for name in design.names])

    @property
    def _dispersion_df(self) -> float:
        return inf if self.family.fixed_dispersion or self.known_dispersion else self.df_residual
