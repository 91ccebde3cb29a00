"""The map between all of a model's parameters and the working coordinates θ in which it is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from rglm.arrays import Array, Bools, Floats, Ints
from rglm.caching import cached_property
from rglm.engine.matrix.column_map import ColumnMap


@dataclass(frozen=True)
class ParameterMap:
    """A model has a coefficient for each column in each of its `equations`, and then some `others`.

    In that order they are its *plain* parameters. θ has the same order, with each equation in the working
    coordinates of `columns`. The others, such as thresholds or variances, are the same in both.

    The *reported* parameters have the `names`. They are `reporting` times the plain ones, or else the plain
    ones themselves. The last `ancillary` of them are left out of `coef` and `confint`.
    """

    columns: ColumnMap
    names: tuple[str, ...]
    equations: tuple[str, ...] = ("",)
    others: int = 0
    reporting: Floats | None = None
    ancillary: int = 0

    @property
    def size(self) -> int:
        """The length of θ, which is the number of parameters that are estimated."""
        return len(self.equations) * self.columns.rank + self.others

    @property
    def plain_size(self) -> int:
        return len(self.equations) * self.columns.width + self.others

    @property
    def coefficient_count(self) -> int:
        return len(self.names) - self.ancillary

    @cached_property
    def aliased(self) -> Bools:
        """By reported parameter."""
        plain = self._joined([self.columns.aliased] * len(self.equations), np.zeros(self.others, dtype=bool))
        return plain if self.reporting is None else np.asarray(self.reporting[:, plain].any(axis=1))

    def split(self, theta: Floats) -> tuple[list[Floats], Floats]:
        """Each equation's part of θ, and the others. A matrix is split by rows."""
        return self._split(theta, self.columns.rank)

    def plain(self, theta: Floats) -> Floats:
        """For θ, or for each column of a matrix. Aliased coefficients are 0."""
        equations, others = self.split(theta)
        return self._joined([self.columns.coefficients(each) for each in equations], others)

    def theta(self, plain: Floats) -> Floats:
        """The inverse of `plain`."""
        equations, others = self._split(plain, self.columns.width)
        return self._joined([self.columns.theta(each) for each in equations], others)

    def reported(self, theta: Floats) -> Floats:
        return self.plain(theta) if self.reporting is None else self.reporting @ self.plain(theta)

    def covariance(self, working: Floats) -> Floats:
        """The covariance of the reported parameters, from that of θ."""
        return self.reported(self.reported(working).T)

    def as_plain(self, rows: Floats) -> Floats:
        """Rows of weights on the reported parameters, as weights on the plain ones."""
        return rows if self.reporting is None else rows @ self.reporting

    def contrasts(self, rows: Floats) -> Floats:
        """Rows of weights on the plain parameters, as weights on θ."""
        equations, others = self._split(rows.T, self.columns.width)
        return self._joined([self.columns.contrasts(each.T).T for each in equations], others).T

    def estimable(self, rows: Floats, *, strict: bool = True) -> Bools:
        """Whether the data determine each row of weights on the plain parameters."""
        equations, _ = self._split(rows.T, self.columns.width)
        return np.asarray(np.all([self.columns.estimable(each.T, strict=strict) for each in equations], 0))

    def in_equation(self, working: Floats, equation: int) -> Floats:
        """Rows of weights on one equation's part of θ, as weights on all of it."""
        rank = self.columns.rank
        if self.size == rank:
            return working
        rows = np.zeros((len(working), self.size))
        rows[:, equation * rank : (equation + 1) * rank] = working
        return rows

    def in_every_equation(self, working: Floats) -> Floats:
        """The same constraints on each equation in turn."""
        return np.concatenate([self.in_equation(working, place) for place in range(len(self.equations))])

    def omitting(self, columns: Sequence[int] | Ints) -> Floats:
        """Independent constraints on θ that take these columns out of the model."""
        return self.in_every_equation(self.columns.omitting(np.asarray(columns, dtype=np.intp)))

    def places(self, columns: Sequence[int]) -> Ints:
        """Where the coefficients of these columns are among the reported parameters."""
        plain = (np.arange(len(self.equations))[:, None] * self.columns.width + columns).ravel()
        return plain if self.reporting is None else np.flatnonzero(self.reporting[:, plain].any(axis=1))

    def _split(self, values: Floats, width: int) -> tuple[list[Floats], Floats]:
        count = len(self.equations)
        return [values[k * width : (k + 1) * width] for k in range(count)], values[count * width :]

    def _joined(self, equations: list[Array], others: Array) -> Array:
        if len(equations) == 1 and not self.others:
            return equations[0]
        return cast(Array, np.concatenate([*equations, others]))
