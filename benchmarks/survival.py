"""Survival beside scikit-survival's forest and comprisk's, which need their own environment.

There, `peers` adds their scores to `survival_peers.jsonl`. The other parts need neither.
"""

import json
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import fields
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

import skstump
from benchmarks import report
from benchmarks.harness import Options, main, measure, on_one_thread, scaled
from skstump._rules import SURVIVAL

PEERS = ["scikit-survival", "comprisk"]
SCORES = Path(__file__).with_name("survival_peers.jsonl")
N_TREES, MOST_TRAIN, MOST_TEST = 100, 4000, 2000


def as_outcome(event: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.rec.fromarrays(
        [np.asarray(event, bool), np.asarray(times, float)], names="event,time"
    )


def make_table(n_rows: int, crossing: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return Weibull times, all distinct. With `crossing`, the first column sets their shape."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 10))
    shape = np.where(crossing & (X[:, 0] > 0), 4.0, 0.8)
    times = (rng.exponential(size=n_rows) * np.exp(-X[:, 1] / 2 - X[:, 2] / 4)) ** (1 / shape)
    censored = rng.exponential(3, n_rows)
    return X, as_outcome(times <= censored, np.minimum(times, censored))


def list_tables(options: Options) -> list[str]:
    index = json.loads((options.data / "index.json").read_text()) if options.data else []
    return options.sets or [*(entry["name"] for entry in index), "crossing"]


def split_table(name: str, options: Options) -> Iterator[tuple]:
    """Yield the training X and y, and the test X and y, of each split."""
    if name == "crossing":
        X, y = make_table(3000, crossing=True)
        X = pd.DataFrame(X)
    else:
        X = pd.read_csv(options.data / f"{name}.csv.gz")
        y = as_outcome(X.pop("event"), X.pop("time"))
    for seed in range(5 if len(y) < 2000 else 2):
        order, n_test = np.random.default_rng(seed).permutation(len(y)), min(len(y) // 3, MOST_TEST)
        train, test = order[n_test:][:MOST_TRAIN], order[:n_test]
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def as_numbers(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Give peers a dummy for each level, and medians for gaps."""
    X = pd.get_dummies(pd.concat([train, test]))
    X = X.astype(float).fillna(X[: len(train)].median()).to_numpy(float)
    return X[: len(train)], X[len(train) :]


def choose_times(y: np.ndarray) -> np.ndarray:
    return np.linspace(*np.quantile(y["time"][y["event"]], [0.05, 0.9]), 50)


def judge(risk: np.ndarray, curves: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Return Harrell's concordance, and Graf's integrated Brier score at `choose_times`."""
    event, last, times = y["event"][:, None], y["time"][:, None], choose_times(y)
    followed = stats.ecdf(stats.CensoredData.right_censored(y["time"], y["event"])).sf.evaluate
    died = (event & (last <= times)) / followed(np.minimum(last, times[-1]))
    errors = curves**2 * died + (1 - curves) ** 2 * (last > times) / followed(times)
    pairs = (event & ((last < last.T) | ((last == last.T) & ~event.T))).nonzero()
    return {
        "concordance": float(np.mean(np.sign(risk[pairs[0]] - risk[pairs[1]])) / 2 + 0.5),
        "brier": float(np.trapezoid(errors.mean(axis=0), times) / np.ptp(times)),
    }


def timed_fit(model, *data) -> float:
    start = time.process_time()
    model.fit(*data)
    return time.process_time() - start


def score_peer(peer: str, X, y, X_test, y_test) -> dict[str, float]:
    (X, X_test), times = as_numbers(X, X_test), choose_times(y_test)
    if peer == "comprisk":
        make = partial(import_module("comprisk").CompetingRiskForest, n_jobs=1, random_state=0)
        data = X, y["time"], y["event"].astype(int)
        make(2).fit(*data)  # compiles
        seconds = timed_fit(model := make(N_TREES), *data)
        curves = 1 - model.predict_cif(X_test, times)[:, 0]
    else:
        if peer == "cox":
            model = import_module("sksurv.linear_model").CoxPHSurvivalAnalysis(1e-3)
        else:
            model = import_module("sksurv.ensemble").RandomSurvivalForest(N_TREES, random_state=0)
        seconds = timed_fit(model, X, y)
        curves = model.predict_survival_function(X_test, return_array=True)
        curves = np.pad(curves, [(0, 0), (1, 0)], constant_values=1)
        curves = curves[:, model.unique_times_.searchsorted(times, "right")]
    return judge(model.predict(X_test), curves, y_test) | {"seconds": seconds}


def score_ours(model, X, y, X_test, y_test) -> dict[str, float]:
    clone(model).set_params(n_estimators=2).fit(X, y)  # compiles
    seconds = timed_fit(model, X, y)
    curves = model.predict_survival(X_test, choose_times(y_test))
    return judge(model.predict(X_test), curves, y_test) | {"seconds": seconds}


def read_scores(options: Options) -> dict[tuple[str, str], dict]:
    file = options.scores or SCORES
    lines = file.read_text().splitlines() if file.exists() else []
    return {(score["model"], score["set"]): score for score in map(json.loads, lines)}


def average(score, name: str, options: Options) -> dict[str, float]:
    return pd.DataFrame([score(*split) for split in split_table(name, options)]).mean().to_dict()


def peers(options: Options) -> None:
    """The peers' scores that the file lacks"""
    for name in list_tables(options):
        for peer in [*(options.peers or PEERS), *["cox"] * (name == "crossing")]:
            if (peer, name) not in read_scores(options):
                figures = average(partial(score_peer, peer), name, options)
                figures = {key: round(value, 5) for key, value in figures.items()}
                with (options.scores or SCORES).open("a") as file:
                    print(json.dumps({"model": peer, "set": name} | figures), file=file)


def accuracy(options: Options) -> None:
    """Concordance less scikit-survival's, Brier score over its, and times faster to fit"""
    kept, names = read_scores(options), list_tables(options)
    models = {
        "forest": skstump.BreimanForestSurvival(N_TREES, n_jobs=1),
        "default forest": skstump.BreimanForestSurvival(n_jobs=1),
        "booster": skstump.StumpBoostSurvival(n_jobs=1),
    }
    for label, model in models.items():
        rows = {}
        for name in names:
            ours = average(partial(score_ours, model), name, options)
            theirs = kept[PEERS[0], name]
            rows[name] = [
                ours["concordance"] - theirs["concordance"],
                ours["brier"] / theirs["brier"],
            ]
            rows[name] += [kept[peer, name]["seconds"] / ours["seconds"] for peer in PEERS]
            if name == "crossing":
                over_cox = ours["brier"] / kept["cox", name]["brier"]
                print(
                    f"Where hazards cross, the {label} has {over_cox:.3f} of Cox's Brier score.\n"
                )
        if real := [row for name, row in rows.items() if name != "crossing"]:
            gains, *ratios = zip(*real, strict=True)
            rows["mean of the real tables"] = [np.mean(gains), *map(geometric_mean, ratios)]
        header = [label, "concordance", "Brier score", *(f"faster than {peer}" for peer in PEERS)]
        report.table(header, [[name, *row] for name, row in rows.items()])


def rules(options: Options) -> None:
    """Concordance with each rule off less that with it on, and the Brier score and time over it"""
    forest = skstump.BreimanForestSurvival(N_TREES, n_jobs=1)
    booster, rows = skstump.StumpBoostSurvival(n_jobs=1), []

    @cache
    def scores(model, **changed) -> pd.DataFrame:
        with mock.patch.dict(vars(SURVIVAL), changed):
            score = partial(score_ours, model)
            return pd.DataFrame([average(score, name, options) for name in list_tables(options)])

    for rule in fields(SURVIVAL):
        model = forest if rule.name in ("n_bands", "prior_events", "most_jumps") else booster
        on, off = scores(model), scores(model, **{rule.name: rule.metadata["off"]})
        ratios = map(geometric_mean, (off.brier / on.brier, off.seconds / on.seconds))
        rows.append([rule.name, (off.concordance - on.concordance).mean(), *ratios])
    report.table(["rule", "concordance", "Brier score", "time"], rows)


def scale(options: Options) -> None:
    """A million rows with distinct times, beside the regression forest on the log of the time"""
    (X, y), options = make_table(1_000_000), on_one_thread(options)
    n_trees, new, rows = scaled(20, options), X[:20_000], []
    forests = skstump.BreimanForestSurvival, skstump.BreimanForestRegressor
    for make, target in zip(forests, (y, np.log(y["time"])), strict=True):
        model = make(n_trees, n_jobs=1).fit(new, target[: len(new)])  # compiles
        tracemalloc.start()
        seconds, peak = timed_fit(model, X, target), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        predict = partial(model.predict, new)
        if target is y:
            predict = partial(model.predict_survival, new, choose_times(y))
        rows.append([make.__name__, seconds, peak / 1e6, 1e3 * measure(predict, options).seconds])
    rows.append(["ratio", *np.divide(rows[0][1:], rows[1][1:])])
    report.table([f"{n_trees} trees", "fit, s", "peak, MB", "20,000 rows, ms"], rows)


if __name__ == "__main__":
    main(__doc__, [peers, accuracy, rules, scale])
