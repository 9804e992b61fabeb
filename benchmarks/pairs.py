"""Boosted stumps with `interactions="auto"`, beside InterpretML's default EBM, which has pairs.

EBM takes minutes a table, so its errors and CPU seconds are read from `--scores`, or else from
`ebm_scores.jsonl` beside this file. Only the splits that are listed there are run.
"""

import json
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.datasets import Dataset, load
from benchmarks.harness import OURS, Figures, Options, main, measure, on_one_thread, run
from benchmarks.libraries import prediction_error
from benchmarks.scores import as_read_by, make_model, score

EBM, MAX_TRAIN = "ebm-pairs", 3000
#: The defaults were chosen on these tables. The others check them.
TUNED_ON = {
    *("servo", "ozone330", "boston", "abalone", "california", "bike", "pol", "hotel_rates"),
    *("diamonds", "doctor_visits", "german_credit", "adult", "spambase", "telco_churn", "glass"),
    "election",
}


def read_ebm_scores(options: Options) -> dict[str, dict[int, Figures]]:
    """Return EBM's figures by table and split."""
    path, scores = options.scores or Path(__file__).with_name("ebm_scores.jsonl"), {}
    for row in map(json.loads, path.read_text().splitlines()):
        is_wanted = row["set"] in (options.sets or [row["set"]])
        if is_wanted and (row["model"], row["max_train"]) == (EBM, MAX_TRAIN):
            scores.setdefault(row["set"], {})[row["split"]] = row
    return scores


def mean_figures(splits: list[Figures]) -> Figures:
    return {name: float(np.mean([s[name] for s in splits])) for name in ("error", "cpu_seconds")}


def score_ours(_: str, case: tuple[str, tuple[int, ...]], options: Options) -> Figures:
    dataset = load(case[0], options.data)
    score(f"{OURS}-pairs", dataset, 0, 150)  # compiles whatever this table needs
    return mean_figures([score(f"{OURS}-pairs", dataset, seed, MAX_TRAIN) for seed in case[1]])


def accuracy(options: Options) -> None:
    """Test error (RMSE or log loss) and CPU seconds to fit, on at most 3,000 training rows"""
    if not options.data:
        print("This part needs --data FOLDER.\n")
        return
    theirs = read_ebm_scores(options)
    cases = [(name, tuple(splits)) for name, splits in theirs.items()]
    results = {
        name: row | {EBM: mean_figures(list(theirs[name].values()))}
        for (name, _), row in run(score_ours, [], cases, on_one_thread(options)).items()
        if row
    }
    errors = {name: row[OURS]["error"] / row[EBM]["error"] for name, row in results.items()}
    speeds = {k: row[EBM]["cpu_seconds"] / row[OURS]["cpu_seconds"] for k, row in results.items()}
    header = ["table", "splits", "error", "EBM's", "ratio", "seconds", "EBM's", "speed-up"]
    rows = []
    for name, row in results.items():
        error, seconds = (report.pick(row, figure).values() for figure in ("error", "cpu_seconds"))
        rows.append([name, len(theirs[name]), *error, errors[name], *seconds, speeds[name]])
    report.table(header, rows)
    for label, names in [
        ("all tables", errors.keys()),
        ("those that chose the defaults", errors.keys() & TUNED_ON),
        ("the others", errors.keys() - TUNED_ON),
    ]:
        ratios = {name: errors[name] for name in names}
        report.summarise(f"Our error over EBM's, {label}", ratios, higher_is_better=False)
    report.summarise("Speed-up in fitting", speeds, higher_is_better=True)


def score_additive(_: str, case: tuple[int, int, bool], options: Options) -> Figures:
    n_rows, n_columns, classify = case
    ratios, counts = [], []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows + 10_000, n_columns))
        X[:, 1] += X[:, 0]
        y = np.sin(2 * X[:, 0]) + np.abs(X[:, 1]) + (X[:, 2] > 0.5) + X[:, 3] / 2
        y = 1 * (2 * y + rng.logistic(size=len(X)) > 3) if classify else y + rng.normal(size=len(X))
        split = Dataset(X, y, 2 * classify, 10_000).split(seed)
        errors = []
        for name in ("StumpBoost", "pairs"):
            model = make_model(f"{OURS}-{name}", split).fit(split.X_train, split.y_train)
            predict = model.predict_proba if classify else model.predict
            errors.append(prediction_error(split, predict(split.X_test)))
        ratios.append(errors[1] / errors[0])
        counts.append(len(model.pair_functions_))
    return {
        "fits of 5 with a pair": np.count_nonzero(counts),
        "mean error over that without pairs": float(np.mean(ratios)),
        "worst": max(ratios),
    }


def additive(options: Options) -> None:
    """A target with no interaction (rows, columns, whether it is a class)"""
    sizes = [(300, 5), (1000, 30), (5000, 10)]
    cases = [(*size, classify) for size in sizes for classify in (False, True)]
    report.own_figures(run(score_additive, [], cases, on_one_thread(options)))


def time_prediction(library: str, name: str, options: Options) -> Figures:
    library = f"{OURS}-pairs" if library == OURS else library
    split = as_read_by(library, load(name, options.data)).split(0, MAX_TRAIN)
    model = make_model(library, split, options.threads).fit(split.X_train, split.y_train)
    predict = model.predict_proba if split.n_classes else model.predict
    many, one = (split.X_test.take(np.arange(n) % len(split.y_test)) for n in (20_000, 1))
    return {
        "many": measure(lambda: predict(many), options),
        "one": measure(lambda: predict(one), options),
    }


def prediction(options: Options) -> None:
    """Predicting from a pandas table. This part fits EBM, so its table is small"""
    sets = options.sets or ["ozone330" if options.data else "smooth-300x5"]
    results = run(time_prediction, [EBM], sets, options)
    report.speeds("Pairs, predicting 20,000 rows", results, "many", options)
    report.speeds("Pairs, predicting one row", results, "one", options)


if __name__ == "__main__":
    main(__doc__, [accuracy, additive, prediction])
