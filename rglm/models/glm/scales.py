"""Which ratios and differences a family's coefficients give, and what the method is then called."""

from rglm.engine.rows.rows import Rows
from rglm.errors import RglmError
from rglm.families.family import Family
from rglm.fit.kind import Scale
from rglm.variance.variance import Variance


def is_log_linear(family: Family) -> bool:
    return family.models_counts and family.link.ratio_of == "means"


def natural_scale(family: Family, rows: Rows) -> Scale | None:
    link, outcome = family.link, rows.outcome
    if link.additive:
        return Scale.RISK_DIFFERENCE if outcome.event else Scale.MEAN_DIFFERENCE
    if link.ratio_of != "means":
        return Scale.ODDS_RATIO if link.ratio_of else None
    if family.models_proportions or (outcome.binary and rows.source.empty.offset is None):
        return Scale.RISK_RATIO
    return Scale.RATE_RATIO if family.models_counts else Scale.MEAN_RATIO


def method_for(scale: Scale, distribution: str, family: Family, rows: Rows, variance: Variance) -> str | None:
    """See `Solution.method`."""
    link, is_proportion = family.link, family.models_proportions
    match scale:
        case Scale.ODDS_RATIO if link.ratio_of == "odds":
            return ""
        case Scale.RISK_RATIO if is_proportion and link.ratio_of == "means":
            return "Log-binomial regression."
        case Scale.RISK_RATIO if is_log_linear(family) and rows.outcome.binary:
            if rows.source.empty.offset is not None:
                raise RglmError(
                    "This model has an offset, so its ratios are of rates, not of risks. Use rate_ratios()."
                )
            if variance.is_model_based:
                return "Poisson regression with its own errors, which are too wide for risks."
            return "Modified Poisson regression."
        case Scale.RATE_RATIO if is_log_linear(family):
            name = distribution.partition("(")[0].capitalize().replace("Quasipoisson", "Quasi-Poisson")
            return f"{name} regression."
        case Scale.MEAN_RATIO if natural_scale(family, rows) in (Scale.MEAN_RATIO, Scale.RATE_RATIO):
            if family.models_counts and rows.source.empty.offset is not None:
                return None
            return "Ratios of arithmetic means, from a model with the log link."
        case Scale.RISK_DIFFERENCE if is_proportion and link.additive:
            return "Binomial regression with the identity link."
        case Scale.MEAN_DIFFERENCE if link.additive and not is_proportion:
            return ""
    return None
