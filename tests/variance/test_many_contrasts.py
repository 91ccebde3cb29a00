"""The limits of thousands of predictions, whose degrees of freedom take short cuts."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from rglm import binomial, glm, predict
from rglm.variance.robust.condensed import CondensedUnits


@pytest.mark.parametrize("clusters", [12, 60, 400])
@pytest.mark.parametrize("weights", [None, "w"])
def test_limits_move_by_under_a_thousandth_of_their_intervals(clusters, weights, monkeypatch):
    rng, size = np.random.default_rng(clusters), 4000
    shares = rng.lognormal(0, 0.7, clusters)
    cluster = rng.choice(clusters, size, p=shares / shares.sum())
    data = pd.DataFrame({"x": rng.normal(size=size), "z": rng.lognormal(size=size), "id": cluster})
    data = data.assign(
        treated=cluster % 3 == 0,
        w=rng.lognormal(size=clusters)[cluster],
        y=rng.binomial(1, expit(data["x"] + rng.normal(size=clusters)[cluster])),
    )
    model = glm("y ~ x + z + treated", binomial, data, cluster="id", weights=weights)
    assert CondensedUnits.would_pay(model.estimates.variance.kept, size, 4)
    quick = predict(model, se_fit=True)
    monkeypatch.setattr(CondensedUnits, "would_pay", lambda *_: False)
    exact = predict(model, se_fit=True)
    assert ((quick["lwr"] - exact["lwr"]).abs() / (exact["upr"] - exact["lwr"])).max() < 1e-3
    # Rows that share a direction share a quantile, which must be the one that each has alone.
    terms = predict(model, data, type="terms", se_fit=True)
    for row in (0, 17, size - 1):
        np.testing.assert_allclose(
            terms.iloc[[row]], predict(model, data.iloc[[row]], type="terms", se_fit=True)
        )
