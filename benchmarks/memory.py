"""The memory that a fit needs and keeps. Needs no quiet machine.

tracemalloc counts it. That sees every NumPy array, and our kernels allocate nothing themselves.
"""

import gc
import tracemalloc
from typing import Any

import numpy as np
from scipy import sparse

import skstump
from benchmarks import libraries, report
from benchmarks.datasets import load
from benchmarks.harness import Figures, Options, choose_sets, main, run, scaled
from skstump.extractors import HaarFeatures, PixelDifferences

FAMILIES = ["BreimanForest", "StumpBoost"]
MEGABYTE = 1e6


def footprint(model: Any, X: Any, y: np.ndarray) -> tuple[int, int]:
    """Return the bytes that a fit keeps, and the most that it needs besides."""
    model.fit(X, y)  # so that the compiler's memory is not counted
    tracemalloc.start()
    model.fit(X, y)
    gc.collect()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return kept, peak - kept


def on_table(library: str, case: tuple[str, str], options: Options) -> Figures:
    family, name = case
    split = load(name, options.data).as_numbers().split()
    model = libraries.our_estimator(family, split, n_estimators=scaled(50, options))
    kept, working = footprint(
        model.set_params(n_jobs=options.threads), split.X_train, split.y_train
    )
    figures = {
        "X, MB": split.X_train.nbytes / MEGABYTE,
        "model, MB": kept / MEGABYTE,
        "working memory over X": working / split.X_train.nbytes,
    }
    if family == "BreimanForest":
        trees, _ = footprint(model.set_params(oob_score=False), split.X_train, split.y_train)
        n_nodes = sum(2 * len(tree.left) + 1 for tree in model.forest_.trees)
        figures["bytes a node"] = trees / n_nodes
    return figures


def tables(options: Options) -> None:
    """50 trees or rounds on float64 tables; bytes a node leave out the out-of-bag results"""
    synthetic = [
        "smooth-20000x20",
        "smooth-200000x20",
        "smooth-2000x1000",
        "smooth-20000x20-2classes",
    ]
    sets = choose_sets(options, synthetic, ["pol", "letter"])
    report.own_figures(run(on_table, [], [(f, name) for f in FAMILIES for name in sets], options))


def on_float32(library: str, case: tuple[str, str], options: Options) -> Figures:
    family, name = case
    split = load(name, options.data).as_numbers().split()
    model = libraries.our_estimator(family, split, n_estimators=scaled(10, options))
    X = split.X_train.astype(np.float32)
    working = footprint(model.set_params(n_jobs=options.threads), X, split.y_train)[1]
    return {"X, MB": X.nbytes / MEGABYTE, "working memory over X": working / X.nbytes}


def float32(options: Options) -> None:
    """10 trees or rounds on float32 tables"""
    sets = options.sets or ["smooth-200000x20", "smooth-100000x100", "smooth-4000x1000"]
    report.own_figures(run(on_float32, [], [(f, name) for f in FAMILIES for name in sets], options))


def on_sparse(library: str, case: tuple[str, int], options: Options) -> Figures:
    family, n_rows = case
    rng = np.random.default_rng(0)
    X = sparse.random_array((scaled(n_rows, options), 50_000), density=0.001, format="csr", rng=rng)
    y = X[:, :500].sum(axis=1) + 0.1 * rng.standard_normal(X.shape[0])
    settings = {"max_features": "sqrt", "max_depth": 50} if family == "BreimanForest" else {}
    model = getattr(skstump, f"{family}Regressor")(2, n_jobs=options.threads, **settings)
    stored, needed = X.data.nbytes + X.indices.nbytes, sum(footprint(model, X, y))
    return {
        "stored, MB": stored / MEGABYTE,
        "if dense, MB": X.shape[0] * X.shape[1] * 8 / MEGABYTE,
        "needed, MB": needed / MEGABYTE,
        "needed over stored": needed / stored,
    }


def sparse_matrices(options: Options) -> None:
    """25,000 and 100,000 rows of 50,000 columns, 0.1% filled: 2 rounds, or 2 trees of depth 50"""
    cases = [(family, n_rows) for family in FAMILIES for n_rows in (25_000, 100_000)]
    report.own_figures(run(on_sparse, [], cases, options))


def on_images(library: str, case: tuple[str, int], options: Options) -> Figures:
    family, side = case
    rng = np.random.default_rng(0)
    X, y = rng.random((1000, side, side)), rng.integers(2, size=1000)
    extractor = (PixelDifferences if family == "BreimanForest" else HaarFeatures)((side, side))
    model = getattr(skstump, f"{family}Classifier")(
        scaled(10, options), feature_extractor=extractor, n_jobs=options.threads
    )
    needed = sum(footprint(model, X, y))
    return {
        "features": model.feature_extractor_.n_features_,
        "images, MB": X.nbytes / MEGABYTE,
        "needed, MB": needed / MEGABYTE,
        "needed over images": needed / X.nbytes,
    }


def images(options: Options) -> None:
    """A pixel-difference forest and Haar stumps on 1000 square images, by their side"""
    cases = [(family, side) for family in FAMILIES for side in (28, 56, 112)]
    report.own_figures(run(on_images, [], cases, options))


if __name__ == "__main__":
    main(__doc__, [tables, float32, sparse_matrices, images])
