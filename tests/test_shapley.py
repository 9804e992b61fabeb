import itertools
import math

import numpy as np
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

import skstump
from skstump import BreimanForestClassifier, BreimanForestRegressor, DebiasedForestRegressor
from skstump.export import to_shap
from skstump.extractors import DenseExtractor, FeatureExtractor, LinearCombinations
from skstump.trees import Forest, Tree, _shapley
from tests.export import models, saved_models

FORESTS = [name for name in models.NUMERIC if "forest" in name]


def expected_leaf(tree, players, values, known, node=0):
    """Return the mean leaf below a node and its weight. Split i tests `values[i]`."""
    n = len(tree.left)
    if node >= n:
        return tree.leaves[node - n], max(tree.leaf_weights[node - n], 1e-100)
    (left, a), (right, b) = (
        expected_leaf(tree, players, values, known, side[node]) for side in (tree.left, tree.right)
    )
    if players[node] not in known:
        return (a * left + b * right) / (a + b), a + b
    if node in tree.levels:
        goes_left = (values[node] in tree.levels[node]) != tree.missing_left[node]
    elif np.isnan(values[node]):
        goes_left = tree.missing_left[node]
    else:
        goes_left = values[node] < tree.threshold[node]
    return left if goes_left else right, a + b


def sum_over_subsets(tree, players, values, n_players):
    shares, used = np.zeros((n_players, *tree.leaves.shape[1:])), sorted(set(players))
    subsets = (itertools.combinations(used, size) for size in range(len(used) + 1))
    worth = {
        frozenset(known): expected_leaf(tree, players, values, known)[0]
        for known in itertools.chain(*subsets)
    }
    for known, player in itertools.product(worth, used):
        if player not in known:
            gain = worth[known | {player}] - worth[known]
            shares[player] += gain / (len(used) * math.comb(len(used) - 1, len(known)))
    return shares


def assert_exact(forest, X):
    rows = forest._read(X)
    expected = [
        np.mean([sum_over_subsets(t, t.feature, r[t.feature], len(r)) for t in forest.trees], 0)
        for r in rows
    ]
    sources = forest.schema.sources  # a derived feature's share goes to its column
    expected = np.einsum("rf...,fc->rc...", expected, sources[:, None] == np.unique(sources))
    assert_allclose(forest.contributions(X), expected, atol=1e-12, strict=True)
    assert_adds_up(forest, X)


def assert_adds_up(forest, X):
    total = forest.intercept + forest.contributions(X).sum(axis=1)
    assert_allclose(total, forest.predict(X), atol=1e-11, strict=True)


def random_tree(rng, n_splits, n_outputs):
    """Any shape, with unreachable and weightless leaves, and levels in column 0."""
    children, free = np.zeros((n_splits, 2), int), [(0, 0), (0, 1)]
    for split in range(1, n_splits):
        children[free.pop(rng.integers(len(free)))] = split
        free += [(split, 0), (split, 1)]
    for leaf, place in enumerate(free):
        children[place] = n_splits + leaf
    feature = rng.integers(5, size=n_splits)
    levels = {i: rng.choice([0, 1, 2, 3, 70], 2) for i in np.flatnonzero(feature == 0)}
    return Tree(
        *children.T,
        feature,
        np.where(feature == 0, np.nan, rng.choice([-np.inf, 0, 1, 2, np.inf], n_splits)),
        rng.normal(size=(n_splits + 1, *n_outputs)),
        missing_left=rng.random(n_splits) < 0.5,
        levels=levels,
        leaf_weights=rng.integers(4, size=n_splits + 1),
    )


def chain(depth):
    """A tree that tests a new column at each depth, with a leaf on the right."""
    rng, splits = np.random.default_rng(0), np.arange(depth)
    tree = Tree(
        splits + 1,
        splits + depth + 1,
        splits,
        np.ones(depth),
        rng.normal(size=depth + 1),
        leaf_weights=rng.integers(1, 9, depth + 1),
    )
    X = 1.0 * (rng.random((20, depth)) < 1 / depth)
    return Forest([tree], DenseExtractor().fit(X)), X


@pytest.mark.parametrize("seed", range(12))
def test_random_trees_agree_with_a_sum_over_subsets(seed):
    rng = np.random.default_rng(seed)
    trees = [random_tree(rng, rng.integers(1, 25), [(), (1,), (3,)][seed % 3]) for _ in range(2)]
    X = rng.choice([-np.inf, 0, 1, 2, 3, 70, np.nan], (9, 5))
    assert_exact(Forest(trees, DenseExtractor().fit(X)), X)


@pytest.mark.parametrize("estimator", [BreimanForestRegressor, BreimanForestClassifier])
def test_levels_dates_and_missing_values_agree_with_a_sum_over_subsets(estimator):
    frame, y = models.table()
    model = estimator(2, max_depth=5).fit(frame, y.round())
    assert_exact(model.forest_, frame[:5].assign(label=["unseen", None, "a", "--", "a"]))


@pytest.mark.parametrize("name", FORESTS)
def test_agrees_with_shap_at_thresholds_and_missing_values(name):
    model = models.fitted(name)
    rows = models.probes(model)[::7]
    explainer = shap.TreeExplainer(to_shap(model.forest_))
    assert_allclose(model.contributions(rows), explainer.shap_values(rows), atol=1e-12, strict=True)
    assert_allclose(model.intercept_, explainer.expected_value, atol=1e-12)


def test_estimators_add_up_to_their_predictions():
    two = models.fitted("forest of two classes")
    total = two.intercept_ + two.contributions(models.X).sum(axis=1)
    assert_allclose(total, two.predict_proba(models.X)[:, 1], atol=1e-12)
    assert_adds_up(DebiasedForestRegressor(10).fit(models.X, models.SIGNAL).forest_, models.X)
    with pytest.raises(NotFittedError):
        BreimanForestRegressor().contributions(models.X)


@pytest.mark.parametrize("depth", [200, 600])
def test_deep_paths_lose_nothing_to_their_fewer_points(depth, monkeypatch):
    forest, X = chain(depth)
    assert_adds_up(forest, X)
    monkeypatch.setattr(_shapley, "_count_points", lambda n_columns: (n_columns + 1) // 2)
    assert_allclose(forest.contributions(X), chain(depth)[0].contributions(X), atol=1e-11)


def test_a_deep_tree_on_one_column():
    model, rows = models.deep_tree()
    assert_adds_up(model.forest_, rows[::20])


def test_huge_leaves_do_not_overflow():
    model = BreimanForestRegressor(5).fit(models.X, 1e308 * (models.SIGNAL > 1))
    small = BreimanForestRegressor(5).fit(models.X, 1.0 * (models.SIGNAL > 1))
    assert_allclose(model.contributions(models.X) / 1e308, small.contributions(models.X), atol=1e-9)


@pytest.mark.parametrize("name", ["forest", "forest of classes", "forest of mixed leaves"])
def test_the_same_bits_for_any_batch_threads_or_pauses(name, monkeypatch):
    forest = models.fitted(name).forest_
    expected = forest.contributions(models.X, n_jobs=1)
    for n_rows in (1, 2, 17, 65):
        assert_array_equal(forest.contributions(models.X[-n_rows:]), expected[-n_rows:])
    monkeypatch.setattr("skstump._parallel.NANOSECONDS_A_THREAD", 1)
    monkeypatch.setattr(_shapley, "_CELLS_BETWEEN_PAUSES", 2000)
    assert_array_equal(forest.contributions(models.X, n_jobs=3), expected)
    monkeypatch.setattr(_shapley, "_SCRATCH_CELLS", 1)
    assert_array_equal(forest.contributions(models.X[:3], n_jobs=1), expected[:3])


def test_sparse_rows_are_their_dense_form():
    X = sparse.random_array((200, 3000), density=0.01, random_state=0, format="csr")
    model = BreimanForestClassifier(3).fit(X, np.arange(200) % 3)
    assert_array_equal(model.contributions(X[:20]), model.contributions(X[:20].toarray()))
    assert_adds_up(model.forest_, X[:20])


def test_a_combination_shares_its_credit_equally_among_its_columns():
    X = models.X[:3]
    model = BreimanForestRegressor(1, max_depth=3, feature_extractor=LinearCombinations(3))
    (tree,) = model.fit(models.X, models.SIGNAL).forest_.trees
    values, splits = (
        model.fitted_.read(X).columns(tree.feature, np.arange(3)).T,
        range(len(tree.left)),
    )
    expected = np.zeros(X.shape)
    for row, split in itertools.product(range(3), splits):
        credit = sum_over_subsets(tree, splits, values[row], len(splits))[split]
        expected[row, tree.feature[split, :3].astype(int)] += credit / 3
    assert_allclose(model.contributions(X), expected, atol=1e-12)
    assert not model.fit(X, [1, 1, 1]).contributions(X).any()


class Columns(FeatureExtractor):
    def fit(self, X, y=None):
        self.n_features_ = X.shape[1]
        return self

    def sample_features(self, rng, count):
        return rng.permutation(self.n_features_)[:count, None]

    def extract(self, data, rows, feature):
        return data[rows, feature[0]]


def test_an_extractors_features_are_the_used_ones(monkeypatch):
    monkeypatch.setattr(_shapley, "_CELLS_BETWEEN_PAUSES", 2000)
    model = BreimanForestRegressor(3, feature_extractor=Columns()).fit(models.X, models.SIGNAL)
    plain = Forest(model.forest_.trees, DenseExtractor().fit(models.X))
    expected = plain.contributions(models.X)[:, model.used_features_[:, 0]]
    assert_allclose(model.contributions(models.X), expected, atol=1e-12)


def test_progress_is_shown_on_request(capsys):
    model = BreimanForestRegressor(2).fit(models.X, models.SIGNAL)
    model.contributions(models.X)
    assert not capsys.readouterr().out
    model.set_params(verbose=1).contributions(models.X)
    assert "240/240" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", sorted(p.stem for p in saved_models.folder_of(1).glob("*forest*.skstump"))
)
def test_version_1_files_are_explained(name):
    model = skstump.load(saved_models.folder_of(1) / f"{name}.skstump", saved_models.CLASSES)
    assert_adds_up(getattr(model, "forest_", model), saved_models.rows_for(name))
