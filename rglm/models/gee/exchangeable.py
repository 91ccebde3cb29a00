"""Generalised estimating equations in which any two rows of a cluster have the same correlation α.

The inverse of that correlation matrix is (I − c·11') / (1 − α) for a cluster of n rows, where
c = α / (1 + (n − 1)α). So the equations need only sums by cluster. The factor 1 − α cancels from the
estimates and from their robust covariance, and is left out.
"""

from dataclasses import dataclass, replace
from math import inf, isfinite

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.engine.matrix.matrix import Encoder, Matrix
from rglm.engine.matrix.solve import damped_cholesky, inverse
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.maximum import Maximum
from rglm.engine.rows.outcome import multiply
from rglm.engine.rows.rows import Block, Rows
from rglm.errors import RglmError
from rglm.models.glm.kind import GlmSolution
from rglm.models.glm.scores import GlmScores
from rglm.variance.robust.clusters import cluster_products, cluster_totals
from rglm.variance.scores import RowScores

# The search is not Newton's, so what is left after a step is a share of it rather than its square.
_TIGHTER = 1e-3
_ROUNDING = 1e-13
# Old information is kept while each step with it cuts the decrement by this factor.
_GOOD_CONTRACTION = 0.02
_MOST_HALVINGS = 30
_NEAR_EDGE = 1e-8
# The equations also vanish far away, where the variances are this many times those under independence.
_MOST_INFLATION = 1e9


@dataclass(frozen=True)
class Exchangeable:
    """The equations at one θ. Each cluster has its number of people in `sizes`, its c in `pulls`, and its sum
    of Pearson residuals in `residuals`.

    `scale` and `correlation` are moment estimates with the weights of geepack (Yan and Fine, 2004).
    """

    rows: Rows
    scores: GlmScores
    scale: float
    correlation: float
    sizes: Floats
    pulls: Floats
    residuals: Floats

    @classmethod
    def at(cls, rows: Rows, scores: GlmScores) -> "Exchangeable":
        frame = rows.frame
        residuals = rows.per_row(lambda block: _standardised(scores, block)[1])
        prior = multiply(frame.weights, rows.outcome.values(frame)[1])
        weights = np.ones(frame.size) if prior is None else prior

        def by_cluster(values: Floats) -> Floats:
            return np.asarray(np.bincount(frame.groups["cluster"], multiply(values, frame.freq)))

        def over_pairs(values: Floats) -> float:
            return float((by_cluster(values) ** 2 - by_cluster(values**2)).sum())

        sizes = by_cluster(np.asarray(weights > 0, dtype=float))
        scale = float(by_cluster(residuals**2).sum() / rows.outcome.weight)
        correlation = 0.0
        if sizes.max() > 1 and scale > 0:
            correlation = over_pairs(residuals * np.sqrt(weights)) / over_pairs(weights) / scale
            _check_correlation(correlation, int(sizes.max()))
        pulls = correlation / (1 + (sizes - 1) * correlation)
        return cls(rows, scores, scale, correlation, sizes, pulls, by_cluster(residuals))

    def score(self, block: Block) -> Floats:
        """What multiplies each row's columns in the equations."""
        slopes, residuals = _standardised(self.scores, block)
        return slopes * (residuals - self._corrections[block.frame.groups["cluster"]])

    def information(self, sizes: Ints) -> Floats:
        roots = np.sqrt(np.abs(self.pulls))

        def weighted(block: Block) -> tuple[Matrix, Floats]:
            return block.x, self._slopes(block) * roots[block.frame.groups["cluster"]]

        _, shared = cluster_products(self.rows, weighted, sizes, np.zeros(len(sizes), dtype=bool))
        own = self.rows.total(lambda block: block.x.gram(self.scores(block).information))
        return np.asarray(own - np.sign(self.correlation) * shared)

    def decorrelated(self, bread: Floats) -> "Decorrelated":
        every = np.ones(len(self.sizes), dtype=bool)
        sums = cluster_totals(self.rows, lambda block: (block.x, self._slopes(block)), every)
        # I − c·11' is the square of I − γ·11'.
        gamma = self.pulls / (1 + np.sqrt(1 - self.sizes * self.pulls))
        return Decorrelated(self.scores, bread, gamma * sums.T, gamma * self.residuals)

    @cached_property
    def _corrections(self) -> Floats:
        return self.pulls * self.residuals

    def _slopes(self, block: Block) -> Floats:
        return _standardised(self.scores, block)[0]


@dataclass(frozen=True)
class Decorrelated:
    """Scores of rows made uncorrelated, by taking its cluster's `columns` and `residuals` from each.

    A cluster's sums of them are its score and information in the equations.
    """

    independent: GlmScores
    bread: Floats
    columns: Floats
    residuals: Floats

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder.plain(len(self.bread))

    def __call__(self, block: Block) -> RowScores:
        (slopes, residuals), codes = _standardised(self.independent, block), block.frame.groups["cluster"]
        people = np.ones(len(codes)) if block.frame.freq is None else block.frame.freq
        x = Matrix(self.encoder, block.x.dense() * (slopes / people) - self.columns[:, codes], [], [])
        if block.trials is not None:
            people = people * (block.trials > 0)
        return RowScores(x, people * (residuals - self.residuals[codes]), people)


def _standardised(scores: GlmScores, block: Block) -> tuple[Floats, Floats]:
    """dμ/dη over the standard deviation, summed over a row's people, and one person's Pearson residual."""
    _, score, information = scores(block)
    slopes = np.sqrt(information if block.frame.freq is None else information * block.frame.freq)
    return slopes, np.divide(score, slopes, out=np.zeros(len(score)), where=slopes > 0)


def _check_correlation(correlation: float, largest: int) -> None:
    if not -1 / (largest - 1) + 1e-8 < correlation < 1 - 1e-8:
        raise RglmError(
            f"The correlation within clusters is estimated as {correlation:.3g}, but in a cluster of "
            f'{largest:,} it must lie between {-1 / (largest - 1):.3g} and 1. Use corstr="independence", '
            "whose robust errors hold whatever the correlation."
        )


def solve_exchangeable(fit: GlmSolution, control: Control) -> tuple[Maximum, Exchangeable]:
    """Fisher scoring from the fit under independence. The equations' solution takes the form of a maximum.

    Rows that the fit found to be separated stay at their limits.
    """
    rows, maximum, sizes = fit.rows, fit.maximum, np.bincount(fit.rows.frame.groups["cluster"])
    scores = fit.row_scores
    theta, bread = maximum.theta, np.zeros_like(maximum.covariance)
    if maximum.on_boundary:  # Unlike that maximum, the solution may lie inside.
        theta = (theta + maximum.neutral) / 2
    reference = maximum.objective.terrain.reference
    free = np.s_[:, :] if maximum.separation is None else np.ix_(*[maximum.separation.free] * 2)

    def refresh(equations: Exchangeable) -> None:
        bread[free] = inverse(damped_cholesky(equations.information(sizes)[free], reference[free]))

    previous, length, converged = inf, 1.0, False
    for iteration in range(control.most_iterations + 1):
        equations = Exchangeable.at(rows, replace(scores, predictor=replace(scores.predictor, theta=theta)))
        score = rows.total(lambda block, at=equations: block.x.cross(at.score(block)))  # type: ignore[misc]
        unit = equations.scale * rows.outcome.weight / rows.outcome.count or 1
        if not iteration or score @ bread @ score / unit > _GOOD_CONTRACTION * previous:
            refresh(equations)
        decrement = float(score @ bread @ score) / unit
        converged = decrement <= control.epsilon * _TIGHTER or previous <= decrement < _ROUNDING
        if converged or iteration == control.most_iterations or not isfinite(decrement):
            break
        # A decrement that grows shows steps that overshoot.
        length = max(length / 2, 0.125) if decrement > previous else length
        if (moved := _valid_step(fit, theta, length * bread @ score)) is None:
            break
        theta, previous = moved, decrement
    refresh(equations)
    ran_off = np.vdot(bread, reference) > _MOST_INFLATION * np.vdot(maximum.covariance, reference)
    solution = replace(
        maximum,
        theta=theta,
        covariance=bread,
        iterations=max(iteration, 1),
        converged=converged and not ran_off and not _on_edge(equations),
        on_boundary=False,
    )
    return solution, equations


def _on_edge(equations: Exchangeable) -> bool:
    """Whether the search only stopped because a mean reached the end of its range."""
    scores = equations.scores
    return any(
        np.abs(equations.rows.per_row(scores.predictor) - edge).min() < _NEAR_EDGE
        for _, edge in scores.family.edges
        if isfinite(edge)
    )


def _valid_step(fit: GlmSolution, theta: Floats, step: Floats) -> Floats | None:
    """θ after as much of the step as keeps every mean within the family's range. None if that is nothing."""
    if not any(map(isfinite, fit.family.predictors)):
        return theta + step
    for _ in range(_MOST_HALVINGS):
        if isfinite(fit.maximum.limit.evaluate(theta + step, None).deviance):
            return theta + step
        step = step / 2
    return None
