"""R's values for tidy and glance are compared in tests/inference/test_selection.py."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import Anova, add1, binomial, coef, confint, drop1, glance, glm, load_data, nobs, tidy, vcov

BIRTHS = load_data("birthwt").assign(site=lambda d: d.index % 50, w=lambda d: 1 + d.index % 3)
MODELS = {
    "glm": lambda f: glm(f, binomial, BIRTHS),
    "robust": lambda f: glm(f, binomial, BIRTHS, cluster="age"),
    "firth": lambda f: glm(f, binomial, BIRTHS, method="firth"),
    "glm_nb": lambda f: rglm.glm_nb(f.replace("low", "ftv"), BIRTHS),
    "clogit": lambda f: rglm.clogit(f + " + strata(site)", BIRTHS),
    "geeglm": lambda f: rglm.geeglm(f, binomial, BIRTHS, id="site"),
    "svyglm": lambda f: rglm.svyglm(f, rglm.svydesign("~site", data=BIRTHS, weights="~w"), family=binomial),
    "pool": lambda f: rglm.pool(
        [glm(f, binomial, BIRTHS.assign(lwt=BIRTHS.lwt + k * BIRTHS.w)) for k in range(3)]
    ),
}


@pytest.mark.parametrize("fit", MODELS.values(), ids=MODELS)
def test_every_kind_of_model_has_the_same_tables(fit):
    m = fit("low ~ lwt + smoke")
    table, ratios = tidy(m, conf_int=True, conf_level=0.9), tidy(m, True, True, conf_level=0.9)
    assert list(table.term) == list(coef(m).index)
    assert_allclose(table[["estimate", "conf_low", "conf_high"]], np.c_[coef(m), confint(m, level=0.9)])
    assert_allclose(table.std_error**2, np.diag(vcov(m)))
    assert_allclose(ratios[["estimate", "conf_low"]], np.exp(table[["estimate", "conf_low"]]))
    assert ratios.std_error.equals(table.std_error)
    assert set(ratios.std_error_scale) == {"log"}
    row = glance(m).iloc[0]
    assert list(row.index) == list(glance(MODELS["glm"]("low ~ 1")))
    assert (row.nobs, np.isnan(row.AIC)) == (nobs(m), not hasattr(m, "deviance"))


@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind != "glm_nb"])
def test_every_kind_of_model_tests_a_term_alike(kind):
    small, large = MODELS[kind]("low ~ smoke"), MODELS[kind]("low ~ smoke + lwt")
    tables = drop1(large, test="LRT"), add1(small, "~ . + lwt", test="LRT"), Anova(large)
    expected = rglm.anova(small, large).iloc[-1, -1]
    assert_allclose([table.iloc[-1, -1] for table in tables], expected, rtol=1e-6)
