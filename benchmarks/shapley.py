"""The time of exact Shapley values, for a node and a row.

XGBoost and shapiq cannot read our trees, so each library explains a forest that was grown with the
same settings by itself or by scikit-learn, and times are divided by the forests' numbers of nodes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks import libraries, report
from benchmarks.datasets import Split, load
from benchmarks.harness import OURS, Figures, Options, choose_sets, main, measure, run, scaled

MAX_ROWS = 10_000
#: Rows to explain on each thread: enough to hide the cost of a call.
N_ROWS = {OURS: 256, "xgboost": 64, "shapiq": 16, "shap": 8}

Explain = tuple[Callable[[np.ndarray], Any], int]  # the function, and its forest's nodes


def open_ours(split: Split, settings: dict[str, Any]) -> Explain:
    model = libraries.our_estimator("BreimanForest", split, **settings)
    model.fit(split.X_train, split.y_train)
    return model.contributions, sum(2 * len(tree.left) + 1 for tree in model.forest_.trees)


def open_xgboost(split: Split, settings: dict[str, Any]) -> Explain:
    import xgboost

    parameters = {
        "num_parallel_tree": settings["n_estimators"],
        "min_child_weight": settings["min_samples_leaf"],
        "colsample_bynode": settings["max_features"] / split.X_train.shape[1],
        "nthread": settings["n_jobs"],
        "subsample": 0.632,
        "max_depth": 0,
        "grow_policy": "lossguide",
        "reg_lambda": 0,
        "eta": 1,
    }
    model = xgboost.train(parameters, xgboost.DMatrix(split.X_train, split.y_train), 1)
    n_nodes = sum(tree.count("\n") for tree in model.get_dump())
    return lambda X: model.predict(xgboost.DMatrix(X), pred_contribs=True), n_nodes


def open_scikit_learn(library: str, split: Split, settings: dict[str, Any]) -> Explain:
    model = (RandomForestClassifier if split.n_classes else RandomForestRegressor)(**settings)
    model.fit(split.X_train, split.y_train)
    n_nodes = sum(tree.tree_.node_count for tree in model.estimators_)
    if library == "shap":
        import shap

        explainer = shap.TreeExplainer(model)
        return lambda X: explainer.shap_values(X, check_additivity=False), n_nodes
    import shapiq

    classes = range(split.n_classes) if split.n_classes > 2 else [None]
    explainers = [shapiq.TreeExplainer(model, class_index=k) for k in classes]
    return lambda X: [explainer.explain_X(X) for explainer in explainers], n_nodes


def time_values(library: str, name: str, options: Options) -> Figures | None:
    split = load(name, options.data).as_numbers().split(max_train=MAX_ROWS)
    settings = libraries.forest_settings(split, scaled(30, options), options.threads)
    if library == OURS:
        explain, n_nodes = open_ours(split, settings)
    elif library != "xgboost":
        explain, n_nodes = open_scikit_learn(library, split, settings)
    elif split.n_classes > 2:
        return None  # it would grow other trees for each class
    else:
        explain, n_nodes = open_xgboost(split, settings)

    def time_rows(n_rows: int) -> Any:
        rows = split.X_test[:n_rows]
        timing = measure(lambda: explain(rows), options)
        return replace(timing, seconds=timing.seconds / (len(rows) * n_nodes))

    figures = {"batch": time_rows(N_ROWS[library] * options.threads), "one": time_rows(1)}
    return figures | {"ns": (1e9 * figures["batch"].seconds, 1e9 * figures["one"].seconds)}


def shapley(options: Options) -> None:
    """Path-dependent Shapley values of 30 deep trees"""
    synthetic = ["smooth-10000x8", "smooth-10000x30", "smooth-5000x10-5classes"]
    sets = choose_sets(options, synthetic, ["california", "spambase"])
    results = run(time_values, list(N_ROWS)[1:], sets, options)
    report.costs("Nanoseconds for a node and a row: in a batch, and alone", results, "ns")
    for title, figure in [("A batch of rows", "batch"), ("One row", "one")]:
        report.speeds(f"{title}, for a node", results, figure, options)


if __name__ == "__main__":
    main(__doc__, [shapley])
