"""What is read and how often, what is kept, and what is refused."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import rglm
from rglm import RglmError, binomial, glm


def test_factors_alone_are_read_once(people, watched):
    table, reader = watched(people)
    model = glm("y ~ sex + region + factor(dose)", binomial, table, subset="!smoker")
    for result in (model.summary(), model.confint(), model.anova(), model.odds_ratios(crude=True)):
        str(result)
    rglm.standardize(model, "sex")
    assert reader.passes == 1
    assert reader.columns == {"y", "sex", "region", "dose", "smoker"}


def test_rates_are_fitted_in_two_passes(people, watched):
    table, reader = watched(people)
    glm("visits ~ sex + region + offset(log(years))", rglm.poisson, table)
    assert reader.passes == 2


def test_a_large_fit_takes_four_passes(watched):
    rng, n = np.random.default_rng(5), 200_000
    large = pd.DataFrame({"x": rng.normal(size=n), "group": rng.integers(0, 4, n)})
    large["y"] = rng.binomial(1, 1 / (1 + np.exp(1 - large.x / 2)))
    table, reader = watched(large)
    found, expected = (glm("y ~ x + factor(group)", binomial, data) for data in (table, large))
    assert reader.passes == 4
    assert_frame_equal(found.tidy(), expected.tidy(), rtol=1e-8, atol=1e-10)


def test_a_pass_is_spared_where_the_sample_forecasts_the_information_well(watched):
    rng, n = np.random.default_rng(5), 1_500_000
    large = pd.DataFrame({"x": rng.uniform(-1, 1, n)})
    large["y"] = rng.binomial(1, 1 / (1 + np.exp(-large.x / 5)))
    table, reader = watched(large)
    found, expected = (glm("y ~ x", binomial, data) for data in (table, large))
    assert reader.passes == 3
    assert_frame_equal(found.tidy(), expected.tidy(), rtol=1e-8, atol=1e-12)
    assert found.solution.maximum.deviance == pytest.approx(expected.deviance, abs=1e-7)


def test_crude_fits_share_their_passes(people, watched):
    table, reader = watched(people, [0, 700, 1500])
    model, passes = glm("y ~ age + bmi + years + cost", binomial, table), []
    for include in (["age"], ["age", "bmi", "years", "cost"]):
        before = reader.passes
        model.odds_ratios(crude=True, include=include)
        passes.append(reader.passes - before)
    assert passes[1] <= passes[0] + 4


def test_more_models_than_are_fitted_at_once(people, split):
    scope = "~ . + " + " + ".join(f"I(age > {years})" for years in range(30, 80, 5))
    tables = split(people, [0, 700, 1500]), people
    found, expected = (rglm.add1(glm("y ~ bmi", binomial, data), scope) for data in tables)
    assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), rtol=1e-8)


def test_a_dask_column_beside_data_in_memory_is_not_collected(people, watched):
    table, reader = watched(people)
    for call in (
        lambda: glm("y ~ age", binomial, people, weights=table.w),
        lambda: glm("y ~ age", binomial, {"y": table.y, "age": table.age}),
        lambda: rglm.vcovCL(glm("y ~ age", binomial, people), cluster=table.clinic),
    ):
        with pytest.raises(RglmError, match="is a Dask Series"):
            call()
    assert reader.reads == 0


def test_new_rows_in_memory_can_be_scored(people, split):
    found, expected = (glm("y ~ age", binomial, data) for data in (split(people), people))
    assert rglm.roc(found, people).auc == pytest.approx(rglm.roc(expected, people).auc)


def test_limits_advance_together(people, watched):
    table, reader = watched(people)
    model = glm("y ~ age + bmi + sex + region + stage", binomial, table)
    before = reader.passes
    model.confint()
    assert reader.passes - before <= 4


def test_a_crude_fit_reads_its_own_columns_and_those_with_gaps(people, watched):
    table, reader = watched(people)
    model = glm("y ~ age + bmi + sex + years", binomial, table)
    reader.columns.clear()
    model.refit(rglm.formula.parser.parse_formula("y ~ sex"))
    assert reader.columns == {"y", "sex", "bmi"}


def test_parquet_columns_that_are_not_used_are_not_read(people, dd, tmp_path):
    import pyarrow.parquet as pq

    path = tmp_path / "people.parquet"
    people.reset_index(drop=True).to_parquet(path)
    group = pq.read_metadata(path).row_group(0)
    unused = next(c for c in map(group.column, range(group.num_columns)) if c.path_in_schema == "cost")
    with path.open("r+b") as file:
        file.seek(unused.dictionary_page_offset or unused.data_page_offset)
        file.write(b"\xff" * unused.total_compressed_size)
    with pytest.raises(OSError, match="deserialize"):
        dd.read_parquet(path).compute()
    found, expected = (
        glm("y ~ age + stage + sex", binomial, data) for data in (dd.read_parquet(path), people)
    )
    assert_frame_equal(found.vcov(), expected.vcov(), rtol=1e-8)


@pytest.mark.parametrize(
    "change", [lambda t: t.assign(age=t.age + 1), lambda t: t.assign(y=np.roll(t.y, 1)), lambda t: t[:-1]]
)
def test_a_table_that_changes_is_refused(people, watched, change):
    table, reader = watched(people, [0, 700, 1500])
    model = glm("y ~ age + sex", binomial, table)
    reader.table = change(people)
    with pytest.raises(RglmError, match="other values than when it was first read"):
        model.confint()


def test_assigning_to_the_table_does_not_change_a_fit(people, split):
    table = split(people)
    model = glm("y ~ age", binomial, table)
    table["age"] = 1.0
    assert model.deviance == pytest.approx(glm("y ~ age", binomial, people).deviance)


def test_a_saved_fit_holds_no_table(people, dd):
    table = dd.from_pandas(people.astype({"secret": "category"}), npartitions=3)
    mixed, factors = (glm(formula, binomial, table) for formula in ("y ~ age + sex", "y ~ sex + stage"))
    saved = pickle.dumps((mixed, factors))
    assert b"never read" not in saved
    assert people.cost.to_numpy()[:1].tobytes() not in saved
    loaded, patterns = pickle.loads(saved)
    assert str(loaded.summary()) == str(mixed.summary())
    assert_frame_equal(
        patterns.odds_ratios(crude=True).to_frame(), factors.odds_ratios(crude=True).to_frame()
    )
    with pytest.raises(RglmError, match="does not keep its Dask table"):
        loaded.confint()
    assert_frame_equal(rglm.update(loaded, data=table).confint(), mixed.confint())


@pytest.mark.parametrize(
    "call",
    [
        *(rglm.residuals, rglm.hatvalues, rglm.rstandard, rglm.cooks_distance, rglm.dfbeta, rglm.augment),
        *(
            rglm.model_matrix,
            rglm.model_frame,
            rglm.roc,
            rglm.classification,
            rglm.hosmer_lemeshow,
            rglm.plot,
        ),
        lambda m: rglm.predict(m, type="terms"),
        lambda m: rglm.pool([m, m]),
        lambda m: rglm.augment(m, newdata=m.frame.data),
        lambda m: rglm.update(m, weights=np.ones(1500)),
        lambda m: rglm.update(m, subset=m.frame.data.age > 50),
        lambda m: rglm.anova(m, rglm.update(m, data=m.frame.data.compute())),
        lambda m: rglm.clogit("y ~ age + strata(clinic)", m.frame.data),
        lambda m: rglm.geeglm("y ~ age", binomial, m.frame.data, id="clinic"),
        lambda m: rglm.svydesign("~clinic", data=m.frame.data),
        lambda m: rglm.table_one("y ~ age", m.frame.data),
    ],
)
def test_the_rest_is_refused(people, split, call):
    with pytest.raises(RglmError, match="Dask"):
        call(glm("y ~ sex + smoker", binomial, split(people, [0, 1500])))


def test_a_long_pass_shows_progress(people, split, monkeypatch, capsys):
    monkeypatch.setattr("rglm.progress._DELAY_SECONDS", 0)
    monkeypatch.setattr("rglm.progress._watched", lambda: True)
    glm("y ~ sex", binomial, split(people))
    assert "Reading partitions" in capsys.readouterr().err


def test_an_error_in_one_job_ends_them_all(people, split):
    source = glm("y ~ age", binomial, split(people)).rows.source

    def job(divisor):
        return source.total(lambda frame: frame.size) // divisor + source.total(lambda frame: frame.size)

    assert source.each(job, [1, 3], "Counting") == [3000, 2000]
    with pytest.raises(ZeroDivisionError):
        source.each(job, [1, 0, 3], "Counting")


def test_a_function_of_the_other_rows_is_refused(people, split):
    with pytest.raises(RglmError, match="one partition at a time"):
        glm("y ~ centred(age)", binomial, split(people), env={"centred": lambda x: x - x.mean()})


def test_a_fit_in_memory_imports_neither_dask_nor_other_slow_modules():
    code = (
        "from rglm import *; import sys; glm('y ~ smoking', binomial, load_data('ihd')); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"dask", "matplotlib", "docx", "openpyxl", "scipy.optimize", "scipy.stats"} & {
        *modules.split()
    }
