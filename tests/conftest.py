import functools
import json
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def recorded():
    """recorded("glm") is what tests/r/glm.R wrote."""

    @functools.cache
    def read(name):
        return json.loads((Path(__file__).parent / "r" / "recorded" / f"{name}.json").read_text("utf-8"))

    return read


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def as_table(request):
    """Turns a DataFrame or a dict of columns into each library's table."""
    library = pytest.importorskip(request.param)
    if request.param == "pandas":
        return pd.DataFrame
    pytest.importorskip("pyarrow")  # Polars reads pandas' text through it.
    return library.table if request.param == "pyarrow" else library.DataFrame


@pytest.fixture
def study(recorded):
    """The simulated table of tests/r/designs.R: matched sets, wards, and survey strata and weights."""
    return pd.DataFrame(recorded("designs")["data"])


@pytest.fixture
def imputed(recorded, study):
    """Six copies of `study` in which mice imputed x and g."""
    return [study.assign(**filled) for filled in recorded("designs")["imputations"]]
