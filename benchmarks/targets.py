"""The blend under each loss beside CatBoost and LightGBM, and beside our own simpler models."""

import functools
import time
from statistics import geometric_mean
from typing import Any

from sklearn import metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import report
from benchmarks.blend import BLEND, choose_tables, floored_mean
from benchmarks.datasets import load
from benchmarks.harness import OURS, Figures, Options, main, on_one_thread, run
from benchmarks.scores import as_read_by, make_model, score

MAX_TRAIN = 4000
#: Each loss's measure, its name in CatBoost and in LightGBM, and the tables that suit it.
LOSSES = {
    "poisson": (metrics.mean_poisson_deviance, "Poisson", "poisson", "doctor_visits bike abalone"),
    "gamma": (
        metrics.mean_gamma_deviance,
        "Tweedie:variance_power=1.99",  # it has no gamma loss
        "gamma",
        "diamonds house_sales sacramento",
    ),
    "tweedie": (
        functools.partial(metrics.mean_tweedie_deviance, power=1.5),
        "Tweedie:variance_power=1.5",
        "tweedie",
        "doctor_visits pol ozone330",
    ),
    "absolute_error": (metrics.mean_absolute_error, "MAE", "l1", "flights california wine_quality"),
}


def fit_with_loss(library: str, case: tuple[str, str], options: Options) -> Figures:
    loss, table = case
    measure, in_catboost, in_lightgbm, _ = LOSSES[loss]
    name = f"{OURS}-{BLEND}" if library == OURS else library
    split = as_read_by(name, load(table, options.data)).split(0, MAX_TRAIN)
    unit = split.y_train.mean() if loss != "absolute_error" else 1.0  # CatBoost starts from 1
    model = make_model(name, split)

    def fit(**settings: Any) -> float:
        start = time.process_time()
        model.set_params(**settings).fit(split.X_train, split.y_train / unit)
        return time.process_time() - start

    figures = {}
    if library == OURS:
        squared, own = (min(fit(loss=each), fit(loss=each)) for each in ("squared_error", loss))
        figures["time"] = own / squared
    elif library == "catboost":
        fit(loss_function=in_catboost)
    else:
        fit(objective=in_lightgbm)
    return figures | {"error": measure(split.y_test, unit * model.predict(split.X_test))}


def losses(options: Options) -> None:
    """Test deviance or absolute error over the better peer's, and time over squared error's"""
    cases = [(loss, table) for loss, (*_, names) in LOSSES.items() for table in names.split()]
    cases = cases if options.data else [("absolute_error", "heavy_tails-2000x10")]
    rows = []
    peers = ["catboost", "lightgbm"]
    for case, row in run(fit_with_loss, peers, cases, on_one_thread(options)).items():
        errors = report.pick(row, "error")
        rows.append([*case, errors.pop(OURS) / min(errors.values()), row[OURS]["time"]])
    means = floored_mean(row[2] for row in rows), geometric_mean(row[3] for row in rows)
    report.table(["loss", "table", "error", "time"], [*rows, ["geometric mean", "", *means]])


def make_ridge() -> Any:
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=100)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (levels, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, RidgeCV())


def compare_with_rivals(_: str, table: str, options: Options) -> Figures:
    dataset = load(table, options.data)
    families = [BLEND, "StumpBoost", "pairs", "BreimanForest", "DebiasedForest"]
    families = families[:3] if dataset.n_classes else families  # a forest's votes may be 0
    errors = {name: score(f"{OURS}-{name}", dataset, 0, MAX_TRAIN)["error"] for name in families}
    split = dataset.split(0, MAX_TRAIN)
    if not dataset.n_classes:
        predicted = make_ridge().fit(split.X_train, split.y_train).predict(split.X_test)
        errors["RidgeCV"] = metrics.root_mean_squared_error(split.y_test, predicted)
    ours, best = errors.pop(BLEND), min(errors, key=errors.__getitem__)
    return {"rows": len(split.y_train), "best rival": best, "blend over it": ours / errors[best]}


def rivals(options: Options) -> None:
    """The blend's test error over the best of our stumps, pairs and forests, and RidgeCV"""
    tables = list(choose_tables(options))
    report.own_figures(run(compare_with_rivals, [], tables, on_one_thread(options)))


if __name__ == "__main__":
    main(__doc__, [losses, rivals])
