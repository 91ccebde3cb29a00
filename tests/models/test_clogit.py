from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from rglm import RglmError, RglmWarning, anova, binomial, clogit, coef, confint, glm, logLik, summary, vcov
from rglm.engine.rows import rows
from rglm.models.clogit import matched


@pytest.mark.parametrize("number", range(8))
def test_matches_survival(recorded, study, number):
    case = recorded("designs")["clogit"][number]
    m = clogit(case["formula"], study, subset=case["subset"])
    assert list(coef(m).index) == list(case["coef"])
    assert_allclose(coef(m), list(case["coef"].values()), rtol=1e-7)
    assert_allclose(vcov(m), case["vcov"], rtol=1e-7)
    assert_allclose([-m.null_deviance / 2, logLik(m)], case["loglik"], rtol=1e-11)
    assert_allclose([m.nobs(), m.BIC()], [case["nobs"], case["BIC"]])


def test_profile_limits_match_survival(recorded, study):
    m = clogit("y ~ x + smoke + strata(set)", study)
    assert_allclose(confint(m).loc["smoke"], recorded("designs")["clogit_limits"], rtol=1e-6)


def test_criteria_warn_when_only_controls_were_lost(study):
    study["z"] = study.age.mask((study.y == 0) & (study.x > 1))
    with pytest.warns(RglmWarning, match="different numbers of rows"):
        clogit("y ~ x + strata(set)", study).AIC(clogit("y ~ z + strata(set)", study))


def test_pairs_give_mcnemars_odds_ratio():
    pairs = [(1, 0)] * 30 + [(0, 1)] * 12 + [(1, 1)] * 9 + [(0, 0)] * 20
    data = {"exposed": np.ravel(pairs), "case": [1, 0] * 71, "pair": np.repeat(np.arange(71), 2)}
    m = clogit("case ~ exposed + strata(pair)", data)
    assert_allclose([np.exp(coef(m).item()), vcov(m).iat[0, 0]], [30 / 12, 1 / 30 + 1 / 12])


@pytest.mark.parametrize("cells", [(3, 1, 2, 4), (40, 900, 3, 700), (30_000, 50_000, 20_000, 70_000)])
def test_one_table_of_any_size_gives_fishers_estimate(cells):
    a, b, c, d = cells
    m = clogit("y ~ x + strata(s)", {"y": [1, 0, 1, 0], "x": [1, 1, 0, 0], "s": 1, "n": cells}, freq="n")
    support = np.arange(max(0, a - d), min(a + b, a + c) + 1)
    chances = special.softmax(
        stats.hypergeom.logpmf(support, sum(cells), a + b, a + c) + coef(m).item() * support
    )
    assert_allclose(chances @ support, a, rtol=1e-9)
    assert_allclose(chances @ (support - a) ** 2, 1 / vcov(m).iat[0, 0], rtol=1e-7)


@pytest.mark.parametrize("slope", [0, 0.5, 8, 300])
def test_the_likelihood_is_the_sum_over_subsets_at_any_slope(slope):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=36), "s": np.repeat(range(4), 9)})
    data["y"] = np.concatenate([np.arange(9) < cases for cases in (1, 2, 5, 8)]).astype(int)
    expected = sum(
        slope * (part.x @ part.y)
        - special.logsumexp([slope * sum(c) for c in combinations(part.x, part.y.sum())])
        for _, part in data.groupby("s")
    )
    m = clogit("y ~ strata(s)", data, offset=slope * data.x)
    assert_allclose(logLik(m), expected, rtol=1e-12)


def test_freq_and_cbind_equal_the_expanded_rows(study):
    counts = pd.concat([study.assign(y=1, n=study.events), study.assign(y=0, n=study.trials - study.events)])
    expanded = clogit("y ~ x + g + strata(set)", counts.iloc[np.repeat(np.arange(len(counts)), counts.n)])
    for m in (
        clogit("y ~ x + g + strata(set)", counts, freq="n"),
        clogit("cbind(events, trials - events) ~ x + g + strata(set)", study),
    ):
        assert_allclose(vcov(m), vcov(expanded), rtol=1e-8)
        assert_allclose([*coef(m), logLik(m)], [*coef(expanded), logLik(expanded)], rtol=1e-9)


def test_small_blocks_keep_sets_whole(study, monkeypatch):
    whole = clogit("y ~ x + g + strata(set)", study)
    monkeypatch.setattr(rows, "BLOCK_ROWS", 7)
    monkeypatch.setattr(matched, "_KEPT_NUMBERS", 0)
    assert_allclose(vcov(clogit("y ~ x + g + strata(set)", study)), vcov(whole), rtol=1e-9)


def test_uninformative_sets_are_counted(study):
    m = clogit("y ~ x + strata(set)", study)
    share = study.groupby("set").y.mean()
    assert (m.sets, m.informative_sets) == (len(share), ((share > 0) & (share < 1)).sum())
    assert f"{(share == 0).sum()} sets uninformative for lack of a case" in str(summary(m))


@pytest.mark.parametrize("term", ["band", "poly(set, 2)", "factor(set %% 3)"])
def test_a_matching_variable_is_explained(study, term):
    with pytest.warns(RglmWarning, match="constant within each matched set"):
        m = clogit(f"y ~ x + {term} + strata(set)", study)
    assert coef(m).iloc[1:].isna().all()
    assert_allclose(coef(m)["x"], coef(clogit("y ~ x + strata(set)", study))["x"])


def test_nesting_is_judged_within_sets(study):
    large = clogit("y ~ x + smoke + strata(set)", study)
    shifted = clogit("y ~ I(x + set) + strata(set)", study)
    assert_allclose(anova(shifted, large)["Deviance"].iloc[1], anova(large)["Deviance"].iloc[2])
    assert_allclose(anova(shifted, large, test="Wald").iloc[1, -1], summary(large).coefficients.iloc[1, 3])
    with pytest.raises(RglmError, match="not nested"):
        anova(clogit("y ~ age + strata(set)", study), large)
    with pytest.raises(RglmError, match="different strata"):
        anova(clogit("y ~ x + strata(site)", study), large)


@pytest.mark.parametrize(("outcome", "sets"), [("case", "one"), ("y", "set"), ("y", "site")])
def test_separation_leaves_the_other_estimates_finite(study, outcome, sets):
    study["rare"] = (study[outcome] == 1) & (study.age > 72)
    with pytest.warns(RglmWarning, match="Separation: rare"):
        m = clogit(f"{outcome} ~ x + rare + strata({sets})", study)
    rest = clogit(f"{outcome} ~ x + strata({sets})", study[~study.rare])
    assert_allclose([*coef(m), logLik(m)], [coef(rest).item(), np.inf, logLik(rest)], rtol=1e-8)
    assert_allclose(confint(m).loc["x"], confint(rest).loc["x"], rtol=1e-6)
    low, high = confint(m).iloc[1]
    held = clogit(f"{outcome} ~ x + strata({sets})", study, offset=low * study.rare)
    assert_allclose([held.deviance - m.deviance, high], [stats.chi2.ppf(0.95, 1), np.inf], rtol=1e-6)


@pytest.mark.parametrize("sets", ["one", "site"])
def test_complete_separation(study, sets):
    with pytest.warns(RglmWarning, match="Separation"):
        m = clogit(f"case ~ I(x - 9 * case) + strata({sets})", study)
    assert (coef(m).item(), m.deviance) == (-np.inf, 0)
    assert -np.inf < confint(m).iat[0, 1] < 0


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x", r"strata\(set\)"),
        ("y ~ x + strata(y)", "None of the 2 sets of y"),
        ("I(events / trials) ~ x + strata(set)", "not whole"),
    ],
)
def test_refusals(study, formula, message):
    with pytest.raises(RglmError, match=message):
        clogit(formula, study)


def test_glm_points_to_clogit(study):
    with pytest.raises(RglmError, match="clogit"):
        glm("y ~ x + strata(set)", binomial, study)
