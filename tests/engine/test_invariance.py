"""Changes to the data, or to how the engine stores it, that must not change the answer."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from rglm import (
    AIC,
    BIC,
    Gamma,
    RglmError,
    RglmWarning,
    anova,
    binomial,
    coef,
    confint,
    gaussian,
    glm,
    glm_control,
    hatvalues,
    inverse_gaussian,
    poisson,
    predict,
    progress,
    quasipoisson,
    vcov,
)
from rglm.engine.matrix import layout
from rglm.engine.optimise import pilot
from rglm.engine.rows import flags, pattern_cells, rows

MODELS = [
    ("event", binomial),
    ("event", binomial("cloglog")),
    ("count", poisson),
    ("count", quasipoisson("sqrt")),
    ("size", gaussian),
    ("size", Gamma("log")),
    ("size", inverse_gaussian),
]
each_model = pytest.mark.parametrize(("outcome", "family"), MODELS, ids=lambda x: getattr(x, "name", x))


def simulate(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {name: rng.choice(list("pqrstu")[:k], n) for name, k in (("a", 3), ("b", 6), ("c", 2))}
    )
    data["x"], data["z"], data["n"] = rng.normal(50, 9, n), rng.uniform(0, 1, n), rng.integers(1, 4, n)
    mean = np.exp(0.01 * data.x + 0.2 * (data.a == "q"))
    return data.assign(event=rng.binomial(1, mean / 5), count=rng.poisson(mean), size=rng.gamma(9, mean / 9))


def results(model):
    numbers = [model.deviance, model.null_deviance, model.df_residual, AIC(model), BIC(model)]
    return np.concatenate(
        [coef(model), np.diag(vcov(model)), confint(model, 1).iloc[0], numbers, anova(model).iloc[:, -1]]
    )


def assert_same(a, b):
    np.testing.assert_allclose(results(a), results(b), rtol=2e-7, atol=1e-10)


@each_model
def test_shuffling_rows(outcome, family):
    data = simulate(300)
    assert_same(
        *(glm(f"{outcome} ~ x + a * c", family, rows) for rows in (data, data.sample(frac=1, random_state=1)))
    )


@each_model
def test_freq_stands_for_repeated_rows(outcome, family):
    data, formula = simulate(300), f"{outcome} ~ x + a"
    assert_same(
        glm(formula, family, data, freq="n"), glm(formula, family, data.loc[data.index.repeat(data.n)])
    )


@each_model
@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_rescaling_a_column(outcome, family, factor):
    data, formula = simulate(300), f"{outcome} ~ a + x"
    plain, scaled = glm(formula, family, data), glm(formula, family, data.assign(x=data.x * factor))
    np.testing.assert_allclose(confint(scaled).mul([1, 1, 1, factor], axis=0), confint(plain), rtol=1e-7)


@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_rescaling_the_outcome_or_the_weights(factor):
    data = simulate(300)
    plain = glm("size ~ a + x", Gamma, data, weights="z")
    scaled = glm("size ~ a + x", Gamma, data.assign(size=data["size"] * factor), weights=data.z / factor)
    np.testing.assert_allclose(confint(scaled) * factor, confint(plain), rtol=1e-7)


@pytest.mark.parametrize(
    "formula",
    [
        "event ~ x + a + b + c",
        "event ~ a * b + c",
        "count ~ a + b + offset(z)",
        "size ~ 0 + b + C(a, contr.helmert)",
        "size ~ poly(x, 2) * b + z:a:c",
        "cbind(count, n) ~ b:x:z + a",
    ],
)
@pytest.mark.parametrize("cells", [8, 8192])
@pytest.mark.filterwarnings("ignore:The counts of .* are overdispersed")
def test_folding_patterns_blocks_and_pilots(formula, cells, monkeypatch):
    data = simulate(1900)
    family = {"count": poisson, "size": gaussian}.get(formula.split()[0], binomial)
    monkeypatch.setattr(layout, "_SMALL_PROBLEM", np.inf)
    plain = glm(formula, family, data, weights="n", vcov="model")
    for module, name, value in [
        (layout, "_SMALL_PROBLEM", 0),
        (layout, "_CELLS_IN_ONE_GROUP", cells),
        (layout, "_CELLS_IN_EACH_GROUP", cells),
        (layout, "_DENSE_TABLE_PRODUCTS", cells**2),
        (pattern_cells, "_FEWEST_ROWS", 100),
        (rows, "BLOCK_ROWS", 700),
        (rows, "_KEPT_NUMBERS", 0),
        (pilot, "_FROM_ROWS", 0),
        (pilot, "_STEP", 2),
    ]:
        monkeypatch.setattr(module, name, value)
    folded = glm(formula, family, data, weights="n", vcov="model")
    assert folded.rows.encoder.layout.parts
    assert_same(folded, plain)
    form = plain.solution.maximum.covariance
    leverages = [
        m.rows.per_row(lambda b, m=m: m.rows.encoder.quadratic_form(m.solution.maximum.covariance)(b.x))
        for m in (plain, folded)
    ]
    dense = plain.rows.per_row(lambda block: block.x.dense())
    np.testing.assert_allclose(leverages, [np.einsum("ji,jk,ki->i", dense, form, dense)] * 2, rtol=1e-6)


@pytest.mark.parametrize("start", [[50, 0], [-700, 3], [0, 1e6]])
@pytest.mark.parametrize("family", [binomial, binomial("probit"), binomial("log"), poisson], ids=repr)
def test_starting_values_do_not_matter(start, family):
    data = simulate(300)
    np.testing.assert_allclose(
        coef(glm("event ~ x", family, data, start=start)), coef(glm("event ~ x", family, data))
    )


def test_one_step_is_newtons_and_warns():
    data = {"y": [1] * 7 + [0] * 3}
    with pytest.warns(RglmWarning, match="did not converge"):
        model = glm("y ~ 1", binomial, data, start=[0], control=glm_control(maxit=1))
    assert (coef(model).item(), model.iter, model.converged) == (pytest.approx(0.2 / 0.25), 1, False)


def test_a_likelihood_without_a_maximum_is_an_error():
    data = {"y": [-1.0, -2, -1.5, 3, 4, 5], "g": list("aaabbb")}
    with pytest.raises(RglmError, match="did not converge"):
        glm("y ~ g", gaussian("log"), data)


def test_a_fit_survives_edits_and_pickles_without_other_columns():
    data = simulate(300).assign(name=[f"secret{k}" for k in range(300)])
    model = glm("event ~ ns(x, 2) + a", binomial("probit"), data)
    before = results(glm("event ~ ns(x, 2) + a", binomial("probit"), data))
    data.loc[:, ["x", "event"]] = 0
    stored = pickle.dumps(model)
    assert b"secret" not in stored
    np.testing.assert_array_equal([results(model), results(pickle.loads(stored))], [before, before])


def test_threads_get_the_same_answer_and_leave_blas_as_it_was(monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_ROWS", 1000)
    data = simulate(5000)

    def work(_):
        return results(glm("event ~ x + a * b", binomial, data))

    with threadpool_limits(1):
        alone = work(None)
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        settings = threadpool_info()
        found = list(pool.map(work, range(4)))
        assert threadpool_info() == settings
    np.testing.assert_array_equal(found, [alone] * 4)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_to_a_person(terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    confint(glm("event ~ x", binomial, simulate(100)))
    shown = capsys.readouterr().err
    assert ("Fitting" in shown, "Profiling" in shown) == (terminal, terminal)


@pytest.mark.parametrize(
    "terms", ["u + v + b", "u * x + v", "u * b + x:v:b", "0 + u + v + x", "u + I(1 - u) + x"]
)
@pytest.mark.filterwarnings("ignore:One coefficient is aliased")
def test_zero_one_columns_fitted_as_factors(terms, monkeypatch):
    data = simulate(1900).assign(u=lambda rows: rows.n % 2, v=lambda rows: 1.0 * (rows.z > 0.7))
    plain = glm(f"event ~ {terms}", binomial, data)
    monkeypatch.setattr(flags, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(pattern_cells, "_FEWEST_ROWS", 100)
    monkeypatch.setattr(layout, "_SMALL_PROBLEM", 0)
    recoded = glm(f"event ~ {terms}", binomial, data)
    assert recoded.solution.plain.rows.source is not recoded.rows.source
    assert_same(recoded, plain)
    np.testing.assert_allclose(hatvalues(recoded), hatvalues(plain), rtol=1e-7)
    halves = data.head().assign(u=0.5)
    np.testing.assert_allclose(*(predict(m, halves, se_fit=True) for m in (recoded, plain)), rtol=1e-7)
