import pickle

import numpy as np
import pandas as pd
import pytest

from rglm import (
    RglmError,
    binomial,
    coef,
    glm,
    load_data,
    odds_ratios,
    predict,
    read_labelled,
    table_one,
    trend_test,
    update,
)

pyreadstat = pytest.importorskip("pyreadstat")

BIRTHS = load_data("birthwt").astype(float)
REFUSED = BIRTHS.index % 20 == 0


@pytest.fixture
def saved(tmp_path):
    def save(frame, **labels):
        pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_value_labels=labels)
        return tmp_path / "a.dta"

    return save


@pytest.fixture
def ages(saved):
    return saved(BIRTHS.assign(age=BIRTHS.age.mask(REFUSED, 998)), age={998: "Refused", 999: "Don't know"})


def merged(frame):
    return frame.merge(pd.DataFrame({"ht": [0.0, 1.0], "note": [1, 2]}), how="left")


def partitioned(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=4)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow", "dask"])
def test_a_labelled_code_among_numbers_is_refused_in_any_table(ages, library):
    module, data = pytest.importorskip(library), merged(read_labelled(ages))
    if library == "polars":
        data = module.DataFrame(data.to_dict("list"))
    elif library != "pandas":
        data = partitioned(data) if library == "dask" else module.table(data)
    for formula, arguments in (("low ~ age", {}), ("low ~ smoke", {"subset": "age > 20"})):
        with pytest.raises(RglmError, match=r"age holds.*998 = Refused.*missing=\['Refused'\]"):
            glm(formula, binomial, data, **arguments)
    assert len(coef(glm("low ~ smoke", binomial, data))) == 2


def test_it_is_refused_in_table_one_and_in_new_rows(ages):
    with pytest.raises(RglmError, match="998 = Refused"):
        table_one("~ age", read_labelled(ages))
    with pytest.raises(RglmError, match="998 = Refused"):
        predict(glm("low ~ age", binomial, BIRTHS), read_labelled(ages))


@pytest.mark.parametrize(
    "missing", ["Refused", ["refused", "Not asked"], {"age": [998]}, {"age": 998}, {"age": ["Refused"]}]
)
def test_missing_settles_it(ages, missing):
    np.testing.assert_array_equal(read_labelled(ages, missing=missing).age, BIRTHS.age.mask(REFUSED))


def test_an_empty_list_says_that_all_are_values(ages):
    data = read_labelled(ages, missing={"age": []})
    slope = coef(glm("low ~ as.numeric(age)", binomial, BIRTHS.assign(age=BIRTHS.age.mask(REFUSED, 998))))
    model = glm("low ~ age", binomial, data)
    for fit in (model, update(model, ". ~ ."), glm("low ~ age", binomial, partitioned(data))):
        np.testing.assert_allclose(coef(fit), slope, rtol=1e-6)
    np.testing.assert_allclose(predict(model, data), predict(model))


@pytest.mark.parametrize(
    ("missing", "said"),
    [
        (["Refsued"], "Did you mean 'Refused'"),
        ([998], "by column"),
        ({"Age": [998]}, "Did you mean 'age'"),
        ({"age": ["998"]}, "holds numbers"),
    ],
)
def test_a_slip_in_missing_is_refused(ages, missing, said):
    with pytest.raises(RglmError, match=said):
        read_labelled(ages, missing=missing)


def test_missing_takes_a_level_out_of_categories(saved):
    path = saved(pd.DataFrame({"x": [1.0, 2, 9]}), x={1: "yes", 2: "no", 9: "Refused"})
    column = read_labelled(path, missing=["Refused"]).x
    assert (list(column.cat.categories), column.cat.codes.tolist()) == (["yes", "no"], [0, 1, -1])


@pytest.mark.parametrize(
    ("values", "labelled", "numeric"),
    [
        (range(1, 11), [1, 10], True),
        (range(3, 11), [1, 10, 99], True),
        (range(1, 10), [1, 9], True),
        (range(11), [0, 5, 10], True),
        (range(-3, 4), [-3, 3], True),
        ([0, 35, 60, 100], [0, 100], True),
        ([20, 30, 40], [998], True),
        ([-9, 20, 30, 998], [-9, 998], False),
        ([0, 5, 20, 99], [0, 99], False),
        ([1, 2, 3, 4, 5, 9], [1, 5, 9], False),
        (range(1, 9), [1, 7, 8], False),
        ([0, 5, 20], [0], False),
        ([*range(41), 995], [0, 995], False),
        ([*range(41), 95], [0, 95], False),
        ([0, *range(40, 91)], [0, 90], False),
        (range(0, 61, 3), [0, 60], True),
        (range(20), [0, 60], True),
        ([1, 5, 6, 7], [1, 7], True),
    ],
)
def test_only_a_scale_stays_numeric(saved, values, labelled, numeric):
    path = saved(pd.DataFrame({"x": values}, dtype=float), x={code: f"at {code}" for code in labelled})
    assert pd.api.types.is_numeric_dtype(read_labelled(path).x) == numeric


@pytest.mark.parametrize("moved", [merged, partitioned, lambda frame: pickle.loads(pickle.dumps(frame))])
def test_the_files_codes_follow_the_column(saved, moved):
    doses = BIRTHS.race.map({1: 0, 2: 10, 3: 50})
    path = saved(
        BIRTHS.assign(dose=doses, fate=2 - BIRTHS.low, answer=2 - BIRTHS.low),
        low={0: "Survived", 1: "Died"},
        fate={1: "Died", 2: "Survived"},
        answer={1: "Yes", 2: "No"},
        dose={0: "none", 10: "some", 50: "much"},
    )
    data, expected = moved(read_labelled(path)), coef(glm("low ~ dose", binomial, BIRTHS.assign(dose=doses)))
    for outcome in ("low", "factor(low)", "answer", 'fate == "Died"'):
        model = glm(f"{outcome} ~ as.numeric(dose)", binomial, data)
        np.testing.assert_allclose(coef(model), expected, rtol=1e-6)
    assert predict(model, {"dose": ["much"]}).iloc[0] == pytest.approx(expected @ [1, 50])
    with pytest.raises(RglmError, match="either could be the event"):
        glm("fate ~ age", binomial, data)
    with pytest.raises(RglmError, match=r'1 is .Died., so write fate == "Died"'):
        glm("fate == 1 ~ age", binomial, data)


def test_the_categories_mix_with_plain_ones(saved):
    read = read_labelled(saved(BIRTHS, low={0: "no", 1: "yes"})).low
    plain = pd.Series(["yes"], dtype=pd.CategoricalDtype(["no", "yes"], ordered=True))
    assert pd.concat([read, plain]).dtype == plain.dtype


def test_codes_of_0_and_1_do_not_overrule_the_labels(saved):
    with pytest.raises(RglmError, match="its labels say that 'Yes' is"):
        glm("low ~ age", binomial, read_labelled(saved(BIRTHS, low={0: "Yes", 1: "No"})))


def test_long_codes_that_share_a_label_stay_apart(saved):
    path = saved(pd.DataFrame({"x": [1100001.0, 1100002]}), x={1100001: "Other", 1100002: "Other"})
    assert read_labelled(path).x.tolist() == ["Other (1100001)", "Other (1100002)"]


@pytest.mark.parametrize("catalogue", ["FORMATS.SAS7BCAT", "Study.sas7bcat"])
@pytest.mark.parametrize("form", ["RACEF", "racef.", "RACEF8."])
def test_sas_formats_are_found_whatever_their_width_and_case(tmp_path, monkeypatch, catalogue, form):
    pyreadstat.write_xport(BIRTHS[["race"]], tmp_path / "study.xpt", variable_format={"race": form})
    # No free library writes a catalogue.
    (tmp_path / catalogue).touch()
    about = pyreadstat.metadata_container()
    about.value_labels = {"RACEF": {1.0: "white", 2.0: "black", 3.0: "other"}}
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, about))
    assert read_labelled(tmp_path / "study.xpt").race.cat.codes.tolist() == (BIRTHS.race - 1).tolist()


@pytest.mark.parametrize("moved", [merged, partitioned])
def test_as_numeric_takes_no_labelled_code_for_missing_as_an_amount(saved, moved):
    births = BIRTHS.assign(health=BIRTHS.race.mask(BIRTHS.index % 20 == 0, 9))
    path = saved(births, health={1: "good", 2: "fair", 3: "poor", 9: "Refused"})
    data, formula = moved(read_labelled(path)), "low ~ as.numeric(health)"
    with pytest.raises(RglmError, match=r"health is 'Refused'.*missing=\['Refused'\]"):
        glm(formula, binomial, data)
    known = coef(glm("low ~ health", binomial, births, subset="health < 9"))
    for model in (
        glm(formula, binomial, data, subset='health != "Refused"'),
        glm(formula, binomial, moved(read_labelled(path, missing=["Refused"]))),
    ):
        np.testing.assert_allclose(coef(model), known, rtol=1e-6)
    insisted = glm('low ~ ifelse(health == "Refused", 9, as.numeric(health))', binomial, data)
    np.testing.assert_allclose(coef(insisted), coef(glm(formula, binomial, births)), rtol=1e-6)


@pytest.mark.parametrize("term", ["health", "factor(health)"])
def test_a_trend_does_not_rank_a_labelled_code_for_missing(saved, term):
    births = BIRTHS.assign(health=BIRTHS.race.mask(BIRTHS.index % 20 == 0, 9))
    data = read_labelled(saved(births, health={1: "good", 2: "fair", 3: "poor", 9: "Refused"}))
    model = glm(f"low ~ {term}", binomial, data)
    with pytest.raises(RglmError, match=r"missing=\['Refused'\]"):
        trend_test(model, "health")
    with pytest.raises(RglmError, match=r"missing=\['Refused'\]"):
        odds_ratios(model, trend=["health"])
    assert trend_test(model, "health", [1, 2, 3, 2]).scores["Refused"] == 2
    known = update(model, subset='health != "Refused"')
    assert trend_test(known, "health").scores == {"good": 1, "fair": 2, "poor": 3}
