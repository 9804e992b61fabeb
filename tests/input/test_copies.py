"""Copies of a row stay together, and rows that tie by chance do not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from skstump import BreimanForestRegressor
from skstump._core.holdout.copies import find_copies
from skstump.extractors import FeatureExtractor
from tests.input.readers import Regressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def numbered(origins):
    return pd.factorize(np.asarray(origins))[0]


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 999), st.integers(1, 30), st.booleans())
def test_any_mix_of_copied_and_single_rows(seed, n_columns, has_classes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, n_columns))
    X[:, 1:] *= rng.choice([0, 1, np.nan], (100, n_columns - 1))
    y = rng.integers(2, size=100) if has_classes else rng.normal(size=(100, 2))
    rows = rng.permutation(np.r_[:100, rng.integers(100, size=rng.integers(1, 200))])
    for form in np.array, np.asfortranarray, sparse.csr_array:
        assert_array_equal(find_copies(form(X[rows]), y[rows]), numbered(rows))
        assert find_copies(form(X), y) is None


@pytest.mark.parametrize("kind", ["measurements", "flags", "counts"])
def test_one_class_oversampled(rng, kind):
    X = {
        "measurements": rng.normal(size=(1000, 3)),
        "flags": rng.integers(2, size=(1000, 40)),
        "counts": rng.poisson(20, size=(1000, 8)),
    }[kind].astype(float)
    y = (np.arange(1000) < 20).astype(int)
    rows = np.r_[:1000, rng.integers(20, size=960)]
    assert_array_equal(find_copies(X[rows], y[rows]), rows)


def test_a_noisy_target_shows_copies_among_few_valued_columns(rng):
    X, y = rng.integers(2, size=(600, 7)).astype(float), rng.normal(size=600)
    rows = np.r_[:600, :200]
    assert_array_equal(find_copies(X[rows], y[rows]), rows)


@pytest.mark.parametrize("sizes", [[2] * 4, [2] * 10, [60], [30, 5], [5] * 4])
@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_ties_by_chance_are_not_copies(rng, sizes, one_hot, noise):
    codes = rng.integers(sizes, size=(3000, len(sizes)))
    y = codes[:, 0] % 2 ^ (rng.random(3000) < noise)
    X = np.hstack([np.eye(k)[c] for k, c in zip(sizes, codes.T, strict=True)]) if one_hot else codes
    assert find_copies(X.astype(float), y) is None


def test_the_zeros_of_idle_customers_are_not_copies(rng):
    X = rng.exponential(size=(1000, 6)) * (rng.random((1000, 1)) < 0.7)
    assert find_copies(X, X[:, 0]) is None


def test_copies_join_the_groups_that_were_given(rng):
    X = rng.normal(size=(40, 2))[np.r_[:40, 0]]
    given_groups = np.r_[np.arange(40) // 4, 9]
    training = Regressor().fit(X, X[:, 0], groups=given_groups).training_
    assert_array_equal(training.groups, given_groups % 9)
    assert_array_equal(training.given_groups, given_groups)
    two_sites = np.arange(41) // 21
    assert_array_equal(Regressor().fit(X, X[:, 0], groups=two_sites).training_.groups, two_sites)


class Anything(FeatureExtractor):
    def fit(self, X, y):
        self.n_features_ = 1
        return self


@pytest.mark.parametrize(
    "make",
    [
        lambda X: X.reshape(-1, 2, 2),
        lambda X: [str(row) for row in X],
        lambda X: [row[: 1 + (row[0] > 0)] for row in X],
        lambda X: pd.DataFrame(X),
        lambda X: pd.DataFrame({"values": X.tolist()}),
        sparse.coo_array,
    ],
)
def test_copies_among_the_samples_of_an_extractor(rng, make):
    rows = np.r_[:50, 10:30]
    model = Regressor(feature_extractor=Anything())
    model.fit(make(rng.normal(size=(50, 4))[rows]), rows % 2)
    assert_array_equal(model.training_.groups, rows)


def test_a_join_does_not_inflate_the_out_of_bag_score(rng):
    X = rng.normal(size=(300, 4))
    y = X[:, 0] + rng.normal(size=300)
    rows = np.repeat(np.arange(300), rng.integers(1, 8, size=300))
    clean, joined = (BreimanForestRegressor(100).fit(X[r], y[r]) for r in (slice(None), rows))
    assert joined.oob_score_ == pytest.approx(clean.oob_score_, abs=0.12)
