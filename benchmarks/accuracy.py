"""Test errors over repeated splits, with CPU seconds on one thread. Needs no quiet machine.

We get each table as `pd.read_csv` gave it. Peers get categorical columns where they take them.
"""

from benchmarks import report
from benchmarks.datasets import real_tasks
from benchmarks.harness import (
    OURS,
    Options,
    Results,
    choose_sets,
    main,
    on_one_thread,
    run,
)
from benchmarks.scores import mean_score

MAX_TRAIN = 10_000
REGRESSION_SETS = ["skewed-2000x10", "text-2000x10"]
CLASSIFICATION_SETS = ["rare-10000x10-2classes", "smooth-2000x10-5classes"]
TOO_SLOW_FOR_EBM = {"mnist5k", "riboflavin"}


def compare(our_model: str, peers: list[str], sets: list[str], options: Options) -> Results:
    cases = [(our_model, name, MAX_TRAIN) for name in sets]
    results = run(mean_score, peers, cases, on_one_thread(options))
    results = {name: row for (_, name, _), row in results.items()}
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
    noise = run(
        mean_score, [], [("DebiasedForest", "noise-2000x10", MAX_TRAIN)], on_one_thread(options)
    )
    rows = []
    for name, row in (results | {name: row for (_, name, _), row in noise.items()}).items():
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
