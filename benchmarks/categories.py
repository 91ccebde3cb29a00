"""The races of polr and multinom."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import rglm
from benchmarks.entrants import Entrant, Python, R, estimates
from benchmarks.workloads import Draw, Workload


def _ordered(count: int) -> Draw:
    cuts = np.linspace(-1.5, 2.5, count - 1)
    return lambda rng, eta: np.searchsorted(cuts, eta + rng.logistic(size=len(eta)))


def _unordered(count: int) -> Draw:
    slopes = np.linspace(0, 1, count)[:, None]
    return lambda rng, eta: (slopes * (eta - 1) + rng.gumbel(size=(count, len(eta)))).argmax(axis=0)


STAGES = Workload("stages", 200_000, draw=_ordered(6))
MANY_STAGES = Workload("20 stages", 200_000, draw=_ordered(20))
SUBTYPES = Workload("subtypes", 200_000, draw=_unordered(4))
MANY_SUBTYPES = Workload("10 subtypes", 50_000, draw=_unordered(10))


def _ours(function: Callable[..., Any], workload: Workload) -> Python:
    def coefficients_alone(found: list[Any]) -> list[Any]:
        return [found[0], found[1][: len(found[0])]]

    return Python(lambda data: estimates(function(workload.formula, data)), answer=coefficients_alone)


def _orm(workload: Workload) -> R:
    errors = "sqrt(diag(vcov(m, intercepts = 'none')))"
    call = f"{{m <- orm({workload.formula}, d); list(coef(m), {errors})}}"
    return R(call, "suppressMessages(library(rms))", "c(tail(result[[1]], length(result[[2]])), result[[2]])")


def _mnlogit(workload: Workload) -> Python:
    def call(data: pd.DataFrame) -> list[Any]:
        from statsmodels.formula.api import mnlogit

        model = mnlogit(workload.formula, data).fit(disp=False)
        return [model.params, model.bse]

    def by_equation(found: list[Any]) -> list[Any]:
        """patsy puts the factors before the numbers."""
        is_number = found[0].index.str.startswith("x")
        order = np.r_[0, np.flatnonzero(is_number), np.flatnonzero(~is_number)[1:]]
        return [table.to_numpy()[order].T.ravel() for table in found]

    return Python(call, answer=by_equation, module="statsmodels.formula.api")


def races() -> Iterator[tuple[Workload, Entrant, dict[str, Entrant], float]]:
    """Each workload with rglm's call, its fastest peer's, and the ratio aimed for."""
    for workload, target in ((STAGES, 15), (MANY_STAGES, 2)):
        yield workload, _ours(rglm.polr, workload), {"rms": _orm(workload)}, target
    for workload, target in ((SUBTYPES, 10), (MANY_SUBTYPES, 2)):
        yield workload, _ours(rglm.multinom, workload), {"statsmodels": _mnlogit(workload)}, target
