"""The size of a saved forest, the time to save and load it, and the time to export a model."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import joblib

from benchmarks import libraries, report
from benchmarks.datasets import load
from benchmarks.harness import OURS, Figures, Options, choose_sets, main, measure, run, scaled


def save_and_load(library: str, name: str, options: Options) -> Figures:
    split = load(name, options.data).as_numbers().split()
    model = libraries.forest_estimator(library, split, scaled(100, options), options.threads)
    if library == OURS:
        from skstump import load as read
        from skstump import save as write

        model.set_params(oob_score=True)  # our default, with what intervals need
    else:
        write, read = joblib.dump, joblib.load
    model.fit(split.X_train, split.y_train)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "forest"
        return {
            "pickle": len(pickle.dumps(model)) / 1e6,
            "save": measure(lambda: write(model, path), options),
            "load": measure(lambda: read(path), options),
            "file": path.stat().st_size / 1e6,
        }


def files(options: Options) -> None:
    """Forests of 100 trees: skstump.save and load, beside joblib on scikit-learn's"""
    sets = choose_sets(options, ["smooth-1000x10", "smooth-10000x10"], ["california", "letter"])
    results = run(save_and_load, ["scikit-learn"], sets, options)
    report.costs("Pickled size, MB", results, "pickle", "scikit-learn")
    report.costs("File size, MB", results, "file", "scikit-learn")
    report.speeds("Save a forest", results, "save", options)
    report.speeds("Load a forest", results, "load", options)


def time_exports(library: str, name: str, options: Options) -> Figures:
    from skstump import StumpBoostClassifier, export, inspection

    split = load(name, options.data).as_numbers().split()
    X, y = split.X_train, split.y_train
    forest = libraries.our_estimator("BreimanForest", split, n_estimators=scaled(100, options))
    forest.set_params(n_jobs=options.threads).fit(X, y)
    stumps = StumpBoostClassifier(n_jobs=options.threads).fit(X, y > y.mean())
    card = inspection.Scorecard.from_estimator(stumps, good_class=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "forest.dat"
        calls = {
            "to_onnx(forest)": partial(export.to_onnx, forest),
            "to_shap(forest)": partial(export.to_shap, forest),
            "to_dlib": partial(export.to_dlib, forest, path),
            "from_dlib": partial(export.from_dlib, path),
            "oob_curve": partial(inspection.oob_curve, forest, X, y),
            "to_onnx(stumps)": partial(export.to_onnx, stumps),
            "to_sql": partial(export.to_sql, stumps),
            "Scorecard.points": partial(card.points, X),
            "Scorecard.reasons": partial(card.reasons, X),
        }
        return {name: measure(call, options) for name, call in calls.items()}


def exports(options: Options) -> None:
    """Functions that have no peer here, on 100 trees or default stumps"""
    report.own_figures(run(time_exports, [], options.sets or ["smooth-5000x10"], options))


if __name__ == "__main__":
    main(__doc__, [files, exports])
