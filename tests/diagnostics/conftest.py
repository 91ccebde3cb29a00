import numpy as np
import pandas as pd
import pytest

from rglm import RglmWarning, binomial, glm


@pytest.fixture
def people():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=120).round(1),
            "z": rng.normal(size=120),
            "g": rng.choice(["a", "b", "c"], 120),
            "n": rng.integers(1, 5, 120),
        }
    )
    return data.assign(y=rng.binomial(1, 1 / (1 + np.exp(-data.x))), size=rng.gamma(5, size=120))


@pytest.fixture
def separated(people):
    """Level c has no events."""
    with pytest.warns(RglmWarning, match="(?i)separat"):
        return glm("y ~ x + g", binomial, people.assign(y=people.y.where(people.g != "c", 0)))
