"""Gradient boosting of shallow trees in each fold, averaged."""

import math
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np
from scipy import sparse

from skstump._core.driver import Stopping, drive
from skstump._core.holdout import HELD_OUT, TRAINING
from skstump._core.objective import MAX_STEP
from skstump._core.problem import Problem
from skstump._kernels.blend.leaves import find_leaves, sum_by_leaf
from skstump._kernels.forest.nodes import SPAN_SHIFT
from skstump._kernels.forest.state import Trees
from skstump._learners.forest import ForestSettings, Grower, Job, RankedData
from skstump._learners.member import Member, variance_of_folds
from skstump._learners.sums import TreeRows, TreeRun, WideTable, join_runs
from skstump._parallel import run_threads, stream_threads, threads_for
from skstump._rules import BLEND
from skstump.trees.packed import Joiner, read_leaves
from skstump.trees.walker import Walker


def boost_trees(
    problem: Problem, ranked: RankedData, n_trees: int, report: Callable[[int], object]
) -> Member:
    """Grow up to `n_trees` in each fold, and keep the runs that are best for all held-out rows."""
    n_runs = -(-n_trees // BLEND.trees_a_run)
    with closing(TreeLearner(problem, ranked, n_trees, report)) as learner:
        curve = drive(learner, Stopping(n_runs, BLEND.patience)).curve
    folds, last = learner.folds[problem.averaged], learner.n_runs - 1
    runs = [
        run._replace(factor=run.factor / len(folds), gain=gain / len(folds))
        for fold in folds
        for run, gain in zip(fold.runs[: learner.n_runs], -np.diff(curve), strict=False)
    ]
    term, gains = join_runs(runs, problem.training.schema)
    scores = problem.by_row(fold.held_out[last] for fold in folds)
    variance = variance_of_folds(problem, (fold.changes[last] for fold in folds))
    judged = learner.judged_scores(last) - learner.judges.start
    return Member(term, scores - problem.objective.start, judged, gains, variance=variance)


class TreeLearner:
    """A step is a run of trees in every fold."""

    def __init__(
        self, problem: Problem, ranked: RankedData, n_trees: int, report: Callable[[int], object]
    ) -> None:
        self.judges, self.report, self.n_runs = problem.judges(), report, 0
        self.level = self.loss = self.judges.level()
        n_threads = threads_for(30 * problem.training.X.size, problem.n_jobs)
        n_threads = min(n_threads, len(problem.folds))
        starts = zip(problem.folds, problem.rng.spawn(len(problem.folds)), strict=True)
        self.folds = run_threads(lambda s: _Fold(problem, ranked, n_trees, *s), starts, n_threads)
        # A free thread takes the next fold's turn, without waiting for the others to end their run.
        turns = self.folds * -(-n_trees // BLEND.trees_a_run)
        self.turns = stream_threads(_Fold.advance, turns, n_threads)

    def advance(self, n_steps: int) -> np.ndarray:
        for _ in self.folds:
            self.report(next(self.turns))
        before, self.loss = self.loss, self.judges.mean_loss(self.judged_scores(self.n_runs))
        self.n_runs += 1
        return np.array([self.loss - before])

    def judged_scores(self, run: int) -> np.ndarray:
        return np.hstack([fold.held_out[run][:, fold.is_judge] for fold in self.folds])

    def rewind(self, n_steps: int) -> None:
        """A run that overshoots is kept, since the blend may give it a small weight."""
        self.n_runs = max(n_steps, 1)

    def close(self) -> None:
        self.turns.close()


class _Fold:
    """One fold's trees. Every other one may also split on sums of columns."""

    def __init__(
        self,
        problem: Problem,
        ranked: RankedData,
        n_trees: int,
        roles: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.rows = TreeRows(problem.training, problem.objective, ranked, roles != TRAINING, rng)
        self.is_judge = roles[roles != TRAINING] == HELD_OUT
        self.objective = self.rows.objective.take(self.rows.trained)
        self.scores = self.rows.objective.start.copy()
        self.l2 = BLEND.l2_rows * self.objective.derivatives(self.objective.start)[1].mean()
        self.n_left, self.lock = n_trees, threading.Lock()
        self.runs: list[TreeRun] = []
        self.held_out: list[np.ndarray] = []  # the scores of the other rows after each run
        self.changes: list[np.ndarray] = []  # likewise, of all rows' first output from its start

    def advance(self) -> int:
        """Add the next run, and return its number of trees."""
        with self.lock:
            n_trees = min(BLEND.trees_a_run, self.n_left)
            self.n_left -= n_trees
            self.runs.append(self._grow_run(n_trees))
            self.held_out.append(self.scores[:, self.rows.held_out].copy())
            self.changes.append(np.empty(len(self.rows.origins)))
            self.changes[-1][self.rows.origins] = self.scores[0] - self.rows.objective.start[0]
        return n_trees

    def _grow_run(self, n_trees: int) -> TreeRun:
        """Grow trees that split on a fresh set of sums."""
        rows, objective, n_outputs = self.rows, self.objective, len(self.scores)
        combinations = rows.pool.draw(1)
        table = rows.widen(combinations)
        weights, start = objective.weights, self.scores[:, rows.trained]
        weights = weights if objective.classify else objective.working(start)[1]
        job = self._make_job(table, min(n_outputs, BLEND.most_outputs), weights)
        targets = job.training.targets.reshape(job.training.n_outputs, -1)
        turns = [_drawing_from(job, width) for width in (rows.X.shape[1], table.X.shape[1])]
        grower, joiner = Grower(job, 1), Joiner(n_trees)
        gains, to_residuals = np.zeros(table.X.shape[1], np.int64), -1 / weights.clip(1e-300)
        for tree in range(n_trees):
            derivatives = objective.derivatives(self.scores[:, rows.trained])
            gradients = derivatives[0]
            if n_outputs > len(targets):
                mixtures = rows.rng.standard_normal((len(targets), n_outputs))
                gradients = np.einsum("mk,kr->mr", mixtures, gradients)
            np.multiply(gradients, to_residuals, out=targets)
            grower.job = turns[tree % 2]
            batch = grower.grow(tree)
            leaves = _find_leaves(batch.trees, table)
            steps = self._find_steps(batch.trees, leaves, derivatives)
            if not objective.is_compiled:  # a user's loss may have no hessian to set the scale
                change = steps.take(leaves[rows.trained], axis=1)
                steps *= max(objective.best_step(self.scores[:, rows.trained], change), 0.0)
            if objective.loss.link != "identity":  # Newton's step has no limit of its own there
                steps = steps.clip(-MAX_STEP, MAX_STEP)
            steps *= BLEND.tree_rate
            self.scores += steps.take(leaves, axis=1)
            gains[: len(batch.gains)] += batch.gains
            joiner.add(batch._replace(trees=_with_leaves(batch.trees, steps.T), gains=gains[:0]))
        rows.pool.breed_from(combinations, gains)
        return TreeRun(combinations, joiner.finish()._replace(gains=gains), n_trees, 0.0)

    def _make_job(self, table: WideTable, n_outputs: int, weights: np.ndarray) -> Job:
        """Plan trees whose targets are filled in before each one."""
        n_rows, thinning = len(self.objective.targets), BLEND.thinning(len(self.rows.origins))
        blank = np.ones((n_rows, n_outputs))
        training = replace(table.training, classes=None, class_weights=None)
        training = training.with_targets(blank, weights)
        settings = ForestSettings(
            1,
            self.rows.draw_seed(),
            1,
            max_samples=BLEND.share_of_rows * thinning,
            min_samples_leaf=2,
            max_depth=BLEND.depth + int(-math.log2(thinning) * BLEND.extra_depth),
        )
        return Job.of(training, table.ranked, settings, settings.sample(training))

    def _find_steps(self, tree: Trees, leaves: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
        """Return Newton's steps, (outputs, nodes), from all training rows, drawn or not."""
        sums = np.zeros((2, len(self.scores), len(tree.nodes) // 2))
        sum_by_leaf(leaves, derivatives, sums)
        pulls, curvatures = -sums[0], sums[1] + self.l2
        if self.rows.training.constraints is None:
            return pulls / curvatures
        # The grower's own leaves obey the constraints, and so does any positive multiple of them.
        values = read_leaves(tree, tree.nodes[0::2] * (tree.nodes[1::2] == 0))[None]
        curvature = (values * values * curvatures).sum()
        return values * (max((values * pulls).sum(), 0.0) / (curvature or 1.0))


def _drawing_from(job: Job, width: int) -> Job:
    """Return the job with its nodes drawing from only the first `width` columns."""
    n_drawn = min(max(round(math.sqrt(width)), BLEND.fewest_drawn), width)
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
