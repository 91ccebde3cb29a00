"""Every per-row result beside R's; tests/r/diagnostics.R says how to run many more models."""

import json
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rglm
from rglm import augment, glm, hosmer_lemeshow, predict, residuals, roc, rstandard, vif

RECORD = os.environ.get("DIAGNOSTICS_RECORD", Path(__file__).parents[1] / "r/recorded/diagnostics.json")
MODELS = json.loads(Path(RECORD).read_text("utf-8"))
DATA, NEW = pd.DataFrame(MODELS.pop("data")), pd.DataFrame(MODELS.pop("new"))


def inflation(m):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The model has no intercept")
        return vif(m)


RESULTS = {
    "link": lambda m: predict(m, NEW, interval="confidence", level=0.9),
    "response": lambda m: predict(m, NEW, "response", se_fit=True, level=0.9),
    "terms": lambda m: predict(m, NEW[:2], "terms"),
    "terms_se": lambda m: predict(m, NEW[:2], "terms", se_fit=True)["se_fit"],
    "constant": lambda m: predict(m, type="terms").attrs["constant"],
    "rstandard_pearson": lambda m: rstandard(m, "pearson"),
    "sigma": lambda m: augment(m)["_sigma"],
    "vif": inflation,
    "raw": lambda m: residuals(m, "response"),
    "auc": lambda m: [roc(m).conf_int[0], roc(m).auc, roc(m).conf_int[1]],
    "hosmer_lemeshow": lambda m: hosmer_lemeshow(m, 5).statistic,
    **{
        kind: lambda m, kind=kind: residuals(m, kind)
        for kind in ("deviance", "pearson", "working", "partial")
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_rows_match_r(name):
    case = MODELS[name]
    family = getattr(rglm, case["family"].replace(".", "_"))(case["link"])
    m = glm(case["formula"], family, DATA, weights="w" if case["weighted"] else None, vcov="model")
    for result, expected in case["results"].items():
        found = np.ravel(
            np.asarray((RESULTS.get(result) or getattr(rglm, result))(m), dtype=float), order="F"
        )
        if len(found) != len(expected):
            found = found[np.round(np.linspace(1, len(found), 3)).astype(int) - 1]
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7, err_msg=f"{result}: {m.formula}")
