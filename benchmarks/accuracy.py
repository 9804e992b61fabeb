"""Test errors over repeated splits, with CPU seconds on one thread. Needs no quiet machine.

We get each table as `pd.read_csv` gave it. Peers get categorical columns where they take them.
"""

import json
import time
from typing import Any

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

from benchmarks import libraries, report
from benchmarks.datasets import Dataset, Split, load, real_tasks
from benchmarks.harness import (
    OURS,
    Figures,
    Options,
    Results,
    choose_sets,
    main,
    on_one_thread,
    run,
    scaled,
)

MAX_TRAIN = 10_000
REGRESSION_SETS = ["skewed-2000x10", "text-2000x10"]
CLASSIFICATION_SETS = ["rare-10000x10-2classes", "smooth-2000x10-5classes"]
TOO_SLOW_FOR_EBM = {"mnist5k", "riboflavin"}


def make_model(name: str, split: Split) -> Any:
    """Models with "same" in their names share the speed benchmark's settings."""
    match name.split("-"):
        case [library, "same", family]:
            library = {"sklearn": "scikit-learn"}.get(library, library)
            if family == "forest":
                return libraries.forest_estimator(library, split, 100, 1)
            return libraries.stump_estimator(library, split, 100 if split.n_classes > 2 else 400, 1)
        case ["skstump", family]:
            return libraries.our_estimator(family, split, n_jobs=1)
        case ["sklearn", "forest"]:
            return RandomForestRegressor(random_state=0)
        case ["sklearn", "boosting"]:
            return HistGradientBoostingRegressor(random_state=0)
    from interpret import glassbox

    ebm = getattr(glassbox, f"ExplainableBoosting{libraries.task_of(split)}")
    return ebm(interactions=0, n_jobs=1, random_state=0)


def calibration_gap(split: Split, probabilities: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over fifths of the rows by confidence."""
    right = probabilities.argmax(axis=1) == split.y_test
    confidence = probabilities.max(axis=1)
    observed, stated = calibration_curve(right, confidence, n_bins=5, strategy="quantile")
    return float(np.mean(np.abs(observed - stated)))


def score(name: str, dataset: Dataset, seed: int) -> Figures:
    if name == "sklearn-forest":
        dataset = dataset.as_numbers()
    elif not name.startswith(OURS):
        dataset = dataset.with_categories()
    split = dataset.split(seed, MAX_TRAIN)
    model = make_model(name, split)
    start = time.process_time()
    model.fit(split.X_train, split.y_train)
    figures = {"cpu_seconds": time.process_time() - start}
    predicted = (model.predict_proba if split.n_classes else model.predict)(split.X_test)
    by_votes = split.n_classes and name.endswith("forest")
    error = libraries.misclassified if by_votes else libraries.prediction_error
    figures["error"] = error(split, predicted)
    if name == "skstump-StumpBoost" and split.n_classes:
        figures["calibration gap"] = calibration_gap(split, predicted)
    if name == "skstump-DebiasedForest":
        figures["stages"] = model.n_stages_
        figures["out-of-bag error"] = (
            np.nanmean((model.oob_prediction_ - split.y_train) ** 2) ** 0.5
        )
    return figures


def count_splits(dataset: Dataset, options: Options) -> int:
    n_rows, n_columns = dataset.X.shape
    if n_rows > (1000 if n_columns > 100 else MAX_TRAIN):
        return 1
    return scaled(5 if n_rows <= 1000 else 3, options)


def mean_score(library: str, case: tuple[str, str], options: Options) -> Figures:
    our_model, set_name = case
    name = f"{OURS}-{our_model}" if library == OURS else library
    dataset, scores = load(set_name, options.data), []
    keep = options.scores and not name.startswith(OURS)
    lines = options.scores.read_text().splitlines() if keep and options.scores.exists() else []
    for seed in range(count_splits(dataset, options)):
        key = {"model": name, "set": set_name, "split": seed, "max_train": MAX_TRAIN}
        figures = next((s for s in map(json.loads, lines) if key.items() <= s.items()), None)
        if figures is None:
            if name.startswith(OURS) and seed == 0:
                score(name, dataset, seed)  # compiles whatever this table needs
            figures = score(name, dataset, seed)
            if keep:
                with options.scores.open("a") as file:
                    print(json.dumps(key | figures), file=file)
        scores.append(figures)
    return {k: float(np.mean([s[k] for s in scores])) for k in scores[0].keys() - key.keys()}


def compare(our_model: str, peers: list[str], sets: list[str], options: Options) -> Results:
    cases = [(our_model, name) for name in sets]
    results = run(mean_score, peers, cases, on_one_thread(options))
    results = {name: row for (_, name), row in results.items()}
    report.costs("Test error", results, "error", *peers)
    report.costs("CPU seconds to fit", results, "cpu_seconds", peers[0])
    return results


def all_sets(options: Options, *, regression_only: bool = False) -> list[str]:
    """The real tables if there are any, so that the means are over those alone."""
    if options.sets or not options.data:
        return choose_sets(
            options, REGRESSION_SETS + CLASSIFICATION_SETS * (not regression_only), []
        )
    tasks = real_tasks(options.data)
    return [name for name in tasks if tasks[name] == "regression" or not regression_only]


def same_forest(options: Options) -> None:
    """Forests of 100 trees with the same settings (RMSE, or the percentage misclassified)"""
    compare("same-forest", ["sklearn-same-forest"], all_sets(options), options)


def same_stumps(options: Options) -> None:
    """Greedy stumps with the same settings (RMSE or log loss)"""
    compare("same-stumps", ["sklearn-same-stumps"], all_sets(options), options)


def debiased(options: Options) -> None:
    """DebiasedForestRegressor and other regressors, all with their defaults (RMSE)"""
    peers = ["sklearn-forest", "sklearn-boosting", "skstump-BreimanForest"]
    results = compare("DebiasedForest", peers, all_sets(options, regression_only=True), options)
    noise = run(mean_score, [], [("DebiasedForest", "noise-2000x10")], on_one_thread(options))
    rows = []
    for name, row in (results | {name: row for (_, name), row in noise.items()}).items():
        if ours := row.get(OURS):
            rows.append([name, ours["stages"], ours["out-of-bag error"] / ours["error"]])
    report.table(["set", "stages", "out-of-bag RMSE over test RMSE"], rows)


def stumps(options: Options) -> None:
    """Boosted stumps and InterpretML's EBM without interactions, by default (RMSE or log loss)"""
    sets = [name for name in all_sets(options) if options.sets or name not in TOO_SLOW_FOR_EBM]
    if options.data and not options.sets:
        sets.append(CLASSIFICATION_SETS[0])  # no real table has such rare positives
    results = compare("StumpBoost", ["ebm"], sets, options)
    classified = {k: row for k, row in results.items() if "calibration gap" in row.get(OURS, ())}
    gaps = [[name, row[OURS]["calibration gap"]] for name, row in classified.items()]
    report.table(["set", "mean gap between our confidence and accuracy"], gaps)


if __name__ == "__main__":
    main(__doc__, [same_forest, same_stumps, debiased, stumps])
