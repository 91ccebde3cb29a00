"""rglm needs none of its optional dependencies, and names the one that a call lacks."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import rglm

OPTIONAL = ["dask", "distributed", "polars", "pyarrow", "pyreadstat"]


def test_the_declared_packages_are_those_imported():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [
        needs for name, needs in project["optional-dependencies"].items() if name not in ("test", "lint")
    ]
    declared = {
        re.match(r"(?:python-)?(\w+)", need)[1]
        for needs in [project["dependencies"], *extras]
        for need in needs
    }
    imported = set()
    for path in Path(rglm.__file__).parent.rglob("*.py"):
        imported.update(re.findall(r"^ *(?:import|from(?= \S+ import)) (\w+)", path.read_text("utf-8"), re.M))
    declared.add("IPython")  # Imported only inside a notebook.
    assert imported - sys.stdlib_module_names == declared | {"rglm"}


def test_an_analysis_runs_without_them(tmp_path):
    # None in sys.modules makes an import fail.
    script = f"""
import sys
sys.modules.update(dict.fromkeys({OPTIONAL}))
from rglm import *
odds_ratios(glm("y ~ smoking", binomial, load_data("ihd"))).save(sys.argv[1])
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "table.md"], check=True)
    assert "2.08 (1.38-3.15)" in (tmp_path / "table.md").read_text("utf-8")


def test_read_labelled_names_its_extra(tmp_path, monkeypatch):
    rglm.load_data("ihd").to_stata(tmp_path / "ihd.dta")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(rglm.RglmError, match=r"`labelled` extra.*pip install pyreadstat"):
        rglm.read_labelled(tmp_path / "ihd.dta")
