import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import RglmError, binomial, glm, load_data, odds_ratios, pool

BIRTHS = load_data("birthwt").reset_index(drop=True)
GAPS = BIRTHS.assign(age=BIRTHS.age.mask(BIRTHS.index % 4 == 0), lwt=BIRTHS.lwt.mask(BIRTHS.index % 5 == 1))
FORMULAS = ["low ~ smoke", "low ~ smoke + age", "low ~ smoke + lwt"]
NUMBERS = ["n", "events", "estimate", "conf_low", "conf_high"]


def smoking(*models, **options):
    return odds_ratios(*models, include="smoke", **options).to_frame().query("~reference")


@pytest.mark.parametrize("rows", ["common", "own"])
def test_models_side_by_side_are_rs(recorded, rows):
    saved = [pickle.loads(pickle.dumps(glm(formula, binomial, GAPS))) for formula in FORMULAS]
    assert_allclose(smoking(*saved, rows=rows).estimate, recorded("comparisons")[rows], rtol=1e-6)


def test_the_footnote_counts_the_rows_given_up():
    text = str(odds_ratios(*(glm(formula, binomial, GAPS) for formula in FORMULAS)))
    assert text.count(f"{189 - len(GAPS.dropna())} rows excluded for missing values of age and lwt") == 1
    assert "fitted on the rows that they share" in text


def on_dask(data):
    return pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=3)


@pytest.mark.parametrize(
    ("prepare", "fit"),
    [
        (dict, lambda formula, data: glm(formula, binomial, data, method="firth")),
        (dict, lambda formula, data: glm(formula, binomial, data, freq="ftv + 1", subset="race < 3")),
        (dict, lambda formula, data: rglm.geeglm(formula, binomial, data, id="bwt %% 40")),
        (dict, lambda formula, data: rglm.clogit(f"{formula} + strata(race)", data)),
        (
            dict,
            lambda formula, data: pool(
                [glm(formula, binomial, data | {"ui": k}) for k in (data["ht"], data["ui"])]
            ),
        ),
        (on_dask, lambda formula, data: glm(formula, binomial, data)),
    ],
    ids=["firth", "freq", "gee", "matched", "pooled", "dask"],
)
@pytest.mark.filterwarnings("ignore:The fits are identical")
def test_every_kind_of_fit_is_put_on_the_common_rows(prepare, fit):
    gaps, complete = prepare(GAPS), prepare(GAPS.dropna())
    found, expected = (
        smoking(*(fit(formula, data) for formula in FORMULAS), crude=True) for data in (gaps, complete)
    )
    assert_allclose(found[NUMBERS], expected[NUMBERS], rtol=1e-5)
    own = smoking(fit(FORMULAS[1], gaps), crude=True, rows="own")
    assert_allclose(own[NUMBERS][:1], smoking(fit(FORMULAS[0], gaps))[NUMBERS], rtol=1e-5)


def test_a_subset_may_be_a_column_with_any_name():
    data = GAPS.assign(**{"in it?": GAPS.race < 3})
    assert smoking(*(glm(formula, binomial, data, subset="in it?") for formula in FORMULAS)).n.nunique() == 1


def test_a_column_added_between_the_fits_does_not_matter():
    small = glm("low ~ smoke", binomial, GAPS[["low", "smoke"]])
    assert smoking(small, glm(FORMULAS[1], binomial, GAPS)).n.nunique() == 1


@pytest.mark.parametrize(
    "other",
    [
        lambda: glm(FORMULAS[0], binomial, GAPS.assign(low=np.roll(GAPS.low, 20))),
        lambda: glm(FORMULAS[0], binomial, GAPS, subset="race > 1"),
        lambda: glm(FORMULAS[1], binomial, GAPS.fillna(23)),
        lambda: pool([glm(FORMULAS[2], binomial, GAPS.fillna(guess)) for guess in (110, 130)]),
    ],
    ids=["another cohort", "another subset", "filled in", "imputed"],
)
def test_models_of_other_people_keep_their_rows(other):
    models = glm(FORMULAS[1], binomial, GAPS), other()
    assert str(odds_ratios(*models)) == str(odds_ratios(*models, rows="own"))


def test_a_crude_estimate_on_its_own_rows_has_its_own_counts():
    model = glm("low ~ smoke + age + lwt", binomial, GAPS)
    table = odds_ratios(model, crude=True, rows="own")
    crude = table.to_frame().query("model == 'Crude'")
    assert (
        crude.groupby("term", sort=False).n.sum().tolist() == GAPS[["smoke", "age", "lwt"]].count().tolist()
    )
    assert "all the rows in which it is known" in str(table)
    by_ui = smoking(model, crude=True, rows="own", by="ui")
    assert_allclose(by_ui[NUMBERS][:2], smoking(glm(FORMULAS[0], binomial, GAPS), by="ui")[NUMBERS])
    saved = pickle.loads(pickle.dumps(model))
    assert str(odds_ratios(saved, crude=True, rows="own", data=GAPS)) == str(table)
    with pytest.raises(RglmError, match="data="):
        odds_ratios(saved, crude=True, rows="own")
