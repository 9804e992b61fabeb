import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

from skstump import (
    BreimanForestClassifier,
    BreimanForestRegressor,
    BreimanForestSurvival,
    DebiasedForestRegressor,
    StumpBoostRegressor,
)
from skstump.extractors import LinearCombinations
from skstump.inspection import outlier_scores, proximities, proximity

RNG = np.random.default_rng(0)
X = RNG.normal(size=(700, 4))
Y = X[:, 0] + X[:, 1] + 0.3 * RNG.normal(size=700)
TABLE = pd.DataFrame(
    {"x": np.where(X[:, 2] > 1, np.nan, X[:, 0]), "side": np.where(Y > 0, "a", "b")}
)
TABLE["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(700), "D")
CASES = {
    "regressor": (BreimanForestRegressor(40), X, Y),
    "classifier": (BreimanForestClassifier(70), X, X[:, 0] > 0),
    "shallow": (BreimanForestRegressor(20, max_depth=2), X, Y),
    "debiased": (DebiasedForestRegressor(10), X, Y),
    "survival": (BreimanForestSurvival(10), X, pd.DataFrame({"event": Y > -1, "time": np.exp(Y)})),
    "sparse": (BreimanForestRegressor(10), sparse.csr_array(X.clip(0)), Y),
    "table": (BreimanForestRegressor(10), pl.from_pandas(TABLE), Y + 3 * (np.arange(700) % 7 > 4)),
    "extractor": (BreimanForestRegressor(10, feature_extractor=LinearCombinations()), X, Y),
}


def slow_proximity(forest, rows, others):
    return (forest.apply(rows)[:, None] == forest.apply(others)).mean(axis=2)


@pytest.mark.parametrize("case", CASES)
def test_proximity_is_the_share_of_equal_leaves(case):
    forest, rows, y = CASES[case]
    forest.set_params(n_jobs=2).fit(rows, y)
    for others in None, rows[100:500]:
        expected = slow_proximity(forest, rows, rows if others is None else others)
        whole = proximity(forest, rows, others)
        np.testing.assert_array_equal(whole.toarray(), expected)
        assert whole.nnz == np.count_nonzero(expected)
        for top in 1, 7, 10**6:
            nearest = proximity(forest, rows, others, top=top).toarray()
            assert ((nearest == expected) | (nearest == 0)).all()
            np.testing.assert_array_equal(np.sort(nearest)[:, -top:], np.sort(expected)[:, -top:])
            assert np.count_nonzero(nearest, axis=1).max() <= top
            assert others is not None or (nearest.diagonal() == 1).all()


def test_too_large_a_result_is_refused_before_every_row_is_walked(monkeypatch):
    forest = BreimanForestRegressor(5, max_depth=1).fit(X, Y)
    walked, walk = [], proximities.number_leaves
    monkeypatch.setattr(
        proximities, "number_leaves", lambda *args: walked.append(len(args[1])) or walk(*args)
    )
    with pytest.raises(MemoryError, match="top=10"):
        proximity(forest, np.tile(X, (2000, 1)))
    assert max(walked) < 5000


def test_a_result_that_fits_only_because_it_is_sparse_is_made(monkeypatch):
    monkeypatch.setattr(proximities, "fits_in_memory", lambda size: size < 700**2 * 10)
    assert proximity(BreimanForestRegressor(5).fit(X, Y), X).shape == (700, 700)


def test_outlier_scores_follow_breimans_formula():
    labels = np.array(["low", "mid", "high"])[np.digitize(Y, [-1, 1])]
    labels[Y.argmax()] = "low"
    forest = BreimanForestClassifier(50).fit(X, labels)
    scores = outlier_scores(forest, X, labels)
    for rows in (labels == label for label in forest.classes_):
        raw = 700 / (slow_proximity(forest, X[rows], X[rows]) ** 2).sum(axis=1)
        expected = (raw - np.median(raw)) / stats.median_abs_deviation(raw, scale="normal")
        np.testing.assert_allclose(scores[rows], expected, atol=1e-9)
    assert scores[Y.argmax()] > 10


def test_outlier_scores_are_finite_where_most_of_a_class_is_alike():
    rows, labels = [[0]] * 20 + [[1]] * 20 + [[2]], [0] * 21 + [1] * 19 + [2]
    forest = BreimanForestClassifier(20).fit(rows, labels, groups=range(41))
    scores = outlier_scores(forest, rows, labels)
    assert np.flatnonzero(scores).tolist() == [20]
    assert scores[20] == pytest.approx(21)


def test_misuse_is_named():
    forest = BreimanForestRegressor(5).fit(X, Y)
    assert np.median(outlier_scores(forest, X)) == pytest.approx(0)
    with pytest.raises(ValueError, match="no classes"):
        outlier_scores(forest, X, Y)
    with pytest.raises(ValueError, match="top must be"):
        proximity(forest, X, top=0)
    with pytest.raises(ValueError, match="about Y"):
        proximity(forest, X, X[:, :2])
    with pytest.raises(TypeError, match="one of skstump's forests"):
        proximity(StumpBoostRegressor(5).fit(X, Y), X)
