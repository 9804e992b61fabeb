"""Our results beside published ones. Most of them need the real tables, from --data."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import sem
from sklearn.datasets import make_friedman1, make_hastie_10_2
from sklearn.metrics import mean_squared_error, zero_one_loss

import skstump
from benchmarks import report
from benchmarks.datasets import Split, load
from benchmarks.harness import Options, choose_sets, main, scaled
from skstump.extractors import LinearCombinations
from skstump.stumps import train_stump

PLAIN_ROUNDS = {
    "learning_rate": 1.0,
    "subsample": 1.0,
    "max_features": None,
    "min_samples_leaf": 1,
    "l2_regularization": 0.0,
}
#: Mean squared errors of bagging and of the forest of linear combinations.
BREIMAN_REGRESSION = {
    "friedman1": (6.3, 5.7),
    "boston": (11.4, 10.2),
    "ozone330": (17.8, 16.3),
    "abalone": (4.9, 4.6),
}
#: Percentages misclassified.
BREIMAN_TABLE_2 = {
    "glass": 20.6,
    "breast_cancer": 2.9,
    "sonar": 15.9,
    "vowel": 3.4,
    "german_credit": 24.4,
    "letter": 3.5,
}


def mean_and_error(values: list[float]) -> str:
    return f"{np.mean(values):.2f} ± {sem(values):.2f}" if len(values) > 1 else f"{values[0]:.2f}"


def breiman_splits(name: str, options: Options) -> Iterator[Split]:
    if name == "friedman1":
        for seed in range(scaled(10, options)):
            X, y = make_friedman1(2200, noise=1.0, random_state=seed)
            yield Split(X[:200], y[:200], X[200:], y[200:], 0)
        return
    dataset = load(name, options.data)
    share, n_splits = {"abalone": (0.25, 10), "letter": (0.25, 1)}.get(name, (0.1, 100))
    if not dataset.n_classes:  # linear combinations take numbers only
        dataset = replace(dataset, X=pd.get_dummies(dataset.X))
    dataset = replace(dataset, n_test=round(share * len(dataset.y)))
    yield from map(dataset.split, range(scaled(n_splits, options)))


def held_out(name: str, fit: Callable[[Split], Any], metric: Callable, options: Options) -> str:
    splits = breiman_splits(name, options)
    return mean_and_error([metric(s.y_test, fit(s).predict(s.X_test)) for s in splits])


def dlib(options: Options) -> None:
    """dlib's unit test: mean squared error of 1000 trees on boston"""
    if not options.data:
        return print("Needs --data.\n")
    boston, rows = load("boston", options.data), []
    for leaf, split, published in [(1, 6, (1.95, 9.9)), (5, 2, (5.2, 11.7))]:
        forest = skstump.BreimanForestRegressor(
            min_samples_leaf=leaf, min_samples_split=split, n_jobs=options.threads
        ).fit(boston.X, boston.y)
        fitted = forest.predict(boston.X), forest.oob_prediction_
        errors = tuple(mean_squared_error(boston.y, predicted) for predicted in fitted)
        rows.append([leaf, split, errors, published])
    header = ["min_samples_leaf", "min_samples_split", "ours (training, out of bag)", "expected"]
    report.table(header, rows)


def bob(options: Options) -> None:
    """bob.learn.boosting's unit test: one discrete round on 20 threes and 20 zeros"""
    if not options.data:
        return print("Needs --data.\n")
    digits = load("mnist5k", options.data).as_numbers()
    X = np.vstack([digits.X[digits.y == digit][:20] for digit in (3, 0)])
    y = np.repeat([1, -1], 20)
    stump = train_stump(X, -y)
    model = skstump.StumpBoostClassifier(
        1, loss="exponential", algorithm="discrete", **PLAIN_ROUNDS
    ).fit(X, y)
    step = f"{abs(model.decision_function(X)[0]) / 2:.5f}"
    report.table(
        ["", "feature", "threshold", "step", "right of 40"],
        [
            ["ours", stump.feature, stump.threshold, step, np.sum(model.predict(X) == y)],
            ["expected", 483, 15.5, "1.83178", 39],
        ],
    )


def hastie(options: Options) -> None:
    """The Elements of Statistical Learning, figure 10.2: 5.8% error after 400 rounds"""
    rows = []
    for algorithm in ("real", "discrete"):
        errors = []
        for seed in range(scaled(5, options)):
            X, y = make_hastie_10_2(12_000, random_state=seed)
            model = skstump.StumpBoostClassifier(
                400, loss="exponential", algorithm=algorithm, n_jobs=options.threads, **PLAIN_ROUNDS
            ).fit(X[:2000], y[:2000])
            errors.append(100 * (1 - model.score(X[2000:], y[2000:])))
        rows.append([algorithm, mean_and_error(errors)])
    report.table(["algorithm", "our error %"], rows)


def regression(options: Options) -> None:
    """Breiman (2001): mean squared error of bagging and of 25 linear combinations a node"""

    def error(name: str, **settings: Any) -> str:
        forest = skstump.BreimanForestRegressor(
            100, min_samples_leaf=1, min_samples_split=5, n_jobs=options.threads, **settings
        )
        return held_out(
            name, lambda s: forest.fit(s.X_train, s.y_train), mean_squared_error, options
        )

    rows = []
    for name in choose_sets(options, ["friedman1"], ["boston", "ozone330", "abalone"]):
        bagging = error(name, max_features=None)
        oblique = error(name, max_features=25, feature_extractor=LinearCombinations())
        rows.append(
            [name, bagging, BREIMAN_REGRESSION[name][0], oblique, BREIMAN_REGRESSION[name][1]]
        )
    report.table(["set", "our bagging", "published", "our combinations", "published"], rows)


def classification(options: Options) -> None:
    """Breiman (2001), table 2: error % with 1 or log2(p) + 1 features, chosen out of bag"""
    if not options.data:
        return print("Needs --data.\n")

    def fit(split: Split) -> Any:
        forests = (
            skstump.BreimanForestClassifier(100, max_features=count, n_jobs=options.threads)
            for count in (1, split.X_train.shape[1].bit_length())
        )
        return max(
            (forest.fit(split.X_train, split.y_train) for forest in forests),
            key=lambda forest: forest.oob_score_,
        )

    def percent_wrong(y: np.ndarray, predicted: np.ndarray) -> float:
        return 100 * zero_one_loss(y, predicted)

    report.table(
        ["set", "ours", "published"],
        [
            [name, held_out(name, fit, percent_wrong, options), BREIMAN_TABLE_2[name]]
            for name in options.sets or BREIMAN_TABLE_2
        ],
    )


if __name__ == "__main__":
    main(__doc__, [dlib, bob, hastie, regression, classification])
