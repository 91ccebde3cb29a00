"""HC0 to HC3, as R's sandwich package has them: the scores' spread between two inverse informations."""

from functools import partial

import numpy as np

from rglm.arrays import Floats
from rglm.engine.matrix.matrix import Matrix
from rglm.engine.rows.rows import Block, Rows
from rglm.errors import RglmError
from rglm.threads import serial_blas
from rglm.variance.robust.clusters import cluster_products, cluster_totals
from rglm.variance.robust.leverage import (
    WHOLE,
    Clusters,
    KeptRows,
    Units,
    lone_directions,
    row_leverages,
    whitening,
)
from rglm.variance.scores import Scores, for_each_part
from rglm.variance.variance import Errors, Variance

TYPES = ("HC0", "HC1", "HC2", "HC3")
# Each squared score is divided by this power of one less its leverage.
_POWERS = {Errors.HC2: 1, Errors.HC3: 2}
_MOST_CLUSTER_NUMBERS = 2**26


@serial_blas()
def sandwich_variance(rows: Rows, scores: Scores, errors: Errors, *, by_cluster: bool) -> Variance:
    root, count, width = whitening(scores.bread), rows.outcome.count, len(scores.bread)
    if not by_cluster:
        covariance, alone = by_row(rows, scores, power=_POWERS.get(errors, 0), floor=WHOLE)
        if errors is Errors.HC1:
            covariance *= count / max(count - width, 1)
        return Variance(covariance=covariance, errors=errors, lone=lone_directions(alone.units(root), root))
    clusters = Clusters.of(rows, scores)
    size = clusters.count_of_several()
    if errors in _POWERS:
        if np.minimum(clusters.sizes, width).sum() * width > _MOST_CLUSTER_NUMBERS:
            raise RglmError(
                f'"{errors.value}" is for few clusters, and {size:,} are too many for {width:,} '
                'coefficients. Use vcov="robust", which makes the same kind of correction for any number.'
            )
        kept = clusters.units(rows, scores, root, clusters.sizes > 0)
        meat = _corrected_products(rows, scores, root, kept, _POWERS[errors], len(clusters.sizes))
    else:
        kept = clusters.units(rows, scores, root, clusters.leverages > WHOLE)
        none = np.zeros(len(clusters.sizes), dtype=bool)
        meat = cluster_products(rows, partial(scores_of, scores), clusters.sizes, none)[1] * size / (size - 1)
        if errors is Errors.HC1:
            meat *= (count - 1) / max(count - width, 1)
    covariance = scores.bread @ meat @ scores.bread
    return Variance(covariance=covariance, errors=errors, clusters=size, lone=lone_directions(kept, root))


def scores_of(scores: Scores, block: Block) -> tuple[Matrix, Floats]:
    x, score, _ = scores(block)
    return x, score


def by_row(rows: Rows, scores: Scores, *, power: int, floor: float) -> tuple[Floats, KeptRows]:
    """The covariance, and the rows whose leverage is at least `floor`."""
    leverages_of = row_leverages(scores)

    def term(block: Block) -> tuple[object, object, KeptRows]:
        found = leverages_of(block)
        x, _, information = found.scores
        totals, squares = found.squares(scores.bread, power)
        return totals.gram(squares), x.gram(information), found.kept(floor)

    meat, information, kept = rows.total(term)
    # The fit's information dates from just before its last step, and a sandwich magnifies the difference.
    bread = 2 * scores.bread - scores.bread @ information @ scores.bread
    return bread @ meat @ bread, kept


def _corrected_products(
    rows: Rows, scores: Scores, root: Floats, kept: list[Units], power: int, codes: int
) -> Floats:
    """sandwich applies (I − H)^(−power/2) to the scores u, with H = X (bread) X'W. That adds Xb to u."""
    every = np.ones(codes, dtype=bool)

    def weighted_scores(block: Block) -> tuple[Matrix, Floats]:
        x, score, information = scores(block)
        return x, score * information / _people(block, score)

    b = cluster_totals(rows, weighted_scores, every) @ root
    for units in kept:
        # ((1 − s)^(−power/2) − 1) / s along each axis, whose squared length is s.
        factors = units.inflation**2 / (1 + units.inflation if power == 1 else 1)
        factors = np.divide(factors, units.shares, out=np.zeros_like(factors), where=units.shares > 1e-15)
        b[units.codes] = units.applied(factors, b[units.codes])
    b = b @ root.T

    def corrected(block: Block) -> tuple[Matrix, Floats]:
        x, score, information = scores(block)
        # Rows that are separated or have no trials count for nothing.
        people = np.where(information > 1e-100, _people(block, score), 0)
        return x, score + people * np.einsum(
            "pn,np->n", x.dense(), b[for_each_part(block.frame.groups["cluster"], score)]
        )

    totals = cluster_totals(rows, corrected, every)
    return totals.T @ totals


def _people(block: Block, parts: Floats) -> Floats | float:
    return 1 if block.frame.freq is None else for_each_part(block.frame.freq, parts)
