"""polr, multinom and brant. tests/r/categories.R recorded R's numbers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special

import rglm
from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    brant,
    coef,
    confint,
    glm,
    multinom,
    odds_ratios,
    polr,
    predict,
    standardize,
    tidy,
    vcov,
)
from rglm.engine.matrix import layout
from rglm.engine.optimise import pilot
from rglm.fit.means import Predictors
from rglm.variance.estimates import Estimates
from rglm.variance.robust import hc2

FORMULA = "grade ~ x + smoke + g"


@pytest.fixture
def graded(study):
    return study.assign(grade=study["count"].clip(upper=3))


@pytest.fixture(params=[polr, multinom])
def fit(request):
    return request.param


def test_polr_matches_ordinal(graded, recorded):
    m, expected = polr(f"{FORMULA} + offset(age / 100)", graded), recorded("categories")["polr"]
    assert list(m.zeta.index) == ["0|1", "1|2", "2|3"]
    assert_allclose([*coef(m), *m.zeta], expected["estimates"], rtol=1e-7)
    assert_allclose(vcov(m), expected["vcov"], rtol=1e-6)
    assert rglm.logLik(m) == pytest.approx(expected["logLik"])
    assert_allclose(confint(m, "smoke").iloc[0], expected["smoke"], rtol=1e-6)
    assert_allclose(rglm.drop1(m, test="LRT").LRT[1:], expected["drop1"], rtol=1e-6)
    # MASS differentiates numerically.
    assert_allclose(rglm.vcovCL(polr("grade ~ x + smoke", graded), "ward"), expected["clustered"], atol=1e-6)


def test_multinom_matches_nnet(graded, recorded):
    m, expected = multinom(FORMULA, graded), recorded("categories")["multinom"]
    assert coef(m).index[5] == "2:(Intercept)"
    assert_allclose(coef(m), expected["estimates"], atol=1e-6)
    assert_allclose(vcov(m), expected["vcov"], atol=1e-6)
    assert rglm.logLik(m) == pytest.approx(expected["logLik"])
    assert_allclose(predict(m, graded.head(), "probs"), expected["probs"], atol=1e-6)


def test_a_survey_matches_svyolr(graded, recorded):
    design = rglm.svydesign("~psu", strata="~stratum", weights="~w", nest=True, data=graded)
    found, expected = tidy(polr("grade ~ x + smoke", design=design)), recorded("categories")["survey"]
    assert_allclose(found.estimate, expected["estimates"], atol=1e-6)
    assert_allclose(found.std_error, expected["errors"], rtol=1e-5)
    with pytest.raises(RglmError, match="Leave out data="):
        polr("grade ~ x", graded, design=design)


@pytest.mark.parametrize(
    "errors", [{}, {"vcov": "robust"}, {"vcov": "HC3"}, {"cluster": "ward"}, {"weights": "w"}]
)
def test_two_categories_are_logistic_regression(fit, study, errors):
    m, logistic = fit("y ~ x + g", study, **errors), glm("y ~ x + g", binomial, study, **errors)
    assert_allclose(confint(m, ["x", "g"]), confint(logistic, ["x", "g"]), rtol=1e-6)
    assert_allclose(standardize(m, "g").loc["1"], standardize(logistic, "g"), rtol=1e-6)
    new = study.head(3)
    found = predict(m, new, "probs", se_fit=True).xs("1", axis=1, level=1)
    assert_allclose(found, predict(logistic, new, "response", se_fit=True), rtol=1e-6)


def test_rows_are_clusters_of_one(fit, graded):
    by_row, by_cluster = fit(FORMULA, graded, vcov="robust"), fit(FORMULA, graded, cluster=np.arange(360))
    assert_allclose(confint(by_row), confint(by_cluster), rtol=1e-6)


def test_clustered_errors_are_hc2_of_each_clusters_own_information(fit, graded):
    """A cluster's score and information are those of the likelihood of its rows."""
    m = fit("grade ~ x + smoke", graded, cluster="stratum")
    maximum, parameters = m.solution.maximum, m.estimates.parameters
    root, shifts = np.linalg.cholesky(maximum.covariance), []
    for _, rows in graded.groupby("stratum"):
        frame, own = m.design.frame(rows), (rows.grade.to_numpy(), np.arange(len(rows)))

        def log_likelihood(theta, frame=frame, own=own):
            estimates = Estimates(parameters, theta, m.estimates.variance)
            moved = Predictors(m.rows.encoder.matrix(frame), frame, estimates)
            return np.log(m.means.of_categories(moved, 4)[own]).sum()

        steps = 1e-4 * np.eye(len(root))

        def slope(theta, function=log_likelihood, steps=steps):
            return np.array([function(theta + step) - function(theta - step) for step in steps]) / 2e-4

        information = (
            -np.array([slope(maximum.theta + step) - slope(maximum.theta - step) for step in steps]) / 2e-4
        )
        spare = np.eye(len(root)) - root.T @ information @ root
        shifts.append(root @ linalg.fractional_matrix_power(spare, -0.5).real @ root.T @ slope(maximum.theta))
    assert_allclose(vcov(m), parameters.covariance(np.array(shifts).T @ shifts), rtol=1e-3, atol=1e-6)


def test_the_series_for_light_clusters_agrees_with_the_exact_correction(fit, graded, monkeypatch):
    exact = confint(fit(FORMULA, graded, cluster="set"))
    monkeypatch.setattr(hc2, "_KEPT_NUMBERS", 1)
    assert_allclose(confint(fit(FORMULA, graded, cluster="set")), exact, atol=0.01)


@pytest.mark.parametrize("errors", [{}, {"vcov": "robust"}, {"cluster": "ward"}])
def test_freq_is_the_expanded_rows(fit, graded, errors):
    expanded = fit(FORMULA, graded.loc[graded.index.repeat(graded.trials)], **errors)
    counted = fit(FORMULA, graded, freq="trials", **errors)
    assert_allclose(confint(counted), confint(expanded), rtol=1e-5)
    pd.testing.assert_frame_equal(
        odds_ratios(counted).to_frame(), odds_ratios(expanded).to_frame(), rtol=1e-5
    )


def test_whole_weights_must_be_explained(fit, graded):
    with pytest.raises(RglmError, match="freq="):
        fit(FORMULA, graded, weights="trials")


def test_folded_factors_and_a_pilot_change_nothing(fit, graded, monkeypatch):
    formula = "grade ~ x * factor(stratum) + g + age"
    plain = fit(formula, graded)
    for module, name, value in [(layout, "_SMALL_PROBLEM", 0), (pilot, "_FROM_ROWS", 0), (pilot, "_STEP", 2)]:
        monkeypatch.setattr(module, name, value)
    folded = fit(formula, graded.loc[graded.index.repeat(9)])
    assert folded.rows.encoder.layout.parts
    assert_allclose(coef(folded), coef(plain), atol=1e-7)
    assert_allclose(9 * vcov(folded), vcov(plain), atol=1e-7)


def test_patterns_change_nothing(fit, graded):
    plain, collapsed = (fit("grade ~ g + factor(smoke)", graded.loc[graded.index.repeat(k)]) for k in (1, 9))
    assert collapsed.solution.maximum.objective.rows.source.size <= 24
    assert_allclose(coef(collapsed), coef(plain), atol=1e-7)
    assert_allclose(9 * vcov(collapsed), vcov(plain), atol=1e-7)
    assert collapsed.deviance == pytest.approx(9 * plain.deviance)


@pytest.mark.parametrize("errors", [{}, {"cluster": "ward"}])
def test_dask_gives_the_same(fit, graded, errors):
    table = pytest.importorskip("dask.dataframe").from_pandas(
        graded.sort_values("grade", ignore_index=True), 3
    )
    found, expected = fit("grade ~ x + g", table, **errors), fit("grade ~ x + g", table.compute(), **errors)
    pd.testing.assert_frame_equal(
        *(odds_ratios(m, include="x").to_frame() for m in (found, expected)), rtol=1e-5
    )
    assert_allclose(predict(found, type="probs").compute(), predict(expected, type="probs"), rtol=1e-6)
    assert predict(found).compute().equals(predict(expected))


def test_probabilities_add_up_and_standardise_to_their_means(fit, graded):
    m = fit(FORMULA, graded)
    risks = predict(m, graded.assign(smoke=1), "probs")
    assert_allclose(risks.sum(axis=1), 1)
    assert_allclose(standardize(m, "smoke").estimate.xs(1, level="smoke"), risks.mean())
    assert list(predict(m, graded.assign(smoke=1))) == list(risks.idxmax(axis=1))
    assert predict(m, graded.assign(x=np.nan)).isna().all()
    differences = rglm.risk_differences(m, include="smoke").to_frame().query("~reference")
    assert list(differences.outcome) == ["0", "1", "2", "3"]
    assert differences.estimate.sum() == pytest.approx(0, abs=1e-12)


def test_a_table_counts_each_category_and_names_the_reference(graded):
    table = odds_ratios(multinom(FORMULA, graded), include="g", levels={"grade": {0: "None"}})
    frame = table.to_frame().query("outcome == '2'")
    assert_allclose(frame[["n_0", "n_1", "n_2", "n_3"]], pd.crosstab(graded.g, graded.grade))
    assert list(frame.events) == list(frame.n_2)
    assert table.to_frame().p_term.nunique() == 1
    assert "3 vs None" in str(table)
    assert "in the order 0 < 1 < 2 < 3" in str(odds_ratios(polr(FORMULA, graded)))


def test_a_subgroup_that_lacks_a_category_loses_only_that_column(graded):
    graded.loc[(graded.band == 1) & (graded.grade == 2), "grade"] = 3
    frame = odds_ratios(multinom("grade ~ x", graded), by="band").to_frame().query("stratum == '1'")
    assert_allclose(
        frame.estimate.dropna(), np.exp(coef(multinom("grade ~ x", graded, subset="band == 1")))[1::2]
    )
    assert list(frame.outcome[frame.estimate.isna()]) == ["2"]
    assert (frame.n_2 == 0).all()


def test_a_subgroup_with_few_people_for_its_parameters_gets_wider_intervals(fit, graded):
    graded["rare"] = graded.index < 40
    tables = [
        odds_ratios(fit(FORMULA, graded, vcov=vcov), by="rare", include="x") for vcov in (None, "model")
    ]
    corrected, as_in_r = (table.to_frame().set_index("stratum").conf_high for table in tables)
    assert np.all(corrected["Yes"] > as_in_r["Yes"])
    assert_allclose(corrected["No"], as_in_r["No"])
    assert ["small-sample" in str(table) for table in tables] == [True, False]


def test_a_level_with_only_the_top_category_is_separated(fit, graded):
    graded.loc[graded.g == "c", "grade"] = 3
    with pytest.warns(RglmWarning, match="Separation: g predicts"):
        m = fit("grade ~ x + g", graded)
    rest, name = fit("grade ~ x + g", graded[graded.g != "c"]), coef(m).index[-1]
    assert coef(m)[name] == np.inf
    assert_allclose(confint(m, "x"), confint(rest, "x"), rtol=1e-6)
    low, high = confint(m, name).iloc[0]
    assert 0 < low < high == np.inf
    assert_allclose(predict(m, graded[graded.g == "c"].head(1), "probs"), [[0, 0, 0, 1]])


def test_complete_separation_leaves_a_one_sided_interval(fit):
    data = pd.DataFrame({"x": np.arange(12.0), "grade": np.repeat([1, 2, 3], 4)})
    with pytest.warns(RglmWarning, match="Separation"):
        m = fit("grade ~ x", data)
    assert (coef(m).iloc[-1], m.deviance) == (np.inf, 0)
    assert 0 < confint(m, "x").iloc[-1, 0] < np.inf


def test_one_threshold_can_be_separated_alone():
    data = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1, 1], "grade": [1, 1, 2, 2, 3, 3, 2]})
    with pytest.warns(RglmWarning, match="Separation"):
        m = polr("grade ~ x", data)
    assert_allclose([*coef(m), *m.zeta], [np.inf, np.log(2), np.inf])


def test_the_order_comes_from_numbers_a_categorical_or_the_formula(graded):
    expected = coef(polr("grade ~ x", graded))
    words = graded.grade.map({0: "none", 1: "mild", 2: "bad", 3: "worst"})
    data = graded.assign(text=words, listed=pd.Categorical(words, ["none", "unused", "mild", "bad", "worst"]))
    data["numbered"] = "Grade " + graded.grade.astype(str)
    for outcome in (
        "listed",
        "factor(listed)",
        "factor(grade)",
        "ordered(grade)",
        "ordered(listed)",
        "ordered(numbered)",
        'factor(text, levels = c("none", "mild", "bad", "worst"))',
    ):
        assert_allclose(coef(polr(f"{outcome} ~ x", data)), expected)
    for outcome, table in [
        ("text", data),
        ("factor(text)", data),
        ("ordered(text)", data),
        ("factor(text, ordered = TRUE)", data),
        ("text", data.astype({"text": "category"})),
        ('relevel(factor(text), ref = "none")', data),
    ]:
        with pytest.raises(RglmError, match=r"no order.*multinom"):
            polr(f"{outcome} ~ x", table)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("I(0 * grade) ~ x", "only one value"),
        ("x ~ smoke", "more than 100 values"),
        ("cbind(y, 1 - y) ~ x", "freq="),
        ("grade ~ x + strata(set)", "clogit"),
    ],
)
def test_what_is_no_set_of_categories_is_refused(fit, graded, formula, message):
    with pytest.raises(RglmError, match=message):
        fit(formula, graded)


@pytest.mark.parametrize("outcome", ["grade", "factor(grade)"])
def test_a_binomial_glm_of_several_categories_points_here(graded, outcome):
    with pytest.raises(RglmError, match=r"polr\(\).*multinom\(\)"):
        glm(f"{outcome} ~ x", binomial, graded)


def test_brant_compares_logistic_fits_at_each_cut(graded):
    x = np.column_stack([np.ones(360), graded.x])
    fits = [glm(f"grade > {cut} ~ x", binomial, graded) for cut in range(3)]
    risks, slopes = [rglm.fitted(m).to_numpy() for m in fits], [coef(m)["x"] for m in fits]

    def covariance(a, b):
        meat = x.T * (risks[max(a, b)] - risks[a] * risks[b]) @ x
        return (vcov(fits[a]).to_numpy() @ meat @ vcov(fits[b]).to_numpy())[1, 1]

    steps = np.diff(np.eye(3), axis=0)
    spread = steps @ np.array([[covariance(a, b) for b in range(3)] for a in range(3)]) @ steps.T
    found = brant(polr("grade ~ x", graded))
    assert_allclose(
        found.loc["x", ["X2", "df"]], [steps @ slopes @ np.linalg.solve(spread, steps @ slopes), 2]
    )
    assert f"{np.exp(slopes[1]):.3g}" in str(found)


def test_brant_uses_the_models_errors(graded, imputed):
    clustered = brant(polr(FORMULA, graded, cluster="ward"))
    assert "cluster-robust" in str(clustered)
    assert list(clustered.df) == [8, 2, 2, 4]
    pooled = rglm.pool([polr("pmin(count, 3) ~ x", table) for table in imputed]).brant()
    assert "imputations" in str(pooled)
    assert pooled.probability.between(0, 1).all()
    with pytest.raises(RglmError, match="from polr"):
        brant(multinom(FORMULA, graded))


def test_brant_holds_its_level_where_the_separate_fits_cross():
    """Brant's own covariance rejects in over half of these studies."""
    rng, found = np.random.default_rng(1), []
    for _ in range(40):
        x, z = np.arange(150) < 14, rng.normal(size=150)
        y = np.searchsorted(np.arange(6) / 2 - 1, 0.6 * x + 0.5 * z + rng.logistic(size=150))
        found.append(brant(polr("y ~ x + z", {"y": y, "x": x, "z": z})).probability)
    assert not np.isnan(found).any()
    assert np.mean(np.less(found, 0.05)) < 0.075 < np.mean(np.less(found, 0.3))


@pytest.mark.parametrize(("label", "message"), [(".", "marks a missing value"), ("MILD", "letter case")])
def test_unsound_text_is_no_category(fit, graded, label, message):
    data = graded.assign(text=graded.grade.map({0: "none", 1: "mild", 2: "bad", 3: label}))
    with pytest.raises(RglmError, match=message):
        fit("text ~ x", data)
    assert len(coef(fit(f'factor(text, levels = c("none", "mild", "bad", "{label}")) ~ x', data)))


@pytest.fixture(scope="module")
def spaced():
    """One odds ratio in three subgroups whose thresholds are spaced differently. Two lack a category."""
    rng = np.random.default_rng(4)
    g, x = rng.integers(0, 3, 3000), rng.integers(0, 2, 3000)
    cuts = np.array([[-1, 2, 3], [0, 0, 0.6], [-np.inf, -2, 2]])[g]
    return pd.DataFrame({"g": g, "x": x, "y": ((x + rng.logistic(size=3000))[:, None] > cuts).sum(axis=1)})


def test_subgroups_have_their_own_thresholds_in_the_test_for_interaction(spaced):
    def tested(model):
        return odds_ratios(model, by="g").to_frame().p_interaction.dropna().iloc[0]

    parts = [part for _, part in spaced.groupby("g")]
    common = optimize.minimize_scalar(
        lambda b: sum(rglm.deviance(polr("y ~ 1", part, offset=b * part.x)) for part in parts), (0.8, 1.2)
    )
    rise = common.fun - sum(rglm.deviance(polr("y ~ x", part)) for part in parts)
    assert tested(polr("y ~ x", spaced)) == pytest.approx(special.chdtrc(2, rise), rel=1e-5)

    fits = [polr("y ~ x", part, vcov="HC0") for part in parts]
    slopes, weights = np.array([[coef(m)["x"], 1 / vcov(m).loc["x", "x"]] for m in fits]).T
    cochran = weights @ (slopes - np.average(slopes, weights=weights)) ** 2
    assert tested(polr("y ~ x", spaced, vcov="HC0")) == pytest.approx(special.chdtrc(2, cochran), rel=1e-5)


def test_a_model_of_all_subgroups_has_the_probabilities_of_each(spaced):
    m = polr("y ~ x * factor(g)", spaced)
    crossed = m.refit(m.design.formula.formula, kind=m.kind.in_each_level("factor(g)"))
    own = pd.concat([predict(polr("y ~ x", part), type="probs") for _, part in spaced.groupby("g")])
    assert_allclose(predict(crossed, type="probs"), own.fillna(0).sort_index(), atol=1e-7)


def test_a_subgroup_that_lacks_a_category_in_one_imputation_is_lost_alone(fit, graded):
    lacking = graded.assign(grade=graded.grade.mask((graded.grade == 1) & (graded.smoke == 1), 2))
    pooled = rglm.pool([fit("grade ~ x", table) for table in (graded, lacking)])
    with pytest.warns(RglmWarning, match="Only some imputations have anyone with grade = 1"):
        found = odds_ratios(pooled, by="smoke").to_frame()
    assert found.estimate.isna().equals(found.stratum == "1")


@pytest.mark.parametrize("model", [polr, multinom])
def test_dates_are_not_categories(model):
    data = pd.DataFrame({"x": np.arange(30) % 4, "seen": pd.to_datetime(np.arange(30) % 3, unit="D")})
    with pytest.raises(RglmError, match="seen holds dates"):
        model("seen ~ x", data)
