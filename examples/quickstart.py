"""Fit a forest and a booster to two medical tables that ship with scikit-learn."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import train_test_split

from skstump import BreimanForestRegressor, StumpBoostClassifier
from skstump.inspection import oob_permutation_importance


def predict_diabetes() -> None:
    data = load_diabetes()
    X, X_test, y, y_test = train_test_split(data.data, data.target, random_state=1)
    forest = BreimanForestRegressor().fit(X, y)
    print("\nProgress of diabetes after a year, by a random forest")
    test_score = forest.score(X_test, y_test)
    print(f"  R2 is {forest.oob_score_:.2f} out of bag and {test_score:.2f} on new patients")

    low, high = forest.predict_interval(X_test, coverage=0.9).T
    print(f"  90% intervals hold {np.mean((low <= y_test) & (y_test <= high)):.0%} of new patients")
    print(f"  The first: {low[0]:.0f} to {high[0]:.0f}, and in truth {y_test[0]:.0f}")

    importances = oob_permutation_importance(forest, X, y).importances_mean
    names = [data.feature_names[column] for column in np.argsort(-importances)]
    print("  Most important:", ", ".join(names[:3]))


def classify_tumours() -> None:
    data = load_breast_cancer()
    X, X_test, y, y_test = train_test_split(data.data, data.target, random_state=1)
    booster = StumpBoostClassifier(max_bins=4).fit(X, y)
    print("\nBenign or malignant, by boosted stumps")
    print(f"  Accuracy is {booster.score(X_test, y_test):.1%} on new tumours")

    column = int(booster.feature_importances_.argmax())
    steps = booster.step_functions_[column]
    print(f"  What '{data.feature_names[column]}' adds to the log-odds of benign:")
    for start, score in zip([-np.inf, *steps.thresholds], steps.scores, strict=True):
        print(f"    from {start:8.4g}  {score:+.2f}")


if __name__ == "__main__":
    print("The first run compiles the kernels, and later runs load them from disk.", flush=True)
    predict_diabetes()
    classify_tumours()
