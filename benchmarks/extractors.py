"""Feature extractors: accuracy on digits, time against the usual route, and a user's own speed.

The digits are mnist5k with --data, and otherwise scikit-learn's 8 x 8 ones.
"""

import time
from dataclasses import replace
from typing import Any, Self

import numba
import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import AdaBoostClassifier

from benchmarks import libraries, report
from benchmarks.datasets import Dataset, Split, load
from benchmarks.harness import (
    OURS,
    Figures,
    Options,
    choose_sets,
    main,
    measure,
    on_one_thread,
    run,
    scaled,
)
from skstump.extractors import HaarFeatures, NumbaFeatureExtractor, PixelDifferences


class OwnPixelDifferences(PixelDifferences):
    """The built-in extractor with the kernel that a user would write."""

    @staticmethod
    @numba.njit
    def extract(data: np.ndarray, rows: np.ndarray, feature: np.ndarray, out: np.ndarray) -> None:
        first, second = data[feature[0]], data[feature[1]]
        for i, row in enumerate(rows):
            out[i] = first[row] - second[row]


class OwnColumns(NumbaFeatureExtractor):
    """Plain columns, which the estimators cannot recognise and rank in advance."""

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.n_features_ = X.shape[1]
        return self

    def sample_features(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.permutation(self.n_features_)[:count, None]

    def prepare(self, X: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(X.T)

    @staticmethod
    @numba.njit
    def extract(data: np.ndarray, rows: np.ndarray, feature: np.ndarray, out: np.ndarray) -> None:
        column = data[feature[0]]
        for i, row in enumerate(rows):
            out[i] = column[row]


def digit_images(options: Options, seed: int = 0) -> tuple[Split, tuple[int, int]]:
    if options.data:
        return load("mnist5k", options.data).as_numbers().split(seed), (28, 28)
    return Dataset(*load_digits(return_X_y=True), n_classes=10, n_test=450).split(seed), (8, 8)


def unevenly_lit(split: Split) -> Split:
    """Add to each image its own brightness, of up to the range of the ink."""
    rng, ink = np.random.default_rng(0), int(split.X_train.max())
    train, test = (X + rng.integers(ink, size=(len(X), 1)) for X in (split.X_train, split.X_test))
    return replace(split, X_train=train, X_test=test)


def digit_error(library: str, case: tuple[str, str, str], options: Options) -> Figures:
    family, features, light = case
    errors = []
    for seed in range(3):
        split, shape = digit_images(options, seed)
        split = unevenly_lit(split) if light == "unevenly lit" else split
        extractors = {"Haar": HaarFeatures(shape), "differences": PixelDifferences(shape)}
        model = libraries.our_estimator(
            family,
            split,
            n_estimators=scaled(100 if family == "BreimanForest" else 300, options),
            feature_extractor=extractors.get(features),
            n_jobs=options.threads,
        ).fit(split.X_train, split.y_train)
        errors.append(libraries.misclassified(split, model.predict_proba(split.X_test)))
    return {"error %": np.mean(errors), "by split": tuple(errors)}


def digits(options: Options) -> None:
    """Ten digits: 100 trees or 300 rounds, on raw pixels and with an extractor"""
    cases = [
        ("BreimanForest", features, light)
        for light in ("as given", "unevenly lit")
        for features in ("pixels", "differences")
    ]
    cases += [("StumpBoost", features, "as given") for features in ("pixels", "Haar")]
    report.own_figures(run(digit_error, [], cases, options))


def usual_haar_route(split: Split, shape: tuple[int, int], options: Options) -> list[tuple]:
    from skimage.feature import haar_like_feature, haar_like_feature_coord
    from skimage.transform import integral_image

    corners, kinds = haar_like_feature_coord(*shape)
    chosen = np.sort(np.random.default_rng(0).permutation(len(kinds))[: scaled(5000, options)])
    subset = {"feature_type": kinds[chosen], "feature_coord": corners[chosen]}

    def features(X: np.ndarray) -> np.ndarray:
        sums = map(integral_image, X.reshape(-1, *shape))
        return np.array([haar_like_feature(image, 0, 0, *shape, **subset) for image in sums])

    start = time.process_time()
    model = AdaBoostClassifier(random_state=0).fit(features(split.X_train), split.y_train)
    seconds = time.process_time() - start
    error = libraries.misclassified(split, model.predict_proba(features(split.X_test)))
    return [(f"50 rounds on {len(chosen)} features", error, seconds)]


def haar_runs(library: str, case: str, options: Options) -> Figures:
    split, shape = digit_images(options)
    split = replace(split, y_train=split.y_train % 2, y_test=split.y_test % 2, n_classes=2)
    if library != OURS:
        return {"runs": usual_haar_route(split, shape, options)}
    runs = []
    for n_rounds in (25, 50, 100, 200, 400):
        model = libraries.our_estimator(
            "StumpBoost", split, n_estimators=n_rounds, feature_extractor=HaarFeatures(shape)
        ).set_params(n_jobs=1, learning_rate=1.0)  # AdaBoostClassifier's rate
        route = libraries.estimator_route(model, split)
        timing = measure(lambda route=route: route.fit(split.X_train, split.y_train), options)
        error = libraries.misclassified(split, model.predict_proba(split.X_test))
        runs.append((f"{n_rounds} rounds", error, timing.seconds))
    return {"runs": runs}


def haar(options: Options) -> None:
    """Odd against even digits: Haar stumps, and scikit-image into AdaBoostClassifier (CPU time)"""
    results = run(haar_runs, ["scikit-image"], ["odd or even"], on_one_thread(options))
    runs = report.pick(results["odd or even"], "runs")
    rows = [[library, *one] for library, several in runs.items() for one in several]
    report.table(["library", "model", "error %", "seconds to fit"], rows)
    for _, their_error, their_seconds in runs.get("scikit-image", []):
        as_good = [seconds for _, error, seconds in runs.get(OURS, []) if error <= their_error]
        verdict = f"**{their_seconds / min(as_good):.0f}** times sooner" if as_good else "never"
        print(f"We reach that accuracy {verdict}.\n")


def time_own_pixels(library: str, family: str, options: Options) -> Figures:
    split, shape = digit_images(options)
    size = scaled(4 if family == "BreimanForest" else 10, options)
    model = libraries.our_estimator(family, split, n_estimators=size, n_jobs=options.threads)
    times = {}
    for name, kind in [("built in", PixelDifferences), ("user's", OwnPixelDifferences)]:
        model.set_params(feature_extractor=kind(shape))
        times[name] = measure(lambda: model.fit(split.X_train, split.y_train), options)
    return times | {"user's over built in": report.ratio(times["user's"], times["built in"])}


def time_own_columns(library: str, name: str, options: Options) -> Figures:
    split = load(name, options.data).as_numbers().split()
    model = libraries.forest_estimator(library, split, scaled(30, options), options.threads)
    if library == OURS:
        model.set_params(feature_extractor=OwnColumns())
    return {"fit": measure(lambda: model.fit(split.X_train, split.y_train), options)}


def own(options: Options) -> None:
    """Fits with a user's own Numba extractor"""
    report.own_figures(run(time_own_pixels, [], ["BreimanForest", "StumpBoost"], options))
    sets = choose_sets(options, ["smooth-10000x20"], ["california", "pol"])
    results = run(time_own_columns, ["scikit-learn"], sets, options)
    report.speeds("Forest with a user's column extractor, fit", results, "fit", options)


if __name__ == "__main__":
    main(__doc__, [digits, haar, own])
