"""The time to score one row, by the form in which it arrives."""

import json
from functools import partial

import numpy as np
import pandas as pd

import skstump
from benchmarks import report
from benchmarks.harness import OURS, Figures, Options, main, measure, run, scaled


def mixed_table(n_columns: int, n_rows: int = 2000) -> pd.DataFrame:
    """Floats, integers, strings and categoricals in turn, and then a flag and a date."""
    rng = np.random.default_rng(0)
    makers = [
        lambda: rng.random(n_rows),
        lambda: rng.integers(50, size=n_rows),
        lambda: rng.choice(list("abcdef"), n_rows),
        lambda: pd.Categorical(rng.choice(list("uvw"), n_rows)),
    ]
    X = pd.DataFrame({f"x{j}": makers[j % 4]() for j in range(n_columns - 2)})
    return X.assign(flag=rng.random(n_rows) < 0.5, day=pd.date_range("2020", periods=n_rows))


def time_forms(library: str, case: tuple[str, int], options: Options) -> Figures:
    import polars

    family, n_columns = case
    X = mixed_table(n_columns)
    y = X.x0 + X.x1 / 50 + (X.x2 == "a")
    make = partial(getattr(skstump, f"{family}Regressor"), scaled(100, options))
    model = make().fit(X, y)
    numbers = np.ascontiguousarray(model.schema_.read(X))
    (record,) = json.loads(X[:1].to_json(orient="records", date_format="iso"))
    calls = {
        "NumPy": partial(make().fit(numbers, y).predict, numbers[:1]),
        "dict": partial(model.predict, record),
        "list of one dict": partial(model.predict, [record]),
        "pandas": partial(model.predict, X[:1]),
        "Polars": partial(model.predict, polars.from_pandas(X[:1])),
    }
    return {form: measure(call, options) for form, call in calls.items()}


def one_row(options: Options) -> None:
    """One row of 15 or 80 mixed columns, beside a NumPy row; 100 trees or rounds"""
    cases = [(family, n) for family in ("StumpBoost", "BreimanForest") for n in (15, 80)]
    results = run(time_forms, [], cases, options)
    for row in results.values():
        row[OURS]["dict over NumPy"] = report.ratio(row[OURS]["dict"], row[OURS]["NumPy"])
    report.own_figures(results)


if __name__ == "__main__":
    main(__doc__, [one_row])
