"""Extractors inside every estimator, and inside scikit-learn's tools."""

import pickle

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skstump
from skstump.extractors import (
    FeatureExtractor,
    HaarFeatures,
    LinearCombinations,
    PixelDifferences,
)

FORESTS = ["BreimanForestRegressor", "BreimanForestClassifier", "DebiasedForestRegressor"]
BOOSTERS = ["StumpBoostRegressor", "StumpBoostClassifier"]
every_estimator = pytest.mark.parametrize("name", FORESTS + BOOSTERS)
each_family = pytest.mark.parametrize("name", ["BreimanForestClassifier", "StumpBoostRegressor"])

RNG = np.random.default_rng(0)
# Each image has its own brightness, so no single pixel says anything about the label.
IMAGES = RNG.normal(size=(300, 2, 3)) + 100 * RNG.normal(size=(300, 1, 1))
LEFT_IS_BRIGHTER = (IMAGES[:, 0, 0] > IMAGES[:, 0, 1]).astype(int)
WORDS = ["".join(RNG.choice(list("abcd"), RNG.integers(1, 8))) for _ in range(120)]
HAS_C = [int("c" in word) for word in WORDS]


class Letters(FeatureExtractor):
    def __init__(self, alphabet="abcd"):
        self.alphabet = alphabet

    def fit(self, X, y=None):
        self.n_features_ = len(self.alphabet)
        return self

    def sample_features(self, rng, count):
        return rng.permutation(self.n_features_)[:count, None]

    def extract(self, data, rows, feature):
        return np.array([word.count(self.alphabet[feature[0]]) for word in data[rows]], float)


class PythonPixels(FeatureExtractor):
    """PixelDifferences again, without Numba."""

    def fit(self, X, y=None):
        self.built_in_ = PixelDifferences((2, 3)).fit(X)
        self.n_features_ = self.built_in_.n_features_
        return self

    def sample_features(self, rng, count):
        return self.built_in_.sample_features(rng, count)

    def extract(self, data, rows, feature):
        pixels = data.reshape(len(data), -1)
        return pixels[rows, feature[0]] - pixels[rows, feature[1]]


def make(name, extractor, **settings):
    settings = {"n_estimators": 20 if name in FORESTS else 100, "max_features": 1.0} | settings
    return getattr(skstump, name)(feature_extractor=extractor, **settings)


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def accuracy(model, X, y):
    return np.mean((model.predict(X) > 0.5) == y)


@every_estimator
@pytest.mark.parametrize("kind", [PixelDifferences, HaarFeatures])
def test_image_features_find_what_no_pixel_shows(name, kind):
    model = make(name, kind((2, 3))).fit(IMAGES[:200], LEFT_IS_BRIGHTER[:200])
    assert accuracy(model, IMAGES[200:], LEFT_IS_BRIGHTER[200:]) > 0.95
    assert len(model.feature_importances_) == len(model.used_features_)
    best = model.used_features_[np.argmax(model.feature_importances_)]
    names = {"pixel[0, 0] - pixel[0, 1]", "left - right of [0:1, 0:2]"}
    assert model.feature_extractor_.describe(best) in names
    assert_array_equal(outputs(model, IMAGES.reshape(300, 6)), outputs(model, IMAGES))
    assert_array_equal(outputs(model, [IMAGES[7]])[0], outputs(model, IMAGES)[7])
    assert_array_equal(outputs(pickle.loads(pickle.dumps(model)), IMAGES), outputs(model, IMAGES))


@every_estimator
def test_linear_combinations_follow_a_diagonal_in_any_units(name):
    X = np.random.default_rng(1).normal(size=(2100, 2))
    y = (X[:, 0] > X[:, 1]).astype(int)
    oblique = make(name, LinearCombinations()).fit(X[:100], y[:100])
    upright = make(name, None).fit(X[:100], y[:100])
    assert accuracy(oblique, X[100:], y[100:]) > accuracy(upright, X[100:], y[100:])
    rescaled = X * [1e-9, 1e12]
    other = clone(oblique).fit(rescaled[:100], y[:100])
    assert_allclose(outputs(other, rescaled), outputs(oblique, X), atol=1e-9)


@every_estimator
@pytest.mark.parametrize("container", [list, lambda words: pd.Series(words, range(120, 0, -1))])
def test_strings_are_cross_validated(name, container):
    scores = cross_val_score(make(name, Letters()), container(WORDS), HAS_C, cv=2, scoring=accuracy)
    assert scores.min() > 0.95


@each_family
def test_extractor_parameters_are_tuned_through_a_pipeline(name):
    lower = FunctionTransformer(lambda words: [word.lower() for word in words])
    given = Letters()
    parameter = f"{name.lower()}__feature_extractor__alphabet"
    search = GridSearchCV(make_pipeline(lower, make(name, given)), {parameter: ["ab", "cd"]}, cv=2)
    search.fit([word.upper() for word in WORDS], HAS_C)
    assert search.best_estimator_[-1].feature_extractor_.alphabet == "cd"
    assert vars(given) == {"alphabet": "abcd"}


@every_estimator
def test_python_and_numba_extractors_give_the_same_bits_on_any_threads(name):
    images = np.where(np.random.default_rng(2).random(IMAGES.shape) < 0.1, np.nan, IMAGES)
    models = [
        make(name, extractor, max_features=4, n_jobs=n_jobs).fit(images, LEFT_IS_BRIGHTER)
        for extractor in (PixelDifferences((2, 3)), PythonPixels())
        for n_jobs in (1, 2)
    ]
    for model in models[1:]:
        assert_array_equal(outputs(model, images), outputs(models[0], images))


@each_family
def test_rows_of_zero_weight_do_not_reach_the_extractor(name):
    X, y = IMAGES.reshape(300, 6), LEFT_IS_BRIGHTER
    weighted = make(name, LinearCombinations()).fit(X, y, sample_weight=np.arange(300) < 100)
    assert_array_equal(outputs(weighted, X), outputs(clone(weighted).fit(X[:100], y[:100]), X))


def test_out_of_bag_predictions_come_from_the_trees_that_left_a_row_out():
    y = IMAGES[:, 0, 0] - IMAGES[:, 1, 2]
    forest = make("BreimanForestRegressor", PixelDifferences((2, 3)), max_features=3).fit(IMAGES, y)
    leaves = forest.apply(IMAGES)
    each = np.array([np.ravel(t.leaves)[leaves[:, i]] for i, t in enumerate(forest.forest_.trees)])
    left_out = np.array([~np.isin(np.arange(300), rows) for rows in forest.estimators_samples_])
    assert_allclose(forest.oob_prediction_, (each * left_out).sum(axis=0) / left_out.sum(axis=0))
    low, high = forest.predict_interval(IMAGES).T
    assert np.mean((low <= y) & (y <= high)) > 0.85


@each_family
def test_features_that_never_vary_give_a_constant_model(name):
    model = make(name, Letters("xyz"), max_features=1).fit(WORDS, HAS_C)
    assert len(np.unique(outputs(model, WORDS), axis=0)) == 1
    assert len(model.used_features_) == 0


@every_estimator
def test_an_image_of_the_wrong_size_is_refused(name):
    model = make(name, HaarFeatures((2, 3)), n_estimators=10).fit(IMAGES, LEFT_IS_BRIGHTER)
    with pytest.raises(ValueError, match=r"image 1 has shape \(3, 2\)"):
        model.predict([IMAGES[0], IMAGES[1].T])


class Misread(Exception):
    pass


def misread(*arguments):
    raise Misread("page 3")


@each_family
@pytest.mark.parametrize(
    ("method", "replacement", "error", "message"),
    [
        *[
            (m, misread, Misread, "page 3")
            for m in ("fit", "prepare", "sample_features", "extract")
        ],
        ("fit", lambda self, X, y: self, ValueError, "n_features_"),
        ("sample_features", lambda self, rng, count: np.zeros(count), ValueError, "shape"),
        (
            "sample_features",
            lambda self, rng, n: np.full((min(n, 4), 1), "a"),
            TypeError,
            "numbers",
        ),
        ("extract", lambda self, data, rows, feature: np.zeros(len(rows) + 1), ValueError, "shape"),
        ("extract", lambda self, data, rows, feature: None, ValueError, "one number a row"),
        ("extract", lambda self, data, rows, feature: data[rows], ValueError, "one number a row"),
    ],
)
def test_a_faulty_extractor_gives_its_error_and_keeps_the_earlier_fit(
    name, method, replacement, error, message
):
    model = make(name, Letters(), n_estimators=10, n_jobs=2).fit(WORDS, HAS_C)
    before = outputs(model, WORDS)
    faulty = type("Faulty", (Letters,), {method: replacement})
    with pytest.raises(error, match=message):
        model.set_params(feature_extractor=faulty()).fit(WORDS, HAS_C)
    assert_array_equal(outputs(model, WORDS), before)


@each_family
def test_an_error_while_predicting_reaches_the_caller(name):
    model = make(name, Letters(), n_estimators=10).fit(WORDS, HAS_C)
    with pytest.raises(AttributeError, match="count"):
        model.predict(["abc", None])


class ReadsTooFar(PixelDifferences):
    @staticmethod
    @numba.njit
    def extract(data, rows, feature, out):
        for i, row in enumerate(rows):
            out[i] = data[feature[0] + 1_000_000, row]


class ReturnsItsValues(PixelDifferences):
    @staticmethod
    @numba.njit
    def extract(data, rows, feature, out):
        return data[feature[0], 0]


@each_family
@pytest.mark.parametrize(
    ("kind", "error", "message"),
    [(ReadsTooFar, IndexError, "out of bounds"), (ReturnsItsValues, TypeError, "must fill `out`")],
)
def test_a_faulty_numba_extractor_gives_an_error(name, kind, error, message):
    with pytest.raises(error, match=message):
        make(name, kind((2, 3))).fit(IMAGES, LEFT_IS_BRIGHTER)


class MaskedPixels(PythonPixels):
    def extract(self, data, rows, feature):
        values = super().extract(data, rows, feature)
        return np.ma.masked_equal(np.nan_to_num(values, nan=-999), -999)


@each_family
def test_masked_values_from_an_extractor_are_missing(name):
    images = np.where(np.random.default_rng(2).random(IMAGES.shape) < 0.1, np.nan, IMAGES)
    plain, masked = (
        make(name, extractor).fit(images, LEFT_IS_BRIGHTER)
        for extractor in (PythonPixels(), MaskedPixels())
    )
    assert_array_equal(outputs(masked, images), outputs(plain, images))
