import pickle

import numpy as np
import pytest

from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump.extractors import FeatureExtractor
from tests.boosting.reference import PLAIN, awkward_table, raw_scores
from tests.boosting.tasks import EVERY_TASK, booster_for, output_of


class AllColumns(FeatureExtractor):
    def fit(self, X, y=None):
        self.n_features_ = X.shape[1]
        return self

    def sample_features(self, rng, count):
        return np.arange(count)[:, None]

    def extract(self, data, rows, feature):
        return data[rows, feature[0]]


class Letters(FeatureExtractor):
    """Far more features than memory could list; each counts one of four letters."""

    max_candidates = 6

    def fit(self, X, y=None):
        self.n_features_ = 10**18
        return self

    def sample_features(self, rng, count):
        assert count <= 6
        return rng.integers(10**18, size=(count, 1))

    def extract(self, data, rows, feature):
        return np.array([word.count("abcd"[feature[0] % 4]) for word in data[rows]])


@pytest.mark.parametrize("task", EVERY_TASK[::3], ids=str)
def test_an_extractor_of_columns_gives_the_plain_model(task):
    X, signal = awkward_table(np.random.default_rng(0), 200, missing=0.1)
    model, y = booster_for(task, signal, 8)
    held_out = {"X_val": X[::3], "y_val": y[::3]}
    expected, scores = output_of(model.fit(X, y, **held_out), X), model.validation_score_
    used, importances = model.model_.features, model.feature_importances_
    model.set_params(feature_extractor=AllColumns()).fit(X, y, **held_out)
    np.testing.assert_allclose(output_of(model, X), expected, atol=1e-10)
    np.testing.assert_allclose(model.validation_score_, scores)
    assert sorted(model.used_features_[:, 0]) == used.tolist()
    np.testing.assert_allclose(model.feature_importances_, importances[model.used_features_[:, 0]])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_strings_in_an_endless_space(monkeypatch):
    monkeypatch.setattr("skstump._model.model._EXTRACTED_AT_ONCE", 500)
    monkeypatch.setattr("skstump._rules.BOOSTER.most_rounds", 240)
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcd"), rng.integers(1, 9))) for _ in range(100)]
    y = [word.count("c") > 1 for word in words]
    model = StumpBoostClassifier(feature_extractor=Letters()).fit(words, y)
    assert model.score(words, y) == 1
    assert model.contributions(words).shape == (100, len(model.used_features_))
    assert model.used_features_[model.feature_importances_.argmax(), 0] % 4 == 2
    np.testing.assert_allclose(raw_scores(model, words), model.decision_function(words))
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(list(restored.staged_predict(words))[-1], y)


def test_an_extractor_with_nothing_to_offer_gives_a_constant():
    model = StumpBoostRegressor(3, feature_extractor=Letters(), **PLAIN).fit(["x", "y"], [0, 1])
    assert model.used_features_.shape == (0, 1)
    np.testing.assert_array_equal(model.predict(["a"]), [0.5])


def test_an_error_in_an_extractor_reaches_the_caller():
    class Broken(AllColumns):
        def extract(self, data, rows, feature):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        StumpBoostRegressor(feature_extractor=Broken()).fit(np.eye(9), np.arange(9))
