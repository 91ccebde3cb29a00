import pickle

import numpy as np
import pandas as pd
import pytest

from rglm import AIC, clogit, coef, gaussian, glm, load_data, summary, vcov


def test_a_summary_has_rs_fields():
    model = glm("bwt ~ smoke + age", gaussian, load_data("birthwt"))
    found = summary(model)
    assert (found.aic, found.deviance, found.df_residual) == (AIC(model), model.deviance, 186)
    assert found.dispersion == pytest.approx(model.deviance / 186)
    np.testing.assert_allclose(found.cov_unscaled * found.dispersion, vcov(model))
    assert list(coef(found)) == ["Estimate", "Std. Error", "t value", "Pr(>|t|)"]


def test_a_pickled_summary_prints_but_holds_no_rows():
    data = pd.concat([load_data("infert")] * 20)
    for model in (glm("age ~ induced", gaussian, data), clogit("case ~ induced + strata(stratum)", data)):
        stored = pickle.dumps(summary(model))
        assert len(stored) < len(data)
        assert repr(pickle.loads(stored)) == repr(summary(model))
