"""Scorecards with six bins a feature, beside the unbinned booster and optbinning's Scorecard.

Every figure is a mean over seeded splits with a quarter of the rows held out, on one thread.
"""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks import report
from benchmarks.datasets import Split, load
from benchmarks.harness import Options, choose_sets, main, scaled
from skstump import StumpBoostClassifier
from skstump.inspection import Scorecard

BINS, NOISE_COLUMNS = 6, 20
TABLES = ["german_credit", "lending_club", "adult", "bank", "telco_churn"]


def list_splits(options: Options) -> dict[str, list[Split]]:
    """A small table gets more splits, since its test AUC is noisier."""
    splits = {}
    for name in choose_sets(options, [] if options.data else ["text-5000x10-2classes"], TABLES):
        dataset = load(name, options.data)
        count = scaled(
            20 if len(dataset.y) <= 1000 else 10 if len(dataset.y) <= 10_000 else 2, options
        )
        splits[name] = [dataset.split(seed) for seed in range(count)]
    return splits


def our_card(split: Split) -> Scorecard:
    model = StumpBoostClassifier(max_bins=BINS, n_jobs=1).fit(split.X_train, split.y_train)
    return Scorecard.from_estimator(model, good_class=1)


def optbinning_card(split: Split) -> Any:
    from optbinning import BinningProcess
    from optbinning import Scorecard as TheirScorecard

    text = list(split.X_train.select_dtypes(exclude="number"))
    binning = BinningProcess(list(split.X_train), max_n_bins=BINS, categorical_variables=text)
    card = TheirScorecard(binning, LogisticRegression(max_iter=1000))
    X = split.X_train.astype(dict.fromkeys(text, object))
    return card.fit(X, split.y_train, metric_missing="empirical")


def auc(options: Options) -> None:
    """Test AUC of whole points, and CPU seconds to fit"""
    models = {
        "card": lambda split: our_card(split).points,
        "unbinned": lambda split: (
            StumpBoostClassifier(n_jobs=1).fit(split.X_train, split.y_train).decision_function
        ),
        "optbinning": lambda split: optbinning_card(split).decision_function,
    }
    rows = []
    for name, splits in list_splits(options).items():
        scores, seconds = np.zeros((2, len(models), len(splits)))
        for i, fit in enumerate(models.values()):
            for k, split in enumerate(splits):
                start = time.process_time()
                predict = fit(split)
                seconds[i, k] = time.process_time() - start
                scores[i, k] = roc_auc_score(split.y_test, predict(split.X_test))
        gaps = [f"{gap.mean():+.4f} ± {_error(gap):.4f}" for gap in scores[0] - scores[1:]]
        means = [f"{mean:.4f}" for mean in scores.mean(axis=1)]
        rows.append([name, len(splits), *means, *gaps, *np.median(seconds, axis=1)])
    gaps, times = ["over unbinned", "over optbinning"], [f"{model} (s)" for model in models]
    report.table(["set", "splits", *models, *gaps, *times], rows)


def _error(values: np.ndarray) -> float:
    return values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 else np.nan


def with_noise(split: Split, seed: int) -> Split:
    """Add normal columns, flags and categories of eight levels, in the ratio 2:1:1."""
    rng, n = np.random.default_rng(seed), len(split.y_train)
    draws = [rng.standard_normal] * 2 + [
        lambda n: rng.integers(2, size=n),
        lambda n: rng.choice(list("abcdefgh"), n),
    ]
    noise = {f"noise {j}": draws[j % 4](n) for j in range(NOISE_COLUMNS)}
    return replace(split, X_train=pd.DataFrame(split.X_train).assign(**noise))


def noise(options: Options) -> None:
    """How many of 20 added noise columns get points"""
    rows = []
    for name, splits in list_splits(options).items():
        counts = []
        for seed, split in enumerate(splits):
            table = our_card(with_noise(split, seed)).to_frame()
            counts.append(
                table.feature[
                    table.feature.str.startswith("noise ") & (table.points != 0)
                ].nunique()
            )
        rows.append([name, len(splits), float(np.mean(counts)), max(counts)])
    report.table(["set", "splits", "mean", "most"], rows)


if __name__ == "__main__":
    main(__doc__, [auc, noise])
