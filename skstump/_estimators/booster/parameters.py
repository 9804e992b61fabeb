"""Check a booster's parameters, and hand them on as settings."""

import math
from typing import Any

import numpy as np

from skstump._core.holdout import check_cv
from skstump._input import TrainingSet
from skstump._input.parameters import (
    check_choice,
    check_integer,
    check_real,
    check_verbose,
    count_features,
)
from skstump._learners.bins import read_bins
from skstump._learners.booster import BoosterSettings
from skstump._learners.pairs import read_interactions
from skstump._learners.stumps import StumpSettings
from skstump._parallel import count_threads
from skstump._rules import BOOSTER

_PLAIN_LEAF_ROWS = 5
_LARGEST_L2 = 1e50  # its square is finite


def read_settings(booster: Any, training: TrainingSet) -> BoosterSettings:
    def unless_auto(name: str, check: Any, *limits: Any, **options: Any) -> Any:
        value = check(name, getattr(booster, name), *limits, also=["auto"], **options)
        return None if value == "auto" else value

    check_cv(booster.cv)
    count_threads(booster.n_jobs)
    l2, drawn = unless_auto("l2_regularization", check_real, 0), booster.max_features
    is_auto = isinstance(drawn, str) and drawn == "auto"
    n_rounds = unless_auto("n_estimators", check_integer, 1)
    bins = read_bins(booster.max_bins, booster.cuts, booster.special_values, training.schema)
    leaf = booster.min_samples_leaf
    if isinstance(leaf, str) and leaf == "auto":
        leaf = _PLAIN_LEAF_ROWS if n_rounds or bins.max_bins else BOOSTER.judged_leaf_rows
    stumps = StumpSettings(
        n_rounds=n_rounds,
        learning_rate=unless_auto("learning_rate", check_real, 0, closed="neither"),
        l2=l2 and min(l2, _LARGEST_L2),
        subsample=unless_auto("subsample", check_real, 0, 1, closed="right"),
        n_drawn=None if is_auto else count_features(drawn, int(training.extractor.n_features_)),
        is_discrete=check_choice("algorithm", booster.algorithm, ["real", "discrete"]) != "real",
        min_leaf=_count_leaf_rows(leaf, len(training.y)),
        verbose=check_verbose(booster.verbose),
    )
    pairs = read_interactions(booster.interactions, training)
    starts = training.starts.columns if training.starts else []
    if pairs and pairs.listed is not None and np.isin(pairs.listed, starts).any():
        raise ValueError("interactions cannot list an exposure or an offset, which is no feature.")
    return BoosterSettings(stumps, bins, pairs, booster.cv)


def _count_leaf_rows(size: Any, n_rows: int) -> int:
    if isinstance(size, float | np.floating) and 0 < size < 1:
        return math.ceil(round(float(size) * n_rows, 9)) or 1  # 0.07 * 100 is a little above 7
    try:
        return min(check_integer("min_samples_leaf", size, 1), n_rows)
    except ValueError:
        accepted = "an integer of at least 1, a share between 0 and 1, or 'auto'"
        raise ValueError(f"min_samples_leaf must be {accepted}; got {size!r}.") from None
