"""The grid's rows: a study, a way to fit it, and the calls that suit that fit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit

import rglm
from benchmarks.coverage import calls, papers
from benchmarks.coverage.incomplete import STUDIES, Incomplete
from benchmarks.coverage.papers import Confounded, Strata
from benchmarks.coverage.studies import (
    MultilevelStudy,
    Study,
    costs,
    counts,
    grades,
    measurements,
    odds,
    proportions,
    risks,
    subtypes,
)
from rglm import Gamma, binomial, gaussian, poisson, quasibinomial, quasipoisson
from rglm.families.family import Family
from rglm.fit.fit import Fit

Fitter: TypeAlias = Callable[[pd.DataFrame, np.random.Generator], Fit]

FORMULA = "y ~ x + v + z + factor(dose)"


class Row(NamedTuple):
    name: str
    study: Study | Incomplete | Confounded | Strata
    fit: Fitter
    calls: Sequence[calls.Call]


def glm(family: Family, **options: Any) -> Fitter:
    return lambda data, _: rglm.glm(FORMULA, family, data, **options)


def grouped(family: Family, trials: int) -> Fitter:
    return lambda data, _: rglm.glm(FORMULA, family, data.assign(trials=trials), weights="trials")


def glmer(family: Family, random: str = "(1 | site)") -> Fitter:
    return lambda data, _: rglm.glmer(f"{FORMULA} + {random}", family, data)


def glm_nb(data: pd.DataFrame, _: np.random.Generator) -> Fit:
    return rglm.glm_nb(FORMULA, data)


def clogit(data: pd.DataFrame, _: np.random.Generator) -> Fit:
    return rglm.clogit(f"{FORMULA} + strata(site)", data)


def geeglm(family: Family) -> Fitter:
    return lambda data, _: rglm.geeglm(FORMULA, family, data, id="site", corstr="exchangeable")


def svyglm(family: Family) -> Fitter:
    def fit(data: pd.DataFrame, _: np.random.Generator) -> Fit:
        design = rglm.svydesign("~site", strata="~stratum", weights="~w", data=data)
        return rglm.svyglm(FORMULA, design, family=family)

    return fit


def categories(function: Callable[..., Fit], **options: Any) -> Fitter:
    return lambda data, _: function(FORMULA, data, **options)


def surveyed_categories(function: Callable[..., Fit]) -> Fitter:
    def fit(data: pd.DataFrame, _: np.random.Generator) -> Fit:
        return function(FORMULA, design=rglm.svydesign("~site", strata="~stratum", weights="~w", data=data))

    return fit


def pooled(data: pd.DataFrame, rng: np.random.Generator) -> Fit:
    """A quarter of the outcomes are lost, and imputed five times by a model with every term tested."""
    lost, larger = rng.random(len(data)) < 0.25, "y ~ x * (v + g) + z + I(z^2) + I(z^3) + factor(dose)"
    known = rglm.glm(larger, binomial, data[~lost], method="firth")
    columns = rglm.model_matrix(larger, data).to_numpy()
    draws = rng.multivariate_normal(rglm.coef(known), rglm.vcov(known), 5)
    outcomes = [np.where(lost, rng.binomial(1, expit(columns @ draw)), data.y) for draw in draws]
    return rglm.pool([rglm.glm(FORMULA, binomial, data.assign(y=y)) for y in outcomes])


def simple(formula: str, family: Family = binomial, **options: Any) -> Fitter:
    return lambda data, _: rglm.glm(formula, family, data, **options)


def replicated(method: str) -> Fitter:
    return partial(papers.with_replicates, FORMULA, method)


def stratified(name: str, count: int, exposed: int, others: int, risks: tuple[float, float]) -> list[Row]:
    return [
        Row(
            f"two_by_two, {name}, {study.measure}",
            study,
            simple("y ~ 1"),
            [papers.mantel_haenszel],
        )
        for study in (
            Strata(count, exposed, others, "OR", 3, risks),
            Strata(count, exposed, others, "RR", 2, risks),
            Strata(count, exposed, others, "RD", 0.15, risks),
        )
    ]


ANY = (calls.confint, calls.anova, calls.dose_response)
MATCHED = (*ANY, *calls.table(rglm.odds_ratios), calls.reri)
# For a matched study too small for its subgroups to get intervals.
UNDIVIDED = (*ANY, calls.table(rglm.odds_ratios)[0], calls.reri)
ODDS = (*MATCHED, calls.standardize, calls.standardised_tables)
RISKS = (*ANY, *calls.table(rglm.risk_ratios), calls.reri, calls.standardize)
RATES = (*ANY, *calls.table(rglm.rate_ratios), calls.reri, calls.standardize)
MEANS = (*ANY, *calls.table(rglm.mean_differences), calls.standardize)
COSTS = (*ANY, calls.standardize)
# Of overdispersed counts only these are asked, since the other calls keep R's numbers and warn.
ODDS_TABLES = (*calls.table(rglm.odds_ratios), calls.dose_response)
RATE_TABLES = (*calls.table(rglm.rate_ratios), calls.dose_response)
CLASSIFIER = (*ODDS, calls.roc)
DESCRIBED = (*CLASSIFIER, calls.table_one)
SUBTYPES = (calls.confint, calls.anova, *calls.table(rglm.odds_ratios), calls.standardize_categories)
GRADES = (*SUBTYPES, calls.dose_response, calls.brant)
FRACTION = [papers.attributable_fraction]
CAUSAL = [papers.attributable_fraction, papers.contrasts]
REPLICATED = (calls.confint, calls.anova, calls.standardised_tables, calls.table_one)
MULTILEVEL = (*ANY, calls.standardize, calls.spread, calls.anova_between_clusters)
MULTILEVEL_ODDS = (*MULTILEVEL, *calls.table(rglm.odds_ratios), calls.standardised_tables)
MULTILEVEL_RATES = (*MULTILEVEL, *calls.table(rglm.rate_ratios))

ROWS = [
    Row("logistic, 150 people", Study(odds(), 150), glm(binomial), DESCRIBED),
    Row("logistic, 5% of 300 exposed", Study(odds(), 300, 0.05), glm(binomial), DESCRIBED),
    Row("logistic, 30 events in 800", Study(odds(-3.9), 800), glm(binomial), CLASSIFIER),
    Row("logistic, 100 people, AUC 0.9", Study(odds(-2, 2.5), 100), glm(binomial), [calls.roc]),
    Row("logistic, weights", Study(odds(), 300, 0.2), glm(binomial, weights="w"), CLASSIFIER),
    Row("logistic, 12 clusters", Study(odds(), 400, 0.5, 12), glm(binomial, cluster="site"), CLASSIFIER),
    Row(
        "logistic, 4 of 40 clusters exposed", Study(odds(), 600, 0.1, 40), glm(binomial, cluster="site"), ODDS
    ),
    Row("Firth, 15 events in 120", Study(odds(-2.6), 120), glm(binomial, method="firth"), ODDS),
    Row("log-binomial, 300 people", Study(risks(), 300), glm(binomial("log")), RISKS),
    Row("modified Poisson, 150 people", Study(risks(), 150), glm(poisson), RISKS),
    Row("modified Poisson, 5% of 400 exposed", Study(risks(), 400, 0.05), glm(poisson), RISKS),
    Row("binomial, 40 groups of 20", Study(proportions(20), 40), grouped(binomial, 20), MATCHED),
    Row("binomial, overdispersed", Study(proportions(20, 0.05), 40), grouped(binomial, 20), ODDS_TABLES),
    Row("quasibinomial, 40 groups", Study(proportions(20, 0.1), 40), grouped(quasibinomial, 20), MATCHED),
    Row("Poisson, 40 events in 300", Study(counts(-2.6), 300), glm(poisson), RATES),
    Row("Poisson, overdispersed", Study(counts(theta=5), 60), glm(poisson), RATE_TABLES),
    Row("Poisson, mildly overdispersed, 40 rows", Study(counts(theta=8), 40), glm(poisson), RATE_TABLES),
    Row("Poisson, weights", Study(counts(theta=2), 200, 0.2), glm(poisson, weights="w"), RATES),
    Row("quasi-Poisson, 80 people", Study(counts(theta=2), 80), glm(quasipoisson), RATES),
    Row("glm_nb, 60 people", Study(counts(theta=2), 60), glm_nb, RATES),
    Row("Gaussian, 30 people", Study(measurements(), 30), glm(gaussian), MEANS),
    Row("Gaussian, a noisy subgroup", Study(measurements(), 120, subgroup_spread=3), glm(gaussian), MEANS),
    Row("Gaussian, weights", Study(measurements(), 100, 0.15), glm(gaussian, weights="w"), MEANS),
    Row("Gaussian, 8 clusters", Study(measurements(), 200, 0.5, 8), glm(gaussian, cluster="site"), MEANS),
    Row("gamma, 50 people", Study(costs(), 50), glm(Gamma("log")), COSTS),
    Row("clogit, 60 sets of 3", Study(odds(), 180, matched=3), clogit, UNDIVIDED),
    Row("clogit, 120 sets of 3", Study(odds(), 360, matched=3), clogit, MATCHED),
    Row("geeglm, logistic, 16 clusters", Study(odds(), 400, 0.25, 16), geeglm(binomial), ODDS),
    Row("geeglm, Poisson, 30 clusters", Study(counts(), 150, 0.5, 30), geeglm(poisson), RATES),
    Row("svyglm, logistic, 15 strata", Study(odds(), 600, 0.5, 30), svyglm(quasibinomial), DESCRIBED),
    Row("svyglm, 4 of 40 units exposed", Study(odds(), 600, 0.1, 40), svyglm(quasibinomial), DESCRIBED),
    Row("svyglm, 5 of 45 units exposed", Study(odds(), 900, 0.11, 45), svyglm(quasibinomial), ODDS),
    Row("svyglm, 8 of 45 units exposed", Study(odds(), 900, 0.17, 45), svyglm(quasibinomial), ODDS),
    Row("svyglm, Gaussian, 6 strata", Study(measurements(), 300, 0.5, 12), svyglm(gaussian), MEANS),
    Row("polr, 100 people", Study(grades(), 100), categories(rglm.polr), GRADES),
    Row(
        "polr, 7 grades, 8% of 200 exposed",
        Study(grades((0.5,) * 5), 200, 0.08),
        categories(rglm.polr),
        GRADES,
    ),
    Row("polr, weights", Study(grades(), 200, 0.2), categories(rglm.polr, weights="w"), GRADES),
    Row("polr, 14 clusters", Study(grades(), 400, 0.5, 14), categories(rglm.polr, cluster="site"), GRADES),
    Row("polr, 20 strata", Study(grades(), 600, 0.5, 40), surveyed_categories(rglm.polr), GRADES),
    Row("polr, 60 people, 3 grades", Study(grades((1.0,)), 60), categories(rglm.polr), [calls.brant]),
    Row("multinom, 200 people", Study(subtypes(), 200), categories(rglm.multinom), SUBTYPES),
    Row("multinom, weights", Study(subtypes(), 300, 0.3), categories(rglm.multinom, weights="w"), SUBTYPES),
    Row(
        "multinom, 14 clusters",
        Study(subtypes(), 500, 0.5, 14),
        categories(rglm.multinom, cluster="site"),
        SUBTYPES,
    ),
    Row("glmer, 10 clusters", MultilevelStudy(odds(), 400, 0.5, 10), glmer(binomial), MULTILEVEL_ODDS),
    Row("glmer, 6 large clusters", MultilevelStudy(odds(), 1200, 0.5, 6), glmer(binomial), MULTILEVEL_ODDS),
    Row(
        "glmer, 200 tiny clusters",
        MultilevelStudy(odds(), 500, 0.5, 200, spread=2),
        glmer(binomial),
        MULTILEVEL_ODDS,
    ),
    Row(
        "glmer, Poisson, 20 clusters",
        MultilevelStudy(counts(), 160, 0.3, 20),
        glmer(poisson),
        MULTILEVEL_RATES,
    ),
    Row(
        "glmer, nested",
        MultilevelStudy(odds(), 800, 0.5, 40, region_spread=0.5),
        glmer(binomial, "(1 | site) + (1 | stratum)"),
        MULTILEVEL_ODDS,
    ),
    Row(
        "glmer, random slopes",
        MultilevelStudy(odds(), 800, 0.5, 20, slope_spread=0.4),
        glmer(binomial, "(z | site)"),
        MULTILEVEL_ODDS,
    ),
    Row("pool, logistic, 250 people", Study(odds(), 250), pooled, ODDS),
    *(Row(f"mice, {study.name}", study, study.fit, study.calls) for study in STUDIES),
    *stratified("10 against 20", 1, 10, 20, (0.2, 0.2)),
    *stratified("3 strata of 40", 3, 15, 25, (0.1, 0.4)),
    *stratified("4 strata, few events", 4, 15, 60, (0.02, 0.1)),
    *stratified("15 strata of 22", 15, 9, 13, (0.1, 0.4)),
    *stratified("20 strata of 12", 20, 5, 7, (0.1, 0.4)),
    *stratified("60 pairs", 60, 1, 1, (0.05, 0.45)),
    Row("fraction, cohort of 200", Confounded(200, product=0.6), simple("y ~ x * z"), CAUSAL),
    Row("fraction, 7% of 400 exposed", Confounded(400, exposed=0.06), simple("y ~ x + z"), CAUSAL),
    Row("fraction, 20 clusters", Confounded(500, sites=20), simple("y ~ x + z", cluster="site"), CAUSAL),
    Row("fraction, 80 cases of 240", Confounded(240, cases=80), simple("y ~ x + z"), FRACTION),
    Row(
        "fraction, 80 cases, most exposed",
        Confounded(240, exposed=0.7, effect=1.2, cases=80),
        simple("y ~ x + z"),
        FRACTION,
    ),
    Row(
        "fraction, 80 cases, few exposed",
        Confounded(240, exposed=0.05, effect=1.2, cases=80),
        simple("y ~ x + z"),
        FRACTION,
    ),
    Row(
        "fraction, 80 cases, robust", Confounded(240, cases=80), simple("y ~ x + z", vcov="robust"), FRACTION
    ),
    Row(
        "fraction, 80 matched sets",
        Confounded(240, cases=80, matched=True),
        lambda data, _: rglm.clogit("y ~ x + strata(site)", data),
        FRACTION,
    ),
    Row(
        "contrasts of means, 80 people",
        Confounded(80, product=1),
        simple("value ~ x * z", gaussian),
        [papers.contrasts],
    ),
    Row("ipw, 300 people", Confounded(300, product=0.6), simple("y ~ 1"), [papers.ipw]),
    Row("ipw, poor overlap", Confounded(500, strength=1.6), simple("y ~ 1"), [papers.ipw]),
    Row("replicates, JK1 of 20 units", Study(odds(), 500, 0.5, 20), replicated("JK1"), REPLICATED),
    Row("replicates, Fay, 15 strata", Study(odds(), 600, 0.5, 30), replicated("Fay"), REPLICATED),
    Row("replicates, BRR, 4 of 30 exposed", Study(odds(), 600, 0.13, 30), replicated("BRR"), REPLICATED),
    Row("replicates, bootstrap", Study(odds(), 600, 0.5, 30), replicated("bootstrap"), REPLICATED),
]
