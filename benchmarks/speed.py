"""Fit and prediction times on float64 arrays, beside the fastest peers, with test errors."""

import itertools
from typing import Any

import numpy as np

from benchmarks import libraries, report
from benchmarks.datasets import Split, load
from benchmarks.harness import Figures, Options, choose_sets, main, measure, run, scaled
from benchmarks.libraries import FOREST_PEERS, STUMP_PEERS, Route

PREDICTED_ROWS = 20_000
RATES = [0.1, 0.3, 1.0]
SHAPES = ["smooth-1000x10", "skewed-20000x20", "few_valued-50000x20"]
LARGE_SHAPES = ["smooth-200000x30", "smooth-5000x1000"]


def forest_route(library: str, split: Split, options: Options) -> Route:
    """100 trees; 50 for the small forest; as few as 16 where the peers take seconds a tree."""
    most = 50 if len(split.y_train) <= 800 else 100
    n_trees = int(np.clip(5e7 / split.X_train.size, 16, most))
    return libraries.forest(library, split, scaled(n_trees, options), options.threads)


def stump_route(library: str, split: Split, options: Options, rate: float = 0.1) -> Route:
    """400 stumps, shared among the classes where there are more than two."""
    n_rounds = 400 // split.n_classes if split.n_classes > 2 else 400
    return libraries.stumps(library, split, scaled(n_rounds, options), options.threads, rate)


ROUTES: dict[str, Any] = {"forest": forest_route, "stumps": stump_route}


def time_library(library: str, case: tuple, options: Options) -> Figures:
    """A case is a family and a table's name, followed for stumps by their learning rate."""
    family, name, *rate = case
    split = load(name, options.data).as_numbers().split()
    route = ROUTES[family](library, split, options, *rate)
    fit = measure(lambda: route.fit(split.X_train, split.y_train), options)
    rows = np.resize(split.X_test, (PREDICTED_ROWS, split.X_test.shape[1]))
    predict = route.predictor(route.model)
    figures = {"fit": fit, "predict": measure(lambda: predict(rows), options)}
    if family == "forest" and split.n_classes:  # votes of zero make a forest's log loss erratic
        figures["error"] = libraries.misclassified(split, predict(split.X_test))
    else:
        figures["error"] = route.error(split)
    predict_row, row = (route.row_predictor or route.predictor)(route.model), rows[:1].copy()
    return figures | {"row": measure(lambda: predict_row(row), options)}


def compare(
    title: str, family: str, peers: list[str], sets: list[str], options: Options, *settings: list
) -> None:
    results = run(time_library, peers, list(itertools.product([family], sets, *settings)), options)
    results = {case[1:] if settings else case[1]: row for case, row in results.items()}
    report.speeds(f"{title}, fit", results, "fit", options)
    report.speeds(f"{title}, predict 20,000 rows", results, "predict", options)
    report.speeds(f"{title}, predict one row", results, "row", options)
    report.costs(f"{title}, test error", results, "error", "scikit-learn")


def forest(options: Options) -> None:
    """Regression forests (the error is RMSE)"""
    real = ["abalone", "california", "bike", "elevators", "pol", "house_sales", "diamonds"]
    sets = choose_sets(options, ["smooth-800x10", "smooth-5000x80", *SHAPES, *LARGE_SHAPES], real)
    compare("Regression forest", "forest", FOREST_PEERS, sets, options)


def classifier(options: Options) -> None:
    """Classification forests (the error is the percentage misclassified)"""
    synthetic = ["smooth-1000x10-2classes", "skewed-20000x20-5classes"]
    sets = choose_sets(options, synthetic, ["spambase", "magic", "adult", "letter", "mnist5k"])
    compare("Classification forest", "forest", ["scikit-learn", "intelex"], sets, options)


def stumps(options: Options) -> None:
    """Greedy stumps at learning rates of 0.1, 0.3 and 1 (the error is log loss)"""
    synthetic = [f"{shape}-2classes" for shape in SHAPES + LARGE_SHAPES]
    synthetic.append("smooth-20000x20-6classes")
    real = ["german_credit", "sonar", "spambase", "magic", "bank", "adult", "letter"]
    compare(
        "Boosted stumps",
        "stumps",
        STUMP_PEERS,
        choose_sets(options, synthetic, real),
        options,
        RATES,
    )


def dense_stumps(options: Options) -> None:
    """The same on dense continuous columns alone, where the least work can be skipped"""
    shapes = ["3000x200-2classes", "20000x20-2classes", "100000x20-2classes", "20000x20-6classes"]
    sets = choose_sets(options, [f"smooth-{shape}" for shape in shapes], [])
    compare("Boosted stumps, dense", "stumps", STUMP_PEERS, sets, options, RATES)


if __name__ == "__main__":
    main(__doc__, [forest, classifier, stumps, dense_stumps])
