import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from rglm import RglmError, forest, load_data, two_by_two

LIMITS = ["conf_low", "conf_high"]
INTERVAL = ["estimate", *LIMITS]


def counted(*tables):
    """Each table is a stratum: events and people among the exposed, then among the others."""
    rows = [(s, x, t[k], t[k + 1] - t[k]) for s, t in enumerate(tables) for x, k in ((1, 0), (0, 2))]
    return pd.DataFrame(rows, columns=["s", "x", "ill", "well"])


def lines(table, stratum="Crude"):
    frame = table.to_frame()
    return frame[frame.stratum == stratum].set_index("measure")


def of_counts(*tables, **options):
    return two_by_two("cbind(ill, well) ~ x", counted(*tables), **options)


@pytest.fixture
def births():
    return load_data("birthwt")


@pytest.mark.parametrize("number", range(9))
def test_single_tables_agree_with_r(recorded, number):
    case = recorded("contingency")["single"][number]
    found = lines(of_counts(case["counts"]))
    assert_allclose(found.loc["OR", LIMITS].astype(float), case["OR"], rtol=1e-9)
    assert found.p_value["OR"] == pytest.approx(case["fisher"], rel=1e-8)
    if number in (2, 3, 4):  # A cell expects under 3.
        assert_allclose(found.p_value[["RR", "RD"]], case["mid_p"], rtol=1e-8)
        assert_allclose(found.loc[["RR", "RD"], LIMITS].astype(float), case["melded"], rtol=1e-4)
        return
    # Where all of the exposed are ill, epiR finds the lower limit to four digits only.
    everyone_ill = case["counts"][0] == case["counts"][1]
    assert_allclose(found.loc["RR", LIMITS].astype(float), case["RR"], rtol=1e-4 if everyone_ill else 1e-6)
    # epiR stops its search at 1e-7.
    assert_allclose(found.loc["RD", LIMITS].astype(float), case["RD"], atol=3e-7)
    assert found.p_value["RR"] == pytest.approx(case["pearson"], rel=1e-8)


def test_every_small_table_has_limits_that_mirror_and_agree_with_their_test():
    for a in range(5):
        for c in range(4):
            if a + c in (0, 7):
                continue
            found, mirror = lines(of_counts((a, 4, c, 3))), lines(of_counts((c, 3, a, 4)))
            assert ((found.conf_low <= found.estimate) & (found.estimate <= found.conf_high)).all()
            with np.errstate(divide="ignore"):
                assert_allclose(found.conf_low[:2], 1 / mirror.conf_high[:2], rtol=1e-8)
            assert found.conf_low["RD"] == pytest.approx(-mirror.conf_high["RD"])
            for measure, null in (("RR", 1), ("RD", 0)):
                line = found.loc[measure]
                assert (line.p_value < 0.05) != (line.conf_low < null < line.conf_high)


@pytest.mark.parametrize("options", [{}, {"strata": "s"}])
def test_one_event_among_a_few_exposed_is_weak_evidence(options):
    table = of_counts((1, 10, 0, 1000), **options)
    assert_allclose(table.to_frame().query("measure == 'RR'").p_value, 10 / 1010)
    assert "mid-P" in str(table)
    found = lines(of_counts((1, 10, 14, 1000), **options))
    assert ((found.p_value > 0.1) & (found.conf_low < [1, 1, 0])).all()


def test_a_few_matched_pairs_get_the_exact_sign_test():
    pairs = [(1, 1, 0, 1)] * 4 + [(0, 1, 1, 1), (1, 1, 1, 1)]
    assert_allclose(lines(of_counts(*pairs, strata="s"), "Mantel-Haenszel").p_value, (2 * 1 + 5) / 32)


def test_bands_are_in_numeric_order_and_quartiles_are_named(births):
    data = births.assign(band=births.race.map({1: "10-29", 2: "30-49", 3: "5-9"}))
    assert two_by_two("low ~ band", data, measures="RR").to_frame().level.tolist() == ["5-9", "30-49"]
    found = two_by_two("low ~ smoke", data, strata="band", measures="RR").to_frame()[1:4]
    assert found.stratum.tolist() == ["5-9", "10-29", "30-49"]
    assert (found.n + found.reference_n).tolist() == [67, 96, 26]
    quartiles = "cut(lwt, quantile(lwt, 0:4 / 4), include.lowest = TRUE)"
    assert "vs Quartile 1 (≤110)" in str(two_by_two(f"low ~ {quartiles}", data))


def test_huge_counts_give_wald_s_limits():
    found = lines(of_counts((3e8, 1e9, 2e8, 1e9)))
    error = np.sqrt(1 / 3e8 + 1 / 7e8 + 1 / 2e8 + 1 / 8e8)
    assert np.log(found.conf_high / found.estimate)["OR"] == pytest.approx(1.959964 * error, rel=1e-3)
    assert found.conf_high["RD"] - 0.1 == pytest.approx(1.959964 * np.sqrt(0.37e-9), rel=1e-3)


def test_mantel_and_haenszel_agree_with_r(recorded, births):
    expected, found = (
        recorded("contingency"),
        lines(two_by_two("low ~ smoke", births, strata="race"), "Mantel-Haenszel"),
    )
    for measure in ("OR", "RR"):
        assert_allclose(found.loc[measure, INTERVAL].astype(float), expected[measure], rtol=1e-9)
    assert_allclose(found.p_value, expected["p"])
    assert found.estimate["RD"] == pytest.approx(expected["RD"][0])
    # R's tests start from the likeliest common value, and these from Mantel and Haenszel's.
    assert_allclose(found.p_homogeneity, [expected["agree"][name] for name in found.index], atol=0.02)


def test_the_common_difference_has_sato_s_variance_at_its_limits(births):
    table = two_by_two("low ~ smoke", births, strata="race", measures="RD").to_frame()
    a, n1, c, n0 = table[1:4][["events", "n", "reference_events", "reference_n"]].to_numpy().T
    n, (estimate, *limits) = n1 + n0, table.iloc[-1][INTERVAL]
    slope = (n1**2 * c - n0**2 * a + n1 * n0 * (n0 - n1) / 2) / n**2
    for limit in limits:
        variance = np.sum(limit * slope + (a * (n0 - c) + c * (n1 - a)) / (2 * n)) / np.sum(n1 * n0 / n) ** 2
        assert (estimate - limit) ** 2 / variance == pytest.approx(3.841459)


def test_matched_sets_are_summarised_and_not_listed(recorded):
    table = two_by_two("case ~ I(spontaneous > 0)", load_data("infert"), strata="stratum", measures="OR")
    frame = table.to_frame()
    assert frame.stratum.tolist() == ["Crude", "Mantel-Haenszel"]
    assert_allclose(frame.iloc[1][[*INTERVAL, "p_value"]].astype(float), recorded("contingency")["matched"])
    assert frame[["p_homogeneity", "risk"]].isna().all(axis=None)
    assert "Cases/controls" in str(table)


def test_many_small_strata_get_no_test_of_homogeneity():
    many, few = (
        lines(of_counts(*[(3, 5, 2, 7)] * count, strata="s"), "Mantel-Haenszel") for count in (20, 2)
    )
    assert many.p_homogeneity.isna().all()
    assert_allclose(few.p_homogeneity, 1, atol=1e-5)


def test_a_summary_of_zero_has_an_upper_limit():
    found = lines(of_counts((0, 20, 5, 20), (0, 10, 4, 30), strata="s"), "Mantel-Haenszel").loc[["RR", "OR"]]
    assert (found[["estimate", "conf_low"]] == 0).all(axis=None)
    assert found.conf_high.between(0.2, 1).all()


def test_empty_strata_are_counted_and_left_out(births):
    extra = births[births.smoke == 1][:5].assign(race=4)
    data = pd.concat([births, extra]).astype({"race": pd.CategoricalDtype([1, 2, 3, 4, 5])})
    table, plain = (two_by_two("low ~ smoke", each, strata="race") for each in (data, births))
    assert_frame_equal(lines(table, "Mantel-Haenszel"), lines(plain, "Mantel-Haenszel"))
    assert lines(table, "4").estimate.isna().all()
    assert "2 of the 5 strata" in str(table)


def test_three_levels_are_compared_with_the_reference_in_turn(births):
    found = two_by_two(
        "low ~ race", births, reference={"race": "Black"}, levels={"race": {2: "Black"}}
    ).to_frame()
    assert found.level.unique().tolist() == ["1", "3"]
    alone = two_by_two("low ~ I(race == 3)", births, subset="race > 1").to_frame()
    assert_allclose(found[found.level == "3"][INTERVAL], alone[INTERVAL])


def test_each_exposure_has_its_own_rows_and_a_dish_that_all_ate_keeps_its_line(births):
    data = births.assign(ht=births.ht.where(births.index >= 9), bread="Yes")
    before = data.copy()
    table = two_by_two("low ~ smoke + ht + bread", data, measures="RR")
    found = table.to_frame()
    assert (found.n + found.reference_n).tolist() == [189, 180, 189]
    assert found.estimate.isna().tolist() == [False, False, True]
    assert "Excludes 9 with missing" in str(table)
    assert_frame_equal(data, before)


def test_freq_counts_people(people, as_table):
    options = {"strata": ["g", "z > 0"]}
    expanded = as_table(people.loc[people.index.repeat(people.n)].reset_index(drop=True))
    found = two_by_two("y ~ I(x > 0)", people, freq="n", **options).to_frame()
    assert_frame_equal(found, two_by_two("y ~ I(x > 0)", expanded, **options).to_frame())
    assert "b, Yes" in found.stratum.tolist()


def test_it_saves_in_every_format_and_is_drawn(births, tmp_path):
    table = two_by_two("low ~ smoke", births, strata="race", labels={"smoke": "<b>Smoker & co"})
    for suffix in ("docx", "xlsx", "html", "tex", "md", "csv"):
        table.save(tmp_path / f"table.{suffix}")
    assert "&lt;b&gt;Smoker &amp; co" in (tmp_path / "table.html").read_text("utf-8")
    drawn = [text.get_text() for text in forest(table).texts]
    assert {"Mantel-Haenszel", "2.15 (1.29-3.58)"} <= {*drawn}


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("~ smoke", {}, "needs an event"),
        ("low ~ smoke * ht", {}, "joined by"),
        ("low ~ smoke + strata(race)", {}, "strata="),
        ("low ~ lwt", {}, r"cut\(lwt"),
        ("race ~ smoke", {}, "outside 0 to 1"),
        ("I(low / 2) ~ smoke", {}, "not whole"),
        ("state ~ smoke", {}, "either could be the event"),
        ("low ~ coded", {}, "99"),
        ("low ~ smoke", {"strata": "coded"}, "99"),
        ("low ~ marked", {}, r"'\.'"),
        ("low ~ smoke", {"strata": "marked"}, r"'\.'"),
        ("low ~ smoke", {"strata": "cased"}, "letter case"),
        ("low ~ smoke", {"strata": "rase"}, "Did you mean"),
        ("low ~ smoke", {"strata": "race + ht"}, "interaction"),
        ("low ~ state", {"subset": "low == 1 | ht == 2"}, "only events"),
        ("ht ~ state", {"subset": "low == 1"}, "nothing to compare"),
        ("low ~ smoke", {"measures": "HR"}, "'RR', 'OR', 'RD'"),
        ("low ~ smoke", {"measures": []}, "'RR', 'OR', 'RD'"),
        ("low ~ smoke", {"reference": {"smok": 1}}, "Did you mean"),
        ("low ~ smoke", {"reference": {"smoke": 2}}, "not a level"),
        ("low ~ smoke", {"freq": "lwt / 7"}, "must be whole"),
        ("low ~ smoke", {"level": 95}, "between 0 and 1"),
    ],
)
def test_refusals(births, formula, options, words):
    data = births.assign(
        state=np.where(births.low, "small", "large"),
        cased=np.where(births.ui, "yes", "Yes"),
        coded=births.ui.where(births.index % 20 > 0, 99),
        marked=np.where(births.index % 20, np.where(births.ui, "yes", "no"), "."),
    )
    with pytest.raises(RglmError, match=words):
        two_by_two(formula, data, **options)
