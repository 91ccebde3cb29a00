"""Conditional logistic regression, for matched sets."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rglm.design.model_frame.in_memory import MemoryModelFrame, Where
from rglm.design.model_frame.prepare import prepare
from rglm.design.source import MemorySource
from rglm.engine.optimise.control import Control, find_control
from rglm.engine.optimise.likelihood import Likelihood
from rglm.engine.rows.matched import set_counts
from rglm.engine.rows.outcome import Outcome
from rglm.errors import RglmError, listing, warn
from rglm.families.family import Family, binomial, quasibinomial
from rglm.fit.remarks import fit_remarks
from rglm.formula.printing import deparse
from rglm.formula.syntax import Formula
from rglm.inference.accessors import nobs
from rglm.models.clogit.search import ConditionalFit, fit_conditional
from rglm.models.fields import FitFields
from rglm.models.glm.outcome import read_outcome
from rglm.models.methods import Methods
from rglm.progress import Progress
from rglm.protocols import Call, Offer
from rglm.report.summary import missingness_lines
from rglm.text.console import format_number, format_p_values
from rglm.variance.estimates import Estimates
from rglm.variance.variance import Test

_REFUSALS: Mapping[Offer, str] = {
    "rows": "Matching fixed the number of cases in each set, so these data give odds ratios but no risks "
    "or fitted values. Use odds_ratios(), or lincom() for other comparisons.",
    "influence": "The rows of a matched set are not independent, so a row has no leverage of its own. "
    "To judge the influence of a set, refit without it, using subset=.",
}


def clogit(
    formula: str | Formula,
    data: Any,
    *,
    freq: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
    control: Control | None = None,
) -> "ConditionalLogit":
    """Fit a logistic model to matched sets, by the exact conditional likelihood.

    Parameters
    ----------
    formula
        With the matched sets in `strata()`, as in "case ~ smoking + strata(set)". A set may hold any
        number of cases and controls, and its rows may lie anywhere in the table.
    data, freq, offset, subset, na_action, contrasts, env, control
        As in `glm`.

    Examples
    --------
    >>> m = clogit("case ~ spontaneous + induced + strata(stratum)", data=load_data("infert"))
    >>> exp(cbind(OR=coef(m), CI=confint(m))).round(2)
                   OR  2.5 %  97.5 %
    spontaneous  7.29   3.87    15.6
    induced      4.09   2.11     8.8
    """
    settings = find_control(control)
    preparation = {
        "freq": freq,
        "offset": offset,
        "subset": subset,
        "na_action": na_action,
        "contrasts": contrasts,
        "env": env,
    }
    sample = prepare(formula, data, **preparation)
    model = _fit(Call(clogit, {**preparation, "control": control}), sample, None, settings)
    for remark in model.remarks:
        warn(remark)
    return model


def _fit(call: Call, sample: MemoryModelFrame, like: Outcome | None, control: Control) -> "ConditionalLogit":
    design, frame = sample.design, sample.frame
    if not design.formula.strata:
        raise RglmError(
            f"clogit() needs the matched sets. Add the column that names them, as in "
            f'"{design.formula.formula} + strata(set)"; for unmatched data use glm().'
        )
    outcome = read_outcome(design, MemorySource(frame), quasibinomial, like=like)
    y, trials = outcome.values(frame)
    counts = y if trials is None else np.concatenate([y * trials, trials])
    if not outcome.binary and (fractions := np.abs(counts - np.rint(counts)) > 1e-6).any():
        raise RglmError(
            f"The outcome {outcome.name} has values that are not whole "
            f"({listing(np.unique(counts[fractions]))}). Mark each row as a case (1) or a control (0), or "
            "give counts as cbind(cases, controls) ~ ..."
        )
    cases, controls = set_counts(frame, outcome)
    if not (cases * controls).any():
        raise RglmError(
            f"None of the {len(cases):,} sets of {listing([*map(deparse, design.formula.strata)])} holds "
            "both a case and a control in the rows used. strata() takes the identifier that a case shares "
            "with its controls; check that, `subset` and the rows lost to missing values."
        )
    with Progress("Fitting"):
        fit = fit_conditional(design, frame, outcome, control)
    if not fit.maximum.converged and fit.maximum.iterations != control.maxit:
        raise RglmError(f"The fit of {design.formula.formula} did not converge. Look for extreme offsets.")
    return ConditionalLogit(call, sample, fit)


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalLogit(FitFields, Methods):
    """A fitted conditional logistic model. `sets` counts the matched sets, and `informative_sets` those
    with both a case and a control."""

    call: Call
    sample: MemoryModelFrame
    fit: ConditionalFit

    @property
    def family(self) -> Family:
        return binomial

    @property
    def refusals(self) -> Mapping[Offer, str]:
        return _REFUSALS

    @property
    def sets(self) -> int:
        return int(self.sample.frame.groups["strata"].max()) + 1

    @property
    def informative_sets(self) -> int:
        return int(np.count_nonzero(np.bincount(self.fit.matched.frame.groups["strata"])))

    @property
    def df_null(self) -> int:
        return nobs(self)

    @property
    def df_residual(self) -> int:
        return self.df_null - self.rows.encoder.column_map.rank

    @property
    def deviance(self) -> float:
        return max(self.fit.maximum.deviance, 0.0)

    @cached_property
    def null_deviance(self) -> float:
        maximum = self.fit.maximum
        return float(maximum.objective.evaluate(maximum.neutral, None).deviance)

    @property
    def log_likelihood(self) -> float:
        return -self.deviance / 2

    @property
    def dispersion(self) -> float:
        return 1.0

    @cached_property
    def estimates(self) -> Estimates:
        return self.fit.maximum.estimates(self.design.names, self.rows.encoder.column_map)

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.fit.maximum)

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        return fit_remarks(self, self.fit.maximum)

    def describe(self) -> list[str]:
        cases, controls = set_counts(self.rows.frame, self.rows.outcome)
        lines = [f"{cases.sum():,.0f} cases and {controls.sum():,.0f} controls in {self.sets:,} matched sets"]
        for counts, lacking in ((cases, "case"), (controls, "control")):
            if empty := int(np.count_nonzero(counts == 0)):
                lines.append(f"  ({empty:,} set{'s' * (empty > 1)} uninformative for lack of a {lacking})")
        test = Test("", self.null_deviance - self.deviance, self.rows.encoder.column_map.rank)
        return [
            *lines,
            *missingness_lines(self),
            f"Likelihood ratio test = {format_number(round(test.statistic, 2), 7)} on {test.df} df, "
            f"p-value: {format_p_values([test.p_value], 4)[0]}",
            f"Conditional log-likelihood: {format_number(self.log_likelihood, 5)}    "
            f"AIC: {format_number(self.aic, 5)}",
        ]

    def refit(self, formula: Formula, *, data: Any = None, where: Where | None = None) -> "ConditionalLogit":
        sample = self.sample.derive(formula, data=data, where=where)
        return _fit(self.call, sample, self.rows.outcome, Control())
