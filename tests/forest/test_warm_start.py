import numpy as np
import pandas as pd
import pytest

from skstump import BreimanForestClassifier, BreimanForestRegressor

X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["a", "b"])


def test_a_small_classifier_goes_on_as_one_fit_would():
    once = BreimanForestClassifier(30).fit(X, X.a > 0)
    twice = BreimanForestClassifier(11, warm_start=True).fit(X, X.a > 0)
    twice.set_params(n_estimators=30).fit(X, X.a > 0)
    assert np.array_equal(twice.oob_decision_function_, once.oob_decision_function_)
    assert np.array_equal(twice.estimators_samples_, once.estimators_samples_)


def test_new_trees_may_use_a_column_that_was_empty():
    model = BreimanForestRegressor(2, warm_start=True).fit(X.assign(b=np.nan), X.a)
    model.set_params(n_estimators=40).fit(X, X.b)
    assert model.score(X, X.b) > 0.6
    assert model.predict(X)[0] == model.predict(X[:1])[0]


def test_the_names_of_the_first_fit_stay():
    model = BreimanForestRegressor(2, warm_start=True).fit(X, X.a)
    with pytest.warns(UserWarning, match="feature names"):
        model.set_params(n_estimators=4).fit(X.to_numpy(), X.a)
    assert model.feature_names_in_.tolist() == ["a", "b"]


@pytest.mark.parametrize("target", ["a", "b"])
def test_adding_no_tree_warns_and_changes_nothing(target):
    model = BreimanForestRegressor(20, warm_start=True).fit(X, X.a)
    before = model.predict_interval(X)
    with pytest.warns(UserWarning, match="adds no trees"):
        model.fit(X, X[target])
    assert np.array_equal(model.predict_interval(X), before)
