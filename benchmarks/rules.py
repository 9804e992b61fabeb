"""Switch each rule of `skstump._rules` off in turn, and see what that costs.

A rule is tried on the first of `--models` that reads it. Those for long tables need more `--rows`.
Each figure is the geometric mean, over the
cases whose predictions changed, of the value with the rule off over that with it on. So a rule
earns its place by a figure that is clearly above 1.
"""

import argparse
import contextlib
import dataclasses
import functools
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import joblib
import numpy as np

import skstump
from benchmarks import gauntlet, report
from benchmarks.datasets import load, real_tasks
from skstump import _rules

FAMILIES = ["core", "forest", "booster", "blend"]
#: Simplest first.
MODELS = {
    "forest": ("BreimanForest", {"n_estimators": 200}),
    "stumps": ("StumpBoost", {}),
    "median": ("StumpBoost", {"loss": "quantile"}),
    "debiased": ("DebiasedForest", {"n_estimators": 100}),
    "pairs": ("StumpBoost", {"interactions": "auto"}),
    "bins": ("StumpBoost", {"max_bins": 6}),
    "blend": ("BlendedForest", {}),
}
FIGURES = ["error", "interval score", "time"]
#: On a table with a known truth, errors below this share of its variance count as equal.
GOOD_ENOUGH = 0.05


class Case(NamedTuple):
    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    X_new: Any
    #: The new rows' targets, or their true means or probabilities if `is_truth`.
    y_new: np.ndarray
    classify: bool
    is_truth: bool


def open_case(name: str | int, options: argparse.Namespace) -> Case:
    if isinstance(name, int):
        case = gauntlet.make_case(name)
        return Case(case.X, case.y, case.weights, case.X_new, case.truth, case.classify, True)
    split = load(name, options.data).split(options.seed, options.rows)
    new = split.X_test[:5000], split.y_test[:5000]
    return Case(split.X_train, split.y_train, None, *new, split.n_classes > 0, is_truth=False)


def judge(kind: str, case: Case) -> dict[str, float]:
    """Return the error (the root of a squared one, or log loss), interval score and CPU time."""
    family, settings = MODELS[kind]
    make = getattr(skstump, family + ("Classifier" if case.classify else "Regressor"), None)
    if make is None or (case.classify and "loss" in settings):
        return {}
    start = time.process_time()
    model = make(n_jobs=1, **settings).fit(case.X, case.y, sample_weight=case.weights)
    figures, y = {"time": time.process_time() - start}, case.y_new
    guess = (model.predict_proba if case.classify else model.predict)(case.X_new)
    if case.is_truth:
        miss = gauntlet.miss(model, case.X_new, y)
        return figures | {"error": np.sqrt(miss + GOOD_ENOUGH)}
    if case.classify:
        own = (guess * (model.classes_ == y[:, None])).sum(axis=1)
        return figures | {"error": -np.log(np.maximum(own, 1e-4)).mean()}
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(case.X_new).T
        figures["interval score"] = np.mean(high - low + 20 * np.abs(y - y.clip(low, high)))
    return figures | {"error": np.sqrt(np.mean((guess - y) ** 2))}


def list_rules() -> Iterator[tuple[str, Any, dataclasses.Field]]:
    for family in FAMILIES:
        record = getattr(_rules, family.upper())
        for field in dataclasses.fields(record):
            yield f"{family}.{field.name}", record, field


def rules_read(call: Any) -> set[str]:
    """Make a call, and return the rules that it looked at."""
    read = set()

    def spy(record: Any, name: str) -> Any:
        read.add(f"{type(record).__name__.removesuffix('Rules').lower()}.{name}")
        return object.__getattribute__(record, name)

    with contextlib.ExitStack() as stack:
        for kind in {type(record) for _, record, _ in list_rules()}:
            stack.enter_context(mock.patch.object(kind, "__getattribute__", spy))
        call()
    return read


def ablate(name: str | int, options: argparse.Namespace) -> dict[str, dict[str, float]]:
    """Return, for each rule that changes this case, the logarithms of its ratios."""
    warnings.simplefilter("ignore")
    case, ratios = open_case(name, options), {}
    waiting = [rule for rule in list_rules() if rule[0].startswith(tuple(options.rules))]
    for kind in options.models:
        read = rules_read(functools.partial(judge, kind, case))  # this also compiles
        own = [rule for rule in waiting if rule[0] in read]
        waiting = [rule for rule in waiting if rule not in own]
        usual = judge(kind, case) if own else {}
        for rule, record, field in own:
            with mock.patch.object(record, field.name, field.metadata["off"]):
                off = judge(kind, case)
            logs = {figure: np.log(off[figure] / usual[figure]) for figure in off}
            if any(abs(logs[figure]) > (0.3 if figure == "time" else 1e-9) for figure in logs):
                ratios[rule] = logs
    return ratios


def summarise(logs: list[float]) -> str:
    if not logs:
        return ""
    return f"{np.exp(np.mean(logs)):.4f} ± {np.std(logs) / len(logs) ** 0.5:.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rules", nargs="*", default=[""], help="the rules whose names start so; all by default")
    add("--data", type=Path, metavar="FOLDER", help="use the real tables in this folder")
    add("--sets", nargs="*", metavar="NAME", help="use these sets instead")
    add("--rows", type=int, default=3000, help="the most training rows of a set")
    add("--seed", type=int, default=0, help="of the split, and of the first case")
    add("--count", type=int, default=30, help="how many cases of the gauntlet")
    add("--models", nargs="+", default=list(MODELS), choices=MODELS)
    options = parser.parse_args()
    names: list = options.sets
    if names is None:
        names = list(real_tasks(options.data)) if options.data else []
    names += range(options.seed, options.seed + options.count)
    results = joblib.Parallel(-1, batch_size=1)(joblib.delayed(ablate)(n, options) for n in names)

    rows = []
    for rule, _, field in list_rules():
        changed = {
            n: result[rule] for n, result in zip(names, results, strict=True) if rule in result
        }
        means = [summarise([c[f] for c in changed.values() if f in c]) for f in FIGURES]
        worst = max(changed, key=lambda name: changed[name]["error"], default=None)
        most = "" if worst is None else f"{np.exp(changed[worst]['error']):.3f} ({worst})"
        if rule.startswith(tuple(options.rules)):
            rows.append([rule, str(field.metadata["off"]), len(changed), *means, most])
    report.table(["rule", "off", "cases", *FIGURES, "worst error"], rows)


if __name__ == "__main__":
    main()
