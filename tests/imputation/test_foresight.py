"""A fit names the parts of its design that the imputation did not know, and the call it gives mends them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rglm
from rglm import RglmError, RglmWarning, binomial, coef, glm, mice, poisson, svydesign, svyglm, table_one


def quick(*given, **more):
    return mice(*given, **more, m=2, maxit=3, seed=1)


def mended(caught, data):
    return eval(
        str(caught[0].message).partition("formula: ")[2][:-1], vars(rglm) | {"data": data, "mice": quick}
    )


@pytest.fixture
def study():
    rng, size = np.random.default_rng(0), 240
    x, rows = rng.normal(size=size), np.arange(size)
    data = pd.DataFrame({"x": x, "z": rng.normal(size=size), "t": rng.uniform(1, 5, size)})
    data = data.assign(
        y=rng.binomial(1, expit(x)), grade=rng.integers(3, size=size), w=rng.uniform(1, 9, size)
    )
    data = data.assign(count=rng.poisson(data.t), visits=rng.negative_binomial(2, 0.3, size))
    data = data.assign(stratum=rows // 24, psu=rows % 2, set=rows // 3, case=(rows % 3 == 0) * 1)
    data["set no."] = data.set
    return data.assign(x=data.x.mask(rng.random(size) < 0.2), told=data.y.mask(rng.random(size) < 0.2))


def surveyed(data):
    return svydesign("~psu", strata="~stratum", weights="~w", nest=True, data=data)


@pytest.mark.parametrize(
    ("fit", "unknown"),
    [
        (lambda data: svyglm("y ~ x + z", surveyed(data), family=binomial), "the weights,"),
        (lambda data: svyglm("told ~ z", surveyed(data), family=binomial), "the clusters of stratum:psu and"),
        (lambda data: glm("y ~ x", binomial, data, weights="w / 2"), "the weights,"),
        (lambda data: glm("told ~ z", binomial, data, cluster="set no."), "the clusters of `set no.`,"),
        (lambda data: rglm.clogit("case ~ x + strata(set)", data), "the clusters of set,"),
        (lambda data: glm("count ~ x", poisson, data, offset="log(t)"), r"offset\(log\(t\)\),"),
        (lambda data: glm("y ~ x", binomial, data, subset="psu == 1"), r"the subset,.*x \* psu"),
        (
            lambda data: svyglm("y ~ x", surveyed(data), family=binomial, subset="z > 0"),
            "the weights and the subset,",
        ),
        (lambda data: rglm.glm_nb("visits ~ x * z", data), "x:z.*family=poisson"),
        (lambda data: rglm.polr("grade ~ x * z", data), r"x:z.*ordered\(grade\)"),
        (lambda data: rglm.multinom("grade ~ x * z", data), r"x:z.*factor\(grade\)"),
    ],
)
def test_the_call_in_the_warning_ends_the_warning(study, fit, unknown):
    with pytest.warns(RglmWarning, match=f"did not allow for {unknown}") as caught:
        fit(quick(study))
    assert fit(mended(caught, study)).remarks == ()


def test_other_clusters_do_not_stand_in(study):
    with pytest.warns(RglmWarning, match="the clusters of set"):
        rglm.clogit("case ~ x + strata(set)", quick(study, "case ~ x + (1 | stratum)"))


def test_equal_weights_pass_and_unnamed_ones_do_not(study):
    imp = quick(study, "y ~ x")
    assert svyglm("y ~ x", svydesign("~set", weights="~1", data=imp), family=binomial).remarks == ()
    with pytest.warns(RglmWarning, match="Give the weights as the name of a column"):
        glm("y ~ x", binomial, imp, weights=study.w.to_numpy())
    with pytest.warns(RglmWarning, match="did not allow for w,"):
        table_one("y ~ x", design=surveyed(imp))


def test_crossing_with_the_weights_removes_the_bias_of_an_oversampled_group():
    rng, size = np.random.default_rng(1), 12_000
    over, x = rng.random(size) < 0.7, rng.normal(size=size)
    y = rng.binomial(1, expit(np.where(over, 0, 1) * x))
    whole = pd.DataFrame({"y": y, "x": x, "z": rng.normal(size=size), "w": np.where(over, 1, 10)})
    data = whole.assign(x=whole.x.mask(rng.random(size) < 0.4))

    def slope(table):
        return coef(svyglm("y ~ x", svydesign("~1", weights="~w", data=table), family=binomial))["x"]

    with pytest.warns(RglmWarning, match="the weights") as caught:
        assert slope(quick(data, "y ~ x", auxiliary=["w", "z"])) < 0.8 * slope(whole)
    assert slope(mended(caught, data)) == pytest.approx(slope(whole), rel=0.1)


def test_a_subset_or_clusters_given_as_an_array_warn(study):
    imp = quick(study, "told ~ x")
    with pytest.warns(RglmWarning, match="Give the subset as the name of a column"):
        glm("told ~ x", binomial, imp, subset=study.psu == 1)
    with pytest.warns(RglmWarning, match=r"Give the cluster as the name.*\(1 \| cluster\)"):
        glm("told ~ x", binomial, imp, cluster=study.set.to_numpy())
    assert glm("told ~ x", binomial, imp, subset="set > 0").remarks == ()


@pytest.mark.parametrize(
    ("fit", "table"),
    [
        (lambda data: rglm.clogit("case ~ x + strata(set)", data), rglm.odds_ratios),
        (lambda data: glm("count ~ x + offset(log(t))", poisson, data, vcov="robust"), rglm.rate_ratios),
    ],
)
def test_unknown_matched_sets_or_person_time_stop_a_table(study, fit, table):
    with pytest.warns(RglmWarning) as caught:
        model = fit(quick(study))
    for show in (table, lambda model: rglm.dose_response(model, "x")):
        with pytest.raises(RglmError, match="Impute again with this formula"):
            show(model)
    assert table(fit(mended(caught, study))).to_frame().conf_low.notna().all()
