"""Rows in clusters or matched sets: what the other rows of its cluster say of each one.

Their means serve as further predictors. Unlike a coefficient for each cluster, they suit pairs as well as
hospitals, and cost one column however many clusters there are.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rglm.arrays import Floats, Ints, is_constant_within
from rglm.data.labelled_values import Settled
from rglm.data.values import Factor, missing_rows
from rglm.design.model_frame.assembly import group_codes
from rglm.errors import RglmError
from rglm.expressions.evaluation import Scope
from rglm.formula.syntax import Node, deparse
from rglm.imputation.variables import Variable, as_numbers

# A factor with more levels would add more noise than it explains.
_MOST_LEVELS = 10
# With fewer rows that repeat a cluster, a variable might be constant in each by chance.
_FEWEST_REPEATS = 20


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

    def means_of_others(self, variable: Variable) -> dict[str, Floats]:
        """For each row, how far the other observed rows of its cluster are from the mean of all."""
        if self._is_constant_within(variable):
            if len(variable.gaps):
                raise RglmError(
                    f"{variable.name} has one value for each {self.name}, and mice() would give each row its "
                    "own. Fill it in from the cluster's other rows, and drop the clusters that have none."
                )
            return {}
        is_observed = ~missing_rows(variable.value)
        others = np.bincount(self.codes, is_observed)[self.codes] - is_observed
        means: dict[str, Floats] = {}
        for number, column in enumerate(_columns(variable), 1):
            deviations = np.where(is_observed, column - column[is_observed].mean(), 0)
            sums = np.bincount(self.codes, deviations)[self.codes] - deviations
            # One more row at the mean of all shrinks the means of small clusters, and stands in for none.
            means[f"{variable.name} {number} in {self.name}"] = (sums / (others + 1)).view(Settled)
        return means

    def _is_constant_within(self, variable: Variable) -> bool:
        codes, values = self.codes[variable.observed], as_numbers(variable.value)[variable.observed]
        return len(codes) - len(np.unique(codes)) >= _FEWEST_REPEATS and is_constant_within(codes, values)


def _columns(variable: Variable) -> Iterator[Floats]:
    value = variable.value
    if not isinstance(value, Factor) or value.ordered:
        yield as_numbers(value)
    elif len(value.levels) <= _MOST_LEVELS:
        yield from (np.asarray(value.codes == code, dtype=float) for code in range(1, len(value.levels)))
