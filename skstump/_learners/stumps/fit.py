"""The stage that fits the stumps, and its result."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skstump._core.driver import Goal
from skstump._core.objective import CERTAINTY
from skstump._core.problem import Problem
from skstump._input.parameters import check_integer
from skstump._kernels.boosting.losses import GIVEN
from skstump._kernels.boosting.state import HELD_OUT, RoundRules
from skstump._learners.stumps.features import ExtractedFeatures, TableFeatures
from skstump._learners.stumps.learner import Fit, boost
from skstump._learners.stumps.numpy_rounds import NumpyRun
from skstump._learners.stumps.recipes import Recipe, choose_recipes
from skstump._learners.stumps.rounds import Run
from skstump._learners.stumps.to_model import SpecialValues, Stumps, collapse, join
from skstump._parallel import progress
from skstump.steps import StepModel
from skstump.stumps import StumpTable

#: A gain below this share of the squared gradients is rounding error.
_LEAST_GAIN = 1e-14
#: The least and the most, as shares of the loss.
_HEAD_START = 0.005, 0.03


@dataclass(frozen=True)
class StumpFit:
    """The stumps of every fold."""

    problem: Problem
    features: TableFeatures | ExtractedFeatures
    rounds: Fit
    special: SpecialValues = field(default_factory=dict)

    @property
    def n_features(self) -> int:
        """How many features the stumps may refer to."""
        if isinstance(self.features, ExtractedFeatures):
            return len(self.features.winners)
        return int(self.problem.training.X.shape[1])

    def model_of(self, stumps: Stumps) -> StepModel:
        """Add up some of the stumps, on the objective's scale."""
        start, schema = self.problem.objective.start, self.problem.training.schema
        return collapse(StumpTable(**stumps), start, self.n_features, schema, self.special)

    def fold_scores(self, fold: int, X: Any) -> np.ndarray:
        """Return one fold's scores of X, as (outputs, rows) on the objective's scale."""
        model = self.model_of(self.rounds.stumps[fold])
        return model.predict(X, self.problem.n_threads).reshape(X.shape[0], -1).T

    def out_of_fold_scores(self) -> np.ndarray:
        """Return each training row's mean raw score from the folds that held it out, or NaN."""
        objective, X = self.problem.objective, self.problem.training.X
        totals, counts = np.zeros((len(objective.start), X.shape[0])), np.zeros(X.shape[0])
        for fold, roles in enumerate(self.problem.folds):
            rows = np.flatnonzero(roles == HELD_OUT)
            totals[:, rows] += self.fold_scores(fold, X[rows])
            counts[rows] += 1
        scores = objective.origin + objective.unit * totals / np.where(counts, counts, np.nan)
        return scores[0] if len(scores) == 1 else scores.T

    def attributes(self) -> dict[str, Any]:
        """Average the folds, and return the estimator's fitted attributes."""
        problem, objective, rounds = self.problem, self.problem.objective, self.rounds
        stumps, fitted = join(rounds.stumps, len(rounds.training_loss)), {}
        for side in ("left_value", "right_value"):
            stumps[side] = stumps[side] * (objective.unit / len(problem.folds))
        if isinstance(self.features, ExtractedFeatures):
            numbers, stumps["feature"] = np.unique(stumps["feature"], return_inverse=True)
            fitted["used_features_"], n_features = self.features.describe(numbers), len(numbers)
        else:
            n_features = problem.training.X.shape[1]
        table = StumpTable(**stumps)
        start = objective.origin + objective.unit * objective.start
        gains = np.bincount(table.feature, table.gain, n_features)
        held_out_loss = rounds.held_out_loss[: None if problem.has_held_out else 0]
        return fitted | {
            "model_": collapse(table, start, n_features, problem.training.schema, self.special),
            "stumps_": table,
            "loss_": objective.loss,
            "train_score_": objective.restore(rounds.training_loss),
            "validation_score_": objective.restore(held_out_loss),
            "n_iter_": len(rounds.training_loss),
            "feature_importances_": gains / (gains.sum() or 1.0),
        }


def fit_stumps(booster: Any, problem: Problem, min_leaf: np.ndarray | None = None) -> StumpFit:
    """Run the rounds of each recipe that the defaults propose, and keep the best.

    `min_leaf` replaces `min_samples_leaf` by a number for each column.
    """
    training, n_threads = problem.training, problem.n_threads
    recipes = choose_recipes(booster, training, problem.objective.loss)
    fewest = count_leaf_rows(booster, problem) if min_leaf is None else min_leaf
    features: TableFeatures | ExtractedFeatures
    if training.schema is not None:
        features = TableFeatures(training, fewest, n_threads)
    else:
        features = ExtractedFeatures(training.X, recipes[0].n_drawn, fewest, problem.rng, n_threads)
    with progress(problem.n_rounds, booster.verbose, "round") as report:
        best = boost(problem, _start_runs(booster, problem, recipes[0]), features, report)
        effort = best.n_done * recipes[0].effort
        for recipe in recipes[1:]:
            goal = Goal(
                best.lowest_loss - _head_start(best), recipe.allowance * effort / recipe.effort
            )
            rival = boost(problem, _start_runs(booster, problem, recipe), features, report, goal)
            best = rival if rival.lowest_loss < goal.loss else best
    if best.is_cut_short:
        warnings.warn(
            "The held-out loss was still falling at the limit on rounds. Raise learning_rate, or "
            "set n_estimators to a larger number than n_iter_.",
            ConvergenceWarning,
            stacklevel=5,
        )
    return StumpFit(problem, features, best)


def count_leaf_rows(booster: Any, problem: Problem) -> int:
    """Return `min_samples_leaf`, which may be a share, as a number of rows."""
    size, n_rows = booster.min_samples_leaf, len(problem.training.y)
    if isinstance(size, float | np.floating) and 0 < size < 1:
        return math.ceil(round(float(size) * n_rows, 9)) or 1  # 0.07 * 100 is a little above 7
    try:
        return min(check_integer("min_samples_leaf", size, 1), n_rows)
    except ValueError:
        accepted = "an integer of at least 1, or a share between 0 and 1"
        raise ValueError(f"min_samples_leaf must be {accepted}; got {size!r}.") from None


def _head_start(fit: Fit) -> float:
    """Return by how much a later recipe must beat this fit's held-out loss.

    The loss is that of single folds. Averaging them helps an earlier, noisier recipe more, and the
    more so the wider the gap between its held-out and its training loss.
    """
    gap = fit.held_out_loss[-1] - fit.training_loss[-1] if len(fit.training_loss) else 0.0
    return float(np.clip(gap / 2, *np.multiply(_HEAD_START, abs(fit.lowest_loss))))


def _start_runs(booster: Any, problem: Problem, recipe: Recipe) -> list[Run]:
    objective, fields = problem.objective, recipe._asdict()
    del fields["allowance"]
    is_discrete, first_share = booster.algorithm == "discrete", fields.pop("first_share")
    if objective.loss.link == "identity" and objective.loss.degree not in (None, 2):
        # These hessians depend on the target's unit, so l2 counts rows of the mean hessian.
        fields.update(l2=0.0, l2_rows=recipe.l2 + recipe.l2_rows)
    rules = RoundRules(
        objective.formula,
        n_outputs=len(objective.start),
        discrete=is_discrete,
        max_step=float(CERTAINTY if is_discrete and objective.classify else objective.max_step),
        least_gain=_LEAST_GAIN,
        shares_cuts=problem.n_rounds is None and recipe.subsample < 1,
        **fields,
    )
    run = NumpyRun if objective.formula.kind == GIVEN else Run
    weights, rng = problem.training.weights, problem.rng
    return [run(objective, rules, weights, roles, rng, first_share) for roles in problem.folds]
