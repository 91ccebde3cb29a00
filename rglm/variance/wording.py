"""A variance in words."""

from rglm.variance.variance import Errors, Variance


def describe_errors(variance: Variance, *, counts: bool = True) -> str:
    """As in "cluster-robust standard errors (HC0; 45 clusters)". Empty for one model's own errors.

    Without `counts`, it leaves out the numbers that differ between subgroups.
    """
    name, details = "standard errors", []
    if variance.errors is Errors.SURVEY:
        name = "design-based standard errors"
        if counts and variance.imputations == 1:
            details.append(f"t on {variance.df:,.0f} df")
    elif not variance.is_model_based:
        name = "cluster-robust standard errors" if variance.clusters else "robust standard errors"
        details.append(
            "HC2 with Satterthwaite's df" if variance.errors is Errors.ROBUST else variance.errors.value
        )
        if counts and variance.clusters:
            details.append(f"{variance.clusters:,} clusters")
    text = f"{name} ({'; '.join(details)})" if details else name
    if variance.imputations > 1:
        return f"{text} pooled over {variance.imputations} imputations by Rubin's rules"
    return "" if variance.is_model_based else text
