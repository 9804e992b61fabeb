import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skstump._core.holdout import HELD_OUT, Sampling, deal_folds
from skstump._core.holdout.hashes import Distinct
from tests.problems import pose, read, table


@given(st.integers(0, 1000), st.integers(2, 7), st.integers(2, 60))
def test_each_row_is_held_out_once_and_with_its_group(seed, n_folds, n_groups):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.arange(90) % n_groups)
    held_out = np.array(deal_folds(n_folds, read(*table(90), None, groups), rng)) == HELD_OUT
    assert (held_out.sum(axis=0) == 1).all()
    assert held_out.any(axis=1).all()
    assert len(set(zip(groups, held_out.argmax(axis=0), strict=True))) == n_groups


def test_folds_share_out_a_rare_class():
    X, y = table(500)[0], (np.arange(500) < 10).astype(int)
    folds = deal_folds(5, read(X, y), np.random.default_rng(0))
    assert [y[roles == HELD_OUT].sum() for roles in folds] == [2] * 5


@pytest.mark.parametrize("way", ["folds", "bags"])
def test_copies_are_held_out_together(way):
    X, y = table(100)
    rows = np.repeat(np.arange(100), 3)
    training = read(X[rows], y[rows])
    if way == "folds":
        marks = np.array(deal_folds(4, training, np.random.default_rng(0))) == HELD_OUT
    else:
        ((_, marks),) = Sampling.of(training, 0, 20, None, True).out_of_bag(range(20), 1)
    assert len(np.unique(marks)) > 1
    assert (marks == marks[:, ::3].repeat(3, axis=1)).all()


def test_scores_come_back_to_their_rows():
    problem = pose(*table(50))
    parts = [rows[None] * 1.0 for rows in problem.held_out_rows]
    assert problem.by_row(parts).tolist() == [list(range(50))]


def test_hashes_that_differ_only_in_their_low_bits_are_told_apart():
    rng = np.random.default_rng(0)
    hashes = (rng.integers(4, size=300, dtype=np.uint64) << np.uint64(62)) + rng.integers(
        20, size=300, dtype=np.uint64
    )
    _, row, number, size = np.unique(hashes, True, True, True)
    expected = number, row, size, np.argsort(hashes, kind="stable")
    for found, wanted in zip(Distinct.of(hashes), expected, strict=True):
        assert np.array_equal(found, wanted)
