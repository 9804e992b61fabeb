"""Advance the folds together, a batch of rounds at a time, until it is time to stop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skstump._parallel import run_threads
from skstump.boosting import _early_stopping
from skstump.boosting._early_stopping import ValidationRows
from skstump.boosting._features import ExtractedFeatures, TableFeatures
from skstump.boosting._numpy_rounds import NumpyRun
from skstump.boosting._rounds import Run
from skstump.boosting._table import Stumps, join, read_record
from skstump.stumps._buckets import Buckets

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
    lowest_loss: float


def boost(
    runs: list[Run],
    features: TableFeatures | ExtractedFeatures,
    validation: ValidationRows | None,
    n_rounds: int | None,
    n_threads: int,
    report: Callable[[int], Any],
) -> Fit:
    """Do `n_rounds` rounds, or with None as many as are best for the held-out rows."""
    cost = 1 if features.is_fixed else _early_stopping.COSTLY
    limit = _early_stopping.MAX_ROUNDS // cost if n_rounds is None else n_rounds
    n_outputs, total_weight = len(runs[0].objective.start), runs[0].weights.sum()
    batches: list[Stumps] = []
    losses = np.zeros((1, 3))  # as in a Batch
    done = 0
    while done < limit:
        buckets = features.draw()
        work = _round_work(runs[0], buckets)
        count = int(min(limit - done, 1 + _WORK_PER_BATCH / (work * len(runs))))
        if n_rounds is None:
            count = min(count, _early_stopping.patience(done, cost) // 2)
        count = count if features.is_fixed else 1
        results = _advance(runs, buckets, count, work, n_threads)
        n_done = max(result.n_done for result in results) if features.is_fixed else 1

        for record, _, _ in results:
            batches.append(read_record(record, buckets, n_outputs, done, total_weight))
            batches[-1]["feature"] = features.register(batches[-1]["feature"])
        new = np.mean([result.losses for result in results], axis=0)[: n_done + 1]
        if validation is not None:
            new[:, 1:] = validation.follow(batches[-1], range(done, done + n_done))
        losses = np.concatenate([losses[:-1], new])
        done += n_done
        report(n_done)
        if n_done < count or (
            n_rounds is None and _early_stopping.has_converged(losses[:, 2], cost)
        ):
            break
    n_kept = int(losses[:, 2].argmin()) if n_rounds is None else done
    return Fit(
        [join(batches[k :: len(runs)], n_kept) for k in range(len(runs))],
        losses[1 : n_kept + 1, 0],
        losses[1 : n_kept + 1, 1],
        losses[:, 2].min(),
    )


def _round_work(run: Run, buckets: Buckets) -> float:
    columns, rules = buckets.columns, run.search.rules
    n_drawn = min(rules.n_drawn, len(buckets.candidates))
    per_column = len(columns.rows) / columns.n_columns + _WORK_PER_COLUMN
    rest = _WORK_PER_ROW * columns.n_rows + 10 * columns.n_columns + 10 * buckets.n_levels.max()
    work = rules.n_outputs * (n_drawn * per_column + rest) + _WORK_PER_ROUND
    if isinstance(run, NumpyRun):
        work += rules.n_outputs * (100 * columns.n_rows + 3e5)
    return work


def _advance(runs: list[Run], buckets: Buckets, count: int, work: float, n_threads: int) -> list:
    """Threads take whole folds while there are enough, and share the rounds of those left over."""
    least = _NUMPY_ROUND_WORTH_THREADS if isinstance(runs[0], NumpyRun) else 0
    if work * count * len(runs) < _BATCH_WORTH_THREADS or work < least:
        n_threads = 1
    n_left = len(runs) % n_threads
    team = int(min(n_threads // max(n_left, 1), 1 + work // max(least, _ROUND_WORTH_THREADS)))
    n_whole = len(runs) - n_left * (team > 1)
    alone = run_threads(lambda run: run.advance(buckets, count, 1), runs[:n_whole], n_threads)
    shared = run_threads(lambda run: run.advance(buckets, count, team), runs[n_whole:], n_threads)
    return alone + shared
