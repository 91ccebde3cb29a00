"""Examples in docstrings and pages run as if they began with `from rglm import *`."""

import shutil
from importlib.util import find_spec

import matplotlib
import pytest

import rglm

matplotlib.use("Agg")

collect_ignore = [] if find_spec("dask") else ["rglm/backends", "vignettes/larger_than_memory.md"]
collect_ignore += [] if find_spec("pyreadstat") else ["rglm/data/files/labelled.py", "docs/data.md"]


@pytest.fixture(autouse=True)
def _examples(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update({name: getattr(rglm, name) for name in rglm.__all__})
        folder = request.getfixturevalue("tmp_path")
        if request.path.parent.name == "vignettes":
            shutil.copytree(request.path.parent / "data", folder / "data")
        request.getfixturevalue("monkeypatch").chdir(folder)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run the simulations at full size")


@pytest.fixture
def seeds(request):
    """seeds(quick, thorough): the seeds of a simulation."""
    return lambda quick, thorough: range(thorough if request.config.getoption("--thorough") else quick)
