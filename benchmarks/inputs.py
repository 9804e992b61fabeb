"""What missing values, categories and weights cost a fit, beside the peers that take them."""

import numpy as np

from benchmarks import report
from benchmarks.datasets import load
from benchmarks.harness import OURS, Figures, Options, choose_sets, main, measure, run
from benchmarks.libraries import FOREST_PEERS, STUMP_PEERS
from benchmarks.speed import ROUTES

#: intelex accepts missing values and weights, but only by handing the fit to scikit-learn.
CANNOT_TAKE = {
    ("forest", "missing"): {"intelex", "snapml"},
    ("forest", "categories"): {"intelex", "snapml"},
    ("forest", "weights"): {"intelex"},
    ("stumps", "categories"): {"bonsai"},
}


def time_fit(library: str, case: tuple[str, str, str], options: Options) -> Figures | None:
    family, name, extra = case
    if library in CANNOT_TAKE.get((family, extra), ()):
        return None
    dataset = load(name, options.data)
    plain = split = dataset.as_numbers().split()
    rng, weights = np.random.default_rng(0), None
    if extra == "weights":
        weights = rng.lognormal(size=len(split.y_train))
    elif extra == "missing":
        split = dataset.as_numbers().split()
        for X in (split.X_train, split.X_test):
            X[rng.random(X.shape) < 0.1] = np.nan
    elif len(dataset.X.select_dtypes(exclude="number").columns):
        split = dataset.with_categories().split()
    else:
        return None
    route = ROUTES[family](library, split, options)
    fit = measure(lambda: route.fit(split.X_train, split.y_train, weights), options)
    figures = {"fit": fit, "error": route.error(split)}
    if library == OURS:
        figures["plain"] = measure(lambda: route.fit(plain.X_train, plain.y_train), options)
    return figures


def compare(title: str, family: str, peers: list[str], sets: list[str], options: Options) -> None:
    cases = [(family, name, x) for x in ("missing", "categories", "weights") for name in sets]
    results = {case[1:]: row for case, row in run(time_fit, peers, cases, options).items() if row}
    report.speeds(f"{title}, fit on untidy tables", results, "fit", options)
    report.costs(f"{title}, test error", results, "error", "scikit-learn")
    ours = {case: row[OURS] for case, row in results.items() if OURS in row}
    report.table(
        ["case", "our fit over our fit on plain numbers"],
        [[case, report.ratio(row["fit"], row["plain"])] for case, row in ours.items()],
    )


def forest(options: Options) -> None:
    """Regression forests with a tenth of the cells missing, with categories, and with weights"""
    sets = choose_sets(options, ["text-10000x12"], ["california"])
    compare("Regression forest", "forest", FOREST_PEERS, sets, options)


def stumps(options: Options) -> None:
    """Boosted stumps with a tenth of the cells missing, with categories, and with weights"""
    sets = choose_sets(options, ["text-20000x12-2classes"], ["adult"])
    compare("Boosted stumps", "stumps", STUMP_PEERS, sets, options)


if __name__ == "__main__":
    main(__doc__, [forest, stumps])
