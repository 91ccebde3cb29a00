"""Rows in clusters or matched sets: what the other rows of its cluster say of each one.

Their means serve as further predictors. Unlike a coefficient for each cluster, they suit pairs as well as
hospitals, and cost one column however many clusters there are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints, is_constant_within
from rglm.data.labelled_values import Settled
from rglm.data.values import Factor, missing_rows
from rglm.design.model_frame.assembly import group_codes
from rglm.errors import RglmError
from rglm.expressions.evaluation import Scope
from rglm.formula.syntax import Node, deparse
from rglm.imputation.variables import Sources, Variable, as_numbers

# A factor with more levels would add more noise than it explains.
_MOST_LEVELS = 10
# With fewer rows that repeat a cluster, a variable might be constant in each by chance.
_FEWEST_REPEATS = 20
# In a cluster with more gaps, no one of them moves the mean by much.
_MOST_TURNS = 4


class Clusters(NamedTuple):
    name: str
    codes: Ints

    @classmethod
    def of(cls, scope: Scope, identifiers: Sequence[Node]) -> "Clusters":
        """A row without an identifier is a cluster by itself."""
        values = [scope.argument("A cluster", node, identifiers=True).value for node in identifiers]
        known = np.flatnonzero(~np.any([missing_rows(value) for value in values], axis=0))
        codes = len(known) + np.arange(scope.table.size)
        if len(known):
            codes[known] = group_codes([value[known] for value in values])
        return cls(":".join(map(deparse, identifiers)), codes)

    def means_of_others(self, variable: Variable) -> list["MeanOfOthers"]:
        """One for a number or a grade, and one for each later category of another factor."""
        if self._is_constant_within(variable):
            if len(variable.gaps):
                raise RglmError(
                    f"{variable.name} has one value for each {self.name}, and mice() would give each row its "
                    "own. Fill it in from the cluster's other rows, and drop the clusters that have none."
                )
            return []
        means = []
        for number, column in enumerate(_columns(variable), 1):
            deviations = np.where(
                missing_rows(variable.value), np.nan, column - column[variable.observed].mean()
            )
            name, start = f"{variable.name} {number} in {self.name}", self.of_others(deviations)
            means.append(MeanOfOthers(name, start.view(Settled), start, variable, self, deviations))
        return means

    def of_others(self, deviations: Floats) -> Floats:
        """For each row, the mean of those that the other rows of its cluster have."""
        is_known = ~np.isnan(deviations)
        known = np.where(is_known, deviations, 0)
        others = np.bincount(self.codes, is_known)[self.codes] - is_known
        # One more row at the mean of all shrinks the means of small clusters, and stands in for none.
        return np.asarray((np.bincount(self.codes, known)[self.codes] - known) / (others + 1))

    def _is_constant_within(self, variable: Variable) -> bool:
        codes, values = self.codes[variable.observed], as_numbers(variable.value)[variable.observed]
        return len(codes) - len(np.unique(codes)) >= _FEWEST_REPEATS and is_constant_within(codes, values)


@dataclass(frozen=True, eq=False)
class MeanOfOthers(Variable):
    """It starts from the observed `deviations` of a variable from its mean, and follows the imputed ones."""

    followed: Variable
    clusters: Clusters
    deviations: Floats

    def changes_in(self, rows: Ints) -> bool:
        return len(self.followed.gaps) > 0

    def at(self, rows: Ints, sources: Sources) -> Variable:
        if self.followed.name not in sources:
            return super().at(rows, sources)
        means = self.clusters.of_others(self.deviations[sources[self.followed.name]])[rows]
        return Variable(self.name, means.view(Settled), means)


def in_turns(variable: Variable, predictors: Sequence[Variable]) -> list[Ints]:
    """Its gaps, in groups that are drawn one after another.

    Two gaps of a pair that were drawn together would each follow the other's old value, and end up no more
    alike than strangers. That shrinks an odds ratio within matched sets.
    """
    own = [
        each.clusters for each in predictors if isinstance(each, MeanOfOthers) and each.followed is variable
    ]
    if not own:
        return [variable.gaps]
    finest = max((each.codes for each in own), key=lambda codes: np.count_nonzero(np.bincount(codes)))
    codes = finest[variable.gaps]
    turns = pd.Series(codes).groupby(codes).cumcount().to_numpy() % _MOST_TURNS
    return [variable.gaps[turns == turn] for turn in range(turns.max() + 1)]


def _columns(variable: Variable) -> Iterator[Floats]:
    value = variable.value
    if not isinstance(value, Factor) or value.ordered:
        yield as_numbers(value)
    elif len(value.levels) <= _MOST_LEVELS:
        yield from (np.asarray(value.codes == code, dtype=float) for code in range(1, len(value.levels)))
