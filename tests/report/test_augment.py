import subprocess
import sys

import pytest

WITHOUT_PYARROW = """
import datetime, sys
sys.modules["pyarrow"] = None
import pandas as pd, polars as pl
from rglm import *

noon = datetime.datetime(2020, 1, 1, 12)
data = pl.DataFrame({
    "y": [1.0, 3, 2, 5], "x": [1, 2, 3, 4], "id": [2**60 + 1, None, 3, 4], "text": ["a", None, "b", "c"],
    "grade": pl.Series(["low", "high", None, "low"], dtype=pl.Enum(["low", "high"])),
    "site": pl.Series(["q", "p", None, "q"], dtype=pl.Categorical), "flag": [True, None, False, True],
    "day": [noon.date()] * 4, "seen": pl.Series([noon] * 4).dt.replace_time_zone("Asia/Tokyo"),
    "doses": [[1, 2], [], [3], None], "pair": [{"a": 1, "b": 2}] * 4,
})
model = glm("y ~ x", gaussian, data)
for table in (augment(model, data), augment(model, newdata=data)):
    assert table._fitted.round(6).tolist() == [1.1, 2.2, 3.3, 4.4]
    assert table.iloc[0, :11].tolist() == [
        1, 1, 2**60 + 1, "a", "low", "q", True, pd.Timestamp("2020-01-01"),
        pd.Timestamp(noon, tz="Asia/Tokyo"), [1, 2], {"a": 1, "b": 2},
    ]
    assert table.grade.cat.categories.tolist() == ["low", "high"]
    assert table.isna().sum().sum() == 6
"""


def test_a_polars_table_needs_no_pyarrow():
    pytest.importorskip("polars")
    run = subprocess.run([sys.executable, "-c", WITHOUT_PYARROW], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
