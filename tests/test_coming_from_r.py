"""The vignette's table is not a doctest, so its Python column is run here."""

import re
from pathlib import Path

import rglm


def test_every_line_beside_r_runs():
    page = (Path(__file__).parents[1] / "vignettes/coming_from_r.md").read_text("utf-8")
    lines = re.findall(r"^\| `[^`]+` \| `([^`]+)` \|$", page, re.MULTILINE)
    scope = {name: getattr(rglm, name) for name in rglm.__all__}
    exec("\n".join(lines), scope)
    assert len(lines) > 20
    assert scope["m2"].formula == "low ~ age + smoke + ht"
