import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def shared_people():
    """Every kind of column, with a fifth of most of them missing."""
    rng, size = np.random.default_rng(0), 300

    def gaps(values):
        return pd.Series(values).mask(rng.random(size) < 0.2)

    z = rng.normal(size=size)
    x = 0.5 * z + rng.normal(size=size)
    grades = pd.Categorical(rng.choice(["low", "mid", "high"], size), ["low", "mid", "high", "never"], True)
    data = pd.DataFrame(
        {
            "y": rng.binomial(1, expit(x)),
            "z": z,
            "x": gaps(x.astype("float32")),
            "sex": gaps(rng.choice(["f", "m"], size)),
            "smoker": gaps(pd.array(rng.random(size) < 0.4, "boolean")),
            "visits": gaps(pd.array(rng.poisson(2, size), "Int64")),
            "grade": gaps(grades),
            "region": gaps(rng.choice(["north", "south", "west"], size)),
            "seen": gaps(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=size), "D")),
            "site": rng.integers(15, size=size),
        }
    )
    data.attrs["variable_labels"] = {"x": "Exposure"}
    return data.set_axis([f"p{number // 2}" for number in range(size)])


@pytest.fixture
def people(shared_people):
    """A copy that a test may change."""
    return shared_people.copy()
