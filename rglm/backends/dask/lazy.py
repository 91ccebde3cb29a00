"""Results for each row of a Dask table, which are computed only when the user asks for them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.backends.dask.partition import Partition
from rglm.backends.dask.reading import Reading, names_of
from rglm.backends.dask.table import Gate, Partitions, passing
from rglm.data.tables import open_table
from rglm.design.design import Design


def on_new_rows(data: Any, design: Design, of_partition: Callable[[Partition], Any], columns: Any) -> Any:
    """`of_partition` for each partition. It gives a Series, or a DataFrame with these `columns`."""
    partitions, offset = Partitions.of(data), design.arguments.get("offset")
    nodes = [*design.formula.variables.values(), *design.formula.offsets, *([offset] if offset else [])]
    names, table = names_of(nodes), open_table(partitions.schema)
    for name in names:
        if name in design.memory.kinds and table.read(name) is None:
            raise table.lacks(name)
    return _mapped(partitions, names, of_partition, columns)


def on_rows_used(
    partitions: Partitions,
    reading: Reading,
    of_partition: Callable[[Partition], Any],
    columns: Any,
    padded: bool,
) -> Any:
    of_partition = partial(_of_rows_used, partitions.gates, reading, of_partition, columns, padded)
    return _mapped(partitions, partitions.with_gates(reading.names), of_partition, columns)


def _of_rows_used(
    gates: Sequence[Gate],
    reading: Reading,
    of_partition: Callable[[Partition], Any],
    columns: Any,
    padded: bool,
    partition: Partition,
) -> Any:
    partition = passing(gates, partition)
    if not partition.size:
        return _blank(partition.index, columns)
    used, inside, _ = reading.choose(partition)
    result = _or_blank(of_partition, columns, partition.take(used))
    if not padded or used is None:
        return result
    covered = np.arange(partition.size) if inside is None else inside
    return result.set_axis(used).reindex(covered).set_axis(partition.index[covered])


def _mapped(
    partitions: Partitions, names: Sequence[str], of_partition: Callable[[Partition], Any], columns: Any
) -> Any:
    table = partitions.table()[partitions.headers(names)]
    of_rows = partial(_on_pandas, partitions.schema, of_partition, columns)
    return table.map_partitions(
        of_rows, meta=_blank(pd.Index([], table.index.dtype, name=table.index.name), columns)
    )


def _on_pandas(
    schema: pd.DataFrame, of_partition: Callable[[Partition], Any], columns: Any, rows: pd.DataFrame
) -> Any:
    return _or_blank(of_partition, columns, Partition(rows, schema))


def _or_blank(of_partition: Callable[[Partition], Any], columns: Any, partition: Partition) -> Any:
    return of_partition(partition) if partition.size else _blank(partition.index, columns)


def _blank(index: "pd.Index[Any]", columns: Any) -> Any:
    return pd.Series(index=index, dtype=float) if columns is None else pd.DataFrame([], index, columns, float)
