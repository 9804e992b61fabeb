"""What follows the rounds of an "auto" fit: rare values, the mean, and a short history."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax

from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump.losses import LogLoss

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
MOST_STUMPS = "skstump._learners.stumps.merging.MOST_STUMPS"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("code", [np.nan, -999])
@pytest.mark.parametrize(
    "options", [{}, {"max_bins": 4}, {"max_bins": 4, "n_estimators": 200}, {"interactions": 1}]
)
def test_a_value_that_three_good_rows_have_scores_about_average(rng, code, options):
    X = rng.normal(size=(2000, 2))
    y = rng.random(2000) < expit(X[:, 0] - 1.5)
    X[np.flatnonzero(~y)[:3], 0] = code
    model = StumpBoostClassifier(special_values=[-999], **options).fit(X, y)
    function = model.step_functions_[0]
    assert -0.5 < function([code])[0] < 0.1
    assert function(X[:, 0]).mean() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("loss", ["squared_error", "huber", "poisson"])
def test_a_clear_effect_of_a_few_blanks_stays(rng, loss):
    X = rng.normal(size=(600, 1))
    y = 10 + X[:, 0] + rng.normal(size=600)
    X[:8], y[:8] = np.nan, 20 + rng.normal(size=8)
    assert StumpBoostRegressor(loss=loss).fit(X, y).predict(X[:1])[0] > 18.5


def test_a_flag_of_three_rows_is_found_unless_leaves_must_be_larger(rng):
    X = np.c_[np.arange(500) % 200 == 0, rng.integers(5, size=500)]
    y = X @ [40, 1] + rng.normal(size=500)
    assert StumpBoostRegressor().fit(X, y).predict([[1, 0]])[0] == pytest.approx(40, abs=4)
    assert StumpBoostRegressor(min_samples_leaf=5).fit(X, y).predict([[1, 0]])[0] < 5


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_average_to_the_rates(rng, n_classes):
    shop = rng.integers(300, size=6000)
    logits = rng.normal(size=(300, n_classes))[shop] + 3 * (np.arange(n_classes) == 0)
    y = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((6000, 1))).sum(axis=1)
    X, weights = shop[:, None], rng.uniform(1, 2, 6000)
    model = StumpBoostClassifier(categorical_features=[0]).fit(X, y, weights)
    assert_allclose(weights @ model.predict_proba(X), np.bincount(y, weights), rtol=1e-3)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_means_under_a_log_link_average_to_the_target(rng, loss):
    shop = rng.integers(300, size=3000)
    X, y = shop[:, None], rng.exponential(50 * rng.lognormal(size=300)[shop])
    model = StumpBoostRegressor(loss=loss, categorical_features=[0]).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"max_bins": 3}, {"interactions": [(0, 1)]}])
def test_merged_stumps_give_the_same_stages_at_the_end_of_each_span(
    rng, monkeypatch, form, options
):
    X = rng.integers(6, size=(900, 3)).astype(float)
    y = np.digitize(X[:, 0] % 3 + X[:, 1] / 2 + X[:, 2] + rng.normal(size=900), [3, 6])
    X[rng.random(X.shape) < 0.03] = np.nan
    model = StumpBoostClassifier(categorical_features=[0], special_values={1: [2, 9]}, **options)
    rows = np.r_[X[:100], [[7, 9, 7]]]

    monkeypatch.setattr(MOST_STUMPS, 10**9)
    whole = list(model.fit(form(X), y).staged_decision_function(rows))
    n_whole, importances = len(model.stumps_), model.feature_importances_
    monkeypatch.setattr(MOST_STUMPS, 500)
    merged = list(model.fit(form(X), y).staged_decision_function(rows))

    assert len(model.stumps_) <= 500 < n_whole
    assert len(merged) == len(whole) == model.n_iter_
    ends = np.unique(model.stumps_.round)
    assert len(ends) > 2
    assert_allclose(np.take(merged, ends, axis=0), np.take(whole, ends, axis=0), atol=1e-9)
    assert_array_equal(merged[-1], whole[-1])
    assert_array_equal(model.feature_importances_, importances)


def test_only_an_auto_fit_has_its_history_bounded(rng, monkeypatch):
    monkeypatch.setattr(MOST_STUMPS, 20)
    X = rng.normal(size=(500, 30))
    y = X.sum(axis=1)
    model = pickle.loads(pickle.dumps(StumpBoostRegressor().fit(X, y)))
    assert len(model.stumps_) == 20
    model.history_.check(model.fitted_)
    assert len(StumpBoostRegressor(50).fit(X, y).stumps_) == 50


def test_too_many_cuts_are_thinned_and_the_stages_stay_close(rng, monkeypatch):
    X = rng.normal(size=(3000, 3))
    y = np.sin(X).sum(axis=1) + 0.2 * rng.normal(size=3000)
    monkeypatch.setattr(MOST_STUMPS, 10**9)
    whole = np.array(list(StumpBoostRegressor().fit(X, y).staged_predict(X[:200])))
    monkeypatch.setattr(MOST_STUMPS, 1000)
    model = StumpBoostRegressor().fit(X, y)
    table, stages = model.stumps_, np.array(list(model.staged_predict(X[:200])))
    assert sum(len(function.thresholds) for function in model.model_.functions) > 1000
    assert len(ends := np.unique(table.round)) > 5
    assert (stages - whole)[ends].std(axis=1).max() < 0.1 * y.std()
    total = sum(table.score(i, X[:, feature]) for i, feature in enumerate(table.feature))
    assert np.std(total - model.predict(X)) < 0.1 * y.std()


def test_a_loss_that_aims_above_the_rate_keeps_its_intercept(rng):
    class DearMisses(LogLoss):
        def loss(self, y, score):
            return (1 + 4 * y) * super().loss(y, score)

        def gradient(self, y, score):
            return (1 + 4 * y) * super().gradient(y, score)

        def hessian(self, y, score):
            return (1 + 4 * y) * super().hessian(y, score)

    X = rng.normal(size=(500, 1))
    y = rng.random(500) < expit(X[:, 0] - 2)
    model = StumpBoostClassifier(loss=DearMisses()).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() > 2 * y.mean()
