import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skstump.extractors import LinearCombinations
from tests.extractors.values import values

X = np.random.default_rng(0).normal(size=(21, 4))


def draw(extractor, count=40):
    return extractor.sample_features(np.random.default_rng(1), count)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(1, 5), st.integers(1, 4))
def test_values_are_weighted_sums_of_standardised_columns(n_inputs, n_columns):
    table, rows = X[:, :n_columns].copy(), [7, 2, 2, 0]
    table[:2, 0] = np.nan
    extractor = LinearCombinations(n_inputs).fit(table)
    features = draw(extractor)
    standard = (table - np.nanmedian(table, axis=0)) / np.nanstd(table, axis=0)
    expected = [
        standard[rows][:, columns.astype(int)] @ weights
        for columns, weights in features.reshape(40, 2, min(n_inputs, n_columns))
    ]
    assert_allclose(values(extractor, table, features, rows), expected, atol=1e-12)
    extractor.check_features(features)


def test_sets_of_distinct_columns_and_weights_are_uniform():
    features = draw(LinearCombinations(2).fit(X), 6000)
    pairs, counts = np.unique(np.sort(features[:, :2]), axis=0, return_counts=True)
    assert pairs.tolist() == [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]
    assert_allclose(counts, 1000, rtol=0.1)
    assert_allclose(np.quantile(features[:, 2:], [0, 0.25, 0.5, 1]), [-1, -0.5, 0, 1], atol=0.03)


def test_units_do_not_matter():
    rescaled = X * [1e-200, 1e200, 1e307, 60] + [0, 0, 0, 1.7e9]
    plain, other = LinearCombinations().fit(X), LinearCombinations().fit(rescaled)
    assert_allclose(values(other, rescaled, draw(other)), values(plain, X, draw(plain)), atol=1e-7)


def test_constant_and_empty_columns_are_never_drawn():
    table = np.column_stack([np.full(21, 0.1), X[:, 0], np.full(21, np.nan), X[:, 1]])
    assert set(draw(LinearCombinations().fit(table))[:, :2].ravel()) == {1, 3}


def test_a_column_that_varies_only_by_being_missing_is_drawn():
    table = np.column_stack([np.where(X[:, 0] > 0, np.nan, 7.0), X[:, 1:]])
    assert 0 in LinearCombinations().fit(table).columns_


def test_an_all_constant_table_gives_constant_features():
    extractor = LinearCombinations().fit(np.ones((3, 2)))
    assert_array_equal(values(extractor, np.ones((3, 2)), draw(extractor)), 0)


def test_infinities_are_extreme_values():
    table = np.array([[-np.inf], [1], [3], [np.inf]])
    extractor = LinearCombinations().fit(table)
    assert_array_equal(values(extractor, table, [[0, 0.5]]), [[-np.inf, 0, 1, np.inf]])


def test_frames_are_read_by_value_and_give_names():
    days = pd.to_datetime(["2020-01-01", "2020-01-03", None])
    frame = pd.DataFrame({"age": pd.array([None, 10, 30], "Int64"), "day": days})
    extractor = LinearCombinations().fit(frame)
    assert_array_equal(extractor.prepare(frame), [[np.nan, 0, 2], [0, 2, np.nan]])
    assert extractor.describe([0, 1, -0.5, 1]) == "- 0.5 z(age) + 1 z(day)"


def test_input_is_left_unchanged():
    table = np.asfortranarray(X)
    LinearCombinations().fit(table).prepare(table)
    assert_array_equal(table, X)


def test_wide_tables_get_more_candidates():
    assert LinearCombinations().fit(X).max_candidates == 25
    assert LinearCombinations().fit(np.tile(X, 75)).max_candidates == 100


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="column 'town'"):
        LinearCombinations().fit(pd.DataFrame({"age": [1, 2], "town": ["a", "b"]}))
    with pytest.raises(TypeError, match="sparse"):
        LinearCombinations().fit(sparse.csr_array(X))
    with pytest.raises(ValueError, match="n_inputs"):
        LinearCombinations(0).fit(X)
    with pytest.raises(ValueError, match="X has 3 features"):
        LinearCombinations().fit(X).prepare(X[:, :3])


@pytest.mark.parametrize("column", [4, -1, np.nan, np.inf])
def test_columns_that_do_not_exist_are_refused_and_never_read(column):
    extractor, features = LinearCombinations().fit(X), np.array([[0, column, 0.5, 0.5]])
    with pytest.raises(ValueError, match="A feature"):
        extractor.check_features(features)
    with pytest.raises(ValueError, match="A feature"):
        values(extractor, X, features)


def test_scales_that_do_not_match_the_columns_are_refused():
    extractor = LinearCombinations().fit(X)
    extractor.scale_ = extractor.scale_[:2]
    with pytest.raises(ValueError, match="for each column"):
        extractor.check_features(draw(extractor))
