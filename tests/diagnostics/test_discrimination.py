import numpy as np
import pytest
from scipy.special import ndtr

from rglm import binomial, glm, roc

Y = np.repeat([0, 1], [45, 15])


@pytest.fixture(scope="module")
def model():
    return glm("y ~ score", binomial, {"y": Y, "score": Y + np.random.default_rng(0).normal(size=60)})


def test_the_interval_of_a_high_area_holds(model):
    rng, truth = np.random.default_rng(1), ndtr(2 / np.sqrt(2))
    found = [roc(model, {"y": Y, "score": 2 * Y + rng.normal(size=60)}).conf_int for _ in range(400)]
    assert 0.925 <= np.mean([low <= truth <= high for low, high in found]) <= 0.985


def test_a_perfect_area_is_not_certain(model):
    least = 0.025 ** (1 / 15)
    assert roc(model, {"y": Y, "score": np.linspace(0, 1, 60)}).conf_int == pytest.approx((least, 1))
    assert roc(model, {"y": Y, "score": np.linspace(1, 0, 60)}).conf_int == pytest.approx((0, 1 - least))
