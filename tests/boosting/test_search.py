"""Every round against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skstump import StumpBoostRegressor
from tests.boosting.reference import PLAIN, assert_greedy, awkward_table
from tests.boosting.tasks import booster_for

TASKS = [
    ("squared_error", 0),
    ("poisson", 0),
    ("log_loss", 2),
    ("log_loss", 3),
    ("exponential", 2),
    ("exponential", 3),
]


@pytest.mark.parametrize(("loss", "n_classes"), TASKS)
@pytest.mark.parametrize("algorithm", ["real", "discrete"])
@pytest.mark.parametrize("missing", [0, 0.15])
def test_every_stump_is_the_best(loss, n_classes, algorithm, missing):
    rng = np.random.default_rng(1)
    X, signal = awkward_table(rng, 300, missing)
    model, y = booster_for((loss, n_classes, algorithm), signal, 25, learning_rate=0.3)
    weights = rng.exponential(size=len(y)) if missing else None
    assert_greedy(model.fit(X, y, weights), X, y, weights)
    assert len(model.stumps_) == 25 * (3 if n_classes == 3 else 1)


@pytest.mark.parametrize("fineness", [0.02, 1.5, 1000])  # nothing, a little, and all to refine
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("algorithm", ["real", "discrete"])
def test_every_path_obeys_leaf_sizes_and_constraints(fineness, form, algorithm, monkeypatch):
    monkeypatch.setattr("skstump.stumps.buckets.FINENESS", fineness)
    rng = np.random.default_rng(2)
    X, signal = awkward_table(rng, 300, missing=0.1)
    rules = {"min_samples_leaf": 23, "l2_regularization": 3.0, "learning_rate": 0.5}
    model, y = booster_for(("log_loss", 2, algorithm), signal, 30, **rules)
    model.set_params(monotonic_cst=[1, -1, 1, -1, 1, 0, 0, -1])
    assert_greedy(model.fit(form(X), y), X, y)
    assert model.n_iter_ == 30


@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
@pytest.mark.parametrize("target", ["signal", "noise", "alternating", "heavy_tails"])
def test_skipping_columns_loses_nothing(loss, target):
    """A low rate moves the gains little, so most columns are skipped on their ceilings."""
    rng = np.random.default_rng(3)
    X, signal = awkward_table(rng, 200)
    signal = {
        "signal": signal,
        "noise": rng.normal(size=200),
        "alternating": X[:, 0].argsort().argsort() % 2 - 0.01 * rng.random(200),
        "heavy_tails": rng.standard_cauchy(200),
    }[target]
    model, y = booster_for((loss, 2 * (loss == "log_loss")), signal, 200, learning_rate=0.03)
    assert_greedy(model.fit(X, y), X, y)


@pytest.mark.parametrize("n_rounds", [0, 2])
def test_the_reference_notices_missing_stumps(n_rounds):
    X, y = awkward_table(np.random.default_rng(0), 50)
    model = StumpBoostRegressor(2, learning_rate=0.1, **PLAIN)
    model.set_params(min_samples_leaf=1 if n_rounds else 50).fit(X, y)
    assert model.n_iter_ == n_rounds
    with pytest.raises(AssertionError, match="missing"):
        assert_greedy(model.set_params(n_estimators=3, min_samples_leaf=1), X, y)


def test_rows_in_several_chunks():
    rng = np.random.default_rng(4)
    X, signal = awkward_table(rng, 4500, missing=0.05)
    X = np.round(X[:, [0, 2, 3, 4]], 2)
    model, y = booster_for(("log_loss", 2), signal, 4, n_jobs=3)
    assert_greedy(model.fit(X, y), X, y)


CELLS = st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.5, 5e-324, 1e308, np.inf, -np.inf, np.nan])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(CELLS, CELLS, st.integers(-3, 3), st.integers(1, 4)), min_size=2, max_size=30
    ),
    st.integers(1, 3),
    st.sampled_from([np.asarray, sparse.csc_array]),
    st.sampled_from([None, [1, -1]]),
)
def test_any_small_table(rows, min_leaf, form, constraints):
    table = np.array(rows)
    X, y, weights = table[:, :2], table[:, 2], table[:, 3]
    model, _ = booster_for(("squared_error", 0), y, 4, min_samples_leaf=min_leaf, learning_rate=0.5)
    model.set_params(monotonic_cst=constraints)
    assert_greedy(model.fit(form(X), y, weights), X, y, weights)


def test_ties_go_to_the_lowest_column_and_threshold_in_any_row_order():
    x, y = np.arange(400.0), np.r_[np.full(100, 0.1), np.full(200, 0.7), np.full(100, 0.1)]
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(400)
        model = StumpBoostRegressor(1, **PLAIN).fit(np.c_[0 * x, x, -x, x][order], y[order])
        assert model.stumps_[0][2:4] == (1, 99.5)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.integers(0, 2**32),
    st.integers(2, 400),
    st.sampled_from([None, 2, 5, 1000]),
    st.sampled_from([0.0, 0.3, 0.9]),
)
def test_sparse_and_dense_buckets_agree(seed, n_rows, max_bins, missing):
    rng = np.random.default_rng(seed)
    X, y = awkward_table(rng, n_rows, missing)
    X[rng.random(X.shape) < rng.random(8)] = 0
    model = StumpBoostRegressor(6, max_bins=max_bins, categorical_features=[2], **PLAIN)
    dense = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(sparse.csr_array(X), y).predict(X), dense, atol=1e-9)
