"""The classes of a training target, and their weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skstump import BreimanForestClassifier, StumpBoostClassifier
from tests.input.readers import Classifier


def classify(y, sample_weight=None, class_weight=None):
    model = Classifier()
    model.class_weight = class_weight
    return model._read_training(np.zeros((len(y), 1)), y, sample_weight)


@pytest.mark.parametrize("balanced", ["balanced", "balanced_subsample"])
def test_sample_weights_and_class_weights_are_kept_apart(balanced):
    training = classify(list("aabc"), [1, 3, 2, 0], balanced)
    assert_allclose(training.sample_weights, [0.5, 1.5, 1])
    assert_allclose(training.class_weights, [0.5, 1, 0])
    assert_allclose(training.weights, np.array([1, 3, 4]) * 3 / 8)
    assert classify(list("aabc"), None, balanced).sample_weights is None
    assert classify(list("aabc"), [1, 2, 3, 4]).class_weights is None


@pytest.mark.parametrize("estimator", [BreimanForestClassifier, StumpBoostClassifier])
@pytest.mark.parametrize(("n_classes", "absent"), [(2, 0), (2, 1), (3, 0), (3, 1), (4, 3)])
@pytest.mark.parametrize("by_class", [False, True])
def test_a_class_of_zero_weight_keeps_its_column(estimator, n_classes, absent, by_class):
    y = np.arange(120) % n_classes
    rows = y[:, None] + np.random.default_rng(0).random((120, 2))
    model = estimator(30, class_weight={absent: 0} if by_class else None)
    shares = model.fit(rows, y, None if by_class else y != absent).predict_proba(rows)
    assert model.classes_.tolist() == list(range(n_classes))
    assert_allclose(shares.sum(axis=1), 1)
    assert shares[:, absent].max() < 1e-6
    assert_array_equal(model.predict(rows)[y != absent], y[y != absent])


def test_prices_are_not_classes():
    rng = np.random.default_rng(0)
    rows = np.zeros((5000, 1))
    prices = rng.lognormal(12, 0.5, 5000)
    for y in prices.round(), prices.round(-3).astype(int):
        with pytest.raises(ValueError, match="regressor"):
            Classifier().fit(rows, y)
        assert len(Classifier().fit(rows, y.astype(str)).classes_) == len(set(y))
    for y in rng.integers(3000, size=5000), 1000 + 7 * rng.integers(200, size=5000):
        assert len(Classifier().fit(rows, y).classes_) == len(set(y))
