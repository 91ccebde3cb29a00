import inspect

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
