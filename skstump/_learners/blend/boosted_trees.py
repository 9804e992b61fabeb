"""The member "boosted trees": gradient boosting of shallow trees in each fold, averaged."""

import math
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
from scipy import sparse

from skstump._core.holdout.bags import Sampling
from skstump._kernels.blend.leaves import find_leaves, sum_by_leaf
from skstump._kernels.boosting.state import HELD_OUT
from skstump._kernels.forest.nodes import SPAN_SHIFT
from skstump._kernels.forest.state import Trees
from skstump._learners.blend.candidate import Candidate, Run, Task, join_runs
from skstump._learners.blend.rows import Rows, WideTable, leaf_rows, thinning
from skstump._learners.forest.grower import Grower, Job
from skstump._learners.forest.settings import Parameters
from skstump._parallel import count_threads, run_threads, stream_threads
from skstump.trees.packed import Joiner, read_leaves
from skstump.trees.walker import Walker

_RATE = 0.15
_DEPTH = 7  # and one more for about each six-fold rise in the rows
#: A node draws this many times the square root of the columns, but no fewer than the second.
_DRAWN, _FEWEST_DRAWN = 1.3, 4
_SHARE_OF_ROWS = 0.6
_L2_ROWS = 2.0  # a leaf is shrunk as if it had so many more rows, with no residual
_LONGEST_STEP = 2.0  # in log-odds; a rare class's Newton step has no limit of its own
_SUMS_A_COLUMN = 1
_TREES_A_RUN = 20
_PATIENCE = 2  # runs
#: With more classes, a tree is grown on this many random mixtures of their residuals.
_MOST_OUTPUTS = 3
_CELLS_WORTH_THREADS = 20_000


def boost_trees(task: Task, folds: list[np.ndarray]) -> Candidate:
    """Advance the folds together, and keep the runs that are best for all held-out rows."""
    n_threads = count_threads(task.n_jobs) if task.training.X.size > _CELLS_WORTH_THREADS else 1
    n_threads = min(n_threads, len(folds))
    starts = zip(folds, task.rng.spawn(len(folds)), strict=True)
    boosters = run_threads(lambda start: _Booster(task, *start), starts, n_threads)
    n_runs, gains, best = -(-task.n_estimators // _TREES_A_RUN), [0.0], np.empty(0)
    # A free thread takes the next fold's turn, without waiting for the others to end their run.
    with closing(stream_threads(_Booster.advance, boosters * n_runs, n_threads)) as turns:
        for run in range(n_runs):
            held_out = np.empty_like(task.loss.targets)
            for booster in boosters:
                task.report(next(turns))
                held_out[booster.rows.origins[booster.rows.held_out]] = booster.held_out[run]
            gains.append(task.gain(held_out - task.constant))
            n_best = 1 + int(np.argmax(gains[1:]))
            if n_best == run + 1:
                best = held_out - task.constant
            elif run + 1 - n_best >= _PATIENCE:
                break
    runs = [
        run._replace(factor=run.factor / len(folds), gain=gain / len(folds))
        for booster in boosters
        for run, gain in zip(booster.runs[:n_best], np.diff(gains), strict=False)
    ]
    model, column_gains = join_runs(runs, task.training.schema)
    trained = np.mean([booster.training_losses[n_best - 1] for booster in boosters])
    held = task.loss.mean(task.constant + best)
    overfit = float(1 - trained / held) if held > trained else 0.0
    return Candidate(model, best, column_gains, overfit=overfit)


class _Booster:
    """One fold's rounds. Every other tree may also split on sums of columns."""

    def __init__(self, task: Task, roles: np.ndarray, rng: np.random.Generator) -> None:
        self.rows = Rows(task.training, task.ranked, roles == HELD_OUT, rng)
        self.loss = self.rows.loss.take(self.rows.trained)
        self.scores = np.tile(task.constant, (len(roles), 1))
        self.l2 = _L2_ROWS * task.loss.derivatives(self.scores)[1].mean()
        self.share = _SHARE_OF_ROWS * thinning(len(roles))
        self.depth = _DEPTH + int(-math.log2(thinning(len(roles))) * 0.7)
        self.n_left, self.lock = task.n_estimators, threading.Lock()
        self.runs: list[Run] = []
        self.held_out: list[np.ndarray] = []  # their scores after each run
        self.training_losses: list[float] = []

    def advance(self) -> int:
        """Add the next run, and return its number of trees."""
        with self.lock:
            n_trees = min(_TREES_A_RUN, self.n_left)
            self.n_left -= n_trees
            self.runs.append(self._grow_run(n_trees))
            self.held_out.append(self.scores[self.rows.held_out].copy())
            self.training_losses.append(self.loss.mean(self.scores[self.rows.trained]))
        return n_trees

    def _grow_run(self, n_trees: int) -> Run:
        """Grow trees that split on a fresh set of sums."""
        rows, n_outputs = self.rows, self.scores.shape[1]
        combinations = rows.pool.draw(_SUMS_A_COLUMN)
        table = rows.widen(combinations)
        job = self._make_job(table, min(n_outputs, _MOST_OUTPUTS))
        targets = job.training.targets.reshape(job.training.n_outputs, -1)
        turns = [_drawing_from(job, width) for width in (rows.X.shape[1], table.X.shape[1])]
        grower, joiner = Grower(job, 1), Joiner(n_trees)
        gains = np.zeros(table.X.shape[1], np.int64)
        for tree in range(n_trees):
            residuals, hessians = self.loss.derivatives(self.scores[rows.trained])
            if n_outputs > _MOST_OUTPUTS:
                mixtures = rows.rng.standard_normal((_MOST_OUTPUTS, n_outputs))
                np.einsum("mk,rk->mr", mixtures, residuals, out=targets)
            else:
                targets[:] = residuals.T
            grower.job = turns[tree % 2]
            batch = grower.grow(tree)
            leaves = _find_leaves(batch.trees, table)
            steps = _RATE * self._find_steps(batch.trees, leaves, residuals, hessians)
            if self.loss.classify:
                steps = steps.clip(-_LONGEST_STEP, _LONGEST_STEP)
            self.scores += steps.take(leaves, axis=0)
            gains[: len(batch.gains)] += batch.gains
            joiner.add(batch._replace(trees=_with_leaves(batch.trees, steps), gains=gains[:0]))
        rows.pool.breed_from(combinations, gains)
        return Run(combinations, joiner.finish()._replace(gains=gains), n_trees, 0.0)

    def _make_job(self, table: WideTable, n_outputs: int) -> Job:
        """Plan trees whose targets are filled in before each one."""
        blank = np.ones((len(self.loss.weights), n_outputs))
        training = replace(table.training, y=blank, classes=None, class_weights=None)
        limits: dict = {"min_samples_leaf": -(-leaf_rows(len(blank)) // 3), "max_depth": self.depth}
        parameters = Parameters(1, self.rows.draw_seed(), 1, max_samples=self.share, **limits)
        return Job.of(training, table.ranked, parameters, Sampling.of(training, parameters))

    def _find_steps(
        self, tree: Trees, leaves: np.ndarray, residuals: np.ndarray, hessians: np.ndarray
    ) -> np.ndarray:
        """Return each node's Newton step, from all training rows and not only those drawn."""
        pulls, curvatures = np.zeros((2, len(tree.nodes) // 2, residuals.shape[1]))
        sum_by_leaf(leaves, residuals * self.loss.weights[:, None], pulls)
        sum_by_leaf(leaves, hessians, curvatures)
        if self.rows.training.constraints is None:
            return pulls / (curvatures + self.l2)
        # The grower's own leaves obey the constraints, and so does any positive multiple of them.
        values = read_leaves(tree, tree.nodes[0::2] * (tree.nodes[1::2] == 0))[:, None]
        curvature = (values * values * (curvatures + self.l2)).sum()
        return values * (max((values * pulls).sum(), 0.0) / (curvature or 1.0))


def _drawing_from(job: Job, width: int) -> Job:
    """Return the job with its nodes drawing from only the first `width` columns."""
    n_drawn = min(max(round(_DRAWN * math.sqrt(width)), _FEWEST_DRAWN), width)
    limits = job.limits._replace(n_features=width, max_candidates=width, n_candidates=n_drawn)
    return replace(job, limits=limits)


def _find_leaves(tree: Trees, table: WideTable) -> np.ndarray:
    if sparse.issparse(table.X):
        walker = Walker(tree, None, table.ranked.n_levels > 0)
        return walker.find_leaves(table.X, range(1), 1)[0]
    leaves = np.empty(len(table.X), np.int64)
    scratch = np.empty(2 * len(leaves) + len(tree.nodes), np.int32)
    find_leaves(tree, table.X.ravel("F"), scratch, leaves)
    return leaves


def _with_leaves(tree: Trees, values: np.ndarray) -> Trees:
    """Give the leaves their rows of `values`, (nodes, outputs). The nodes are changed in place."""
    leaves, n_outputs = np.flatnonzero(tree.nodes[1::2] == 0), values.shape[1]
    if n_outputs == 1:
        tree.nodes.view(np.float64)[2 * leaves] = values[leaves, 0]
        return tree
    tree.nodes[2 * leaves] = np.arange(len(leaves)) * n_outputs << SPAN_SHIFT | n_outputs
    outputs = np.tile(np.arange(n_outputs, dtype=np.int32), len(leaves))
    entries = {"leaf_outputs": outputs, "leaf_values": values[leaves].ravel()}
    return tree._replace(n_outputs=n_outputs, **entries)
