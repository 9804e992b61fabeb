import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skstump import StumpBoostRegressor
from skstump.stumps import Stump, compute_threshold, train_stump
from tests.boosting.reference import awkward_table


def slow_threshold(values, weights):
    best = None
    for low, high in pairwise(np.unique(values).tolist()):
        middle, left = low / 2 + high / 2, values < high
        threshold = middle if low < middle <= high else high
        for polarity in (1, -1):
            gain = np.where(left, -polarity, polarity) @ weights
            if best is None or gain > best[2]:
                best = threshold, polarity, gain
    return best or (0.0, 1, 0.0)


def test_the_gain_is_the_whole_dot_product():
    assert compute_threshold([0, 1, 2], [1, 3, -1]) == (1.5, -1, 5)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False) | st.integers(0, 3), st.integers(-3, 3)), min_size=1
    ),
    st.sampled_from([1, 2.0**-1000, 2.0**1000]),
)
def test_compute_threshold_is_brute_force(rows, scale):
    values, weights = np.array(rows, float).T
    assert compute_threshold(values, weights * scale) == slow_threshold(values, weights * scale)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_train_stump_is_the_best_threshold_of_any_column(seed, form):
    X, gradient = awkward_table(np.random.default_rng(seed), 500)
    gradient = np.random.default_rng(seed).permutation(gradient) if seed % 2 else gradient
    cuts = [slow_threshold(x, -gradient) for x in X.T]
    feature = int(np.argmax([gain for _, _, gain in cuts]))
    stump = train_stump(form(np.c_[X, X]), gradient)
    assert stump == Stump(feature, *cuts[feature][:2])
    assert stump.predict(form(X)) @ -gradient == pytest.approx(cuts[feature][2])


def test_a_constant_column_is_chosen_last():
    assert train_stump([[1, 0], [1, 2]], [1, 1]) == Stump(1, 1.0, 1)
    assert train_stump([[1, 2], [1, 2]], [1, -1]) == Stump(0, 0.0, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compute_threshold([0, np.nan], [1, 1]), "values must have no missing"),
        (lambda: compute_threshold([[0, 1]], [1]), "one dimension"),
        (lambda: compute_threshold([0, 1], [1]), "weights must have shape"),
        (lambda: train_stump([[0], [1]], [1, np.inf]), "loss_gradient"),
        (lambda: train_stump([["a"], ["b"]], [1, 1]), "must hold numbers"),
        (lambda: Stump(-1, 0.0, 1), "feature"),
        (lambda: Stump(0, np.nan, 1), "threshold"),
        (lambda: Stump(0, 0.0, 0), "polarity"),
        (lambda: Stump(1, 0.0, 1).predict([[0]]), "1 columns"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_table_is_a_checked_sequence():
    X, y = awkward_table(np.random.default_rng(0), 100)
    table = StumpBoostRegressor(20, categorical_features=[2]).fit(X, X[:, 2] % 2 * 5 + y).stumps_
    assert [stump.round for stump in table[-2:]] == [18, 19]
    assert [stump.round for stump in pickle.loads(pickle.dumps(table))] == list(range(20))
    assert {stump.feature for stump in table if stump.left_levels} == {2}
    for name, value in [
        ("feature", table.feature - 9),
        ("gain", table.gain[1:]),
        ("left_value", table.left_value * np.nan),
        ("left_levels", table.left_levels[1:]),
        ("round", table.round[::-1]),
    ]:
        with pytest.raises(ValueError, match=name):
            replace(table, **{name: value})
