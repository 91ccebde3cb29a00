import inspect

import pytest

import rglm

FIELDS = {"deviance", "df_residual"}


def test_every_function_of_a_model_is_its_method():
    model = rglm.glm("y ~ smoking", rglm.binomial, rglm.load_data("ihd"))
    functions = dict(inspect.getmembers(rglm, inspect.isfunction))
    of_models = {
        name
        for name, function in functions.items()
        if str(inspect.signature(function)).startswith(("(model:", "(*models:"))
    }
    assert {"confint", "odds_ratios", "predict", "update"} <= of_models
    of_models.remove("brant")  # Only a fit from polr has it.
    assert all(getattr(model, name).__func__ is functions[name] for name in of_models - FIELDS)
    assert all(getattr(model, name) == functions[name](model) for name in FIELDS)


def test_a_refused_field_is_absent_and_says_why(study, imputed):
    survey = rglm.svydesign("~psu", strata="~stratum", weights="~w", nest=True, data=study)
    likelihood = ["aic", "deviance", "null_deviance"]
    for model, refused in [
        (rglm.glm("y ~ x", rglm.binomial, study), []),
        (rglm.geeglm("y ~ x", rglm.binomial, study, id="ward"), likelihood),
        (rglm.svyglm("y ~ x", survey, family=rglm.binomial), likelihood),
        (rglm.clogit("y ~ x + strata(set)", study), ["fitted_values"]),
        (
            rglm.pool([rglm.glm("y ~ x", rglm.binomial, each) for each in imputed]),
            [*likelihood, "fitted_values"],
        ),
    ]:
        assert [name for name in [*likelihood, "fitted_values"] if not hasattr(model, name)] == refused
        for name in refused:
            with pytest.raises(rglm.RglmError, match="not available for this model"):
                getattr(model, name)


def test_a_field_of_another_kind_of_model_names_that_kind(study):
    model = rglm.glm("y ~ x", rglm.binomial, study)
    assert not any(hasattr(model, name) for name in ("theta", "sets", "correlation", "clusters", "fmi"))
    with pytest.raises(rglm.RglmError, match="glm_nb"):
        _ = model.theta
