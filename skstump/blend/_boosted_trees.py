"""The member "boosted trees": gradient boosting of shallow trees in each fold, averaged."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from skstump._kernels.blend.leaves import find_leaves, sum_by_leaf
from skstump._kernels.boosting.state import HELD_OUT
from skstump._kernels.forest.nodes import SPAN_SHIFT
from skstump._kernels.forest.state import Trees
from skstump._parallel import count_threads, run_threads
from skstump.blend._candidate import Candidate, Run, Task, join_runs
from skstump.blend._rows import Rows, WideTable, thinning
from skstump.forest._grower import Grower, Job
from skstump.forest._parameters import Parameters
from skstump.forest._sampling import Sampling
from skstump.trees._packed import Joiner, read_leaves
from skstump.trees._walker import Walker

_RATE = 0.15
_DEPTH = 7
_SHARE_OF_ROWS = 0.7
_LEAF_ROWS = 3
_L2_ROWS = 2.0  # a leaf is shrunk as if it had so many more rows, with no residual
_SUMS_A_COLUMN = 1.0
_TREES_A_RUN = 20
_PATIENCE = 2  # runs
#: With more classes, a tree is grown on this many random mixtures of their residuals.
_MOST_OUTPUTS = 3
_CELLS_WORTH_THREADS = 20_000


def boost_trees(task: Task, folds: list[np.ndarray]) -> Candidate:
    """Advance the folds together, and keep the rounds that are best for all held-out rows."""
    n_threads = count_threads(task.n_jobs) if task.training.X.size > _CELLS_WORTH_THREADS else 1
    starts = zip([roles == HELD_OUT for roles in folds], task.rng.spawn(len(folds)), strict=True)
    boosters = run_threads(lambda start: _Booster(task, *start), starts, n_threads)
    scores = best_scores = np.tile(task.constant, (len(task.loss.weights), 1))
    losses, runs = [task.loss.total(scores)], list[list[Run]]()
    for done in range(0, task.n_estimators, _TREES_A_RUN):
        n_trees = min(_TREES_A_RUN, task.n_estimators - done)
        new = run_threads(lambda booster, n=n_trees: booster.advance(n), boosters, n_threads)  # type: ignore[misc]
        scores = np.empty_like(scores)
        for booster in boosters:
            held_out = booster.rows.held_out
            scores[booster.rows.origins[held_out]] = booster.scores[held_out]
        losses.append(task.loss.total(scores))
        gain = (losses[-2] - losses[-1]) / len(folds)
        runs.append([run._replace(factor=n_trees / len(folds), gain=gain) for run in new])
        task.report(n_trees * len(folds))
        n_best = 1 + int(np.argmin(losses[1:]))
        if n_best == len(runs):
            best_scores = scores
        elif len(runs) - n_best >= _PATIENCE:
            break
    model, gains = join_runs([run for step in runs[:n_best] for run in step], task.training.schema)
    return Candidate(model, best_scores - task.constant, gains)


class _Booster:
    """One fold's rounds. Every other tree may also split on sums of columns."""

    def __init__(self, task: Task, is_held_out: np.ndarray, rng: np.random.Generator) -> None:
        self.rows = Rows(task.training, task.ranked, is_held_out, rng)
        self.loss = self.rows.loss.take(self.rows.trained)
        self.scores = np.tile(task.constant, (len(is_held_out), 1))
        self.l2 = _L2_ROWS * task.loss.derivatives(self.scores)[1].mean()
        self.share = _SHARE_OF_ROWS * thinning(len(is_held_out))
        self.depth = _DEPTH - round(math.log2(thinning(len(is_held_out))))
        self.combinations, self.gains = self.rows.pool.empty, np.ones(task.ranked.n_features)

    def advance(self, n_trees: int) -> Run:
        """Add trees that split on a fresh set of sums."""
        rows, n_outputs = self.rows, self.scores.shape[1]
        self.combinations = rows.pool.draw(_SUMS_A_COLUMN, self.combinations, self.gains)
        table = rows.widen(self.combinations)
        job = self._make_job(table, min(n_outputs, _MOST_OUTPUTS))
        targets = job.training.targets.reshape(job.training.n_outputs, -1)
        limits = [_drawing_from(job, width) for width in (rows.X.shape[1], table.X.shape[1])]
        grower, joiner, gains = (
            Grower(job, 1),
            Joiner(n_trees),
            np.zeros(table.X.shape[1], np.int64),
        )
        for tree in range(n_trees):
            residuals, hessians = self.loss.derivatives(self.scores[rows.trained])
            if n_outputs > _MOST_OUTPUTS:
                mixtures = rows.rng.standard_normal((_MOST_OUTPUTS, n_outputs))
                np.einsum("mk,rk->mr", mixtures, residuals, out=targets)
            else:
                targets[:] = residuals.T
            grower.job = limits[tree % 2]
            batch = grower.grow(tree)
            leaves = _find_leaves(batch.trees, self.depth, table)
            steps = _RATE * self._find_steps(batch.trees, leaves, residuals, hessians)
            self.scores += steps.take(leaves, axis=0)
            gains[: len(batch.gains)] += batch.gains
            joiner.add(batch._replace(trees=_with_leaves(batch.trees, steps), gains=gains[:0]))
        self.gains = gains.astype(np.float64)
        return Run(self.combinations, joiner.finish()._replace(gains=gains), n_trees, 0.0)

    def _make_job(self, table: WideTable, n_outputs: int) -> Job:
        """Plan trees whose targets are filled in before each one."""
        blank = np.ones((len(self.loss.weights), n_outputs))
        training = replace(table.training, y=blank, classes=None, class_weights=None)
        limits: dict = {"min_samples_leaf": _LEAF_ROWS, "max_depth": self.depth}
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
    n_drawn = max(round(min(0.4 * width, 2.5 * math.sqrt(width))), 1)
    limits = job.limits._replace(n_features=width, max_candidates=width, n_candidates=n_drawn)
    return replace(job, limits=limits)


def _find_leaves(tree: Trees, depth: int, table: WideTable) -> np.ndarray:
    n_levels = table.ranked.n_levels
    if sparse.issparse(table.X):
        return Walker(tree, None, n_levels > 0).find_leaves(table.X, range(1), 1)[0]
    leaves = np.empty(len(table.X), np.int64)
    find_leaves(tree, depth, table.X.ravel("F"), n_levels, leaves)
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
    return tree._replace(n_outputs=n_outputs, **entries)  # type: ignore[arg-type]
