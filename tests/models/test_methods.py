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
        assert {name for name in dir(model) if not hasattr(model, name)} - {"theta", "SE_theta"} == set(
            refused
        )
        for name in refused:
            with pytest.raises(rglm.RglmError) as refusal:
                getattr(model, name)
            assert any(reason in str(refusal.value) for reason in model.refusals.values())
