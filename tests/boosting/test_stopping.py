"""n_estimators="auto"."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit

from skstump import StumpBoostClassifier, StumpBoostRegressor
from tests.boosting.reference import PLAIN, awkward_table, classes_of


@pytest.fixture(scope="module")
def table():
    return awkward_table(np.random.default_rng(0), 300, missing=0.05)


def test_it_stops_where_the_validation_rows_do_best(table):
    X, y = table
    rows = X[:200], y[:200]
    held_out = {"X_val": X[200:], "y_val": y[200:]}
    model = StumpBoostRegressor(learning_rate=0.2, **PLAIN).fit(*rows, **held_out)
    longer = StumpBoostRegressor(model.n_iter_ + 50, learning_rate=0.2, **PLAIN).fit(
        *rows, **held_out
    )
    assert model.n_iter_ == len(model.stumps_) == longer.validation_score_.argmin() + 1
    np.testing.assert_allclose(model.predict(X), list(longer.staged_predict(X))[model.n_iter_ - 1])


def test_the_model_is_the_mean_of_folds_that_never_saw_their_held_out_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(5, size=(200, 3))
    y = X[:, 0] + rng.normal(size=200)
    folds = list(KFold(2).split(X))
    model = StumpBoostRegressor(cv=folds, learning_rate=0.3, **PLAIN).fit(X, y)
    assert np.bincount(model.stumps_.round).tolist() == [2] * model.n_iter_

    scores = np.full((2, 200), y.mean())
    for position, stump in enumerate(model.stumps_):
        train, _ = folds[position % 2]
        left, score = X[:, stump.feature] < stump.threshold, scores[position % 2]
        shift = model.loss_.best_shift(
            y[train][left[train]], score[train][left[train]], np.ones(left[train].sum())
        )
        assert 2 * stump.left_value == pytest.approx(0.3 * shift)
        score += 2 * np.where(left, stump.left_value, stump.right_value)
    losses = [
        model.loss_.loss(y, score)[test].mean()
        for score, (_, test) in zip(scores, folds, strict=True)
    ]
    assert model.validation_score_[-1] == pytest.approx(np.mean(losses))
    np.testing.assert_allclose(model.predict(X), scores.mean(axis=0))


@pytest.mark.parametrize("cv", [5, GroupKFold(3)])
def test_groups_keep_repeated_rows_from_looking_like_signal(cv):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 5)).repeat(8, axis=0), rng.normal(size=60).repeat(8)
    assert StumpBoostRegressor().fit(X, y).score(X, y) < 0.5  # exact copies need no groups
    y += 0.01 * rng.normal(size=len(y))
    fooled = StumpBoostRegressor().fit(X, y)
    honest = StumpBoostRegressor(cv=cv).fit(X, y, groups=np.arange(60).repeat(8))
    assert fooled.score(X, y) > 0.9
    assert honest.score(X, y) < 0.5


def test_listed_splits_count_rows_of_zero_weight(table):
    X, y = table
    weights = np.arange(300) >= 50
    weighted = StumpBoostRegressor(cv=[(np.arange(200), np.arange(200, 300))]).fit(X, y, weights)
    deleted = StumpBoostRegressor(cv=[(np.arange(150), np.arange(150, 250))]).fit(X[50:], y[50:])
    np.testing.assert_array_equal(weighted.predict(X), deleted.predict(X))


def test_a_splitter_counts_rows_of_zero_weight(table):
    X, y = table
    folds = np.arange(300) // 75  # the first holds out no row that counts
    weighted = StumpBoostRegressor(cv=PredefinedSplit(folds)).fit(X, y, np.arange(300) >= 80)
    deleted = StumpBoostRegressor(cv=PredefinedSplit(folds[80:])).fit(X[80:], y[80:])
    np.testing.assert_array_equal(weighted.predict(X), deleted.predict(X))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_validation_rows_are_weighed_like_training_rows(class_weight, table):
    X, y = table[0], classes_of(table[1])
    weights = np.random.default_rng(0).exponential(size=300) * (1 + 4 * y)
    model = StumpBoostClassifier(5, class_weight=class_weight)
    model.fit(X, y, weights, X_val=X, y_val=y, sample_weight_val=3 * weights)
    np.testing.assert_allclose(model.validation_score_, model.train_score_)
    for wrong in (None, -weights, weights[1:]):
        with pytest.raises(ValueError, match="sample_weight_val"):
            model.fit(X, y, weights, X_val=X, y_val=y, sample_weight_val=wrong)
    with pytest.raises(ValueError, match="X_val"):
        model.fit(X, y, sample_weight_val=weights)


def test_ending_at_the_limit_on_rounds_gives_a_warning(table, monkeypatch):
    monkeypatch.setattr("skstump._rules.BOOSTER.most_rounds", 10)
    with pytest.warns(ConvergenceWarning, match="limit on rounds"):
        StumpBoostRegressor().fit(*table)


def test_a_splitter_may_leave_rows_out(table):
    X, y = table[0], classes_of(table[1])
    assert StumpBoostClassifier(cv=TimeSeriesSplit(3)).fit(X, y).score(X, y) > 0.65


@pytest.mark.parametrize("cv", [TimeSeriesSplit(4), [(np.arange(300), np.arange(300, 400))]])
@pytest.mark.parametrize("options", [{}, {"max_bins": 4}, {"interactions": "auto"}])
def test_rows_that_train_in_no_split_still_train_the_model(cv, options):
    rng = np.random.default_rng(0)
    X = np.c_[np.arange(500), rng.integers(2, size=500)]
    mean = 10 * X[:, 1] + 5 * (X[:, 0] >= 50) + 5 * (X[:, 0] >= 450)
    model = StumpBoostRegressor(cv=cv, **options).fit(X, mean + 0.1 * rng.normal(size=500))
    assert np.mean((model.predict(X) - mean)[450:]) > -1


@pytest.mark.parametrize("n_rounds", ["auto", 50])
@pytest.mark.parametrize("interactions", ["auto", [(0, 1)]])
def test_pairs_learn_from_rows_that_train_in_no_split(n_rounds, interactions):
    rng = np.random.default_rng(0)
    X = rng.choice([-1.0, 1.0], size=(600, 2))
    y = X[:, 0] * X[:, 1] * np.repeat([1, 1, 4], 200) + 0.1 * rng.normal(size=600)
    cv = [(np.arange(200), np.arange(200, 400))]
    model = StumpBoostRegressor(n_rounds, cv=cv, interactions=interactions).fit(X, y)
    assert np.mean(model.predict(X) * X[:, 0] * X[:, 1]) == pytest.approx(2, abs=0.2)


def test_noise_gives_nearly_a_constant():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 10)), rng.normal(size=2000)
    assert StumpBoostRegressor().fit(X, y).predict(X).std() < 0.1


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (5, np.zeros(300), "two groups"),
        ([], None, "at least one split"),
        ([([0, 1], [1, 2])], None, "other rows"),
        ([([0], [300])], None, "positions"),
    ],
)
def test_impossible_folds_are_refused(cv, groups, message, table):
    with pytest.raises(ValueError, match=message):
        StumpBoostRegressor(cv=cv).fit(*table, groups=groups)


def test_several_classes_share_each_cut(monkeypatch):
    monkeypatch.setattr("skstump._rules.BOOSTER.head_start", 1e9)  # the smooth recipe wins
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(6, size=300), rng.normal(size=300)]
    y = (X[:, 0] + (X[:, 1] > 0)).astype(int) % 3
    model = StumpBoostClassifier(categorical_features=[0])
    stumps = list(model.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:]).stumps_)
    assert set(np.bincount(model.stumps_.round)) <= {0, 3}
    assert {stump.feature for stump in stumps} == {0, 1}
    for first in range(0, len(stumps), 3):
        assert len({repr(stump[2:6]) for stump in stumps[first : first + 3]}) == 1
    held_out = log_loss(y[200:], model.predict_proba(X[200:]))
    assert model.validation_score_[-1] == pytest.approx(held_out)


def test_columns_compete_when_most_are_noise():
    X, y = make_friedman1(2400, 60, noise=1, random_state=0)
    scores = [
        StumpBoostRegressor(max_features=drawn).fit(X[:400], y[:400]).score(X[400:], y[400:])
        for drawn in ("auto", 1)
    ]
    assert scores[0] > scores[1] + 0.02


def test_class_weights_apply_to_the_validation_rows(table):
    X, y = table[0], classes_of(table[1])
    model = StumpBoostClassifier(5, class_weight={0: 1, 1: 9}).fit(X, y, X_val=X, y_val=y)
    np.testing.assert_allclose(model.validation_score_, model.train_score_)


def test_step_functions_average_zero_beside_a_heavy_row(table):
    X, y = table
    weights = np.r_[300.0, np.ones(299)]
    means = np.average(StumpBoostRegressor().fit(X, y, weights).contributions(X), 0, weights)
    np.testing.assert_allclose(means, 0, atol=1e-9)
