"""What dates and free text gain, and what they cost."""

import functools
import tracemalloc
from statistics import geometric_mean

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

import skstump
from benchmarks import report
from benchmarks.blend import floored_mean, ratios_of, score_tables
from benchmarks.datasets import real_tasks, synthetic
from benchmarks.harness import OURS, Options, main, measure

PEERS = ["catboost", "skrub"]
FAMILIES = ["BreimanForest", "StumpBoost", "BlendedForest"]


def make(family: str, options: Options, **settings: object):
    return getattr(skstump, family + "Regressor")(n_jobs=options.threads, **settings)


def draw_dates(n: int, rng: np.random.Generator) -> pd.DatetimeIndex:
    return pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(10**8, size=n), "s")


def draw_texts(n: int, length: int, rng: np.random.Generator) -> tuple[list[str], np.ndarray]:
    """Return texts whose words follow Zipf's law, and the sum of each one's words' effects."""
    words = np.array(["".join(word) for word in rng.choice(list("abcdefghijklmnop"), (30_000, 6))])
    shares = 1 / np.arange(1, len(words) + 1)
    chosen = rng.choice(len(words), (n, length), p=shares / shares.sum())
    effects = rng.normal(size=len(words))
    return [" ".join(row) for row in words[chosen].tolist()], effects[chosen].sum(axis=1)


def accuracy(options: Options) -> None:
    """The blend's test error on tables as `read_csv` gives them, from up to 6,000 training rows"""
    names = options.sets or list(real_tasks(options.data) if options.data else ["text-2000x10"])
    results = score_tables(PEERS, names, options)
    over = {peer: ratios_of(results, "error", OURS, peer) for peer in PEERS}
    rows = [[name, *(each.get(name) for each in over.values())] for name in names]
    rows.append(["geometric mean", *(floored_mean(e.values()) for e in over.values() if e)])
    report.table(["table", *(f"over {peer}" for peer in PEERS)], rows)


def noise(options: Options) -> None:
    """Test error with a column of pure noise, over that without the column, on ten draws"""
    split, rows = synthetic("smooth", 2000, 10).split(), []
    n = len(split.y_train) + len(split.y_test)
    columns = {
        "date": draw_dates,
        "text": lambda n, rng: draw_texts(n, 12, rng)[0],
        "identifier": lambda n, rng: [f"id{i}" for i in rng.permutation(n)],
    }
    for family in FAMILIES:

        def error(seed: int, draw=None, family: str = family) -> tuple[float, bool]:
            X = pd.concat([split.X_train, split.X_test], ignore_index=True)
            X = X if draw is None else X.assign(noise=draw(n, np.random.default_rng(seed)))
            model = make(family, options, random_state=seed)
            model.fit(X[: len(split.y_train)], split.y_train)
            errors = model.predict(X[len(split.y_train) :]) - split.y_test
            return np.sqrt(np.mean(errors**2)), bool(model.schema_.derived)

        without = [error(seed)[0] for seed in range(10)]
        for kind, draw in columns.items():
            errors, derives = zip(*(error(seed, draw) for seed in range(10)), strict=True)
            rows.append([family, kind, geometric_mean(np.divide(errors, without)), sum(derives)])
    report.table(["model", "noise", "error", "draws that derive a feature"], rows)


def cost(options: Options) -> None:
    """Time to fit with a date or a text, and to score one dict with both"""
    rng, rows = np.random.default_rng(0), []
    for n in (2000, 50_000):
        X, when = pd.DataFrame(rng.normal(size=(n, 5))).add_prefix("x"), draw_dates(n, rng)
        y = X.x0 + (when.day_of_week > 4) + (when.hour > 17) + rng.normal(size=n)
        dated, clock = X.assign(when=when), (when - when.normalize()).total_seconds()
        by_hand = X.assign(t=when.astype("int64"), w=when.day_of_week, d=when.day, c=clock)
        by_hand["year_day"] = 32 * when.month + when.day
        for family in FAMILIES:
            fit = make(family, options).fit
            times = [measure(functools.partial(fit, each, y), options) for each in (dated, by_hand)]
            rows.append([family, n, times[0], report.ratio(*times)])
    report.table(["model", "rows", "fit with a date", "over columns made by hand"], rows)

    X = pd.DataFrame(rng.normal(size=(100_000, 5))).add_prefix("x")
    texts, effects = draw_texts(len(X), 30, rng)
    y, fit = X.x0 + effects / 5, make("StumpBoost", options, n_estimators=50).fit
    worded = functools.partial(fit, X.assign(remark=texts), y)
    calls = worded, lambda: fit(X, y), lambda: TfidfVectorizer().fit_transform(texts)
    with_text, without, vectoriser = (measure(call, options).seconds for call in calls)
    tracemalloc.start()
    worded()
    peak = tracemalloc.get_traced_memory()[1] / (30 * len(X))
    tracemalloc.stop()
    added = (with_text - without) / vectoriser
    print(f"100,000 texts of 30 words add {added:.2f} times the vectoriser's time, ", end="")
    print(f"and need {peak:.0f} bytes a word.\n")

    X, when, (texts, effects) = X[:3000], draw_dates(3000, rng), draw_texts(3000, 10, rng)
    y, rows = X.x0 + effects + 3 * (when.day_of_week > 4), []
    for family in FAMILIES:
        times = []
        for table in (X.assign(when=when.strftime("%Y-%m-%dT%H:%M:%S"), remark=texts), X):
            model, row = make(family, options).fit(table, y), table.iloc[0].to_dict()
            times.append(measure(functools.partial(model.predict, row), options))
        rows.append([family, times[0], report.ratio(*times)])
    report.table(["model", "one dict with a date and ten words", "over one without"], rows)


if __name__ == "__main__":
    main(__doc__, [accuracy, noise, cost])
