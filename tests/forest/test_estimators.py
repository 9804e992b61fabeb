import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skstump import BreimanForestClassifier, BreimanForestRegressor, DebiasedForestRegressor
from skstump._learners.forest import grower, row_order
from skstump.extractors import DenseExtractor
from skstump.trees import packed
from tests.forest.reference import (
    apply_tree,
    as_targets,
    gain,
    goes_left,
    predict_trees,
    rows_by_node,
)

ESTIMATORS = [BreimanForestRegressor, BreimanForestClassifier]


def draws_rows(estimator):
    reason = "a weight is not a repeated row when rows are drawn"
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, reason) if estimator.bootstrap or estimator.max_samples else {}


@parametrize_with_checks(
    [
        *(estimator(20) for estimator in ESTIMATORS),
        DebiasedForestRegressor(20),
        *(estimator(5, bootstrap=False, min_samples_leaf=1) for estimator in ESTIMATORS),
    ],
    expected_failed_checks=draws_rows,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def table():
    X, y = make_friedman1(1500, 6, noise=1, random_state=0)
    X[::7, 1] = np.nan
    X[:, 3], X[:, 4] = np.floor(X[:, 3] * 90), np.floor(X[:, 4] * 5)
    return X, y


@pytest.fixture(params=["one output", "two outputs", "two classes", "five classes"])
def task(request, table):
    X, y = table
    estimator = BreimanForestClassifier if "classes" in request.param else BreimanForestRegressor
    y = {
        "one output": y,
        "two outputs": np.column_stack([y, y**2]),
        "two classes": y > 14,
        "five classes": np.digitize(y, [9, 13, 16, 20]),
    }[request.param]
    return estimator(70, min_samples_leaf=3, categorical_features=[3, 4]), X, y


def test_predictions_are_the_mean_of_the_trees(task):
    model, X, y = task
    forest = model.fit(X, y).forest_
    by_tree = predict_trees(forest, X)
    assert np.allclose(forest.predict(X), by_tree.mean(axis=0), rtol=1e-13)
    assert np.array_equal(model.apply(X).T, [apply_tree(tree, X) for tree in forest.trees])

    left_out = np.array([~np.isin(np.arange(len(X)), rows) for rows in model.estimators_samples_])
    expected = np.einsum("tr,tr...->r...", left_out / left_out.sum(axis=0), by_tree)
    assert np.array_equal(model.oob_counts_, left_out.sum(axis=0))
    if hasattr(model, "classes_"):
        assert np.allclose(model.oob_decision_function_[:, -1], expected.reshape(len(X), -1)[:, -1])
        assert model.oob_score_ == np.mean(model.oob_decision_function_.argmax(axis=1) == y)
    else:
        assert np.allclose(model.oob_prediction_, expected)


def test_same_bits_for_any_threads_batches_or_scoring(task, monkeypatch):
    model, X, y = task
    expected = model.set_params(n_jobs=1).fit(X, y).forest_.predict(X)
    state = pickle.dumps(model.forest_), pickle.dumps(model.history_.out_of_bag)
    monkeypatch.setattr(grower, "_CELLS_BETWEEN_PAUSES", 3000)
    for n_jobs in (2, 4):
        model.set_params(n_jobs=n_jobs).fit(X, y)
        assert (pickle.dumps(model.forest_), pickle.dumps(model.history_.out_of_bag)) == state
    forest = model.set_params(oob_score=False).fit(np.asfortranarray(X), y).forest_
    assert np.array_equal(forest.predict(np.asfortranarray(X)), expected)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(
            np.concatenate(list(pool.map(forest.predict, X[:50, None]))), expected[:50]
        )


def test_the_order_of_a_pilot_tree_changes_only_rounding(task, monkeypatch):
    model, X, y = task
    expected = model.set_params(n_estimators=5).fit(X, y, 1 + X[:, 0]).forest_.predict(X)
    monkeypatch.setattr(row_order, "_ROWS_FOR_A_PILOT", 1000)
    assert np.allclose(model.fit(X, y, 1 + X[:, 0]).forest_.predict(X), expected, rtol=1e-12)


def test_warm_start_equals_one_fit(task):
    model, X, y = task
    whole = pickle.loads(pickle.dumps(model.set_params(n_estimators=16).fit(X, y)))
    model.set_params(n_estimators=15).fit(X, y).set_params(n_estimators=16, warm_start=True).fit(
        X, y
    )
    assert np.array_equal(model.forest_.predict(X), whole.forest_.predict(X))
    assert np.array_equal(model.feature_importances_, whole.feature_importances_)
    assert model.oob_score_ == whole.oob_score_
    with pytest.raises(ValueError, match="at least the 16 trees"):
        model.set_params(n_estimators=3).fit(X, y)


def test_warm_start_on_other_data_reports_no_out_of_bag_results(table):
    X, y = table
    model = BreimanForestRegressor(15, warm_start=True).fit(X, y)
    first = model.estimators_samples_[0]
    model.set_params(n_estimators=16).fit(X[::-1], y[::-1])
    with pytest.raises(AttributeError, match="data or the sampling changed"):
        _ = model.oob_score_
    assert len(model.estimators_samples_) == 16
    assert np.array_equal(model.estimators_samples_[0], first)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"oob_score": False}, "oob_score=False"), ({"bootstrap": False}, "left")],
)
def test_absent_out_of_bag_results_say_why(table, options, reason):
    model = BreimanForestRegressor(3, **options).fit(*table)
    for name in ("oob_score_", "oob_prediction_", "oob_counts_"):
        with pytest.raises(AttributeError, match=reason):
            getattr(model, name)


@pytest.mark.parametrize("bootstrap", [True, False])
def test_rows_are_drawn_uniformly(table, bootstrap):
    X, y = table[0][:50], table[1][:50]
    model = BreimanForestRegressor(2000, max_samples=20, bootstrap=bootstrap).fit(X, y)
    samples = np.array(model.estimators_samples_)
    assert samples.shape == (2000, 20)
    assert (np.diff(samples) > 0).all() != bootstrap
    assert np.bincount(samples.ravel()) == pytest.approx(800, abs=110)


def test_groups_keep_out_of_bag_results_honest():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 10)
    X, y = rng.random((60, 3))[groups], rng.normal(size=60)[groups]
    y += 0.01 * rng.normal(size=600)
    assert BreimanForestRegressor(50).fit(X, y).oob_score_ > 0.7
    model = BreimanForestRegressor(50).fit(X, y, groups=groups)
    assert model.oob_score_ < 0.1
    assert not (np.bincount(groups[model.estimators_samples_[0]]) % 10).any()


@pytest.mark.parametrize("classify", [False, True])
def test_importances_are_shares_of_the_decrease_in_impurity(table, classify):
    X, y = table
    y = np.digitize(y, [9, 13, 16, 20]) if classify else y
    model = ESTIMATORS[classify](1, bootstrap=False, min_samples_leaf=3).fit(X, y, 1 + X[:, 0])
    targets, gains = as_targets(model, y), np.zeros(6)
    tree = model.forest_.trees[0]
    for node, rows in rows_by_node(tree, X, np.arange(len(X))):
        if node < len(tree.left):
            left = goes_left(tree, node, X[rows, tree.feature[node]])
            gains[tree.feature[node]] += gain(targets[rows], 1 + X[rows, 0], left)
    assert model.feature_importances_ == pytest.approx(gains / gains.sum(), rel=1e-6)


def test_class_weight_is_a_sample_weight(table):
    X, y = table[0], np.where(table[1] > 20, "high", "low")
    by_class = BreimanForestClassifier(10, class_weight={"high": 5}, min_samples_leaf=9).fit(X, y)
    by_row = BreimanForestClassifier(10, min_samples_leaf=9).fit(X, y, np.where(y == "high", 5, 1))
    assert np.array_equal(by_class.predict_proba(X), by_row.predict_proba(X))


class WithReplacement(DenseExtractor):
    def sample_features(self, rng, count):
        return rng.integers(self.n_features_, size=(count, 1))


def test_a_sampler_with_replacement_offers_each_tree_every_feature(table):
    model = BreimanForestRegressor(20, feature_extractor=WithReplacement())
    trees = model.fit(table[0][:400], table[1][:400]).forest_.trees
    assert np.mean([len(np.unique(tree.feature)) for tree in trees]) > 5.5


def test_seeds(table):
    def predict(seed):
        return BreimanForestRegressor(3, random_state=seed).fit(*table).predict(table[0])

    assert np.array_equal(predict("oak"), predict("oak"))
    assert np.array_equal(predict(np.random.RandomState(1)), predict(np.random.RandomState(1)))
    assert not np.array_equal(predict("oak"), predict("ash"))
    assert not np.array_equal(predict(None), predict(None))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[
            ("n_estimators", 0),
            ("n_estimators", 2.5),
            ("max_features", 1.5),
            ("max_features", "all"),
        ],
        *[("min_samples_leaf", 0), ("min_samples_split", 1), ("min_weight_fraction_leaf", 0.7)],
        *[("max_depth", 0), ("max_samples", -1), ("max_samples", 2**40), ("n_jobs", 0)],
        *[("random_state", -1), ("verbose", "yes"), ("feature_extractor", "haar")],
    ],
)
def test_a_bad_parameter_is_named_and_leaves_the_model_as_it_was(table, estimator, name, value):
    X, y = table[0][:100], table[1][:100] > 14
    model = estimator(3).fit(X, y)
    forest = model.forest_
    with pytest.raises((ValueError, TypeError), match=name):
        model.set_params(**{name: value}).fit(X[:, :2], y)
    assert (model.forest_, model.n_features_in_) == (forest, 6)


def test_an_interrupted_fit_leaves_no_thread_and_no_change(table, monkeypatch):
    model = BreimanForestRegressor(3, n_jobs=2).fit(*table)
    forest, threads = model.forest_, threading.active_count()

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(packed.Joiner, "add", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_estimators=10**6).fit(*table)
    assert (model.forest_, threading.active_count()) == (forest, threads)


def test_progress_only_on_request(table, capsys):
    BreimanForestRegressor(20).fit(*table)
    assert capsys.readouterr() == ("", "")
    BreimanForestRegressor(20, verbose=1).fit(*table)
    assert "20/20" in capsys.readouterr().out


def test_a_memory_mapped_model_and_read_only_input(task, tmp_path):
    model, X, y = task
    joblib.dump((model.fit(X, y), X, y), tmp_path / "model")
    loaded, X, y = joblib.load(tmp_path / "model", mmap_mode="r")
    assert np.array_equal(loaded.predict(X), model.predict(X))
    loaded.set_params(warm_start=True, n_estimators=71).fit(X, y)
    assert loaded.oob_score_ == pytest.approx(model.oob_score_, abs=0.02)


def test_in_a_pipeline_and_a_search(table):
    X, y = pd.DataFrame(table[0]).add_prefix("x"), table[1]
    pipeline = make_pipeline(StandardScaler(), BreimanForestRegressor(20))
    grid = {"breimanforestregressor__max_depth": [1, None]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    assert search.best_params_ == {"breimanforestregressor__max_depth": None}
    assert cross_val_score(pipeline, X, y, cv=2).mean() == search.best_score_


@pytest.mark.parametrize("first", [None, [-1, 0], [0, 1]])
def test_warm_start_cannot_add_a_constraint(first):
    X = np.random.default_rng(0).random((50, 2))
    model = BreimanForestRegressor(3, warm_start=True, monotonic_cst=first).fit(X, X[:, 0])
    model.set_params(n_estimators=4).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="monotonic_cst"):
        model.set_params(n_estimators=5, monotonic_cst=[1, 0]).fit(X, X[:, 0])
    assert len(model.forest_.trees) == 4
