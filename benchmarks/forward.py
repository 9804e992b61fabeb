"""Later rows: the coverage of 90% intervals, forward_score_, and what they cost."""

import time
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import report
from benchmarks.harness import Options, main
from skstump import BlendedForestRegressor, BreimanForestRegressor, DebiasedForestRegressor

REGRESSORS = BreimanForestRegressor, DebiasedForestRegressor, BlendedForestRegressor
CUT_OFFS = 0.6, 0.75, 0.9
MAX_ROWS = 5000
#: Each real table's file, and its column of dates or of numbers that tell the time.
ORDERED = {
    "raw/births": "date",
    "raw/ridership": "date",
    "raw/airport_weather": "time_hour",
    "raw/fuel_economy": "release_date",
    "raw/films": "year",
    "hotel_rates": "arrival_date_num",
    "bike": "row",
    "ozone330": "row",
}


def daily(n_rows: int, drift: float, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n_rows) * 2000 // n_rows, "D")
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc")).assign(day=days)
    walk = rng.normal(size=n_rows).cumsum() / n_rows**0.5 + (days.day_of_week > 4) / 8
    return X, (X["a"] + drift * walk + rng.normal(0, 0.5, n_rows)).to_numpy()


def ordered_tables(options: Options) -> Iterator[tuple[str, pd.DataFrame, np.ndarray, str]]:
    yield "random walk", *daily(2000, 8.0), "day"
    for name, column in ORDERED.items() if options.data else ():
        if not options.sets or name in options.sets:
            X = pd.read_csv(options.data / f"{name}.csv.gz")
            X = X.assign(row=range(len(X))) if column == "row" else X
            X = X.sample(min(len(X), MAX_ROWS), random_state=0).sort_values(column, kind="stable")
            yield name, X.drop(columns="target"), X["target"].to_numpy(), column


def judge(model, X: pd.DataFrame, y: np.ndarray) -> tuple[float, float, float]:
    """Return the intervals' coverage in percent, their mean width, and their interval score."""
    with warnings.catch_warnings(action="ignore"):  # of later dates, without a time_feature
        low, high = model.predict_interval(X).T
    missed_by = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return 100 * np.mean(missed_by == 0), np.mean(high - low), np.mean(high - low + 20 * missed_by)


def later(options: Options) -> None:
    """The tenth of the rows that follows each of three cut-offs"""
    for make in REGRESSORS:
        rows, every_coverage = [], []
        for name, X, y, column in ordered_tables(options):
            times, found = X[column].rank(method="min", pct=True).to_numpy(), []
            for cut in CUT_OFFS:
                past = np.sum(times <= cut)
                test = slice(past, past + len(y) // 10)
                model, plain = (
                    make(time_feature=feature, n_jobs=options.threads).fit(X[:past], y[:past])
                    for feature in (column, None)
                )
                now, before = (judge(each, X[test], y[test]) for each in (model, plain))
                scores = np.array([model.oob_score_, model.forward_score_])
                errors = np.abs(scores - model.score(X[test], y[test]))
                found.append([before[0], now[0], now[2] / before[2], *errors])
            every_coverage += [row[1] for row in found]
            means = np.mean(found, axis=0)
            rows.append([name, *means[:2], min(every_coverage[-len(CUT_OFFS) :]), *means[2:]])
        print(f"### {make.__name__}\n")
        header = ["table", "coverage without time", "coverage", "at worst", "interval score"]
        header += ["error of oob_score_", "error of forward_score_"]
        report.table(header, [*rows, ["mean", *np.mean([row[1:] for row in rows], axis=0)]])


def noise(options: Options) -> None:
    """Intervals for later rows where the date says nothing, without and with a time_feature"""
    rows = []
    for make in REGRESSORS:
        for n_rows in (300, 2000):
            found = []
            for seed in range(6):
                (X, y), past = daily(n_rows, 0.0, seed), n_rows * 9 // 10
                models = (make(time_feature=t, n_jobs=options.threads) for t in (None, "auto"))
                found.append([judge(m.fit(X[:past], y[:past]), X[past:], y[past:]) for m in models])
            before, now = np.mean(found, axis=0)
            rows.append([make.__name__, n_rows, before[0], now[0], now[1] / before[1]])
    report.table(["model", "rows", "coverage without", "coverage", "width over without"], rows)


def cost(options: Options) -> None:
    """CPU time to fit with a date, over that with its calendar as plain numbers"""

    def seconds(make: type, X: pd.DataFrame, y: np.ndarray) -> float:
        start = time.process_time()
        make(n_jobs=options.threads).fit(X, y)
        return time.process_time() - start

    rows, sizes = [], (200, 2000, 10_000)
    for make in REGRESSORS:
        rows.append([make.__name__])
        for X, y in (daily(n_rows, 8.0) for n_rows in sizes):
            day = X["day"].dt
            parts = {"weekday": day.day_of_week, "of_year": day.day_of_year, "of_month": day.day}
            by_hand = X.assign(day=X["day"].astype("int64"), **parts)
            turns = range(1 if len(y) == sizes[-1] else 3)
            times = np.min([[seconds(make, Z, y) for Z in (X, by_hand)] for _ in turns], axis=0)
            rows[-1].append(times[0] / times[1])
    report.table(["model", *(f"{size:,} rows" for size in sizes)], rows)


if __name__ == "__main__":
    main(__doc__, [later, noise, cost])
