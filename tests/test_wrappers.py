import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

from skstump import BreimanForestRegressor
from skstump._wrappers import unwrap

X = np.random.default_rng(0).normal(size=(60, 2))
y = X[:, 0]


def make_search(**options):
    return GridSearchCV(BreimanForestRegressor(3), {"max_depth": [1, 4]}, cv=2, **options)


def test_wrappers_may_be_nested():
    search = make_search().fit(X, y)
    assert unwrap(FrozenEstimator(search)).forest_ is search.best_estimator_.forest_


def test_a_refit_does_not_reach_the_result():
    forest = BreimanForestRegressor(3).fit(X, y)
    before, fitted = forest.predict(X), unwrap(forest)
    forest.fit(X, -y)
    np.testing.assert_array_equal(fitted.predict(X), before)


def test_a_wrapper_without_a_fitted_estimator_is_refused():
    for model in [make_search(), FrozenEstimator(BreimanForestRegressor())]:
        with pytest.raises(NotFittedError):
            unwrap(model)
    with pytest.raises(ValueError, match="refit=True"):
        unwrap(make_search(refit=False).fit(X, y))
