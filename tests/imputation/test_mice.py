"""What `mice` keeps, what it refuses, and what it prints."""

import pickle

import numpy as np
import pandas as pd
import pytest

from rglm import RglmError, RglmWarning, binomial, coef, glm, load_data, mice, poisson

QUICK = {"m": 2, "maxit": 2, "seed": 1}


def test_only_the_gaps_change(people):
    before = people.copy()
    imp = mice(people, **QUICK)
    pd.testing.assert_frame_equal(people, before)
    assert len(list(imp)) == len(imp) == 2
    for table in imp:
        assert table.notna().all(axis=None)
        assert table.attrs["variable_labels"] == {"x": "Exposure"}
        pd.testing.assert_frame_equal(table.mask(people.isna().to_numpy()), people)
        assert all(table[name].isin(people[name].dropna()).all() for name in people)


def test_later_edits_reach_neither_way(people):
    imp = mice(people, "y ~ x + z", **QUICK)
    first = imp[0].copy()
    people.iloc[:, 1] = 0.0
    edited = imp[0]
    edited.iloc[:, 1] = 1.0
    pd.testing.assert_frame_equal(imp[0], first)


@pytest.mark.parametrize("formula", [None, "y ~ x * sex + grade"])
def test_a_seed_gives_the_same_tables(people, formula):
    chosen = mice(people, formula, m=2, maxit=1)
    assert mice(people, formula, m=2, maxit=1, seed=chosen.seed)[1].equals(chosen[1])
    assert not mice(people, formula, m=2, maxit=1, seed=chosen.seed + 1)[1].equals(chosen[1])
    assert not chosen[0].equals(chosen[1])


def test_each_library_gets_its_own_tables_back(people, as_table):
    data = people[["y", "z", "x", "sex"]].reset_index(drop=True)
    imp = mice(as_table(data), **QUICK)
    assert type(imp[0]) is type(as_table(data))
    expected = coef(glm("y ~ x + sex", binomial, mice(data, **QUICK)[0]))
    pd.testing.assert_series_equal(coef(glm("y ~ x + sex", binomial, imp[0])), expected)


def test_many_tables_cost_little_more_than_one(people):
    wide = people.assign(**{f"extra{number}": people.z + number for number in range(50)})
    imp = mice(wide, "y ~ x + z", m=30, maxit=1, seed=1)
    assert len(pickle.dumps(imp)) < 1.1 * len(pickle.dumps(wide))
    first, second = (fit.frame.contents.columns for fit in glm("y ~ x + z", binomial, imp).imputations[:2])
    assert first["z"] is second["z"]


def test_the_printout_says_what_was_done_to_each_column(people):
    unusable = {"id": range(300), "note": [f"n{k}" for k in range(300)], "empty": np.nan}
    data = people.assign(**unusable, ticked=np.where(people.z > 0, 1, np.nan))
    imp = mice(data, **QUICK)
    text = " ".join(repr(imp).split())
    gaps = people.x.isna().sum()
    assert f"x {gaps} {gaps / 3:.1f} predictive mean matching" in text
    for name, method in {"sex": "logistic", "grade": "ordinal", "region": "multinomial"}.items():
        assert f"{name} {people[name].isna().sum()} {people[name].isna().mean() * 100:.1f} {method}" in text
    for words in ("free text): id and note.", "(nothing observed): empty.", "(only one value): ticked."):
        assert words in text
    assert imp[0].ticked.isna().sum() == data.ticked.isna().sum()


def test_a_formula_says_which_numbers_are_categories(people):
    data = people.assign(a=people.visits.clip(0, 2), b=people.visits.clip(1, 3).to_numpy()[::-1])
    imp = mice(data, "y ~ factor(a) + ordered(b)", **QUICK)
    assert [imp.imputation.gaps[name].method.name for name in "ab"] == ["MULTINOMIAL", "ORDINAL"]
    assert imp[0].x.isna().any()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + empty", {}, "empty cannot be imputed: it has nothing observed"),
        ("y ~ x", {"auxiliary": "ticked"}, "If a blank means no"),
        ("y ~ x + note", {}, "note looks like an identifier"),
        ("y ~ x + coded", {}, "coded is 999"),
        ("y ~ x + ifelse(coded == 999, NA, coded)", {}, "coded is 999"),
        (None, {}, "coded is 999.*Without a formula"),
        ("y ~ beds + (1 | site)", {}, "beds has one value for each site"),
        ("z ~ x", {}, "family=gaussian"),
        ("~ x + z", {}, "with its outcome"),
        ("y ~ x + sexx", {}, "Did you mean 'sex'"),
        ("y ~ scarce + z + factor(site)", {}, "scarce is observed in 10 rows"),
        (None, {"auxiliary": ["z"]}, "every column is used"),
        ("y ~ x", {"m": 1}, "m must be a whole number from 2"),
        ("y ~ x", {"maxit": 0}, "maxit must be"),
        ("y ~ x", {"seed": 1.5}, "seed must be"),
    ],
)
def test_refusals(people, formula, options, message):
    data = people.assign(
        empty=np.nan,
        ticked=np.where(people.z > 0, 1, np.nan),
        note=[f"n{k}" for k in range(300)],
        coded=people.visits.fillna(999),
        beds=np.where(people.x.isna(), np.nan, 10 * people.site),
        scarce=np.where(np.arange(300) < 10, people.z**2, np.nan),
    )
    with pytest.raises(RglmError, match=message):
        mice(data, formula, **QUICK | options)


def test_a_lone_99_does_not_become_a_code_by_being_drawn():
    imp = mice(load_data("pima"), m=30, maxit=1, seed=1)
    repeated = [table for table in imp if (table.skin == 99).sum() > 1]
    assert glm("diabetes ~ skin", binomial, repeated[0]).converged
    assert glm("diabetes ~ skin", binomial, imp).converged


def test_a_table_without_gaps_is_pointed_out(people):
    with pytest.warns(RglmWarning, match="Nothing was imputed"):
        mice(people, "y ~ z", **QUICK)


@pytest.mark.parametrize(
    ("formula", "family", "outcome"),
    [
        ("x > 0 ~ z * sex", binomial, "x"),
        ("visits ~ x * sex + offset(z)", poisson, "visits"),
        ("grade ~ x * z", binomial, "grade"),
        ("region ~ ns(x, 2)", binomial, "region"),
    ],
)
def test_outcomes_are_imputed_too(people, formula, family, outcome):
    assert mice(people, formula, family=family, **QUICK)[0][[outcome, "x"]].notna().all(axis=None)


def test_part_of_an_outcome_is_left_alone(people):
    imp = mice(people, "cbind(visits, site) ~ x", **QUICK)
    assert imp[0].visits.equals(people.visits)
    assert imp[0].x.notna().all()


def test_the_plot_has_chains_and_values_for_each_variable(people):
    imp = mice(people, m=3, maxit=2, seed=1)
    chains, _, _, values = imp.plot(["x", "grade"]).axes
    assert chains.get_title("left") == "Exposure"
    last = [line.get_ydata()[-1] for line in chains.lines[:3]]
    np.testing.assert_allclose(last, [table.x[people.x.isna().to_numpy()].mean() for table in imp], atol=1e-6)
    shares = 100 * people.grade.value_counts(normalize=True, sort=False)[:3]
    np.testing.assert_allclose([bar.get_height() for bar in values.patches], shares)
    with pytest.raises(RglmError, match="'z' was not imputed"):
        imp.plot("z")


def test_sparse_identifiers_are_left_out_and_large_amounts_are_not(people):
    rng = np.random.default_rng(1)
    numbers = {
        "number": rng.choice(5000, 300, replace=False),
        "income": rng.choice(10**6, 300, replace=False),
    }
    imp = mice(people[["y", "x"]].assign(**numbers), m=2, maxit=1, seed=1)
    assert list(imp.left_out) == ["number"]
