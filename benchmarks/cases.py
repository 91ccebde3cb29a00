"""The races. Each is a workload, a call of rglm, its peers' calls, and the ratio that rglm aims for."""

import io
import subprocess
import sys
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import rglm
from benchmarks import workloads as w
from benchmarks.categories import races as category_races
from benchmarks.entrants import (
    Entrant,
    Measured,
    Python,
    R,
    estimates,
    fastglm,
    fit,
    glum,
    gpboost,
    printed_summary,
    r_fit,
    r_glm,
    r_glm_call,
    rglm_fit,
    rustystats,
    seconds,
    statsmodels,
    to_polars,
)
from benchmarks.workloads import Workload

PRINTED = "rglm, printed"


@dataclass(frozen=True)
class Case:
    """The ratio is the best peer's figure over rglm's."""

    name: str
    workload: Workload
    ours: Entrant
    peers: dict[str, Entrant]
    target: float
    cap: float = 45  # seconds, after which a peer is stopped
    unit: str = "s"
    printed: Entrant | None = None  # rglm again, on to a printed summary. It is shown, and not raced.

    @property
    def entrants(self) -> dict[str, Entrant]:
        return {"rglm": self.ours, **({PRINTED: self.printed} if self.printed else {}), **self.peers}


def fits() -> Iterator[Case]:
    targets = {w.REGISTRY: 100, w.COHORT: 12, w.RATES: 20, w.CENTRES: 20, w.DENSE: 3, w.STUDY: 4, w.SMALL: 1}
    for workload, target in targets.items():
        peers = {tool.__name__: tool(workload) for tool in (glum, rustystats, fastglm, statsmodels)}
        peers["R"] = r_glm(workload)
        printed = Python(partial(printed_summary, workload), answer=lambda text: [])
        yield Case(workload.name, workload, rglm_fit(workload), peers, target, printed=printed)


def _on_a_fit(
    name: str,
    workload: Workload,
    call: Callable[[Any, pd.DataFrame], Any],
    r_call: str,
    answer: Callable[[Any], Any] = lambda result: result,
    r_answer: str = "result",
    target: float = 1,
    cap: float = 45,
) -> Case:
    """A function of the model m and its data d. rglm's model is new for each run, so nothing is cached."""
    package, qualified, _ = r_call.partition("::")
    peer = package if qualified else "R"
    ours = Python(lambda both: call(*both), lambda data: (fit(workload, data), data), answer)
    theirs = R(r_call, f"loadNamespace('{package}')" if qualified else "", r_answer, r_glm_call(workload))
    return Case(f"{name} on {workload.name}", workload, ours, {peer: theirs}, target, cap=cap)


def _column(name: str) -> tuple[Callable[[Any], Any], str]:
    """One column of a table as the answer of both sides. R has a dot for rglm's underscore."""
    return lambda table: table[name], f"result[['{name.replace('_', '.')}']]"


_NO_ANSWER = (lambda result: [], "NULL")
_COEFFICIENTS = (lambda model: rglm.coef(model), "coef(result)")


def _peak_megabytes(workload: Workload, data: pd.DataFrame) -> float:
    with warnings.catch_warnings(action="ignore"):
        fit(workload, data.head(5000))  # so that no import is counted
    tracemalloc.start()
    estimates(fit(workload, data))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _memory_budget(workload: Workload, data: pd.DataFrame) -> float:
    return 2 * data[workload.columns].memory_usage(index=False).sum() / 1e6 + 50


def _fit_seconds(workload: Workload, data: pd.DataFrame) -> float:
    return seconds(lambda: estimates(fit(workload, data)))


def _start_up(imports: str, call: str) -> Measured:
    data = "{'y': [i % 3 // 2 for i in range(500)], 'x': range(500), 'f': ['a', 'b'] * 250}"
    script = f"{imports}; import pandas; d = pandas.DataFrame({data}); {call}"
    return Measured(lambda _: seconds(lambda: subprocess.run([sys.executable, "-c", script], check=True)))


def other() -> Iterator[Case]:
    for workload, target in ((w.STUDY, 250), (w.SMALL, 5)):
        yield _on_a_fit("confint", workload, lambda m, d: rglm.confint(m), "confint(m)", target=target)
    drop1 = (lambda m, d: rglm.drop1(m), "drop1(m)", *_column("Deviance"))
    yield _on_a_fit("drop1", w.STUDY, *drop1, target=10)
    table = _on_a_fit(
        "crude table", w.COHORT, lambda m, d: rglm.odds_ratios(m, crude=True).to_frame(), "", *_NO_ANSWER
    )
    yield replace(table, peers={"R's bare glm": R(r_glm_call(w.COHORT), answer="NULL")})
    exposures = [f"exposure{number}" for number in range(1000)]
    screen = Python(
        lambda data: rglm.tidy(rglm.add_each(fit(w.SCREEN, data), exposures)), answer=lambda _: []
    )
    one_more = f"{w.SCREEN.formula} + exposure0"
    fits = Measured(lambda data: 1000 * seconds(lambda: estimates(rglm.glm(one_more, rglm.binomial, data))))
    yield Case("add_each of 1,000 exposures", w.SCREEN, screen, {"1,000 fits": fits}, 1)
    for workload in (w.REGISTRY, w.COHORT, w.RATES, w.CENTRES, w.DENSE):
        peak, budget = (Measured(partial(figure, workload)) for figure in (_peak_megabytes, _memory_budget))
        yield Case(f"peak memory on {workload.name}", workload, peak, {"budget": budget}, 1, unit="MB")
    ours = _start_up("import rglm", "rglm.vcov(rglm.glm('y ~ x + f', rglm.binomial, d))")
    theirs = _start_up(
        "from statsmodels.formula.api import glm; from statsmodels.genmod.families import Binomial",
        "glm('y ~ x + f', d, family=Binomial()).fit().bse",
    )
    yield Case("import and first fit", w.SMALL, ours, {"statsmodels": theirs}, 1)


def wide() -> Iterator[Case]:
    def race(workload: Workload, *tools: Callable[[Workload], Entrant]) -> Case:
        peers = {tool.__name__: tool(workload) for tool in tools}
        return Case(workload.name, workload, rglm_fit(workload), peers, 2, cap=10)

    for workload in (*w.TEXT, w.MISSING, w.UNUSED, w.SORTED, w.RARE, w.MANY_LEVELS):
        yield race(workload, glum, rustystats)
    for workload in (*w.FLAGS, w.GAMMA, w.WEIGHTED):
        yield race(workload, glum, rustystats, fastglm)
    yield replace(
        race(w.WEIGHTED, glum, rustystats), name="freq", ours=rglm_fit(w.WEIGHTED, weights=None, freq="w")
    )
    peers = {"glum": glum(w.POLARS, to_polars), "rustystats": rustystats(w.POLARS)}
    yield replace(race(w.POLARS), ours=rglm_fit(w.POLARS, to_polars), peers=peers)
    for workload in (w.FACTOR_BY_FACTOR, w.FACTOR_BY_SPLINE):
        yield race(workload, glum, fastglm)
    yield race(w.PROBIT, fastglm)
    yield race(w.LOG_BINOMIAL, rustystats, fastglm)
    ours = Python(lambda data: estimates(rglm.glm_nb(w.COUNTS.formula, data)))
    yield replace(
        race(w.COUNTS), ours=ours, peers={"fastglm": fastglm(w.COUNTS, "fastglm_nb", "link = 'log'")}
    )
    peers = {
        "fastglm": fastglm(w.FIRTH, options="family = binomial(), firth = TRUE"),
        "logistf": r_fit(f"logistf({w.FIRTH.formula}, d, pl = FALSE)", "logistf"),
    }
    yield replace(race(w.FIRTH), ours=rglm_fit(w.FIRTH, method="firth"), peers=peers)
    ours = Python(
        lambda samples: [rglm.coef(fit(w.BOOTSTRAP, sample)) for sample in samples],
        lambda data: [sample for _, sample in data.groupby("resample")],
    )
    theirs = R(
        f"lapply(samples, function(d) coef({r_glm_call(w.BOOTSTRAP)}))", "samples <- split(d, d$resample)"
    )
    yield Case(w.BOOTSTRAP.name, w.BOOTSTRAP, ours, {"R": theirs}, 1)


def _draw_diagnostics(model: Any, data: pd.DataFrame) -> None:
    from matplotlib import pyplot

    figure = rglm.plot(model)
    # As wide as the 480 pixels of R's png().
    figure.savefig(io.BytesIO(), format="png", dpi=480 / figure.get_figwidth())
    pyplot.close("all")


def functions() -> Iterator[Case]:
    def plain(name: str, r_name: str | None = None) -> tuple[Callable[[Any, pd.DataFrame], Any], str]:
        return lambda m, d: getattr(rglm, name)(m), f"{r_name or name.replace('_', '.')}(m)"

    alike = "vcov model_matrix confint_default residuals hatvalues rstandard rstudent cooks_distance"
    alike += " dfbeta dfbetas"
    calls: dict[str, tuple[Any, ...]] = {name: plain(name) for name in alike.split()} | {
        "printed summary": (
            lambda m, d: (summary := rglm.summary(m), str(summary))[0],
            "capture.output(print(s <- summary(m))); s",
            lambda result: result.coefficients.iloc[:, :2],
            "coef(result)[, 1:2]",
        ),
        "Pearson residuals": (lambda m, d: rglm.residuals(m, "pearson"), "residuals(m, 'pearson')"),
        "predict": (lambda m, d: rglm.predict(m, d, "response"), "predict(m, d, 'response')"),
        "predict with errors": (
            lambda m, d: rglm.predict(m, d, se_fit=True),
            "predict(m, d, se.fit = TRUE)",
            *_column("se_fit"),
        ),
        "predict terms": (lambda m, d: rglm.predict(m, d, "terms"), "predict(m, d, 'terms')"),
        "vif": (*plain("vif", "car::vif"), lambda result: result["GVIF"], "result[, 'GVIF']"),
        "tidy": (*plain("tidy", "broom::tidy"), *_column("std_error")),
        "glance": (*plain("glance", "broom::glance"), *_column("AIC")),
        "augment": (
            *plain("augment", "broom::augment"),
            lambda result: result.filter(like="hat"),
            "result$.hat",
        ),
        "update": (lambda m, d: rglm.update(m, ". ~ . - x4"), "update(m, . ~ . - x4)", *_COEFFICIENTS),
        "add1": (lambda m, d: rglm.add1(m, "~ . + extra"), "add1(m, ~ . + extra)", *_column("Deviance")),
        "anova": (*plain("anova"), *_column("Resid. Dev")),
        "Anova": (*plain("Anova", "car::Anova"), *_column("LR Chisq")),
        "step": (lambda m, d: rglm.step(m, trace=False), "step(m, trace = 0)", *_COEFFICIENTS),
        "plot": (_draw_diagnostics, "png(tempfile()); par(mfrow = c(2, 2)); plot(m); dev.off()", *_NO_ANSWER),
    }
    for workload in (w.STUDY, w.COHORT):
        for name, call in calls.items():
            yield _on_a_fit(name, workload, *call, cap=8)
    # On study, these two have higher targets and are among the other work.
    yield _on_a_fit("drop1", w.COHORT, *plain("drop1"), *_column("Deviance"), cap=8)
    yield _on_a_fit("confint", w.COHORT, *plain("confint"), cap=8)


def effects() -> Iterator[Case]:
    calls: dict[str, tuple[Any, ...]] = {
        "vcovCL": (
            lambda m, d: rglm.vcovCL(m, "clinic"),
            "sandwich::vcovCL(m, d$clinic)",
            np.diag,
            "diag(result)",
        ),
        "standardize": (
            lambda m, d: rglm.standardize(m, "f1"),
            "marginaleffects::avg_predictions(m, variables = 'f1', type = 'response')",
            # Both compute errors, but marginaleffects' leave out the sampling of the covariates.
            lambda result: result["estimate"],
            "result$estimate",
        ),
        "roc": (
            lambda m, d: [(curve := rglm.roc(m)).auc, curve.conf_int],
            "pROC::ci.auc(pROC::roc(m$y, fitted(m), levels = 0:1, direction = '<'))",
        ),
    }
    three_fits = Measured(lambda data: 3 * _fit_seconds(w.COHORT, data))
    for name, call in calls.items():
        yield (case := _on_a_fit(name, w.COHORT, *call, target=5, cap=20))
        yield replace(case, name=f"{name} within three fits", peers={"three fits": three_fits}, target=1)


def designs() -> Iterator[Case]:
    def race(workload: Workload, call: Callable[[pd.DataFrame], Any], target: float, **peers: R) -> Case:
        return Case(workload.name, workload, Python(lambda data: estimates(call(data))), dict(peers), target)

    ours = Python(lambda data: rglm.confint(fit(w.FIRTH_STUDY, data, method="firth")))
    theirs = R(f"confint(logistf({w.FIRTH_STUDY.formula}, d))", "library(logistf)")
    yield Case(w.FIRTH_STUDY.name, w.FIRTH_STUDY, ours, {"logistf": theirs}, 5)

    matched = f"{w.MATCHED.formula} + strata(id)"
    # With one case in each set, Breslow's approximation is the exact likelihood, and is survival's quickest.
    survival = r_fit(f"clogit({matched}, d, method = 'breslow')", "survival")
    yield race(w.MATCHED, lambda data: rglm.clogit(matched, data), 3, survival=survival)

    def gee(data: pd.DataFrame) -> Any:
        return rglm.geeglm(
            w.REPEATED.formula, rglm.binomial, data, id="id", corstr="exchangeable", vcov="HC0"
        )

    geepack = r_fit(f"geeglm({w.REPEATED.formula}, binomial, d, id = id, corstr = 'exchangeable')", "geepack")
    yield race(w.REPEATED, gee, 5, geepack=geepack)

    def surveyed(data: pd.DataFrame) -> Any:
        design = rglm.svydesign("~psu", data=data, strata="~stratum", weights="~weight")
        return rglm.svyglm(w.SURVEY.formula, design, family=rglm.quasibinomial)

    design = "svydesign(~psu, strata = ~stratum, weights = ~weight, data = d)"
    survey = r_fit(f"svyglm({w.SURVEY.formula}, {design}, family = quasibinomial())", "survey")
    yield race(w.SURVEY, surveyed, 5, survey=survey)

    def imputed(data: pd.DataFrame) -> Any:
        return estimates(fit(w.GAPS, rglm.mice(data, m=10, maxit=10, seed=1)))

    imputation = "mice(d, m = 10, maxit = 10, printFlag = FALSE)"
    pooled = f"summary(pool(with({imputation}, glm({w.GAPS.formula}, binomial))))"
    # The answers are random, so the tests compare them, on many more imputations.
    ours, theirs = Python(imputed, answer=lambda result: []), R(pooled, "library(mice)", "NULL")
    yield Case(w.GAPS.name, w.GAPS, ours, {"mice": theirs}, 25, cap=300)


def categories() -> Iterator[Case]:
    return (Case(workload.name, workload, *rest) for workload, *rest in category_races())


def multilevel() -> Iterator[Case]:
    for workload, target in {w.HOSPITALS: 3, w.VILLAGES: 5, w.CROSSED: 5, w.HOUSEHOLDS: 2}.items():
        yield Case(workload.name, workload, rglm_fit(workload), {"gpboost": gpboost(workload)}, target)
    peak, budget = (Measured(partial(figure, w.PATIENTS)) for figure in (_peak_megabytes, _memory_budget))
    yield Case("peak memory on patients", w.PATIENTS, peak, {"budget": budget}, 1, unit="MB")


def growth() -> Iterator[Case]:
    def ten_tenths(figure: Callable[[pd.DataFrame], float], data: pd.DataFrame) -> float:
        return 10 * figure(data.head(len(data) // 10))

    for name, unit, measure in (("time", "s", _fit_seconds), ("peak memory", "MB", _peak_megabytes)):
        figure = partial(measure, w.TEN_MILLION)
        linear = {"ten times a tenth": Measured(partial(ten_tenths, figure))}
        yield Case(f"growth of {name}", w.TEN_MILLION, Measured(figure), linear, 1, unit=unit)


GROUPS = {
    group.__name__: list(group())
    for group in (fits, other, wide, functions, effects, designs, multilevel, categories, growth)
}
CASES = {case.name: case for cases in GROUPS.values() for case in cases}
