import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, special

from skstump._kernels.steps.softmax import logistic, softmax
from skstump.steps import Axis, PairFunction, StepFunction, StepModel


def random_model(rng, shape):
    sizes = [1, 2, 7, 48, 49, 300]
    functions = [
        StepFunction(np.sort(rng.normal(size=size - 1)), scores[1:], scores[0])
        for size in sizes
        for scores in [rng.normal(size=(size + 1, *shape))]
    ] + [
        StepFunction([], scores[1:], scores[0], levels=range(size))
        for size in (3, 100)
        for scores in [rng.normal(size=(size + 1, *shape))]
    ]
    model = StepModel(rng.normal(size=shape), np.arange(1, 9), functions, 10)
    columns = [(1, 2), (6, 3), (3, 8), (7, 8)]
    axes = {j: random_axis(rng, function) for j, function in model.functions_by_column().items()}
    both = [(axes[a], axes[b]) for a, b in columns]
    # A second axis for column 6, with a threshold of its own, and one for an unused column.
    columns, both = [*columns, (6, 9)], [*both, (Axis([0.01]), Axis([0.0]))]
    pairs = [PairFunction((a, b), rng.normal(size=(a.n_bins, b.n_bins, *shape))) for a, b in both]
    return replace(model, pair_features=columns, pairs=pairs)


def random_axis(rng, function):
    if function.levels is None:
        return Axis(function.thresholds[::3])
    return Axis([], function.levels, rng.integers(5, size=len(function.levels) + 1))


def awkward_rows(rng, model, n):
    X = np.zeros((n, model.n_features))
    for j, f in zip(model.features, model.functions, strict=True):
        near = [np.nextafter(f.thresholds, way) for way in (-np.inf, np.inf)]
        values = np.r_[f.thresholds, *near, -np.inf, np.inf, 0]
        X[:, j] = rng.choice(values if f.levels is None else f.levels, n)
    return np.where(rng.random(X.shape) < 0.1, np.nan, X)


def slow_lookup(function, x):
    if np.isnan(x):
        return function.missing
    return function.scores[int(x) if function.levels else np.sum(x >= function.thresholds)]


def slow_bin(axis, x):
    if np.isnan(x):
        return -1
    return axis.level_bins[int(x)] if axis.levels else np.sum(x >= axis.thresholds)


@pytest.mark.parametrize("shape", [(), (3,), (4,), (9,)])
def test_every_route_gives_the_bits_of_a_plain_lookup(shape, monkeypatch):
    rng = np.random.default_rng(0)
    model = random_model(rng, shape)
    X = awkward_rows(rng, model, 300)
    parts = np.zeros((*X.shape, *shape))
    expected = np.zeros((len(X), *shape)) + model.intercept
    for j, function in zip(model.features, model.functions, strict=True):
        parts[:, j] = [slow_lookup(function, x) for x in X[:, j]]
        np.testing.assert_array_equal(function(X[:, j]), parts[:, j])
        expected += parts[:, j]
    for (a, b), pair in model.pairs_by_columns().items():
        scores = np.array(
            [pair.scores[*map(slow_bin, pair.axes, row, strict=True)] for row in X[:, [a, b]]]
        )
        np.testing.assert_array_equal(pair(X[:, a], X[:, b]), scores)
        parts[:, [a, b]] += scores[:, None] / 2
        expected += scores

    np.testing.assert_array_equal([model.predict(row[None])[0] for row in X], expected)
    for cells in (2**20, 500):
        monkeypatch.setattr("skstump.steps.lookup._CELLS_AT_ONCE", cells)
        monkeypatch.setattr("skstump._parallel.NANOSECONDS_A_THREAD", cells)
        for form in (X, np.asfortranarray(X), X.repeat(2, 0)[::2], sparse.csr_array(X), X.tolist()):
            np.testing.assert_array_equal(model.predict(form, n_jobs=2), expected)
            np.testing.assert_array_equal(model.contributions(form), parts)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 0], [0, 0, 0], 0), "increase"),
        (([np.nan], [0, 0], 0), "increase"),
        (([0], [0], 0), "each of the 2"),
        (([0], [[0, 0], [0, 0]], 0), "shaped like missing"),
        (([0], [0, np.inf], 0), "finite"),
        (([0], [0, 0], 0, "ab"), "not both"),
        (([], [], 0, ()), "each of the 0"),
        ((["a"], [0, 0], 0), "thresholds must be an array"),
    ],
)
def test_bad_functions_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        StepFunction(*arguments)


def test_bad_models_are_refused_also_from_a_pickle():
    function = StepFunction([0], [0, 1], 0)
    for features in ([2], [-1], [0, 1], [0.5]):
        with pytest.raises(ValueError, match="feature"):
            StepModel(0, features, [function], 2)
    with pytest.raises(ValueError, match="shaped like the intercept"):
        StepModel([0, 0, 0], [0], [function], 2)
    model = StepModel(0, [1], [function], 2)
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        model.predict(np.zeros((3, 1)))
    object.__setattr__(model, "features", np.array([5]))
    with pytest.raises(ValueError, match="features"):
        pickle.loads(pickle.dumps(model))


def test_bad_pairs_are_refused():
    axis = Axis([0])
    for arguments in [([1, 0],), ([], "ab", [0, 1]), ([], "a", [0, -1]), ([0], "a", [0, 1])]:
        with pytest.raises(ValueError, match=r"thresholds|level_bins"):
            Axis(*arguments)
    for scores in (np.zeros((3, 2)), np.full((3, 3), np.nan), np.zeros((3, 3, 0))):
        with pytest.raises(ValueError, match="scores must be"):
            PairFunction((axis, axis), scores)
    pair = PairFunction((axis, axis), np.zeros((3, 3)))
    for columns in ([(0, 1)], [(0, 1), (1, 0)], [(0, 1), (2, 2)], [(0, 1), (0, 3)]):
        with pytest.raises(ValueError, match="pair_features"):
            StepModel(0, [], [], 3, columns, [pair, pair])
    with pytest.raises(ValueError, match="shaped like the intercept"):
        StepModel([0, 0, 0], [], [], 2, [(0, 1)], [pair])


@pytest.mark.parametrize("n_outputs", [1, 5])
def test_softmax_is_accurate_and_keeps_the_order_of_scores(n_outputs):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(999, n_outputs)) * 10.0 ** rng.integers(-20, 4, (999, 1))
    scores[0] = 0
    full = np.c_[np.zeros(999), scores] if n_outputs == 1 else scores
    shares = full.copy()
    logistic(scores.ravel(), shares.ravel()) if n_outputs == 1 else softmax(shares)
    np.testing.assert_allclose(shares, special.softmax(full, axis=1), rtol=1e-14, atol=1e-300)
    np.testing.assert_array_equal(shares.argmax(axis=1), full.argmax(axis=1))


@pytest.mark.parametrize("shape", [(), (3,)])
def test_special_values_lie_outside_the_intervals(shape):
    rng = np.random.default_rng(0)
    codes = [-999.0, 0.0, 1.0, np.nextafter(1.0, 2), 7.5]
    plain = StepFunction([1.0, 5.0], rng.normal(size=(3, *shape)), np.zeros(shape))
    function = replace(plain, special={code: rng.normal(size=shape) for code in codes})
    values = np.r_[codes, np.nextafter(codes, -np.inf), np.nextafter(codes, np.inf), -0.0, np.nan]
    expected = [function.special.get(x, plain([x])[0]) for x in values]
    assert np.array_equal(pickle.loads(pickle.dumps(function))(values), expected)
    with pytest.raises(ValueError, match="special"):
        replace(plain, special={np.nan: np.zeros(shape)})
