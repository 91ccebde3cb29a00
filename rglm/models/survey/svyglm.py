"""Generalised linear models for complex samples, with standard errors by linearisation."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from rglm.data.tables import open_table
from rglm.design.model_frame.in_memory import MemoryModelFrame, Where
from rglm.design.model_frame.prepare import prepare
from rglm.design.model_frame.used_table import UsedTable
from rglm.design.source import MemorySource
from rglm.engine.optimise.control import Control, find_control
from rglm.engine.rows.outcome import Outcome
from rglm.errors import RglmError, warn
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.families.family import Family
from rglm.fit.remarks import fit_remarks
from rglm.formula.syntax import Formula
from rglm.models.fields import FitFields
from rglm.models.glm.glm import choose_family, refuse_strata
from rglm.models.glm.kind import fit_model
from rglm.models.glm.outcome import read_outcome
from rglm.models.glm.search import GlmFit
from rglm.models.methods import Methods
from rglm.protocols import Call, Offer
from rglm.report.summary import missingness_lines
from rglm.variance.estimates import Estimates
from rglm.variance.scores import GlmScores
from rglm.variance.survey.design import SurveyDesign
from rglm.variance.survey.linearised import survey_variance
from rglm.variance.variance import Variance

_REFUSALS: Mapping[Offer, str] = {
    "deviance": "A weighted fit to a complex sample has no likelihood. Compare nested models with anova().",
    "influence": "Leverages and the measures built on them assume independent rows, which a complex sample "
    "has not. vcov() already allows for the design.",
}


def svyglm(
    formula: str | Formula,
    design: SurveyDesign,
    *,
    family: Any = None,
    subset: Any = None,
    offset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
    control: Control | None = None,
) -> "SurveyGLM":
    """Fit a generalised linear model to a survey, with design-based errors, as R's survey package does.

    Parameters
    ----------
    design
        From `svydesign`.
    subset
        A domain (subpopulation). The variance still reflects the whole design, which it would not if the
        other rows were removed beforehand. Rows with missing values are left out in the same way.
    formula, family, offset, na_action, contrasts, env, control
        As in `glm`. `binomial` and `quasibinomial` give the same results.

    Examples
    --------
    >>> df = load_data("birthwt").assign(clinic=lambda d: d.index % 12, w=lambda d: 100 * d.race)
    >>> s = svydesign(ids="~clinic", strata="~race", weights="~w", nest=True, data=df)
    >>> exp(confint(svyglm("low ~ smoke", s, family=binomial, subset="age >= 18"), "smoke")).round(2)
           2.5 %  97.5 %
    smoke    0.9    2.83
    """
    if not isinstance(design, SurveyDesign):
        raise RglmError(
            f"svyglm's second argument is a survey design, not a {type(design).__name__}. Make one with "
            'svydesign(ids="~psu", strata="~stratum", weights="~weight", data=df).'
        )
    if design.data is None:
        raise RglmError("A saved model does not keep its survey's table. Pass the design again, as design=.")
    chosen = choose_family(family)
    settings = find_control(control)
    preparation = {"offset": offset, "na_action": na_action, "contrasts": contrasts, "env": env}
    sample = _prepare_domain(formula, design, subset, preparation)
    refuse_strata(sample.design)
    arguments = {"design": design, "family": chosen, "subset": subset, **preparation, "control": control}
    model = _fit(
        Call(svyglm, arguments), sample, _outcome(sample, chosen, named=family is not None), settings
    )
    for remark in model.remarks:
        warn(remark)
    return model


def _prepare_domain(
    formula: str | Formula, design: SurveyDesign, subset: Any, options: dict[str, Any]
) -> MemoryModelFrame:
    """As in the survey package, and unlike in `glm`, knots and centres are learned from the domain alone."""
    data, weights = design.data, design.weights
    sample = prepare(formula, data, weights=weights, subset=subset, **options)
    if not sample.exclusions.outside_subset or all(
        key[0] == "levels" for key in sample.design.memory.learned
    ):
        return sample
    inside = Scope(open_table(data), Memory(), options["env"]).argument("subset", subset).numbers("subset")
    domain = UsedTable({}, {}, sample.table_index, np.flatnonzero(inside == 1), data, given=False)
    learned = prepare(sample.design.formula.formula, domain, weights=weights, **options).design
    return prepare(learned.formula.formula, data, weights=weights, subset=inside, frozen=learned, **options)


def _outcome(
    sample: MemoryModelFrame, family: Family, *, named: bool = True, like: Outcome | None = None
) -> Outcome:
    # The errors assume no distribution, so counts need not be whole; and the weights never count people.
    moments = replace(family, density=None)
    outcome = read_outcome(sample.design, MemorySource(sample.frame), moments, named=named, like=like)
    return replace(outcome, weights="fractional")


def _fit(call: Call, sample: MemoryModelFrame, outcome: Outcome, control: Control) -> "SurveyGLM":
    survey, family = call.arguments["design"], call.arguments["family"]
    design_df = survey.degrees_of_freedom(sample.positions)
    if design_df < 1:
        raise RglmError(
            f"The {sample.frame.size:,} rows used come from no more than one sampling unit in any stratum, "
            "so the design leaves no degrees of freedom for their variance. Widen the domain."
        )
    fit = fit_model(call, sample, outcome, family, control).fit
    variance = survey_variance(fit.rows, GlmScores.of(fit), survey, survey.units[sample.positions], design_df)
    return SurveyGLM(call, sample, family, fit, variance)


@dataclass(frozen=True, eq=False, repr=False)
class SurveyGLM(FitFields, Methods):
    """A model fitted to a survey. `df_design` is the sampling units less the strata among its rows."""

    call: Call
    sample: MemoryModelFrame
    family: Family
    fit: GlmFit
    variance: Variance

    @property
    def survey(self) -> SurveyDesign:
        design: SurveyDesign = self.call.arguments["design"]
        return design

    @property
    def refusals(self) -> Mapping[Offer, str]:
        return _REFUSALS

    @property
    def likelihood(self) -> None:
        return None

    @property
    def df_design(self) -> int:
        return int(self.variance.df)

    @property
    def df_residual(self) -> int:
        return self.df_design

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
        outcome = self.rows.outcome
        return [
            repr(self.survey),
            f"{outcome.count:,} rows used, with weights that sum to {outcome.weight:,.0f}",
            *missingness_lines(self),
            f"Degrees of freedom: {self.df_design:,}, of the design",
        ]

    def refit(self, formula: Formula, *, data: Any = None, where: Where | None = None) -> "SurveyGLM":
        sample = self.sample.derive(formula, data=data, where=where)
        return _fit(self.call, sample, _outcome(sample, self.family, like=self.rows.outcome), Control())

    def __getstate__(self) -> dict[str, Any]:
        call = replace(
            self.call, arguments={**self.call.arguments, "design": replace(self.survey, data=None)}
        )
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"call": call}
