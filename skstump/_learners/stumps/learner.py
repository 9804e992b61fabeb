"""The folds of one recipe, which advance together, a batch of rounds at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skstump._core.problem import Problem
from skstump._kernels.boosting.state import RoundRules
from skstump._learners.stumps.features import Features
from skstump._learners.stumps.held_out import HeldOutLoss
from skstump._learners.stumps.numpy_rounds import NumpyStumpRounds
from skstump._learners.stumps.recipes import Recipe
from skstump._learners.stumps.rounds import RoundsDone, StumpRounds
from skstump._learners.stumps.settings import StumpSettings
from skstump._learners.stumps.to_model import Stumps, join, read_record, stages
from skstump._model.links import CERTAINTY
from skstump._parallel import NANOSECONDS_A_BATCH, run_threads, threads_for
from skstump.stumps import StumpTable
from skstump.stumps.buckets import Buckets

#: A gain below this share of the squared gradients is rounding error.
_LEAST_GAIN = 1e-14
#: Threads that share one round meet several times in it. Each must get this many nanoseconds.
_SHARE_OF_A_ROUND = 25_000


class StumpLearner:
    """After `rewind`, `stumps` holds each fold's, and `losses` is as in `StumpFit`."""

    stumps: list[Stumps]
    losses: np.ndarray

    def __init__(
        self,
        problem: Problem,
        settings: StumpSettings,
        recipe: Recipe,
        features: Features,
        report: Callable[[int], Any],
    ) -> None:
        self.problem, self.features, self.report = problem, features, report
        objective = problem.objective
        self.rules, own = _make_rules(problem, settings, recipe), slice(len(problem.training.y))
        start = StumpRounds if objective.is_compiled else NumpyStumpRounds
        self.folds = [
            start(
                problem.in_fold(roles).take(own),
                self.rules,
                roles[own],
                objective.weights[own],
                problem.rng,
                recipe.first_share,
            )
            for roles in problem.folds
        ]
        self.level = float(np.mean([problem.judge.take(r).level() for r in problem.held_out_rows]))
        self.total_weight = objective.weights[own].sum()
        self.n_done, self.is_exhausted = 0, False
        self.batches, self.batch_losses = list[Stumps](), [np.zeros((0, 3))]
        # The kernel never sees X_val, or its values would decide where the cuts may fall.
        self.validation = None
        if problem.X_val is not None:
            self.validation = HeldOutLoss(problem.judges())
            self.read, self.scores = features.reader(problem.X_val), self.validation.scores.copy()

    def advance(self, n_steps: int) -> np.ndarray:
        if self.is_exhausted:
            return np.empty(0)
        features, buckets = self.features, self.features.draw()
        work = self._time_a_round(buckets)
        most = NANOSECONDS_A_BATCH / (work * len(self.folds)) if features.is_fixed else 0
        count = int(min(n_steps, 1 + most))
        results = self._run(buckets, count, work)
        n_done = max(result.n_done for result in results) if features.is_fixed else 1

        for record, _, _ in results:
            self.batches.append(
                read_record(record, buckets, self.rules, self.n_done, self.total_weight)
            )
            self.batches[-1]["feature"] = features.register(self.batches[-1]["feature"])
        by_fold = np.array([result.losses[:n_done] for result in results])
        losses = by_fold[self.problem.judged].mean(axis=0)
        losses[:, 0] = by_fold[self.problem.averaged, :, 0].mean(axis=0)
        if self.validation is not None:
            rounds = range(self.n_done, self.n_done + n_done)
            later = stages(StumpTable(**self.batches[-1]), self.read, self.scores, rounds)
            losses[:, 1:] = np.reshape(list(map(self.validation.follow, later)), (-1, 2))
        self.batch_losses.append(losses)
        self.n_done, self.is_exhausted = self.n_done + n_done, n_done < count
        self.report(n_done)
        return losses[:, 2]

    def rewind(self, n_steps: int) -> None:
        n_folds = len(self.folds)
        self.stumps = [join(self.batches[fold::n_folds], n_steps) for fold in range(n_folds)]
        self.losses = np.concatenate(self.batch_losses)[:n_steps, :2].T

    def _time_a_round(self, buckets: Buckets) -> float:
        """Return about how many nanoseconds one fold's round takes."""
        columns, rules = buckets.columns, self.rules
        a_column = len(columns.rows) / columns.n_columns / 2 + 150
        an_output = min(rules.n_drawn, len(buckets.candidates)) * a_column
        an_output += 2 * columns.n_rows + 5 * buckets.n_levels.max()
        if not self.problem.objective.is_compiled:
            an_output += 50 * columns.n_rows + 150_000
        return rules.n_outputs * an_output + 1000 * rules.n_stumps

    def _run(self, buckets: Buckets, count: int, work: float) -> list[RoundsDone]:
        """Threads take whole folds while there are enough, and share the rounds of the others."""
        folds, n_jobs = self.folds, self.problem.n_jobs
        # A user's loss is back in Python after every round.
        between_waits = count * len(folds) if self.problem.objective.is_compiled else 1
        n_threads = threads_for(work * between_waits, n_jobs)
        n_left = len(folds) % n_threads
        team = int(min(n_threads // max(n_left, 1), 1 + work // _SHARE_OF_A_ROUND))
        n_whole = len(folds) - n_left * (team > 1)
        alone = run_threads(lambda f: f.advance(buckets, count, 1), folds[:n_whole], n_threads)
        shared = run_threads(lambda f: f.advance(buckets, count, team), folds[n_whole:], n_threads)
        return alone + shared


def _make_rules(problem: Problem, settings: StumpSettings, recipe: Recipe) -> RoundRules:
    objective, fields = problem.objective, recipe._asdict()
    del fields["allowance"], fields["first_share"]
    if objective.loss.link == "identity" and objective.loss.degree not in (None, 2):
        # These hessians depend on the target's unit, so l2 counts rows of the mean hessian.
        fields.update(l2=0.0, l2_rows=recipe.l2 + recipe.l2_rows)
    is_adaboost = settings.is_discrete and objective.classify
    return RoundRules(
        objective.formula,
        n_outputs=len(objective.constant),
        discrete=settings.is_discrete,
        max_step=float(CERTAINTY if is_adaboost else objective.max_step),
        least_gain=_LEAST_GAIN,
        shares_cuts=settings.n_rounds is None and recipe.subsample < 1,
        **fields,
    )
