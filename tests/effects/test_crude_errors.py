"""A crude fit lacks the terms that explain the outcome's scatter."""

import numpy as np
import pandas as pd
import pytest

from rglm import confint, glm, poisson, rate_ratios


@pytest.fixture
def people():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": rng.integers(2, size=300), "z": rng.normal(size=300), "s": np.arange(300) % 2})
    return data.assign(y=rng.poisson(np.exp(0.7 + 0.7 * data.z)))


def crude_limits(model, **options):
    lines = rate_ratios(model, crude=True, include="x", **options).to_frame()
    return lines.query("model == 'Crude' and not reference")[["conf_low", "conf_high"]].to_numpy()


def limits(data, **options):
    return np.exp(confint(glm("y ~ x", poisson, data, **options), "x")).to_numpy()


def test_an_overdispersed_crude_fit_gets_robust_errors(people):
    model = glm("y ~ x + z", poisson, people)
    assert crude_limits(model) == pytest.approx(limits(people, vcov="robust"))
    assert crude_limits(model, by="s")[:1] == pytest.approx(limits(people[people.s == 0], vcov="robust"))
    assert "varies more than the crude model allows" in str(rate_ratios(model, crude=True))


def test_chosen_errors_stay(people):
    model = glm("y ~ x + z", poisson, people, vcov="model")
    assert crude_limits(model) == pytest.approx(limits(people, vcov="model"))


def test_a_cross_tabulation_is_merely_added_up():
    cells = pd.DataFrame({"x": [0] * 4 + [1] * 4, "age": list("abcd") * 2, "y": [5, 20, 80, 320] * 2})
    totals = cells.groupby("x", as_index=False).y.sum()
    assert crude_limits(glm("y ~ x + age", poisson, cells)) == pytest.approx(limits(totals))
