import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    coef,
    confint,
    multinom,
    odds_ratios,
    polr,
    roc,
    standardize,
    svrepdesign,
    svydesign,
    svyglm,
    table_one,
    vcov,
)

TYPES = ["JK1", "JKn", "JK2", "BRR", "Fay", "bootstrap", "ACS", "successive-difference"]


@pytest.fixture
def described(recorded, study):
    """The arguments that describe `study` by each type of replicate."""

    def arguments(method):
        case = recorded("replicates")[method]
        factors = np.array(case["factors"])[np.array(case["unit"]) - 1]
        replicates = pd.DataFrame(factors * study.w.to_numpy()[:, None]).add_prefix("rep")
        return {
            "data": study.assign(unit=case["unit"]).join(replicates),
            "weights": "~w",
            "repweights": "rep[0-9]+",
            "type": method,
            "rho": 0.3 if method == "Fay" else None,
            "rscales": case["rscales"] or None,
            "mse": None if method == "ACS" else case["mse"],
        }

    return arguments


@pytest.mark.parametrize("method", TYPES)
def test_agrees_with_survey(recorded, described, method):
    case, design = recorded("replicates")[method], svrepdesign(**described(method))
    for prefix, subset in (("", None), ("domain_", "stratum > 2")):
        m = svyglm("y ~ x + smoke", design, family=binomial, subset=subset)
        expected = np.array(case[f"{prefix}vcov"])
        sizes = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
        assert_allclose(vcov(m) / sizes, expected / sizes, atol=1e-5)
        assert m.df_design == case[f"{prefix}df"]
    # survey replicates the proportions themselves, and rglm their linear approximation.
    found = table_one("y ~ smoke", design=design, tests=True).to_frame().p_value.iloc[0]
    assert np.log(found) == pytest.approx(np.log(case["shares"]), rel=0.1)


def test_every_way_to_give_the_replicates_is_the_same(described):
    given = described("Fay")
    columns = given["data"].filter(regex="rep[0-9]")
    expected = svrepdesign(**given).replicates
    for repweights in (list(columns), columns[::-1], columns.to_numpy(), "~" + " + ".join(columns)):
        assert_allclose(svrepdesign(**given | {"repweights": repweights}).replicates, expected)
    factors = {"repweights": columns.div(given["data"].w, axis=0), "combined_weights": False}
    assert_allclose(svrepdesign(**given | factors).replicates, expected)
    assert svyglm("x ~ smoke", svrepdesign(**given, degf=30)).df_design == 30


@pytest.mark.parametrize("function", [polr, multinom])
def test_a_model_of_categories_is_refitted_for_each_replicate(described, function):
    given, formula = described("Fay"), "cut(count, c(-1, 1, 3, 100)) ~ x + smoke"
    data = given["data"]
    m = function(formula, design=svrepdesign(**given))
    each = [coef(function(formula, data, weights=name)) - coef(m) for name in data.filter(regex="rep[0-9]")]
    assert_allclose(np.diag(vcov(m))[: len(coef(m))], np.mean(np.square(each), axis=0) / 0.7**2, rtol=1e-5)


def test_other_results_are_near_those_of_the_design_behind_the_jackknife(described):
    given = described("JKn")
    designs = svrepdesign(**given), svydesign("~unit", strata="~stratum", weights="~w", data=given["data"])
    fits = [svyglm("y ~ x * smoke", design, family=binomial) for design in designs]
    assert_allclose(*(standardize(m, "smoke").std_error for m in fits), rtol=0.05)
    assert_allclose(*(odds_ratios(m, crude=True).to_frame().conf_high for m in fits), rtol=0.1)
    assert str(roc(fits[0])) == str(roc(fits[1]))
    assert_allclose(confint(pickle.loads(pickle.dumps(fits[0]))), confint(fits[0]))


@pytest.mark.parametrize("method", ["JK1", "JKn", "bootstrap"])
def test_a_group_in_one_unit_has_no_error_even_after_calibration(described, method):
    given = described(method)
    data, names = given["data"], given["data"].filter(regex="rep[0-9]").columns
    for sex in (0, 1):
        rows = data.index % 2 == sex
        data.loc[rows, names] *= data.w[rows].sum() / data.loc[rows, names].sum()
    with pytest.warns(RglmWarning, match="no standard error"):
        errors = np.diag(vcov(svyglm("x ~ smoke + I(unit == 3)", svrepdesign(**given))))
    assert np.isnan(errors).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"type": "jackknife"}, "'JK1'"),
        ({"type": "Fay"}, "needs rho"),
        ({"rho": 0.5}, "no other type"),
        ({"type": "JKn"}, "needs rscales"),
        ({"type": "other"}, "needs scale"),
        ({"scale": 0.5}, 'type="other"'),
        ({"type": "other", "scale": -1}, "above 0"),
        ({"rscales": [1, 1]}, "one for each of the"),
        ({"degf": 0}, "whole number"),
        ({"weights": None}, "needs the sampling weights"),
        ({"repweights": "rpw"}, "0 columns"),
        ({"repweights": "rep["}, "not a regular expression"),
        ({"repweights": "^w$|rep"}, "the sampling weight itself"),
        ({"repweights": ["rep0", "rep_1"]}, "Did you mean"),
        ({"repweights": ["rep0", "x"]}, "not negative"),
        ({"repweights": ["rep0", "gap"]}, "missing in"),
        ({"repweights": ["rep0", "g"]}, "needs numbers"),
        ({"combined_weights": False}, "full weights already"),
        ({"weights": "~I(w * 50)"}, "combined_weights=False"),
        ({"weights": "~I(w * (unit > 1))"}, "The weight is 0"),
    ],
)
def test_refusals(described, changes, words):
    with pytest.raises(RglmError, match=words):
        svrepdesign(**described("BRR") | changes)
