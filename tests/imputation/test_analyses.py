"""Models and tables of imputed data."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import rglm
from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    coef,
    glm,
    mice,
    nobs,
    odds_ratios,
    pool,
    svydesign,
    table_one,
    update,
    vcov,
)
from rglm.effects.descriptive.imputed import d2_p_value

QUICK = {"m": 3, "maxit": 1, "seed": 1}


@pytest.fixture(scope="module")
def imp(shared_people):
    return mice(shared_people, "y ~ ns(x, 2) * sex + z + (1 | site)", auxiliary=["grade", "visits"], **QUICK)


def replicated(data):
    left_out = np.arange(300)[:, None] % 10 == np.arange(10)
    return rglm.svrepdesign(data=data, weights="~1", repweights=~left_out / 0.9, type="JK1")


def assert_same(found, expected):
    pd.testing.assert_series_equal(coef(found), coef(expected))
    pd.testing.assert_frame_equal(vcov(found), vcov(expected))


@pytest.mark.parametrize(
    "fit",
    [
        lambda data: glm("y ~ x * sex", binomial, data, subset="x > -1", cluster="site"),
        lambda data: rglm.geeglm("y ~ x", binomial, data, id="site"),
        lambda data: rglm.clogit("y ~ x + strata(site)", data),
        lambda data: rglm.glmer("y ~ x + (1 | site)", binomial, data),
        lambda data: rglm.svyglm("y ~ x", replicated(data), family=binomial),
        lambda data: rglm.polr("grade ~ x", data),
        lambda data: rglm.multinom("grade ~ x", data),
        lambda data: rglm.svyglm("y ~ x", svydesign("~site", weights="~exp(z)", data=data), family=binomial),
    ],
)
@pytest.mark.filterwarnings("ignore:The variance of .* is estimated as zero")
@pytest.mark.filterwarnings("ignore:The imputation did not allow for the weights")
def test_a_model_pools_its_fits_to_the_tables(imp, fit):
    assert_same(fit(imp), pool([fit(table) for table in imp]))


def test_update(people, imp):
    model = glm("y ~ x", binomial, imp)
    larger = glm("y ~ x + sex", binomial, imp)
    assert_same(update(model, "~ . + sex"), larger)
    assert_same(update(model, data=people), glm("y ~ x", binomial, people))
    saved = pickle.loads(pickle.dumps(model))
    assert_same(update(saved, "~ . + sex", data=pickle.loads(pickle.dumps(imp))), larger)
    assert str(odds_ratios(saved, by="sex", data=imp)) == str(odds_ratios(model, by="sex"))


def test_complete_cases_keep_their_rows_beside_the_imputed(people, imp):
    complete, pooled = (glm("y ~ x + sex", binomial, data) for data in (people, imp))
    text = " ".join(str(odds_ratios(complete, pooled)).split())
    assert f"of {nobs(complete)}; {300 - nobs(complete)} rows excluded" in text
    assert "of 300; no rows excluded" in text
    assert f"Exposure ({people.x.isna().sum()}) and sex ({people.sex.isna().sum()}) were imputed" in text
    assert "(predictive mean matching; logistic regression)" in text
    assert "over 3 imput" in text


@pytest.mark.parametrize(
    ("formula", "unknown"),
    [
        ("y ~ x * z", "x:z"),
        ("y ~ log(visits + 1)", r"log\(visits \+ 1\)"),
        ("y ~ x + factor(visits > 1) + site", "site"),
        ("smoker ~ x", "smoker"),
        ("z > 0 ~ x * sex", "x:sex"),
    ],
)
def test_a_fit_says_what_the_imputation_did_not_know(people, imp, formula, unknown):
    with pytest.warns(RglmWarning, match=f"did not allow for {unknown}") as caught:
        glm(formula, binomial, imp)
    mending = str(caught[0].message).partition("formula: ")[2].removesuffix(".")
    mended = eval(mending, {"data": people, "mice": lambda *given, **more: mice(*given, **more, **QUICK)})
    assert nobs(glm(formula, binomial, mended)) == 300


@pytest.mark.parametrize("formula", ["y ~ scale(x) * factor(sex)", "y ~ poly(x, 2)", "y ~ x + I(z^2)"])
def test_what_was_foreseen_or_was_not_imputed_passes(imp, formula):
    assert glm(formula, binomial, imp).remarks == ()


def test_a_few_imputed_values_do_not_matter(people):
    data = people.assign(z=people.z.mask(np.arange(300) < 10))
    assert glm("y ~ ns(z, 2)", binomial, mice(data, "y ~ z", **QUICK)).remarks == ()


def test_updates_subgroups_clusters_and_groups_warn_too(people):
    imp = mice(people, "smoker ~ x + y", **QUICK)
    model = glm("smoker ~ x", binomial, imp)
    with pytest.warns(RglmWarning, match=r"I\(x\^2\)"):
        update(model, "~ . + I(x^2)")
    with pytest.warns(RglmWarning, match="In the subgroups of y"):
        odds_ratios(model, by="y")
    with pytest.warns(RglmWarning, match=r"clusters of site.*smoker ~ x \+ \(1 \| site\)"):
        glm("smoker ~ x", binomial, imp, cluster="site")
    with pytest.warns(RglmWarning, match="did not allow for z"):
        table_one("z > 0 ~ x", imp)


def test_what_cannot_pool_refuses(imp):
    with pytest.raises(RglmError, match=r"imp\[0\]"):
        rglm.predict(glm("y ~ x", binomial, imp), imp)
    with pytest.raises(RglmError, match="each row for one person"):
        glm("y ~ x", binomial, imp, freq="site")


def test_table_one_has_the_means_of_the_tables(imp):
    formula = "y ~ x + z + grade"
    found = table_one(formula, imp, tests=True).to_frame()
    each = [table_one(formula, table, tests=True).to_frame() for table in imp]
    for name in ("mean", "sd", "percent"):
        np.testing.assert_allclose(found[name], np.mean([frame[name] for frame in each], axis=0))
    np.testing.assert_allclose(found.n, np.mean([frame.n for frame in each], axis=0), atol=1.5)
    counts = found.query("term == 'grade'").groupby("group").n.sum()
    assert counts.tolist() == [(imp[0].y == 0).sum(), (imp[0].y == 1).sum(), 300]
    assert (found.n % 1 == 0).all()
    assert found.query("term == 'z'").p_value.equals(each[0].query("term == 'z'").p_value)
    assert "means over 3 imputed data sets" in " ".join(str(table_one(formula, imp)).split())


def test_table_one_s_test_agrees_with_the_pooled_model(people):
    imp = mice(people, "y ~ visits + sex", m=30, maxit=1, seed=1)
    found = table_one("y ~ visits + sex", imp, tests=True).to_frame().groupby("term").p_value.first()
    for name in ("visits", "sex"):
        expected = rglm.tidy(glm(f"y ~ {name}", binomial, imp)).p_value.iloc[1]
        assert found[name] == pytest.approx(expected, abs=0.01)


def test_table_one_cuts_every_table_at_the_same_breaks(imp):
    found = table_one("~ cut(x, quantile(x, 0:3 / 3), include.lowest = TRUE)", imp).to_frame()
    assert len(found) == 3
    assert found.n.sum() == 300


def test_d2_is_that_of_mitml(recorded):
    expected = recorded("imputation")
    found = [d2_p_value(np.array(expected["squares"]), df) for df in (1, 2, 3)]
    np.testing.assert_allclose(found, expected["d2"], rtol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_models_counts_add_up_and_are_those_of_table_one(people, seed):
    imp = mice(people, "y ~ region", m=7, maxit=1, seed=seed)
    lines = odds_ratios(glm("y ~ region", binomial, imp)).to_frame()
    assert (lines.n.sum(), lines.events.sum()) == (300, people.y.sum())
    described = str(table_one("y ~ region", imp))
    for level, n, events in zip(lines.level, lines.n, lines.events, strict=True):
        assert re.search(rf"{level} +{n:.0f} \(.*\) +{events:.0f} \(", described)


@pytest.mark.parametrize("seed", range(4))
def test_a_complete_variable_keeps_its_counts_beside_an_imputed_outcome(people, seed):
    data = people.assign(band=people.site % 4)
    imp, known = mice(data, "smoker ~ factor(band)", m=2, maxit=1, seed=seed), np.bincount(data.band)
    assert odds_ratios(glm("smoker ~ factor(band)", binomial, imp)).to_frame().n.tolist() == known.tolist()
    described = str(table_one("smoker ~ factor(band)", imp))
    assert all(re.search(rf"\n +{band} +{n} \(", described) for band, n in enumerate(known))
