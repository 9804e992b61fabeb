"""The imputer, proximities and drop importance. Times are CPU times on one thread."""

import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from benchmarks import datasets, harness, report
from benchmarks.harness import Options
from skstump import BreimanForestClassifier, BreimanForestRegressor
from skstump.impute import ForestImputer
from skstump.inspection import oob_drop_importance, proximity

GAPS = 0.2


def timed(function: Callable, *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def some_rows(name: str, n_rows: int, options: Options) -> Any:
    X = datasets.load(name, options.data).X.dropna()
    return X.sample(min(len(X), harness.scaled(n_rows, options)), random_state=0)


def numbers(options: Options) -> None:
    """Filling a fifth of 500 rows' cells, beside IterativeImputer with scikit-learn's forest"""
    warnings.simplefilter("ignore", ConvergenceWarning)
    ForestImputer(n_jobs=1).fit_transform([[0, 1], [1, np.nan], [2, 3]])  # loads the kernels
    rows, real = [], ["diamonds", "wine_quality", "vowel", "sacramento"]
    for name in harness.choose_sets(options, ["smooth-500x5"] * (not options.data), real):
        whole = some_rows(name, 500, options).select_dtypes("number").to_numpy(float)
        gaps = np.random.default_rng(0).random(whole.shape) < GAPS
        errors, seconds = [], []
        peer = IterativeImputer(RandomForestRegressor(random_state=0), random_state=0)
        for imputer in ForestImputer(n_jobs=1), peer:
            filled, spent = timed(imputer.fit_transform, np.where(gaps, np.nan, whole))
            errors.append(np.sqrt(np.mean(((filled - whole) / whole.std(axis=0))[gaps] ** 2)))
            seconds.append(spent)
        rows.append([name, *errors, errors[0] / errors[1], seconds[1] / seconds[0]])
    report.table(["table", "RMSE in deviations", "the peer's", "ratio", "times faster"], rows)


def levels(options: Options) -> None:
    """Wrong levels in a fifth of 2,000 rows' cells, beside the commonest level"""
    rows, real = [], ["adult", "bank", "diamonds", "german_credit", "telco_churn"]
    for name in harness.choose_sets(options, ["text-2000x6"] * (not options.data), real):
        whole = some_rows(name, 2000, options)
        holed = whole.mask(np.random.default_rng(0).random(whole.shape) < GAPS)
        text = whole.select_dtypes(exclude="number").columns
        fills = ForestImputer(n_jobs=1).fit_transform(holed), holed.fillna(holed.mode().iloc[0])
        gaps = holed[text].isna().to_numpy()
        rows.append([name, *((f[text] != whole[text]).to_numpy()[gaps].mean() for f in fills)])
    report.table(["table", "ForestImputer", "the mode"], rows)


def nearest(options: Options) -> None:
    """proximity(top=10) of the training rows, beside the default forest's fit"""
    rows = []
    for name in options.sets or ["smooth-100000x20", "smooth-100000x20-2classes"]:
        split = datasets.load(name, options.data).split()
        X, y = split.X_train, split.y_train
        kind = BreimanForestClassifier if split.n_classes else BreimanForestRegressor
        proximity(kind(10, n_jobs=1).fit(X[:9000], y[:9000]), X[:100], top=10)  # loads the kernels
        forest, fit = timed(kind(harness.scaled(1000, options), n_jobs=1).fit, X, y)
        tracemalloc.start()
        _, seconds = timed(proximity, forest, X, top=10)
        rows.append([name, fit, seconds, seconds / fit, tracemalloc.get_traced_memory()[1] / 1e6])
        tracemalloc.stop()
    report.table(["table", "fit, s", "proximity, s", "ratio", "peak MB"], rows)


def dropping(options: Options) -> None:
    """How often oob_drop_importance chooses a column at p < 0.05, with 100 trees"""
    rows = []
    for target, noise in ("number", 1), ("number", 4), ("class", 1), ("number", 1000):
        chosen = []
        for seed in range(harness.scaled(40, options)):
            rng = np.random.default_rng(seed)
            X = rng.normal(size=(1000, 6))
            X[:, 3], X[:, 4] = 0.9 * X[:, 0] + 0.436 * X[:, 3], 0.99 * X[:, 1] + 0.141 * X[:, 4]
            y = 2 * X[:, 0] + X[:, 1] + 0.5 * X[:, 2] + noise * rng.normal(size=len(X))
            kind, y = (
                (BreimanForestClassifier, y > 0)
                if target == "class"
                else (BreimanForestRegressor, y)
            )
            forest = kind(100, n_jobs=1, random_state=seed).fit(X, y)
            chosen.append(oob_drop_importance(forest, X, y, features=[2, 3, 4, 5]).p_values < 0.05)
        rows.append([target, noise, *np.mean(chosen, axis=0)])
    header = "weak cause", "correlated 0.9", "correlated 0.99", "independent"
    report.table(["target", "deviation of noise", *header], rows)


if __name__ == "__main__":
    harness.main(__doc__, [numbers, levels, nearest, dropping])
