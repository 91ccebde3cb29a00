"""Firth's penalty pulls every risk toward a half, as if each coefficient had brought half an event.

That is small beside one person's risk, but not beside the error of their mean: with 16 events and nine
coefficients, the mean is a quarter too high. So the intercept is estimated again without the penalty.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.engine.rows.rows import Block
from rglm.fit.fit import Fit
from rglm.variance.estimates import Estimates

_MOST_STEPS = 50
_SETTLED = 1e-10


def recalibrated(model: Fit) -> Estimates:
    """The estimates of a single fit. If it was penalised, they now predict as many events as there were."""
    estimates, parameters = model.estimates, model.estimates.parameters
    if model.likelihood is None or not model.likelihood.penalised or not model.design.intercept:
        return estimates
    theta, intercept = estimates.theta, parameters.theta(np.eye(parameters.plain_size)[0])
    for _ in range(_MOST_STEPS):
        score, information = model.rows.total(partial(_of_intercept, theta))
        step = np.clip(score / information, -1, 1)
        theta = theta + step * intercept
        if abs(step) < _SETTLED:
            break
    return replace(estimates, theta=theta)


def _of_intercept(theta: Floats, block: Block) -> tuple[float, float]:
    """Its score and information in a logistic model."""
    risks = special.expit(block.predictor(theta))
    return block.weighted(block.y - risks).sum(), block.weighted(risks * (1 - risks)).sum()
