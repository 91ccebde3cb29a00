"""Other places to start, for a likelihood that can have several maxima.

A few rows with extreme values can hold a search at the wrong maximum. Lines through small random sets of
rows mostly leave those out, as in robust regression. The best of them are improved side by side, on a sample
of the rows, and only one that beats the search's own end is tried on all the rows.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from rglm.arrays import Floats
from rglm.engine.rows.rows import block_of
from rglm.families.family import Family
from rglm.models.glm.objective import GlmObjective

_SAMPLE_ROWS = 1000
_MOST_LINES = 400
_MOST_IMPROVED = 24
_STEPS = 12
# With many columns there are fewer lines, so that their matrices together hold about this many numbers.
_NUMBERS = 200_000


def better_start(plain: GlmObjective, theta: Floats) -> Floats | None:
    """A θ that fits clearly better than this one, where a search ended, if one can be found."""
    rows, width = plain.rows, len(theta)
    frame = rows.source.thinned(ceil(rows.source.size / max(_SAMPLE_ROWS, 10 * width)))
    if not width or frame.size <= width:
        return None
    block = block_of(rows.outcome, rows.encoder, frame)
    sample = _Sample(
        plain.family,
        np.column_stack([block.x.times(column) for column in np.eye(width)]),
        block.y,
        block.weighted(np.ones(frame.size)),
        np.zeros(frame.size) if frame.offset is None else frame.offset,
    )
    with np.errstate(all="ignore"):
        lines = sample.lines(theta, rows.outcome.mean)
        promising = lines[np.argsort(sample.deviances(lines))[: min(_MOST_IMPROVED, 1 + len(lines) // 4)]]
        rivals, deviances = sample.improved(np.vstack([theta, promising]))
        own = sample.deviances(theta[None])[0]
    least = deviances.min()
    # A sample has its own best θ, and gains by chance about one row's deviance for each column.
    margin = 1e-6 if frame.size == rows.source.size else (10 + 3 * width) / frame.size
    return rivals[deviances.argmin()] if least + margin * abs(least) < own else None


@dataclass(frozen=True)
class _Sample:
    """Its methods take many θ at once, one in each row."""

    family: Family
    x: Floats
    y: Floats
    weights: Floats
    offset: Floats

    def deviances(self, thetas: Floats) -> Floats:
        eta = thetas @ self.x.T + self.offset
        totals = self.family.variance.deviance(self.y, *self._means(eta)[:2]) @ self.weights
        low, high = self.family.predictors
        return np.where(np.isfinite(totals) & ((low < eta) & (eta < high)).all(axis=1), totals, np.inf)

    def lines(self, near: Floats, typical_mean: float) -> Floats:
        """Each passes by a few outcomes on the link's scale, and stays `near` in what those leave open."""
        generator, (size, width) = np.random.default_rng(0), self.x.shape
        count = min(max(_NUMBERS // width**2, 4), _MOST_LINES)
        chosen = generator.integers(size, size=(count, 3 * width))
        used = np.arange(3 * width) < generator.integers(width, 3 * width + 1, (count, 1))
        # An outcome at a limit of the link is drawn in, by anything from a little to a lot.
        pull = 10 ** generator.uniform(-2.5, -0.5, (count, 1))
        targets = self.family.link.apply((1 - pull) * self.y[chosen] + pull * typical_mean)
        misses = targets - (self.x @ near + self.offset)[chosen]
        used &= np.isfinite(misses)
        x = self.x[chosen] * used[..., None]
        return near + _least_squares(x, np.where(used, misses, 0))

    def improved(self, thetas: Floats) -> tuple[Floats, Floats]:
        """After some steps of Fisher scoring, with their deviances. A step that fails is shortened."""
        deviances, lengths = self.deviances(thetas), np.ones(len(thetas))
        for _ in range(_STEPS):
            mean, rest, slope = self._means(thetas @ self.x.T + self.offset)
            root = np.sqrt(self.weights / self.family.variance.value(mean, rest))
            steps = _least_squares((root * slope)[..., None] * self.x, root * (self.y - mean))
            trials = thetas + lengths[:, None] * steps
            found = self.deviances(trials)
            gained = found < deviances
            thetas, deviances = np.where(gained[:, None], trials, thetas), np.minimum(found, deviances)
            lengths = np.where(gained, np.minimum(2 * lengths, 1), lengths / 4)
        return thetas, deviances

    def _means(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """μ, 1 − μ and dμ/dη. A link takes only a flat array."""
        flat = eta.ravel()
        mean, slope = self.family.link.inverse(flat)
        return (
            mean.reshape(eta.shape),
            self.family.rest(flat, mean).reshape(eta.shape),
            slope.reshape(eta.shape),
        )


def _least_squares(x: Floats, y: Floats) -> Floats:
    """For a stack of problems. A slight ridge leaves at zero what one of them does not determine."""
    across = x.transpose(0, 2, 1)
    grams = np.nan_to_num(across @ x, posinf=0, neginf=0)
    diagonal = np.arange(x.shape[2])
    grams[:, diagonal, diagonal] = grams[:, diagonal, diagonal] * (1 + 1e-9) + 1e-100
    return np.asarray(np.linalg.solve(grams, across @ y[..., None])[..., 0])
