import numpy as np
import pandas as pd
import pytest

from rglm import RglmError, glm, glm_nb, poisson, pool, quasipoisson, rate_ratios


@pytest.fixture(scope="module")
def cohort():
    rng, size = np.random.default_rng(4), 1500
    years, x = rng.uniform(0.1, 6, size), np.arange(size) % 2
    death = rng.exponential(5, size)
    table = pd.DataFrame({"x": x, "years": years, "visits": rng.poisson(0.5 * years * (1 + x))})
    table = table.assign(died=(death < years) * 1, lived=np.minimum(death, years), w=rng.uniform(1, 9, size))
    return table.assign(log_days=np.log(365 * years), log_hours_lived=np.log(8766 * table.lived + 2))


@pytest.mark.parametrize(
    ("fit", "remedy"),
    [
        (lambda d: glm("visits ~ x + offset(years)", poisson, d), "years"),
        (lambda d: glm("visits ~ x", quasipoisson, d, offset="years"), "years"),
        (lambda d: glm("visits ~ x", poisson, d, offset=d.years / 10), "time"),
        (lambda d: glm("visits ~ x + offset(years)", poisson, d, weights="w / 1e4"), "years"),
        (lambda d: glm("died ~ x + offset(lived)", poisson, d), "lived"),
        (lambda d: glm_nb("visits ~ x + offset(years)", d), "years"),
        (lambda d: pool([glm("visits ~ x + offset(years)", poisson, d)] * 2), "years"),
    ],
)
def test_person_time_without_its_logarithm_is_refused(cohort, fit, remedy):
    with pytest.raises(RglmError, match=rf"offset\(log\({remedy}\)\)"):
        rate_ratios(fit(cohort))


@pytest.mark.parametrize("formula", ["visits ~ x + offset(log_days)", "died ~ x + offset(log_hours_lived)"])
def test_a_positive_logarithm_stands(cohort, formula):
    model = glm(formula, poisson, cohort)
    assert rate_ratios(model).to_frame().estimate.iloc[1] == pytest.approx(np.exp(model.coef()["x"]))


def test_a_written_logarithm_is_taken_at_its_word(cohort):
    assert len(rate_ratios(glm("visits ~ x + offset(log(exp(years)))", quasipoisson, cohort)).to_frame()) == 2


def test_on_dask(cohort):
    partitioned = pytest.importorskip("dask.dataframe").from_pandas(cohort, npartitions=3)
    with pytest.raises(RglmError, match=r"log\(years\)"):
        rate_ratios(glm("visits ~ x + offset(years)", poisson, partitioned))
