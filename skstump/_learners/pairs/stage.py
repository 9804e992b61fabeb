"""The stage that fits the pairs, and its result."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skstump._core.holdout.folds import assign_roles
from skstump._kernels.boosting.losses import GIVEN
from skstump._kernels.boosting.state import HELD_OUT
from skstump._kernels.pairs.state import PairRules
from skstump._learners.bins import BinRequest
from skstump._learners.pairs.grid import Grid
from skstump._learners.pairs.ranking import choose_candidates, choose_columns
from skstump._learners.pairs.request import Request
from skstump._learners.pairs.rounds import TRAIN, NumpyPairRounds, Pair, PairRounds
from skstump._learners.pairs.selection import beats_chance, boost_pairs, drop_unhelpful
from skstump._learners.pairs.tables import add_pairs, sum_crosses
from skstump._learners.stumps.fit import StumpFit, count_leaf_rows
from skstump._parallel import progress, run_threads

_LEARNING_RATE, _L2_ROWS = 0.3, 10.0
#: With more rows than this a step is surer, and the rate grows to at most twice its size.
_FEW_ROWS = 3000
#: Below this many scores in a fold, a batch of rounds is too short to pay for threads.
_SCORES_WORTH_THREADS = 500


@dataclass(frozen=True)
class PairFit:
    """The stumps, and the rounds that every fold gave to the pairs that were kept."""

    stumps: StumpFit
    #: The estimator's attributes without the pairs.
    additive: dict[str, Any]
    folds: list[PairRounds]
    pairs: list[Pair]

    def out_of_fold_scores(self) -> np.ndarray:
        """Return each training row's mean raw score from the folds that held it out, or NaN."""
        problem, scores = self.stumps.problem, self.stumps.out_of_fold_scores()
        if not self.pairs:
            return scores
        is_held_out = np.array(problem.folds) == HELD_OUT
        changes = sum(
            (fold.scores[:, : len(rows)] - fold.start[:, : len(rows)]) * rows
            for fold, rows in zip(self.folds, is_held_out, strict=False)
        )
        changes = problem.objective.unit * changes / is_held_out.sum(axis=0).clip(1)
        return scores + changes.T.reshape(scores.shape)

    def attributes(self) -> dict[str, Any]:
        """Return the estimator's fitted attributes, in which the pairs are one last round."""
        fitted, problem = self.additive, self.stumps.problem
        if not self.pairs:
            return fitted
        tables = {p: problem.objective.unit * sum_crosses(self.folds, p) for p in self.pairs}
        model = add_pairs(fitted["model_"], self.folds[0].grid, tables, problem.training.weights)
        losses = np.mean([fold.mean_losses(fold.scores) for fold in self.folds], axis=0)
        training_loss, held_out_loss = problem.objective.restore(losses)
        return fitted | {
            "model_": model,
            "pair_intercept_": model.intercept - fitted["model_"].intercept,
            "n_iter_": fitted["n_iter_"] + 1,
            "train_score_": np.append(fitted["train_score_"], training_loss),
            "validation_score_": np.append(
                fitted["validation_score_"], [held_out_loss] * problem.has_held_out
            ),
            "feature_importances_": self._importances(),
        }

    def _importances(self) -> np.ndarray:
        """Share out the fall in the training loss: the stumps' by gain, a pair's in halves."""
        constant, falls = self.stumps.problem.objective.start[:, None], []
        for fold in self.folds:
            before = fold.mean_losses(np.broadcast_to(constant, fold.start.shape))
            falls.append((before - fold.mean_losses(fold.start))[TRAIN])
        shares = self.additive["feature_importances_"] * max(np.nan_to_num(sum(falls)), 0.0)
        for pair in self.pairs:
            fall = sum(fold.fall_of(pair)[TRAIN] for fold in self.folds)
            shares[self.folds[0].grid.columns[list(pair)]] += max(fall, 0.0) / 2
        return shares / (shares.sum() or 1.0)


def fit_pairs(booster: Any, stumps: StumpFit, request: Request, bins: BinRequest) -> PairFit:
    """Boost the listed pairs, or search for the pairs that help, from each fold's stumps."""
    problem, additive = stumps.problem, stumps.attributes()
    if problem.n_rounds == 0 or problem.training.X.shape[1] < 2:
        return PairFit(stumps, additive, [], [])
    roles, n_outputs = problem.folds, len(problem.objective.start)
    if problem.validation is None and HELD_OUT not in roles[0]:
        roles = assign_roles(booster.cv, problem.training, problem.rng)
    if request.listed is None:
        importances = additive["feature_importances_"]
        columns = choose_columns(importances, len(roles[0]), len(roles) * n_outputs)
    else:
        columns = np.unique(request.listed)
    min_leaf = count_leaf_rows(booster, problem)
    grid = Grid(problem, additive["model_"], columns.tolist(), bins, min_leaf)
    folds = _start_folds(booster, stumps, grid, roles)
    n_threads = problem.n_threads if folds[0].scores.size > _SCORES_WORTH_THREADS else 1

    with progress(None, booster.verbose, "pair round") as report:

        def boost_only(pairs: list[Pair]) -> list[Pair]:
            for fold in folds:
                fold.begin(np.array(pairs), np.arange(len(pairs)))
            boost_pairs(folds, problem.max_rounds, n_threads, report)
            return pairs

        if request.listed is not None:
            pairs = boost_only(list(map(tuple, columns.searchsorted(request.listed).tolist())))
        else:
            shuffled = problem.rng.permutation(len(roles[0]))
            run_threads(lambda f: f.begin(*choose_candidates(f, shuffled)), folds, n_threads)
            boost_pairs(folds, problem.max_rounds, n_threads, report)
            pairs = drop_unhelpful(folds) if beats_chance(folds) else []
            if len(pairs) > request.limit:
                pairs = boost_only(pairs[: int(request.limit)])
    return PairFit(stumps, additive, folds, pairs)


def _start_folds(
    booster: Any, stumps: StumpFit, grid: Grid, roles: list[np.ndarray]
) -> list[PairRounds]:
    problem, objective = stumps.problem, stumps.problem.objective
    rate, l2 = booster.learning_rate, booster.l2_regularization
    growth = np.clip(math.sqrt(len(roles[0]) / _FEW_ROWS), 1, 2)
    rules = PairRules(
        n_outputs=len(objective.start),
        learning_rate=float(_LEARNING_RATE * growth if rate == "auto" else rate),
        max_step=float(objective.max_step),
        l2=0.0 if l2 == "auto" else min(float(l2), 1e50),
        l2_rows=_L2_ROWS if l2 == "auto" else 0.0,
        min_leaf=float(count_leaf_rows(booster, problem)),
    )
    matrices = [part.X for part in (problem.training, problem.validation) if part is not None]
    starts = [
        np.hstack([stumps.fold_scores(fold, X) for X in matrices])
        for fold in range(len(problem.folds))
    ]
    # Stumps that were fitted once, on all rows, are the start of every fold.
    starts *= len(roles) // len(starts)
    run = NumpyPairRounds if objective.formula.kind == GIVEN else PairRounds
    return [run(problem, grid, rules, *fold) for fold in zip(roles, starts, strict=True)]
