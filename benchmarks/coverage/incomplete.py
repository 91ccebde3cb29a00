"""Studies with values missing at random, more often for some outcomes, so that complete cases are biased."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import rglm
from benchmarks.coverage.calls import Call, Fitted, Verdicts, outside
from rglm.arrays import Floats
from rglm.families.family import Family
from rglm.fit.fit import Fit


@dataclass(frozen=True)
class Incomplete:
    """`truths` are coefficients of the `formula`. `curve` is the log ratio of x = 1.5 against x = 0."""

    name: str
    draw: Callable[[np.random.Generator], pd.DataFrame]
    formula: str
    truths: Mapping[str, float]
    family: Family = rglm.binomial
    imputed_with: str | None = None
    curve: float | None = None
    design: Mapping[str, str] = field(default_factory=dict)

    def fit(self, data: pd.DataFrame, rng: np.random.Generator) -> Fit:
        """With fewer tables and sweeps than the defaults, which can only make it harder."""
        imputed = rglm.mice(
            data,
            self.imputed_with or self.formula,
            family=self.family,
            m=5,
            maxit=5,
            seed=int(rng.integers(2**32)),
        )
        if self.design:
            return rglm.svyglm(self.formula, rglm.svydesign(**self.design, data=imputed), family=self.family)
        return (rglm.glmer if "|" in self.formula else rglm.glm)(self.formula, self.family, imputed)

    @property
    def calls(self) -> list[Call]:
        return [self.confint] if self.curve is None else [self.confint, self.dose_response]

    def confint(self, fitted: Fitted) -> Verdicts:
        found = rglm.tidy(fitted.model, conf_int=True).set_index("term")
        for term, truth in self.truths.items():
            yield f"confint, {term}", outside(found.loc[term], truth)

    def dose_response(self, fitted: Fitted) -> Verdicts:
        assert self.curve is not None
        found = rglm.dose_response(fitted.model, "x", reference=0, at=[1.5]).to_frame()
        yield "dose_response", outside(found.iloc[0], np.exp(self.curve))


def _lose(rng: np.random.Generator, data: pd.DataFrame, log_odds: Floats, *names: str) -> pd.DataFrame:
    return data.assign(**{name: data[name].mask(rng.random(len(data)) < expit(log_odds)) for name in names})


def _skewed(rng: np.random.Generator, size: int = 500) -> pd.DataFrame:
    """A lognormal exposure, and a confounder that is zero in half of the people."""
    z = rng.binomial(1, 0.5, size)
    packs = rng.binomial(1, 0.35 + 0.3 * z) * rng.gamma(2, 0.5, size)
    x = np.exp(0.3 * z + 0.2 * packs + 0.7 * rng.normal(size=size))
    y = rng.binomial(1, expit(-1.6 + 0.4 * x + 0.5 * packs + 0.4 * z))
    return _lose(
        rng, pd.DataFrame({"y": y, "x": x, "packs": packs, "z": z}), -1.5 + 1.5 * y * z, "x", "packs"
    )


def _categories(rng: np.random.Generator, size: int = 500) -> pd.DataFrame:
    """Four grades, and four regions of which one is rare."""
    z = rng.normal(size=size)
    grade = np.digitize(0.8 * z + rng.logistic(size=size), [-1, 0.3, 1.6])
    chances = softmax(np.array([0, -0.3, -0.6, -2]) + np.outer(z, [0, 0.6, -0.6, 0.3]), axis=1)
    region = rng.multinomial(1, chances).argmax(axis=1)
    eta = -1.2 + 0.5 * z + np.array([0, 0.3, 0.7, 1])[grade] + np.array([0, 0.6, -0.4, 0.5])[region]
    y = rng.binomial(1, expit(eta))
    data = pd.DataFrame({"y": y, "z": z, "region": np.array(list("ABCD"))[region]})
    data["grade"] = pd.Categorical(grade + 1, ordered=True)
    return _lose(rng, data, -1.4 + y + 0.7 * y * z, "grade", "region")


def _curved(rng: np.random.Generator, size: int = 600) -> pd.DataFrame:
    z = rng.normal(size=size)
    x = 0.5 * z + 0.85 * rng.normal(size=size)
    y = rng.binomial(1, expit(-1.3 + 0.2 * x + 0.6 * x**2 + 0.5 * z))
    return _lose(rng, pd.DataFrame({"y": y, "x": x, "z": z}), -1.3 + y + 0.5 * z, "x")


def _surveyed(rng: np.random.Generator, size: int = 800) -> pd.DataFrame:
    """Forty units that differ in x, in twenty strata. The oversampled have a low `w`, and answer less."""
    unit, over = rng.integers(40, size=size), rng.binomial(1, 0.5, size)
    z = rng.normal(size=size)
    x = 0.4 * z + 0.6 * over + 0.3 * rng.normal(size=40)[unit] + rng.normal(size=size)
    y = rng.binomial(1, expit(-1 + 0.5 * x + 0.4 * z))
    data = pd.DataFrame({"y": y, "x": x, "z": z, "unit": unit, "stratum": unit // 2, "w": 300 - 200 * over})
    return _lose(rng, data, -1.7 + y + over, "x")


def _measured(rng: np.random.Generator, size: int = 300) -> pd.DataFrame:
    """The terms explain three quarters of the outcome, which has gaps of its own."""
    z = rng.binomial(1, 0.5, size)
    x = np.exp(0.4 * z + 0.6 * rng.normal(size=size))
    y = 1 + np.log(x) + 0.5 * z + np.log(x) * z + 0.7 * rng.normal(size=size)
    data = _lose(rng, pd.DataFrame({"y": y, "x": x, "z": z}), -1.8 + 0.6 * y, "x")
    return data.assign(y=data.y.mask(data.x.notna() & (rng.random(size) < 0.1 + 0.15 * z)))


def _followed(rng: np.random.Generator, size: int = 400) -> pd.DataFrame:
    z, years = rng.normal(size=size), rng.uniform(0.2, 5, size)
    x, smoker = 0.5 * z + rng.normal(size=size), rng.binomial(1, expit(0.5 * z))
    y = rng.poisson(years * np.exp(-1.5 + 0.4 * x + 0.5 * smoker + 0.3 * z))
    data = pd.DataFrame({"y": y, "x": x, "smoker": smoker, "z": z, "years": years})
    return _lose(rng, data, -1.5 + (y > 0), "x", "smoker")


def _grouped(rng: np.random.Generator, size: int = 200) -> pd.DataFrame:
    """Half of a skewed measurement is lost, and only categories predict it."""
    a, b = rng.binomial(1, 0.5, (2, size))
    return _lose(
        rng, pd.DataFrame({"y": a + 0.5 * b + rng.gamma(4, 0.5, size), "a": a, "b": b}), a - 0.5, "y"
    )


def _clustered(rng: np.random.Generator, size: int = 600) -> pd.DataFrame:
    """Thirty clinics, which differ in x and in risk. The treatment t is a whole clinic's."""
    clinic = rng.integers(30, size=size)
    x, t = rng.normal(size=30)[clinic] + rng.normal(size=size), clinic % 2
    y = rng.binomial(1, expit(-0.8 + 0.5 * x + 0.5 * t + rng.normal(size=30)[clinic]))
    data = _lose(rng, pd.DataFrame({"y": y, "x": x, "t": t, "clinic": clinic}), -1.5 + y, "x")
    return data.assign(y=data.y.mask(data.x.notna() & (rng.random(size) < 0.25)))


STUDIES = [
    Incomplete("skewed numbers", _skewed, "y ~ x + packs + z", {"x": 0.4, "packs": 0.5, "z": 0.4}),
    Incomplete(
        "ordinal and nominal",
        _categories,
        "y ~ z + grade + region",
        {"z": 0.5, "grade4": 1, "regionB": 0.6, "regionD": 0.5},
    ),
    Incomplete("a spline", _curved, "y ~ bs(x, df=4) + z", {"z": 0.5}, curve=0.2 * 1.5 + 0.6 * 1.5**2),
    Incomplete(
        "a survey",
        _surveyed,
        "y ~ x + z",
        {"x": 0.5, "z": 0.4},
        imputed_with="y ~ (x + z) * w",
        design={"ids": "~unit", "strata": "~stratum", "weights": "~w"},
    ),
    Incomplete(
        "a logarithm in an interaction",
        _measured,
        "y ~ log(x) * z",
        {"log(x)": 1, "z": 0.5, "log(x):z": 1},
        rglm.gaussian,
    ),
    Incomplete(
        "rates", _followed, "y ~ x + smoker + z + offset(log(years))", {"x": 0.4, "smoker": 0.5}, rglm.poisson
    ),
    Incomplete("30 clusters", _clustered, "y ~ x + t + (1 | clinic)", {"x": 0.5, "t": 0.5}),
    Incomplete("categories alone predict", _grouped, "y ~ a + b", {"(Intercept)": 2, "a": 1}, rglm.gaussian),
]
