"""How each tool is called: a table and a model in, estimates and standard errors out."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import rglm
from benchmarks.workloads import Workload

GLUM_TOLERANCE = 1e-8
SETTINGS = (
    f"glum has alpha=0, gradient_tol={GLUM_TOLERANCE:g} (its default is 1e-4) and robust=False, and gets "
    "columns in place of a formula. rustystats gets a Polars table, made before the clock starts. fastglm "
    'has method=2 (Cholesky), and its time includes model.matrix. rglm has vcov="model" when it is raced. '
    "Convergence is otherwise at each tool's default."
)


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Python:
    """`call(prepare(data))`, of which only `call` is timed. `answer` picks the numbers to compare."""

    call: Callable[[Any], Any]
    prepare: Callable[[pd.DataFrame], Any] = _unchanged
    answer: Callable[[Any], Any] = _unchanged
    module: str = "rglm"  # imported before the clock starts


@dataclass(frozen=True)
class Measured:
    """A figure that is not the time of one call: memory, a start-up, or a budget to stay within."""

    figure: Callable[[pd.DataFrame], float]


@dataclass(frozen=True)
class R:
    """As `Python`, in R. The data are `d`, and `answer` finds the value of `call` in `result`."""

    call: str
    prepare: str = ""
    answer: str = "result"
    model: str = ""  # a call whose value is kept as `m` for the cases that follow


Entrant = Python | Measured | R


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def to_polars(data: pd.DataFrame) -> Any:
    import polars

    # An Enum keeps the order of the levels, and so the reference.
    levels = {name: polars.Enum(data[name].cat.categories) for name in data.select_dtypes("category")}
    return polars.from_pandas(data).cast(levels)


def fit(workload: Workload, data: Any, **options: Any) -> Any:
    family = getattr(rglm, workload.family)(link=workload.link)
    if workload.groups:
        return rglm.glmer(workload.formula, family, data, **options)
    # The peers give the model's own errors, whatever the weights and the outcome.
    options = {"offset": workload.offset, "weights": workload.weights, "vcov": "model", **options}
    return rglm.glm(workload.formula, family, data, **options)


def estimates(model: Any) -> list[Any]:
    return [rglm.coef(model), np.sqrt(np.diag(rglm.vcov(model)))]


def printed_summary(workload: Workload, data: Any) -> str:
    """With the deviances and AIC and, since the errors are left to their default, the check of dispersion."""
    return str(rglm.summary(fit(workload, data, vcov=None)))


def rglm_fit(
    workload: Workload, prepare: Callable[[pd.DataFrame], Any] = _unchanged, **options: Any
) -> Python:
    return Python(lambda data: estimates(fit(workload, data, **options)), prepare)


def glum(workload: Workload, prepare: Callable[[pd.DataFrame], Any] = _unchanged) -> Python:
    def call(data: Any) -> list[Any]:
        from glum import GeneralizedLinearRegressor

        model = GeneralizedLinearRegressor(
            family=workload.family.lower(),
            link=workload.link,
            formula=workload.formula.removeprefix("y ~ ") if workload.interaction else None,
            alpha=0,
            drop_first=True,
            gradient_tol=GLUM_TOLERANCE,
            robust=False,
            expected_information=workload.family == "Gamma",
        )
        # glum 3.4 cannot read the categories of Polars 2.
        data = (data if isinstance(data, pd.DataFrame) else data.to_pandas())[workload.columns].dropna()
        text = data.select_dtypes(exclude=["number", "category"])
        columns = data[workload.predictors].astype(dict.fromkeys(text, "category"))
        # glum is quicker from bare columns than from a formula, so only an interaction gets one.
        rows = {
            "X": data if workload.interaction else columns,
            "y": data["y"].to_numpy(),
            "offset": workload.offset and data[workload.offset].to_numpy(),
            "sample_weight": workload.weights and data[workload.weights].to_numpy(),
        }
        return [model.fit(**rows, store_covariance_matrix=True), rows]

    def answer(result: list[Any]) -> list[Any]:
        # glum estimates a dispersion for every family and multiplies by n / (n - p). Both are undone here.
        model, rows = result
        errors = model.std_errors(**rows, dispersion=None if workload.family == "Gamma" else 1)
        total = rows["sample_weight"].sum() if workload.weights else len(rows["y"])
        return [model.intercept_, model.coef_, errors * np.sqrt(1 - len(errors) / total)]

    return Python(call, prepare, answer, "glum")


def rustystats(workload: Workload) -> Python:
    """Given Polars, which is what it reads."""

    def call(data: Any) -> list[Any]:
        from rustystats import glm_dict

        data = data.drop_nulls()
        kinds = {
            name: "linear" if data[name].dtype.is_numeric() else "categorical" for name in workload.predictors
        }
        model = glm_dict(
            "y",
            {name: {"type": kind} for name, kind in kinds.items()},
            data,
            family=workload.family.lower(),
            link=workload.link,
            offset=workload.offset,
            weights=workload.weights,
        ).fit()
        return [model.params, model.bse()]

    return Python(call, lambda data: to_polars(data[workload.columns]), module="rustystats")


def statsmodels(workload: Workload) -> Python:
    def call(data: pd.DataFrame) -> list[Any]:
        from statsmodels.formula.api import glm
        from statsmodels.genmod import families

        family = getattr(families, workload.family.title())()
        model = glm(
            workload.formula, data, family=family, offset=workload.offset and data[workload.offset]
        ).fit()
        return [model.params, model.bse]

    return Python(call, module="statsmodels.formula.api")


def gpboost(workload: Workload) -> Python:
    """It stops short of the maximum of Laplace's approximation, so its answer is not compared."""

    def call(data: pd.DataFrame) -> Any:
        from gpboost import GPModel

        columns = pd.get_dummies(data[workload.predictors], drop_first=True, dtype=float).assign(one=1.0)
        model = GPModel(group_data=data[list(workload.groups)], likelihood="bernoulli_logit")
        model.fit(y=data["y"], X=columns)
        return model.get_coef(std_err=True)

    return Python(call, answer=lambda _: [], module="gpboost")


def _r_family(workload: Workload) -> str:
    return f'{workload.family}("{workload.link}")'


def r_glm_call(workload: Workload) -> str:
    extras = f"offset = {workload.offset or 'NULL'}, weights = {workload.weights or 'NULL'}"
    return f"glm({workload.formula}, {_r_family(workload)}, d, {extras})"


def r_fit(call: str, package: str = "stats") -> R:
    return R(f"m <- {call}; c(coef(m), sqrt(diag(vcov(m))))", f"library({package})")


def r_glm(workload: Workload) -> R:
    return r_fit(r_glm_call(workload))


def fastglm(workload: Workload, function: str = "fastglm", options: str | None = None) -> R:
    arguments = [f"model.matrix({workload.formula}, d)", "d$y", "method = 2"]
    arguments += [
        f"{name} = d${getattr(workload, name)}" for name in ("offset", "weights") if getattr(workload, name)
    ]
    arguments.append(options or f"family = {_r_family(workload)}")
    return R(
        f"m <- {function}({', '.join(arguments)}); c(m$coefficients, m$se)",
        "library(fastglm); library(splines)",
    )
