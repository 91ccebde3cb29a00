import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture
def wards():
    """Twelve wards of unequal size, of which three are treated."""
    rng = np.random.default_rng(4)
    ward = np.repeat(np.arange(12), rng.integers(8, 25, 12))
    size, treated = len(ward), (ward < 3).astype(int)
    x = rng.normal(size=size)
    eta = 0.5 * x + 0.4 * treated + rng.normal(0, 0.4, 12)[ward]
    return pd.DataFrame(
        {
            "ward": ward,
            "stratum": ward % 3,
            "treated": treated,
            "x": x,
            "g": rng.choice(list("abc"), size),
            "whole": rng.integers(1, 5, size),
            "w": rng.uniform(1, 2, size),
            "y": rng.binomial(1, expit(eta)),
            "visits": rng.poisson(np.exp(0.3 * x)),
            "level": eta + rng.normal(size=size),
        }
    )


@pytest.fixture(params=["memory", "dask"])
def held(request):
    """Leaves a table in memory, or shuffles it into partitions that cut across its clusters."""
    if request.param == "memory":
        return lambda table: table
    dd = pytest.importorskip("dask.dataframe")
    return lambda table: dd.from_pandas(table.sample(frac=1, random_state=0, ignore_index=True), 3)
