import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from scipy.stats import rankdata

from skstump._input.ranks import rank_columns, rank_sparse


def reference(X):
    return np.array([np.nan_to_num(rankdata(x, "dense", nan_policy="omit")) for x in X.T])


@settings(derandomize=True, deadline=None)
@given(arrays(np.float64, array_shapes(min_dims=2, max_dims=2, max_side=20)))
def test_any_floats_rank_as_scipy_ranks_them(X):
    assert np.array_equal(rank_columns(X, np.arange(len(X))), reference(X))


@pytest.mark.parametrize("n_close", [20, 20_000])
@pytest.mark.parametrize("order", "CF")
def test_values_that_differ_only_in_their_last_bits(n_close, order):
    rng = np.random.default_rng(0)
    X = np.array(rng.normal(size=(30_000, 3)), order=order)
    X[:n_close, 1] = 1 + rng.integers(1000, size=n_close) * 2.0**-52
    rows = rng.permutation(len(X))
    assert np.array_equal(rank_columns(X, rows, n_threads=2), reference(X[rows]))


def test_sparse_columns_rank_as_dense_ones():
    X = np.random.default_rng(0).choice([0, 0, 0, -1, 2, 3.5, np.nan], size=(12, 30))
    X[0], X[:, 3] = 0, 0
    matrix = sparse.csc_array(X)
    ranks, expected = rank_sparse(matrix), reference(X)
    assert np.array_equal(ranks.stored, expected[X.T != 0])
    assert np.array_equal(ranks.zero, expected[:, 0])
