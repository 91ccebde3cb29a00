"""Which cuts bound each category: one set for everyone, or a set for each subgroup."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.data.values import Factor
from rglm.design.frame import Frame
from rglm.engine.rows.outcome import categories_of
from rglm.fit.kind import Problem
from rglm.models.categories.patterns import category_totals

# In place of a cut: everyone lies above the one, and nobody above the other.
BOTTOM, TOP = -1, -2


@dataclass(frozen=True)
class Ladder:
    """`shares` are those of everyone, by level of the factor `by` and by category.

    Every subgroup's lowest cut is number 0, which is held at zero, since the terms give each an intercept.
    """

    shares: Floats
    by: str | None = None

    @classmethod
    def of(cls, problem: Problem, by: str | None) -> "Ladder":
        totals = np.array([categories_of(problem.outcome).totals])
        if by is not None:
            count = len(problem.design.levels[by])
            totals = category_totals(problem.source, problem.outcome, partial(_codes, by=by), count)
        return cls(totals / totals.sum(), by)

    @cached_property
    def edges(self) -> Ints:
        """By subgroup, the cut below each category and then TOP. One that nobody has there has no width."""
        edges, count = [], 0
        for is_present in self.shares > 0:
            further = count + np.arange(1, is_present.sum() - 1)
            edges.append(np.r_[BOTTOM, 0, further, TOP][np.r_[0, is_present.cumsum()]])
            count += len(further)
        return np.array(edges)

    @cached_property
    def count(self) -> int:
        """Of the cuts."""
        return int(self.edges.max()) + 1

    @cached_property
    def middle(self) -> tuple[Floats, Floats]:
        """Of the categories between two cuts: their shares, and their widths as weights on the cuts."""
        lower, upper = self.edges[:, :-1], self.edges[:, 1:]
        is_middle, units = (lower >= 0) & (upper > lower), np.eye(self.count)
        return self.shares[is_middle], units[upper[is_middle]] - units[lower[is_middle]]

    def subgroups(self, frame: Frame) -> Ints | int:
        return 0 if self.by is None else _codes(frame, self.by)


def _codes(frame: Frame, by: str) -> Ints:
    factor = frame.variables[by]
    assert isinstance(factor, Factor)
    return factor.codes.astype(np.intp)
