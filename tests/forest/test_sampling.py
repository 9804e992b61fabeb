"""Which rows a tree holds, and what that does for rare classes and small tables."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from sklearn.utils.class_weight import compute_sample_weight

from skstump import (
    BlendedForestRegressor,
    BreimanForestClassifier,
    BreimanForestRegressor,
    DebiasedForestRegressor,
    load,
    save,
)
from skstump.inspection import oob_curve


def rare(n, seed=0, offset=3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    return X, (X[:, 0] - X[:, 2] + rng.logistic(size=n) > offset).astype(int)


def test_recall_rises_with_the_weight_at_least_as_in_a_weighted_bootstrap():
    (X, y), (X_new, y_new), recalls = rare(2000), rare(6000, seed=1), []
    for weight in (1, 4, 30, 300):
        weights = np.where(y, weight, 1.0)
        model = BreimanForestClassifier(100).fit(X, y, weights)
        recalls.append(model.predict(X_new)[y_new == 1].mean())
        assert model.oob_counts_.min() > 15

        rng, votes = np.random.default_rng(0), 0
        for seed in range(50):
            rows = rng.choice(2000, 2000, p=weights / weights.sum())
            tree = BreimanForestClassifier(1, bootstrap=False, random_state=seed)
            votes += tree.fit(X[rows], y[rows]).predict(X_new[y_new == 1])
        assert recalls[-1] > np.mean(votes > 25) - 0.03
    assert (np.diff(recalls) > 0.03).all()


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {1: 50}])
def test_the_out_of_bag_score_estimates_score(class_weight):
    model = BreimanForestClassifier(150, class_weight=class_weight).fit(*rare(3000))
    assert model.oob_score_ == pytest.approx(model.score(*rare(9000, seed=1)), abs=0.025)


def test_the_rows_that_stay_carry_the_weight_of_the_rest():
    y = np.arange(4000) < 200
    model = BreimanForestClassifier(200, class_weight={True: 10}).fit(np.zeros((4000, 1)), y)
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(2000 / 5800, abs=0.01)


def test_one_heavy_row_does_not_thin_the_others():
    X, y = rare(1000, offset=0)
    plain, heavy = (
        BreimanForestClassifier(20).fit(X, y, np.r_[first, np.ones(999)]) for first in (1, 1e9)
    )
    leaves = [sum(len(tree.leaves) for tree in model.forest_.trees) for model in (plain, heavy)]
    assert leaves[1] > 0.9 * leaves[0]


def test_a_tiny_draw_is_never_thinned_to_nothing():
    X, y = rare(2000)
    model = BreimanForestClassifier(50, max_samples=1, class_weight={1: 1e6}).fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize(("n_rows", "n_classes"), [(20, 2), (60, 2), (30, 3)])
def test_small_balanced_noise_scores_as_chance_does(n_rows, n_classes):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    model = BreimanForestClassifier(400)
    scores = [model.fit(rng.normal(size=(n_rows, 300)), y).oob_score_ for _ in range(60)]
    assert np.mean(scores) == pytest.approx(1 / n_classes, abs=0.05)


def test_a_class_of_one_row_is_sometimes_out_of_bag():
    model = BreimanForestClassifier(100).fit(rare(30)[0], np.arange(30) == 0)
    assert model.oob_counts_[0] > 20


@pytest.mark.parametrize("by_row", [False, True])
def test_weights_that_follow_the_class_are_not_kept_by_row(by_row, tmp_path):
    X, y = rare(1500)
    model = BreimanForestClassifier(5, class_weight=None if by_row else "balanced")
    model.fit(X, y, compute_sample_weight("balanced", y) if by_row else None)
    assert len(pickle.dumps(model.history_.runs)) < 1000
    save(model, tmp_path / "model")
    assert np.array_equal(oob_curve(load(tmp_path / "model"), X, y), oob_curve(model, X, y))


def test_the_rows_of_the_trees_are_drawn_only_on_request():
    X = np.random.default_rng(0).random((20_000, 2))
    model = BreimanForestRegressor(200, max_depth=1).fit(X, X[:, 0])
    tracemalloc.start()
    samples = model.estimators_samples_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e5
    assert len(samples) == 200
    assert np.array_equal(samples[-1], samples[198:][1])


@pytest.mark.parametrize("n_rows", [4, 6, 60, 600])
@pytest.mark.parametrize(
    "model", [BreimanForestRegressor(), DebiasedForestRegressor(), BlendedForestRegressor(10)]
)
def test_no_default_leaf_is_one_row_s_target(model, n_rows):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, 3)), rng.normal(size=n_rows)
    model.fit(X, y)
    forest = model.history_.out_of_bag.spread or model.forest_
    leaves = np.concatenate([tree.leaves for tree in forest.trees])
    assert not np.isin(y.round(12), leaves.round(12)).any()


def test_a_row_is_drawn_too_seldom_to_fill_a_leaf_and_otherwise_as_in_a_bootstrap():
    X, y = rare(2000)

    def count(**settings):
        drawn = BreimanForestRegressor(30, **settings).fit(X, y).estimators_samples_
        return np.array([np.bincount(rows, minlength=2000) for rows in drawn])

    limited, plain = count(), count(min_samples_leaf=1)
    assert limited.max() == 4 < plain.max()
    assert (limited.sum(axis=1) == 2000).all()
    assert np.mean(limited != plain) < 0.01
    assert (count(max_samples=10_000).sum(axis=1) == 10_000).all()
    sampling = BreimanForestRegressor(1).fit(X, y).history_.runs[0]
    with pytest.raises(ValueError, match="damaged"):
        replace(sampling, n_draws=8001)
