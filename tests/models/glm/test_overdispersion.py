import numpy as np
import pandas as pd
import pytest

import rglm
from rglm import RglmError, RglmWarning, binomial, glm, poisson


@pytest.fixture(scope="module")
def wards():
    rng, rows = np.random.default_rng(5), np.arange(60)
    table = pd.DataFrame({"a": rows % 2, "b": rows // 2 % 2, "dose": rows % 3, "z": rng.normal(size=60)})
    table = table.assign(n=rng.integers(40, 90, 60), years=rng.uniform(1, 3, 60), people=1 + rows % 3)
    means = 4 * table.years * (1 + table.a + table.b)
    return table.assign(
        ill=rng.binomial(table.n, rng.beta(3, 7, 60)), visits=rng.poisson(means * rng.gamma(2, 0.5, 60))
    )


@pytest.mark.parametrize(
    ("formula", "family", "options", "table"),
    [
        ("visits ~ a + offset(log(years))", poisson, {}, "rate_ratios"),
        ("visits ~ a", poisson, {"freq": "people"}, "rate_ratios"),
        ("I(visits / years) ~ a", poisson, {"weights": "years"}, "rate_ratios"),
        ("visits ~ a", poisson(link="identity"), {}, "mean_differences"),
        ("cbind(ill, n - ill) ~ a", binomial, {}, "odds_ratios"),
        ("cbind(ill, n - ill) ~ a", binomial, {}, "risk_differences"),
        ("cbind(ill, n - ill) ~ a", binomial(link="log"), {}, "risk_ratios"),
        ("I(ill / n) ~ a", binomial, {"weights": "n"}, "odds_ratios"),
    ],
)
@pytest.mark.filterwarnings("ignore:The outcome .* not whole numbers")
def test_a_table_is_refused_until_the_errors_are_chosen(wards, formula, family, options, table):
    model, make = glm(formula, family, wards, **options), getattr(rglm, table)
    quasi = (rglm.quasibinomial if family.models_proportions else rglm.quasipoisson)(family.link.name)
    for fit in (model, rglm.pool([model, model])):
        with pytest.raises(RglmError, match=f"overdispersed.*{quasi.name}.*vcov"):
            make(fit)
    for change in ({"vcov": "model"}, {"vcov": "HC0"}, {"family": quasi}):
        assert make(rglm.update(model, **change)).to_frame().conf_low.notna().any()


@pytest.mark.parametrize(
    "ask",
    [
        rglm.confint,
        rglm.confint_default,
        rglm.tidy,
        rglm.anova,
        rglm.Anova,
        lambda m: rglm.tidy(m, conf_int=True),
        lambda m: rglm.drop1(m, test="LRT"),
        lambda m: rglm.add1(m, "~ . + z", test="LRT"),
        lambda m: rglm.lincom(m, {"a": 1}),
        lambda m: rglm.reri(m, "a", "b"),
        lambda m: rglm.standardize(m, "a"),
        lambda m: rglm.trend_test(m, "dose"),
    ],
)
def test_intervals_and_tests_warn_once(wards, ask):
    with pytest.warns(RglmWarning, match="visits are overdispersed") as caught:
        ask(glm("visits ~ a * b + factor(dose) + offset(log(years))", poisson, wards))
    assert len(caught) == 1


def test_a_curve_is_refused(wards):
    with pytest.raises(RglmError, match="overdispersed"):
        rglm.dose_response(glm("visits ~ z", poisson, wards), "z")


def test_a_summary_remarks_and_keeps_its_numbers(wards):
    model = glm("visits ~ a", poisson, wards)
    remarked, chosen = rglm.summary(model), rglm.summary(rglm.update(model, vcov="model"))
    assert "overdispersed" in repr(remarked)
    assert remarked.coefficients.equals(chosen.coefficients)
    clustered = glm("visits ~ a", poisson, wards, cluster="n")
    others = [rglm.summary(fit) for fit in (clustered, rglm.glm_nb("visits ~ a", wards))]
    for quiet in (chosen, rglm.summary(model, dispersion=4), *others):
        assert "overdispersed" not in repr(quiet)


def test_freq_and_partitions_give_the_remark_of_the_plain_rows(wards):
    expanded = wards.loc[wards.index.repeat(wards.people)].reset_index(drop=True)
    remark = glm("visits ~ a", poisson, expanded).overdispersion
    assert remark
    assert glm("visits ~ a", poisson, wards, freq="people").overdispersion == remark
    partitioned = pytest.importorskip("dask.dataframe").from_pandas(expanded, npartitions=3)
    assert glm("visits ~ a", poisson, partitioned).overdispersion == remark


def test_a_few_large_rows_are_not_lost_among_many_small_ones():
    rng = np.random.default_rng(1)
    size = np.r_[np.full(30, 200.0), np.full(5000, 0.2)]
    data = {"x": np.arange(5030) % 2, "size": size, "y": rng.poisson(size * rng.gamma(20, 1 / 20, 5030))}
    assert glm("y ~ x + offset(log(size))", poisson, data).overdispersion


def test_sparse_counts_rarely_raise_the_alarm():
    rng, alarms = np.random.default_rng(2), 0
    for _ in range(200):
        years = rng.lognormal(-3, 2, 300)
        data = {"x": np.arange(300) % 2, "years": years, "y": rng.poisson(years)}
        alarms += bool(glm("y ~ x + offset(log(years))", poisson, data).overdispersion)
    assert alarms <= 0.075 * 200


@pytest.mark.filterwarnings("ignore:The outcome .* not whole numbers")
def test_one_event_a_person_is_never_overdispersed():
    data = {"x": np.arange(400) % 2, "y": np.arange(400) % 10 > 0}
    data["years"] = np.random.default_rng(3).lognormal(0, 2, 400)
    assert not glm("y ~ x + offset(log(years))", poisson, data).overdispersion
    assert not glm("I(y / years) ~ x", poisson, data, weights="years").overdispersion


def test_separated_and_saturated_fits_raise_no_alarm():
    data = {"g": [*"abcdefgh", *"zzzz"], "y": [0] * 8 + [44, 56, 47, 53]}
    with pytest.warns(RglmWarning, match="Separation"):
        assert not glm("y ~ g", poisson, data).overdispersion
    assert not glm("y ~ x", poisson, {"x": [0, 1], "y": [5, 500]}).overdispersion


def test_moderate_overdispersion_in_few_rows_rarely_gives_a_false_finding():
    rng, group, false = np.random.default_rng(4), np.arange(40) % 4, 0
    for _ in range(400):
        model = glm("y ~ factor(group)", poisson, {"group": group, "y": rng.negative_binomial(12, 0.6, 40)})
        false += not model.overdispersion and model.null_deviance - rglm.deviance(model) > 7.815
    assert false <= 0.08 * 400


def test_a_small_cross_tabulation_needs_stronger_evidence():
    """Pearson's statistic has P = .03 in both."""
    assert not glm("y ~ 1", poisson, {"y": [85, 115, 85, 115]}).overdispersion
    assert glm("y ~ 1", poisson, {"y": [87, 113] * 8}).overdispersion
