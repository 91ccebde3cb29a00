import numpy as np
from numpy.testing import assert_allclose

from rglm import binomial, glm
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
