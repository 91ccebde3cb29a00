"""The proportional-odds likelihood: the log odds of lying above cut k are η − gₖ, where g₀ = 0.

With σ the logistic function, a row between the cuts l and u has the probability

    σ(η − gₗ) · (1 − σ(η − gᵤ)) · (1 − exp(gₗ − gᵤ)).

So it counts as two rows of a logistic model, an event at its lower cut and none at its upper, and as a term
in the width of its category that needs no pass over the rows. The channels are η, then g₁, g₂ and so on.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Bools, Floats, Ints
from rglm.engine.matrix.group_sums import cross_by_group
from rglm.engine.optimise.objective import Evaluation
from rglm.engine.rows.rows import Block
from rglm.families.derivatives import derivatives
from rglm.families.family import binomial
from rglm.fit.means import Mean, Means, Predictors
from rglm.models.categories.equations import Equations, RowPart, codes_of
from rglm.models.ordinal.ladder import BOTTOM, TOP, Ladder

# At these log odds a row adds nothing that a double can hold beside 1.
_CERTAIN = 100.0


class _Side(NamedTuple):
    """The rows' lower (`sign` 1) or upper (−1) cuts. None `counts` if absent, or settled by separation."""

    cuts: Ints
    sign: float
    counts: Bools


@dataclass(frozen=True)
class ProportionalOdds(Equations):
    ladder: Ladder = field(kw_only=True)

    def without_terms(self) -> tuple[Floats, Floats]:
        intercept, cuts, at_cuts = 0.0, np.zeros(self.ladder.count), np.zeros(self.ladder.count)
        for shares, edges in zip(self.ladder.shares, self.ladder.edges, strict=True):
            present, own = shares[shares > 0], np.unique(edges[edges >= 0])
            below = present.cumsum()[:-1] / present.sum()
            thresholds = special.logit(below)
            intercept -= present.sum() * thresholds[0]
            cuts[own] = thresholds - thresholds[0]
            at_cuts[own] += (present[:-1] + present[1:]) * below * (1 - below)
        loadings = self._loadings(np.arange(len(cuts)))
        information = (loadings * at_cuts) @ loadings.T
        information[1:, 1:] += self._of_widths(cuts, 1.0)[2][1:, 1:]
        return np.r_[intercept, cuts[1:]], information

    def sums(self, theta: Floats, information: bool, block: Block) -> tuple[object, ...]:
        eta, cuts = self.predictors(theta, block)[0], self._cuts(theta)
        deviance, of_rows, of_cuts = 0.0, np.zeros((1 + information, len(eta))), np.zeros((2, len(cuts)))
        across, never = np.zeros((self.parameters.columns.rank, len(cuts))), np.zeros(len(eta))
        for side in self._sides(block):
            # The log odds of the wrong side, which never occurs. Weights of 0 would cost a logarithm a row.
            wrong = cuts.take(side.cuts)
            wrong -= eta
            wrong *= side.sign * side.counts
            wrong -= _CERTAIN * ~side.counts
            own, score, curvature = derivatives(
                binomial, wrong, never, block.weights, "observed" if information else None
            )
            deviance += own
            score *= -side.sign
            of_rows[0] += score
            of_cuts[0] -= np.bincount(side.cuts, score, len(cuts))
            if curvature is not None:
                of_rows[1] += curvature
                of_cuts[1] += np.bincount(side.cuts, curvature, len(cuts))
                across -= cross_by_group(block.x, curvature, side.cuts, len(cuts))
        return (
            deviance,
            block.x.cross(of_rows[0]),
            of_cuts,
            block.x.gram(of_rows[1]) if information else None,
            across,
        )

    def assemble(self, theta: Floats, total: Any, weight: float) -> Evaluation:
        deviance, score, (cut_scores, cut_curvatures), gram, across = total
        of_widths, width_scores, width_information = self._of_widths(self._cuts(theta), weight)
        information = None
        if gram is not None:
            among_cuts = np.diag(cut_curvatures) + width_information
            information = np.block([[gram, across[:, 1:]], [across[:, 1:].T, among_cuts[1:, 1:]]])
        return Evaluation(
            deviance + of_widths, np.concatenate([score, (cut_scores + width_scores)[1:]]), information
        )

    def comparisons(self, block: Block) -> Iterator[Floats]:
        for side in self._sides(block):
            yield self._loadings(side.cuts) * (side.sign * side.counts)

    def parts(self, theta: Floats, block: Block) -> Iterator[RowPart]:
        eta, cuts = self.predictors(theta, block)[0], self._cuts(theta)
        lower, upper = self._sides(block)
        for side in (lower, upper):
            above, slope = binomial.link.inverse(eta - cuts[side.cuts])
            yield RowPart(
                self._loadings(side.cuts), ((side.sign > 0) - above) * side.counts, slope * side.counts
            )
        # The lowest and the highest category have no width.
        by_upper_cut = np.r_[0, self._width_slopes(cuts)]
        slopes = by_upper_cut[upper.cuts] * (lower.cuts != upper.cuts)
        yield RowPart(self._loadings(lower.cuts) - self._loadings(upper.cuts), slopes, slopes * (1 + slopes))

    def _cuts(self, theta: Floats) -> Floats:
        return np.concatenate([[0.0], self.parameters.split(theta)[1]])

    def _loadings(self, cuts: Ints) -> Floats:
        """Those of η − g at these cuts."""
        loadings: Floats = np.where(np.arange(self.ladder.count)[:, None] == cuts, -1.0, 0.0)
        loadings[0] = 1
        return loadings

    def _sides(self, block: Block) -> list[_Side]:
        lower, upper = self.ladder.edges[:, :-1], self.ladder.edges[:, 1:]
        cells = codes_of(block)
        cells += self.ladder.subgroups(block.frame) * lower.shape[1]
        sides = [
            _Side(np.maximum(lower, 0).take(cells), 1.0, (lower != BOTTOM).take(cells)),
            _Side(np.where(upper == TOP, lower, upper).take(cells), -1.0, (upper != TOP).take(cells)),
        ]
        if self.direction is not None:
            moved = self.predictors(self.direction, block, offset=False)[0]
            moved_cuts = self._cuts(self.direction)
            for side in sides:
                side.counts[np.abs(moved - moved_cuts[side.cuts]) > 0.5] = False
        return sides

    def _widths(self, cuts: Floats) -> Floats:
        """Of the middle categories, some of which separation may stretch for ever."""
        _, differences = self.ladder.middle
        widths = differences @ cuts
        if self.direction is not None:
            widths[differences @ self._cuts(self.direction) > 0.5] = inf
        return widths

    @np.errstate(all="ignore")
    def _width_slopes(self, cuts: Floats) -> Floats:
        """The derivative of log(1 − exp(−width))."""
        return np.asarray(1 / np.expm1(self._widths(cuts)))

    @np.errstate(all="ignore")  # Cuts that are out of order give no finite deviance, and are refused for it.
    def _of_widths(self, cuts: Floats, weight: float) -> tuple[float, Floats, Floats]:
        """The widths' part of the deviance, and of the cuts' score and information."""
        shares, differences = self.ladder.middle
        people, slopes = weight * shares, self._width_slopes(cuts)
        return (
            float(-2 * people @ np.log(-np.expm1(-self._widths(cuts)))),
            people * slopes @ differences,
            differences.T * (people * slopes * (1 + slopes)) @ differences,
        )


@dataclass(frozen=True)
class OrdinalMeans(Means):
    ladder: Ladder

    def __call__(self, predictors: Predictors, category: int) -> Mean:
        subgroups, value = self.ladder.subgroups(predictors.frame), np.zeros(predictors.frame.size)
        slopes: dict[int, Floats] = {}
        for subgroup, (lower, upper) in enumerate(self.ladder.edges[:, category : category + 2].tolist()):
            if lower != upper:
                own, is_in = _between(predictors, lower, upper), subgroups == subgroup
                value += np.where(is_in, own.value, 0)
                for channel, slope in own.slopes.items():
                    slopes[channel] = slopes.get(channel, 0) + np.where(is_in, slope, 0)
        return Mean(value, slopes)


def _between(predictors: Predictors, lower_cut: int, upper_cut: int) -> Mean:
    (lower, lower_rest), (upper, upper_rest) = (_above(predictors, cut) for cut in (lower_cut, upper_cut))
    rising, falling = lower * lower_rest, upper * upper_rest
    own = {cut: slope for cut, slope in ((lower_cut, -rising), (upper_cut, falling)) if cut > 0}
    # This form of lower − upper keeps its digits in both tails.
    return Mean(lower * upper_rest - upper * lower_rest, {0: rising - falling, **own})


def _above(predictors: Predictors, cut: int) -> tuple[Floats, Floats]:
    """The probability of lying above a cut, and of not doing so."""
    if cut >= 0:
        log_odds = predictors.combined({0: 1, cut: -1} if cut else {0: 1})
    else:
        log_odds = np.full(predictors.frame.size, inf if cut == BOTTOM else -inf)
    with np.errstate(over="ignore", divide="ignore"):
        odds = np.exp(log_odds)
        return 1 / (1 + 1 / odds), 1 / (1 + odds)
