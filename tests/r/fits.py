"""Compare rglm with a live R on random fits: `python tests/r/fits.py [COUNT]`, with Rscript on PATH."""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import rglm


def differences(case):
    """Each quantity on which rglm departs from the fit that fits.R recorded, with both values."""
    expected = case["expected"]
    family = getattr(rglm, case["family"])(**case["options"])
    model = rglm.glm(
        case["formula"], family, pd.DataFrame(case["data"]), vcov="model", **dict(case["arguments"])
    )
    if list(rglm.coef(model).index) != list(expected["coefficients"]):
        return {"names": (list(rglm.coef(model).index), list(expected["coefficients"]))}
    expected = {**expected, "coefficients": list(expected["coefficients"].values())}
    fields = ["coefficients", "deviance", "null_deviance", "aic", "df_residual", "df_null"]
    found = {name: getattr(model, name) for name in fields}
    found["errors"] = np.sqrt(np.diag(rglm.vcov(model)))
    found["dispersion"] = rglm.summary(model).dispersion
    found["sequential"] = rglm.anova(model)["Resid. Dev"]
    if expected["limits"]:
        found["limits"] = rglm.confint(model)
    return {
        name: (np.asarray(value).tolist(), expected[name])
        for name, value in found.items()
        if np.shape(value) != np.shape(expected[name])
        or not np.allclose(value, expected[name], rtol=1e-6, atol=1e-8, equal_nan=True)
    }


def main(count):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["Rscript", "tests/r/fits.R", str(count), folder], check=True)
        cases = json.loads((Path(folder) / "fits.json").read_text())
    fitted = {number: case for number, case in enumerate(cases, 1) if case.get("expected")}
    warnings.simplefilter("error")
    failures = 0
    for number, case in fitted.items():
        try:
            found = differences(case)
        except (rglm.RglmError, Warning) as error:
            found = repr(error)
        if found:
            failures += 1
            print(number, case["family"], case["options"], case["formula"], case["arguments"], found)
    print(f"R fitted {len(fitted)} of {count} models; rglm differs on {failures}.")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 600))
