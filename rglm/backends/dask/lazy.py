"""Results for each row of a Dask table, which are computed only when the user asks for them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rglm.backends.dask.partition import Partition
from rglm.backends.dask.reading import Reading, names_of
from rglm.backends.dask.table import Partitions, passing
from rglm.data.tables import open_table
from rglm.design.design import Design
from rglm.design.model_frame.in_memory import ColumnNames, PerRow

OfPartition: TypeAlias = Callable[[Partition], PerRow]


def on_new_rows(data: object, design: Design, of_partition: OfPartition, columns: ColumnNames) -> object:
    """`of_partition` for each partition. It gives a Series, or a DataFrame with these `columns`."""
    partitions, nodes = Partitions.of(data), [*design.formula.variables.values(), *design.offsets()]
    names, table = names_of(nodes), open_table(partitions.schema)
    for name in names:
        if name in design.memory.kinds and table.read(name) is None:
            raise table.lacks(name)
    return _mapped(partitions, names, of_partition, columns)


def on_rows_used(
    partitions: Partitions, reading: Reading, of_partition: OfPartition, columns: ColumnNames, padded: bool
) -> object:
    """The same for the rows of a fit. If `padded`, its incomplete rows are there too, as NaN."""
    gates = partitions.gates

    def of_used(whole: Partition) -> PerRow:
        partition = passing(gates, whole)
        if not partition.size:
            return _blank(partition.index, columns)
        used, inside, _ = reading.choose(partition)
        result = _or_blank(of_partition, columns, partition.take(used))
        if not padded or used is None:
            return result
        covered = np.arange(partition.size) if inside is None else inside
        return result.set_axis(used).reindex(covered).set_axis(partition.index[covered])

    return _mapped(partitions, partitions.with_gates(reading.names), of_used, columns)


def _mapped(
    partitions: Partitions, names: Sequence[str], of_partition: OfPartition, columns: ColumnNames
) -> object:
    table, schema = partitions.table()[partitions.headers(names)], partitions.schema
    meta = _blank(pd.Index([], table.index.dtype, name=table.index.name), columns)
    return table.map_partitions(
        lambda rows: _or_blank(of_partition, columns, Partition(rows, schema)), meta=meta
    )


def _or_blank(of_partition: OfPartition, columns: ColumnNames, partition: Partition) -> PerRow:
    return of_partition(partition) if partition.size else _blank(partition.index, columns)


def _blank(index: "pd.Index[Any]", columns: ColumnNames) -> PerRow:
    return pd.Series(index=index, dtype=float) if columns is None else pd.DataFrame([], index, columns, float)
