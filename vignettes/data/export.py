"""Writes the vignettes' data. Run from this folder, with R's epitools and PyPI's causaldata installed.

oswego.csv  The church supper of 1940, from the CDC's Epidemic Intelligence Service, by way of epitools.
nhefs.csv   Smokers in the CDC's NHANES I Epidemiologic Follow-up Study, by way of causaldata.
survey.csv  Simulated. It has the shape of a national health survey, and describes nobody.
"""

import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd


def oswego() -> None:
    script = (
        'data(oswego, package = "epitools"); names(oswego) <- gsub(".", "_", names(oswego), fixed = TRUE);'
        'write.csv(oswego[-c(1, 4, 6, 7)], "oswego.csv", row.names = FALSE, quote = FALSE)'
    )
    subprocess.run(["Rscript", "-e", script], check=True)


def nhefs() -> None:
    columns = "qsmk death wt82_71 sex age race education smokeintensity smokeyrs exercise wt71"
    study = pd.read_stata(Path(find_spec("causaldata").origin).parent / "nhefs" / "nhefs.dta")
    study[columns.split()].astype(float).to_csv("nhefs.csv", index=False, float_format="%.5g")


def survey(people: int = 4000) -> None:
    """The log odds of hypertension rise by 0.25 with each doubling of cadmium, alike in all subgroups."""
    rng = np.random.default_rng(2027)
    unit, age = rng.integers(60, size=people), rng.integers(12, 81, people)
    is_male, smokes = rng.random(people) < 0.49, rng.random(people) < 0.22
    bmi = rng.lognormal(3.25 + 0.002 * age, 0.19)
    doublings = rng.normal(-2.3 + 0.015 * age + 0.8 * smokes + rng.normal(0, 0.15, 60)[unit], 0.9)
    log_odds = -5.6 + 0.055 * age + 0.08 * bmi + 0.3 * is_male + 0.3 * smokes + 0.25 * doublings
    columns = {
        "stratum": unit // 2 + 1,
        "psu": unit % 2 + 1,
        "weight": (rng.lognormal(10, 0.5, people) * np.where(age < 60, 1, 0.6)).round().astype(int),
        "age": age,
        "sex": np.where(is_male, "Male", "Female"),
        "smoker": np.where(smokes, "Yes", "No"),
        "bmi": np.where(rng.random(people) < 0.02, np.nan, bmi.round(1)),
        "cadmium": (2**doublings).round(2),
        "hypertension": np.where(rng.logistic(size=people) < log_odds, "Yes", "No"),
    }
    pd.DataFrame(columns).to_csv("survey.csv", index=False)


if __name__ == "__main__":
    oswego()
    nhefs()
    survey()
