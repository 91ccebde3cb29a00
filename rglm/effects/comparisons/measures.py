"""The measures that a table can show, and which models can honestly give each."""

from dataclasses import dataclass
from math import isinf
from typing import NamedTuple

from rglm.effects.comparisons.counts import Counting
from rglm.effects.comparisons.results import Analysis
from rglm.errors import RglmError
from rglm.fit.fit import Fit
from rglm.fit.kind import Scale
from rglm.fit.require import means_of, require_fit
from rglm.fit.supply import Lacks
from rglm.inference.intervals.contrasts import Method

_STANDARDISED = (
    "Risks are standardised to the analysed sample from a logistic model; they do not apply to a "
    "case-control sample."
)
_OVER_CLUSTERS = "They are averaged over the random effects, and so hold for the population of clusters."


class _Route(NamedTuple):
    """How a model gives a measure, with a sentence that names the method."""

    sentence: str
    standardised: bool


@dataclass(frozen=True)
class Measure:
    """`needs` says which models can give it. One that is `standardisable` also comes from a logistic model.

    Estimates are multiplied by `factor` where they are shown, and are then in `unit`.
    """

    function: str
    scale: Scale
    short: str | None
    needs: str
    standardisable: bool = False
    factor: float = 1
    unit: str = ""

    @property
    def name(self) -> str:
        return self.scale.value.capitalize()

    @property
    def null(self) -> float:
        return 1 if self.scale.is_ratio else 0

    @property
    def abbreviations(self) -> list[tuple[str, str]]:
        return [(self.short, self.name.lower())] if self.short and self.short != "OR" else []

    def heading(self, level: float, *, in_full: bool = False) -> str:
        name = self.name if in_full else self.short or self.name
        return f"{name}{self.unit and ', '}{self.unit} ({100 * level:.10g}% CI)"

    def analysis(self, model: Fit, ci: Method | None) -> Analysis:
        route = self._route(require_fit(model, self.function))
        if route is None:
            others = [f", or use {other.function}()" for other in MEASURES if other.suits(model)]
            raise RglmError(
                f"{self.function}() needs {self.needs}, but this model is {model.kind.distribution} with the "
                f"{model.kind.link} link. Refit it{others[0] if others else ''}."
            )
        if ci == "profile" and route.standardised:
            raise RglmError(f"A standardised {self.scale.value} has no profile interval. Leave out ci.")
        likelihood = model.likelihood
        has_known_dispersion = likelihood is not None and isinf(likelihood.df)
        is_profiled = model.is_profiled and has_known_dispersion and not route.standardised
        method = ci or ("profile" if is_profiled else "wald")
        return Analysis(model, Counting.of(model), method, route.standardised, route.sentence)

    def suits(self, model: Fit) -> bool:
        try:
            return self._route(model) is not None
        except RglmError:
            return False

    def _route(self, model: Fit) -> _Route | None:
        solution = model.solution
        if (sentence := solution.method(self.scale, model.estimates.variance)) is not None:
            return _Route(sentence, standardised=False)
        if not self.standardisable or solution.scale is not Scale.ODDS_RATIO:
            return None
        means_of(model, self.function)
        if not isinstance(effects := solution.cluster_effects, Lacks):
            return _Route(f"{_STANDARDISED} {_OVER_CLUSTERS} {effects.allowance}".strip(), standardised=True)
        own = solution.method(Scale.ODDS_RATIO, model.estimates.variance)
        return _Route(f"{own} {_STANDARDISED}".strip(), standardised=True)


ODDS_RATIO = Measure("odds_ratios", Scale.ODDS_RATIO, "OR", "a binomial model with the logit link")
RATE_RATIO = Measure(
    "rate_ratios", Scale.RATE_RATIO, None, "a count model, such as poisson, with the log link"
)
RISK_RATIO = Measure(
    "risk_ratios",
    Scale.RISK_RATIO,
    "RR",
    "a binomial model with the log or logit link, or a poisson model of a 0/1 outcome",
    standardisable=True,
)
RISK_DIFFERENCE = Measure(
    "risk_differences",
    Scale.RISK_DIFFERENCE,
    "RD",
    "a binomial model with the identity or logit link",
    standardisable=True,
    factor=100,
    unit="percentage points",
)
MEAN_DIFFERENCE = Measure(
    "mean_differences", Scale.MEAN_DIFFERENCE, None, "a gaussian model with the identity link"
)
MEAN_RATIO = Measure(
    "mean_ratios", Scale.MEAN_RATIO, None, "a model of measurements, such as Gamma, with the log link"
)
MEASURES = (ODDS_RATIO, RISK_RATIO, RATE_RATIO, RISK_DIFFERENCE, MEAN_DIFFERENCE, MEAN_RATIO)
