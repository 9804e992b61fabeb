"""A whole booster: folds, then stumps in their bins, then pairs."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from skstump._core.holdout import deal_folds, follow_splitter
from skstump._core.problem import Problem
from skstump._input import TrainingSet
from skstump._learners.bins import BinSettings, fit_in_bins
from skstump._learners.pairs import PairSettings, fit_pairs
from skstump._learners.stumps import (
    Boosted,
    StumpSettings,
    balance_means,
    merge_stumps,
    shrink_rare_values,
)
from skstump._rules import BOOSTER


@dataclass(frozen=True)
class BoosterSettings:
    stumps: StumpSettings
    bins: BinSettings
    pairs: PairSettings | None
    #: "auto", a number of folds, a splitter or a collection of splits.
    cv: Any


def fit_booster(problem: Problem, settings: BoosterSettings) -> Boosted:
    """Rows are divided into folds only for a stage that must be judged, and has no `X_val`."""
    training, rounds = problem.training, settings.stumps

    def with_folds(problem: Problem) -> Problem:
        if problem.has_held_out:
            return problem
        return replace(problem, folds=_choose_folds(settings.cv, training, problem.rng))

    if problem.is_constant:
        rounds = replace(rounds, n_rounds=0)
    problem = with_folds(problem) if rounds.n_rounds is None else problem
    stumps = fit_in_bins(problem, rounds, settings.bins)
    if rounds.l2 is None and (rounds.n_rounds is None or settings.bins.max_bins):
        stumps = shrink_rare_values(stumps)
    if settings.pairs is None or rounds.n_rounds == 0 or stumps.n_features < 2:
        boosted = stumps.finish()
    else:
        boosted = fit_pairs(
            with_folds(problem), stumps, rounds, settings.pairs, settings.bins
        ).finish()
    if rounds.n_rounds is not None:  # a number of rounds means those rounds, as they are
        return boosted
    history = merge_stumps(boosted.stumps, boosted.model, training)
    return balance_means(replace(boosted, stumps=history), problem)


def _choose_folds(cv: Any, training: TrainingSet, rng: np.random.Generator) -> list[np.ndarray]:
    if isinstance(cv, str):
        if _is_long(training):
            return deal_folds(10, training, rng)[:2]
        cv = BOOSTER.n_folds
    if not isinstance(cv, Integral):
        return follow_splitter(cv, training)
    repeats = 1
    if training.schema is not None:
        size = max(len(training.y), BOOSTER.repeat_rows_a_column * training.X.shape[1])
        repeats = min(max(BOOSTER.rows_worth_repeats // size, 1), BOOSTER.most_repeats)
    return [roles for _ in range(repeats) for roles in deal_folds(int(cv), training, rng)]


def _is_long(training: TrainingSet) -> bool:
    """Tell whether a tenth of the rows would hold enough cases of every kind."""
    y, groups = training.y, training.groups
    if len(y) < BOOSTER.many_rows:
        return False
    kinds = [y != np.median(y)] if training.classes is None else (y == k for k in np.unique(y))
    cases = (rows.sum() if groups is None else len(np.unique(groups[rows])) for rows in kinds)
    return bool(min(cases) >= BOOSTER.many_cases)
