"""The stage that fits the stumps, and its result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skstump._kernels.boosting.state import GIVEN, HELD_OUT, Rules
from skstump._parallel import progress
from skstump.boosting._defaults import Recipe, best_recipe, choose_recipes
from skstump.boosting._early_stopping import ValidationRows
from skstump.boosting._features import ExtractedFeatures, TableFeatures
from skstump.boosting._loop import Fit, boost
from skstump.boosting._numpy_rounds import NumpyRun
from skstump.boosting._problem import Problem
from skstump.boosting._rounds import Run
from skstump.boosting._table import collapse, join
from skstump.stumps import StumpTable

#: A gain below this share of the squared gradients is rounding error.
_LEAST_GAIN = 1e-14


@dataclass(frozen=True)
class StumpFit:
    """The stumps of every fold."""

    problem: Problem
    features: TableFeatures | ExtractedFeatures
    rounds: Fit

    def fold_scores(self, fold: int, X: Any) -> np.ndarray:
        """Return one fold's scores of X, as (outputs, rows) on the objective's scale."""
        table, start = StumpTable(**self.rounds.stumps[fold]), self.problem.objective.start
        model = collapse(table, start, X.shape[1], self.problem.training.schema)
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
        has_held_out = problem.n_rounds is None or problem.validation is not None
        held_out_loss = rounds.held_out_loss[: None if has_held_out else 0]
        return fitted | {
            "model_": collapse(table, start, n_features, problem.training.schema),
            "stumps_": table,
            "loss_": objective.loss,
            "train_score_": objective.restore(rounds.training_loss),
            "validation_score_": objective.restore(held_out_loss),
            "n_iter_": len(rounds.training_loss),
            "feature_importances_": gains / (gains.sum() or 1.0),
        }


def fit_stumps(booster: Any, problem: Problem) -> StumpFit:
    """Run the rounds of each recipe that the defaults propose, and keep the best."""
    training, n_threads = problem.training, problem.n_threads
    recipes = choose_recipes(booster, training, training.schema is not None)
    features: TableFeatures | ExtractedFeatures
    if training.schema is not None:
        features = TableFeatures(training, booster.max_bins, n_threads)
    else:
        n_drawn = recipes[0].n_drawn
        features = ExtractedFeatures(training.X, n_drawn, booster.max_bins, problem.rng, n_threads)
    fits = []
    with progress(problem.n_rounds, booster.verbose, "round") as report:
        for recipe in recipes:
            runs, validation = _start_runs(booster, problem, recipe), None
            if problem.validation is not None:
                X, y, weights = problem.validation
                validation = ValidationRows(problem.objective, features.reader(X), y, weights)
            fits.append(boost(runs, features, validation, problem.n_rounds, n_threads, report))
    return StumpFit(problem, features, fits[best_recipe([fit.lowest_loss for fit in fits])])


def _start_runs(booster: Any, problem: Problem, recipe: Recipe) -> list[Run]:
    objective = problem.objective
    rules = Rules(
        loss=objective.code,
        n_outputs=len(objective.start),
        discrete=booster.algorithm == "discrete",
        learning_rate=recipe.learning_rate,
        max_step=objective.max_step,
        l2=recipe.l2,
        l2_rows=recipe.l2_rows,
        min_leaf=float(min(booster.min_samples_leaf, len(objective.targets))),
        least_gain=_LEAST_GAIN,
        subsample=recipe.subsample,
        growth=recipe.growth,
        shares_cuts=booster.n_estimators == "auto" and recipe.subsample < 1,
        n_drawn=recipe.n_drawn,
        columns_per_task=1,
    )
    run = NumpyRun if rules.discrete or objective.code == GIVEN else Run
    weights, rng = problem.training.weights, problem.rng
    return [
        run(objective, rules, weights, roles, rng, recipe.first_share) for roles in problem.folds
    ]
