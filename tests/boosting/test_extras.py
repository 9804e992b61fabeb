"""Rounds of several stumps, against a replay that reads the rows for every stump."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump.losses import LogLoss, SquaredError
from tests.boosting.reference import awkward_table, classes_of, gains_of, goes_left, raw_scores
from tests.boosting.tasks import EVERY_TASK, booster_for, output_of
from tests.test_losses import LogCosh, in_numpy

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
AUTO = dict.fromkeys(["learning_rate", "subsample", "max_features", "l2_regularization"], "auto")


@pytest.fixture(autouse=True, params=[60, 10], ids=["subsample", "all_rows"])
def a_short_table_counts_as_long(request, monkeypatch):
    monkeypatch.setattr("skstump._rules.BOOSTER.rows_a_stump", request.param)
    monkeypatch.setattr("skstump._rules.BOOSTER.most_rounds", 24)
    monkeypatch.setattr("skstump._rules.BOOSTER.head_start", 1e9)  # no rival wins


@pytest.fixture(scope="module")
def table():
    X, signal = awkward_table(np.random.default_rng(0), 600, missing=0.1)
    X[:, 2] = np.abs(X[:, 2]).clip(max=4)
    return X, signal


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_stump_has_newtons_values_after_those_before_it(form, is_weighted, table):
    X, y = table
    weights = np.random.default_rng(1).exponential(size=len(y)) ** is_weighted
    weights /= weights.mean()
    signs = [1, -1, 0, 0, 1, 0, 0, 0]
    model = StumpBoostRegressor(learning_rate=0.2, l2_regularization=3.0, min_samples_leaf=20)
    model.set_params(categorical_features=[2], monotonic_cst=signs)
    model.fit(form(X), y, weights, X_val=form(X), y_val=y, sample_weight_val=weights)
    assert len(model.stumps_) > 4 * model.n_iter_
    assert np.sum(model.stumps_.feature == 2) > 4

    scores = np.full(len(y), np.average(y, weights=weights))
    for stump, share in zip(model.stumps_, model.stumps_.left_share, strict=True):
        left = goes_left(stump, X)
        _, low, high = gains_of(left, weights * (scores - y), weights, l2=3.0)
        np.testing.assert_allclose(stump[-2:], [0.2 * low, 0.2 * high], atol=1e-10)
        assert share == pytest.approx(np.average(left, weights=weights))
        assert min(left.sum(), (~left).sum()) >= 20
        assert stump.threshold == -np.inf or signs[stump.feature] * (high - low) >= -1e-12
        scores += np.where(left, stump.left_value, stump.right_value)
    np.testing.assert_allclose(raw_scores(model, X), scores, atol=1e-9)


@pytest.mark.parametrize("task", EVERY_TASK, ids=str)
def test_the_rows_get_the_stumps_that_are_recorded(task, table):
    X, signal = table
    model, y = booster_for(task, signal, "auto", categorical_features=[2], **AUTO)
    model.fit(X, y, X_val=X, y_val=y)
    assert len(model.stumps_) > 4 * model.n_iter_ > 40
    if task.loss != "huber":  # whose two sets of rows each have their own width
        np.testing.assert_allclose(model.train_score_, model.validation_score_)
    assert model.train_score_[-1] < model.train_score_[0]


def test_the_same_bits_for_any_number_of_threads(table, monkeypatch):
    monkeypatch.setattr("skstump._parallel.NANOSECONDS_A_THREAD", 1)
    monkeypatch.setattr("skstump._learners.stumps.learner._SHARE_OF_A_ROUND", 1)
    monkeypatch.setattr("skstump.stumps.search._ENTRIES_PER_TASK", 1)
    X, y = table[0], classes_of(table[1], 3)
    model = StumpBoostClassifier(cv=2, max_features=3, categorical_features=[2])
    alone, team = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 6))
    np.testing.assert_array_equal(output_of(alone, X), output_of(team, X))


@pytest.mark.parametrize(("built_in", "n_classes"), [(SquaredError, 0), (LogLoss, 2), (LogLoss, 3)])
def test_a_loss_in_numpy_gets_the_same_stumps(built_in, n_classes, table):
    X, signal = table
    fits = []
    for loss in (built_in(), in_numpy(built_in)()):
        model, y = booster_for((loss, n_classes), signal, "auto", cv=2, **AUTO)
        fits.append(output_of(model.set_params(min_samples_leaf=20).fit(X, y), X))
    np.testing.assert_allclose(*fits, atol=1e-7)


def test_a_loss_without_a_hessian_learns_in_any_unit(table):
    X, y = table
    for unit in (0.01, 100):
        model = StumpBoostRegressor(loss=LogCosh(), cv=2).fit(X, unit * y)
        assert model.score(X, unit * y) > 0.8 * StumpBoostRegressor(cv=2).fit(X, y).score(X, y)


def test_a_rare_class_does_not_make_a_round_overshoot():
    x = np.arange(600.0)[:, None]
    model = StumpBoostClassifier(l2_regularization=0.0, learning_rate=1.0, min_samples_leaf=1)
    model.fit(x, x[:, 0] < 3, X_val=x, y_val=x[:, 0] < 3)
    assert np.abs(np.diff(list(model.staged_decision_function(x)), axis=0)).max() <= 4 + 1e-9
