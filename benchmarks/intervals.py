"""What out-of-bag rows give: 90% prediction intervals and permutation importance."""

import itertools
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.inspection import permutation_importance

from benchmarks import libraries, report
from benchmarks.datasets import friedman, load, noise_level
from benchmarks.harness import OURS, Figures, Options, choose_sets, main, measure, run, scaled
from skstump import BlendedForestRegressor, BreimanForestRegressor, DebiasedForestRegressor

COVERAGE = 0.9
MAX_ROWS = 5000
REGRESSORS = BreimanForestRegressor, DebiasedForestRegressor, BlendedForestRegressor
UNEVEN = "uneven_noise-5000x10"
#: quantile-forest keeps one target a leaf by default, which is faster, or all of them.
QUANTILE_FORESTS = {"quantile-forest": 1, "quantile-forest-all": None}


def judge_intervals(library: str, name: str, options: Options) -> Figures:
    dataset = load(name, options.data).as_numbers()
    split = replace(dataset, n_test=min(dataset.n_test, MAX_ROWS)).split(max_train=MAX_ROWS)
    settings = libraries.forest_settings(split, scaled(100, options), options.threads)
    if library in QUANTILE_FORESTS:
        from quantile_forest import RandomForestQuantileRegressor

        model = RandomForestQuantileRegressor(
            max_samples_leaf=QUANTILE_FORESTS[library], **settings
        )
        predict = partial(model.predict, quantiles=[0.5 - COVERAGE / 2, 0.5 + COVERAGE / 2])
    else:
        family = "BreimanForest" if library == OURS else "DebiasedForest"
        model = libraries.our_estimator(family, split, **settings)
        predict = partial(model.predict_interval, coverage=COVERAGE)
    model.fit(split.X_train, split.y_train)
    (low, high), y = predict(split.X_test).T, split.y_test
    missed_by = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    figures = {
        "coverage": 100 * np.mean(missed_by == 0),
        "score": np.mean(high - low + 2 / (1 - COVERAGE) * missed_by),
    }
    if name.startswith("uneven_noise"):
        thirds = np.array_split(np.argsort(noise_level(split.X_test)), 3)
        figures["thirds"] = tuple(100 * np.mean(missed_by[rows] == 0) for rows in thirds)
    if library == OURS or library in QUANTILE_FORESTS:
        figures["predict"] = measure(lambda: predict(split.X_test), options)
    if library == OURS:
        size = len(pickle.dumps(model))
        bare = model.set_params(oob_score=False).fit(split.X_train, split.y_train)
        figures["growth"] = size / len(pickle.dumps(bare))
    return figures


def intervals(options: Options) -> None:
    """90% intervals from 100 trees, beside quantile-forest with the same settings"""
    real = ["abalone", "wine_quality", "kin8nm", "california", "bike", "elevators", "pol"]
    real += ["house_sales", "diamonds", "flights"]
    sets = choose_sets(options, [UNEVEN, "skewed-5000x10"], real)
    results = run(judge_intervals, ["skstump-debiased", *QUANTILE_FORESTS], sets, options)
    report.costs("Test rows covered, %", results, "coverage")
    uneven = {name: row for name, row in results.items() if report.pick(row, "thirds")}
    report.costs("Covered within each third by noise level, %", uneven, "thirds")
    report.costs("Interval score", results, "score", *QUANTILE_FORESTS)
    report.speeds("Prediction intervals", results, "predict", options)
    report.costs("Pickled size over that without out-of-bag results", results, "growth")


def quiet(options: Options) -> None:
    """Test rows that default 90% intervals cover on smooth targets with little noise, %"""
    shapes = {
        "plane": lambda U: (U - 0.5).sum(axis=1) * 3,
        "waves": lambda U: np.sin(5 * U[:, :4]).sum(axis=1),
        "Friedman": lambda U: friedman(U) / 3,
    }
    rows = []
    for (name, shape), n_rows in itertools.product(shapes.items(), [500, 2000, 12_000]):
        shares = []
        for seed in range(scaled(3, options)):
            rng = np.random.default_rng(seed)
            X = rng.random((n_rows + MAX_ROWS, 8))
            y = shape(X) + 0.2 * rng.normal(size=len(X))
            for estimator in REGRESSORS:
                model = estimator(n_jobs=options.threads).fit(X[:n_rows], y[:n_rows])
                low, high = model.predict_interval(X[n_rows:], COVERAGE).T
                shares.append(np.mean((low <= y[n_rows:]) & (y[n_rows:] <= high)))
        rows.append([name, n_rows, *100 * np.reshape(shares, (-1, len(REGRESSORS))).mean(axis=0)])
    report.table(["target", "rows", *(estimator.__name__ for estimator in REGRESSORS)], rows)


def time_importance(library: str, name: str, options: Options) -> Figures:
    split = load(name, options.data).as_numbers().split(max_train=MAX_ROWS)
    rng, y = np.random.default_rng(0), split.y_train
    noise = [rng.integers(n_values, size=len(y)) for n_values in (2, 20, 10**9)]
    X = np.column_stack([split.X_train, *noise])
    model = libraries.forest_estimator(library, split, scaled(50, options), options.threads)
    if library == OURS:
        from skstump.inspection import oob_permutation_importance as importance

        model.set_params(oob_score=True)
    else:
        importance = permutation_importance
    call = partial(importance, model.fit(X, y), X, y)
    scores = call().importances_mean
    return {"time": measure(call, options), "noise": tuple(scores[-3:] / scores.max())}


def importance(options: Options) -> None:
    """Out-of-bag importance beside scikit-learn's permutation_importance, both by default"""
    sets = choose_sets(options, ["smooth-2000x10"], ["california"])
    results = run(time_importance, ["scikit-learn"], sets, options)
    report.speeds("Permutation importance", results, "time", options)
    title = "Noise columns of 2, 20 and all-distinct values, as shares of the top importance"
    report.costs(title, results, "noise")


if __name__ == "__main__":
    main(__doc__, [intervals, quiet, importance])
