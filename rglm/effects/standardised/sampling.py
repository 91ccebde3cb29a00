"""How a mean over a model's rows would vary if the study drew its people again."""

from collections.abc import Callable

import numpy as np

from rglm.arrays import Floats
from rglm.effects.standardised.population import Population
from rglm.engine.rows.rows import Block, Rows
from rglm.fit.fit import Fit
from rglm.fit.supply import Lacks
from rglm.variance.robust.clusters import cluster_sums, is_clustered
from rglm.variance.survey.linearised import with_clusters
from rglm.variance.variance import Errors

# Gives a row of numbers for each quantity, one for each row of a block. It is sent to the rows.
Quantities = Callable[[Block], Floats]


def covariance_of_means(model: Fit, population: Population, quantities: Quantities) -> Floats:
    """The first quantity is 1 for the rows to average over. The others are deviations from their means."""
    rows, is_own = population.rows, population.origin == "fit"
    if population.origin == "fixed":
        return np.zeros_like(_products_by_row(rows, quantities, each_is_a_person=False)[1][1:, 1:])
    if model.survey is not None:
        values = rows.per_row(lambda block: block.weighted(quantities(block)))
        positions = (
            model.frame.in_memory().positions if population.positions is None else population.positions
        )
        return model.survey.covariance_within(positions, values[1:].T / values[0].sum())
    clustered = _clustered_rows(model, rows) if is_own else rows
    if clustered is None or not is_clustered(clustered):
        total, products = _products_by_row(
            rows, quantities, each_is_a_person=is_own and _weighs_people(model)
        )
        return np.asarray(products[1:, 1:] / total**2)
    sums = cluster_sums(clustered, lambda block: list(block.weighted(quantities(block))))
    shares, pulls = sums[0] / sums[0].sum(), sums[1:].T / sums[0].sum()
    # As in HC2: a cluster lies too near a mean that it is part of.
    return np.asarray(pulls.T / (1 - shares).clip(1e-6) @ pulls)


def effective_sizes(model: Fit, quantities: Quantities) -> Floats:
    """The number of independent people behind each weighted sum of outcomes whose weights add up to 1.

    A cluster counts as one person, which is the least that it can be worth.
    """
    if (rows := _clustered_rows(model, model.rows)) is None:
        products = _products_by_row(model.rows, quantities, each_is_a_person=_weighs_people(model))[1]
        return np.asarray(1 / products.diagonal())
    return np.asarray(
        1 / (cluster_sums(rows, lambda block: list(block.weighted(quantities(block)))) ** 2).sum(1)
    )


def _clustered_rows(model: Fit, rows: Rows) -> Rows | None:
    """`rows` are the fit's, perhaps with more columns."""
    if model.survey is not None:
        return with_clusters(rows, model.survey.units[model.frame.in_memory().positions])
    if not isinstance(effects := model.solution.cluster_effects, Lacks):
        return with_clusters(rows, effects.widest_clusters())
    return rows if is_clustered(rows) and model.errors is not Errors.MODEL else None


def _weighs_people(model: Fit) -> bool:
    return model.estimates.variance.is_model_based and (
        model.rows.source.empty.weights is None or model.weights_are_people
    )


def _products_by_row(rows: Rows, quantities: Quantities, *, each_is_a_person: bool) -> tuple[float, Floats]:
    """The first quantity's weighted sum, and the sums of products over independent rows or people."""

    def term(block: Block) -> tuple[float, Floats]:
        values = quantities(block)
        weighted = block.weighted(values)
        return weighted[0].sum(), weighted @ (
            values if each_is_a_person or block.prior is None else values * block.prior
        ).T

    total, products = rows.total(term)
    return total, products
