"""Fit a model by name on repeated splits, and keep the slow peers' scores in a file."""

import json
import time
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

from benchmarks import libraries
from benchmarks.datasets import Dataset, Split, load
from benchmarks.harness import OURS, Figures, Options, scaled


def make_model(name: str, split: Split, threads: int = 1) -> Any:
    """Models with "same" in their names share the speed benchmark's settings."""
    match name.split("-"):
        case [library, "same", family]:
            library = {"sklearn": "scikit-learn"}.get(library, library)
            if family == "forest":
                return libraries.forest_estimator(library, split, 100, 1)
            return libraries.stump_estimator(library, split, 100 if split.n_classes > 2 else 400, 1)
        case ["skstump", "pairs"]:
            return libraries.our_estimator("StumpBoost", split, interactions="auto", n_jobs=threads)
        case ["skstump", family]:
            return libraries.our_estimator(family, split, n_jobs=threads)
        case ["sklearn", "forest"]:
            return RandomForestRegressor(random_state=0)
        case ["sklearn", "boosting"]:
            return HistGradientBoostingRegressor(random_state=0)
        case ["ebm", *with_pairs]:
            ebm = _peer("interpret.glassbox", "ExplainableBoosting", split)
            return ebm(n_jobs=threads, random_state=0, **{} if with_pairs else {"interactions": 0})
        case ["catboost"]:
            quiet = {"verbose": False, "allow_writing_files": False}
            catboost = _peer("catboost", "CatBoost", split)
            return catboost(cat_features=_categories(split), thread_count=threads, **quiet)
        case ["skrub"]:
            return import_module("skrub").tabular_pipeline(libraries.task_of(split).lower())
        case ["quantileforest"]:
            return import_module("quantile_forest").RandomForestQuantileRegressor(random_state=0)
        case ["lightgbm"]:
            return _peer("lightgbm", "LGBM", split)(n_jobs=threads, verbose=-1)
        case ["chimeraboost"]:
            chimera = _peer("chimeraboost", "ChimeraBoost", split)
            return chimera(cat_features=_categories(split), thread_count=threads, random_state=0)
    raise ValueError(f"Unknown model: {name!r}.")


def _peer(module: str, family: str, split: Split) -> Any:
    return getattr(import_module(module), family + libraries.task_of(split))


def _categories(split: Split) -> list[int]:
    return np.flatnonzero(split.X_train.dtypes == "category").tolist()


def as_read_by(name: str, dataset: Dataset) -> Dataset:
    """We get each table as `pd.read_csv` gave it. Peers get categories where they take them."""
    if name.startswith(OURS) or name == "skrub":
        return dataset
    if name in ("sklearn-forest", "quantileforest"):
        return dataset.as_numbers()
    dataset = dataset.with_dates_as_numbers()
    if name == "catboost":  # it refuses a missing level
        text = dataset.X.select_dtypes(exclude="number").columns
        dataset = replace(dataset, X=dataset.X.fillna(dict.fromkeys(text, "missing")))
    if name == "lightgbm":  # it refuses punctuation in names
        dataset = replace(dataset, X=dataset.X.set_axis(range(dataset.X.shape[1]), axis=1))
    return dataset.with_categories()


def calibration_gap(split: Split, probabilities: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over fifths of the rows by confidence."""
    right = probabilities.argmax(axis=1) == split.y_test
    confidence = probabilities.max(axis=1)
    observed, stated = calibration_curve(right, confidence, n_bins=5, strategy="quantile")
    return float(np.mean(np.abs(observed - stated)))


def judge_coverage(model: Any, split: Split) -> Figures:
    """Judge 90% sets or intervals. The interval score is the width plus 20 times any miss."""
    y = split.y_test
    if split.n_classes:
        sets = model.predict_set(split.X_test, by_class=False)
        return {"coverage": 100 * sets[np.arange(len(y)), y].mean()}
    low, high = model.predict(split.X_test, quantiles=[0.05, 0.95]).T
    missed_by = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    interval_score = np.mean(high - low + 20 * missed_by)
    return {"coverage": 100 * np.mean(missed_by == 0), "interval score": interval_score}


def score(name: str, dataset: Dataset, seed: int, max_train: int) -> Figures:
    split = as_read_by(name, dataset).split(seed, max_train)
    model = make_model(name, split)
    start = time.process_time()
    model.fit(split.X_train, split.y_train)
    figures = {"cpu_seconds": time.process_time() - start}
    predicted = (model.predict_proba if split.n_classes else model.predict)(split.X_test)
    by_votes = split.n_classes and name.endswith("forest")
    error = libraries.misclassified if by_votes else libraries.prediction_error
    figures["error"] = error(split, predicted)
    if split.n_classes:
        figures["calibration gap"] = calibration_gap(split, predicted)
    if name in ("skstump-BlendedForest", "quantileforest"):
        figures |= judge_coverage(model, split)
    if name == "skstump-DebiasedForest":
        figures["stages"] = model.n_stages_
        figures["out-of-bag error"] = (
            np.nanmean((model.oob_prediction_ - split.y_train) ** 2) ** 0.5
        )
    return figures


def count_splits(dataset: Dataset, options: Options) -> int:
    n_rows, n_columns = dataset.X.shape
    if n_rows > (1000 if n_columns > 100 else 10_000):
        return 2
    return scaled(5 if n_rows <= 1000 else 3, options)


def mean_score(library: str, case: tuple[str, str, int], options: Options) -> Figures:
    our_model, set_name, max_train = case
    name = f"{OURS}-{our_model}" if library == OURS else library
    dataset, scores = load(set_name, options.data), []
    keep = options.scores and not name.startswith(OURS)
    lines = options.scores.read_text().splitlines() if keep and options.scores.exists() else []
    for seed in range(count_splits(dataset, options)):
        key = {"model": name, "set": set_name, "split": seed, "max_train": max_train}
        figures = next((s for s in map(json.loads, lines) if key.items() <= s.items()), None)
        if figures is None:
            if name.startswith(OURS) and seed == 0:
                score(name, dataset, seed, 300)  # compiles whatever this table needs
            figures = score(name, dataset, seed, max_train)
            if keep:
                with options.scores.open("a") as file:
                    print(json.dumps(key | figures), file=file)
        scores.append(figures)
    return {k: float(np.mean([s[k] for s in scores])) for k in scores[0].keys() - key.keys()}
