"""Measurements that vary more in the rows that determine a coefficient, which makes its interval too narrow.

One dispersion for all rows goes wrong as Student's test does beside Welch's. A coefficient's robust variance
over its model-based one is a weighted mean of the squared residuals, in units of their plain mean. If the
spread is equal, that is about a chi-squared with the same variance and skewness. The skewness matters: where
one row has much of the weight, a single large residual is no evidence.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.engine.rows.rows import Block, Rows
from rglm.models.glm.scores import GlmScores
from rglm.variance.estimates import Contrasts
from rglm.variance.variance import variances

# Up to this ratio of variances, a 95% interval misses in under 10% of studies.
_HARMLESS_RATIO = 1.4
_FALSE_ALARMS = 0.01
_MOST_SUSPECTS = 8


def unequal_spread_remark(
    rows: Rows, scores: GlmScores, coefficients: Contrasts, names: Sequence[str]
) -> str | None:
    """What to tell the user, if one of these coefficients' errors is clearly too small."""

    def squares(block: Block) -> tuple[object, ...]:
        x, score, information = scores(block)
        people = np.ones(len(score)) if block.frame.freq is None else block.frame.freq
        pearson = np.divide(
            score * score, information * people, out=np.zeros(len(score)), where=information > 0
        )
        return x.gram(pearson * information), people @ pearson, people @ pearson**2

    meat, total, total_of_squares = rows.total(squares)
    count, pulls = rows.outcome.count, coefficients.working @ scores.bread
    own = np.einsum("ij,ij->i", pulls, coefficients.working)
    known = np.flatnonzero(np.isfinite(coefficients.std_error) & (own > 0))
    if not len(known) or not total > 1e-20 * rows.outcome.total_of_squares:
        return None
    ratios = variances(pulls[known], meat) / (own[known] * total / count)
    suspects = np.argsort(-ratios)[: min(np.count_nonzero(ratios > _HARMLESS_RATIO), _MOST_SUSPECTS)]
    if not len(suspects):
        return None
    directions = (pulls[known] / np.sqrt(own[known, None]))[suspects].T

    def powers_of_shares(block: Block) -> Floats:
        """The sums over people of the squares and cubes of their weights, less the plain mean's."""
        x, _, information = scores(block)
        people = np.ones(len(information)) if block.frame.freq is None else block.frame.freq
        excess = x.times(directions) ** 2 * information / people - 1 / count
        return np.array([excess**2 @ people, excess**3 @ people])

    second, third = np.maximum(rows.total(powers_of_shares), 1e-30)
    noise = np.maximum((total_of_squares * count / total**2 - 1) * second, 1e-12)
    dfs = np.minimum(second**3 / third**2, 2 / noise)
    statistics = dfs + (ratios[suspects] - 1) * np.sqrt(2 * dfs / noise)
    is_clear = special.chdtrc(dfs, statistics) < _FALSE_ALARMS / len(known)
    if not is_clear.any():
        return None
    worst = suspects[is_clear][0]
    return (
        f"The spread of {rows.outcome.name} is unequal: it is greater in the rows that determine "
        f"{names[known[worst]]}, whose variance is {ratios[worst]:.1f} times what this model takes it to "
        'be. So its interval is too narrow and its P value too small. Refit with vcov="robust". '
        'vcov="model" keeps these errors.'
    )
