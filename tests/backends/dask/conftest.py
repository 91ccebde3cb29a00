from itertools import pairwise
from threading import Lock

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def dd():
    return pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="session")
def people():
    rng, n = np.random.default_rng(11), 1500
    table = pd.DataFrame(
        {
            "age": rng.uniform(20, 90, n),
            "bmi": np.where(rng.random(n) < 0.05, np.nan, rng.normal(27, 4, n)),
            "sex": rng.choice(["male", "female"], n),
            "region": rng.choice(["north", "South", "west", None], n, p=[0.4, 0.3, 0.27, 0.03]),
            "dose": rng.choice([0, 2, 10], n),
            "stage": pd.Categorical.from_codes(rng.integers(0, 3, n), ["low", "mid", "high"], ordered=True),
            "smoker": rng.random(n) < 0.3,
            "years": rng.uniform(0.5, 5, n),
            "w": rng.integers(0, 4, n),
            "clinic": rng.integers(0, 60, n),
            "secret": "never read",
        },
        index=np.arange(n) + 100,
    )
    table.loc[table.index[-25:], "region"] = "east"  # The reference level, in the last rows alone.
    eta = -2 + 0.02 * table.age + 0.5 * table.smoker + 0.04 * table.dose
    return table.assign(
        y=rng.binomial(1, 1 / (1 + np.exp(-eta))),
        visits=rng.negative_binomial(3, 3 / (3 + np.exp(eta) * table.years)),
        cost=rng.gamma(3, np.exp(eta)),
    )


class Reader:
    """Hands out the partitions, and notes what is asked of it."""

    def __init__(self, table, cuts):
        self.table, self.count = table, len(cuts) - 1
        self.reads, self.columns = 0, set()

    @property
    def passes(self):
        return self.reads / self.count


_READERS, _LOCK = [], Lock()


def _read(span, reader, columns=None):
    reader = _READERS[reader]
    columns = list(reader.table.columns if columns is None else columns)
    with _LOCK:
        reader.reads += 1
        reader.columns.update(columns)
    return reader.table.iloc[slice(*span)][columns]


@pytest.fixture(scope="session")
def watched(dd):
    """A table in uneven partitions, two of them empty, and the Reader behind it."""

    def split(table, cuts=None):
        cuts = cuts or [0, 0, 1, 4, len(table) // 3, len(table) // 3, len(table) - 30, len(table)]
        _READERS.append(Reader(table, cuts))
        spans = list(pairwise(cuts))
        return dd.from_map(
            _read, spans, reader=len(_READERS) - 1, meta=table[:0], enforce_metadata=False
        ), _READERS[-1]

    return split


@pytest.fixture(scope="session")
def split(watched):
    return lambda table, cuts=None: watched(table, cuts)[0]
