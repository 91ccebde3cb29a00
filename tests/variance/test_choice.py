"""Which errors a fit gets when `vcov=` is left out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    binomial,
    confint,
    gaussian,
    geeglm,
    glm,
    glm_nb,
    odds_ratios,
    poisson,
    quasibinomial,
    quasipoisson,
    risk_ratios,
    step,
    vcov,
)


@pytest.mark.parametrize(
    ("outcome", "family", "options", "expected"),
    [
        ("y", binomial, {}, "model"),
        ("y", quasibinomial, {}, "model"),
        ("y", binomial, {"freq": "whole"}, "model"),
        ("y", binomial, {"weights": "1 - treated"}, "model"),
        ("y / whole", binomial, {"weights": "whole"}, "model"),
        ("visits", poisson, {}, "model"),
        ("y", poisson, {"offset": "log(w)"}, "model"),
        ("y", poisson, {}, "robust"),
        ("y", gaussian, {}, "robust"),
        ("y", binomial, {"cluster": "ward"}, "robust"),
        ("y", binomial, {"weights": "w"}, "robust"),
        ("y", binomial, {"weights": "whole", "freq": "treated + 1"}, "robust"),
        ("visits", poisson, {"weights": "w"}, "robust"),
        ("visits", quasipoisson, {"weights": "whole"}, "robust"),
        ("level", gaussian, {"weights": "whole"}, "robust"),
    ],
)
def test_defaults(wards, held, outcome, family, options, expected):
    found = vcov(glm(f"{outcome} ~ x", family, held(wards), **options))
    for kind in ("model", "robust"):
        chosen = vcov(glm(f"{outcome} ~ x", family, wards, vcov=kind, **options))
        assert np.allclose(found, chosen, rtol=1e-6, atol=0) == (kind == expected)


@pytest.mark.parametrize("options", [{}, {"cluster": "ward"}])
@pytest.mark.parametrize(("outcome", "family"), [("y", binomial), ("visits", poisson)])
def test_whole_weights_are_refused_with_both_remedies(wards, held, outcome, family, options):
    with pytest.raises(RglmError, match=r'freq=.*vcov="robust"'):
        glm(f"{outcome} ~ x", family, held(wards), weights="whole", **options)


def test_other_fits_refuse_whole_weights_too(wards):
    with pytest.raises(RglmError, match="freq="):
        glm_nb("visits ~ x", wards, weights="whole")
    with pytest.raises(RglmError, match="freq="):
        geeglm("y ~ x", binomial, wards, id="ward", weights="whole")


def test_sampling_weights_have_no_scale_and_leave_the_counts_unweighted(wards):
    small, large = (glm("y ~ treated", binomial, wards, weights=f"w * {k}") for k in (1, 1000))
    assert_allclose(confint(small), confint(large), rtol=1e-6)
    assert f"{wards.y[wards.treated == 1].sum()}/{wards.treated.sum()}" in str(odds_ratios(large))


def test_modified_poisson_has_one_answer(wards):
    m = glm("y ~ treated + x", poisson, wards)
    table = risk_ratios(m).to_frame().query("~reference")
    assert_allclose(table[["conf_low", "conf_high"]], np.exp(confint(m)[1:]))


def test_step_needs_the_models_own_errors(wards):
    with pytest.raises(RglmError, match="robust"):
        step(glm("level ~ x + g", gaussian, wards, weights="w"), trace=0)
    chosen = step(glm("level ~ x + g", gaussian, wards, weights="w", vcov="model"), trace=0)
    assert chosen.formula == "level ~ x"
