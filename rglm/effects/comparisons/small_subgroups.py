"""A correction for subgroups that have few people for their parameters.

A likelihood ratio is too large on average in a small sample (Bartlett, 1937). A model that suits a whole
study is often too rich for a third of it, and nobody chose it for that third.
"""

from dataclasses import replace
from math import sqrt

from scipy import special

from rglm.fit.fit import Fit
from rglm.variance.variance import TOO_MANY_MISSES

_LARGEST_FACTOR = 3.0


def corrected_if_small(fit: Fit) -> Fit:
    """With its likelihood ratios divided by about what inflates them in a linear model, if that matters."""
    people = fit.solution.size_for_correction
    if people is None or fit.likelihood is None or fit.call.arguments.get("vcov"):
        return fit
    factor = people / max(people - fit.solution.parameters.size - 2, people / _LARGEST_FACTOR)
    misses = 2 * special.ndtr(special.ndtri(0.025) / sqrt(factor))
    return replace(fit, widening=factor) if misses > TOO_MANY_MISSES else fit
