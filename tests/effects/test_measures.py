import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    clogit,
    glm,
    load_data,
    odds_ratios,
    poisson,
    pool,
    quasibinomial,
    risk_differences,
    risk_ratios,
    svydesign,
    svyglm,
    tidy,
)

NUMBERS = ["estimate", "conf_low", "conf_high", "p_value"]
BIRTHS = load_data("birthwt")
CROSSED = glm("low ~ lwt + smoke * ui", binomial, BIRTHS)


def compared(table):
    return table.to_frame().query("~reference")


@pytest.fixture
def r(recorded):
    return recorded("tables")


def test_standardised_measures_average_over_an_interaction(r):
    differences = risk_differences(CROSSED, include=["lwt", "smoke"], per={"lwt": 10})
    # A limit is found to a millionth of its interval, and two of these lie next to zero.
    assert_allclose(compared(differences)[NUMBERS], r["risk_differences"], rtol=1e-5, atol=1e-7)
    assert_allclose(compared(differences).p_term, compared(differences).p_value)
    assert_allclose(compared(risk_ratios(CROSSED, include="smoke"))[NUMBERS], r["risk_ratio"], rtol=1e-5)
    assert all(part in str(differences) for part in ["percentage points", "case-control"])


def test_poisson_risk_ratios_are_robust_in_every_column(r):
    table = risk_ratios(glm("low ~ smoke + lwt", poisson, BIRTHS, vcov="HC0"), crude=True, include="smoke")
    assert_allclose(compared(table)[NUMBERS[:3]], r["modified_poisson"], rtol=1e-6)
    assert "Modified Poisson" in str(table)


@pytest.mark.parametrize(
    ("options", "said"), [({"offset": "log(age)"}, "rate_ratios"), ({"weights": "age"}, "freq")]
)
def test_doubtful_poisson_risk_ratios_are_refused(options, said):
    with pytest.raises(RglmError, match=said):
        risk_ratios(glm("low ~ smoke", poisson, BIRTHS, **options))


def test_trend_is_tested_only_across_graded_levels(r):
    with pytest.warns(RglmWarning, match="Separation"):
        model = glm("low ~ smoke + factor(ftv)", binomial, BIRTHS)
    table = odds_ratios(model, include=["smoke", "ftv"], trend=True)
    assert_allclose(compared(table).drop_duplicates("term").p_trend, [np.nan, r["p_trend"]], rtol=1e-6)
    assert "scored 0, 1, 2, 3, 4 and 6" in str(table)
    with pytest.raises(RglmError, match="ordered"):
        odds_ratios(model, include="smoke", trend=True)


def test_matched_data_show_cases_and_controls_and_keep_their_sets():
    infert = load_data("infert")
    model = clogit("case ~ factor(spontaneous) + induced + strata(stratum)", infert)
    table = odds_ratios(model, crude=True, include="spontaneous")
    alone = clogit("case ~ factor(spontaneous) + strata(stratum)", infert)
    assert_allclose(compared(table).estimate[:2], np.exp(alone.coefficients))
    assert all(part in str(table) for part in ["Cases/controls", "28/113", "83 cases and 165 controls"])


def test_surveys_show_unweighted_counts():
    model = svyglm("low ~ smoke", svydesign("~1", data=BIRTHS, weights="~age"), family=quasibinomial)
    table = odds_ratios(model)
    assert table.to_frame().n.tolist() == [115, 74]
    assert "unweighted" in str(table)


def test_crude_ratios_and_counts_are_pooled():
    parts = [BIRTHS.assign(smoke=BIRTHS.smoke.mask(BIRTHS.index % 9 == k, k % 2)) for k in range(3)]
    adjusted, alone = (
        pool([glm(f"low ~ smoke{more}", binomial, part) for part in parts]) for more in ("+lwt", "")
    )
    crude = compared(odds_ratios(adjusted, crude=True)).iloc[0]
    expected = tidy(alone, conf_int=True, exponentiate=True).iloc[1]
    assert_allclose(crude[NUMBERS].astype(float), expected[NUMBERS].astype(float))
    assert crude.n == pytest.approx(np.mean([part.smoke.sum() for part in parts]))


def test_those_in_no_subgroup_are_counted():
    gaps = BIRTHS.assign(ui=BIRTHS.ui.mask(BIRTHS.index < 7))
    assert "leave out 7 with no value" in str(odds_ratios(glm("low ~ smoke", binomial, gaps), by="ui"))
