import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import rglm
from rglm import RglmError, RglmWarning, anova, binomial, clogit, dose_response, glm, load_data


@pytest.fixture
def births():
    return load_data("birthwt")


def test_matches_r(recorded, births):
    for name, case in recorded("dose_response").items():
        family = getattr(rglm, case["family"])(link=case["link"])
        m = glm(case["formula"], family, births, weights=case["weights"], vcov="model")
        curve = dose_response(m, "lwt", reference=120, at=[95, 180])
        scale, df = (np.array, m.df_residual) if case["link"] == "identity" else (np.exp, 1e12)
        upper = np.add(case["change"], special.stdtrit(df, 0.975) * np.array(case["std_error"]))
        assert_allclose(
            curve.to_frame()[["estimate", "conf_high"]].T, scale([case["change"], upper]), rtol=1e-6
        )
        assert_allclose(
            [curve.p_overall, curve.p_nonlinear], [case["overall"], case["nonlinear"]], 1e-6, err_msg=name
        )


def test_robust_and_matched_fits(births):
    spline, powers = (
        glm(f"low ~ {x}", binomial, births, cluster="age") for x in ("poly(lwt, 2)", "lwt + I(lwt^2)")
    )
    assert dose_response(spline, "lwt").p_nonlinear == pytest.approx(anova(powers)["Pr(>F)"].iloc[-1])
    matched = clogit("case ~ induced + I(induced^2) + strata(stratum)", load_data("infert"))
    assert dose_response(matched, "induced").p_nonlinear == pytest.approx(anova(matched)["Pr(>Chi)"].iloc[-1])


@pytest.mark.parametrize("term", ["lwt", "log(lwt)", "log(lwt) + sqrt(lwt)"])
def test_no_test_of_linearity_unless_a_line_is_a_special_case(births, term):
    curve = dose_response(glm(f"low ~ {term}", binomial, births), "lwt")
    assert np.isnan(curve.p_nonlinear)
    assert 0 < curve.p_overall < 0.1
    assert "Not testable" in repr(curve)


def test_freq_equals_the_expanded_rows(births):
    curves = [
        dose_response(glm("low ~ ns(lwt, 3)", binomial, table, freq=freq), "lwt")
        for table, freq in ((births, "ftv"), (births.loc[births.index.repeat(births.ftv)], None))
    ]
    assert_allclose(*(curve.to_frame().reset_index() for curve in curves), rtol=1e-6)
    assert_allclose(*(curve.plot().axes[1].patches[0].get_data().values for curve in curves))


def test_the_plot_passes_through_one_at_the_median(births):
    curve = dose_response(glm("low ~ ns(lwt, 3)", binomial, births), "lwt")
    above, below = curve.plot().axes
    x, y = above.lines[1].get_data()
    assert y[x == births.lwt.median()] == 1
    assert (above.get_yscale(), above.get_ylabel(), below.get_xlabel()) == (
        "log",
        "Odds ratio (95% CI)",
        "lwt",
    )


def test_extrapolation_warns(births):
    with pytest.warns(RglmWarning, match="80 to 250.*at 60"):
        dose_response(glm("low ~ ns(lwt, 3)", binomial, births), "lwt", reference=60)


@pytest.mark.parametrize(
    ("terms", "link", "options", "message"),
    [
        ("lwt * smoke", "logit", {}, "depends on smoke"),
        ("cut(lwt, 2)", "logit", {}, "categories"),
        ("lwt", "probit", {}, "standardize"),
        ("lwt", "logit", {"reference": [100, 120]}, "one value"),
        ("lwt", "logit", {"at": ["heavy"]}, "'heavy'"),
    ],
)
def test_refusals(births, terms, link, options, message):
    with pytest.raises(RglmError, match=message):
        dose_response(glm(f"low ~ {terms}", binomial(link=link), births), "lwt", **options)


def test_risk_ratios_from_poisson_regression_agree_with_the_table(births):
    m = glm("low ~ ns(lwt, 2) + smoke", "poisson", births)
    table = rglm.risk_ratios(m, include="lwt", at={"lwt": [120, 100, 150]}).to_frame().query("~reference")
    limits = ["conf_low", "conf_high"]
    assert_allclose(dose_response(m, "lwt", 120, [100, 150]).to_frame()[limits], table[limits])


def test_each_subgroup_has_the_curve_of_its_own_fit_and_the_tables_test():
    births, term = rglm.load_data("birthwt"), "ns(lwt, knots = 125, Boundary.knots = c(80, 250))"
    at = {"reference": 120, "at": [82, 100, 150]}
    for terms in (f"{term} + ht", f"{term} * smoke + ht"):
        model = rglm.glm(f"low ~ {terms}", rglm.binomial, births)
        curves = rglm.dose_response(model, "lwt", by="smoke", **at)
        alone = rglm.glm(f"low ~ {term} + ht", rglm.binomial, births, subset="smoke == 1")
        wanted = rglm.dose_response(alone, "lwt", **at)
        assert_allclose(curves.to_frame().loc["1"], wanted.to_frame(), rtol=1e-6)
        assert_allclose(curves.groups["1"].p_nonlinear, wanted.p_nonlinear, rtol=1e-6)
        assert curves.to_frame().loc["0"].estimate.isna().tolist() == [True, False, False]
        small, large = (
            rglm.glm(f"low ~ {each}", rglm.binomial, births)
            for each in (f"{term} + ht * smoke", f"({term} + ht) * smoke")
        )
        assert_allclose(curves.p_interaction, rglm.anova(small, large).iloc[-1, -1], rtol=1e-5)


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("lwt", {"by": "lwt > 150"}, "every subgroup reaches"),
        ("lwt", {"by": ["ui", "ht"]}, "one column"),
        ("lwt", {"by": "age %% 7"}, "holds 6 curves"),
        ("lwt * age", {"by": "smoke"}, "depends on age"),
        ("lwt", {"style": "bmj"}, "jama"),
    ],
)
def test_unsound_subgroups_are_refused(terms, options, message):
    with pytest.raises(rglm.RglmError, match=message):
        rglm.dose_response(
            rglm.glm(f"low ~ {terms}", rglm.binomial, rglm.load_data("birthwt")), "lwt", **options
        )


def test_labels_and_style_word_the_figure():
    model = rglm.glm("low ~ lwt", rglm.binomial, rglm.load_data("birthwt"))
    labels = {"lwt": "Weight, $lb$", "smoke": "Smoking"}
    figure = rglm.dose_response(model, "lwt", 120.5, by="smoke", labels=labels, style="lancet").plot()
    assert figure.axes[1].get_xlabel() == labels["lwt"]
    assert figure.axes[0].get_title("left").startswith("Reference 120·5; p for interaction = 0·")
    assert figure.legends[0].get_texts()[1].get_text().startswith("Smoking: 1 (p overall")


@pytest.mark.parametrize("step", [0.1, 0.5, 1, 5, 0.45359237])
@pytest.mark.parametrize("stored", [np.float32, lambda values: values.round(2)])
def test_rounded_values_that_are_spread_evenly_have_a_flat_histogram(step, stored):
    x = stored(40 + step * (np.arange(137 * 60) % 137))
    model = rglm.glm("y ~ x", rglm.gaussian, {"x": x, "y": np.sin(np.arange(len(x)))})
    shares = rglm.dose_response(model, "x").plot().axes[1].patches[0].get_data().values
    assert len(shares) > 20
    assert_allclose(shares[:-1], shares[0])


def test_a_ratio_axis_has_ticks_on_both_sides_of_one(births):
    above, _ = dose_response(glm("ftv ~ lwt", "poisson", births, vcov="model"), "lwt").plot().axes
    low, high = above.get_ylim()
    assert [tick for tick in above.get_yticks() if low <= tick <= high] == pytest.approx([0.7, 1, 1.5, 2, 3])
