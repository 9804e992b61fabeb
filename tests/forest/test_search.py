"""Every split against a brute-force search, on every path through the kernels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from skstump import BreimanForestClassifier, BreimanForestRegressor
from skstump._learners.forest import job
from skstump.extractors import DenseExtractor
from tests.forest.reference import (
    as_targets,
    best_gain,
    check_exact,
    gain,
    goes_left,
    output_scales,
    predict_trees,
)

PATHS = {
    "default": (job.MAX_RANKED, job.MAX_BINS),
    "ranks": (10**6, 1024),
    "bins": (0, 16),
    "mixed": (6, 32),
}


class ExtractedColumns(DenseExtractor):
    """A subclass takes the general path of extractors."""


@pytest.fixture(params=PATHS)
def path(request, monkeypatch):
    monkeypatch.setattr(job, "MAX_RANKED", PATHS[request.param][0])
    monkeypatch.setattr(job, "MAX_BINS", PATHS[request.param][1])


def awkward_table(n, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [
            rng.normal(size=n),
            np.exp(8 * rng.normal(size=n)),
            rng.integers(4, size=n),
            rng.integers(40, size=n),
            np.where(rng.random(n) < 0.8, 0, rng.normal(size=n)),
        ]
    )
    signal = np.sin(2 * X[:, 0]) + (X[:, 1] > 1) + X[:, 2] * X[:, 4]
    X[rng.random(X.shape) < missing] = np.nan
    return X, signal + 0.5 * rng.normal(size=n) + (missing > 0) * np.isnan(X[:, 3]), rng


def make_task(kind, y, rng):
    if kind.endswith("classes"):
        edges = np.quantile(y, np.linspace(0, 1, int(kind[0]) + 1)[1:-1])
        return BreimanForestClassifier, np.digitize(y, edges)
    return BreimanForestRegressor, {
        "signal": y,
        "noise": rng.normal(size=len(y)),
        "ties": np.round(y),
        "heavy tails": y + rng.standard_cauchy(len(y)) ** 3,
        "outputs": np.column_stack([y, rng.normal(size=len(y)), -(y**2)]),
    }[kind]


KINDS = ["signal", "noise", "ties", "heavy tails", "outputs", "2 classes", "7 classes"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("missing", "weighted"), [(0, False), (0.2, False), (0, True), (0.2, True)]
)
def test_every_node_is_exact(path, kind, missing, weighted):
    X, y, rng = awkward_table(220, missing=missing)
    estimator, y = make_task(kind, y, rng)
    weights = np.exp(2 * rng.normal(size=len(y))) if weighted else None
    thinned = weighted and kind.endswith("classes")  # a tree would not keep all that it draws
    model = estimator(1, max_features=None, min_samples_leaf=4, bootstrap=not thinned)
    model.fit(X, y, weights)
    check_exact(model, X, y, weights)


@pytest.mark.parametrize("kind", ["signal", "2 classes", "7 classes"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("max_bins", [job.MAX_BINS, 16])  # with many classes, a node outgrows it
def test_columns_that_share_a_histogram_split_as_they_do_alone(
    monkeypatch, kind, weighted, max_bins
):
    monkeypatch.setattr(job, "MAX_BINS", max_bins)
    X, y, rng = awkward_table(150)
    # More columns than one histogram holds, with twins that tie, constants and a few gaps.
    X = np.hstack([X, X, rng.integers(rng.integers(1, 30, 70), size=(150, 70))])
    X[:4, ::9] = np.nan
    estimator, y = make_task(kind, y, rng)
    weights = rng.random(len(y)) if weighted else None
    model = estimator(3, max_features=None, min_samples_leaf=1, random_state=0, oob_score=False)
    together = model.fit(X, y, weights).forest_.trees
    monkeypatch.setattr(job, "MAX_RANKED", 0)
    for tree, alone in zip(together, model.fit(X, y, weights).forest_.trees, strict=True):
        assert np.array_equal(tree.feature, alone.feature)
        assert np.array_equal(tree.threshold, alone.threshold)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [False, True])
def test_roots_of_many_rows_are_exact(kind, weighted):
    X, y, rng = awkward_table(1500, seed=1, missing=0.05)
    estimator, y = make_task(kind, y, rng)
    weights = rng.random(len(y)) if weighted else np.ones(len(y))
    model = estimator(10, max_features=1, max_depth=1, min_samples_leaf=1)
    model.set_params(bootstrap=not (weighted and kind.endswith("classes"))).fit(X, y, weights)
    targets = as_targets(model, y) * output_scales(y, weights)
    for tree, drawn in zip(model.forest_.trees, model.estimators_samples_, strict=True):
        rows, counts = np.unique(drawn, return_counts=True)
        x, mass = X[rows, tree.feature[0]], counts * weights[rows]
        best = best_gain(x, targets[rows], mass, counts, 1, 0, 0)
        assert gain(targets[rows], mass, goes_left(tree, 0, x)) == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_constraints_and_leaf_weights_are_exact(path, weighted):
    X, y, rng = awkward_table(300, missing=0.1)
    weights = rng.random(len(y)) if weighted else None
    model = BreimanForestRegressor(
        1, max_features=None, monotonic_cst=[1, -1, 0, 1, 0], min_weight_fraction_leaf=0.03
    )
    check_exact(model.fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("kind", ["signal", "outputs", "7 classes"])
@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_input_grows_the_same_trees(path, kind, weighted):
    X, y, rng = awkward_table(600, missing=0.05)
    X[rng.random(X.shape) < [0.9, 0.5, 0.5, 0, 0.5]] = 0
    estimator, y = make_task(kind, y, rng)
    weights = rng.random(len(y)) if weighted else None
    options = {"n_estimators": 5, "categorical_features": [2]}
    dense = estimator(**options).fit(X, y, weights).forest_
    stored = estimator(**options).fit(sparse.coo_array(X), y, weights).forest_
    assert np.array_equal(dense.predict(X), stored.predict(X))
    assert np.array_equal(dense.predict(X), stored.predict(sparse.csc_matrix(X)))


@pytest.mark.parametrize("kind", ["signal", "outputs", "7 classes"])
def test_extracted_features_are_exact(kind):
    X, y, rng = awkward_table(700, missing=0.1)
    X[::9, 0] = np.inf
    X[:, 3] = 1 + X[:, 3] * 2.0**-52 + 1e9 * (np.arange(700) == 3)
    estimator, y = make_task(kind, y, rng)
    model = estimator(
        1, max_features=None, min_samples_leaf=8, feature_extractor=ExtractedColumns()
    )
    check_exact(model.fit(X, y), X, y)
    assert np.allclose(model.forest_.predict(X), predict_trees(model.forest_, X)[0])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data(), st.integers(1, 40), st.integers(1, 3), st.booleans())
def test_any_floats_give_an_exact_tree(data, n, min_leaf, bootstrap):
    X = data.draw(arrays(np.float64, (n, 2)))
    y = data.draw(arrays(np.int64, n, elements=st.integers(-5, 5)))
    model = BreimanForestRegressor(
        1, max_features=None, min_samples_leaf=min_leaf, bootstrap=bootstrap
    )
    check_exact(model.fit(X, y), X, y)
    assert np.array_equal(model.predict(X), predict_trees(model.forest_, X)[0])
