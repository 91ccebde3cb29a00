"""Simulated data, the same on every run, and the model that is fitted to each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

Draw = Callable[[np.random.Generator, np.ndarray], np.ndarray]
Alter = Callable[[np.random.Generator, pd.DataFrame], pd.DataFrame]
Clusters = Callable[[np.random.Generator, int], dict[str, np.ndarray]]


def events(intercept: float = -1.7, risk: Callable[[np.ndarray], np.ndarray] = expit) -> Draw:
    return lambda rng, eta: rng.binomial(1, risk(intercept + eta))


_COMMON_EVENTS = events()


@dataclass(frozen=True)
class Workload:
    """An outcome y, correlated and uncentred columns x1, x2, ..., and unbalanced factors f1, f2, ..."""

    name: str
    rows: int
    numeric: int = 5
    levels: tuple[int, ...] = (2, 3, 2, 2, 8, 12)
    draw: Draw = _COMMON_EVENTS
    alter: Alter = lambda rng, data: data
    family: str = "binomial"
    link: str = "logit"
    offset: str | None = None
    weights: str | None = None
    interaction: str | None = None
    groups: tuple[str, ...] = ()

    @property
    def predictors(self) -> list[str]:
        return [f"x{i + 1}" for i in range(self.numeric)] + [f"f{i + 1}" for i in range(len(self.levels))]

    @property
    def columns(self) -> list[str]:
        return ["y", *self.predictors, *self.groups, *filter(None, [self.offset, self.weights])]

    @property
    def formula(self) -> str:
        terms = [name for name in self.predictors if name not in (self.interaction or "")]
        return "y ~ " + " + ".join(
            [*terms, *filter(None, [self.interaction]), *(f"(1 | {g})" for g in self.groups)]
        )

    def simulate(self, scale: float) -> pd.DataFrame:
        rows = self.scaled_rows(scale)
        rng = np.random.default_rng(2024)
        shared, eta, columns = rng.normal(size=rows), np.zeros(rows), {}
        for i in range(self.numeric):
            standard = 0.6 * shared + 0.8 * rng.normal(size=rows)
            columns[f"x{i + 1}"] = 50 / (1 + i % 5) + 10 / (1 + i % 5) * standard
            # x4 has no effect, so that step has something to drop.
            eta += (i != 3) * (-1) ** i * 0.6 / self.numeric**0.5 * standard
        for i, count in enumerate(self.levels):
            share = np.linspace(2, 1, count)
            codes = rng.choice(count, rows, p=share / share.sum())
            columns[f"f{i + 1}"] = pd.Categorical.from_codes(codes, [f"L{k:03}" for k in range(count)])
            effects = rng.normal(size=count) * 0.7 / len(self.levels) ** 0.5
            eta += (effects - effects.mean())[codes]
        if self.offset:
            columns[self.offset] = np.log(rng.uniform(0.5, 5, rows))
            eta += columns[self.offset]
        if self.weights:
            columns[self.weights] = rng.integers(1, 5, rows)
        return self.alter(rng, pd.DataFrame({"y": self.draw(rng, eta), **columns}))

    def scaled_rows(self, scale: float) -> int:
        return max(int(round(self.rows * scale, -3)), min(self.rows, 5000))


def _factors_as(dtype: object) -> Alter:
    return lambda rng, data: data.astype(dict.fromkeys(data.select_dtypes("category"), dtype))


def _flags(as_numbers: bool) -> Alter:
    def alter(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
        for name in data.select_dtypes("category"):
            # Thinned to the 3 to 30% that comorbidities have.
            codes = data[name].cat.codes.astype("int64") * (rng.random(len(data)) < rng.uniform(0.1, 0.9))
            data[name] = codes if as_numbers else pd.Categorical.from_codes(codes, ["no", "yes"])
        return data

    return alter


def _with_missing(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(**{name: data[name].mask(rng.random(len(data)) < 0.05) for name in ("x1", "x2", "f5")})


def _with_gaps(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    shares = {"x1": 0.25, "x2": 0.15, "x3": 0.1, "f1": 0.1, "f2": 0.2}
    return data.assign(**{name: data[name].mask(rng.random(len(data)) < shares[name]) for name in shares})


def _with_unused(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    return data.join(pd.DataFrame(rng.random((500, len(data))).T).add_prefix("unused"))


def _with_exposures(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    return data.join(pd.DataFrame(rng.normal(size=(1000, len(data))).T).add_prefix("exposure"))


def _with_extras(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(clinic=rng.integers(1000, size=len(data)), extra=rng.normal(size=len(data)))


def _resampled(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    return data.iloc[rng.integers(500, size=len(data))].assign(resample=np.arange(len(data)) // 500)


def _in_fives(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(id=np.arange(len(data)) // 5)


def _multilevel(name: str, rows: int, spreads: dict[str, float], clusters: Clusters) -> Workload:
    """Cohort terms, and a normal intercept with one of the `spreads` for each level of `clusters`."""

    def draw(rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        for level, codes in clusters(np.random.default_rng(0), len(eta)).items():
            eta = eta + rng.normal(0, spreads[level], codes.max() + 1)[codes]
        return _COMMON_EVENTS(rng, eta)

    return Workload(
        name,
        rows,
        draw=draw,
        alter=lambda _, data: data.assign(**clusters(np.random.default_rng(0), len(data))),
        groups=tuple(spreads),
    )


def _at_random(**sizes: int) -> Clusters:
    """Crossed levels, whose clusters have these mean sizes."""
    return lambda rng, rows: {level: rng.integers(rows // size, size=rows) for level, size in sizes.items()}


def _villages(rng: np.random.Generator, rows: int) -> dict[str, np.ndarray]:
    village = rng.integers(rows // 20, size=rows)
    return {"village": village, "district": village // 25}


def _surveyed(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    psu = rng.integers(1000, size=len(data))
    return data.assign(psu=psu, stratum=psu // 10, weight=rng.uniform(50, 500, len(data)))


def _one_case_in_five(rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
    utility = (eta + rng.gumbel(size=len(eta))).reshape(-1, 5)
    return (utility == utility.max(axis=1, keepdims=True)).ravel().astype("int64")


def _correlated_in_fives(rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
    return events()(rng, eta + rng.normal(size=len(eta) // 5).repeat(5))


def _overdispersed(rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
    return rng.negative_binomial(2, 2 / (2 + np.exp(eta)))


REGISTRY = Workload("registry", 2_000_000, numeric=0)
COHORT = Workload("cohort", 1_000_000, alter=_with_extras)
RATES = Workload(
    "rates",
    1_000_000,
    numeric=3,
    draw=lambda rng, eta: rng.poisson(np.exp(eta - 2.8)),
    family="poisson",
    link="log",
    offset="log_years",
)
CENTRES = Workload("centres", 300_000, numeric=3, levels=(2, 3, 200))
DENSE = Workload("dense", 500_000, numeric=50, levels=())
STUDY = replace(COHORT, name="study", rows=20_000)
SCREEN = replace(STUDY, name="screen", alter=_with_exposures)
SMALL = Workload("small", 500, numeric=3, levels=(2, 3, 2))

_ROWS = 500_000
TEXT = [
    Workload("object text", _ROWS, alter=_factors_as(object)),
    Workload("str text", _ROWS, alter=_factors_as("str")),
    Workload("Arrow text", _ROWS, alter=_factors_as("large_string[pyarrow]")),
]
POLARS = Workload("Polars", _ROWS)
MISSING = Workload("5% missing", _ROWS, alter=_with_missing)
UNUSED = Workload("500 unused columns", 200_000, alter=_with_unused)
FLAGS = [
    Workload("40 flags as numbers", _ROWS, numeric=1, levels=(2,) * 40, alter=_flags(as_numbers=True)),
    Workload("40 flags as factors", _ROWS, numeric=1, levels=(2,) * 40, alter=_flags(as_numbers=False)),
]
MANY_LEVELS = Workload("300 and 500 levels", _ROWS, numeric=3, levels=(300, 500))
FACTOR_BY_FACTOR = Workload("factor by factor", _ROWS, interaction="f5 * f6")
FACTOR_BY_SPLINE = Workload("factor by spline", _ROWS, interaction="f5 * bs(x1, df=5)")
SORTED = Workload(
    "sorted by outcome", _ROWS, alter=lambda rng, data: data.sort_values("y", ignore_index=True)
)
RARE = Workload("0.1% events", 1_000_000, draw=events(-6.9))
PROBIT = Workload("probit", _ROWS, draw=events(-1.1, ndtr), link="probit")
GAMMA = Workload("Gamma", _ROWS, draw=lambda rng, eta: rng.gamma(2, np.exp(eta)), family="Gamma", link="log")
COUNTS = Workload("negative binomial", _ROWS, draw=_overdispersed, family="negative_binomial", link="log")
LOG_BINOMIAL = Workload("log-binomial", _ROWS, draw=events(-6.6, lambda eta: np.exp(eta / 3)), link="log")
WEIGHTED = Workload("weights", _ROWS, weights="w")
FIRTH = Workload("Firth", 100_000)
BOOTSTRAP = replace(SMALL, name="1,000 bootstrap refits", rows=500_000, alter=_resampled)

FIRTH_STUDY = Workload("Firth with intervals", 5000, numeric=6, levels=(2, 2, 2, 2))
MATCHED = Workload("clogit", 500_000, 3, (2, 3, 2), draw=_one_case_in_five, alter=_in_fives)
REPEATED = Workload("geeglm", 500_000, 3, (2, 3, 2), draw=_correlated_in_fives, alter=_in_fives)
SURVEY = Workload("svyglm", 500_000, alter=_surveyed)
GAPS = Workload("gaps", 20_000, alter=_with_gaps)
HOSPITALS = _multilevel("hospitals", 100_000, {"hospital": 0.5}, _at_random(hospital=200))
VILLAGES = _multilevel("villages", 30_000, {"village": 0.5, "district": 0.4}, _villages)
CROSSED = _multilevel("crossed", 50_000, {"area": 0.4, "hospital": 0.5}, _at_random(area=50, hospital=250))
HOUSEHOLDS = _multilevel("households", 100_000, {"household": 1}, _at_random(household=4))
PATIENTS = _multilevel("patients", 1_000_000, {"patient": 0.8}, _at_random(patient=10))
TEN_MILLION = Workload("ten million", 10_000_000)
