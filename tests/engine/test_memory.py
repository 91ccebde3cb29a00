"""Wide and narrow tables stay within the budget, and what cannot fit is refused."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import rglm
from rglm import RglmError, binomial, capacity, coef, glm, hatvalues, vcov
from rglm.data.narrow import narrowed, stored
from rglm.design.model_frame import assembly
from rglm.engine.matrix import layout
from rglm.formula.parser import parse_formula


def flags(columns, rows):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 2, (columns, rows), dtype=np.int8).T).add_prefix("x")
    return data.assign(y=rng.binomial(1, 0.2 + 0.2 * data.x0))


@pytest.mark.parametrize("kind", ["int8", "bool"])
def test_many_flags_stay_within_the_budget_and_give_the_dense_fit(kind, monkeypatch):
    data = flags(160, 14_000).astype(kind)
    tracemalloc.start()
    model = glm("y ~ .", binomial, data)
    leverages = hatvalues(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * data.size + 50e6
    monkeypatch.setattr(layout, "_SMALL_PROBLEM", np.inf)
    dense = glm("y ~ .", binomial, data)
    np.testing.assert_allclose(coef(model), coef(dense), atol=1e-9)
    np.testing.assert_allclose(vcov(model), vcov(dense), atol=1e-10)
    np.testing.assert_allclose(leverages, hatvalues(dense), rtol=1e-7)


@pytest.mark.parametrize(
    ("last", "size"), [(1, 1), (-129, 2), (0.5, 4), (np.nan, 4), (2**24 + 1, 4), (0.1, 8), (2**31 + 1, 8)]
)
def test_narrowing_loses_nothing(last, size):
    numbers = np.array([*[0.0, 1.0] * 500, 3, last])
    assert narrowed(numbers).itemsize == size
    np.testing.assert_array_equal(narrowed(numbers).astype(float), numbers)


def test_narrow_columns_are_computed_with_at_full_width(cohort, monkeypatch):
    # Products of `age` overflow a byte, and those of `x` round in single precision.
    data = cohort[:3000].assign(
        age=lambda d: d.x.round().astype("int8"), x=lambda d: np.cos(d.x).astype("f4")
    )
    data.loc[5, "x"] = np.nan

    def results():
        model = glm("y ~ age * count + x + I(age * age) + a + region", binomial, data)
        model = pickle.loads(pickle.dumps(model))
        numbers = [
            coef(model),
            rglm.model_matrix(model),
            rglm.standardize(model, "a")["estimate"],
            rglm.odds_ratios(model, include=["a", "x"], crude=True).to_frame().select_dtypes("number"),
            coef(rglm.update(model, "age ~ x + count", family=rglm.gaussian, data=data)),
        ]
        return stored(model.rows.frame.variables), numbers

    _, expected = results()
    monkeypatch.setattr(assembly, "_NARROW_FROM_NUMBERS", 0)
    kept, found = results()
    assert [kept[name].itemsize for name in ("age", "x")] == [1, 4]
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.asarray(one, float), np.asarray(other, float), rtol=1e-9)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda model: rglm.model_matrix(model), "model matrix of 40,000 rows"),
        (lambda model: rglm.dfbeta(model), "each of 40,000 rows"),
        (lambda model: rglm.predict(model, type="terms"), "result of 40,000 rows"),
        (lambda model: rglm.update(model, "y ~ ns(x, 50)"), r"ns\(x, 50\) on 40,000 rows"),
        (lambda model: rglm.update(model, "y ~ poly(x, 5)"), r"poly\(x, 5\) on 40,000 rows"),
        (lambda model: rglm.update(model, "y ~ factor(round(x, 1))"), r"fit with \d+ columns"),
    ],
)
def test_work_that_cannot_fit_is_refused(cohort, call, named, monkeypatch):
    model = glm("y ~ x + a + b + region", binomial, cohort)
    monkeypatch.setattr(capacity, "_SURELY_FITS", 0)
    monkeypatch.setattr(capacity, "_memory", lambda: 1_000_000)
    with pytest.raises(RglmError, match=f"{named}.* would take .* GB"):
        call(model)


def test_the_machine_is_asked_for_its_memory():
    capacity.require_room(2**25 + 1, "A quarter of a gigabyte", "")
    with pytest.raises(RglmError, match="Too much would take 8,000,000"):
        capacity.require_room(10**15, "Too much", "")


def test_columns_kept_together_are_the_fits_own_and_its_refits_share_them(cohort, monkeypatch):
    monkeypatch.setattr(assembly, "_TOGETHER_FROM_NUMBERS", 0)
    data = cohort[:500].assign(z=lambda d: np.cos(d.x)).copy()
    model = glm("y ~ x + z", binomial, data)
    kept = model.rows.frame.variables
    np.testing.assert_array_equal([kept["x"], kept["z"]], [data.x, data.z])
    assert not np.shares_memory(kept["x"], data.x.to_numpy())
    assert model.refit(parse_formula("y ~ z")).rows.frame.variables["z"] is kept["z"]
    some = glm("y ~ x + z", binomial, data, subset="a == 1")
    np.testing.assert_array_equal(some.rows.frame.variables["z"], data.z[data.a == 1])


@pytest.mark.parametrize(("limit", "refused"), [("500000000\n", True), ("max\n", False)])
def test_a_containers_limit_counts(limit, refused, tmp_path, monkeypatch):
    (file := tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(capacity, "_CONTAINER_LIMITS", (file, tmp_path / "absent"))
    assert (capacity._memory() == 500_000_000) is refused
