import functools
import gc
import json
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rglm
from rglm import RglmWarning, binomial, glm
from rglm.design.frame import Frame
from rglm.design.source import add


def pytest_collection_finish():
    """The libraries' objects live to the end, so the garbage collector need not keep visiting them."""
    gc.freeze()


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


@pytest.fixture(scope="session")
def _studies(recorded):
    study = pd.DataFrame(recorded("designs")["data"])
    return study, *(study.assign(**filled) for filled in recorded("designs")["imputations"])


@pytest.fixture
def study(_studies):
    """The simulated table of tests/r/designs.R: matched sets, wards, and survey strata and weights."""
    return _studies[0].copy()


@pytest.fixture
def imputed(_studies):
    """Six copies of `study` in which mice imputed x and g."""
    return [table.copy() for table in _studies[1:]]


@pytest.fixture
def fit_case():
    """Fits a model that tests/r/effects.R describes."""

    def fit(case, **options):
        family = getattr(rglm, case["family"])(link=case["link"])
        options = {"weights": case["weights"], "vcov": "model", **options}
        return rglm.glm(case["formula"], family, rglm.load_data(case["data"]), **options)

    return fit


@pytest.fixture(scope="session")
def cohort():
    """Enough rows for several blocks, and for factors to be stored by cell."""
    rng, n = np.random.default_rng(7), 40_000
    table = pd.DataFrame(
        {
            "x": rng.normal(50, 10, n),
            "a": rng.integers(0, 2, n),
            "b": rng.integers(0, 2, n),
            "region": rng.choice(list("ABCDEF"), n),
            "count": rng.integers(1, 4, n),
        }
    )
    eta = -2.5 + 0.03 * table.x + 0.4 * table.a + 0.3 * table.b + 0.3 * (table.region == "B")
    return table.assign(y=(rng.random(n) < 1 / (1 + np.exp(-eta))).astype(int))


@dataclass(frozen=True)
class Partitions:
    """A source whose rows are never all at hand, as on Dask."""

    frames: list[Frame]
    resident = None

    @property
    def empty(self):
        return self.frames[0][:0]

    @property
    def size(self):
        return sum(frame.size for frame in self.frames)

    def thinned(self, step):
        return self.frames[-1][::step]

    def total(self, term):
        cloudpickle = pytest.importorskip("cloudpickle")  # It comes with Dask.
        sent = cloudpickle.dumps(term)
        assert len(sent) < 500_000, "the term captures the rows"
        return reduce(add, map(cloudpickle.loads(sent), self.frames))


@pytest.fixture
def partitioned():
    """The same fit, with its rows in uneven partitions, one of them empty."""

    def split(model):
        frame = model.rows.frame
        cuts = [0, 0, 3, frame.size // 3, frame.size]
        source = Partitions([frame[start:stop] for start, stop in pairwise(cuts)])
        return replace(model, solution=replace(model.solution, rows=replace(model.rows, source=source)))

    return split


@pytest.fixture
def people():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=120).round(1),
            "z": rng.normal(size=120),
            "g": rng.choice(["a", "b", "c"], 120),
            "n": rng.integers(1, 5, 120),
        }
    )
    return data.assign(y=rng.binomial(1, 1 / (1 + np.exp(-data.x))), size=rng.gamma(5, size=120))


@pytest.fixture
def separated(people):
    """Level c has no events."""
    with pytest.warns(RglmWarning, match="(?i)separat"):
        return glm("y ~ x + g", binomial, people.assign(y=people.y.where(people.g != "c", 0)))
