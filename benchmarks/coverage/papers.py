"""Studies and calls for stratified tables, attributable fractions, propensity weights and replicates."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import linalg, stats
from scipy.special import expit, logit

import rglm
from benchmarks.coverage.calls import Fitted, Verdicts, outside
from rglm import binomial
from rglm.arrays import Floats
from rglm.fit.fit import Fit

_Z = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)


@dataclass(frozen=True)
class Strata:
    """`count` strata with these numbers of exposed and other people, and one `value` of the `measure`."""

    count: int
    exposed: int
    others: int
    measure: Literal["OR", "RR", "RD"]
    value: float
    risks: tuple[float, float] = (0.1, 0.4)

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        size = self.exposed + self.others
        stratum, x = (
            np.repeat(np.arange(self.count), size),
            np.tile(np.arange(size) < self.exposed, self.count),
        )
        risk = np.linspace(*self.risks, self.count)[stratum]
        raised = {
            "OR": expit(logit(risk) + np.log(self.value)),
            "RR": risk * self.value,
            "RD": risk + self.value,
        }
        return pd.DataFrame(
            {"y": rng.binomial(1, np.where(x, raised[self.measure], risk)), "x": x, "s": stratum}
        )


def mantel_haenszel(fitted: Fitted) -> Verdicts:
    study = fitted.study
    assert isinstance(study, Strata)
    found = rglm.two_by_two("y ~ x", fitted.data, strata="s", measures=study.measure).to_frame()
    if study.count == 1:
        yield "two_by_two", outside(found.iloc[0], study.value)
        return
    yield "Mantel-Haenszel", outside(found.iloc[-1], study.value)
    if study.exposed + study.others >= 20:
        p_value = found.p_homogeneity.iloc[-1]
        yield "homogeneity", np.nan if np.isnan(p_value) else float(p_value < 0.05)


@dataclass(frozen=True)
class Confounded:
    """z drives the exposure x with this `strength`, and the risk y and the measurement `value`.

    `product` makes the effect of x vary with z. With `cases` they are sampled apart from the other `people`,
    and the disease is rare; `matched` controls share their case's z, as do the people of one of the `sites`.
    """

    people: int
    strength: float = 0.8
    exposed: float = 0.35
    product: float = 0.0
    effect: float = 0.8
    cases: int = 0
    matched: bool = False
    sites: int = 0

    def propensity(self, z: Floats) -> Floats:
        return expit(logit(self.exposed) + self.strength * z)

    def predictor(self, x: Floats | int, z: Floats) -> Floats:
        return -1.2 + 0.5 * z + (self.effect + self.product * z) * x

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        size = self.people
        site, z = np.arange(size) % (self.sites or self.cases or size), rng.normal(size=size)
        if not self.cases:
            x = rng.binomial(1, self.propensity(z := z[site]))
            eta = self.predictor(x, z)
            y, value = rng.binomial(1, expit(eta)), eta + rng.normal(size=size)
            return pd.DataFrame({"y": y, "value": value, "x": x, "z": z, "site": site})
        y, rates = np.arange(size) < self.cases, self._rates(_Z)
        z[y] = rng.choice(_Z, self.cases, p=rates.sum(axis=0) / rates.sum())
        z = z[site] if self.matched else z
        x = rng.binomial(1, np.where(y, self._rates(z)[1] / self._rates(z).sum(axis=0), self.propensity(z)))
        return pd.DataFrame({"y": y, "x": x, "z": z, "site": site})

    def means(self, estimand: str, *, risks: bool) -> list[float]:
        """If nobody and if everyone in that population were exposed."""
        chance = self.propensity(_Z)
        weights = {"ATE": None, "ATT": chance, "overlap": chance * (1 - chance)}[estimand]
        predictors = [self.predictor(x, _Z) for x in (0, 1)]
        return [float(np.average(expit(eta) if risks else eta, weights=weights)) for eta in predictors]

    @property
    def fraction(self) -> float:
        mean, chance = np.exp if self.cases else expit, self.propensity(_Z)
        without, exposed = (mean(self.predictor(x, _Z)) for x in (0, 1))
        return float(1 - without.sum() / (chance @ exposed + (1 - chance) @ without))

    def _rates(self, z: Floats) -> Floats:
        """Of cases without and with the exposure."""
        chance = self.propensity(z)
        return np.array([(1 - chance) * np.exp(self.predictor(0, z)), chance * np.exp(self.predictor(1, z))])


def attributable_fraction(fitted: Fitted) -> Verdicts:
    study = fitted.study
    assert isinstance(study, Confounded)
    found = rglm.attributable_fraction(
        fitted.model, "x", sampling="case-control" if study.cases else "cohort"
    )
    yield "attributable_fraction", outside(found.iloc[0], study.fraction)


def contrasts(fitted: Fitted) -> Verdicts:
    study, data = fitted.study, fitted.data
    assert isinstance(study, Confounded)
    for estimand, newdata in (("ATE", None), ("ATT", data[data.x == 1])):
        without, exposed = study.means(estimand, risks=fitted.model.rows.outcome.binary)
        truths = {"difference": exposed - without} | ({"ratio": exposed / without} if without > 0 else {})
        for contrast, truth in truths.items():
            found = rglm.standardize(fitted.model, "x", contrast=contrast, newdata=newdata)
            yield f"standardize, {contrast}, {estimand}", outside(found.iloc[0], truth)


def ipw(fitted: Fitted) -> Verdicts:
    study, propensity = fitted.study, rglm.glm("x ~ z", binomial, fitted.data)
    assert isinstance(study, Confounded)
    for estimand in ("ATE", "ATT", "overlap"):
        weights = rglm.ipw(propensity, estimand)
        for outcome, family, scale in (("y", binomial, logit), ("value", rglm.gaussian, float)):
            without, exposed = map(scale, study.means(estimand, risks=outcome == "y"))
            line = rglm.lincom(rglm.glm(f"{outcome} ~ x", family, fitted.data, weights=weights), {"x": 1})
            yield f"ipw, {estimand}, {family.name}", outside(line.iloc[0], exposed - without)


def with_replicates(formula: str, method: str, data: pd.DataFrame, rng: np.random.Generator) -> Fit:
    """For a study of sites, two to a stratum."""
    sites = np.arange(data.site.max() + 1)
    signs = np.where(sites % 2, 1, -1)[:, None]
    if method == "JK1":
        factors = (1 - np.eye(len(sites))) * len(sites) / (len(sites) - 1)
    elif method == "bootstrap":
        factors = 1 + signs * rng.choice([-1, 1], (len(sites) // 2, 50))[sites // 2]
    else:
        halves = linalg.hadamard(2 ** (len(sites) // 2).bit_length())[1 + sites // 2]
        factors = 1 + signs * halves * (0.7 if method == "Fay" else 1)
    design = rglm.svrepdesign(
        data=data,
        weights="~w",
        repweights=factors[data.site],
        type=method,
        rho=0.3 if method == "Fay" else None,
        combined_weights=False,
    )
    return rglm.svyglm(formula, design, family=binomial)
