"""Fit times on awkward inputs, on more rows, on more threads and on an older CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import libraries, report, speed
from benchmarks.datasets import Split, load
from benchmarks.harness import (
    OURS,
    Figures,
    Options,
    Timing,
    choose_sets,
    main,
    measure,
    run,
    scaled,
)

#: How to make each family's estimator, and with how many trees or rounds.
FAMILIES: dict[str, tuple[Callable, int]] = {
    "forest": (libraries.forest_estimator, 20),
    "stumps": (libraries.stump_estimator, 200),
}
HASWELL = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}


def prepare(library: str, case: tuple[str, str], options: Options) -> tuple[Any, Split]:
    make, size = FAMILIES[case[0]]
    split = load(case[1], options.data).as_numbers().split()
    return make(library, split, scaled(size, options), options.threads), split


def time_fit(model: Any, split: Split, options: Options, **settings: Any) -> Timing:
    model.set_params(**settings)
    return measure(lambda: model.fit(split.X_train, split.y_train), options)


def cases_for(sets: list[str], options: Options) -> list[tuple[str, str]]:
    return [(family, name) for family in FAMILIES for name in choose_sets(options, sets, [])]


def plain_fit(library: str, case: tuple[str, str], options: Options) -> Figures:
    return {"fit": time_fit(*prepare(library, case, options), options)}


def awkward(options: Options) -> None:
    """Inputs on which bounds rule out few cuts"""
    kinds = ["noise", "sorted", "alternating", "heavy_tails", "one_tie"]
    cases = cases_for([f"{kind}-10000x10" for kind in kinds], options)
    report.speeds(
        "Awkward inputs, fit", run(plain_fit, ["scikit-learn"], cases, options), "fit", options
    )


def tenfold(library: str, case: tuple[str, str], options: Options) -> Figures:
    model, split = prepare(library, case, options)
    rows = slice(len(split.y_train) // 10)
    tenth = Split(split.X_train[rows], split.y_train[rows], None, None, split.n_classes)
    few, many = time_fit(model, tenth, options), time_fit(model, split, options)
    return {"a tenth of the rows": few, "all rows": many, "ratio": report.ratio(many, few)}


def growth(options: Options) -> None:
    """Ten times the rows"""
    cases = cases_for(["smooth-100000x20", "smooth-1000000x10"], options)
    report.own_figures(run(tenfold, [], cases, options))


def by_threads(library: str, case: tuple[str, str], options: Options) -> Figures:
    model, split = prepare(library, case, options)
    one, several = (time_fit(model, split, options, n_jobs=n) for n in (1, options.threads))
    return {
        "one thread": one,
        f"{options.threads} threads": several,
        "gain": report.ratio(one, several),
    }


def threads(options: Options) -> None:
    """One thread against several"""
    cases = cases_for(["smooth-100000x30", "smooth-100000x30-2classes"], options)
    report.own_figures(run(by_threads, [], cases, options))


def by_scoring(library: str, name: str, options: Options) -> Figures:
    model, split = prepare(library, ("forest", name), options)
    model.set_params(n_estimators=scaled(100, options))
    off, on = (time_fit(model, split, options, oob_score=flag) for flag in (False, True))
    return {"without": off, "with": on, "ratio": report.ratio(on, off)}


def out_of_bag(options: Options) -> None:
    """What out-of-bag scoring adds to a fit of 100 trees"""
    sets = choose_sets(options, ["smooth-1000x10", "skewed-20000x20"], ["california", "letter"])
    report.own_figures(run(by_scoring, [], sets, options))


def predictions(library: str, case: tuple[str, str], options: Options) -> Figures:
    model, split = prepare(library, case, options)
    predict = libraries.estimator_route(model, split).predictor(model)
    model.fit(split.X_train, split.y_train)
    return {"predicted": predict(split.X_test)}


def haswell(options: Options) -> None:
    """Our kernels compiled without AVX-512, which the peers remain free to use"""
    forest, stumps = ("forest", "skewed-20000x20"), ("stumps", "skewed-20000x20-2classes")
    native, older = (run(predictions, [], [forest, stumps], options, env) for env in ({}, HASWELL))
    gaps = [
        [case, float(np.abs(row[OURS]["predicted"] - older[case][OURS]["predicted"]).max())]
        for case, row in native.items()
        if row and older[case]
    ]
    report.table(["case", "largest change in a prediction"], gaps)
    results = run(speed.time_library, ["intelex"], [forest], options, HASWELL)
    results |= run(speed.time_library, ["hessboost"], [stumps], options, HASWELL)
    for figure in ("fit", "predict"):
        report.speeds(f"Without AVX-512, {figure}", results, figure, options)


if __name__ == "__main__":
    main(__doc__, [awkward, growth, threads, out_of_bag, haswell])
