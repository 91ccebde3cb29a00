"""The mean outcome that a model predicts after a change to everyone's exposure, and its variance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy import linalg

from rglm.arrays import Bools, Floats, Ints
from rglm.data.narrow import stored
from rglm.design.design import Design
from rglm.design.frame import Frame, incomplete
from rglm.effects.standardised.population import Among, NewPopulation, Population
from rglm.effects.standardised.recalibration import recalibrated
from rglm.effects.standardised.sampling import covariance_of_means, effective_sizes
from rglm.effects.standardised.shifts import Basis, Change, bases_for
from rglm.engine.matrix.matrix import Matrix
from rglm.engine.rows.rank import prior_gram
from rglm.engine.rows.rows import BLOCK_ROWS, Block
from rglm.fit.fit import Fit
from rglm.fit.means import Mean, Means, Predictors
from rglm.fit.require import means_of
from rglm.variance.estimates import Estimates
from rglm.variance.rubin import pool_variances
from rglm.variance.variance import Variance

# With less of its variance than this beyond assessing, a mean's error is short by under 3%.
_SLIGHT_SHARE = 0.05
_BLOCK_NUMBERS = 2**21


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


def outcome_labels(model: Fit) -> tuple[str, ...]:
    """Those of the categories, each of which has a mean; or one blank label for the only mean."""
    categories = model.rows.outcome.categories
    return ("",) if categories is None else categories.labels


def is_at_limit(risks: Floats) -> Bools:
    """Whether each is 0 or 1. A fit on a boundary stops a little short of either."""
    return np.asarray((np.abs(risks) < 1e-9) | (np.abs(risks - 1) < 1e-6))


def standardised_means(
    model: Fit,
    changes: Sequence[Change],
    groups: Sequence[Among | None] = (None,),
    category: int = 0,
    new: NewPopulation | None = None,
    *,
    additive: bool = False,
) -> Standardised:
    """Over all rows, over each of some separate groups of them, or over a `new` population.

    The variance is that of the coefficients plus that of drawing the covariates. The callables are sent to
    the rows, so they must not capture the model. `additive` changes move every row's predictor alike.
    """
    found = []
    for fit in model.single_fits:
        populations = [Population(fit.rows, among) for among in groups] if new is None else [new.of(fit)]
        found.append(_of_one_fit(fit, bases_for(fit, changes, additive=additive), populations, category))
    first, *others = found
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


def _of_one_fit(
    model: Fit, bases: Sequence[Basis], groups: Sequence[Population], category: int
) -> Standardised:
    estimates, count = recalibrated(model), len(bases[0].weights)
    predict = _Predictions(
        model.design,
        means_of(model, "standardize"),
        estimates.without_rows(),
        bases[0],
        category,
        groups[0].origin == "fit",
    )
    means, gradients, assessed, sizes, spreads = zip(
        *(_in_group(model, predict, bases, group) for group in groups), strict=True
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
    model: Fit, predict: "_Predictions", bases: Sequence[Basis], population: Population
) -> tuple[Floats, Floats, Bools, Floats, Floats]:
    """The means, their derivatives in θ, whether each is assessed, its size, and the covariates' spread."""
    for basis in bases:
        predict = replace(predict, basis=basis)
        computed, gradients, slopes = _averages(predict, population)
        if basis.is_accurate(computed):
            break
    is_finite = np.isfinite(computed) & np.isfinite(gradients).all(axis=1)
    known = np.asarray(~basis.weights[:, ~is_finite].any(axis=1))
    weights = basis.weights[:, is_finite] * known[:, None]
    means = np.where(known, weights @ computed[is_finite], np.nan)
    gradients = weights @ gradients[is_finite] + (weights @ slopes[is_finite])[:, None] * basis.steps
    if not known.any():
        return means, gradients, known, np.full(len(means), np.nan), np.zeros((len(means),) * 2)
    assessed, sizes = known, np.full(len(means), np.nan)
    lone, at_limit = model.estimates.variance.lone, is_at_limit(means)
    if lone is not None or at_limit.any():
        observed, changed = _mean_rows(population, basis)
        if lone is not None:
            # The covariates' spread covers what one unit determines of a covariate, but not of the exposure.
            shifts = model.estimates.parameters.in_every_equation(
                _without_rounding(changed - observed, observed)
            )
            moved = ~model.estimates.variance.assessed(shifts).reshape(-1, len(means)).all(axis=0)
            assessed = known & ~(moved & (lone.shares(gradients) > _SLIGHT_SHARE))
        if at_limit.any():
            pulls = np.asarray(np.linalg.solve(prior_gram(model.rows), changed[at_limit].T))
            sizes[at_limit] = effective_sizes(model, lambda block: block.x.times(pulls))
    # From the first computed mean and the others' differences from it, to the same for the changes.
    to_changes = _from_first(weights)
    to_changes[:, 0] = _from_first(known.astype(float))
    spread = _spread(model, predict, population, np.where(is_finite, computed, np.nan))
    return means, gradients, assessed, sizes, to_changes @ spread @ to_changes.T


def _averages(predict: "_Predictions", population: Population) -> tuple[Floats, Floats, Floats]:
    """For each thing that the basis computes: the mean, and its derivatives in θ and in the offset."""
    among = population.among

    def sums(block: Block) -> tuple[object, object] | None:
        if (part := _part(block, among)[1]) is None:
            return None
        weights = part.weighted(np.ones(part.frame.size))
        return weights.sum(), [
            (
                mean.value @ weights,
                rows.total_gradient(mean.slopes, weights),
                np.sum(mean.slopes.get(0, 0) * weights),
            )
            for rows, mean in predict(part)
        ]

    if not (found := population.rows.total(sums)) or not found[0] > 0:
        nothing = np.full(predict.basis.weights.shape[1], np.nan)
        return nothing, np.zeros((len(nothing), len(predict.estimates.theta))), nothing
    means, gradients, slopes = (np.array(values) / found[0] for values in zip(*found[1], strict=True))
    return means, gradients, slopes


def _spread(model: Fit, predict: "_Predictions", population: Population, means: Floats) -> Floats:
    """The covariance from sampling the covariates: of the first known mean, and of the others less it."""
    among, known, rows = population.among, ~np.isnan(means), population.rows
    centres = means[known]

    def deviations(block: Block) -> Floats:
        (places, part), values = _part(block, among), np.zeros((known.sum() + 1, block.frame.size))
        if part is not None:
            values[0, places] = 1
            for row, (_, mean) in enumerate(compress(predict(part), known), 1):
                values[row, places] = mean.value - centres[row - 1]
            values[2:] -= values[1]
        return values

    if (most_rows := _BLOCK_NUMBERS // len(means)) < (rows.encoder.most_rows or BLOCK_ROWS):
        rows = replace(rows, encoder=replace(rows.encoder, most_rows=most_rows))
    return covariance_of_means(model, population._replace(rows=rows), deviations)


def _without_rounding(differences: Floats, values: Floats) -> Floats:
    return np.where(np.abs(differences) > 1e-12 * np.abs(values), differences, 0)


def _mean_rows(population: Population, basis: Basis) -> tuple[Floats, Floats]:
    """The mean row of the working matrix as observed, and those after each change."""
    among, changes = population.among, [*filter(None, [basis.base]), *basis.direct]

    def sums(block: Block) -> tuple[float, list[object]] | None:
        if (part := _part(block, among)[1]) is None:
            return None
        weights = part.weighted(np.ones(part.frame.size))
        matrices = (changed_matrix(part, change)[1] or part.x for change in changes)
        return weights.sum(), [part.x.cross(weights), *(x.cross(weights) for x in matrices)]

    total, rows = population.rows.total(sums)
    observed, changed = np.split(np.array(rows) / total, [1])
    if basis.base is None:
        return observed, changed
    of_direct = basis.weights[:, len(basis.shifts) :]
    return observed, np.c_[1 - of_direct.sum(axis=1), of_direct] @ changed + basis.steps[
        :, : changed.shape[1]
    ]


def _part(block: Block, among: Among | None) -> tuple[Ints | slice, Block | None]:
    """The block's rows that are in the group, and a block of those alone if there are any."""
    if among is None:
        return slice(None), block
    if not len(rows := np.flatnonzero(among(block.frame))):
        return rows, None
    weights = None if block.weights is None else block.weights[rows]
    return rows, replace(block, frame=block.frame[rows], x=block.x[rows], weights=weights)


def changed_matrix(block: Block, change: Change) -> tuple[Frame, Matrix | None]:
    """None if the change leaves some rows incomplete, as a level that the fit lacks does."""
    changed = change(block.frame)
    moved = {
        label: value
        for label, value in stored(changed.variables).items()
        if value is not stored(block.frame.variables)[label]
    }
    return changed, None if incomplete(Frame(changed.size, moved)).any() else block.x.encoder.matrix(changed)


def is_estimable(design: Design, block: Block, changed: Frame, *, observed: bool = True) -> bool:
    """The prediction for a row that the fit `observed` is estimable, so then only the change needs to be."""
    column_map = block.x.encoder.column_map
    if not column_map.null.size:
        return True
    change = design.dense(changed) - design.dense(block.frame) if observed else design.dense(changed)
    return bool((column_map.estimable(change) | column_map.estimable(change, strict=False)).all())


@dataclass(frozen=True)
class _Predictions:
    """It holds no rows, so that it can be sent to them."""

    design: Design
    means: Means
    estimates: Estimates
    basis: Basis
    category: int
    observed: bool

    def __call__(self, block: Block) -> Iterator[tuple[Predictors, Mean]]:
        """For each thing that the basis computes."""
        if self.basis.base is not None:
            changed, x = self._after(block, self.basis.base)
            offset = np.zeros(changed.size) if changed.offset is None else changed.offset
            for shift in self.basis.shifts:
                yield self._of(block, replace(changed, offset=offset + shift), x)
        for change in self.basis.direct:
            yield self._of(block, *self._after(block, change))

    def _after(self, block: Block, change: Change) -> tuple[Frame, Matrix | None]:
        """There is no matrix where the data do not determine the predictions."""
        changed, x = changed_matrix(block, change)
        return changed, x if x and is_estimable(self.design, block, changed, observed=self.observed) else None

    def _of(self, block: Block, changed: Frame, x: Matrix | None) -> tuple[Predictors, Mean]:
        if x is None:
            return Predictors(block.x, block.frame, self.estimates), Mean(np.full(changed.size, np.nan), {})
        predictors = Predictors(x, changed, self.estimates)
        return predictors, self.means(predictors, self.category)
