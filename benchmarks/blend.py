"""The blend beside CatBoost, LightGBM and ChimeraBoost, all with their defaults.

The design was chosen on the tables in `DESIGN_TABLES`. The others are reported apart. In a
geometric mean a table's ratio counts as 0.8 at best, so that one odd table cannot carry it.
"""

import functools
import pickle
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks import libraries, report
from benchmarks.datasets import Dataset, load, real_tasks
from benchmarks.harness import OURS, Figures, Options, Results, main, measure, on_one_thread, run
from benchmarks.scores import as_read_by, make_model, mean_score, score

BLEND = "BlendedForest"
PEERS = ["catboost", "lightgbm", "chimeraboost"]
MAX_TRAIN = 6000
BEST_RATIO = 0.8
DESIGN_TABLES = {
    *("servo", "boston", "abalone", "kin8nm", "california", "elevators", "hotel_rates", "pol"),
    *("glass", "vowel", "election", "leaves", "telco_churn", "lending_club", "letter", "bank"),
}
TOO_SLOW_FOR_CATBOOST = {"mnist5k", "riboflavin"}


def choose_tables(options: Options) -> dict[str, bool]:
    """Map each table's name to whether its target is a class."""
    if options.data and not options.sets:
        tasks = real_tasks(options.data)
        return {n: tasks[n] != "regression" for n in tasks if n not in TOO_SLOW_FOR_CATBOOST}
    names = options.sets or ["smooth-2000x10", "text-2000x10-3classes"]
    return {name: load(name, options.data).n_classes > 0 for name in names}


def score_tables(peers: list[str], names: Any, options: Options) -> Results:
    cases = [(BLEND, name, MAX_TRAIN) for name in names]
    results = run(mean_score, peers, cases, on_one_thread(options))
    return {name: row for (_, name, _), row in results.items()}


def ratios_of(results: Results, figure: str, above: str, below: str) -> dict[str, float]:
    rows = {name: report.pick(row, figure) for name, row in results.items()}
    return {n: row[above] / row[below] for n, row in rows.items() if {above, below} <= row.keys()}


def floored_mean(ratios: Any) -> float:
    return geometric_mean(max(ratio, BEST_RATIO) for ratio in ratios)


def accuracy(options: Options) -> None:
    """Test error (RMSE or log loss), calibration and coverage, from up to 6,000 training rows"""
    tables = choose_tables(options)
    results = score_tables(PEERS, tables, options)
    over = {name: ratios_of(results, "error", name, "catboost") for name in [OURS, *PEERS[1:]]}
    times = ratios_of(results, "cpu_seconds", OURS, "catboost")
    print("### Error, and our CPU time, over CatBoost's\n")
    rows = [[name, *(each.get(name) for each in [*over.values(), times])] for name in tables]
    report.table(["table", *over, "time"], rows)

    halves = {"design": DESIGN_TABLES, "other": tables.keys() - DESIGN_TABLES, "all": tables}
    rows = []
    for task, classify in [("regression", False), ("classification", True)]:
        for half, among in halves.items():
            if names := [n for n in over[OURS] if n in among and tables[n] == classify]:
                means = [floored_mean(each[n] for n in names) for each in over.values() if each]
                ours, spent = [over[OURS][n] for n in names], [times[n] for n in names]
                wins = f"{sum(ratio < 1 for ratio in ours)} of {len(names)}"
                rows.append([task, half, *means, wins, max(ours), geometric_mean(spent)])
    shown = [name for name, each in over.items() if each]
    report.table(["task", "tables", *shown, "we win", "our worst", "our time"], rows)

    classified = {name: row for name, row in results.items() if tables[name]}
    title = "Mean gap between confidence and accuracy"
    report.costs(title, classified, "calibration gap", "catboost")
    report.costs("Test rows that 90% sets cover, %", classified, "coverage")
    if numbers := [name for name in tables if not tables[name]]:
        cases = [(BLEND, name, MAX_TRAIN) for name in numbers]
        for case in cases:
            results[case[1]]["quantileforest"] = mean_score("quantileforest", case, options)
        regressed = {name: results[name] for name in numbers}
        report.costs("Test rows that 90% intervals cover, %", regressed, "coverage")
        report.costs("Interval score", regressed, "interval score", "quantileforest")


def ablate(_: str, name: str, options: Options) -> Figures:
    """Return each variant's error over the whole blend's. Members are fitted once and reused."""
    from skstump._learners.blend import fit, weights
    from skstump._rules import BLEND as RULES

    dataset, members, fit_members = load(name, options.data), {}, fit.fit_members

    def error() -> float:
        return score(f"{OURS}-{BLEND}", dataset, 0, MAX_TRAIN)["error"]

    def remember(*given: Any) -> dict:
        members.update(fit_members(*given))
        return members

    def error_of(names: Any) -> float:
        with mock.patch.object(fit, "fit_members", lambda *_: {n: members[n] for n in names}):
            return error()

    with mock.patch.object(fit, "fit_members", remember):
        whole = error()
    errors = {f"without {left}": error_of([n for n in members if n != left]) for left in members}
    errors["boosted trees alone"] = error_of(["boosted trees"])
    equal = np.full(len(members), 1 / 3)  # the residual forest only corrects the boosted trees
    with mock.patch.object(
        weights, "choose_mixture", lambda _, m: weights.Mixture(equal, np.zeros(m.shape[1]))
    ):
        errors["equal weights"] = error_of(members)
    with mock.patch.object(RULES, "most_columns", 0):
        errors["without sums of columns"] = error()
    return {variant: value / whole for variant, value in errors.items()}


def ablation(options: Options) -> None:
    """Test error with one part taken away, over the whole blend's, on one split"""
    tables = choose_tables(options)
    results = run(ablate, [], list(tables), on_one_thread(options))
    for task, classify in [("regression", False), ("classification", True)]:
        rows = [row[OURS] for name, row in results.items() if row and tables[name] == classify]
        by_variant = {variant: [row[variant] for row in rows] for variant in next(iter(rows), ())}
        summary = [[name, geometric_mean(each), max(each)] for name, each in by_variant.items()]
        report.table([task, "geometric mean", "worst"], summary)


def time_fit(library: str, name: str, options: Options) -> Figures:
    model_name = f"{OURS}-{BLEND}" if library == OURS else library
    split = as_read_by(model_name, load(name, options.data)).split()
    model = make_model(model_name, split, options.threads)
    figures = {"fit": measure(lambda: model.fit(split.X_train, split.y_train), options)}
    predict = model.predict_proba if split.n_classes else model.predict
    figures["error"] = libraries.prediction_error(split, predict(split.X_test))
    figures["batch"] = measure(functools.partial(predict, split.X_test), options)
    figures["row"] = measure(functools.partial(predict, split.X_test[:1]), options)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        if library == OURS:
            from skstump import save

            save(model, path)
        else:
            path.write_bytes(pickle.dumps(model))
        return figures | {"megabytes": path.stat().st_size / 1e6}


def speed(options: Options) -> None:
    """Fitting, predicting and file size beside CatBoost, on numeric tables"""
    sets = [f"smooth-{n}x10" for n in (500, 5000, 50_000, 300_000)]
    sets += [f"smooth-{n}x10-2classes" for n in (500, 5000, 50_000)]
    results = run(time_fit, ["catboost"], options.sets or sets, options)
    report.speeds("Fitting the blend", results, "fit", options)
    report.costs("Test error", results, "error", "catboost")
    report.speeds("The blend's predictions for the test rows", results, "batch", options)
    report.speeds("The blend's prediction for one row", results, "row", options)
    report.costs("File size, MB", results, "megabytes")


def weak_signal(kind: str, n_rows: int, seed: int) -> tuple[Dataset, np.ndarray]:
    """Return age and five flags, with 10% positives or claim rates, and the rows' weights."""
    rng, n = np.random.default_rng(seed), n_rows + 20_000
    X = pd.DataFrame(rng.integers(2, size=(n, 5))).add_prefix("flag")
    X["age"] = rng.integers(18, 80, n)
    risk = np.exp((45 - X["age"]) / 60 + 0.3 * X["flag0"] - 0.3 * X["flag1"]).to_numpy()
    if kind == "positives":
        return Dataset(X, (rng.random(n) < 0.1 * risk).astype(int), 2, 20_000), np.ones(n)
    exposure = rng.uniform(0.02, 1, n)
    return Dataset(X, rng.poisson(0.1 * risk * exposure) / exposure, 0, 20_000), exposure


def constants(options: Options) -> None:
    """Log loss or weighted squared error over a constant's, where the signal is weak"""
    rows = []
    for kind in ("positives", "claim rates"):
        for n_rows in (500, 5000):
            ratios = [over_constant(*weak_signal(kind, n_rows, seed)) for seed in range(5)]
            rows.append([kind, n_rows, geometric_mean(ratios), max(ratios)])
    report.table(["target", "rows", "geometric mean of 5", "worst"], rows)


def over_constant(data: Dataset, weights: np.ndarray) -> float:
    train, test = slice(data.n_test, None), slice(data.n_test)
    model = make_model(f"{OURS}-{BLEND}", data.split())
    model.fit(data.X[train], data.y[train], weights[train])
    constant = np.full(data.n_test, np.average(data.y[train], weights=weights[train]))
    if data.n_classes:
        ours = model.predict_proba(data.X[test])[:, 1]
        return log_loss(data.y[test], ours) / log_loss(data.y[test], constant)
    errors = (np.array([model.predict(data.X[test]), constant]) - data.y[test]) ** 2 @ weights[test]
    return errors[0] / errors[1]


if __name__ == "__main__":
    main(__doc__, [accuracy, ablation, speed, constants])
