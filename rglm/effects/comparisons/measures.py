"""The measures that a table can show, and which models can honestly give each."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isinf
from typing import NamedTuple

from rglm.effects.comparisons.counts import Counting
from rglm.effects.comparisons.results import Analysis
from rglm.errors import RglmError
from rglm.inference.intervals.contrasts import Method
from rglm.models.glm.overdispersion import refuse_overdispersion
from rglm.models.glm.person_time import refuse_unlogged_offset
from rglm.protocols import Model, require

_STANDARDISED = (
    "Risks are standardised to the analysed sample from a logistic model; they do not apply to a "
    "case-control sample."
)


class Route(NamedTuple):
    """The model that the estimates come from, and a sentence that names the method."""

    model: Model
    sentence: str = ""
    standardised: bool = False


@dataclass(frozen=True)
class Measure:
    """`route` is None for a model that cannot give it, and `needs` then says which can.

    Estimates are multiplied by `scale` where they are shown, and are then in `unit`.
    """

    function: str
    name: str
    short: str | None
    null: float
    route: Callable[[Model], Route | None]
    needs: str
    scale: float = 1
    unit: str = ""

    @property
    def abbreviations(self) -> list[tuple[str, str]]:
        return [(self.short, self.name.lower())] if self.short and self.short != "OR" else []

    def heading(self, level: float, *, in_full: bool = False) -> str:
        name = self.name if in_full else self.short or self.name
        return f"{name}{self.unit and ', '}{self.unit} ({100 * level:.10g}% CI)"

    def analysis(self, model: Model, ci: Method | None) -> Analysis:
        family = require(model, None, self.function).family
        route = self.route(model)
        if route is None:
            others = [f"{other.function}()" for other in MEASURES if other.suits(model)]
            raise RglmError(
                f"{self.function}() needs {self.needs}, but this model is {family.name} with the "
                f"{family.link.name} link. Refit it{''.join(f', or use {other}' for other in others[:1])}."
            )
        refuse_overdispersion(route.model)
        likelihood = route.model.likelihood
        if ci == "profile" and route.standardised:
            raise RglmError(f"A standardised {self.name.lower()} has no profile interval. Leave out ci.")
        is_profiled = likelihood is not None and isinf(likelihood.df) and not route.standardised
        method = ci or ("profile" if is_profiled else "wald")
        return Analysis(route.model, Counting.of(model), method, route.standardised, route.sentence)

    def suits(self, model: Model) -> bool:
        try:
            return self.route(model) is not None
        except RglmError:
            return False


def _is_logistic(model: Model) -> bool:
    return model.family.link.ratio_of == "odds"


def _is_log_linear(model: Model) -> bool:
    return model.family.models_counts and model.family.link.ratio_of == "means"


def _odds(model: Model) -> Route | None:
    return Route(model) if _is_logistic(model) else None


def _standardised(model: Model, function: str) -> Route | None:
    return Route(require(model, "rows", function), _STANDARDISED, True) if _is_logistic(model) else None


def _risk_ratio(model: Model) -> Route | None:
    if model.family.models_proportions and model.family.link.ratio_of == "means":
        return Route(model, "Log-binomial regression.")
    if not (_is_log_linear(model) and model.rows.outcome.binary):
        return _standardised(model, "risk_ratios")
    if model.rows.source.empty.offset is not None:
        raise RglmError(
            "This model has an offset, so its ratios are of rates, not of risks. Use rate_ratios()."
        )
    if model.estimates.variance.is_model_based:
        return Route(model, "Poisson regression with its own errors, which are too wide for risks.")
    return Route(model, "Modified Poisson regression.")


def _risk_difference(model: Model) -> Route | None:
    if model.family.models_proportions and model.family.link.additive:
        return Route(model, "Binomial regression with the identity link.")
    return _standardised(model, "risk_differences")


def _rate_ratio(model: Model) -> Route | None:
    if not _is_log_linear(model):
        return None
    refuse_unlogged_offset(model)
    family = model.family.name.partition("(")[0].replace("quasipoisson", "quasi-Poisson")
    family = family[0].upper() + family[1:].replace("Binomial", "binomial")
    return Route(model, f"{family} regression.")


def _mean_difference(model: Model) -> Route | None:
    return Route(model) if model.family.link.additive and not model.family.models_proportions else None


ODDS_RATIO = Measure("odds_ratios", "Odds ratio", "OR", 1, _odds, "a binomial model with the logit link")
RATE_RATIO = Measure(
    "rate_ratios", "Rate ratio", None, 1, _rate_ratio, "a count model, such as poisson, with the log link"
)
RISK_RATIO = Measure(
    "risk_ratios",
    "Risk ratio",
    "RR",
    1,
    _risk_ratio,
    "a binomial model with the log or logit link, or a poisson model of a 0/1 outcome",
)
RISK_DIFFERENCE = Measure(
    "risk_differences",
    "Risk difference",
    "RD",
    0,
    _risk_difference,
    "a binomial model with the identity or logit link",
    scale=100,
    unit="percentage points",
)
MEAN_DIFFERENCE = Measure(
    "mean_differences",
    "Mean difference",
    None,
    0,
    _mean_difference,
    "a gaussian model with the identity link",
)
MEASURES = (ODDS_RATIO, RISK_RATIO, RATE_RATIO, RISK_DIFFERENCE, MEAN_DIFFERENCE)
