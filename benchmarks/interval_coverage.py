"""How often 95% intervals hold the true value, in simulated studies.

Run `python benchmarks/interval_coverage.py [REPLICATES]`. It prints a Markdown table, and fails if one of
rglm's default intervals covers less than 93% or more than 97% of the time.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.special import expit

from rglm import binomial, confint, glm, poisson, risk_differences, risk_ratios
from rglm.protocols import Model
from rglm.report.tables.table import Table

People = dict[str, np.ndarray]
# A label, whether it is rglm's default, and whether the interval held the truth.
Finding = tuple[str, bool, bool]

REPLICATES = 4000
LOWEST, HIGHEST = 0.93, 0.97
FORMULA = "y ~ exposed + x"
LOG_ODDS_RATIO, RISK_RATIO = 0.7, 1.7


def cohort(rng: np.random.Generator, size: int, risk: Callable[[People], np.ndarray]) -> People:
    """x confounds the exposure."""
    x = rng.uniform(-1.5, 1.5, size)
    people = {"x": x, "exposed": rng.binomial(1, expit(-0.4 + 0.6 * x))}
    return people | {"y": rng.binomial(1, risk(people))}


def logistic_risk(people: People) -> np.ndarray:
    return expit(-1.2 + LOG_ODDS_RATIO * people["exposed"] + 0.5 * people["x"])


def log_linear_risk(people: People) -> np.ndarray:
    return 0.3 * RISK_RATIO ** people["exposed"] * np.exp(0.25 * people["x"])


def holds(model: Model, truth: float = LOG_ODDS_RATIO) -> bool:
    low, high = confint(model, "exposed").to_numpy().ravel()
    return bool(low <= truth <= high)


def table_holds(table: Table, truth: float) -> bool:
    line = table.to_frame().iloc[-1]
    return bool(line.conf_low <= truth <= line.conf_high)


def odds_ratio(rng: np.random.Generator) -> Iterator[Finding]:
    yield (
        "Profile odds ratio, 200 people",
        True,
        holds(glm(FORMULA, binomial, cohort(rng, 200, logistic_risk))),
    )


def risk_ratio(rng: np.random.Generator) -> Iterator[Finding]:
    model = glm(FORMULA, poisson, cohort(rng, 400, log_linear_risk))
    table = risk_ratios(model, include="exposed")
    yield "Modified Poisson risk ratio, 400 people", True, table_holds(table, RISK_RATIO)
    yield "The same with Poisson's own errors", False, holds(model, np.log(RISK_RATIO))


def risk_difference(rng: np.random.Generator) -> Iterator[Finding]:
    """The truth is the population's difference, not the sample's."""
    x = np.linspace(-1.5, 1.5, 10_001)
    unexposed, exposed = (logistic_risk({"x": x, "exposed": np.full_like(x, k)}).mean() for k in (0, 1))
    table = risk_differences(glm(FORMULA, binomial, cohort(rng, 400, logistic_risk)), include="exposed")
    yield "Standardised risk difference, 400 people", True, table_holds(table, exposed - unexposed)


def clustered(clusters: int, rng: np.random.Generator) -> Iterator[Finding]:
    """Half of the clusters are exposed whole. Each has 20 to 60 people."""
    cluster = np.repeat(np.arange(clusters), rng.integers(20, 61, clusters))
    people = {"cluster": cluster, "exposed": cluster % 2, "x": rng.uniform(-1.5, 1.5, len(cluster))}
    # A quarter of the people share their cluster's draw, which leaves the marginal model exactly logistic.
    shares = rng.random(len(cluster)) < 0.25
    draws = np.where(shares, rng.random(clusters)[cluster], rng.random(len(cluster)))
    people["y"] = (draws < logistic_risk(people)).astype(int)
    fit = partial(glm, FORMULA, binomial, people)
    yield f"Clustered errors, {clusters} clusters", True, holds(fit(cluster="cluster"))
    if clusters < 40:
        yield 'The same with `vcov="HC0"`', False, holds(fit(cluster="cluster", vcov="HC0"))
    yield "The same, ignoring the clusters", False, holds(fit())


def main(replicates: int) -> bool:
    studies = [odds_ratio, risk_ratio, risk_difference, partial(clustered, 10), partial(clustered, 100)]
    print("| 95% interval | Coverage, % | Simulation error |\n| --- | --- | --- |")
    passed = True
    for seed, study in enumerate(studies):
        rng = np.random.default_rng(seed)
        for findings in zip(*(list(study(rng)) for _ in range(replicates)), strict=True):
            (label, is_default, _), share = findings[0], np.mean([held for *_, held in findings])
            passed &= not is_default or LOWEST <= share <= HIGHEST
            error = np.sqrt(share * (1 - share) / replicates)
            print(f"| {label} | {100 * share:.1f} | {100 * error:.1f} |", flush=True)
    return passed


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else REPLICATES))
