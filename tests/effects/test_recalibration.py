import numpy as np
import pandas as pd
import pytest

from rglm import binomial, fitted, glm, standardize


def test_firth_s_standardised_risks_add_up_to_the_events():
    rng = np.random.default_rng(0)
    # Every pattern of the covariates is seen both exposed and not, so the risks average to the observed one.
    half = pd.DataFrame(rng.normal(size=(200, 6)), columns=list("abcdef"))
    data = pd.concat([half.assign(x=0), half.assign(x=1)], ignore_index=True)
    data["y"] = (rng.random(400) < 0.025).astype(int)
    model = glm("y ~ .", binomial, data, method="firth")
    assert fitted(model).mean() > 1.15 * data.y.mean()
    assert standardize(model, "x").estimate.mean() == pytest.approx(data.y.mean())
