import numpy as np
import pandas as pd
import pytest

from rglm import RglmError, RglmWarning, confint, gaussian, glm, load_data, mean_differences, summary


def study(seed, spread):
    rng, exposed = np.random.default_rng(seed), (np.arange(300) < 30).astype(int)
    noise = rng.normal(size=300) * np.where(exposed, spread, 1)
    return pd.DataFrame({"exposed": exposed, "z": rng.normal(size=300), "y": noise})


def test_a_small_group_that_varies_more_needs_robust_errors():
    data = study(0, 3)
    model = glm("y ~ z + exposed", gaussian, data)
    assert "unequal" in str(summary(model))
    with pytest.warns(RglmWarning, match="determine exposed"):
        confint(model)
    with pytest.raises(RglmError, match='vcov="robust"'):
        mean_differences(model)
    for chosen in ("robust", "model"):
        assert len(mean_differences(glm("y ~ z + exposed", gaussian, data, vcov=chosen)).to_frame()) == 3


def test_freq_is_the_expanded_rows():
    data = study(0, 3).assign(people=2)
    expanded = glm("y ~ exposed", gaussian, data.loc[data.index.repeat(2)])
    assert glm("y ~ exposed", gaussian, data, freq="people").overdispersion == expanded.overdispersion


@pytest.mark.parametrize(("spread", "fewest", "most"), [(1, 0, 3), (0.5, 0, 1), (2, 70, 100)])
def test_the_alarm_is_rare_unless_the_errors_are_too_small(spread, fewest, most):
    alarms = sum(bool(glm("y ~ exposed + z", gaussian, study(k, spread)).overdispersion) for k in range(100))
    assert fewest <= alarms <= most


def test_only_the_variables_shown_can_stop_a_table():
    model = glm("y ~ z + factor(exposed)", gaussian, study(0, 3))
    assert len(mean_differences(model, include="z").to_frame()) == 1
    with pytest.raises(RglmError, match="unequal"):
        mean_differences(model, include="exposed")


def test_one_outlying_mother_is_no_evidence():
    model = glm("bwt ~ age + lwt + factor(race) + smoke + ht + ui", gaussian, load_data("birthwt"))
    assert model.overdispersion is None
