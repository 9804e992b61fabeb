"""Every method of every estimator, through each table library, beside scikit-learn's own."""

from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeRegressor

from benchmarks import libraries, nearest, report
from benchmarks.datasets import Split, load
from benchmarks.harness import OURS, Figures, Options, main, measure, run, scaled

#: Each estimator's family, and the ending of its sets' names.
ESTIMATORS = {
    "forest regressor": ("forest", ""),
    "forest classifier": ("forest", "-2classes"),
    "debiased forest": ("debiased", ""),
    "stump regressor": ("stumps", ""),
    "stump classifier": ("stumps", "-2classes"),
}
CONTAINERS = ["NumPy", "pandas", "Polars"]
SHAPES = ["skewed-200x10", "skewed-20000x10", "few_valued-300x2000"]
LONG = "skewed-1000000x6"
METHODS = ["predict", "predict_proba", "decision_function", "apply"]
STAGED_METHODS = ["staged_predict", "staged_predict_proba", "staged_decision_function"]


def make_model(library: str, family: str, split: Split, options: Options) -> Any:
    long = len(split.y_train) > 100_000
    if family == "stumps":
        n_rounds = scaled(20 if long or split.n_classes > 2 else 50, options)
        return libraries.stump_estimator(library, split, n_rounds, options.threads)
    n_trees = scaled(2 if long else 10, options)
    if family == "forest":
        return libraries.forest_estimator(library, split, n_trees, options.threads)
    # The debiased forest rivals scikit-learn's default one, so both shrink from their defaults.
    ours = library == OURS
    model = libraries.our_estimator("DebiasedForest", split) if ours else RandomForestRegressor()
    n_trees = model.n_estimators * n_trees // 100
    return model.set_params(n_estimators=n_trees, n_jobs=options.threads, random_state=0)


def contain(X: pd.DataFrame, container: str) -> Any:
    if container == "Polars":
        import polars

        return polars.from_pandas(X)
    if container == "dicts":
        return X.to_dict("records")
    return X if container == "pandas" else np.ascontiguousarray(X)


def time_methods(library: str, case: tuple[str, str, str], options: Options) -> Figures:
    estimator, container, name = case
    dataset = load(name, options.data)
    # scikit-learn takes text only once it has been made categorical, which is not timed.
    split = (dataset if library == OURS else dataset.with_categories()).split()
    model = make_model(library, ESTIMATORS[estimator][0], split, options)
    X, y = contain(split.X_train, container), split.y_train
    calls: dict[str, Callable] = {
        "fit": partial(model.fit, X, y),
        "score": partial(model.score, X, y),
    }
    calls |= {name: partial(getattr(model, name), X) for name in METHODS if hasattr(model, name)}
    for name in filter(partial(hasattr, model), STAGED_METHODS):
        calls[name] = lambda name=name: deque(getattr(model, name)(X), maxlen=0)
    calls["one row"] = partial(model.predict, X[:1])
    if container == "pandas":  # scikit-learn needs a table made of them first
        records = contain(X[:1], "dicts")
        kinds = X.select_dtypes("category").dtypes.to_dict()
        convert = None if library == OURS else lambda rows: pd.DataFrame(rows).astype(kinds)
        calls["one dict"] = partial(call_on, model.predict, records, convert)
    quick = Options(**vars(options) | {"seconds": options.seconds / 10})  # there are hundreds
    return {name: measure(call, quick) for name, call in calls.items()}


def method_cases(options: Options) -> list[tuple[str, str, str]]:
    cases = []
    for i, (estimator, (family, ending)) in enumerate(ESTIMATORS.items()):
        cases += [(estimator, c, s + ending) for s in options.sets or SHAPES for c in CONTAINERS]
        if not options.sets:
            cases.append((estimator, CONTAINERS[i % 3], LONG + ending))  # too slow to try all three
            if family != "debiased":
                cases += [(estimator, c, f"text-5000x10{ending}") for c in CONTAINERS[1:]]
            if ending:
                cases.append((estimator, "NumPy", "smooth-5000x10-30classes"))
    return cases


def methods(options: Options) -> None:
    """Speed-up over scikit-learn, with 10 trees or 50 rounds (2 or 20 on a million rows)"""
    results = run(time_methods, ["scikit-learn"], method_cases(options), options)
    pairs = {
        (*case, method): {library: {"time": row[library][method]} for library in row}
        for case, row in results.items()
        if len(row) == 2
        for method in row[OURS]
        if method in row["scikit-learn"]
    }
    ratios = {
        key: row["scikit-learn"]["time"].seconds / row[OURS]["time"].seconds
        for key, row in pairs.items()
    }
    names = ["fit", "score", *METHODS, *STAGED_METHODS, "one row", "one dict"]
    rounded = {key: round(value, 1) for key, value in ratios.items()}
    rows = [[case, *(rounded.get((*case, name)) for name in names)] for case in results]
    report.table(["case", *names], rows)
    report.summarise(f"All {len(ratios)} speed-ups", ratios, higher_is_better=True)
    worst = sorted(ratios, key=ratios.__getitem__)[:10]
    report.speeds("The ten worst", {key: pairs[key] for key in worst}, "time", options)


def time_function(library: str, case: tuple[str, str], options: Options) -> Figures | None:
    function, name = case
    split = load(name, options.data).as_numbers().split()
    X, y = split.X_train, split.y_train
    if function == "contributions" and library in (OURS, "lightgbm"):
        route = libraries.stumps(library, split, scaled(100, options), options.threads)
        route.fit(X, y)
        model = route.model
        call = model.contributions if library == OURS else partial(model.predict, pred_contrib=True)
        return {"time": measure(lambda: call(X), options)}
    if function == "train_stump" and library == OURS:
        from skstump.stumps import train_stump

        return {"time": measure(partial(train_stump, X, y - y.mean()), options)}
    if function == "train_stump" and library == "scikit-learn":
        return {"time": measure(partial(DecisionTreeRegressor(max_depth=1).fit, X, y), options)}
    return None


def functions(options: Options) -> None:
    """contributions beside LightGBM's, and train_stump beside a scikit-learn tree of depth 1"""
    cases = [(f, name) for f in ("contributions", "train_stump") for name in options.sets or SHAPES]
    results = run(time_function, ["lightgbm", "scikit-learn"], cases, options)
    report.speeds("Other functions", results, "time", options)


def time_scoring(library: str, model: str, options: Options) -> Figures | None:
    make, peer = nearest.MODELS[model]
    if library not in (OURS, peer):
        return None
    split = load("smooth-2000x10").split()
    X, y = split.X_train, split.y_train
    on_array, on_frame = [make(library, table, y, options.threads) for table in (X.to_numpy(), X)]
    quick, figures = Options(**vars(options) | {"seconds": options.seconds / 4}), {}
    for container, n_rows in product([*CONTAINERS, "dicts"], [1, 10_000]):
        rows = contain(X.sample(n_rows, replace=True, random_state=0), container)
        # A peer's user has to make a pandas table first where the peer takes nothing else.
        convert = None
        if library != OURS and container == "dicts":
            convert = pd.DataFrame
        elif library == "optbinning" and container == "Polars":
            convert = type(rows).to_pandas
        for method, call in (on_array if container == "NumPy" else on_frame).items():
            timed = partial(call_on, call, rows, convert)
            figures[method, container, n_rows] = measure(timed, quick)
    return figures


def call_on(call: Callable, rows: Any, convert: Callable | None) -> None:
    call(convert(rows) if convert else rows)


def scoring(options: Options) -> None:
    """Shapley values, sets, the blend, pairs and scorecards, each beside its nearest peer"""
    peers = [peer for _, peer in nearest.MODELS.values()]
    results = run(time_scoring, peers, options.sets or list(nearest.MODELS), options)
    pairs = {
        (model, *case): {
            OURS if name == OURS else "peer": {"time": row[name][case]} for name in row
        }
        for model, row in results.items()
        for case in row.get(OURS, ())
    }
    report.speeds("Scoring 1 and 10,000 rows of 10 columns", pairs, "time", options)


def time_search(library: str, case: tuple[str, str, int | None], options: Options) -> Figures:
    family, tool, n_jobs = case
    split = load("skewed-5000x10" + "-2classes" * (family == "stumps")).as_numbers().split()
    if family == "forest":
        model = libraries.forest_estimator(library, split, scaled(30, options), options.threads)
        model.set_params(n_jobs=-1)
    else:
        model = libraries.stump_estimator(library, split, scaled(200, options), -1)
    if tool == "GridSearchCV":
        call = GridSearchCV(model, {"min_samples_leaf": [5, 20]}, n_jobs=n_jobs).fit
    else:
        call = partial(cross_val_score, model, n_jobs=n_jobs)
    call(split.X_train, split.y_train)  # starts the workers, which load their own kernels
    return {"time": measure(lambda: call(split.X_train, split.y_train), options)}


def searches(options: Options) -> None:
    """Five-fold searches on 5000 rows, by the search's n_jobs; estimators may use every core"""
    tools = ["GridSearchCV", "cross_val_score"]
    cases = [
        (f, tool, n_jobs) for n_jobs in (1, -1) for f in ("forest", "stumps") for tool in tools
    ]
    wall_clock = Options(**vars(options) | {"cpu_time": False})  # CPU time would miss the workers
    results = run(time_search, ["scikit-learn"], cases, wall_clock)
    report.speeds("Searches", results, "time", options)


if __name__ == "__main__":
    main(__doc__, [methods, functions, scoring, searches])
