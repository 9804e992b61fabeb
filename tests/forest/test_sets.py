import numpy as np
import pytest

from skstump import BreimanForestClassifier
from skstump._model.sets import calibrate_sets


def classes(n, n_classes, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6))
    return X, (1.5 * X[:, :n_classes] + rng.gumbel(size=(n, n_classes))).argmax(axis=1)


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize("class_weight", [None, {0: 5}])
def test_sets_cover_as_asked_and_hold_the_most_probable_classes(n_classes, class_weight):
    model = BreimanForestClassifier(200, class_weight=class_weight).fit(
        *classes(5000, n_classes, 0)
    )
    X, y = classes(6000, n_classes, 1)
    probabilities = model.predict_proba(X)
    for coverage in (0.85, 0.9, 0.97):
        sets = model.predict_set(X, coverage)
        assert sets[np.arange(6000), y].mean() == pytest.approx(coverage, abs=0.02)
        assert sets[np.arange(6000), model.predict(X)].all()
        assert (
            np.where(sets, probabilities, 1).min(1) >= np.where(sets, 0, probabilities).max(1)
        ).all()
    assert (model.predict_set(X, 0.3).sum(axis=1) == 1).all()


def test_weights_choose_which_rows_must_be_covered():
    probabilities, y = np.tile([0.7, 0.2, 0.1], (600, 1)), np.arange(600) % 3
    for weights, expected in [(None, 3), (np.where(y == 2, 0.01, 1), 2), (np.where(y, 0.01, 1), 1)]:
        assert (
            calibrate_sets(probabilities, y, weights).predict(probabilities[:1], 0.9).sum()
            == expected
        )


def test_refusals_say_why():
    X, y = classes(30, 2, 0)
    model = BreimanForestClassifier(50).fit(X, y)
    with pytest.raises(ValueError, match="need 99, and there are 30"):
        model.predict_set(X, 0.99)
    with pytest.raises(ValueError, match="coverage must"):
        model.predict_set(X, 90)
    with pytest.raises(ValueError, match="oob_score=False"):
        model.set_params(oob_score=False).fit(X, y).predict_set(X)


def test_a_class_that_ties_for_first_place_is_not_taken_as_covered():
    halves = np.full((200, 2), 0.5)
    assert calibrate_sets(halves, np.arange(200) % 2, None).predict(halves, 0.9).all()
