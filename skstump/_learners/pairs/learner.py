"""The folds of the pair rounds, which advance together, and give up pairs that do not help."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any

import numpy as np

from skstump._learners.pairs.rounds import TEST, Pair, PairRounds
from skstump._parallel import NANOSECONDS_A_BATCH, run_threads, threads_for


class PairLearner:
    def __init__(
        self, folds: list[PairRounds], n_jobs: int | None, report: Callable[[int], Any]
    ) -> None:
        self.folds, self.n_jobs, self.report = folds, n_jobs, report
        parts = (fold.select(TEST, fold.scores) for fold in folds)
        self.level = float(np.mean([objective.level() for objective, _ in parts]))

    def advance(self, n_steps: int) -> np.ndarray:
        work = 5 * len(self.folds) * self.folds[0].scores.size  # nanoseconds a round
        count = min(n_steps, 1 + NANOSECONDS_A_BATCH // work)
        n_threads = threads_for(work * count, self.n_jobs)
        falls = run_threads(methodcaller("advance", count), self.folds, n_threads)
        self.report(count)
        return -np.mean(
            [f / fold.totals[TEST] for f, fold in zip(falls, self.folds, strict=True)], axis=0
        )

    def rewind(self, n_steps: int) -> None:
        for fold in self.folds:
            fold.rewind(n_steps)

    def repeat_in(self, final: PairRounds, pairs: list[Pair]) -> None:
        """Let a fold that holds nothing out give each pair about as many rounds as these did."""
        counts = [sum(len(fold.rounds_of(pair)) for fold in self.folds) for pair in pairs]
        final.begin(np.array(pairs), np.repeat(np.arange(len(pairs)), counts))
        n_rounds = -(-sum(counts) // len(self.folds))
        batch = 1 + NANOSECONDS_A_BATCH // (5 * final.scores.size)
        while final.n_rounds < n_rounds:
            final.advance(min(batch, n_rounds - final.n_rounds))


def drop_unhelpful(folds: list[PairRounds]) -> list[Pair]:
    """Take out each pair, weakest first, that the held-out rows do as well without.

    Returns the others, strongest first.
    """
    falls: dict[Pair, float] = {}
    for fold in folds:
        for pair in fold.numbers:
            if len(fold.rounds_of(pair)):
                falls[pair] = falls.get(pair, 0.0) + fold.fall_of(pair, TEST)
    kept = []
    losses = np.array([_held_out_loss(fold) for fold in folds])
    for pair in sorted(falls, key=falls.__getitem__):
        rounds = {i: own for i, fold in enumerate(folds) if len(own := fold.rounds_of(pair))}
        without = losses.copy()
        for i, own in rounds.items():
            folds[i].add(own, -1.0)
            without[i] = _held_out_loss(folds[i])
        if (without - losses).sum() > 0:
            kept.append(pair)
            for i, own in rounds.items():
                folds[i].add(own, 1.0)
        else:
            losses = without
    return kept[::-1]


def _held_out_loss(fold: PairRounds) -> float:
    return fold.differentiate()[TEST] / fold.totals[TEST]
