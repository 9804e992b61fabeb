"""A model keeps no names that it does not need."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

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
