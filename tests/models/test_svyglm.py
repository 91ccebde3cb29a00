import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import RglmError, RglmWarning, anova, binomial, coef, confint, svydesign, svyglm, update, vcov

FULL = {"ids": "~psu", "strata": "~stratum", "weights": "~w", "nest": True}


@pytest.mark.parametrize("number", range(14))
def test_matches_survey(recorded, study, number):
    case = recorded("designs")["svyglm"][number]
    family = getattr(rglm, case["family"])(link=case["link"])
    m = svyglm(case["formula"], svydesign(data=study, **case["design"]), family=family, subset=case["subset"])
    assert m.df_residual == case["df"]
    assert_allclose(coef(m), list(case["coef"].values()), rtol=1e-7)
    assert_allclose(vcov(m), case["vcov"], rtol=1e-6)
    # In this small domain two coefficients rest on so few units that they get fewer degrees of freedom.
    wider = 2 if number == 1 else 0
    assert (np.diff(confint(m)[:wider]) > np.diff(case["confint"])[:wider]).all()
    assert_allclose(confint(m)[wider:], case["confint"][wider:], rtol=1e-6)
    assert not wider or np.ptp(confint(m).iloc[0]) > np.ptp(case["confint"][0])
    assert_allclose(anova(m).loc[case["last"], "Pr(>F)"], case["p_last"], rtol=1e-6)


def test_a_level_of_one_row_has_no_error_and_leaves_the_others(recorded, study):
    case = recorded("designs")["single_row"]["svyglm"]
    with pytest.warns(RglmWarning, match=r"no standard error for I\(w == max\(w\)\)TRUE:"):
        m = svyglm(case["formula"], svydesign(data=study, **FULL))
    assert_allclose(coef(m), list(case["coef"].values()), rtol=1e-7)
    assert_allclose(confint(m), [*case["confint"][:2], [np.nan, np.nan]], rtol=1e-6)


@pytest.mark.parametrize("kind", ["deviance", "pearson"])
def test_residuals_match_survey(recorded, study, kind):
    m = svyglm("y ~ x + smoke", svydesign(data=study, **FULL), family=binomial)
    assert_allclose(m.residuals(kind)[:5], recorded("designs")["residuals"][kind], rtol=1e-7)


def test_a_zero_weight_and_a_subgroup_are_domains(study):
    design = svydesign(data=study, **FULL)
    domain = svyglm("y ~ x", design, family=binomial, subset="g == 'a'")
    zeroed = svyglm(
        "y ~ x", svydesign(data=study.assign(w=study.w * (study.g == "a")), **FULL), family=binomial
    )
    whole = svyglm("y ~ x", design, family=binomial)
    subgroup = whole.refit(whole.design.formula.formula, where=("g", "a"))
    assert_allclose(confint(zeroed), confint(domain))
    assert_allclose(confint(subgroup), confint(domain))


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_the_weights_does_not_matter(study, scale):
    fits = [
        svyglm("y ~ x + g", svydesign(data=data, **FULL), family=binomial)
        for data in (study, study.assign(w=study.w * scale))
    ]
    assert_allclose(*map(confint, fits), rtol=1e-8)


def test_columns_may_be_named_or_given(study):
    labelled = study.assign(psu=study.psu.map("unit {}".format), stratum=study.stratum.astype("category"))
    designs = [
        svydesign(data=study, **FULL),
        svydesign("psu", strata=labelled.stratum[::-1], weights=study.w.to_numpy(), nest=True, data=labelled),
    ]
    assert_allclose(*(vcov(svyglm("level ~ x", design)) for design in designs))


def test_the_design_keeps_its_own_table(study):
    design = svydesign(data=study, **FULL)
    before = coef(svyglm("level ~ x", design))
    study.loc[:, "x"] = study.x.to_numpy()[::-1]
    study.loc[:, "w"] = 1.0
    assert_allclose(coef(svyglm("level ~ x", design)), before)


def test_a_saved_fit_leaves_the_table_behind(study):
    design = svydesign(data=study.assign(name="Confidential"), **FULL)
    saved = pickle.dumps(svyglm("level ~ x + age", design))
    assert b"Confidential" not in saved
    with pytest.raises(RglmError, match="design="):
        update(pickle.loads(saved), ". ~ . + g")
    assert len(coef(update(pickle.loads(saved), ". ~ . + g", design=design))) == 5


def test_coefficients_take_none_of_the_designs_degrees_of_freedom(study):
    m = svyglm("level ~ x + g + age", svydesign("~psu", weights="~w", data=study))
    assert m.df_residual == 3


def test_a_lone_unit_that_is_its_whole_stratum_is_certain(study):
    study["units"] = np.where(study.stratum.isin([2, 5]), 1, np.inf)
    lone = {**FULL, "ids": "~lone", "data": study}
    designs = svydesign(**lone, fpc="~units"), svydesign(**lone, lonely_psu="certainty")
    assert_allclose(*(vcov(svyglm("level ~ x", design)) for design in designs))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ids": "~lone"}, 'stratum is 2 and 5.*lonely_psu="adjust"'),
        ({"nest": False}, "nest=True"),
        ({"weights": "~gap"}, "gap is missing in 40 rows"),
        ({"weights": "~x"}, "not negative"),
        ({"strata": "~stratum + g"}, "interaction"),
        ({"fpc": "~age"}, "same throughout a stratum"),
        ({"fpc": "~I(population - 2)"}, "where 4 and 4 units were sampled"),
        ({"ids": "~psu + one", "fpc": "~population + age"}, "first stage"),
        ({"ids": "~psu + one", "fpc": "~population"}, "first stage"),
        ({"ids": "~pus"}, "psu"),
    ],
)
def test_faulty_designs_are_refused(study, changes, message):
    with pytest.raises(RglmError, match=message):
        svydesign(data=study, **FULL | changes)


def test_other_slips(study):
    with pytest.warns(RglmWarning, match="No weights"):
        svydesign("~ward", data=study)
    with pytest.raises(RglmError, match="svydesign"):
        svyglm("level ~ x", study)
    with pytest.raises(RglmError, match="no degrees of freedom"):
        svyglm("level ~ x", svydesign(data=study, **FULL), subset="psu == 1")


def test_two_units_alone_in_a_stratum_give_one_degree_of_freedom():
    """Four units of 40 are exposed, in two strata or in four."""
    rng, unit = np.random.default_rng(1), np.arange(400) // 10
    data = {"unit": unit, "stratum": unit // 2, "y": rng.normal(size=400), "w": np.ones(400)}
    data |= {"together": unit < 4, "apart": (unit < 8) & (unit % 2 == 0)}
    design = svydesign("~unit", strata="~stratum", weights="~w", data=data)
    together, apart = (
        svyglm(f"y ~ {x}", design, family=rglm.gaussian).estimates.of_coefficients().df[1]
        for x in ("together", "apart")
    )
    assert together < 0.7 * apart
