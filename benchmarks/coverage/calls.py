"""The grid's columns: what is asked of each fit, and whether each answer missed the truth.

A call yields a name and a verdict for each answer: 1 for a miss, 0 for none, and NaN for no answer.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

import rglm
from benchmarks.coverage.studies import MultilevelStudy, Study
from rglm.fit.fit import Fit
from rglm.report.tables.table import JournalTable

Verdicts: TypeAlias = Iterator[tuple[str, float]]


@dataclass(frozen=True)
class Fitted:
    """One drawn study, with its fit."""

    study: Study
    data: pd.DataFrame
    model: Fit

    def shown(self, coefficient: float) -> float:
        """On the scale of a table."""
        return np.exp(coefficient) if self.study.outcome.ratios else coefficient


Call: TypeAlias = Callable[[Fitted], Verdicts]


def outside(line: pd.Series, truth: float) -> float:
    if pd.isna([line.conf_low, line.conf_high]).any():
        return np.nan
    return float(not line.conf_low <= truth <= line.conf_high)


def _rejects(p_value: float) -> float:
    """For a hypothesis that is true."""
    return np.nan if np.isnan(p_value) else float(p_value < 0.05)


def _last_line(table: JournalTable, term: str) -> pd.Series:
    frame = table.to_frame()
    return frame[frame.term == term].iloc[-1]


def confint(fitted: Fitted) -> Verdicts:
    low, high = rglm.confint(fitted.model, "x").iloc[0]
    yield (
        "confint",
        outside(pd.Series({"conf_low": low, "conf_high": high}), fitted.study.outcome.slope_of_x),
    )


def anova(fitted: Fitted) -> Verdicts:
    yield "anova", _rejects(rglm.anova(fitted.model).iloc[-1, -1])


def table(make: Callable[..., JournalTable]) -> tuple[Call, Call]:
    """For the table that shows the fit's own coefficients: as a whole, and in subgroups."""

    def whole(fitted: Fitted) -> Verdicts:
        found = make(fitted.model, include=["x", "dose"], trend=["dose"])
        yield make.__name__, outside(_last_line(found, "x"), fitted.shown(fitted.study.outcome.slope_of_x))
        yield "P for a factor", _rejects(_last_line(found, "dose").p_term)
        yield "trend=", _rejects(_last_line(found, "dose").p_trend)

    def in_subgroups(fitted: Fitted) -> Verdicts:
        line = _last_line(make(fitted.model, include="x", by="g"), "x")
        yield "by=, a subgroup", outside(line, fitted.shown(fitted.study.outcome.slope_of_x))
        yield "by=, P for interaction", _rejects(line.p_interaction)

    return whole, in_subgroups


def standardised_tables(fitted: Fitted) -> Verdicts:
    unexposed, exposed = (fitted.study.standardised_mean(x) for x in (0, 1))
    for make, truth in (rglm.risk_ratios, exposed / unexposed), (rglm.risk_differences, exposed - unexposed):
        yield (
            f"{make.__name__}, standardised",
            outside(_last_line(make(fitted.model, include="x"), "x"), truth),
        )


def standardize(fitted: Fitted) -> Verdicts:
    yield (
        "standardize",
        outside(rglm.standardize(fitted.model, "x").iloc[1], fitted.study.standardised_mean(1)),
    )


def standardize_categories(fitted: Fitted) -> Verdicts:
    """Of the first category."""
    unexposed, exposed = (1 - fitted.study.standardised_mean(x) for x in (0, 1))
    yield "standardize", outside(rglm.standardize(fitted.model, "x").iloc[1], exposed)
    line = rglm.risk_differences(fitted.model, include="x").to_frame().iloc[1]
    yield "risk_differences, standardised", outside(line, exposed - unexposed)


def spread(fitted: Fitted) -> Verdicts:
    """Of a multilevel model's sites."""
    study, name = fitted.study, "sd_(Intercept)|site"
    assert isinstance(study, MultilevelStudy)
    low, high = rglm.confint(fitted.model, name).iloc[0]
    yield (
        "confint, standard deviation",
        outside(pd.Series({"conf_low": low, "conf_high": high}), study.spread),
    )


def anova_between_clusters(fitted: Fitted) -> Verdicts:
    """Of a term that describes whole sites, and has no effect."""
    data = fitted.data.assign(even=fitted.data.site % 2)
    larger = rglm.update(fitted.model, "~ . + even", data=data)
    yield "anova, a term of whole sites", _rejects(rglm.anova(fitted.model, larger).iloc[-1, -1])


def brant(fitted: Fitted) -> Verdicts:
    found = rglm.brant(fitted.model).probability
    yield "brant", _rejects(found["Omnibus"])
    yield "brant, one term", _rejects(found["x"])


def reri(fitted: Fitted) -> Verdicts:
    of_x, of_v = np.exp([fitted.study.outcome.slope_of_x, fitted.study.outcome.slope_of_v])
    excess = (of_x - 1) * (of_v - 1)
    truths = {"RERI": excess, "AP": excess / (of_x * of_v), "S": (of_x * of_v - 1) / (of_x + of_v - 2)}
    found = rglm.reri(rglm.update(fitted.model, "~ . + x:v"), "x", "v")
    for name, truth in truths.items():
        yield f"reri, {name}", outside(found.loc[name], truth)


def dose_response(fitted: Fitted) -> Verdicts:
    curve = rglm.dose_response(rglm.update(fitted.model, "~ . - z + ns(z, 3)"), "z", reference=0, at=[1])
    yield "dose_response", outside(curve.to_frame().iloc[0], fitted.shown(fitted.study.outcome.slope_of_z))
    yield "dose_response, P for a curve", _rejects(curve.p_nonlinear)


def roc(fitted: Fitted) -> Verdicts:
    """Of a score that is given, since the area of one that is fitted flatters it."""
    low, high = rglm.roc(rglm.update(fitted.model, "~ true_predictor")).conf_int
    yield "roc", outside(pd.Series({"conf_low": low, "conf_high": high}), fitted.study.area_under_curve)


def table_one(fitted: Fitted) -> Verdicts:
    survey = getattr(fitted.model, "survey", None)
    source = {"data": fitted.data} if survey is None else {"design": survey}
    for groups, columns in (("x", "age + stay + I(stay) + rare"), ("dose", "age + rare")):
        medians = ["I(stay)"] if groups == "x" else []
        found = rglm.table_one(f"{groups} ~ {columns}", **source, median=medians, tests=True, smd=False)
        for line in found.to_frame().drop_duplicates("term").itertuples():
            yield f"table_one, {_DESCRIBED[line.term]} by {groups}", _rejects(line.p_value)


_DESCRIBED = {"age": "mean", "stay": "skewed mean", "I(stay)": "median", "rare": "rare trait"}
