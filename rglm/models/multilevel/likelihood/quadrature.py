"""Adaptive Gauss-Hermite quadrature, for one random intercept.

Each cluster's points are centred on its mode and scaled by the curvature there. The score follows the points
as they move, so it is the exact slope of the deviance for any number of them. The information is Louis's: the
mean curvature less the variance of the score. It is taken in coordinates that move with the cluster's effect,
as otherwise the two nearly cancel in a large cluster.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cache, partial, reduce
from itertools import pairwise
from math import log, pi

import numpy as np
from scipy import sparse, special

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.design.frame import Frame
from rglm.engine.rows.rows import Block, Rows, block_of, block_rows
from rglm.models.multilevel.likelihood.integral import Detail, FixedPart, Point
from rglm.models.multilevel.likelihood.losses import LOSSES, RowTerms, row_terms

POINTS = (5, 9, 15, 25, 41, 67, 109, 177, 287, 465, 753)
# Below this many rows times points, more points cost nothing.
_FREE_NUMBERS = 15_000
# The arrays of points by rows should stay in the cache.
_RUN_NUMBERS = 2**15
_RUN_ROWS = 2**14
_KEPT_NUMBERS = 2**21
# In units of a cluster's own standard error.
_AT_MODE = 1e-8
_MOST_STEPS = 200
_LONGEST_STEP = 3.0
# From this many rows in a cluster, a BLAS call for each beats one sparse product.
_LARGE_CLUSTER = 48
_DIFFERENCE = 1e-4
# A product of odds is finite while its logarithm is below this.
_MOST_LOG = 700


@cache
def hermite_rule(points: int) -> tuple[Floats, Floats]:
    """The points and weights of a mean over the standard normal, less those whose weight underflows."""
    nodes, weights = special.roots_hermitenorm(points)
    return nodes[weights > 1e-300], weights[weights > 1e-300] / np.sqrt(2 * pi)


@dataclass(frozen=True)
class Runs:
    """The rows by cluster, and the clusters in `order` of size. `starts` ends with the number of rows.

    With a `column` the effect is a slope on it. Only the deviance and score are then to be had.
    """

    rows: Rows
    frame: Frame
    starts: Ints
    order: Ints
    column: Floats | None

    @classmethod
    def of(
        cls, rows: Rows, clusters: Ints, offset: Floats | None = None, column: Floats | None = None
    ) -> "Runs":
        """`offset` replaces the rows' own."""
        frame = replace(rows.frame, columns={}, groups={})
        if offset is not None:
            frame = replace(frame, offset=offset)
        sizes = np.bincount(clusters)
        order = np.argsort(sizes, kind="stable")
        # NumPy sorts the narrowest integers by radix.
        ranks = np.argsort(order).astype(np.min_scalar_type(len(order)))[clusters]
        if (ranks[1:] < ranks[:-1]).any():
            rows_in_order = np.argsort(ranks, kind="stable")
            frame, column = frame[rows_in_order], _part(column, rows_in_order)
        return cls(rows, frame, np.r_[0, sizes[order].cumsum()], order, column)

    def __iter__(self) -> Iterator[tuple[slice, Block]]:
        """Blocks of whole clusters, with the clusters that they hold."""
        return ((clusters, make()) for clusters, make in self._makers)

    @cached_property
    def _makers(self) -> list[tuple[slice, Callable[[], Block]]]:
        encoder = self.rows.encoder
        few = (
            self.frame.size * (len(encoder.layout.dense_columns) + len(encoder.layout.parts)) <= _KEPT_NUMBERS
        )
        makers: list[tuple[slice, Callable[[], Block]]] = []
        for clusters in _spans(self.starts, min(_RUN_ROWS, block_rows(encoder) // 4)):
            piece = self.frame[self.starts[clusters.start] : self.starts[clusters.stop]]
            make = partial(block_of, self.rows.outcome, encoder, piece, encoder.cells(piece))
            makers.append((clusters, cache(make) if few else make))
        return makers

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _part(by_row: Floats | None, rows: slice | Ints) -> Floats | None:
    return None if by_row is None else by_row[rows]


def _spans(starts: Ints, rows: int) -> list[slice]:
    """Consecutive clusters with about this many rows between them."""
    if starts[-1] - starts[0] <= rows:
        return [slice(0, len(starts) - 1)]
    cuts = np.unique(np.r_[np.searchsorted(starts, np.arange(starts[0], starts[-1], rows)), len(starts) - 1])
    return [slice(int(first), int(last)) for first, last in pairwise(cuts)]


@dataclass(frozen=True)
class _Clusters:
    """The rows of some whole clusters at one θ. `starts` runs from 0 to the number of rows."""

    fixed: FixedPart
    sd: float
    eta: Floats
    y: Floats
    weights: Floats | None
    column: Floats | None
    starts: Ints

    def __getitem__(self, clusters: slice) -> "_Clusters":
        rows, starts = self.rows_of(clusters), self.starts[clusters.start : clusters.stop + 1]
        weights, column = _part(self.weights, rows), _part(self.column, rows)
        return _Clusters(
            self.fixed, self.sd, self.eta[rows], self.y[rows], weights, column, starts - starts[0]
        )

    def rows_of(self, clusters: slice) -> slice:
        return slice(self.starts[clusters.start], self.starts[clusters.stop])

    @cached_property
    def _sizes(self) -> Ints:
        return np.diff(self.starts)

    def total(self, by_row: Floats) -> Floats:
        size = self._sizes[0]
        if size == self._sizes[-1]:
            # For pairs this is ten times quicker.
            return np.asarray(np.dot(by_row.reshape(-1, size), np.ones(size))).reshape(*by_row.shape[:-1], -1)
        return np.asarray(np.add.reduceat(by_row, self.starts[:-1], axis=-1))

    def spread(self, by_cluster: Floats) -> Floats:
        return by_cluster.repeat(self._sizes, axis=-1)

    def terms(self, u: Floats, *, loss: bool = False, skew: bool = False) -> RowTerms:
        """The derivatives are in the cluster's effect."""
        eta, column = self.spread(self.sd * u), self.column
        if column is not None:
            eta *= column
        eta += self.eta
        terms = row_terms(self.fixed.loss, eta, self.y, self.weights, loss=loss, skew=skew)
        if column is None:
            return terms
        return RowTerms(*(each * column**power if each.size else each for power, each in enumerate(terms)))

    def at_points(self, u: Floats) -> tuple[RowTerms, Floats]:
        """The rows' scores and curvatures, and each cluster's loss."""
        size, effects = self._sizes[0], self.sd * u
        is_plain = (
            self.fixed.loss is LOSSES["binomial", "logit"] and self.weights is None and self.column is None
        )
        is_alike = is_plain and size == self._sizes[-1] < _LARGE_CLUSTER
        if not (is_alike and size * (np.abs(effects).max() + np.abs(self.eta).max() + 1) < _MOST_LOG):
            terms = self.terms(u, loss=True)
            return terms, self.total(terms.loss)
        # Exponentials and logarithms are most of the time, and the rows of a small cluster can share them.
        risks = self.spread(np.exp(effects))
        risks *= np.exp(self.eta)
        denominators = risks + 1
        risks /= denominators
        losses = np.log(reduce(np.multiply, (denominators[:, row::size] for row in range(size))))
        losses -= effects * self.total(self.y) + self.total(self.y * self.eta)
        curvatures = np.divide(risks, denominators, out=denominators)
        return RowTerms(np.empty(0), np.subtract(self.y, risks, out=risks), curvatures, np.empty(0)), losses

    def modes(self, u: Floats) -> Floats:
        """Newton's method for each cluster, which bisects where a step would leave what brackets the mode."""
        sd, low, high = self.sd, np.full(len(u), -np.inf), np.full(len(u), np.inf)
        longest = _LONGEST_STEP / max(abs(sd), 1e-9)
        for _ in range(_MOST_STEPS):
            terms = self.terms(u)
            slope, curvature = sd * self.total(terms.score) - u, 1 + sd * sd * self.total(terms.curvature)
            step = slope / curvature
            # Newton's method squares the error, so this last step arrives.
            moving = step * slope > _AT_MODE
            if not moving.any():
                return np.asarray(u + step)
            low, high = np.where(slope > 0, u, low), np.where(slope < 0, u, high)
            step = step.clip(-longest, longest)
            u = np.where(moving & (np.abs(step) > 0.75 * (high - low)), (low + high) / 2, u + step)
        return np.full(len(u), np.nan)

    def gram_of_sums(self, lines: Floats, x: Floats) -> Floats:
        """Σ ss' over lines and clusters, where s sums a cluster's x (columns by rows) times the line."""
        (count, size), clusters, largest = lines.shape, len(self._sizes), self._sizes[-1]
        if 3 * largest <= count:
            # Tiny clusters have fewer pairs of rows than there are lines.
            owners = np.arange(clusters).repeat(self._sizes)
            paired = x * (np.einsum("ki,ki->i", lines, lines) / 2)
            for lag in range(1, largest):
                together = np.einsum("ki,ki->i", lines[:, lag:], lines[:, :-lag])
                together *= owners[lag:] == owners[:-lag]
                paired[:, lag:] += x[:, :-lag] * together
            half = paired @ x.T
            return np.asarray(half + half.T)
        if size >= _LARGE_CLUSTER * clusters:
            sums = np.concatenate([lines[:, a:b] @ x[:, a:b].T for a, b in pairwise(self.starts.tolist())])
        else:
            starts = np.r_[(size * np.arange(count)[:, None] + self.starts[:-1]).ravel(), count * size]
            layout = (lines.ravel(), np.tile(np.arange(size, dtype=np.int32), count), starts.astype(np.int32))
            sums = sparse.csr_array(layout, shape=(count * clusters, size)) @ x.T
        return np.asarray(sums.T @ sums)


class _Posterior:
    """Some clusters' effects given their rows, at the points of a rule. Arrays have a line for each point."""

    def __init__(self, clusters: _Clusters, modes: Floats, scales: Floats, points: int) -> None:
        nodes, weights = hermite_rule(points)
        self.clusters, self.u = clusters, modes + scales * nodes[:, None]
        self.terms, losses = clusters.at_points(self.u)
        logs = (np.log(weights) + nodes**2 / 2)[:, None] - self.u**2 / 2 - losses
        peaks = logs.max(axis=0)
        # The floor spares the very slow arithmetic of numbers that underflow.
        self.shares = np.exp(np.maximum(logs - peaks, log(1e-200)))
        totals = self.shares.sum(axis=0)
        self.shares /= totals
        self.log_likelihood = float((peaks + np.log(totals * scales)).sum())
        self.scores = clusters.total(self.terms.score)
        self.slopes = clusters.sd * self.scores - self.u
        self._row_shares = clusters.spread(self.shares)

    def mean(self, by_cluster: Floats) -> Floats:
        return np.asarray(np.einsum("kc,kc->c", self.shares, by_cluster))

    def row_mean(self, by_row: Floats) -> Floats:
        return np.asarray(np.einsum("ki,ki->i", self._row_shares, by_row))

    def information(self, x: Floats, row_scores: Floats) -> tuple[Floats, Floats]:
        """Each row's mean curvature w, and the information apart from X'WX."""
        clusters, u, sd = self.clusters, self.u, self.clusters.sd
        curvatures, row_curvatures = clusters.total(self.terms.curvature), self.row_mean(self.terms.curvature)
        # The mean curvature in a cluster's effect, and how the effect follows the predictors and the SD.
        own = 1 + sd * sd * self.mean(curvatures)
        row_own = clusters.spread(own)
        follows_row = sd * row_curvatures / row_own
        follows_sd = self.mean(sd * curvatures * u - self.scores) / own
        # What is taken from the mean curvature is a sum of squares: a line for each point's score about the
        # mean score, and one for the effect's following.
        roots, slopes = np.sqrt(self.shares), self.slopes - self.mean(self.slopes)
        of_rows = self.terms.score - row_scores - clusters.spread(slopes) * follows_row
        of_rows *= clusters.spread(roots)
        of_sd = (u * self.scores - self.mean(u * self.scores) - slopes * follows_sd) * roots
        of_rows = np.vstack([of_rows, follows_row * np.sqrt(row_own)])
        of_sd = np.vstack([of_sd, follows_sd * np.sqrt(own)])
        information = np.empty((len(x) + 1, len(x) + 1))
        information[:-1, :-1] = -clusters.gram_of_sums(of_rows, x)
        with_sd = self.row_mean(self.terms.curvature * clusters.spread(u))
        with_sd -= np.einsum("ki,ki->i", of_rows, clusters.spread(of_sd))
        information[-1, :-1] = information[:-1, -1] = x @ with_sd
        information[-1, -1] = self.mean(curvatures * u * u).sum() - np.vdot(of_sd, of_sd)
        return row_curvatures, information


@dataclass(frozen=True)
class Quadrature:
    """θ ends with the standard deviation. Unless `refined`, the user has chosen the number of points."""

    fixed: FixedPart
    runs: Runs
    points: int
    refined: bool = False

    @classmethod
    def as_needed(cls, fixed: FixedPart, runs: Runs) -> "Quadrature":
        free = [points for points in POINTS[:4] if points * runs.frame.size <= _FREE_NUMBERS]
        return cls(fixed, runs, max(free, default=POINTS[0]), refined=True)

    def finer(self) -> "Quadrature | None":
        more = [points for points in POINTS if points > self.points]
        return replace(self, points=more[0]) if self.refined and more else None

    @np.errstate(all="ignore")  # A wild θ is refused by its deviance.
    def at(self, theta: Floats, modes: Floats | None = None, detail: Detail = None) -> Point:
        # Louis's formula is for the integral itself, and a rule of few points is not that.
        by_louis = detail is not None and (self.refined or (detail == "rough" and self.points >= POINTS[0]))
        order = self.runs.order
        ranked = np.zeros(len(order)) if modes is None else modes[order]
        deviance, score, information = 0.0, np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        for span, block in self.runs:
            starts = self.runs.starts[span.start : span.stop + 1]
            eta, weights = block.predictor(theta[:-1]), self.fixed.weights(block)
            column = _part(self.runs.column, slice(starts[0], starts[-1]))
            clusters = _Clusters(
                self.fixed, float(theta[-1]), eta, block.y, weights, column, starts - starts[0]
            )
            ranked[span] = clusters.modes(ranked[span])
            deviance += self._add(block, clusters, ranked[span], score, information if by_louis else None)
        if not np.isfinite(deviance + score.sum()):
            return Point.impossible(theta)
        modes = np.empty(len(order))
        modes[order] = ranked
        if detail is not None and not by_louis:
            information = self._differences(theta, modes)
        return Point(theta, deviance, score, modes, None if detail is None else information)

    def _add(
        self, block: Block, clusters: _Clusters, modes: Floats, score: Floats, information: Floats | None
    ) -> float:
        """The block's deviance. Its score and information are added to those given."""
        sd, at_mode = clusters.sd, clusters.terms(modes, skew=True)
        scores, curvatures, skews = map(clusters.total, at_mode[1:])
        own = 1 + sd * sd * curvatures
        deviance, scales = 0.0, 1 / np.sqrt(own)
        row_scores, row_curvatures = np.empty((2, block.frame.size))
        # How the log-likelihood changes with the centre of a cluster's points, and with their log scale.
        by_centre, by_scale = np.empty((2, len(modes)))
        x = None if information is None else block.x.dense()
        for span in _spans(clusters.starts, max(_RUN_NUMBERS // self.points, 1)):
            rows = clusters.rows_of(span)
            posterior = _Posterior(clusters[span], modes[span], scales[span], self.points)
            deviance -= 2 * posterior.log_likelihood
            row_scores[rows] = posterior.row_mean(posterior.terms.score)
            score[-1] += posterior.mean(posterior.u * posterior.scores).sum()
            by_centre[span] = posterior.mean(posterior.slopes)
            by_scale[span] = 1 + posterior.mean(posterior.slopes * (posterior.u - modes[span]))
            if information is not None and x is not None:
                row_curvatures[rows], part = posterior.information(x[:, rows], row_scores[rows])
                information += part
        by_curvature = -by_scale / (2 * own)
        by_slope = (by_centre + by_curvature * sd**3 * skews) / own
        row_scores += clusters.spread(sd * sd * by_curvature) * at_mode.skew
        row_scores -= clusters.spread(sd * by_slope) * at_mode.curvature
        if clusters.column is not None:
            row_scores /= clusters.column
        score[:-1] += block.x.cross(row_scores).finish()
        score[-1] += by_curvature @ (2 * sd * curvatures + sd * sd * skews * modes)
        score[-1] += by_slope @ (scores - sd * curvatures * modes)
        if information is not None:
            information[:-1, :-1] += block.x.gram(row_curvatures).finish()
        return deviance

    def _differences(self, theta: Floats, modes: Floats) -> Floats:
        sizes = _DIFFERENCE * np.r_[self.fixed.units, 1]
        changes = [
            self.at(theta - step, modes).score - self.at(theta + step, modes).score for step in np.diag(sizes)
        ]
        information = np.array(changes) / (2 * sizes[:, None])
        return np.asarray((information + information.T) / 2)
