"""Real and synthetic tables, and the seeded splits that every library is scored on.

A real table is `<name>.csv.gz` in a folder whose `index.json` lists each name and task; its last
column is `target`. A synthetic one is named `<kind>-<rows>x<columns>`, as in `skewed-20000x20`,
with `-<k>classes` appended for classification.
"""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

MAX_TEST_ROWS = 20_000
SYNTHETIC_NAME = re.compile(r"([a-z_]+)-(\d+)x(\d+)(?:-(\d+)classes)?")


@dataclass(frozen=True)
class Split:
    """Training and test rows. Class labels are the integers below `n_classes`."""

    X_train: pd.DataFrame | np.ndarray
    y_train: np.ndarray
    X_test: pd.DataFrame | np.ndarray
    y_test: np.ndarray
    n_classes: int  # 0 for regression


@dataclass(frozen=True)
class Dataset:
    X: pd.DataFrame | np.ndarray
    y: np.ndarray
    n_classes: int  # 0 for regression
    n_test: int

    def with_categories(self) -> Self:
        """Give text columns the categorical dtype, which most peers ask for."""
        text = self.X.select_dtypes(exclude="number").columns
        return replace(self, X=self.X.astype(dict.fromkeys(text, "category")))

    def with_dates_as_numbers(self) -> Self:
        """Turn ISO dates into seconds, for peers that would take them for levels."""
        X = self.X.copy()
        for name in X.select_dtypes(exclude="number"):
            if X[name].dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
                dates = pd.to_datetime(X[name], utc=True)
                X[name] = (dates - dates.min()).dt.total_seconds()
        return replace(self, X=X)

    def as_numbers(self) -> Self:
        """Make a float64 array that any library takes: codes for text, medians for gaps."""
        X = self.with_categories().X
        X = X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})
        return replace(self, X=np.ascontiguousarray(X.fillna(X.median()), dtype=np.float64))

    def split(self, seed: int = 0, max_train: int | None = None) -> Split:
        order = np.random.default_rng(seed).permutation(len(self.y))
        train, test = order[self.n_test :][:max_train], order[: self.n_test]
        X_train, X_test = self.X.take(train, axis=0), self.X.take(test, axis=0)
        return Split(X_train, self.y[train], X_test, self.y[test], self.n_classes)


def real_tasks(folder: Path | str) -> dict[str, str]:
    """Map each table's name to "regression", "binary" or "multiclass", smallest table first."""
    index = json.loads((Path(folder) / "index.json").read_text())
    index.sort(key=lambda entry: entry["rows"] * entry.get("columns", 1))
    return {entry["name"]: entry["task"] for entry in index}


def load(name: str, folder: Path | str | None = None) -> Dataset:
    """Return a synthetic table, or a real one with the columns that `pd.read_csv` gives."""
    if match := SYNTHETIC_NAME.fullmatch(name):
        kind, *sizes = match.groups("0")
        return synthetic(kind, *map(int, sizes))
    if folder is None:
        raise ValueError(f"{name!r} is not a synthetic set, so it needs --data FOLDER.")
    X = pd.read_csv(Path(folder) / f"{name}.csv.gz")
    target = X.pop("target")
    n_test = min(len(X) // 4, MAX_TEST_ROWS)
    if real_tasks(folder)[name] == "regression":
        return Dataset(X, target.to_numpy(np.float64), 0, n_test)
    classes, y = np.unique(target.to_numpy(), return_inverse=True)
    return Dataset(X, y, len(classes), n_test)


def friedman(U: np.ndarray) -> np.ndarray:
    """Friedman's first function, of five columns that are uniform on (0, 1)."""
    wave = 10 * np.sin(np.pi * U[:, 0] * U[:, 1])
    return wave + 20 * (U[:, 2] - 0.5) ** 2 + 10 * U[:, 3] + 5 * U[:, 4]


def noise_level(X: pd.DataFrame | np.ndarray) -> np.ndarray:
    """The standard deviation of each row's noise in the "uneven_noise" kind."""
    return 0.5 + 5 * np.asarray(X)[:, 5]


def synthetic(kind: str, n_rows: int, n_columns: int, n_classes: int = 0) -> Dataset:
    """Make `n_rows` training rows, and test rows besides, around Friedman's first function."""
    rng = np.random.default_rng(0)
    n_test = min(max(n_rows, 2000), MAX_TEST_ROWS)
    U = rng.random((n_rows + n_test, n_columns))
    noise = rng.standard_normal(len(U))
    X, y = pd.DataFrame(U).add_prefix("x"), friedman(U) + noise
    match kind:
        case "smooth" | "rare":
            pass
        case "skewed":
            X = np.exp(12 * X**2)
        case "few_valued":
            X = np.floor(X * np.resize([12, 5, 30, 3, 2], n_columns))
        case "one_tie":
            X = X.where(X > 0.9, 0.0)
        case "noise":
            y = noise
        case "heavy_tails":
            y = friedman(U) + rng.standard_cauchy(len(U))
        case "uneven_noise":
            y = friedman(U) + noise * noise_level(U)
        case "sorted":
            y = X["x0"].rank().to_numpy()
        case "alternating":
            y = X["x0"].rank().to_numpy() % 2
        case "missing":
            X = X.mask(rng.random(U.shape) < 0.1)
        case "text":
            for name, n_levels in [("x2", 12), ("x3", 40), (X.columns[-1], 5)]:
                levels = rng.permutation([f"level {i}" for i in range(n_levels)])
                X[name] = levels[(X[name] * n_levels).astype(int)]
        case _:
            raise ValueError(f"Unknown kind of synthetic set: {kind!r}.")
    if n_classes:
        shares = np.arange(1, n_classes) / n_classes
        y = np.digitize(y, np.quantile(y, 1 - 0.04 * shares if kind == "rare" else shares))
    return Dataset(X, y, n_classes, n_test)
