import numpy as np
from numpy.testing import assert_allclose

from rglm import binomial, dose_response, glm, odds_ratios, svydesign, svyglm
from rglm.effects.distribution import quantiles


def test_quantiles_from_sums_are_those_of_the_expanded_rows():
    generator = np.random.default_rng(5)
    shares = np.linspace(0, 1, 9)
    for centre in (0, -3, 2e4):
        values, freq = generator.normal(centre, 1, 500), generator.integers(1, 4, 500)
        data = {"x": values, "n": freq, "y": np.arange(500) % 2}
        for model in (
            glm("y ~ x", binomial, data, freq="n"),
            glm("y ~ x", binomial, data, weights="n", vcov="model"),
            glm("cbind(y, n - y) ~ x", binomial, data),
        ):
            found = quantiles(model, lambda frame: frame.variables["x"], shares)
            assert_allclose(found, np.quantile(np.repeat(values, freq), shares), rtol=1e-12)


def test_a_survey_s_medians_are_those_of_its_population():
    x = np.arange(1, 101) / 3
    data = {"x": x, "w": np.where(np.arange(100) % 50 < 40, 1.0, 12.0), "y": np.arange(100) % 3 % 2}
    design = svydesign("~1", weights="~w", data=data)
    # Each half weighs 160, of which its last 10 rows have 120.
    model = svyglm("y ~ x", design, family=binomial, subset="x > 16.9")
    assert "against x = 31.3333," in str(dose_response(model, "x"))
    steps = svyglm("y ~ cut(x, c(0, 5.1, 16.9, 40))", design, family=binomial)
    assert "scored 2.67, 14.67 and 31.33." in str(odds_ratios(steps, trend={"x": "median"}))
