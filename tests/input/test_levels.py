"""A model keeps no names that it does not need."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import skstump
from skstump.export import to_onnx
from skstump.inspection import oob_permutation_importance
from tests.input.readers import Regressor, dense

AGE = np.random.default_rng(0).random(40)


def test_levels_of_one_row_and_its_copies_are_pooled():
    X = pd.DataFrame({"town": ["Ely", "York"] * 18 + ["Abingdon", "Hull", "Rye", None], "age": AGE})
    X = X.iloc[np.r_[:40, 36, 36]]
    model = Regressor().fit(X, X.age)
    assert model.schema_.columns[0].levels == ("Ely", "York")
    assert_array_equal(model.training_.X[34:, 0], [0, 1, 2, 2, 2, np.nan, 2, 2])
    assert_array_equal(model._read(X), model.training_.X)


def test_a_column_of_single_levels_still_tells_present_from_missing():
    for values in [f"p{i}@example.org" for i in range(39)], list(range(39)):
        X = pd.DataFrame({"id": pd.Categorical([*values, None])})
        with pytest.warns(UserWarning, match="separator"):
            model = Regressor().fit(X, AGE)
        assert not set(model.schema_.columns[0].levels) & set(values)
        assert_array_equal(model.training_.X.ravel(), [1] * 39 + [np.nan])
        assert_array_equal(model._read(X), model.training_.X)


def test_sparse_levels_are_pooled_like_dense_ones():
    X = np.c_[AGE, [0, 7, 8, *[3] * 35, 5, 5]]
    for form in np.array, sparse.csr_array:
        model = Regressor(categorical_features=[1]).fit(form(X), AGE)
        assert_array_equal(dense(model.training_.X), np.c_[AGE, [2, 2, 2, *[0] * 35, 1, 1]])


def patients():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "email": [f"p{i}@once.example" for i in range(400)],
            "doctor": [f"d{i % 8}@often.example" for i in range(400)],
            "age": rng.random(400),
        }
    )
    return X, 100 * X.age + rng.normal(size=400)


SHALLOW = {"max_depth": 1, "max_features": None}


@pytest.mark.parametrize(
    ("model", "secret"),
    [
        (skstump.BreimanForestRegressor(20), b"once.example"),
        (skstump.StumpBoostRegressor(500), b"once.example"),
        (skstump.BreimanForestRegressor(20, **SHALLOW), b".example"),
        (skstump.DebiasedForestRegressor(20, max_stages=2, **SHALLOW), b".example"),
        (skstump.StumpBoostRegressor(5), b".example"),
    ],
)
def test_needless_names_are_in_no_form_of_the_model(model, secret, tmp_path):
    X, y = patients()
    skstump.save(model.fit(X, y), tmp_path / "model")
    stored = pickle.dumps(model), (tmp_path / "model").read_bytes()
    assert not any(secret in form for form in (*stored, to_onnx(model).SerializeToString()))
    assert_array_equal(skstump.load(tmp_path / "model").predict(X), model.predict(X))
    assert model.score(X, y) > 0.5


def test_a_forest_that_forgot_a_column_knows_its_rows_and_can_learn_it_later():
    X, y = patients()
    forest = skstump.BreimanForestRegressor(20, **SHALLOW).fit(X, y)
    assert oob_permutation_importance(forest, X, y).importances_mean.argmax() == 2
    y = 1000.0 * (X.doctor < "d4")
    forest.set_params(n_estimators=400, warm_start=True).fit(X, y)
    assert forest.score(X, y) > 0.9


@pytest.mark.parametrize("values", [AGE, np.where(AGE < 0.5, "low", "high")])
def test_a_warm_start_learns_a_column_that_was_empty(values):
    X = pd.DataFrame({"constant": 1.0, "late": values})
    forest = skstump.BreimanForestRegressor(1, warm_start=True).fit(X.assign(late=None), AGE)
    forest.set_params(n_estimators=100).fit(X, AGE < 0.5)
    assert forest.score(X, AGE < 0.5) > 0.8
    assert_array_equal([forest.predict(X[i : i + 1])[0] for i in range(40)], forest.predict(X))


@pytest.mark.parametrize("first", ["0", "", -1])
def test_no_forgotten_level_is_taken_for_the_placeholder(first):
    X = pd.DataFrame({"id": pd.Categorical([first, *map(type(first), range(1, 60))]), "x": 1.0})
    model = Regressor().fit(X, range(60))
    assert_array_equal(model._read(X), model.training_.X)


def test_a_date_is_one_level_however_it_is_spelt():
    X = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2020-02-01"] * 15)})
    model = Regressor(categorical_features=["day"]).fit(X, range(30))
    days = ["2020-02-01T00:00:00.000", "2020-01-01T01:00+01:00", "2021-01-01"]
    assert_array_equal(model._read({"day": days}).ravel(), [1, 0, 2])
    assert model._read({"day": days[0]}).item() == 1
