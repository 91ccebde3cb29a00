"""One model of a chain: fitted again in each sweep, and then drawn from its approximate posterior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rglm.arrays import Floats
from rglm.data.imputed import Method
from rglm.data.values import Factor, Value
from rglm.design.coding.columns import code_terms
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import MemorySource
from rglm.engine.optimise.control import Control
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rank import working_rows
from rglm.errors import RglmError
from rglm.expressions.memory import Memory, kind_of
from rglm.families.family import binomial, gaussian
from rglm.fit.kind import ModelKind, Problem, Solution
from rglm.fit.means import Means, Predictors
from rglm.formula.syntax import Formula, Name, Number
from rglm.formula.terms import expand
from rglm.models.glm.kind import Glm
from rglm.models.multinomial.kind import Multinomial
from rglm.models.ordinal.kind import Ordinal
from rglm.variance.estimates import Estimates
from rglm.variance.variance import Variance

KINDS: Mapping[Method, ModelKind] = {
    Method.MATCHING: Glm(gaussian),
    Method.LOGISTIC: Glm(binomial),
    Method.ORDINAL: Ordinal(),
    Method.MULTINOMIAL: Multinomial(),
}
MOST_PARAMETERS = 2000
# The draw moves each parameter by a standard error, so the last digits of the maximum are of no use.
_CONTROL = Control(epsilon=1e-10)
# So many pseudo-observations for each column leave a rare level without any once in e²⁰ times.
_PSEUDO_ROWS = 20


def main_effects(outcome: str, response: Value, predictors: Mapping[str, Value]) -> Design:
    """The design of a regression on these columns as they stand. Its variables are keyed by their names."""
    levels = {name: value.levels for name, value in predictors.items() if isinstance(value, Factor)}
    parsed = expand(Formula(Name(outcome), Number(1)))
    terms = replace(
        parsed,
        variables={name: Name(name) for name in predictors},
        terms=tuple((name,) for name in predictors),
    )
    names, coded = code_terms(terms, levels, {}, {})
    sources = {name: (name,) for name in predictors}
    return Design(terms, names, coded, levels, sources, {}, {}, kind_of(response), Memory())


@dataclass(frozen=True)
class Draw:
    """A model with its parameters at `theta`, and its `dispersion`."""

    solution: Solution
    theta: Floats
    dispersion: float

    @property
    def at_maximum(self) -> "Draw":
        return replace(self, theta=self.solution.maximum.theta)

    def predictors(self, frame: Frame) -> Predictors:
        solution, maximum = self.solution, self.solution.maximum
        variance = Variance(covariance=maximum.covariance)
        estimates = Estimates(solution.parameters, self.theta, variance, maximum.separation)
        return Predictors(solution.rows.encoder.matrix(frame), frame, estimates)

    def linear(self, frame: Frame) -> Floats:
        """The linear predictor of a model that has one."""
        return np.asarray(self.predictors(frame).channels[0])

    def probabilities(self, frame: Frame, count: int) -> Floats:
        """Of each of the `count` categories, as categories by rows."""
        means, predictors = self.solution.means, self.predictors(frame)
        assert isinstance(means, Means)
        if count == 2:
            second = means(predictors, 0).value
            return np.array([1 - second, second])
        # Thresholds that were drawn out of order leave a rare category with no chance.
        return means.of_categories(predictors, count).clip(0)


class Regression:
    """It starts each fit from the last, and keeps the pseudo-observations once they have been needed."""

    def __init__(
        self, name: str, kind: ModelKind, design: Design, observed: int, categories: int = 0
    ) -> None:
        self._name, self._kind, self.design, self.categories = name, kind, design, categories
        self._last: Solution | None = None
        self._separates = False
        width = len(design.names)
        if observed <= width + 1:
            raise RglmError(
                f"{name} is observed in {observed:,} rows, too few to estimate its imputation model, which "
                f"has {width:,} columns. Leave it out, or choose fewer predictors with formula=."
            )
        if (size := width * max(categories - 1, 1)) > MOST_PARAMETERS:
            raise RglmError(
                f"The imputation model of {name} would have up to {size:,} parameters, and the limit is "
                f"{MOST_PARAMETERS:,}. Merge categories, or choose fewer predictors with formula=."
            )

    def draw(self, frame: Frame, rng: np.random.Generator, *, same_rows: bool = False) -> Draw:
        """`same_rows` promises that the frame is as it was the last time."""
        if not same_rows or self._last is None:
            self._last = self._fit(frame, rng)
        solution, maximum = self._last, self._last.maximum
        likelihood = solution.likelihood
        dispersion = likelihood.dispersion
        if np.isfinite(likelihood.df):
            dispersion *= likelihood.df / rng.chisquare(likelihood.df)
        noise = _square_root(maximum.covariance) @ rng.standard_normal(len(maximum.theta))
        return Draw(solution, maximum.theta + np.sqrt(dispersion) * noise, dispersion)

    def _fit(self, frame: Frame, rng: np.random.Generator) -> Solution:
        solution = self._solve(self._augmented(frame, rng) if self._separates else frame)
        is_finite = solution.maximum.converged and solution.maximum.separation is None
        if self.categories and not is_finite and not self._separates:
            self._separates, self._last = True, None
            return self._fit(frame, rng)
        if not solution.maximum.converged:
            raise RglmError(
                f"The imputation model of {self._name} did not converge. Look for extreme values, merge rare "
                "categories, or choose other predictors with formula=."
            )
        return solution

    def _solve(self, frame: Frame) -> Solution:
        if self.categories == 2:
            assert isinstance(frame.response, Factor)
            frame = replace(frame, response=frame.response.codes.astype(float))
        source, last = MemorySource(frame), self._last
        outcome = self._kind.read_outcome(self.design, source, None)
        start = None if last is None else last.parameters.plain(last.maximum.theta)
        return self._kind.solve(Problem(self.design, source, outcome, _CONTROL, start))

    def _augmented(self, frame: Frame, rng: np.random.Generator) -> Frame:
        """The rows, and light copies of some with every category, so that no estimate is infinite.

        As in White, Daniel and Royston (2010), the copies weigh as much in all as there are columns. Here
        that weight goes by leverage, as in Firth's method, which suits any design: a rare level gets one.
        """
        assert isinstance(frame.response, Factor)
        rows, gram = working_rows(self.design, MemorySource(frame), Outcome(self._name), None)
        leverage_of = rows.encoder.quadratic_form(np.asarray(np.linalg.inv(gram), dtype=float))
        leverages = rows.per_row(lambda block: leverage_of(block.x))
        chances = np.minimum(_PSEUDO_ROWS * leverages, 1)
        chosen, count = np.flatnonzero(rng.random(frame.size) < chances), self.categories
        codes = np.r_[frame.response.codes, np.repeat(np.arange(count), len(chosen))]
        return replace(
            frame[np.r_[np.arange(frame.size), np.tile(chosen, count)]],
            response=frame.response.with_codes(codes.astype(frame.response.codes.dtype)),
            weights=np.r_[np.ones(frame.size), np.tile(leverages[chosen] / chances[chosen] / count, count)],
        )


def _square_root(covariance: Floats) -> Floats:
    """Unlike Cholesky's factor, it exists where separation has left some variances zero."""
    scales = np.sqrt(covariance.diagonal())
    divisors = np.where(scales > 0, scales, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(divisors, divisors))
    return np.asarray(scales[:, None] * (vectors * np.sqrt(values.clip(0))) @ vectors.T)
