"""Let the held-out rows decide how many rounds, and which pairs, are kept."""

import warnings
from collections.abc import Callable
from operator import methodcaller
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skstump._core.driver import has_converged, patience
from skstump._learners.pairs.rounds import MAX_ROUNDS, TEST, Pair, PairRounds
from skstump._learners.stumps.held_out import pull_in
from skstump._parallel import run_threads

#: A cross does more than a stump, so this many times less patience will do.
_COST = 2
#: Python gets control back, to notice Ctrl-C, after this many rows times outputs times rounds.
_WORK_PER_BATCH = 2e7
#: The pairs together must lower the held-out loss by this many standard errors.
_STANDARD_ERRORS = 1.0
#: A pair must account for this share of what the pairs gain together.
_LEAST_SHARE = 1e-4


def boost_pairs(
    folds: list[PairRounds], budget: int | None, n_threads: int, report: Callable[[int], Any]
) -> None:
    """Advance the folds together until that stops helping, and go back to the best round."""
    limit = min(budget or MAX_ROUNDS, MAX_ROUNDS)
    most_at_once = 1 + int(_WORK_PER_BATCH / (len(folds) * folds[0].scores.size))
    start = np.mean([fold.mean_losses(fold.start)[TEST] for fold in folds])
    curve = np.zeros(1)  # the change in the held-out loss after each round
    while (done := len(curve) - 1) < limit and not has_converged(start + curve, _COST):
        count = min(patience(done, _COST) // 2, most_at_once, limit - done)
        falls = run_threads(methodcaller("advance", count), folds, n_threads)
        curve = np.append(curve, curve[-1] - np.mean(falls, axis=0).cumsum())
        report(count)
    if budget is None and not has_converged(start + curve, _COST):
        message = "The pairs still helped at the limit on their rounds. Raise learning_rate."
        warnings.warn(message, ConvergenceWarning, stacklevel=5)
    for fold in folds:
        fold.rewind(int(curve.argmin()))


def beats_chance(folds: list[PairRounds]) -> bool:
    """Tell whether the held-out rows gain more than the best of many rounds would by luck."""
    objective, gains = folds[0].objective, np.zeros(folds[0].grid.rows.n_padded)
    for fold in folds:
        targets, before, weights = fold.select(TEST, fold.start)
        _, after, _ = fold.select(TEST, fold.scores)
        # In one call, so that a loss that adapts to the residuals is the same for both.
        twice = np.tile(pull_in(objective, targets), 2), np.hstack([before, after])
        losses = objective.row_losses(*twice, np.tile(weights, 2)).reshape(2, -1)
        gains[fold.weights[TEST] > 0] += weights * (losses[0] - losses[1])
    gains = gains[np.any([fold.weights[TEST] for fold in folds], axis=0)]
    gains /= np.abs(gains).max() or 1.0
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))


def drop_unhelpful(folds: list[PairRounds]) -> list[Pair]:
    """Take out each pair, weakest first, that the held-out rows do as well without.

    Returns the others, strongest first.
    """
    falls: dict[Pair, float] = {}
    for fold in folds:
        for pair in fold.numbers:
            if len(fold.rounds_of(pair)):
                falls[pair] = falls.get(pair, 0.0) + fold.fall_of(pair)[TEST]
    least, kept = _LEAST_SHARE * sum(falls.values()), []
    losses = np.array([_held_out_loss(fold) for fold in folds])
    for pair in sorted(falls, key=falls.__getitem__):
        rounds = {i: own for i, fold in enumerate(folds) if len(own := fold.rounds_of(pair))}
        without = losses.copy()
        for i, own in rounds.items():
            folds[i].add(own, -1.0)
            without[i] = _held_out_loss(folds[i])
        if (without - losses).sum() > least:
            kept.append(pair)
            for i, own in rounds.items():
                folds[i].add(own, 1.0)
        else:
            losses = without
    return kept[::-1]


def _held_out_loss(fold: PairRounds) -> float:
    return fold.differentiate()[TEST] / fold.totals[TEST]
