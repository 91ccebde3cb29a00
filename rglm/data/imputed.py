"""A table completed several times. It is kept once, with the rows from which each gap takes its value.

Every imputed value is one that its column holds, so the column keeps its type, levels and labels.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Ints
from rglm.caching import cached_property
from rglm.data.checks.missing_codes import Tails
from rglm.data.factors import clean_label
from rglm.data.labelled_values import SETTLED_COLUMNS, Settled
from rglm.data.tables import SeveralTables, Table, open_table
from rglm.data.values import Value
from rglm.errors import RglmError
from rglm.formula.syntax import Formula
from rglm.version import VersionStamp


class Method(Enum):
    MATCHING = "predictive mean matching"
    LOGISTIC = "logistic regression"
    ORDINAL = "ordinal logistic regression"
    MULTINOMIAL = "multinomial logistic regression"


class Gaps(NamedTuple):
    """The `rows` in which a column was missing, and how they were filled."""

    rows: Ints
    method: Method


class Shape(NamedTuple):
    """How a variable of a formula depends on the table's `columns`.

    `curve` is its label, or None for a straight line or a column's own categories. A `flexible` curve, such
    as a spline or a run of steps, can stand for any other.
    """

    columns: tuple[str, ...]
    curve: str | None = None
    flexible: bool = False

    def covers(self, other: "Shape") -> bool:
        return self.columns == other.columns and (self.flexible or other.curve in (None, self.curve))


@dataclass(frozen=True, eq=False)
class Imputation:
    """How `count` tables were imputed. It holds none of their values, so that a saved fit can keep it.

    Of the table's `columns`, the `predictors` informed the draws. Those were `compatible` with the `formula`,
    whose `terms` are here as shapes, or else were made by plain chained equations.
    """

    count: int
    columns: tuple[str, ...]
    gaps: Mapping[str, Gaps]
    predictors: tuple[str, ...]
    formula: Formula | None = None
    auxiliary: tuple[str, ...] = ()
    terms: tuple[tuple[Shape, ...], ...] = ()
    compatible: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class ImputedTables(SeveralTables):
    """`data` is the incomplete table. For each column's gaps, `donors` has a row of positions per table."""

    data: Any
    imputation: Imputation
    donors: Mapping[str, Ints]

    def __len__(self) -> int:
        return self.imputation.count

    def __iter__(self) -> Iterator[Any]:
        return (self[number] for number in range(len(self)))

    def __getitem__(self, number: int) -> Any:
        """A completed table, made anew, of the same library as the incomplete one."""
        if not isinstance(number, Integral):
            raise RglmError(
                f"Imputed tables are numbered from 0 to {len(self) - 1}, and {number!r} is no number. For a "
                "column, take a table first: imp[0]['age']."
            )
        sources = {name: self.sources(name, number) for name in self.donors}
        table = _with_rows_from(own_copy(self.data), sources)
        if isinstance(table, pd.DataFrame) and self.settled:
            table.attrs[SETTLED_COLUMNS] = sorted({*table.attrs.get(SETTLED_COLUMNS, ()), *self.settled})
        return table

    @cached_property
    def settled(self) -> list[str]:
        """The imputed columns that have no code for missing, but would seem to if a lone 99 were drawn."""
        columns = {name: self.incomplete.read(name) for name in self.donors}
        tails = {name: Tails.of(value, None) for name, value in columns.items() if type(value) is np.ndarray}
        return [name for name, ends in tails.items() if ends.repeated().codes() and not ends.codes()]

    @cached_property
    def incomplete(self) -> Table:
        return open_table(self.data)

    def refuse_counted_rows(self, freq: object) -> None:
        if freq is not None:
            raise RglmError(
                "mice() took each row for one person, so its tables cannot have freq=. Give each person a "
                'row before imputing, as with df.loc[df.index.repeat(df["n"])].'
            )

    @property
    def tables(self) -> list[Table]:
        """The completed tables as a model reads them. They share the columns that have no gaps."""
        shared: dict[tuple[str, bool], Value] = {}
        return [_Completed(self, number, shared) for number in range(len(self))]

    def sources(self, name: str, number: int) -> Ints:
        """For each row of one table, the row whose value of an imputed column it has."""
        sources = np.arange(self.incomplete.size)
        sources[self.imputation.gaps[name].rows] = self.donors[name][number]
        return sources

    def __getstate__(self) -> dict[str, object]:
        return {"_stamp": VersionStamp()} | {name: getattr(self, name) for name in self.__dataclass_fields__}


class _Completed(Table):
    def __init__(self, imputed: ImputedTables, number: int, shared: dict[tuple[str, bool], Value]) -> None:
        self._imputed, self._number, self._shared = imputed, number, shared
        self._table = imputed.incomplete
        self.size, self.index = self._table.size, self._table.index

    @property
    def names(self) -> Sequence[str]:
        return self._table.names

    @property
    def labels(self) -> Mapping[str, str]:
        return self._table.labels

    def read(self, name: str, *, identifiers: bool = False) -> Value | None:
        header = clean_label(name)
        if (name, identifiers) not in self._shared:
            if (value := self._table.read(name, identifiers=identifiers)) is None:
                return None
            self._shared[name, identifiers] = self._owned(header, value)
        value = self._shared[name, identifiers]
        return value[self._imputed.sources(header, self._number)] if header in self._imputed.donors else value

    def _owned(self, name: str, value: Value) -> Value:
        """A fit copies what is only a view of a table. Memory of its own, all the fits can share."""
        if isinstance(value, np.ndarray) and name in self._imputed.settled:
            return value.view(Settled)
        return value[np.arange(self.size)]

    def lacks(self, name: str) -> RglmError:
        return self._table.lacks(name)

    def _places_in(self, index: "pd.Index[Any]", name: str) -> Ints:
        return self._table._places_in(index, name)


def own_copy(data: Any) -> Any:
    """A table in memory that later edits of this one do not reach. pandas copies a column only if it must."""
    if isinstance(data, pd.DataFrame):
        return data.assign()
    if isinstance(data, Mapping):
        return pd.DataFrame(dict(data), copy=True)
    import narwhals as nw

    return nw.from_native(data, eager_only=True).clone().to_native()


def _with_rows_from(data: Any, sources: Mapping[str, Ints]) -> Any:
    if isinstance(data, pd.DataFrame):
        for place, header in enumerate(data.columns):
            if (rows := sources.get(clean_label(str(header)))) is not None:
                data.isetitem(place, data.iloc[rows, place].set_axis(data.index))  # type: ignore[arg-type]
        return data
    import narwhals as nw

    table = nw.from_native(data, eager_only=True)
    filled = [header for header in table.columns if clean_label(header) in sources]
    return table.with_columns(table[header][sources[clean_label(header)]] for header in filled).to_native()
