"""A test whose p-value underflows stops early, and no p-value changes for it."""

import numpy as np
import pandas as pd
from scipy import special

import rglm
from rglm.inference.intervals.contrasts import likelihood_roots, p_values, two_sided_p


def test_p_values_are_those_of_the_exact_statistics():
    rng, effects = np.random.default_rng(1), [0, 0.1, 0.4, 0.5, 0.6, 1.2]
    data = pd.DataFrame(rng.normal(size=(30_000, 6)), columns=list("abcdef"))
    data["y"] = rng.binomial(1, special.expit(data.to_numpy() @ effects))
    model = rglm.glm("y ~ a + b + c + d + e + f", rglm.binomial, data)
    contrasts = model.estimates.of_contrasts(np.eye(7))
    exact = likelihood_roots(model, contrasts)
    assert exact.max() ** 2 > 4000
    np.testing.assert_array_equal(p_values(model, contrasts, "profile"), two_sided_p(exact, np.inf))
