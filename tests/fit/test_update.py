import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

from rglm import (
    RglmError,
    anova,
    binomial,
    clogit,
    coef,
    geeglm,
    glm,
    glm_nb,
    load_data,
    nobs,
    pool,
    svydesign,
    svyglm,
    update,
    vcov,
)


@pytest.fixture
def births():
    data = load_data("birthwt")
    return data.assign(
        bmi=(data.lwt / 5).mask(data.index % 9 == 0), w=1 + data.index % 3, site=data.index // 4
    )


def saved(model):
    return pickle.loads(pickle.dumps(model))


def assert_same_fit(a, b):
    assert_series_equal(coef(a), coef(b), rtol=1e-8)
    assert_allclose(vcov(a), vcov(b), rtol=1e-7)


@pytest.mark.parametrize("subset", [None, "race != 2"])
def test_every_kind_of_model_updates_to_the_direct_fit(births, subset):
    design = svydesign("~site", data=births, weights="~w")
    for fit in (
        lambda f: glm(
            f, binomial("probit"), births, weights="w", vcov="robust", cluster="site", subset=subset
        ),
        lambda f: glm_nb(f.replace("low", "ftv"), births, offset="log(w)", subset=subset),
        lambda f: geeglm(f, binomial, births, id="site", subset=subset),
        lambda f: svyglm(f, design, family=binomial, subset=subset),
        lambda f: clogit(f + " + strata(age)", births, subset=subset),
        lambda f: pool(
            [glm(f, binomial, births.assign(lwt=births.lwt + k * births.w), subset=subset) for k in range(3)]
        ),
    ):
        assert_same_fit(update(fit("low ~ ui + lwt"), "~ . - ui + smoke"), fit("low ~ lwt + smoke"))


def test_arguments_change_and_rows_come_back(births):
    m = glm("low ~ bmi + factor(race)", binomial, births, subset="age > 18", contrasts={"race": "contr.sum"})
    assert nobs(update(m, "~ . - bmi", subset=None)) == len(births)
    assert list(coef(update(m, "~ . - factor(race)")).index) == ["(Intercept)", "bmi"]
    assert nobs(update(m, "~ smoke", data=births[50:150], subset=None)) == 100
    with pytest.raises(RglmError, match="Did you mean 'weights'"):
        update(m, weight="w")


def test_the_remedy_that_anova_prints_works(births):
    m = glm("low ~ age", binomial, births, subset="race != 2")
    larger = update(m, "~ . + bmi")
    with pytest.raises(RglmError, match="bmi is missing") as refusal:
        anova(m, larger)
    assert anova(eval(str(refusal.value).split(": ")[-1]), larger).Df.iloc[1] == 1


EDITS = {
    "rescale": lambda d: d.__setitem__("age", d.age / 10),
    "categorise": lambda d: d.__setitem__("race", d.race.astype("category")),
    "fill in": lambda d: d.__setitem__("bmi", d.bmi.fillna(25)),
    "relabel": lambda d: setattr(d, "index", d.index[::-1]),
    "add a row": lambda d: d.loc.__setitem__(999, d.loc[1]),
    "drop a column": lambda d: d.pop("age"),
    "move the subset": lambda d: d.__setitem__("ht", 1 - d.ht),
    "move the knots": lambda d: d.__setitem__("age", d.age.mask(d.ht == 1, 60)),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edited_table_never_changes_the_answer(births, edit):
    whole = glm("low ~ ns(age, 2) + race", binomial, births)
    part = glm("low ~ ns(age, 2) + race + bmi", binomial, births, subset="ht == 0")
    before = update(whole, family=binomial("probit")), update(part, "~ . - race")
    edit(births)
    assert_same_fit(update(whole, family=binomial("probit")), before[0])
    assert_same_fit(update(part, "~ . - race"), before[1])
    with pytest.raises(RglmError, match=r"has changed.*data="):
        update(part, family=binomial("probit"))


def test_new_columns_are_refused_from_changed_rows(births):
    m = glm("low ~ age", binomial, births)
    births["new"] = births.lwt
    assert "new" in coef(update(m, "~ . + new"))
    births["age"] += 1
    with pytest.raises(RglmError, match="age no longer"):
        update(m, "~ . + new")


def test_edited_arrays_and_env_do_not_reach_it(births):
    weights, env = np.array(births.w), {"limit": 25}
    m = glm("low ~ I(age > limit)", binomial, births, weights=weights, vcov="model", env=env)
    weights[:100], env["limit"] = 9, 30
    assert_same_fit(update(m), m)
    assert_same_fit(update(saved(m)), m)


def test_a_saved_model_asks_for_data_only_when_it_must(births):
    whole, part = (glm(f, binomial, births) for f in ("low ~ age + smoke", "low ~ bmi + smoke"))
    assert_same_fit(
        update(saved(whole), "~ .^2", subset="age > 20"), update(whole, "~ .^2", subset="age > 20")
    )
    assert_same_fit(update(saved(part), "~ . - smoke"), update(part, "~ . - smoke"))
    for model, formula in ((whole, "~ . + lwt"), (part, "~ . - bmi")):
        with pytest.raises(RglmError, match="data="):
            update(saved(model), formula)
        assert_same_fit(update(saved(model), formula, data=births), update(model, formula))


def test_text_and_row_labels_survive(births):
    data = births.assign(race=births.race.map({1: "w", 2: "b", 3: "o"})).set_axis(births.index[::-1] * 2)
    weights = pd.Series(data.w).sort_index()
    again = update(
        update(glm("low ~ race", binomial, data), "~ . + age"), "~ . + lwt", weights=weights, vcov="model"
    )
    direct = glm("low ~ race + age + lwt", binomial, data, weights="w", vcov="model")
    assert_series_equal(again.fitted_values, direct.fitted_values)


def test_edited_clusters_do_not_reach_it(births):
    m = glm("low ~ age + smoke", binomial, births, cluster="site")
    before = update(m, "~ . - age")
    births["site"] //= 2
    assert_same_fit(update(m, "~ . - age"), before)
    with pytest.raises(RglmError, match="other clusters"):
        update(m, vcov="HC1")
