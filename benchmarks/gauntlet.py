"""Count the made-up tables on which a default loses badly to a plain scikit-learn model.

A seed picks one trait of each kind: the table's size, its columns, the true signal, the target, the
weights, and how the rows were stored. A model's miss is its squared distance from the truth on new
rows, over that of the best constant. It loses if that is 0.1 above 1.25 times its rival's.
"""

import argparse
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn import ensemble
from threadpoolctl import threadpool_limits

import skstump
from benchmarks import report

N_NEW = 2000
TRAITS = {
    "size": ["tiny", "small", "small", "medium", "medium", "medium", "medium", "long"],
    "columns": ["plain", "wide", "sparse", "sentinels", "gaps", "identifier", "rounded"],
    "signal": ["lines", "steps", "wave", "levels", "rare flag", "interaction"],
    "target": ["noisy", "quiet", "tails", "amounts", "typo", "yes or no", "rare yes", "12 classes"],
    "weights": ["equal", "equal", "equal", "uneven", "one heavy"],
    "storage": ["shuffled", "shuffled", "sorted", "copied"],
}
ROWS = {"tiny": 60, "small": 400, "medium": 2000, "long": 25_000}


@dataclass(frozen=True)
class Case:
    traits: dict[str, str]
    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    X_new: Any
    #: For the new rows: the true mean, or the true probability of each class.
    truth: np.ndarray

    @property
    def classify(self) -> bool:
        return self.truth.ndim == 2

    def miss(self, model: Any) -> float:
        """Fit a model, and return its miss."""
        return miss(model.fit(self.X, self.y, sample_weight=self.weights), self.X_new, self.truth)

    def as_numbers(self) -> "Case":
        """Return the case as dense numbers, with a column for each level."""
        X, X_new = (
            X.toarray() if sparse.issparse(X) else pd.get_dummies(X).to_numpy(float)
            for X in (self.X, self.X_new)
        )
        return replace(self, X=X, X_new=X_new)


def miss(model: Any, X: Any, truth: np.ndarray) -> float:
    if truth.ndim == 2:  # a class may have had no training row
        guess = np.zeros(truth.shape)
        guess[:, model.classes_] = model.predict_proba(X)
    else:
        guess = model.predict(X)
    return float(np.square(guess - truth).mean() / truth.var(axis=0).mean())


def draw_signal(kind: str, n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Return some columns, and a function of them with a variance of 1."""
    X = pd.DataFrame(rng.normal(size=(n, 5))).add_prefix("x")
    a, b, c = X.x0, X.x1, X.x2
    match kind:
        case "lines":
            signal = a - 0.7 * b + 0.4 * c
        case "steps":
            signal = (a > -0.3) + 1.2 * (b > 0.9)
        case "wave":
            signal = np.sin(2 * a) + 0.5 * np.abs(b)
        case "levels":
            shares = rng.dirichlet(np.ones(30))
            codes = rng.choice(30, n, p=shares)
            X["town"], signal = pd.Categorical(codes, range(30)), rng.normal(size=30)[codes]
        case "rare flag":
            X["flag"] = (rng.random(n) < 0.04).astype(float)
            signal = 4 * X.flag + 0.6 * a
        case "interaction":
            signal = np.sign(a) * b + 0.5 * c
    return X, np.asarray((signal - signal.mean()) / signal.std())


def dress(kind: str, X: pd.DataFrame, rng: np.random.Generator) -> Any:
    """Return the columns as an untidy table would hold them."""
    n = len(X)
    match kind:
        case "wide":
            return X.join(pd.DataFrame(rng.normal(size=(n, 150))).add_prefix("noise"))
        case "sparse":
            counts = rng.poisson(0.02, (n, 100))
            return sparse.csr_array(np.hstack([pd.get_dummies(X).to_numpy(float), counts]))
        case "sentinels":
            return X.assign(x0=X.x0.mask(rng.random(n) < 0.03, -9999), x3=X.x3.mask(X.x4 > 2, 1e9))
        case "gaps":
            return X.mask(rng.random(X.shape) < rng.choice([0.003, 0.05], X.shape[1]))
        case "identifier":
            return X.assign(account=pd.Categorical(rng.integers(150, size=n), range(150)))
        case "rounded":
            return X.round({f"x{j}": 0 for j in range(5)})
    return X


def draw_target(
    kind: str, signal: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the targets and their truth."""
    n = len(signal)
    if kind in ("yes or no", "rare yes", "12 classes"):
        logits = np.column_stack([np.zeros(n), 2 * signal - 4 * (kind == "rare yes")])
        if kind == "12 classes":
            logits = -2 * np.square(signal[:, None] - np.linspace(-2, 2, 12))
        return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), special.softmax(logits, 1)
    if kind == "amounts":
        mean = 100 * np.exp(0.5 * signal.clip(-3, 3))
        return rng.gamma(2, mean / 2), mean
    noise = rng.standard_t(3, n) if kind == "tails" else rng.normal(size=n)
    y = 20 + signal + {"noisy": 1.0, "quiet": 0.03}.get(kind, 0.5) * noise
    y[rng.integers(20)] *= rng.choice([10, 100]) if kind == "typo" else 1
    return y, 20 + signal


def make_case(seed: int, **fixed: str) -> Case:
    """Return the case of a seed. Keywords fix some of its traits."""
    rng = np.random.default_rng(seed)
    traits = {kind: str(rng.choice(choices)) for kind, choices in TRAITS.items()} | fixed
    n = ROWS[traits["size"]]
    X, signal = draw_signal(traits["signal"], n + N_NEW, rng)
    X, (y, truth) = dress(traits["columns"], X, rng), draw_target(traits["target"], signal, rng)
    weights = rng.lognormal(0, 2, n) if traits["weights"] == "uneven" else np.ones(n)
    if traits["weights"] == "one heavy":
        weights[rng.integers(n)] = n / 2
    rows = {
        "sorted": np.argsort(y[:n], kind="stable"),
        "copied": np.arange(n // 2).repeat(rng.integers(2, 7)),
    }.get(traits["storage"], np.arange(n))
    by_row = X if sparse.issparse(X) else X.iloc
    given = None if traits["weights"] == "equal" else weights[rows]
    return Case(traits, by_row[rows], y[rows], given, by_row[n:], truth[n:])


def contest(case: Case) -> dict[str, tuple[float, float]]:
    """Return the miss of each default and of its rival, unless the rival learns nothing."""
    if case.y.min() == case.y.max():
        return {}
    kind, numbers = "Classifier" if case.classify else "Regressor", case.as_numbers()

    def rival(family: str, **settings: Any) -> float:
        with threadpool_limits(1):
            return numbers.miss(getattr(ensemble, family + kind)(random_state=0, **settings))

    # Smaller forests than the defaults, or scikit-learn would take nearly all of the time.
    small = {"n_estimators": 40, "max_samples": 3000 if len(case.y) > 10_000 else None}
    plain = rival("RandomForest", **small)
    like_ours = {"max_features": 1 / 3, "min_samples_leaf": 5}
    alike = plain if case.classify else rival("RandomForest", **small, **like_ours)
    has_one_row = case.classify and np.isin(1, np.bincount(case.y))  # it could not stratify
    best = min(plain, rival("HistGradientBoosting", early_stopping=not has_one_row and "auto"))
    rivals = {"BlendedForest": best, "BreimanForest": alike}
    if case.traits["signal"] != "interaction":
        rivals["StumpBoost"] = best
    results = {}
    for family, theirs in rivals.items():
        size = {"n_estimators": 100} if family == "BreimanForest" else {}
        if theirs < 1:
            results[family] = case.miss(getattr(skstump, family + kind)(n_jobs=1, **size)), theirs
    return results


def loses(ours: float, theirs: float) -> bool:
    return ours > 0.1 + 1.25 * theirs


def run(seed: int) -> tuple[dict[str, str], dict[str, tuple[float, float]]]:
    warnings.simplefilter("ignore")
    case = make_case(seed)
    return case.traits, contest(case)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    parser.add_argument("--count", type=int, default=200, help="how many cases")
    parser.add_argument("--jobs", type=int, default=-1, help="how many processes")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.count)
    outcomes = joblib.Parallel(options.jobs, batch_size=1)(map(joblib.delayed(run), seeds))
    tried, lost, losses = Counter(), Counter(), []
    for seed, (traits, results) in zip(seeds, outcomes, strict=True):
        tried.update(results.keys())
        for family, misses in results.items():
            if loses(*misses):
                lost[family] += 1
                losses.append([seed, family, *misses, tuple(traits.values())])
    report.table(["seed", "model", "miss", "rival's miss", "traits"], losses)
    report.table(["model", "cases", "lost"], [[name, tried[name], lost[name]] for name in tried])


if __name__ == "__main__":
    main()
