"""Time calls in units of a plain fit, with their peaks of memory, and print them as Markdown.

A plain fit is the logistic fit of the same rows and terms, to its estimates and standard errors. Times are
processor times. The two calls take turns in one process, and each has its best of up to five runs. A call on
a fitted model gets a new model for each run, so nothing is cached, and that fit is not counted. The peak is
what the call allocates, as tracemalloc sees it in one more run.
"""

import argparse
import time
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
from benchmarks.entrants import estimates, fit, printed_summary
from benchmarks.report import hardware, rounded
from benchmarks.workloads import Workload

_MOST_RUNS = 5
_SECONDS_FOR_RUNS = 3


@dataclass(frozen=True)
class Cliff:
    """`call(prepare(data))`, of which only `call` is timed. `unit` stands in for the plain fit."""

    name: str
    workload: Workload
    call: Callable[[Any], object]
    target: float | None = None
    prepare: Callable[[pd.DataFrame], Any] = lambda data: data
    unit: Callable[[pd.DataFrame], object] | None = None

    def plain_fit(self, data: pd.DataFrame) -> object:
        return self.unit(data) if self.unit else estimates(fit(replace(self.workload, link="logit"), data))


def _with_groups(name: str, count: int) -> w.Alter:
    return lambda rng, data: data.assign(**{name: rng.integers(count, size=len(data))})


def _with_years(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(year=rng.integers(1990, 2020, len(data)))


def _as_bytes(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: getattr(column.array, "codes", column) for name, column in data.items()})


def _risks_up_to_one(rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
    return rng.binomial(1, np.exp(np.minimum(0.7 * eta - 1.3, 0)))


BOUNDARY = Workload("boundary", 100_000, levels=(2, 3, 2, 2, 5), draw=_risks_up_to_one, link="log")
YEARS = Workload("years", 200_000, numeric=1, levels=(500,), alter=_with_years)
FEW_CLUSTERS = Workload("few clusters", 100_000, 3, (1000,), alter=_with_groups("id", 39))
MANY_CLUSTERS = Workload("many clusters", 1_000_000, alter=_with_groups("id", 50_000))
WIDE = Workload("wide", 100_000, numeric=3, levels=(1000,))
BYTES = Workload("bytes", 100_000, numeric=0, levels=(2,) * 600, alter=_as_bytes)


def _with_intervals(workload: Workload, data: pd.DataFrame, **options: Any) -> object:
    return rglm.confint(fit(workload, data, vcov=None, **options))


def _with_year(terms: str, data: pd.DataFrame) -> object:
    return estimates(rglm.glm(f"{YEARS.formula} + {terms}", rglm.binomial, data))


def _on_a_fit(name: str, workload: Workload, call: Callable[[Any], object], target: float | None) -> Cliff:
    return Cliff(name, workload, call, target, partial(fit, workload))


def cliffs() -> Iterator[Cliff]:
    for workload in (w.REGISTRY, w.COHORT, w.RATES, w.CENTRES, w.DENSE):
        printed, plain = (
            partial(printed_summary, workload),
            lambda data, of=workload: estimates(fit(of, data)),
        )
        yield Cliff(f"fit and print the summary of {workload.name}", workload, printed, 1.3, unit=plain)
    yield Cliff("log-binomial fit on its boundary", BOUNDARY, partial(fit, BOUNDARY))
    yield _on_a_fit("risk_ratios of that fit", BOUNDARY, lambda m: str(rglm.risk_ratios(m)), 300)
    yield Cliff(
        "raw cubic beside 500 levels, in fits with poly",
        YEARS,
        partial(_with_year, "year + I(year^2) + I(year^3)"),
        5,
        unit=partial(_with_year, "poly(year, 3)"),
    )
    for name, workload, target in (
        ("39 clusters and 1,000 levels", FEW_CLUSTERS, 40),
        ("50,000 clusters", MANY_CLUSTERS, 10),
    ):
        yield Cliff(
            f"fit and confint, {name}", workload, partial(_with_intervals, workload, cluster="id"), target
        )
    modified = partial(_with_intervals, replace(w.COHORT, family="poisson", link="log"))
    yield Cliff("fit and confint, modified Poisson", w.COHORT, modified, 5)
    yield _on_a_fit(
        'odds_ratios(ci="wald"), 1,000 columns', WIDE, lambda m: rglm.odds_ratios(m, ci="wald"), 1
    )
    yield _on_a_fit("odds_ratios(crude=True)", w.COHORT, lambda m: rglm.odds_ratios(m, crude=True), 12)
    for name in ("confint", "drop1", "anova", "Anova", "odds_ratios", "hatvalues", "augment"):
        yield _on_a_fit(f"{name} on cohort", w.COHORT, getattr(rglm, name), None)
    yield Cliff("fit of 600 int8 columns of 0 and 1", BYTES, lambda data: estimates(fit(BYTES, data)))


def _seconds(call: Callable[[Any], object], argument: Any) -> float:
    start = time.process_time()
    call(argument)
    return time.process_time() - start


def _row(cliff: Cliff, scale: float) -> list[str]:
    data = cliff.workload.simulate(scale)
    cliff.plain_fit(data)
    prepared = cliff.prepare(data)
    tracemalloc.start()
    cliff.call(prepared)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    plain, timed = [], []
    while len(timed) < _MOST_RUNS and sum(timed) < _SECONDS_FOR_RUNS:
        plain.append(_seconds(cliff.plain_fit, data))
        timed.append(_seconds(cliff.call, cliff.prepare(data)))
    fits, columns = min(timed) / min(plain), data[cliff.workload.columns].memory_usage(index=False).sum()
    missed = cliff.target is not None and float(rounded(fits).replace(",", "")) > cliff.target
    target = "" if cliff.target is None else f"{cliff.target:g}{', **missed**' if missed else ''}"
    sizes = (rounded(number) for number in (min(timed), fits))
    return [cliff.name, f"{len(data):,}", *sizes, target, rounded(peak), rounded(columns / 1e6)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.cliffs", description=__doc__)
    parser.add_argument("names", nargs="*", help="only the calls whose names hold one of these")
    parser.add_argument("--scale", type=float, default=1, help="this fraction of each workload's rows")
    options = parser.parse_args()
    warnings.simplefilter("ignore", rglm.RglmWarning)
    print("| Call | Rows | Seconds | Fits | Target | Peak, MB | Columns used, MB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for cliff in cliffs():
        if any(part in cliff.name for part in options.names or [""]):
            print(f"| {' | '.join(_row(cliff, options.scale))} |", flush=True)
    print(f"\n{hardware()}")


if __name__ == "__main__":
    main()
