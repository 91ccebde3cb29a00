"""Generalised estimating equations, for repeated measures and other clusters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rglm.design.model_frame.in_memory import MemoryModelFrame, Where
from rglm.design.model_frame.prepare import prepare
from rglm.design.source import MemorySource
from rglm.engine.optimise.control import Control, find_control
from rglm.engine.rows.outcome import Outcome
from rglm.errors import RglmError, require_choice, warn
from rglm.families.family import Family
from rglm.fit.remarks import fit_remarks
from rglm.formula.syntax import Formula
from rglm.models.fields import FitFields
from rglm.models.gee.exchangeable import solve_exchangeable
from rglm.models.glm.glm import choose_family, refuse_strata
from rglm.models.glm.kind import fit_model
from rglm.models.glm.outcome import read_outcome
from rglm.models.glm.search import GlmFit
from rglm.models.glm.totals import residual_totals
from rglm.models.methods import Methods
from rglm.protocols import Call, Offer
from rglm.report.summary import missingness_lines
from rglm.text.console import format_number
from rglm.variance.choice import choose_errors, empirical_variance
from rglm.variance.estimates import Estimates
from rglm.variance.scores import GlmScores, Scores
from rglm.variance.variance import Errors, Variance

_REFUSALS: Mapping[Offer, str] = {
    "deviance": "Estimating equations have no likelihood. Compare nested models with anova().",
    "influence": "The rows of a cluster are not independent, so a row has no leverage of its own, and vcov() "
    "is robust already. To judge the influence of a cluster, refit without it, using subset=.",
}


def geeglm(
    formula: str | Formula,
    family: Any = None,
    data: Any = None,
    *,
    id: Any,
    corstr: str = "independence",
    weights: Any = None,
    freq: Any = None,
    offset: Any = None,
    subset: Any = None,
    vcov: str | None = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
    control: Control | None = None,
) -> "GEE":
    """Fit a population-averaged model to clustered rows, with robust errors, as geepack does.

    Parameters
    ----------
    id
        The clusters: a column's name, an R expression, an array or a Series. Rows may be in any order.
    corstr
        The working correlation within a cluster: "independence" or "exchangeable".
    vcov
        "robust", the default, is as in `glm`. "HC0" gives geepack's errors, which are too small where few
        clusters bear on a coefficient.
    formula, family, data, weights, freq, offset, subset, na_action, contrasts, env, control
        As in `glm`. The people that `freq` counts are in their row's cluster.

    Examples
    --------
    >>> m = geeglm("induced ~ age", poisson, load_data("infert"), id="stratum", corstr="exchangeable")
    >>> round(m.correlation, 3), m.clusters
    (0.24, 83)
    """
    chosen = choose_family(family)
    require_choice("corstr", corstr, ("independence", "exchangeable"))
    require_choice("vcov", vcov, (None, "robust", "HC0"))
    if id is None:
        raise RglmError('geeglm() needs the clusters, as in id="patient". For independent rows use glm().')
    settings = find_control(control)
    preparation = {
        "weights": weights,
        "freq": freq,
        "offset": offset,
        "subset": subset,
        "na_action": na_action,
        "contrasts": contrasts,
        "env": env,
    }
    sample = prepare(formula, data, cluster=id, **preparation)
    refuse_strata(sample.design)
    outcome = read_outcome(sample.design, MemorySource(sample.frame), chosen, named=family is not None)
    errors = choose_errors(vcov, sample.frame, outcome, chosen)
    arguments = {
        "family": chosen,
        "id": id,
        "corstr": corstr,
        **preparation,
        "vcov": vcov,
        "control": control,
    }
    model = _fit(Call(geeglm, arguments), sample, outcome, chosen, errors, settings)
    for remark in model.remarks:
        warn(remark)
    return model


def _fit(
    call: Call, sample: MemoryModelFrame, outcome: Outcome, family: Family, errors: Errors, control: Control
) -> "GEE":
    fit, correlation = fit_model(call, sample, outcome, family, control).fit, 0.0
    scores: Scores = GlmScores.of(fit)
    if call.arguments["corstr"] == "exchangeable" and sample.frame.groups["cluster"].any():
        fit, equations = solve_exchangeable(fit, GlmScores.of(fit), control)
        if not (fit.maximum.converged or fit.maximum.iterations == control.maxit):
            raise RglmError(
                f"With an exchangeable correlation and link {family.link.name}, no solution was found for "
                f"{sample.design.formula.formula} that keeps every mean within its range. Use "
                'corstr="independence" or, for a 0/1 outcome, family=poisson for risk ratios and '
                "family=gaussian for risk differences."
            )
        scores, correlation = equations.decorrelated(fit.maximum.covariance), equations.correlation
    variance = empirical_variance(fit.rows, scores, errors)
    if errors is Errors.HC0 and variance.clusters:  # geepack leaves out sandwich's G / (G − 1).
        variance = replace(variance, covariance=variance.covariance * (1 - 1 / variance.clusters))
    return GEE(call, sample, family, fit, variance, correlation)


@dataclass(frozen=True, eq=False, repr=False)
class GEE(FitFields, Methods):
    """A fitted GEE model. `correlation` is the working correlation, and `dispersion` the scale."""

    call: Call
    sample: MemoryModelFrame
    family: Family
    fit: GlmFit
    variance: Variance
    correlation: float

    default_residuals = "pearson"

    @property
    def refusals(self) -> Mapping[Offer, str]:
        return _REFUSALS

    @property
    def likelihood(self) -> None:
        return None

    @property
    def clusters(self) -> int:
        return self.variance.clusters or 0

    @property
    def df_residual(self) -> int:
        return self.rows.outcome.count - self.rows.encoder.column_map.rank

    @cached_property
    def dispersion(self) -> float:
        return residual_totals(self.rows, self.family, self.predictor).pearson / self.rows.outcome.weight

    @cached_property
    def estimates(self) -> Estimates:
        return replace(
            self.fit.maximum.estimates(self.design.names, self.rows.encoder.column_map),
            variance=self.variance,
        )

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        return fit_remarks(self, self.fit.maximum)

    def describe(self) -> list[str]:
        frame, structure = self.rows.frame, self.call.arguments["corstr"]
        largest = np.bincount(frame.groups["cluster"], frame.freq).max()
        estimated = f", estimated as {format_number(self.correlation, 4)}" * (structure == "exchangeable")
        return [
            f"Working correlation: {structure}{estimated}",
            f"Estimated scale parameter: {format_number(self.dispersion, 4)}",
            f"Number of clusters: {self.clusters:,}    Maximum cluster size: {largest:,.0f}",
            *missingness_lines(self),
        ]

    def refit(self, formula: Formula, *, data: Any = None, where: Where | None = None) -> "GEE":
        sample = self.sample.derive(formula, data=data, where=where)
        outcome = read_outcome(sample.design, MemorySource(sample.frame), self.family, like=self.rows.outcome)
        return _fit(self.call, sample, outcome, self.family, self.variance.errors, Control())
