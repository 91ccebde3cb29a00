"""What a model's exponentiated coefficients are ratios of."""

from rglm.protocols import Model


def ratio_of(model: Model) -> str | None:
    """What exp(coefficient) is a ratio of: "odds", "risks", "rates" or "means"."""
    family, rows = model.family, model.rows
    if family.link.ratio_of != "means":
        return family.link.ratio_of
    if family.models_proportions or (rows.outcome.binary and rows.source.empty.offset is None):
        return "risks"
    return "rates" if family.models_counts else "means"
