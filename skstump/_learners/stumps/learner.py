"""Advance the folds together, a batch of rounds at a time, until it is time to stop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skstump._core.driver import Goal, Stopping
from skstump._core.problem import Problem
from skstump._kernels.boosting.losses import GIVEN
from skstump._learners.stumps.features import ExtractedFeatures, TableFeatures
from skstump._learners.stumps.held_out import HeldOutLoss
from skstump._learners.stumps.rounds import Run
from skstump._learners.stumps.to_model import Stumps, join, read_record, stages
from skstump._parallel import run_threads
from skstump.stumps import StumpTable
from skstump.stumps.buckets import Buckets

#: Work is counted in entries scanned, each about half a nanosecond. Python gets control back, to
#: notice Ctrl-C and report progress, after each batch.
_WORK_PER_BATCH = 4e8
_WORK_PER_ROW = 4
_WORK_PER_COLUMN = 300
_WORK_PER_ROUND = 2000
#: What a batch, and a round, must cost for threads to pay.
_BATCH_WORTH_THREADS = 4e6
_ROUND_WORTH_THREADS = 5e4
_NUMPY_ROUND_WORTH_THREADS = 2e6


@dataclass(frozen=True)
class Fit:
    """Each fold's stumps, on the objective's scale, and the mean losses after each round."""

    stumps: list[Stumps]
    training_loss: np.ndarray
    held_out_loss: np.ndarray
    #: Of the curve that decides when to stop.
    lowest_loss: float
    n_done: int
    is_cut_short: bool


def boost(
    problem: Problem,
    runs: list[Run],
    features: TableFeatures | ExtractedFeatures,
    report: Callable[[int], Any],
    goal: Goal | None = None,
) -> Fit:
    """Do the problem's number of rounds, or as many as are best for the held-out rows.

    With a `goal` for their loss, give up as soon as it is out of reach.
    """
    rules, total_weight = runs[0].search.rules, runs[0].weights.sum()
    level = float(np.mean([run.held_out.level for run in runs]))
    if problem.validation is not None:
        X_val, y_val, weights = problem.validation
        validation = HeldOutLoss(problem.objective, problem.objective.rescale(y_val), weights)
        read, scores, level = features.reader(X_val), validation.scores.copy(), validation.level
    stopping = Stopping(problem, rules, level, goal)

    batches: list[Stumps] = []
    losses = [np.zeros((0, 3))]
    while count := stopping.n_wanted:
        buckets, first = features.draw(), stopping.n_done
        work = _round_work(runs[0], buckets)
        count = int(min(count, 1 + features.is_fixed * _WORK_PER_BATCH / (work * len(runs))))
        results = _advance(runs, buckets, count, work, problem.n_threads)
        n_done = max(result.n_done for result in results) if features.is_fixed else 1

        for record, _, _ in results:
            batches.append(read_record(record, buckets, rules, first, total_weight))
            batches[-1]["feature"] = features.register(batches[-1]["feature"])
        losses.append(np.mean([result.losses for result in results], axis=0)[:n_done])
        if problem.validation is not None:
            later = stages(StumpTable(**batches[-1]), read, scores, range(first, first + n_done))
            losses[-1][:, 1:] = np.reshape([validation.follow(stage) for stage in later], (-1, 2))
        stopping.add(losses[-1][:, 2], is_exhausted=n_done < count)
        report(n_done)

    stumps = [join(batches[fold :: len(runs)], stopping.n_kept) for fold in range(len(runs))]
    training, held_out, _ = np.concatenate(losses)[: stopping.n_kept].T
    is_cut_short = stopping.is_auto and not stopping.has_ended and problem.max_rounds is None
    return Fit(stumps, training, held_out, stopping.curve.min(), stopping.n_done, is_cut_short)


def _round_work(run: Run, buckets: Buckets) -> float:
    columns, rules = buckets.columns, run.search.rules
    n_drawn = min(rules.n_drawn, len(buckets.candidates))
    per_column = len(columns.rows) / columns.n_columns + _WORK_PER_COLUMN
    rest = _WORK_PER_ROW * columns.n_rows + 10 * buckets.n_levels.max()
    work = rules.n_outputs * (n_drawn * per_column + rest) + _WORK_PER_ROUND * rules.n_stumps
    if rules.formula.kind == GIVEN:
        work += rules.n_outputs * (100 * columns.n_rows + 3e5)
    return work


def _advance(runs: list[Run], buckets: Buckets, count: int, work: float, n_threads: int) -> list:
    """Threads take whole folds while there are enough, and share the rounds of those left over."""
    least = _NUMPY_ROUND_WORTH_THREADS if runs[0].search.rules.formula.kind == GIVEN else 0
    if work * count * len(runs) < _BATCH_WORTH_THREADS or work < least:
        n_threads = 1
    n_left = len(runs) % n_threads
    team = int(min(n_threads // max(n_left, 1), 1 + work // max(least, _ROUND_WORTH_THREADS)))
    n_whole = len(runs) - n_left * (team > 1)
    alone = run_threads(lambda run: run.advance(buckets, count, 1), runs[:n_whole], n_threads)
    shared = run_threads(lambda run: run.advance(buckets, count, team), runs[n_whole:], n_threads)
    return alone + shared
