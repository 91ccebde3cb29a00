"""A formula's variables, evaluated on some rows. A `ModelFrame` adds the design and the exclusions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from rglm.arrays import Bools, Floats, Ints
from rglm.data.narrow import readable, stored
from rglm.data.values import Selection, Value, missing_rows, surely_complete


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """Evaluated rows. Those of a fit are complete and finite; those of new data may hold missing values.

    `variables` are the right-hand side's, by label (`log(age)`); a factor's codes index the design's
    levels. `columns` are the table's own columns that the formula names (`age`); a bare column shares
    its array with its variable. `offset` is the sum of all offsets. `groups` holds integer codes of
    identifiers, by role: "cluster" or "strata". A large frame stores bare columns narrow (`data/narrow.py`).
    """

    size: int
    variables: Mapping[str, Value]
    columns: Mapping[str, Value] = field(default_factory=dict)
    response: Value | None = None
    weights: Floats | None = None
    freq: Floats | None = None
    offset: Floats | None = None
    groups: Mapping[str, Ints] = field(default_factory=dict)

    def __getitem__(self, rows: Selection) -> "Frame":
        # A bare column shares its array with its variable, and goes on doing so.
        variables, columns = stored(self.variables), stored(self.columns)
        distinct = {id(value): value for value in (*variables.values(), *columns.values())}
        taken = {key: value[rows] for key, value in distinct.items()}
        return Frame(
            len(range(self.size)[rows] if isinstance(rows, slice) else np.asarray(rows)),
            readable({label: taken[id(value)] for label, value in variables.items()}),
            readable({name: taken[id(value)] for name, value in columns.items()}),
            None if self.response is None else self.response[rows],
            None if self.weights is None else self.weights[rows],
            None if self.freq is None else self.freq[rows],
            None if self.offset is None else self.offset[rows],
            {role: codes[rows] for role, codes in self.groups.items()},
        )


def incomplete(frame: Frame) -> Bools:
    """The rows in which a variable, the response, a weight or the offset is missing."""
    rows = np.zeros(frame.size, dtype=bool)
    for value in (*stored(frame.variables).values(), frame.response, frame.weights, frame.freq, frame.offset):
        if value is not None and not surely_complete(value):
            rows |= missing_rows(value)
    return rows
