import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from rglm import (
    RglmError,
    RglmWarning,
    anova,
    binomial,
    coef,
    confint,
    confint_default,
    fitted,
    glm,
    load_data,
    model_matrix,
    poisson,
    summary,
    update,
    vcov,
    vcovCL,
    vcovHC,
)
from rglm.formula.parser import parse_formula


def errors(covariance):
    return np.sqrt(np.diag(covariance.dropna(how="all").dropna(axis=1)))


@pytest.mark.filterwarnings("ignore::rglm.RglmWarning")
def test_every_kind_of_model_matches_sandwich(recorded, fit_case):
    for name, case in recorded("sandwich").items():
        m = fit_case(case)
        place = np.arange(len(load_data(case["data"])))
        for kind, expected in case["HC"].items():
            assert_allclose(errors(vcovHC(m, kind)), expected, rtol=1e-7, err_msg=name)
        for kind, expected in case["CL"].items():
            assert_allclose(errors(vcovCL(m, place % 43, type=kind)), expected, rtol=1e-7, err_msg=name)
        many, few = (fit_case(case, cluster=place % count, vcov=None) for count in (43, 7))
        assert_allclose(errors(vcov(many)), case["CL"]["HC0"], rtol=1e-7, err_msg=name)
        assert_allclose(errors(vcov(few)), case["jackknife"], rtol=1e-6, err_msg=name)


@pytest.mark.parametrize("clusters", [5, 300, 30_000])
def test_large_data_in_any_partitions_match_the_plain_formulas(cohort, partitioned, clusters):
    ids = np.random.default_rng(clusters).integers(0, clusters, len(cohort))
    m = glm("y ~ x * region + a", binomial, cohort, cluster=ids)
    x, mean = model_matrix(m).to_numpy(), fitted(m).to_numpy()
    weights, scores = mean * (1 - mean), np.zeros((clusters, x.shape[1]))
    np.add.at(scores, ids, x * (cohort.y.to_numpy() - mean)[:, None])
    whole, count = x.T * weights @ x, len(set(ids))
    if clusters < 40:
        shifts = np.array(
            [np.linalg.solve(x.T * (weights * (ids != k)) @ x, scores[k]) for k in range(count)]
        )
    else:
        shifts = np.linalg.solve(whole, scores.T).T * np.sqrt(count / (count - 1))
    for model in (m, partitioned(m)):
        assert_allclose(vcov(model), shifts.T @ shifts, rtol=1e-6, atol=1e-12)
    assert_allclose(vcovHC(partitioned(m)), vcovHC(m), rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize(
    "options",
    [
        {"vcov": "HC1"},
        {"vcov": "HC2"},
        {"vcov": "HC3"},
        {"cluster": "age"},
        {"cluster": "lwt", "vcov": "HC1"},
        {"cluster": "age", "vcov": "HC2"},
        {"cluster": "age", "vcov": "HC3"},
    ],
)
def test_freq_equals_the_expanded_rows(options):
    births = load_data("birthwt")
    expanded = births.loc[births.index.repeat(births.ftv)]
    fits = [
        glm("low ~ smoke + lwt", poisson, table, weights="age / 20", freq=freq, **options)
        for table, freq in ((births, "ftv"), (expanded, None))
    ]
    assert_allclose(*map(confint, fits), rtol=1e-7)


@pytest.mark.parametrize("kind", ["HC2", "HC3"])
def test_clusters_of_one_row_give_the_correction_for_rows(kind):
    m = glm("low ~ smoke + lwt", binomial, load_data("birthwt"), cluster=np.arange(189), vcov=kind)
    assert_allclose(vcov(m), vcovHC(m, kind), rtol=1e-6)
    assert kind in repr(summary(m))


@pytest.mark.parametrize("kind", [None, "HC1", "HC3"])
def test_a_cluster_without_trials_is_not_counted(kind):
    table = load_data("esoph").assign(ward=np.arange(88) % 40)
    table.loc[table.ward == 7, ["ncases", "ncontrols"]] = 0
    fits = [
        glm("cbind(ncases, ncontrols) ~ alcgp", binomial, rows, cluster="ward", vcov=kind)
        for rows in (table, table[table.ward != 7])
    ]
    assert_allclose(*map(confint, fits), rtol=1e-7)


def test_clusters_with_ill_conditioned_and_aliased_columns():
    births = load_data("birthwt").eval("year = age + 1980").assign(same=3.0)
    with pytest.warns(RglmWarning, match="aliased"):
        raw = glm("low ~ smoke + year + I(year^2) + I(year^3) + same", binomial, births, cluster="lwt")
    plain = glm("low ~ smoke + poly(year, 3)", binomial, births, cluster="lwt")
    assert_allclose(confint(raw, "smoke"), confint(plain, "smoke"), rtol=1e-6)


def test_defaults():
    births = load_data("birthwt")

    def robust(formula, family=binomial, **options):
        return glm(formula, family, births, **options).estimates.robust

    assert robust("low ~ smoke") is robust("low ~ smoke", weights="age") is None
    assert robust("bwt ~ smoke", "gaussian", weights="age / 7") is None
    assert robust("low ~ smoke", weights="age / 7", vcov="model") is None
    assert "HC0" in robust("low ~ smoke", weights="age / 7")
    assert "jackknife" in robust("low ~ smoke", cluster=np.arange(189) % 39)
    assert "cluster-robust" in robust("low ~ smoke", cluster=np.arange(189) % 40)
    assert "cluster-robust" in robust("low ~ smoke", cluster="age", vcov="HC0")


def test_a_robust_model_uses_its_covariance_everywhere():
    m = glm("low ~ smoke + lwt", binomial, load_data("birthwt"), cluster="age")
    upper = coef(m) + special.stdtrit(23, 0.975) * errors(vcov(m))
    assert m.likelihood is None
    assert_allclose(confint(m).iloc[:, 1], upper)
    assert_allclose(confint_default(m), confint(m))
    assert "jackknife" in repr(summary(m))
    assert "Wald" in repr(anova(m))
    assert_allclose(vcov(pickle.loads(pickle.dumps(m))), vcov(m))
    assert_allclose(vcov(update(m, vcov="HC0")), vcovCL(m))
    assert_allclose(vcovCL(m, "~age"), vcovCL(m))


def test_a_refit_stays_robust():
    births, crude = load_data("birthwt"), parse_formula("low ~ smoke")
    m = glm("low ~ smoke + ui", poisson, births).with_robust_errors()
    assert_allclose(vcov(m.refit(crude)), vcov(glm(crude, poisson, births, vcov="HC0")))
    weighted = glm("low ~ smoke + ui", binomial, births, weights="1 + ui / 2")
    assert "HC0" in weighted.refit(crude, where=("ui", "0")).estimates.robust


def test_missing_clusters_are_dropped_and_counted():
    births = load_data("birthwt")
    births["ward"] = births.age.where(births.index >= 5)
    m = glm("low ~ smoke", binomial, births, cluster="ward")
    assert "5 observations deleted" in repr(summary(m))
    assert_allclose(vcov(m), vcov(glm("low ~ smoke", binomial, births[5:], cluster="ward")))
    with pytest.raises(RglmError, match="ward is missing in 5"):
        vcovCL(glm("low ~ smoke", binomial, births), "ward")


@pytest.mark.parametrize(
    "options",
    [{"vcov": "HC3"}, {"cluster": "age"}, *({"cluster": "lwt", "vcov": kind} for kind in ("HC0", "HC3"))],
)
def test_separated_rows_leave_the_other_errors_as_without_them(options):
    births = load_data("birthwt")
    births["rare"] = (
        births.duplicated("age") & births.duplicated("lwt") & (births.low == 0) & (births.ftv == 2)
    )
    with pytest.warns(RglmWarning, match="rare"):
        m = glm("low ~ smoke + rare", binomial, births, **options)
    assert_allclose(
        errors(vcov(m)), errors(vcov(glm("low ~ smoke", binomial, births[~births.rare], **options)))
    )


def test_what_one_cluster_determines_has_no_jackknife_error():
    births = load_data("birthwt").assign(ward=np.arange(189) % 6)
    with pytest.warns(RglmWarning, match=r"no standard error for I\(ward == 2\)TRUE:"):
        m = glm("low ~ smoke + I(ward == 2)", binomial, births, cluster="ward")
    assert confint(m).isna().all(axis=1).tolist() == [False, False, True]
    assert anova(m)["Pr(>F)"].isna().tolist()[-2:] == [False, True]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("low ~ smoke", {"vcov": "HC4"}, "HC3"),
        ("low ~ smoke", {"cluster": "ui", "subset": "ui == 0"}, "one cluster"),
        ("low ~ I(race == 2)", {"cluster": "race", "vcov": "HC2"}, r"alone determines I\(race == 2\)TRUE,"),
        ("low ~ smoke", {"cluster": "age + race"}, "interaction"),
        ("low ~ smoke", {"cluster": "age", "method": "firth"}, "firth"),
        (
            "cbind(ftv + 1, age) ~ I(age == 45)",
            {"vcov": "HC0"},
            r"leverage 1.*determine I\(age == 45\)TRUE\.",
        ),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(RglmError, match=message):
        glm(formula, binomial, load_data("birthwt"), **options)
