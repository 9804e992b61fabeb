"""Every library's forest and boosted stumps, with matching settings, by its fastest route.

Forests draw the same number of features, and none scores out of bag. Regression leaves hold 5
rows: for us 5 bootstrap draws, for scikit-learn 5 distinct rows, so its trees are the smaller.
Stumps use every row and feature, with the same rate, penalty and leaf size, and the peers' own
default bins. Libraries are imported on use, so that a process loads only the one it times.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.datasets import Split

FOREST_PEERS = ["scikit-learn", "intelex", "snapml", "ydf"]
STUMP_PEERS = ["scikit-learn", "hessboost", "bonsai", "lightgbm", "xgboost"]
LEARNING_RATE = 0.1

# scikit-learn's forest warns of this, wrongly, whenever it is given categorical columns.
warnings.filterwarnings("ignore", "X does not have valid feature names", module="sklearn")


@dataclass
class Route:
    """How to call one library. Classifiers predict probabilities."""

    train: Callable[[Any, Any, Any], Any]  # X, y and weights to a model
    predictor: Callable[[Any], Callable]  # a model to its function of a table
    row_predictor: Callable[[Any], Callable] | None = None  # where one row has a quicker way
    model: Any = None

    def fit(self, X: Any, y: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.model = self.train(X, y, weights)

    def error(self, split: Split) -> float:
        return prediction_error(split, self.predictor(self.model)(split.X_test))


def prediction_error(split: Split, predicted: np.ndarray) -> float:
    """Root mean squared error, or the log loss of probabilities."""
    if not split.n_classes:
        return float(root_mean_squared_error(split.y_test, predicted))
    return float(log_loss(split.y_test, predicted, labels=range(split.n_classes)))


def misclassified(split: Split, probabilities: np.ndarray) -> float:
    """The percentage of test rows whose likeliest class is wrong."""
    labels = probabilities > 0.5 if probabilities.ndim == 1 else probabilities.argmax(axis=1)
    return float(100 * np.mean(labels != split.y_test))


def task_of(split: Split) -> str:
    return "Classifier" if split.n_classes else "Regressor"


def our_estimator(family: str, split: Split, **settings: Any) -> Any:
    """Our "BreimanForest", "DebiasedForest" or "StumpBoost" for the split's task."""
    import skstump

    return getattr(skstump, family + task_of(split))(**settings)


def estimator_route(estimator: Any, split: Split) -> Route:
    return Route(
        lambda X, y, weights: estimator.fit(X, y, sample_weight=weights),
        lambda model: model.predict_proba if split.n_classes else model.predict,
    )


def forest_settings(split: Split, n_trees: int, threads: int) -> dict[str, Any]:
    n_columns = split.X_train.shape[1]
    return {
        "n_estimators": n_trees,
        "max_features": max(1, int(n_columns**0.5) if split.n_classes else round(n_columns / 3)),
        "min_samples_leaf": 1 if split.n_classes else 5,
        "n_jobs": threads,
        "random_state": 0,
    }


def forest_estimator(library: str, split: Split, n_trees: int, threads: int) -> Any:
    settings = forest_settings(split, n_trees, threads)
    match library:
        case "skstump":
            return our_estimator("BreimanForest", split, oob_score=False, **settings)
        case "scikit-learn":
            from sklearn import ensemble as module

            if not isinstance(split.X_train, np.ndarray):
                settings["categorical_features"] = "from_dtype"
        case "intelex":
            from sklearnex import ensemble as module
        case "snapml":
            import snapml as module  # its exact mode, which fits faster than its histograms
    return getattr(module, f"RandomForest{task_of(split)}")(**settings)


def forest(library: str, split: Split, n_trees: int, threads: int) -> Route:
    if library == "ydf":
        return ydf_forest(split, forest_settings(split, n_trees, threads))
    route = estimator_route(forest_estimator(library, split, n_trees, threads), split)
    predictor = route.predictor
    if library == "snapml":  # an extra step after fitting, which is left out of every time
        route.row_predictor = lambda model: predictor(model.optimize_trees("compress_trees"))
    elif library == "scikit-learn":  # starting threads costs more than one row does
        route.row_predictor = lambda model: predictor(model.set_params(n_jobs=1))
    return route


def ydf_forest(split: Split, settings: dict[str, Any]) -> Route:
    import ydf

    ydf.verbose(0)

    def columns(X: Any) -> dict[str, np.ndarray]:
        if isinstance(X, np.ndarray):
            return {"x": X}
        return {
            name: column.to_numpy(object, na_value="")
            if column.dtype == "category"
            else column.to_numpy()
            for name, column in X.items()
        }

    def train(X: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        weight = {} if weights is None else {"row weight": weights}
        return ydf.RandomForestLearner(
            label="target",
            weights=next(iter(weight), None),
            task=ydf.Task.CLASSIFICATION if split.n_classes else ydf.Task.REGRESSION,
            num_trees=settings["n_estimators"],
            num_candidate_attributes=settings["max_features"],
            min_examples=settings["min_samples_leaf"],
            max_depth=-1,
            compute_oob_performances=False,
            num_threads=settings["n_jobs"],
        ).train(columns(X) | weight | {"target": y})

    return Route(
        train, lambda model: lambda X: model.predict(columns(X), num_threads=settings["n_jobs"])
    )


def stump_estimator(
    library: str, split: Split, n_rounds: int, threads: int, rate: float = LEARNING_RATE
) -> Any:
    shared = {"learning_rate": rate, "l2_regularization": 1.0, "min_samples_leaf": 1}
    if library == "skstump":
        greedy = {"n_estimators": n_rounds, "subsample": 1.0, "max_features": None}
        return our_estimator("StumpBoost", split, n_jobs=threads, **greedy, **shared)
    from sklearn import ensemble

    return getattr(ensemble, f"HistGradientBoosting{task_of(split)}")(
        max_iter=n_rounds, max_depth=1, early_stopping=False, random_state=0, **shared
    )


def stumps(
    library: str, split: Split, n_rounds: int, threads: int, rate: float = LEARNING_RATE
) -> Route:
    match library:
        case "hessboost" | "xgboost":
            return xgboost_style_stumps(library, split, n_rounds, threads, rate)
        case "lightgbm":
            return lightgbm_stumps(split, n_rounds, threads, rate)
        case "bonsai":
            import bonsai

            estimator = (bonsai.BonsaiClassifier if split.n_classes else bonsai.BonsaiRegressor)(
                n_iters=n_rounds,
                learning_rate=rate,
                max_depth=1,
                grower="levelwise",  # the same stumps as its other growers, predicted faster
                n_threads=threads,
                params={"tree.min_data_in_leaf": 1},
            )
            return estimator_route(estimator, split)
    return estimator_route(stump_estimator(library, split, n_rounds, threads, rate), split)


def xgboost_style_stumps(
    library: str, split: Split, n_rounds: int, threads: int, rate: float
) -> Route:
    settings = {"max_depth": 1, "eta": rate, "nthread": threads, "tree_method": "hist"}
    if split.n_classes == 2:
        settings["objective"] = "binary:logistic"
    elif split.n_classes:
        settings |= {"objective": "multi:softprob", "num_class": split.n_classes}
    if library == "hessboost":
        import hessboost

        return Route(
            lambda X, y, w: hessboost.train(settings, hessboost.DMatrix(X, y, weight=w), n_rounds),
            lambda model: model.predict,
            lambda model: lambda X: model.predict_row(X[0]),
        )
    import xgboost

    def train(X: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        data = xgboost.QuantileDMatrix(X, y, weight=weights, enable_categorical=True)
        return xgboost.train(settings, data, n_rounds)

    return Route(train, lambda model: model.inplace_predict)


def lightgbm_stumps(split: Split, n_rounds: int, threads: int, rate: float) -> Route:
    import lightgbm

    settings = {
        "objective": {0: "regression", 2: "binary"}.get(split.n_classes, "multiclass"),
        "num_class": split.n_classes if split.n_classes > 2 else 1,
        "num_leaves": 2,
        "learning_rate": rate,
        "lambda_l2": 1.0,
        "min_data_in_leaf": 1,
        "force_col_wise": True,  # spares it a trial of both layouts
        "num_threads": threads,
        "verbose": -1,
    }
    return Route(
        lambda X, y, w: lightgbm.train(settings, lightgbm.Dataset(X, y, weight=w), n_rounds),
        lambda model: lambda X: model.predict(X, num_threads=threads),
        lambda model: lambda X: model.predict(X, num_threads=1),
    )
