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
        clustered = fit_case(case, cluster=place % 7, vcov="robust")
        assert_allclose(errors(vcov(clustered)), case["robust"], rtol=1e-6, err_msg=name)


@pytest.mark.parametrize("clusters", [5, 300, 30_000])
def test_large_data_in_any_partitions_match_the_plain_formulas(cohort, partitioned, clusters):
    ids = np.random.default_rng(clusters).integers(0, clusters, len(cohort))
    m = glm("y ~ x * region + a", binomial, cohort, cluster=ids, vcov="HC0")
    x, mean = model_matrix(m).to_numpy(), fitted(m).to_numpy()
    weights, scores = mean * (1 - mean), np.zeros((clusters, x.shape[1]))
    np.add.at(scores, ids, x * (cohort.y.to_numpy() - mean)[:, None])
    whole, count = x.T * weights @ x, len(set(ids))
    shifts = np.linalg.solve(whole, scores.T).T * np.sqrt(count / (count - 1))
    for model in (m, partitioned(m)):
        assert_allclose(vcov(model), shifts.T @ shifts, rtol=1e-6, atol=1e-12)
    assert_allclose(vcovHC(partitioned(m)), vcovHC(m), rtol=1e-9, atol=1e-14)
    # The default's shortcuts for clusters of slight leverage may move a limit by 0.1% of its interval.
    root = np.linalg.inv(np.linalg.cholesky(whole)).T
    whitened, informations = x @ root * np.sqrt(weights)[:, None], np.zeros((clusters, *whole.shape))
    np.add.at(informations, ids, whitened[:, :, None] * whitened[:, None])
    shares, axes = np.linalg.eigh(informations)
    shifts = np.einsum("gij,gj->gi", axes / np.sqrt(1 - shares)[:, None] @ axes.mT, scores @ root) @ root.T
    default = update(m, vcov=None)
    assert_allclose(errors(vcov(default)), np.linalg.norm(shifts, axis=0), rtol=1e-3)
    if clusters <= 300:  # What is sent for each of more clusters would pass for captured rows.
        assert_allclose(confint(partitioned(default)), confint(default), rtol=1e-7)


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


def test_a_robust_model_uses_its_covariance_everywhere():
    m = glm("low ~ smoke + lwt", binomial, load_data("birthwt"), cluster="age")
    assert m.likelihood is None
    assert (confint(m).iloc[:, 1] > coef(m) + special.stdtrit(23, 0.975) * errors(vcov(m))).all()
    assert_allclose(confint_default(m), confint(m))
    assert "HC2" in repr(summary(m))
    assert "Wald" in repr(anova(m))
    assert_allclose(vcov(pickle.loads(pickle.dumps(m))), vcov(m))
    assert_allclose(vcov(update(m, vcov="HC0")), vcovCL(m))
    assert_allclose(vcovCL(m, "~age"), vcovCL(m))


def test_a_refit_stays_robust():
    births, crude = load_data("birthwt"), parse_formula("low ~ smoke")
    m = glm("low ~ smoke + ui", poisson, births)
    assert_allclose(vcov(m.refit(crude)), vcov(glm(crude, poisson, births, vcov="HC2")))
    weighted = glm("low ~ smoke + ui", binomial, births, weights="1 + ui / 2")
    assert "HC2" in repr(summary(weighted.refit(crude, where=("ui", "0"))))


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


def test_what_one_cluster_determines_has_no_error():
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
        ("low ~ smoke", {"cluster": "age + race"}, "interaction"),
        ("low ~ smoke", {"cluster": "age", "method": "firth"}, "firth"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(RglmError, match=message):
        glm(formula, binomial, load_data("birthwt"), **options)
