"""The contract that both boosters share."""

import _thread
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.base import clone
from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, mean_pinball_loss, mean_poisson_deviance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump._learners.stumps import learner as _loop
from tests.boosting.reference import PLAIN, awkward_table, goes_left, raw_scores
from tests.boosting.tasks import EVERY_TASK, booster_for, output_of


def expected_failures(estimator):
    if estimator.n_estimators != "auto":
        return {}
    reason = "Folds and subsamples are drawn by row."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        StumpBoostClassifier(),
        StumpBoostRegressor(),
        StumpBoostClassifier(40, min_samples_leaf=1),
        StumpBoostRegressor(40, min_samples_leaf=1),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def table():
    return awkward_table(np.random.default_rng(0), 240, missing=0.1)


@pytest.mark.parametrize("task", EVERY_TASK, ids=str)
def test_stages_stumps_and_step_functions_agree(task, table):
    X, signal = table
    weights = np.random.default_rng(1).exponential(size=len(X))
    model, y = booster_for(task, signal, 12, subsample=0.7, max_features=0.7)
    model.fit(X, y, weights)
    scores = raw_scores(model, X)
    if task.n_classes:
        np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-12)
        shares = model.predict_proba(X)
        np.testing.assert_allclose(shares.sum(axis=1), 1)
        np.testing.assert_array_equal(shares.argmax(axis=1), model.predict(X))
    else:
        np.testing.assert_allclose(model.predict(X), model.loss_.inverse_link(scores), atol=1e-12)
    means = np.average(model.contributions(X), axis=0, weights=weights)
    np.testing.assert_allclose(means, 0, atol=1e-12)

    for stump in model.stumps_:  # what is left is the constant that the rounds started from
        values = np.where(goes_left(stump, X), stump.left_value, stump.right_value)
        scores.reshape(len(X), -1)[:, stump.output] -= values
    np.testing.assert_allclose(np.ptp(scores, axis=0), 0, atol=1e-12)

    shorter = clone(model).set_params(n_estimators=5).fit(X, y, weights)
    for name in ("predict", "predict_proba", "decision_function")[: 3 if task.n_classes else 1]:
        stages = list(getattr(model, f"staged_{name}")(X))
        assert len(stages) == model.n_iter_ == len(model.train_score_) == 12
        np.testing.assert_array_equal(stages[-1], getattr(model, name)(X))
        np.testing.assert_allclose(stages[4], getattr(shorter, name)(X), atol=1e-12)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[6] < 0.3


@pytest.mark.parametrize("task", EVERY_TASK, ids=str)
def test_weights_are_repeats_and_zero_is_deletion(task, table):
    X, signal = table
    counts = np.random.default_rng(1).integers(0, 4, len(X))
    model, y = booster_for(task, signal, 10)
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    for factor in (1, 1e-30):
        model.fit(X, y, counts * factor)
        np.testing.assert_array_equal(model.stumps_.threshold, repeated.stumps_.threshold)
        np.testing.assert_allclose(output_of(model, X), output_of(repeated, X), atol=1e-8)


@pytest.mark.parametrize("task", [task for task in EVERY_TASK if task.n_classes < 3], ids=str)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_constraint_holds_against_a_tent(task, sign):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 300)
    X = np.c_[np.where(rng.random(300) < 0.2, np.nan, x), rng.random(300)]
    tent = 3 - 3 * np.abs(x) + 0.3 * rng.normal(size=300)
    model, y = booster_for(task, tent, 40, learning_rate=0.5, subsample=0.6)
    model.set_params(monotonic_cst=[sign, 0]).fit(X, y)
    output = sign * output_of(model, np.c_[np.linspace(-1, 1, 500), np.zeros(500)])
    assert np.diff(output).min() >= 0
    assert output[-1] > output[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_rounds", [30, "auto"])
@pytest.mark.parametrize("task", [EVERY_TASK[0], EVERY_TASK[-1]], ids=str)
def test_the_same_bits_for_any_number_of_threads(task, n_rounds, monkeypatch):
    monkeypatch.setattr("skstump._parallel.NANOSECONDS_A_THREAD", 1)
    monkeypatch.setattr(_loop, "_SHARE_OF_A_ROUND", 1)
    monkeypatch.setattr("skstump._rules.BOOSTER.most_rounds", 16)
    X, signal = awkward_table(np.random.default_rng(0), 13_000, missing=0.05)
    X[:, 2] += 20
    model, y = booster_for(task, signal, n_rounds, categorical_features=[2])
    if n_rounds == "auto":
        model.set_params(subsample=0.5, max_features=0.6, cv=3)
    fits = [clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 7)]
    for fit in fits:
        np.testing.assert_array_equal(output_of(fit, X), output_of(fits[0], X))
        np.testing.assert_array_equal(fit.train_score_, fits[0].train_score_)
        np.testing.assert_array_equal(output_of(fit, X[:1]), output_of(fit, X)[:1])


@pytest.mark.parametrize("task", EVERY_TASK[::3], ids=str)
def test_the_same_bits_for_any_batches_of_rounds(task, table, monkeypatch):
    model, y = booster_for(task, table[1], 10, subsample=0.5, max_features=0.5)
    whole = clone(model).fit(table[0], y)
    monkeypatch.setattr(_loop, "NANOSECONDS_A_BATCH", 1)
    np.testing.assert_array_equal(
        output_of(model.fit(table[0], y), table[0]), output_of(whole, table[0])
    )
    np.testing.assert_array_equal(model.train_score_, whole.train_score_)


def test_the_seed_decides_the_draws(table):
    outputs = [
        StumpBoostRegressor(20, subsample=0.5, random_state=seed).fit(*table).predict(table[0])
        for seed in ("a", "a", "b")
    ]
    np.testing.assert_array_equal(outputs[0], outputs[1])
    assert not np.allclose(outputs[0], outputs[2])


def test_a_fresh_subsample_chooses_the_cut_and_all_rows_give_its_values():
    # The first column wins only when the one row that it singles out has been drawn.
    x = np.arange(400)
    X, y = np.c_[x == 0, x % 2], 1000.0 * (x == 0) + x % 2
    model = StumpBoostRegressor(2000, learning_rate=1e-9, **PLAIN | {"subsample": 0.2}).fit(X, y)
    table = model.stumps_
    assert np.mean(table.feature == 0) == pytest.approx(0.2, abs=0.03)
    np.testing.assert_allclose(
        table.right_value[table.feature == 1] / 1e-9, 1 - y.mean(), rtol=1e-4
    )


def test_columns_are_drawn_evenly():
    x = np.arange(40.0)
    model = StumpBoostRegressor(2000, learning_rate=1e-4, **PLAIN | {"max_features": 1})
    counts = np.bincount(model.fit(np.c_[x, x, x, x], x).stumps_.feature)
    np.testing.assert_allclose(counts, 500, rtol=0.15)


def test_discrete_exponential_rounds_are_adaboost():
    X, y = make_hastie_10_2(n_samples=200, random_state=0)
    model = StumpBoostClassifier(
        15, loss="exponential", algorithm="discrete", learning_rate=1, **PLAIN
    )
    score = np.full(200, special.logit((y > 0).mean()) / 2)
    for stump, stage in zip(
        model.fit(X, y).stumps_, model.staged_decision_function(X), strict=True
    ):
        output = np.sign(np.where(goes_left(stump, X), stump.left_value, stump.right_value))
        error = np.average(output != y, weights=np.exp(-y * score))
        score += output * np.log((1 - error) / error) / 2
        np.testing.assert_allclose(stage, 2 * score, atol=1e-9)
    assert model.score(X, y) > AdaBoostClassifier(n_estimators=15).fit(X, y).score(X, y) - 0.05


@pytest.mark.parametrize(
    ("loss", "n_classes", "metric"),
    [
        ("log_loss", 2, log_loss),
        ("log_loss", 3, log_loss),
        ("squared_error", 0, lambda y, p: np.mean((y - p) ** 2) / 2),
        ("poisson", 0, lambda y, p: mean_poisson_deviance(y, p) / 2),
        ("quantile", 0, mean_pinball_loss),
    ],
)
@pytest.mark.parametrize("algorithm", ["real", "discrete"])
def test_scores_are_mean_losses_after_each_round(loss, n_classes, metric, algorithm, table):
    X, signal = table
    model, y = booster_for((loss, n_classes, algorithm), 7 * signal, 6)
    model.fit(X[:160], y[:160], X_val=X[160:], y_val=y[160:])
    stages = model.staged_predict_proba if n_classes else model.staged_predict
    for scores, rows in [
        (model.train_score_, slice(160)),
        (model.validation_score_, slice(160, None)),
    ]:
        np.testing.assert_allclose(scores, [metric(y[rows], p) for p in stages(X[rows])])


@pytest.mark.parametrize("max_bins", [None, 2, 6])
def test_sparse_input_gives_the_dense_model(max_bins, table):
    X, y = table
    X = np.c_[X, np.arange(len(X)), np.zeros(len(X))]  # one zero, and nothing but zeros
    model = StumpBoostRegressor(60, max_bins=max_bins, categorical_features=[2])
    dense, stored = clone(model).fit(X, y), model.fit(sparse.coo_array(X), y)
    np.testing.assert_array_equal(stored.stumps_.threshold, dense.stumps_.threshold)
    np.testing.assert_allclose(stored.predict(sparse.csr_matrix(X)), dense.predict(X), atol=1e-10)
    np.testing.assert_allclose(
        stored.contributions(sparse.csr_array(X)), dense.contributions(X), atol=1e-10
    )
    np.testing.assert_allclose(
        next(stored.staged_predict(sparse.csr_array(X))), next(dense.staged_predict(X))
    )


def test_max_bins_limits_the_intervals(table):
    x = np.arange(100.0)
    model = StumpBoostRegressor(200, max_bins=4, **PLAIN).fit(x[:, None], x)
    np.testing.assert_array_equal(model.step_functions_[0].thresholds, [24.5, 49.5, 74.5])
    model = StumpBoostRegressor(max_bins=3).fit(*table)
    assert max(len(function.scores) for function in model.step_functions_.values()) == 3


def test_step_functions_carry_names_and_levels():
    rng = np.random.default_rng(0)
    sizes = pd.Categorical(rng.choice(["S", "L"], 200), ["S", "M", "L"], ordered=True)
    X = pd.DataFrame({"flat": 1, "size": sizes, "town": rng.choice(list("abc"), 200)})
    y = 2.0 * (X["size"] == "L") + (X["town"] == "b")
    model = StumpBoostRegressor(60, learning_rate=1, **PLAIN).fit(X, y)
    size, town = model.step_functions_.values()
    assert list(model.step_functions_) == ["size", "town"]
    assert (size.levels[0], size.levels[-1], town.levels) == ("S", "L", ("a", "b", "c"))
    np.testing.assert_allclose(size.scores[-1] - size.scores[0], 2)
    np.testing.assert_allclose(town.scores - town.scores[0], [0, 1, 0], atol=1e-9)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_step_functions_refuse_changes_that_would_not_reach_the_model(table):
    model = StumpBoostRegressor(3).fit(*table)
    key, function = next(iter(model.step_functions_.items()))
    with pytest.raises(TypeError, match="cannot be edited"):
        model.step_functions_[key] = function
    with pytest.raises(TypeError, match="cannot be edited"):
        model.step_functions_.pop(key)
    with pytest.raises(AttributeError):
        model.step_functions_ = {}
    with pytest.raises(ValueError, match="read-only"):
        function.scores[0] = 1
    assert key in pickle.loads(pickle.dumps(model.step_functions_))


def test_in_a_pipeline_and_a_search(table):
    pipeline = make_pipeline(StandardScaler(), StumpBoostRegressor())
    grid = {"stumpboostregressor__n_estimators": [1, 100]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(*table)
    assert search.best_params_ == {"stumpboostregressor__n_estimators": 100}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_estimators", value) for value in (0, 1.5, "many", True)],
        *[("learning_rate", value) for value in (0, np.nan, np.inf)],
        *[("cv", value) for value in (1, "five", 2.5, None)],
        *[("loss", value) for value in ("log_loss", len, ["huber"])],
        ("algorithm", "SAMME"),
        ("min_samples_leaf", 0),
        ("l2_regularization", -1),
        ("subsample", 0),
        ("max_features", 1.5),
        ("max_bins", 1),
        ("quantile", 1),
        ("n_jobs", 0),
        ("random_state", 0.5),
        ("verbose", -1),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_the_last_fit(name, value, table):
    model = StumpBoostRegressor(3).fit(*table)
    before = model.model_
    with pytest.raises(ValueError, match=name):
        model.set_params(**{name: value}).fit(*table)
    assert model.model_ is before


def test_an_unfitted_model_says_so():
    for name in ("intercept_", "step_functions_"):
        with pytest.raises(NotFittedError):
            getattr(StumpBoostRegressor(), name)
    with pytest.raises(NotFittedError):
        StumpBoostRegressor().contributions([[0]])


def test_progress_is_shown_only_on_request(table, capsys):
    StumpBoostRegressor(5).fit(*table)
    assert capsys.readouterr() == ("", "")
    StumpBoostRegressor(5, verbose=1).fit(*table)
    assert "5/5" in capsys.readouterr().out


@pytest.mark.usefixtures("ctrl_c_works")
def test_an_interrupt_ends_the_fit_and_its_threads(monkeypatch):
    X, y = awkward_table(np.random.default_rng(0), 20_000)
    model, threads = StumpBoostRegressor(10**9, n_jobs=2), threading.active_count()
    timer, read_record = threading.Timer(0.01, _thread.interrupt_main), _loop.read_record

    def interrupt_the_next_batch(*arguments):
        if timer.ident is None:
            timer.start()
        return read_record(*arguments)

    monkeypatch.setattr(_loop, "read_record", interrupt_the_next_batch)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    timer.join()
    assert threading.active_count() == threads
    assert not hasattr(model, "model_")


@pytest.mark.parametrize("too_slow", [0, np.inf])
@pytest.mark.parametrize("options", [{}, {"subsample": 0.5, "max_features": 0.6}])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_trial_of_a_team_changes_no_bit(too_slow, options, n_classes, monkeypatch):
    monkeypatch.setattr("skstump._parallel.NANOSECONDS_A_THREAD", 1)
    monkeypatch.setattr(_loop, "_SHARE_OF_A_ROUND", 1)
    monkeypatch.setattr("skstump._learners.stumps.rounds._TOO_SLOW", too_slow)
    X, y = awkward_table(np.random.default_rng(0), 3000, missing=0.05)
    estimator = StumpBoostClassifier if n_classes else StumpBoostRegressor
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    for X_fit, target in [(X, y), (y[:, None] > 0, y > 0)]:  # the second soon has nothing to gain
        alone, team = (
            estimator(160, learning_rate=1, n_jobs=n_jobs, **options).fit(X_fit, target)
            for n_jobs in (1, 2)
        )
        np.testing.assert_array_equal(team.model_.predict(X_fit), alone.model_.predict(X_fit))
        np.testing.assert_array_equal(team.train_score_, alone.train_score_)
