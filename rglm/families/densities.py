"""Log-densities, with prior weights read as R reads them, so that logLik and AIC are R's."""

from dataclasses import dataclass
from math import log, pi

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from rglm.arrays import Floats


@dataclass(frozen=True, slots=True)
class Observed:
    """Rows at their fitted means, with the totals of the whole fit that estimate a dispersion.

    `weights` are the prior weights times `trials`, the denominators of a `cbind` outcome.
    """

    y: Floats
    mean: Floats
    rest: Floats
    weights: Floats
    trials: Floats | None
    deviance_per_row: float
    deviance_per_weight: float


def binomial_density(rows: Observed) -> Floats:
    size = rows.weights if rows.trials is None else rows.trials
    trials, events = np.round(size), np.round(size * rows.y)
    density = events * np.log(rows.mean) + (trials - events) * np.log(rows.rest)
    mixed = np.flatnonzero((events > 0) & (events < trials))
    density[mixed] -= np.log1p(trials[mixed]) + betaln(trials[mixed] - events[mixed] + 1, events[mixed] + 1)
    return np.asarray(density * rows.weights / np.where(size > 0, size, 1))


def poisson_density(rows: Observed) -> Floats:
    density = xlogy(rows.y, rows.mean) - rows.mean - gammaln(rows.y + 1)
    return np.where(np.abs(rows.y - np.round(rows.y)) < 1e-7, rows.weights * density, -np.inf)


def gaussian_density(rows: Observed) -> Floats:
    # The squared residuals over their mean sum to the number of rows, so each row stands for 1.
    return np.asarray(-0.5 * (np.log(2 * pi * rows.deviance_per_row / rows.weights) + 1))


def gamma_density(rows: Observed) -> Floats:
    shape = 1 / np.float64(rows.deviance_per_weight)
    scaled = shape * rows.y / rows.mean
    return np.asarray(rows.weights * (shape * np.log(scaled) - scaled - np.log(rows.y) - gammaln(shape)))


def inverse_gaussian_density(rows: Observed) -> Floats:
    return np.asarray(-0.5 * rows.weights * (np.log(2 * pi * rows.deviance_per_weight * rows.y**3) + 1))


def negative_binomial_density(theta: float, rows: Observed) -> Floats:
    y, mean = rows.y, rows.mean
    ways = -betaln(y + 1, theta) - np.log(y + theta)
    kernel = xlogy(y, mean) - y * log(theta) - (y + theta) * np.log1p(mean / theta)
    return np.asarray(rows.weights * (ways + kernel))
