"""Some rows of a Dask table, in memory: a partition, or the few rows that stand for all partitions."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rglm.arrays import Floats, Ints, one_of_each
from rglm.data.tables import Table, open_table
from rglm.data.values import Columns, Factor, Value
from rglm.errors import RglmError, listing

_MOST_PATTERNS = 2**18
_MOST_NUMBERS = 128
_ROWS_TRIED = 2048
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class Partition(Table):
    """The columns that a pass needs. `schema` has all the table's columns, and no rows.

    A row occurs `repeats` times in the table. This is partition `number` (from 0) of `among`.
    """

    def __init__(
        self,
        rows: pd.DataFrame,
        schema: pd.DataFrame,
        repeats: Floats | None = None,
        number: int = 0,
        among: int = 1,
    ) -> None:
        self.rows, self.schema, self.repeats, self.number, self.among = rows, schema, repeats, number, among
        self.size, self.index = len(rows), rows.index
        self.lacked = False
        self._table = open_table(rows)
        self._values: dict[str, Value | None] = {}

    @property
    def names(self) -> Sequence[str]:
        return open_table(self.schema).names

    def read(self, name: str, *, identifiers: bool = False) -> Value | None:
        if identifiers:
            return self._table.read(name, identifiers=True)
        if name not in self._values:
            self._values[name] = self._table.read(name)
        return self._values[name]

    def lacks(self, name: str) -> RglmError:
        self.lacked = True
        return open_table(self.schema).lacks(name)

    def take(self, places: Ints | None) -> "Partition":
        if places is None:
            return self
        repeats = None if self.repeats is None else self.repeats[places]
        return Partition(self.rows.take(places), self.schema, repeats, self.number, self.among)

    def checksums(self, names: Sequence[str]) -> dict[tuple[object, ...], int]:
        """A number for each column, which changes with its values and with their pairing to the first column.

        The order of the rows does not count, since Dask does not promise to keep it after a merge.
        """
        values = {name: value for name in names if (value := self.read(name)) is not None}
        if not values:
            return {}
        first = next(iter(values))
        scrambled = _bits(values[first]).astype(np.uint64)
        scrambled *= _SCRAMBLE
        scrambled >>= np.uint64(40)
        scrambled |= np.uint64(1)
        narrow = scrambled.astype(np.uint16)
        sums: dict[tuple[object, ...], int] = {}
        for name, value in values.items():
            # Dask joins small files when few columns are read, and a factor's codes depend on its partition.
            coded = isinstance(value, Factor) or isinstance(values[first], Factor)
            key = (self.among if coded else None, first, name)
            if isinstance(value, Factor):
                codes = int((_bits(value) * narrow).sum(dtype=np.uint32))
                sums[key] = codes + zlib.crc32(ascii(value.levels).encode())
            else:
                sums[key] = int(_bits(value) @ scrambled)
        return sums


def _bits(value: Value) -> NDArray[np.unsignedinteger]:
    assert not isinstance(value, Columns)
    return (
        value.codes.view(f"u{value.codes.itemsize}") if isinstance(value, Factor) else value.view(np.uint64)
    )


def stack(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Rows from several partitions, whose Categoricals may each know only their own categories."""
    shared = {}
    for header in tables[0].columns.drop_duplicates(keep=False):
        kinds = [table[header].dtype for table in tables]
        declared = [kind for kind in kinds if isinstance(kind, pd.CategoricalDtype)]
        if declared and not (
            len(declared) == len(kinds) and all(k.categories.equals(declared[0].categories) for k in declared)
        ):
            shared[header] = _common_categories(header, declared)
    if not shared:
        return pd.concat(tables)
    # astype() alone would keep a partition's own order, where the categories are the same.
    plain = dict.fromkeys(shared, object)
    return pd.concat([table.astype(plain) for table in tables]).astype(shared)


def _common_categories(header: object, kinds: list[pd.CategoricalDtype]) -> pd.CategoricalDtype:
    """The order that the whole column would have had: the one declared, or else sorted."""
    known = [kind.categories for kind in kinds]
    union = pd.Index(list(dict.fromkeys(category for each in known for category in each)))
    longest, ordered = max(known, key=len), any(kind.ordered for kind in kinds)
    if len(longest) == len(union) and all(longest[longest.isin(each)].equals(each) for each in known):
        return pd.CategoricalDtype(longest, ordered)
    if ordered and not all(each.is_monotonic_increasing for each in known):
        raise RglmError(
            f"The partitions disagree on the order of the categories of {header} ({listing(union)}). "
            f"State it: data[{header!r}].cat.set_categories([...])."
        )
    return pd.CategoricalDtype(pd.Categorical(union).categories, ordered)


@dataclass(frozen=True)
class Tally:
    """The distinct rows and how often each occurs; or None, where they are too many to keep."""

    rows: pd.DataFrame | None
    repeats: Floats | None = None

    @classmethod
    def of(cls, rows: pd.DataFrame, repeats: Floats | None) -> "Tally":
        columns = [column for _, column in rows.items()]
        if any(_is_measurement(column.iloc[:_ROWS_TRIED]) for column in columns):
            return cls(None)
        keys, count = np.zeros(len(rows), dtype=np.int64), 1
        for column in columns:
            codes, distinct = pd.factorize(column)
            if count * (len(distinct) + 1) >= 2**62:
                keys, seen = pd.factorize(keys)
                count = len(seen)
            keys = keys * (len(distinct) + 1) + (codes + 1)
            count *= len(distinct) + 1
        keys, seen = pd.factorize(keys)
        if len(seen) > _MOST_PATTERNS:
            return cls(None)
        examples = one_of_each(keys, np.arange(len(keys)))
        return cls(rows.take(examples).reset_index(drop=True), np.bincount(keys, repeats).astype(float))

    def as_partition(self, schema: pd.DataFrame) -> Partition | None:
        return None if self.rows is None else Partition(self.rows, schema, self.repeats)

    def __add__(self, other: "Tally") -> "Tally":
        if self.rows is None or other.rows is None:
            return Tally(None)
        return Tally.of(stack([self.rows, other.rows]), np.r_[self.repeats, other.repeats])


def _is_measurement(column: "pd.Series[Any]") -> bool:
    """Whole numbers may be the codes of a factor with many levels."""
    return column.dtype.kind in "fmM" and column.nunique() > _MOST_NUMBERS
