"""Choose the pairs, boost them, and add them to the stumps."""

import math
from dataclasses import dataclass, replace

import numpy as np

from skstump._core.chance import evidence
from skstump._core.driver import Stopping, drive
from skstump._core.problem import Problem
from skstump._kernels.pairs.state import PairRules
from skstump._learners.bins import BinSettings
from skstump._learners.pairs.grid import Grid
from skstump._learners.pairs.learner import PairLearner, drop_unhelpful
from skstump._learners.pairs.ranking import choose_candidates, choose_columns
from skstump._learners.pairs.rounds import TEST, TRAIN, NumpyPairRounds, Pair, PairRounds
from skstump._learners.pairs.settings import PairSettings
from skstump._learners.pairs.tables import add_pairs, sum_crosses
from skstump._learners.stumps import Boosted, StumpFit, StumpSettings
from skstump._parallel import progress, run_threads, threads_for
from skstump._rules import BOOSTER, CORE


@dataclass(frozen=True)
class PairFit:
    """The stumps, and the rounds that every fold gave to the pairs that were kept."""

    problem: Problem
    additive: Boosted
    folds: list[PairRounds]
    pairs: list[Pair]
    is_cut_short: bool
    #: False if the stumps held no rows out, and so have no such loss to add to.
    reports_held_out: bool

    def changes(self, fold: int) -> np.ndarray:
        """Return what one fold's stumps and pairs add to every row's start, as (outputs, rows)."""
        rounds = self.folds[fold]
        start = rounds.objective.start - self.problem.objective.start
        return start + rounds.changes() if self.pairs else start

    def finish(self) -> Boosted:
        """The pairs count as one last round."""
        additive, objective = self.additive, self.problem.objective
        if not self.pairs:
            return additive
        averaged, judged = self.folds[self.problem.averaged], self.folds[self.problem.judged]
        tables = {p: objective.unit * sum_crosses(averaged, p) for p in self.pairs}
        model = add_pairs(additive.model, self.folds[0].grid, tables, self.problem.training.weights)
        training_loss = objective.restore(_mean_loss(averaged, TRAIN))
        held_out_loss = [objective.restore(_mean_loss(judged, TEST))] * self.reports_held_out
        return replace(
            additive,
            model=model,
            training_loss=np.append(additive.training_loss, training_loss),
            held_out_loss=np.append(additive.held_out_loss, held_out_loss),
            importances=self._importances(),
            is_cut_short=additive.is_cut_short or self.is_cut_short,
            pair_intercept=model.intercept - additive.model.intercept,
        )

    def _importances(self) -> np.ndarray:
        """Share out the fall in the training loss: the stumps' by gain, a pair's in halves."""
        start, folds = self.problem.objective.start, self.folds[self.problem.averaged]
        falls = np.sum([f.mean_losses(start) - f.mean_losses(f.objective.start) for f in folds], 0)
        shares = self.additive.importances * max(np.nan_to_num(falls)[TRAIN], 0.0)
        for pair in self.pairs:
            fall = sum(fold.fall_of(pair, TRAIN) for fold in folds)
            shares[self.folds[0].grid.columns[list(pair)]] += max(fall, 0.0) / 2
        return shares / (shares.sum() or 1.0)


def fit_pairs(
    problem: Problem,
    stumps: StumpFit,
    settings: StumpSettings,
    wanted: PairSettings,
    bins: BinSettings,
) -> PairFit:
    """Boost the listed pairs, or search for the pairs that help, from each fold's stumps.

    `problem` is that of the stumps, with folds if they had none.
    """
    additive, n_rows = stumps.finish(), len(problem.training.y)
    if wanted.listed is None:
        n_passes = len(problem.folds) * len(problem.objective.constant)
        columns = choose_columns(additive.importances, n_rows, n_passes)
    else:
        columns = np.unique(wanted.listed)
    grid = Grid(problem, additive.model, columns.tolist(), bins, settings.min_leaf)
    limit = min(settings.most_rounds or BOOSTER.most_pair_rounds, BOOSTER.most_pair_rounds)
    every_fold = _start_folds(problem, stumps, settings, grid, limit)
    folds = every_fold[problem.judged]
    stopping = Stopping(limit, BOOSTER.pair_patience, BOOSTER.tolerance)

    with progress(None, settings.verbose, "pair round") as report:
        learner = PairLearner(folds, problem.n_jobs, report)
        if wanted.listed is None:
            shuffled = problem.rng.permutation(n_rows)
            n_threads = threads_for(len(folds) * n_rows * len(columns) ** 2, problem.n_jobs)
            run_threads(lambda f: f.begin(*choose_candidates(f, shuffled)), folds, n_threads)
            outcome = drive(learner, stopping)
            pairs = drop_unhelpful(folds) if _beat_chance(problem, folds) else []
        else:
            pairs = list(map(tuple, columns.searchsorted(wanted.listed).tolist()))
        if wanted.listed is not None or len(pairs) > wanted.limit:
            pairs = pairs[: int(wanted.limit)]
            for fold in folds:
                fold.begin(np.array(pairs), np.arange(len(pairs)))
            outcome = drive(learner, stopping)
    if problem.has_final_fold and pairs:
        for fold in every_fold[problem.averaged]:
            learner.repeat_in(fold, pairs)
    reports_held_out = stumps.problem.has_held_out
    return PairFit(problem, additive, every_fold, pairs, outcome.is_cut_short, reports_held_out)


def _mean_loss(folds: list[PairRounds], part: int) -> np.ndarray:
    parts = (fold.select(part, fold.scores) for fold in folds)
    return np.array([objective.mean_loss(scores) for objective, scores in parts]).mean()


def _beat_chance(problem: Problem, folds: list[PairRounds]) -> bool:
    parts = list(zip(folds, problem.held_out_rows, strict=True))
    before = np.hstack([fold.objective.start[:, rows] for fold, rows in parts])
    change = np.hstack([fold.changes()[:, rows] for fold, rows in parts])
    return evidence(problem.judges(), before, change) > CORE.clear_evidence


def _start_folds(
    problem: Problem, stumps: StumpFit, settings: StumpSettings, grid: Grid, most_rounds: int
) -> list[PairRounds]:
    objective = problem.objective
    growth = np.clip(math.sqrt(len(problem.training.y) / BOOSTER.pair_rate_rows), 1, 2)
    rules = PairRules(
        n_outputs=len(objective.constant),
        learning_rate=settings.learning_rate or float(BOOSTER.pair_rate * growth),
        max_step=float(objective.max_step),
        l2=settings.l2 or 0.0,
        l2_rows=BOOSTER.pair_l2_rows if settings.l2 is None else 0.0,
        min_leaf=float(settings.min_leaf),
        n_random_rounds=int(BOOSTER.random_round_share * most_rounds),
    )
    changes = [stumps.changes(fold) for fold in range(len(stumps.stumps))]
    # Stumps that were fitted once, on all rows, are the start of every fold.
    changes *= len(problem.folds) // len(changes)
    rounds = PairRounds if objective.is_compiled else NumpyPairRounds
    return [
        rounds(
            problem.in_fold(roles).after(start),
            grid,
            rules,
            roles,
            int(problem.rng.integers(2**63)),
        )
        for start, roles in zip(changes, problem.folds, strict=True)
    ]
