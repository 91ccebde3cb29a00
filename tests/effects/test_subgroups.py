import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import rglm
from rglm import RglmError, RglmWarning, binomial, clogit, glm, load_data, odds_ratios, pool

BIRTHS = load_data("birthwt")
ADJUSTED = "low ~ smoke + lwt + factor(race)"
AGES = BIRTHS.assign(g=np.select([BIRTHS.bwt > 3700, BIRTHS.age > 22], ["heavy", "older"], "younger"))


@pytest.fixture
def r(recorded):
    return recorded("comparisons")


def compared(table):
    return table.to_frame().query("~reference")


def study(size=900, seed=0):
    generator = np.random.default_rng(seed)
    g, z = generator.integers(0, 3, size), generator.normal(size=size)
    x = generator.binomial(1, expit(z))
    y = generator.binomial(1, expit(-0.5 + 0.5 * x + (g - 1) * z))
    return pd.DataFrame({"g": g, "z": z, "x": x, "y": y, "site": np.arange(size) % 45, "w": 1.5 + x})


def test_the_test_of_interaction_frees_every_other_term(r):
    rows = compared(odds_ratios(glm(ADJUSTED, binomial, BIRTHS), include="smoke", by="ui", crude=True))
    assert_allclose(rows.p_interaction, [r["p_crude"]] * 2 + [r["p_equal"]] * 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("table", "fit"),
    [
        (odds_ratios, lambda data: glm("y ~ x + z", binomial, data)),
        (odds_ratios, lambda data: glm("y ~ x + z", binomial, data, method="firth")),
        (odds_ratios, lambda data: glm("y ~ x + z", binomial, data, vcov="HC0")),
        (rglm.risk_ratios, lambda data: glm("y ~ x + z", rglm.poisson, data, vcov="HC0")),
    ],
)
def test_walds_test_is_that_of_the_ratios_shown(table, fit):
    rows = compared(table(fit(study()), include="x", by="g", ci="wald"))
    logs = np.log(rows.estimate)
    weights = (stats.norm.ppf(0.975) / np.log(rows.conf_high / rows.estimate)) ** 2
    spread = (weights * (logs - np.average(logs, weights=weights)) ** 2).sum()
    assert_allclose(rows.p_interaction, stats.chi2.sf(spread, 2), rtol=1e-5)


@pytest.mark.parametrize(
    ("table", "scale"), [(rglm.risk_ratios, np.log), (rglm.risk_differences, np.asarray)]
)
def test_standardised_subgroups_are_compared_on_the_scale_shown(table, scale):
    rows = compared(table(glm("y ~ x + z", binomial, study()), include="x", by="g == 0"))
    variance = 0
    for _, part in study().groupby(study().g == 0):
        m = glm("y ~ x + z", binomial, part)
        matrices = np.array([part.assign(one=1, x=x)[["one", "x", "z"]] for x in (0, 1)])
        risks = expit(matrices @ rglm.coef(m).to_numpy())
        signs = np.array([-1, 1]) / (risks.mean(axis=1) if scale is np.log else 1)
        gradient = signs @ (matrices * (risks * (1 - risks))[..., None]).mean(axis=1)
        variance += gradient @ rglm.vcov(m) @ gradient + np.var(signs @ risks) / len(part)
    gap = np.ptp(np.asarray(scale(rows.estimate)))
    assert_allclose(rows.p_interaction, 2 * stats.norm.sf(gap / np.sqrt(variance)), rtol=1e-6)


@pytest.mark.parametrize(
    ("table", "fit"),
    [
        (
            rglm.mean_differences,
            lambda formula, data, **options: glm(formula, rglm.gaussian, data, **options),
        ),
        (rglm.rate_ratios, lambda formula, data, **options: glm(formula, rglm.quasipoisson, data, **options)),
        (rglm.rate_ratios, rglm.glm_nb),
        (
            rglm.mean_differences,
            lambda formula, data, **options: pool([glm(formula, rglm.gaussian, data, **options)] * 2),
        ),
    ],
    ids=["gaussian", "quasi", "negative binomial", "pooled"],
)
def test_subgroups_are_not_taken_to_share_a_dispersion(table, fit):
    data = study().assign(small=lambda data: data.index < 90)
    theta = np.where(data.small, 0.5, 4)
    data["y"] = np.random.default_rng(1).negative_binomial(theta, theta / (theta + 5))
    default, robust, shared = (
        table(fit("y ~ x", data, vcov=vcov), by="small") for vcov in (None, "robust", "model")
    )
    assert_allclose(compared(default).p_interaction, compared(robust).p_interaction)
    assert compared(shared).p_interaction.max() < compared(default).p_interaction.min()
    assert ("Robust Wald test" in str(default), "Robust Wald test" in str(shared)) == (True, False)


def test_a_subgroup_that_is_one_cluster_is_left_out():
    data = study().assign(g=lambda data: np.where(data.site == 0, 2, data.site % 2))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RglmWarning)
        found, others = (
            odds_ratios(glm("y ~ x", binomial, rows, cluster="site"), by="g")
            for rows in (data, data.query("g < 2"))
        )
    assert_allclose(compared(found).p_interaction[:2], compared(others).p_interaction, rtol=1e-6)
    assert "(g: 2)" in str(found)


def test_a_subgroup_without_events_is_left_out_and_named(r):
    with pytest.warns(RglmWarning, match="cannot be fitted in the subgroup g: heavy"):
        table = odds_ratios(glm(ADJUSTED, binomial, AGES), include="smoke", by="g")
    assert_allclose(compared(table).p_interaction, r["p_without_heavy"], rtol=1e-6)
    assert compared(table).n.tolist() == AGES.groupby("g").smoke.sum().tolist()
    assert all(part in str(table) for part in ["which has no events", "(g: heavy)"])


@pytest.mark.filterwarnings("ignore::rglm.RglmWarning")
@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data.assign(y=data.y.mask(data.g == 2, 0)),
        lambda data: data.assign(x=data.x.mask(data.g == 2, 1)),
        lambda data: data.assign(y=data.y.mask(data.g == 2, 1 * (data.z > 0))),
    ],
    ids=["no events", "all exposed", "a covariate separates"],
)
@pytest.mark.parametrize(
    ("table", "fit"),
    [
        (odds_ratios, lambda data: glm("y ~ x + z", binomial, data)),
        (odds_ratios, lambda data: glm("y ~ x + z", binomial, data, vcov="HC0")),
        (rglm.risk_differences, lambda data: glm("y ~ x + z", binomial, data)),
        (odds_ratios, lambda data: rglm.geeglm("y ~ x + z", binomial, data, id="site")),
        (odds_ratios, lambda data: clogit("y ~ x + z + strata(site)", data)),
        (odds_ratios, lambda data: pool([glm("y ~ x + z", binomial, data)] * 2)),
    ],
    ids=["likelihood", "robust", "standardised", "gee", "matched", "pooled"],
)
def test_a_subgroup_without_an_estimate_adds_nothing_to_the_test(table, fit, spoil):
    found = table(fit(spoil(study())), include="x", by="g")
    others = table(fit(study().query("g < 2")), include="x", by="g")
    assert_allclose(compared(found).p_interaction[:2], compared(others).p_interaction, rtol=1e-2)
    assert "(g: 2)" in str(found)


def test_an_infinite_ratio_counts_by_likelihood_and_is_left_out_by_wald():
    data = study()
    model = glm("y ~ x + z", binomial, data.assign(y=data.y.mask((data.g == 2) & (data.x == 1), 1)))
    with pytest.warns(RglmWarning, match="In the subgroup g: 2: Separation"):
        profile, wald = (odds_ratios(model, include="x", by="g", ci=ci) for ci in ("profile", "wald"))
    assert compared(profile).p_interaction.max() < 1e-6 < compared(wald).p_interaction.min()
    assert ("(g: 2)" in str(profile), "(g: 2)" in str(wald)) == (False, True)


def test_a_subgroup_with_few_events_for_its_slopes_is_shown_but_not_tested_by_likelihood():
    data = study()
    data = data[(data.g < 2) | (data.groupby(["g", "x", "y"]).cumcount() < np.where(data.y, 1, 9))]
    found, others = (
        odds_ratios(glm("y ~ x + z", binomial, rows), include="x", by="g")
        for rows in (data, data.query("g < 2"))
    )
    assert compared(found).conf_high.lt(np.inf).all()
    assert_allclose(compared(found).p_interaction[:2], compared(others).p_interaction, rtol=1e-6)
    assert "(g: 2)" in str(found)


def test_a_subgroup_may_lack_a_level_of_a_covariate(r):
    model = glm(ADJUSTED, binomial, BIRTHS.query("not (age > 22 and race == 2)"))
    table = odds_ratios(model, include="smoke", by="age > 22")
    assert_allclose(compared(table).p_interaction, r["p_lacking_a_level"], rtol=1e-6)
    assert "Leaves out" not in str(table)


@pytest.mark.parametrize("first_identifier", [0, 2**60])
def test_subgroups_split_matched_sets_for_the_test_and_the_counts(r, first_identifier):
    infert = load_data("infert").assign(stratum=lambda data: data.stratum + first_identifier)
    rows = compared(odds_ratios(clogit("case ~ spontaneous + strata(stratum)", infert), by="induced > 0"))
    assert_allclose(rows.p_interaction, r["p_split_sets"], rtol=1e-5)
    mixed = infert.groupby(["stratum", infert.induced > 0]).case.transform("nunique") == 2
    assert rows.n.tolist() == mixed.groupby(infert.induced > 0).sum().tolist()


def test_a_subgroup_is_cut_where_its_counts_are():
    gaps = BIRTHS.assign(lwt=BIRTHS.lwt.mask(BIRTHS.age < 20))
    model = glm("low ~ smoke + lwt", binomial, gaps)
    learned, typed = (
        compared(odds_ratios(model, include="smoke", by=f"age > {cut}"))
        for cut in ("median(age)", gaps.age.median())
    )
    assert_allclose(learned[["n", "estimate"]], typed[["n", "estimate"]])


@pytest.mark.parametrize("table", [odds_ratios, rglm.risk_ratios])
def test_a_curve_is_not_shown_beyond_a_subgroup(table):
    found = table(glm("low ~ poly(age, 2)", binomial, BIRTHS), by="age >= 22", at={"age": [25, 18, 30]})
    assert compared(found).estimate.notna().tolist() == [False, False, False, True]
    assert compared(found).p_interaction.isna().all()
    assert "do not reach" in str(found)


def test_a_modifier_is_not_held_beyond_a_subgroup():
    model = glm("low ~ smoke * age", binomial, BIRTHS)
    found = odds_ratios(model, include="smoke", by="age >= 22", at={"age": [18, 30]})
    assert compared(found).estimate.notna().tolist() == [True, False, False, True]


def test_a_subgroup_says_when_its_method_differs():
    generator = np.random.default_rng(1)
    data = pd.DataFrame({"x": np.arange(400) % 2, "g": np.arange(400) // 200})
    data["y"] = np.where(data.g, generator.binomial(6, 0.5, 400), generator.negative_binomial(1, 0.2, 400))
    with pytest.warns(RglmWarning, match="subgroup g: 1.*theta is infinite"):
        table = rglm.rate_ratios(rglm.glm_nb("y ~ x", data), by="g")
    assert [bool(row.cells[3].notes) for row in table.grid.rows] == [False, False, False, True]
    assert "so this is Poisson regression" in str(table)


def test_a_crude_fit_passes_on_its_warnings():
    with pytest.warns(RglmWarning, match="aliased"):
        model = glm("low ~ smoke + twin + one", binomial, BIRTHS.assign(twin=BIRTHS.smoke, one=2.0))
    with pytest.warns(RglmWarning, match="In the crude fit of one"):
        odds_ratios(model, crude=True)


def test_a_saved_pooled_fit_needs_the_table_of_each_imputation():
    parts = [BIRTHS.assign(ui=BIRTHS.ui.mask(BIRTHS.index % 4 == k, k % 2)) for k in range(3)]
    model = pool([glm("low ~ smoke", binomial, part) for part in parts])
    saved = pickle.loads(pickle.dumps(model))
    assert str(odds_ratios(saved, by="ui", data=parts)) == str(odds_ratios(model, by="ui"))
    pd.testing.assert_frame_equal(rglm.add1(saved, "~ . + ui", data=parts), rglm.add1(model, "~ . + ui"))
    for data in (parts[0], parts[:2]):
        with pytest.raises(RglmError, match="3 imputations"):
            odds_ratios(saved, by="ui", data=data)
        with pytest.raises(RglmError, match="3 imputations"):
            rglm.add1(saved, "~ . + ui", data=data)


def test_imputations_in_one_long_table_take_that_table():
    parts = [BIRTHS.assign(ui=BIRTHS.ui.mask(BIRTHS.index % 4 == k, k % 2), imp=k) for k in range(3)]
    long = pd.concat(parts, ignore_index=True)
    model = pool([glm("low ~ smoke", binomial, long, subset=f"imp == {k}") for k in range(3)])
    saved = pickle.loads(pickle.dumps(model))
    assert str(odds_ratios(saved, by="ui", data=long)) == str(odds_ratios(model, by="ui"))
