"""The boosters with their defaults beside LightGBM, and the cost and quality of each loss."""

import time
from collections import deque
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import mean_tweedie_deviance

from benchmarks import libraries, report
from benchmarks.datasets import Split, load
from benchmarks.harness import OURS, Figures, Options, Timing, choose_sets, main, measure, run

#: The power of each deviance.
POWERS = {"gamma": 2.0, "tweedie": 1.5}
LOSSES = [
    "squared_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
    "log_loss",
    "exponential",
]


def word_counts(n_rows: int = 10_000, n_words: int = 30_000) -> Split:
    """Texts of 100 words, drawn by Zipf's law. One word in twenty bears on the class."""
    rng, n_texts = np.random.default_rng(0), 2 * n_rows
    frequencies = 1 / np.arange(10, n_words + 10)
    words = rng.choice(n_words, 100 * n_texts, p=frequencies / frequencies.sum())
    cells = np.ones(len(words)), (np.arange(n_texts).repeat(100), words)
    X = sparse.csr_matrix(cells, shape=(n_texts, n_words))
    score = X @ (rng.normal(size=n_words) * (rng.random(n_words) < 0.05))
    y = (score - np.median(score) + rng.logistic(size=n_texts) > 0).astype(int)
    return Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], 2)


def default_model(library: str, split: Split, threads: int, **settings: Any) -> Any:
    if library == OURS:
        return libraries.our_estimator("StumpBoost", split, n_jobs=threads, **settings)
    import lightgbm

    kind = getattr(lightgbm, f"LGBM{libraries.task_of(split)}")
    return kind(n_jobs=threads, verbose=-1, **settings)


def time_default(library: str, name: str, options: Options) -> Figures:
    """One fit, after a small one that loads the code."""
    split = word_counts() if name == "words" else load(name, options.data).with_categories().split()
    route = libraries.estimator_route(default_model(library, split, options.threads), split)
    default_model(library, split, 1, n_estimators=2).fit(np.eye(20), np.arange(20) % 2)
    clock = time.process_time if options.cpu_time else time.perf_counter
    start = clock()
    route.fit(split.X_train, split.y_train)
    return {"fit": Timing.of([clock() - start]), "error": route.error(split)}


def defaults(options: Options) -> None:
    """The default booster beside default LightGBM, whose trees can also fit interactions"""
    long = ["smooth-100000x20", "skewed-300000x20-2classes", "smooth-1000000x20", "words"]
    results = run(time_default, ["lightgbm"], choose_sets(options, long, ["flights"]), options)
    report.speeds("Default booster, fit", results, "fit", options)
    report.costs("Default booster, test error", results, "error")


def growth(options: Options) -> None:
    """The default booster as columns and classes grow fourfold"""
    wide = ["smooth-200x25000", "smooth-200x100000"]
    sets = [*wide, "smooth-5000x20-25classes", "smooth-5000x20-100classes"]
    report.own_figures(run(time_default, [], choose_sets(options, sets, []), options))


def losses(options: Options) -> None:
    """The time of 400 rounds of each loss, as a multiple of squared error's"""
    rows = []
    for name in choose_sets(options, ["smooth-2000x10", "skewed-20000x20"], []):
        split = load(name, options.data).as_numbers().split()
        X, amounts = split.X_train, split.y_train - split.y_train.min() + 1
        for algorithm in ("real", "discrete"):
            times = []
            for loss in LOSSES:
                n_classes = 2 * (loss in LOSSES[-2:])
                y = amounts > np.median(amounts) if n_classes else amounts
                model = default_model(OURS, Split(X, y, X, y, n_classes), options.threads)
                model.set_params(n_estimators=400, loss=loss, algorithm=algorithm)
                times.append(
                    measure(lambda model=model, X=X, y=y: model.fit(X, y), options).seconds
                )
            if algorithm == "real":
                unit = times[0]
            rows.append([name, algorithm, *(round(seconds / unit, 2) for seconds in times)])
    report.table(["table", "algorithm", *LOSSES], rows)


def score_deviance(library: str, case: tuple[str, str], options: Options) -> Figures:
    """LightGBM gets up to 3,000 stumps and stops on the test rows, which flatters it."""
    loss, name = case
    split = load(name, options.data).with_categories().split(max_train=6000)
    if library == OURS:
        model = default_model(library, split, options.threads, loss=loss)
        model.fit(split.X_train, split.y_train)
    else:
        import lightgbm

        settings = {"objective": loss, "max_depth": 1, "n_estimators": 3000}
        model = default_model(library, split, options.threads, **settings)
        stop = [lightgbm.early_stopping(200, verbose=False)]
        model.fit(
            split.X_train, split.y_train, eval_X=split.X_test, eval_y=split.y_test, callbacks=stop
        )
    predicted = model.predict(split.X_test)
    return {"deviance": mean_tweedie_deviance(split.y_test, predicted, power=POWERS[loss])}


def deviance(options: Options) -> None:
    """Gamma and Tweedie deviance beside LightGBM at depth 1"""
    positive = ["abalone", "sacramento", "diamonds", "house_sales", "bike"]
    cases = [("gamma", name) for name in choose_sets(options, [], positive)]
    cases += [
        ("tweedie", name) for name in choose_sets(options, [], ["doctor_visits", "pol", "bike"])
    ]
    results = run(score_deviance, ["lightgbm"], cases, options)
    report.costs("Test deviance", results, "deviance", "lightgbm")


def time_stages(library: str, name: str, options: Options) -> Figures:
    split = load(name, options.data).as_numbers().split()
    model = libraries.stump_estimator(library, split, 400, options.threads)
    model.fit(split.X_train, split.y_train)
    return {"stages": measure(lambda: deque(model.staged_predict(split.X_test), 0), options)}


def stages(options: Options) -> None:
    """staged_predict of 400 stumps"""
    sets = choose_sets(
        options, ["smooth-2000x10", "smooth-20000x20", "smooth-20000x20-2classes"], []
    )
    report.speeds(
        "staged_predict", run(time_stages, ["scikit-learn"], sets, options), "stages", options
    )


if __name__ == "__main__":
    main(__doc__, [defaults, growth, losses, deviance, stages])
