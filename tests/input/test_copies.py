"""Copies of a row stay together, and rows that tie by chance do not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from skstump import (
    BlendedForestClassifier,
    BlendedForestRegressor,
    BreimanForestClassifier,
    BreimanForestRegressor,
    StumpBoostClassifier,
    StumpBoostRegressor,
)
from skstump._core.holdout import copies
from skstump.extractors import FeatureExtractor
from tests.input.readers import Regressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def find_copies(X, y):
    return copies.find_copies(X, y, np.empty(0, int)).copies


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


def test_groups_that_are_given_decide(rng):
    X = rng.normal(size=(40, 2))[np.r_[:40, 0]]
    given_groups = np.r_[np.arange(40) // 4, 9]
    assert_array_equal(
        Regressor().fit(X, X[:, 0], groups=given_groups).training_.groups, given_groups
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_copies", [2, 9, 40])
@pytest.mark.parametrize("n_values", [3, 1000])
@pytest.mark.parametrize("n_classes", [2, 10**6])
def test_a_table_that_was_repeated_whole(rng, n_copies, n_values, n_classes):
    X, y = rng.integers(n_values, size=(300, 4)), rng.integers(n_classes, size=300)
    rows = np.arange(300).repeat(n_copies)
    assert_array_equal(Regressor().fit(X[rows], y[rows]).training_.groups, rows)


def catalogue(rng, rows):
    items = pd.DataFrame({"item": [f"item {i}" for i in range(150)], "litres": rng.random(150)})
    return items.iloc[rows], rng.gamma(2, 10, 150)[rows]


@pytest.mark.parametrize(
    "make", [BlendedForestRegressor, BreimanForestRegressor, StumpBoostRegressor]
)
def test_a_catalogue_is_learnt_and_the_doubt_is_named(rng, make):
    X, y = catalogue(rng, rng.choice(150, 3000, p=rng.dirichlet(np.full(150, 4))))
    with pytest.warns(UserWarning, match="taken for cases.*groups"):
        assert make().fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_a_catalogue_with_some_discounts_is_still_a_list(rng, share):
    X, y = catalogue(rng, rng.integers(150, size=3000))
    y = y * np.where(rng.random(3000) < share, rng.uniform(0.5, 1, 3000), 1)
    with pytest.warns(UserWarning, match="taken for cases"):
        assert Regressor().fit(X, y).training_.groups is None


@pytest.mark.filterwarnings("error")
def test_a_lone_column_of_names_is_a_list_however_long_its_tail(rng):
    X, y = catalogue(rng, rng.zipf(1.3, 500) % 150)
    assert Regressor().fit(X[["item"]], y).training_.groups is None


def test_a_join_with_names_keeps_none_unless_the_groups_say_that_they_come_again(rng):
    rows = np.arange(150).repeat(rng.integers(1, 6, 150))
    X, y = catalogue(rng, rows)
    with pytest.warns(UserWarning, match="taken for copies.*groups"):
        assert_array_equal(Regressor().fit(X, y).training_.groups, rows)
    n_levels = [
        len(Regressor().fit(X, y, groups=groups).training_.schema.columns[0].levels)
        for groups in (rows, range(len(y)))
    ]
    assert n_levels == [1, np.sum(np.bincount(rows) > 1)]


@pytest.mark.parametrize(
    "make", [BlendedForestClassifier, BreimanForestClassifier, StumpBoostClassifier]
)
@pytest.mark.parametrize("sizes", [[6], [5, 4], [3, 3, 3, 3]])
def test_counts_give_the_rates_that_their_rows_would(rng, make, sizes):
    cells = np.indices(sizes).reshape(len(sizes), -1).T
    rates = 1 / (
        1 + np.exp(1 - sum(rng.normal(size=k)[c] for k, c in zip(sizes, cells.T, strict=True)))
    )
    yes = rng.binomial(800, rates)
    model = make(categorical_features=range(len(sizes)))
    model.fit(np.tile(cells, (2, 1)), np.repeat([1, 0], len(cells)), np.r_[yes, 800 - yes] / 7)
    assert np.abs(model.predict_proba(cells)[:, 1] - rates).mean() < 0.04


@pytest.mark.parametrize(("digits", "spread"), [(1, 0), (2, 0), (15, 0), (15, 1)])
def test_the_soft_labels_of_one_row_stay_together(rng, digits, spread):
    X, yes = rng.normal(size=(100, 3)), rng.uniform(0.1, 0.9, 100).round(digits)
    rows = np.arange(100).repeat(2)
    weights = np.c_[1 - yes, yes].ravel() * rng.lognormal(0, spread, 100)[rows]
    training = Regressor().fit(X[rows], np.arange(200) % 2, weights).training_
    assert_array_equal(numbered(training.groups), rows)


@pytest.mark.parametrize("make", [BlendedForestRegressor, StumpBoostRegressor])
def test_counts_of_a_numeric_target_give_the_means_of_their_rows(rng, make):
    means, shop = np.array([1, 2, 4, 7]), rng.integers(4, size=5000)
    rows, counts = np.unique(np.c_[shop, rng.poisson(means[shop])], axis=0, return_counts=True)
    model = make(categorical_features=[0]).fit(rows[:, :1], rows[:, 1], counts)
    assert model.predict(np.arange(4)[:, None]) == pytest.approx(means, abs=0.3)


def test_weights_of_measured_targets_are_not_counts(rng):
    X, y = rng.integers(3, size=(200, 2)), rng.normal(size=200)
    assert len(Regressor().fit(X, y, rng.integers(1, 9, 200)).training_.y) == 200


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
