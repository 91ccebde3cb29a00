"""The mean outcome that a model predicts after a change to everyone's exposure, and its variance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import linalg

from rglm.arrays import Bools, Floats, Ints
from rglm.design.design import Design
from rglm.design.frame import Frame, incomplete
from rglm.effects.standardised.sampling import covariance_of_means, effective_sizes
from rglm.engine.matrix.matrix import Matrix
from rglm.engine.rows.rank import prior_gram
from rglm.engine.rows.rows import Block
from rglm.families.links import Link
from rglm.protocols import Model, single_fits
from rglm.variance.estimates import Limits
from rglm.variance.rubin import pool_variances
from rglm.variance.variance import Variance

Change: TypeAlias = Callable[[Frame], Frame]
Among: TypeAlias = Callable[[Frame], Bools]

# With less of its variance than this beyond assessing, a mean's error is short by under 3%.
_SLIGHT_SHARE = 0.05


@dataclass(frozen=True)
class Standardised:
    """Means for each change in each group. One that the data do not determine is NaN.

    Means that are close have errors that nearly cancel. So `variance` is that of each group's first mean
    and of the others' differences from it, and `sums` turns those into the means. `sizes` has the effective
    number of people behind each risk that is at a limit.
    """

    means: Floats
    assessed: Bools
    sizes: Floats
    variance: Variance
    sums: Floats

    def of_functions(self, gradients: Floats, added: Floats | float = 0.0) -> Variance:
        """The variance of functions of the means, given a row of derivatives for each."""
        return self.variance.of_functions(gradients @ self.sums, added)


def is_at_limit(risks: Floats) -> Bools:
    """Whether each is 0 or 1. A fit on a boundary stops a little short of either."""
    return np.asarray((np.abs(risks) < 1e-9) | (np.abs(risks - 1) < 1e-6))


def standardised_means(
    model: Model, changes: Sequence[Change], groups: Sequence[Among | None] = (None,)
) -> Standardised:
    """Over all rows, or over each of some separate groups of them.

    The variance is that of the coefficients plus that of drawing the covariates. The callables are sent to
    the rows, so they must not capture the model.
    """
    first, *others = found = [_of_one_fit(fit, changes, groups) for fit in single_fits(model)]
    if not others:
        return first
    means = np.array([each.means for each in found])
    differences = np.linalg.solve(first.sums, np.nan_to_num(means).T).T
    return Standardised(
        means.mean(axis=0),
        np.all([each.assessed for each in found], axis=0),
        np.fmin.reduce([each.sizes for each in found]),
        pool_variances(differences, [each.variance for each in found], model.df_residual),
        first.sums,
    )


def _of_one_fit(model: Model, changes: Sequence[Change], groups: Sequence[Among | None]) -> Standardised:
    estimates, count = model.estimates, len(changes)
    predict = _Predictions(model.design, model.family.link, estimates.theta, estimates.separation, changes)
    means, gradients, assessed, sizes, spreads = zip(
        *(_in_group(model, predict, among) for among in groups), strict=True
    )
    own_sums = np.eye(count)
    own_sums[:, 0] = 1
    differences = np.concatenate([_from_first(each) for each in gradients])
    # Whether a mean is assessed is settled, and by a rule of its own.
    variance = replace(estimates.variance, lone=None).of_functions(differences, linalg.block_diag(*spreads))
    sums = linalg.block_diag(*[own_sums] * len(groups))
    return Standardised(
        np.concatenate(means), np.concatenate(assessed), np.concatenate(sizes), variance, sums
    )


def _from_first(values: Floats) -> Floats:
    return np.concatenate([values[:1], values[1:] - values[:1]])


def _in_group(
    model: Model, predict: "_Predictions", among: Among | None
) -> tuple[Floats, Floats, Bools, Floats, Floats]:
    """The means, their derivatives in θ, whether each is assessed, its size, and the covariates' spread."""
    count, lone = len(predict.changes), model.estimates.variance.lone

    def sums(block: Block) -> tuple[object, object] | None:
        if (part := _part(block, among)[1]) is None:
            return None
        weights = part.weighted(np.ones(part.frame.size))
        return weights.sum(), [(mean @ weights, x.cross(slope * weights)) for x, mean, slope in predict(part)]

    if not (found := model.rows.total(sums)) or not found[0] > 0:
        nothing = np.full(count, np.nan)
        return (
            nothing,
            np.zeros((count, len(predict.theta))),
            np.zeros(count, bool),
            nothing,
            np.zeros((count,) * 2),
        )
    means, gradients = (np.array(values) / found[0] for values in zip(*found[1], strict=True))
    known = np.isfinite(means) & np.isfinite(gradients).all(axis=1)
    gradients[~known] = 0

    def deviations(block: Block) -> Floats:
        (rows, part), values = _part(block, among), np.zeros((count + 1, block.frame.size))
        if part is not None:
            predicted = np.array([mean for _, mean, _ in predict(part)])
            values[0, rows] = 1
            values[1:, rows] = _from_first(np.where(known[:, None], predicted - means[:, None], 0))
        return values

    assessed, sizes = known, np.full(count, np.nan)
    if lone is not None or is_at_limit(means).any():
        observed, changed = np.split(_mean_rows(model, predict.changes, among), [1])
        if lone is not None:
            # The covariates' spread covers what one unit determines of a covariate, but not of the exposure.
            moved = ~model.estimates.variance.assessed(_without_rounding(changed - observed, observed))
            assessed = known & ~(moved & (lone.shares(gradients) > _SLIGHT_SHARE))
        pulls = np.asarray(np.linalg.solve(prior_gram(model.rows), changed.T))
        sizes = effective_sizes(model, lambda block: block.x.times(pulls))
    return means, gradients, assessed, sizes, covariance_of_means(model, deviations)


def _without_rounding(differences: Floats, values: Floats) -> Floats:
    return np.where(np.abs(differences) > 1e-12 * np.abs(values), differences, 0)


def _mean_rows(model: Model, changes: Sequence[Change], among: Among | None) -> Floats:
    """The mean row of the working matrix: as observed, and then after each change."""

    def sums(block: Block) -> tuple[float, list[object]] | None:
        if (part := _part(block, among)[1]) is None:
            return None
        weights = part.weighted(np.ones(part.frame.size))
        matrices = [part.x, *(_changed_matrix(part, change)[1] or part.x for change in changes)]
        return weights.sum(), [x.cross(weights) for x in matrices]

    total, rows = model.rows.total(sums)
    return np.asarray(np.array(rows) / total)


def _part(block: Block, among: Among | None) -> tuple[Ints | slice, Block | None]:
    """The block's rows that are in the group, and a block of those alone if there are any."""
    if among is None:
        return slice(None), block
    if not len(rows := np.flatnonzero(among(block.frame))):
        return rows, None
    weights = None if block.weights is None else block.weights[rows]
    return rows, replace(block, frame=block.frame[rows], x=block.x[rows], weights=weights)


def _changed_matrix(block: Block, change: Change) -> tuple[Frame, Matrix | None]:
    """None if the change leaves some rows incomplete, as a level that the fit lacks does."""
    changed = change(block.frame)
    moved = {
        label: value
        for label, value in changed.variables.items()
        if value is not block.frame.variables[label]
    }
    return changed, None if incomplete(Frame(changed.size, moved)).any() else block.x.encoder.matrix(changed)


@dataclass(frozen=True)
class _Predictions:
    """It holds no rows, so that it can be sent to them."""

    design: Design
    link: Link
    theta: Floats
    separation: Limits | None
    changes: Sequence[Change]

    def __call__(self, block: Block) -> list[tuple[Matrix, Floats, Floats]]:
        """After each change: the block's matrix, its means and their derivatives in η."""
        return [self._after(block, change) for change in self.changes]

    def _after(self, block: Block, change: Change) -> tuple[Matrix, Floats, Floats]:
        changed, x = _changed_matrix(block, change)
        if x is None or not self._estimable(block, changed):
            return block.x, np.full(changed.size, np.nan), np.zeros(changed.size)
        eta = x.times(self.theta)
        if changed.offset is not None:
            eta += changed.offset
        if self.separation is None:
            return x, *self.link.inverse(eta)
        eta += self.separation.limits(x.dense().T)
        return x, self.link.limiting_mean(eta), np.where(np.isfinite(eta), self.link.inverse(eta)[1], 0)

    def _estimable(self, block: Block, changed: Frame) -> bool:
        """An observed row's prediction is estimable, so only the change needs to be."""
        basis = block.x.encoder.column_map
        if not basis.null.size:
            return True
        change = self.design.dense(changed) - self.design.dense(block.frame)
        return bool((basis.estimable(change) | basis.estimable(change, strict=False)).all())
