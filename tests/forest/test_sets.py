import numpy as np
import pytest

from skstump import BlendedForestClassifier, BreimanForestClassifier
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
        sets = model.predict_set(X, coverage, by_class=False)
        assert sets[np.arange(6000), y].mean() == pytest.approx(coverage, abs=0.02)
        assert sets[np.arange(6000), model.predict(X)].all()
        assert (
            np.where(sets, probabilities, 1).min(1) >= np.where(sets, 0, probabilities).max(1)
        ).all()
    assert (model.predict_set(X, 0.3, by_class=False).sum(axis=1) == 1).all()


def test_weights_choose_which_rows_must_be_covered():
    probabilities, y = np.tile([0.7, 0.2, 0.1], (600, 1)), np.arange(600) % 3
    for weights, expected in [(None, 3), (np.where(y == 2, 0.01, 1), 2), (np.where(y, 0.01, 1), 1)]:
        assert (
            calibrate_sets(probabilities, y, weights).predict(probabilities[:1], 0.9, False).sum()
            == expected
        )


def test_refusals_say_why():
    X, y = classes(30, 2, 0)
    model = BreimanForestClassifier(50).fit(X, y)
    with pytest.raises(ValueError, match="need 99, and there are 30"):
        model.predict_set(X, 0.99)
    with pytest.raises(ValueError, match="coverage must"):
        model.predict_set(X, 90)
    with pytest.raises(ValueError, match="by_class must"):
        model.predict_set(X, by_class="no")
    with pytest.raises(ValueError, match="oob_score=False"):
        model.set_params(oob_score=False).fit(X, y).predict_set(X)


def test_a_class_that_ties_for_first_place_is_not_taken_as_covered():
    halves = np.full((200, 2), 0.5)
    assert calibrate_sets(halves, np.arange(200) % 2, None).predict(halves, 0.9, True).all()


@pytest.mark.parametrize("model", [BreimanForestClassifier(200), BlendedForestClassifier(20)])
def test_every_class_is_covered_however_rare(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25_000, 4))
    y = (X[:, :3] + [3, 2, 0.3] + rng.gumbel(size=(25_000, 3))).argmax(axis=1)
    model, X, y = model.fit(X[:5000], y[:5000]), X[5000:], y[5000:]
    for coverage in (0.8, 0.9):
        sets = model.predict_set(X, coverage)
        covered = [sets[y == label, label].mean() for label in range(3)]
        assert covered[:2] == pytest.approx([coverage] * 2, abs=0.03)
        assert covered[2] == pytest.approx(coverage, abs=0.06)
        assert model.predict_set(X, coverage / 4).any(axis=1).all()
    assert model.predict_set(X, by_class=False)[y == 2, 2].mean() < 0.5


@pytest.mark.parametrize(
    ("sizes", "pooled"),
    [((9, 40), [[1], [2]]), ((8, 11), [[0, 1, 2], [2]]), ((8, 5, 0, 6), [[1, 2, 4]] * 4)],
)
def test_classes_too_small_for_a_coverage_are_pooled(sizes, pooled):
    """`pooled` lists the classes whose rows set the threshold of each small class."""
    y = np.repeat(np.arange(len(sizes) + 1), [100, *sizes])
    scores = (np.random.default_rng(0).integers(32, size=len(y)) + 32 * (y == 0)) / 256
    probabilities = np.tile(np.eye(len(sizes) + 2)[-1], (len(y), 1))
    probabilities[np.arange(len(y)), y] = scores
    new = np.tile(probabilities[0], (1000, 1))
    new[:, :-1] = np.linspace(0.0001, 0.3, 1000)[:, None]
    sets = calibrate_sets(probabilities, y, None).predict(new, 0.9, by_class=True)
    for label, labels in enumerate(pooled, 1):
        threshold = np.quantile(scores[np.isin(y, labels)], 0.1, method="weibull")
        assert np.array_equal(sets[:, label], new[:, label] >= threshold)


@pytest.mark.parametrize("model", [BreimanForestClassifier(200), BlendedForestClassifier(20)])
def test_one_heavy_row_does_not_decide_the_sets(model):
    model.fit(*classes(2000, 3, 0), sample_weight=np.r_[2000, np.ones(1999)])
    X, y = classes(6000, 3, 1)
    sets = model.predict_set(X)
    assert [sets[y == k, k].mean() for k in range(3)] == pytest.approx([0.9] * 3, abs=0.04)
