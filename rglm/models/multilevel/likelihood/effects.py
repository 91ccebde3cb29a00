"""The random effects of a model, and the parameters of their covariance.

A row's random part is z'Tu. z holds a 1 and the row's slopes, u the standard normal effects of the row's
clusters, and the loadings T are linear in the parameters: for each term, a triangular root of its covariance.
So no parameter has a bound, and a variance of zero or a correlation of 1 is an ordinary point. A term's
columns are made orthonormal first, so that neither their units nor their origin matters to the search.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.models.multilevel.likelihood.elimination import Cells


@dataclass(frozen=True)
class Term:
    """Effects that may be correlated: an intercept or not, and `slopes` (columns by rows), at one level."""

    level: int
    intercept: bool
    slopes: Floats


@dataclass(frozen=True)
class Placed:
    """A term's entries of z, of u and of the parameters.

    `to_own` turns effects of its orthonormal columns into effects of its own columns. The root of the
    covariance is triangular along `axes`.
    """

    level: int
    columns: Ints
    effects: Ints
    parameters: Ints
    to_own: Floats
    axes: Floats

    @property
    def width(self) -> int:
        return len(self.effects)

    def triangle(self, parameters: Floats) -> Floats:
        triangle = np.zeros((self.width, self.width))
        triangle[np.tril_indices(self.width)] = parameters[self.parameters]
        return triangle

    def root(self, parameters: Floats) -> Floats:
        """R, where RR' is the covariance of the effects of the term's own columns."""
        return np.asarray(self.to_own @ self.axes @ self.triangle(parameters))

    @property
    def diagonal(self) -> Ints:
        rows, columns = np.tril_indices(self.width)
        return self.parameters[np.flatnonzero(rows == columns)]


@dataclass(frozen=True)
class RandomEffects:
    """`cell` is each row's, and `slopes` are z without its 1. `order` lists the levels as in `cells`."""

    cells: Cells
    cell: Ints
    slopes: Floats
    terms: tuple[Placed, ...]
    order: tuple[int, ...]

    @classmethod
    def of(cls, clusters: Sequence[Ints], terms: Sequence[Term]) -> "RandomEffects":
        """`clusters` holds each level's codes, with no gaps. A term's columns must be independent."""
        order = sorted(range(len(clusters)), key=lambda level: -int(clusters[level].max()))
        widths = [term.intercept + len(term.slopes) for term in terms]
        owners = np.repeat(np.arange(len(terms)), widths)
        owners = owners[
            np.argsort([order.index(terms[owner].level) for owner in owners.tolist()], kind="stable")
        ]
        placed, slopes, columns, parameters = [], [], 1, 0
        for k, (term, width) in enumerate(zip(terms, widths, strict=True)):
            standard, to_own = _orthonormal(term)
            own_columns = np.r_[np.zeros(int(term.intercept), np.intp), columns + np.arange(len(standard))]
            own_parameters = parameters + np.arange(width * (width + 1) // 2)
            effects = np.flatnonzero(owners == k)
            placed.append(Placed(term.level, own_columns, effects, own_parameters, to_own, np.eye(width)))
            slopes.append(standard)
            columns, parameters = columns + len(standard), parameters + len(own_parameters)
        level_widths = [sum(term.width for term in placed if term.level == level) for level in order]
        cells, cell = Cells.of([clusters[level] for level in order], level_widths)
        return cls(cells, cell, np.concatenate(slopes), tuple(placed), tuple(order))

    @property
    def parameter_count(self) -> int:
        return sum(len(term.parameters) for term in self.terms)

    @property
    def single_intercept(self) -> bool:
        return self.parameter_count == 1 and not len(self.slopes)

    def clusters(self, level: int) -> Ints:
        """Each cell's cluster at a level."""
        return self.cells.clusters[self.order.index(level)]

    @cached_property
    def patterns(self) -> Floats:
        """The derivative of the loadings in each parameter."""
        patterns = np.zeros((self.parameter_count, 1 + len(self.slopes), sum(self.cells.widths)))
        for term in self.terms:
            for parameter, row, column in zip(term.parameters, *np.tril_indices(term.width), strict=True):
                patterns[parameter, term.columns, term.effects[column]] = term.axes[:, row]
        return patterns

    def loadings(self, parameters: Floats) -> Floats:
        return np.asarray(self.patterns.T @ parameters).T

    def led_by(self, which: int, column: int, parameters: Floats) -> tuple["RandomEffects", Floats, float]:
        """The same model, turned so that a term's first parameter is a multiple of one standard deviation.

        Also the same point in the new parameters, and the standard deviation for a parameter of 1.
        """
        term = self.terms[which]
        axes, length = linalg.qr(term.to_own[column][:, None])
        upper = linalg.qr((axes.T @ term.axes @ term.triangle(parameters)).T)[1]
        turned = parameters.copy()
        turned[term.parameters] = (upper.T * np.copysign(1, np.diag(upper)))[np.tril_indices(term.width)]
        terms = (*self.terms[:which], replace(term, axes=axes), *self.terms[which + 1 :])
        return replace(self, terms=terms), turned, abs(float(length[0, 0]))


def _orthonormal(term: Term) -> tuple[Floats, Floats]:
    """The slopes with a mean square of 1, orthogonal to each other and to any intercept; and `to_own`."""
    slopes, first = term.slopes, int(term.intercept)
    to_own = np.eye(first + len(slopes))
    if not len(slopes):
        return slopes, to_own
    centres = slopes.mean(axis=1) * first
    centred = slopes - centres[:, None]
    upper = np.asarray(np.linalg.qr(centred.T, mode="r"))
    mixing = np.linalg.inv(upper) * np.sign(upper.diagonal()) * np.sqrt(slopes.shape[1])
    to_own[first:, first:] = mixing
    to_own[:first, first:] = -centres @ mixing
    return mixing.T @ centred, to_own
