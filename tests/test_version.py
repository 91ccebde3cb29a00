import copy
import pickle

import pytest

from rglm import RglmError, binomial, coef, glm, load_data, mice, version


def test_a_pickle_from_another_version_asks_for_a_refit(monkeypatch):
    model = glm("low ~ smoke", binomial, load_data("birthwt"))
    assert coef(copy.deepcopy(model)).equals(coef(copy.copy(model)))
    monkeypatch.setattr(version, "VERSION", "0.1.9")
    # That version kept its classes elsewhere.
    saved = pickle.dumps(model).replace(b"public_fit", b"other_file")
    monkeypatch.undo()
    with pytest.raises(RglmError, match=r"pickled by rglm 0\.1\.9.*fit the model again"):
        pickle.loads(saved)


def test_so_do_imputations(monkeypatch):
    imputed = mice(load_data("pima"), "diabetes ~ skin", m=2, maxit=1, seed=1)
    saved = pickle.dumps(imputed)
    assert pickle.loads(saved)[0].equals(imputed[0])
    monkeypatch.setattr(version, "VERSION", "9.9")
    with pytest.raises(RglmError, match=r"this is rglm 9\.9.*impute them again"):
        pickle.loads(saved)
