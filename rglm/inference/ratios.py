"""What a model's exponentiated coefficients are ratios of, and the errors that risk ratios need."""

from typing import Any

from rglm.errors import RglmError
from rglm.protocols import Imputed, Model, single_fits


def ratio_of(model: Model) -> str | None:
    """What exp(coefficient) is a ratio of: "odds", "risks", "rates" or "means"."""
    family, rows = model.family, model.rows
    if family.link.ratio_of != "means":
        return family.link.ratio_of
    if family.models_proportions or (rows.outcome.binary and rows.source.empty.offset is None):
        return "risks"
    return "rates" if family.models_counts else "means"


def for_ratios(model: Model) -> Model:
    """The model, with robust errors if it gives risk ratios without the binomial variance."""
    first = single_fits(model)[0]
    chosen = first.estimates.robust or first.call.arguments.get("vcov")
    if chosen or model.family.models_proportions or ratio_of(model) != "risks":
        return model
    return modified_poisson(model)


def modified_poisson(model: Any) -> Model:
    """With HC0 errors, since Poisson's own are too wide for a 0/1 outcome (Zou, 2004)."""
    if model.rows.source.empty.weights is not None and model.rows.outcome.whole_weights:
        raise RglmError(
            "Risk ratios from Poisson regression need robust errors, and those depend on what the "
            "whole-number weights mean. If they count people, refit with freq= in place of weights=; "
            'if they are sampling weights, refit with vcov="HC0".'
        )
    return model.map(modified_poisson) if isinstance(model, Imputed) else model.with_robust_errors()
