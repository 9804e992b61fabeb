import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skstump import BreimanForestRegressor
from skstump.extractors import DenseExtractor, PixelDifferences
from skstump.trees import Forest, Tree
from tests.forest.reference import apply_tree, predict_trees

THREE_COLUMNS = DenseExtractor().fit(np.zeros((1, 3)))
STUMP = {"left": [1], "right": [2], "feature": [0], "threshold": [0.5], "leaves": [1.0, 2.0]}
VALUES = [-np.inf, -1.0, -0.0, 0.0, 5e-324, 1.0, np.inf]


def random_tree(rng, n_splits, n_outputs, thresholds=VALUES, n_levels=(3, 62, 63, 70)):
    """Column 2 is a category. Splits and leaves are numbered in no particular order."""
    children, free = np.empty(2 * n_splits, int), [0, 1]
    for split in 1 + rng.permutation(max(n_splits - 1, 0)):
        children[free.pop(rng.integers(len(free)))] = split
        free += [2 * split, 2 * split + 1]
    if n_splits:
        children[free] = n_splits + rng.permutation(n_splits + 1)
    feature = rng.integers(3, size=n_splits)
    return Tree(
        children[0::2],
        children[1::2],
        feature,
        np.where(feature == 2, np.nan, rng.choice(thresholds, n_splits)),
        rng.normal(size=(n_splits + 1, n_outputs) if n_outputs else n_splits + 1),
        missing_left=rng.random(n_splits) < 0.5,
        levels={
            s: rng.integers(rng.choice(n_levels), size=30) for s in np.flatnonzero(feature == 2)
        },
        leaf_weights=rng.integers(9, size=n_splits + 1),
    )


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 999), st.lists(st.integers(0, 30), min_size=1, max_size=3), st.integers(0, 2))
def test_any_forest_predicts_as_its_arrays_say(seed, sizes, n_outputs):
    rng = np.random.default_rng(seed)
    forest = Forest([random_tree(rng, size, n_outputs) for size in sizes], THREE_COLUMNS)
    X = rng.choice([*VALUES, np.nan], (1500, 3))
    X[:, 2] = rng.choice([*range(75), np.nan], 1500)
    expected = predict_trees(forest, X)
    for version in (forest, pickle.loads(pickle.dumps(forest)), copy.deepcopy(forest)):
        assert np.allclose(version.predict(X), expected.mean(axis=0))
        assert np.array_equal(version.predict(sparse.csr_array(X)), version.predict(X))
        assert np.array_equal(predict_trees(version, X), expected)
        for tree, original, leaves in zip(
            version.trees, forest.trees, version.apply(X).T, strict=True
        ):
            assert np.array_equal(leaves, apply_tree(tree, X))
            assert np.array_equal(
                tree.leaf_weights[leaves], original.leaf_weights[apply_tree(original, X)]
            )


@pytest.mark.parametrize("n_rows", [256, 257, 1023])
@pytest.mark.parametrize("gaps", [0.0, 0.01])
@pytest.mark.parametrize("order", "CF")
def test_a_marching_batch_gets_the_bits_of_single_rows(n_rows, gaps, order):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 3))
    forest = BreimanForestRegressor(3, min_samples_leaf=1).fit(X, 1 / X[:, 0]).forest_  # lopsided
    X = np.asarray(np.where(rng.random(X.shape) < gaps, np.nan, X), order=order)
    assert forest.walker._pays_to_march(X, 3, n_rows)
    assert np.array_equal(forest.predict(X), [forest.predict(row[None])[0] for row in X])
    assert np.allclose(forest.predict(X), predict_trees(forest, X).mean(axis=0))


@pytest.mark.parametrize("n_rows", [15, 16, 37])
def test_a_small_batch_gets_the_same_bits_by_row_and_by_column(n_rows):
    rng = np.random.default_rng(0)
    forest = Forest([random_tree(rng, 30, 0)], THREE_COLUMNS)
    X = rng.choice([*VALUES, np.nan], (n_rows, 3))
    X[:, 2] = rng.integers(75, size=n_rows)
    for form in (X, np.asfortranarray(X)):
        assert np.array_equal(forest.predict(form), predict_trees(forest, X)[0])


def test_a_forest_over_an_extractor():
    images = np.random.default_rng(0).random((20, 3, 3))
    pixels = PixelDifferences((3, 3)).fit(images)
    feature = pixels.sample_features(np.random.default_rng(0), 1)
    values = np.empty(20)
    pixels.extract(pixels.prepare(images), np.arange(20), feature[0], values)
    forest = Forest([Tree(**STUMP | {"feature": feature, "threshold": [0.0]})] * 2, pixels)
    assert np.array_equal(forest.predict(images), 1 + (values >= 0))
    assert np.array_equal(forest.used_features, feature)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"left": [0]}, "exactly once"),
        ({"right": [3]}, "exactly once"),
        ({"left": [1.5]}, "left must hold"),
        ({"leaves": [1.0]}, "leaves must have length 2"),
        ({"leaves": [1.0, np.nan]}, "finite"),
        ({"threshold": [np.nan]}, "threshold"),
        ({"feature": [3]}, "outside the 3 columns"),
        ({"feature": [-1]}, "outside the 3 columns"),
        (
            {
                "left": [2, 1],
                "right": [3, 4],
                "feature": [0, 0],
                "threshold": [0, 0],
                "leaves": [1, 2, 3],
            },
            "cycle",
        ),
    ],
)
def test_bad_arrays_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Forest([Tree(**STUMP | change)], THREE_COLUMNS)


def test_bad_forests_are_refused():
    with pytest.raises(ValueError, match="at least one"):
        Forest([], THREE_COLUMNS)
    with pytest.raises(ValueError, match="fitted FeatureExtractor"):
        Forest([Tree(**STUMP)], DenseExtractor())
    with pytest.raises(ValueError, match="3 features"):
        Forest([Tree(**STUMP)], THREE_COLUMNS).predict([[1.0]])


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("left_offset", 0, 0),
        ("left_offset", 0, 2),
        ("feature", 0, 3),
        ("is_split", 1, 1),
        ("n_nodes", 0, 9),
        ("values", 1, np.nan),
    ],
)
def test_a_damaged_pickle_is_refused(name, place, value):
    state = copy.deepcopy(Forest([Tree(**STUMP)], THREE_COLUMNS).__getstate__())
    state[name] = state[name].astype(type(value))
    state[name][place] = value
    with pytest.raises(ValueError, match="damaged"):
        Forest.__new__(Forest).__setstate__(state)


def fit_on_levels(levels):
    X = np.column_stack([np.resize(levels, 60), np.arange(60.0)])
    return BreimanForestRegressor(6, categorical_features=[0]).fit(X, X[:, 0]), X


def test_trees_from_a_fitted_forest_still_match_levels_by_value():
    model, X = fit_on_levels([5, 15, 25])
    rebuilt = Forest(model.forest_.trees, model.feature_extractor_)
    assert np.array_equal(rebuilt.predict(X), model.predict(X))
    assert np.array_equal(pickle.loads(pickle.dumps(rebuilt)).predict(X), model.predict(X))


def test_trees_that_read_a_category_differently_are_not_mixed():
    (model, _), (other, _) = fit_on_levels([5, 15, 25]), fit_on_levels([15, 25, 35])
    with pytest.raises(ValueError, match="same columns and levels"):
        Forest([*model.forest_.trees, *other.forest_.trees], model.feature_extractor_)
    with pytest.raises(ValueError, match="compares with a threshold"):
        Forest([*model.forest_.trees, Tree(**STUMP)], model.feature_extractor_)


@pytest.mark.parametrize(
    "change",
    [{"leaf_weights": [1e300, 1]}, {"levels": [1]}, {"threshold": [np.nan], "levels": {0.0: [1]}}],
)
def test_what_cannot_be_packed_is_refused_by_name(change):
    with pytest.raises(ValueError, match=list(change)[-1]):
        Tree(**STUMP | change)
