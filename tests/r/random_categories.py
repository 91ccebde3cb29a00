"""Compares polr and multinom with R's ordinal and nnet on random data.

    python tests/r/random_categories.py [FITS]

R gets standardised columns, which it needs. rglm gets one shifted, and scaled by up to a million.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import rglm

FORMULAS = ["y ~ a", "y ~ a + b + flag", "y ~ a + f", "y ~ f * flag + a + b", "y ~ flag + f"]


def study(rng):
    size, categories = int(10 ** rng.uniform(1.7, 3.3)), rng.integers(2, 8)
    a, b = rng.normal(size=(2, size))
    f, flag = (
        rng.choice(list("pqrs")[: rng.integers(2, 5)], size),
        rng.binomial(1, rng.uniform(0.1, 0.5), size),
    )
    latent = rng.normal() * a + 0.5 * b + flag + (f == "q") + rng.logistic(size=size)
    y = np.searchsorted(
        np.quantile(latent, rng.dirichlet(np.full(categories, 3.0)).cumsum()[:-1].clip(0.1, 0.9)), latent
    )
    return pd.DataFrame({"y": y, "a": a, "b": b, "f": f, "flag": flag}).mask(rng.random((size, 5)) < 0.02)


def verdict(function, formula, data, expected, rng):
    scale = 10 ** rng.uniform(-6, 6)
    model = function(formula, data.assign(a=(data.a + 1e3) * scale), subset=data.notna().all(axis=1))
    table = rglm.tidy(model)[: len(rglm.coef(model))]
    gain = rglm.logLik(model) - expected["logLik"][0]
    if not np.isfinite(table.estimate).all():
        # R stops somewhere on the way to the limit.
        return "separated or aliased" if -1e-6 < gain < 1e-2 else "DIFFERENT"
    units = np.where(table.term.str.fullmatch(r"(.*:)?a"), scale, 1)
    slopes = ~table.term.str.contains("Intercept")
    errors = np.array(expected["errors"], dtype=float)
    gaps = np.r_[
        ((table.estimate * units - expected["coef"]) / errors)[slopes],
        (table.std_error * units / errors - 1)[slopes],
    ]
    return "same" if abs(gain) < 1e-6 and np.abs(gaps).max() < 1e-4 else "DIFFERENT"


def main(count):
    warnings.simplefilter("ignore", rglm.RglmWarning)
    rng = np.random.default_rng(0)
    studies = [(FORMULAS[k % len(FORMULAS)], study(rng)) for k in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        for number, (_, data) in enumerate(studies):
            data.to_csv(Path(folder, f"{number}.csv"), index=False, na_rep="NA")
        cases = [{"file": f"{number}.csv", "formula": formula} for number, (formula, _) in enumerate(studies)]
        Path(folder, "cases.json").write_text(json.dumps(cases))
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)
        answers = json.loads(Path(folder, "answers.json").read_text())
    verdicts = pd.DataFrame(
        {
            name: verdict(getattr(rglm, name), formula, data, expected, rng)
            for name, expected in answer.items()
        }
        for (formula, data), answer in zip(studies, answers, strict=True)
    )
    print(verdicts.apply(pd.Series.value_counts))
    different = verdicts[(verdicts == "DIFFERENT").any(axis=1)]
    if len(different):
        sys.exit(str(different))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
