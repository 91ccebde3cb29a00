"""The default robust variance: HC2, with degrees of freedom of its own for each contrast.

A unit's residuals are too small, since the fit has moved toward them. HC2 multiplies its whitened score by
(I − Q)^(−1/2), which undoes that. Units are treated by their leverage:

- those with much are kept, and corrected exactly;
- middling ones get the first terms of the series I + Q/2 + 3Q²/8 + ..., at a pass each, and their noise
  takes a pass when it is asked for;
- the rest need no correction.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from rglm.arrays import Bools, Floats
from rglm.caching import cached_property
from rglm.engine.matrix.matrix import Matrix
from rglm.engine.rows.rows import Block, Rows
from rglm.threads import serial_blas
from rglm.variance.robust.clusters import cluster_products, cluster_sums, cluster_totals, is_clustered
from rglm.variance.robust.condensed import CondensedUnits
from rglm.variance.robust.leverage import (
    NEGLIGIBLE,
    Clusters,
    Units,
    lone_directions,
    row_leverages,
    whitening,
)
from rglm.variance.robust.sandwich import by_row, scores_of
from rglm.variance.robust.satterthwaite import noise
from rglm.variance.scores import RowScores, Scores, for_each_part, summed_over_parts
from rglm.variance.variance import Errors, Test, Variance, chi_squared

# Kept units take about this many numbers, unless that would leave out some with _MOST_SHARE along each axis.
_KEPT_NUMBERS = 2**22
_MOST_SHARE = 0.03
# The series converges quickly enough for a unit whose whole leverage is below this.
_MOST_LEVERAGE = 0.5
_SERIES_ERROR = 1e-4
_DIRECTIONS_A_PASS = 64


@dataclass(frozen=True, eq=False, kw_only=True)
class RobustVariance(Variance):
    """`others` counts the units that are not `kept`. `middling` gives their noise for hypotheses on θ.

    With sampling weights, `weighted` is the whitened information with each row's weight counted twice.
    """

    root: Floats
    kept: list[Units]
    others: float
    middling: Callable[[Floats], Floats] | None
    weighted: Floats | None = None

    shared_df = False

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        directions = contrasts @ self.root
        lengths = np.linalg.norm(directions, axis=1)
        moving, df = lengths > 0, np.full(len(contrasts), self.df, dtype=float)
        df[moving] = self._wishart_df((directions[moving] / lengths[moving, None])[:, None])
        return df

    def test_with(self, values: Floats, constraints: Floats, covariance: Floats) -> Test:
        """Hotelling's T², as if the covariance were a Wishart matrix with the same noise."""
        count, statistic = len(values), chi_squared(values, covariance)
        if not np.isnan(statistic):
            df = float(self._wishart_df(np.linalg.qr((constraints @ self.root).T)[0].T[None])[0])
            if df > count - 1:
                return Test("Wald", statistic / count * (df - count + 1) / df, count, df - count + 1)
        return Test("Wald", np.nan, count, self.df)

    def without_rows(self) -> Self:
        return replace(self, middling=None)

    @cached_property
    def _condensed(self) -> CondensedUnits:
        least_weight = None if self.weighted is None else float(np.linalg.eigvalsh(self.weighted)[0])
        return CondensedUnits.of(self.kept, least_weight)

    @serial_blas()
    def _wishart_df(self, hypotheses: Floats) -> Floats:
        q = hypotheses.shape[1]
        mean_weights = None
        if self.weighted is not None:
            mean_weights = np.einsum("hqp,hqp->h", hypotheses @ self.weighted, hypotheses) / q
        if q == 1 and CondensedUnits.would_pay(self.kept, len(hypotheses), self.root.shape[1]):
            found, share = self._condensed.noise(hypotheses, mean_weights)
        else:
            found, share = noise(self.kept, hypotheses, mean_weights)
        if self.others:
            # The least that the others can add is what they would if they were all alike.
            rest = q * (q + 1) * (1 - share) ** 2 / max(self.others - 1, 1)
            found += (
                rest if self.middling is None else np.maximum(rest, self.middling(hypotheses @ self.root.T))
            )
        return np.asarray(q * (q + 1) / np.maximum(found, q * (q + 1) / self.df))


@serial_blas()
def robust_variance(rows: Rows, scores: Scores) -> RobustVariance:
    root = whitening(scores.bread)
    floor = min(max(len(root) ** 2 / _KEPT_NUMBERS, NEGLIGIBLE), _MOST_SHARE)
    variance = (_by_cluster if is_clustered(rows) else _by_row)(rows, scores, root, floor)
    if rows.outcome.weights in ("none", "denominators") or not variance.kept:
        return variance

    def weighted_twice(block: Block) -> object:
        x, _, information = scores(block)
        return x.gram(
            information
            * (1 if block.frame.weights is None else for_each_part(block.frame.weights, information))
        )

    return replace(variance, weighted=root.T @ rows.total(weighted_twice) @ root)


def _by_row(rows: Rows, scores: Scores, root: Floats, floor: float) -> RobustVariance:
    covariance, found = by_row(rows, scores, power=1, floor=floor)
    kept = found.units(root)
    others = rows.outcome.count - sum(units.repeats.sum() for units in kept)
    return RobustVariance(
        covariance=covariance,
        errors=Errors.ROBUST,
        df=max(rows.outcome.count - 1, 1),
        lone=lone_directions(kept, root),
        root=root,
        kept=kept,
        others=others,
        middling=partial(_noise_of_rows, rows, scores, floor) if others and floor > NEGLIGIBLE else None,
    )


def _by_cluster(rows: Rows, scores: Scores, root: Floats, floor: float) -> RobustVariance:
    clusters = Clusters.of(rows, scores)
    count, leverages = clusters.count_of_several(), clusters.leverages
    corrected = leverages >= NEGLIGIBLE
    is_kept = corrected & (
        leverages >= np.minimum(floor * clusters.people.clip(1, len(root)), _MOST_LEVERAGE)
    )
    is_middling = corrected & ~is_kept
    totals, products = cluster_products(rows, partial(scores_of, scores), clusters.sizes, corrected)
    whitened, places = totals @ root, corrected.cumsum() - 1
    kept = clusters.units(rows, scores, root, is_kept)
    for units in kept:
        # ((1 − s)^(−1/2) − 1) / s, in a form that holds at s = 0.
        factors = units.inflation**2 / (1 + units.inflation)
        whitened[places[units.codes]] += units.applied(factors, whitened[places[units.codes]])
    if is_middling.any():
        middling = places[is_middling]
        whitened[middling] = _by_series(rows, scores, root, is_middling, whitened[middling])
    shifts = whitened @ root.T
    noisy = (leverages[is_middling] ** 2).sum() > NEGLIGIBLE / 2
    return RobustVariance(
        covariance=shifts.T @ shifts + scores.bread @ products @ scores.bread,
        errors=Errors.ROBUST,
        df=count - 1,
        clusters=count,
        lone=lone_directions(kept, root),
        root=root,
        kept=kept,
        others=count - int(is_kept.sum()),
        middling=partial(_noise_of_clusters, rows, scores, is_middling) if noisy else None,
    )


def _by_series(rows: Rows, scores: Scores, root: Floats, chosen: Bools, whitened: Floats) -> Floats:
    """(I − Q)^(−1/2) times each chosen cluster's whitened score."""
    total, term, places = whitened.copy(), whitened, chosen.cumsum() - 1

    def pull(vectors: Floats, block: Block) -> tuple[Matrix, Floats]:
        x, _, information = scores(block)
        own = vectors[places[for_each_part(block.frame.groups["cluster"], information)]]
        return x, information * np.einsum("pn,np->n", x.dense(), own)

    for power in range(1, 30):
        before = np.linalg.norm(term, axis=1)
        term = cluster_totals(rows, partial(pull, term @ root.T), chosen) @ root * (1 - 0.5 / power)
        total += term
        # The next term would be smaller than this one by about as much again.
        if ((term**2).sum(axis=1) <= _SERIES_ERROR * before * np.linalg.norm(total, axis=1)).all():
            break
    return total


def _traces(block: Block, scores: RowScores, hypotheses: Floats) -> Floats:
    """Each row's share of the information along each hypothesis, summed over its directions."""
    count, q, width = hypotheses.shape
    along = scores.x.times(hypotheses.reshape(-1, width).T).reshape(count, q, -1)
    return summed_over_parts(np.einsum("hqn,hqn->hn", along, along) * scores.information, block)


def _in_groups(hypotheses: Floats) -> list[Floats]:
    size = max(1, _DIRECTIONS_A_PASS // hypotheses.shape[1])
    return [hypotheses[start : start + size] for start in range(0, len(hypotheses), size)]


def _noise_of_rows(rows: Rows, scores: Scores, floor: float, hypotheses: Floats) -> Floats:
    leverages_of = row_leverages(scores)

    def term(block: Block) -> Floats:
        found, people, leverages, _ = leverages_of(block)
        weights = 2 * (leverages < floor) / (people * (1 - leverages.clip(0, floor)))
        return np.concatenate([_traces(block, found, some) ** 2 @ weights for some in _in_groups(hypotheses)])

    return np.asarray(rows.total(term)) if len(hypotheses) else np.zeros(0)


def _noise_of_clusters(rows: Rows, scores: Scores, chosen: Bools, hypotheses: Floats) -> Floats:
    def traces(some: Floats, block: Block) -> list[Floats]:
        return list(_traces(block, scores(block), some))

    sums = (cluster_sums(rows, partial(traces, some))[:, chosen] for some in _in_groups(hypotheses))
    return np.concatenate([np.zeros(0), *(2 * (each**2).sum(axis=1) for each in sums)])
