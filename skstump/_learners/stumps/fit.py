"""Let the recipes compete, and average the folds of the best."""

from dataclasses import dataclass, field

import numpy as np

from skstump._core.driver import Goal, Outcome, Stopping, drive
from skstump._core.problem import Problem
from skstump._learners.stumps.features import ExtractedFeatures, Features, TableFeatures
from skstump._learners.stumps.learner import StumpLearner
from skstump._learners.stumps.recipes import Recipe, choose_recipes
from skstump._learners.stumps.settings import StumpSettings
from skstump._learners.stumps.to_model import SpecialValues, Stumps, collapse, join
from skstump._parallel import progress
from skstump._rules import BOOSTER
from skstump.steps import StepModel
from skstump.stumps import StumpTable


@dataclass(frozen=True)
class Boosted:
    """A finished booster, on the user's scale."""

    model: StepModel
    stumps: StumpTable
    #: The mean loss after each round, of the training rows and of any held-out ones.
    training_loss: np.ndarray
    held_out_loss: np.ndarray
    importances: np.ndarray
    #: Whether the held-out loss was still falling at the limit on rounds.
    is_cut_short: bool
    #: With an extractor, the features that the model's columns stand for.
    used_features: np.ndarray | None = None
    #: With pairs, the part of the intercept that they added.
    pair_intercept: np.ndarray | float | None = None


@dataclass(frozen=True)
class StumpFit:
    """The stumps of every fold, on the objective's scale."""

    problem: Problem
    features: Features
    stumps: list[Stumps]
    #: The mean losses, as (training or held out, rounds).
    losses: np.ndarray
    is_cut_short: bool
    special: SpecialValues = field(default_factory=dict)

    @property
    def n_rounds(self) -> int:
        return self.losses.shape[1]

    @property
    def n_features(self) -> int:
        """How many features the stumps may refer to."""
        if isinstance(self.features, ExtractedFeatures):
            return len(self.features.winners)
        return int(self.problem.training.X.shape[1])

    def model_of(self, stumps: Stumps) -> StepModel:
        """Return what some of the stumps add to the objective's start."""
        zeros, schema = np.zeros_like(self.problem.objective.constant), self.problem.training.schema
        return collapse(StumpTable(**stumps), zeros, self.n_features, schema, self.special)

    def changes(self, fold: int) -> np.ndarray:
        """Return what one fold adds to the start of every row of a table, as (outputs, rows)."""
        model, problem = self.model_of(self.stumps[fold]), self.problem
        parts = [model.predict(X, problem.n_jobs).reshape(X.shape[0], -1) for X in problem.tables]
        return np.concatenate(parts).T

    def average(self, unit: float = 1.0) -> Stumps:
        """Return the stumps whose sum is the mean of the folds, times `unit`."""
        folds = self.stumps[self.problem.averaged]
        stumps, factor = join(folds, self.n_rounds), unit / len(folds)
        return stumps | {side: stumps[side] * factor for side in ("left_value", "right_value")}

    def finish(self) -> Boosted:
        problem, objective = self.problem, self.problem.objective
        stumps, n_features, used = self.average(objective.unit), self.n_features, None
        if isinstance(self.features, ExtractedFeatures):
            numbers, stumps["feature"] = np.unique(stumps["feature"], return_inverse=True)
            used, n_features = self.features.describe(numbers), len(numbers)
        table, start = StumpTable(**stumps), objective.origin + objective.unit * objective.constant
        model = collapse(table, start, n_features, problem.training.schema, self.special)
        gains = np.bincount(table.feature, table.gain, n_features)
        training, held_out = objective.restore(self.losses)
        losses = training, held_out[: None if problem.has_held_out else 0]
        return Boosted(model, table, *losses, gains / (gains.sum() or 1.0), self.is_cut_short, used)


def fit_stumps(problem: Problem, settings: StumpSettings) -> StumpFit:
    """Run the rounds of each recipe that the defaults propose, and keep the best."""
    training, n_jobs, min_leaf = problem.training, problem.n_jobs, settings.min_leaf
    first, *rivals = choose_recipes(problem, settings)
    features: Features
    if training.schema is not None:
        features = TableFeatures(training, min_leaf, n_jobs)
    else:
        features = ExtractedFeatures(training.X, first.n_drawn, min_leaf, problem.rng, n_jobs)
    with progress(settings.n_rounds, settings.verbose, "round") as report:

        def run(recipe: Recipe, goal: Goal | None) -> tuple[StumpFit, Outcome]:
            learner = StumpLearner(problem, settings, recipe, features, report)
            outcome = drive(learner, _stopping(problem, settings, recipe, goal))
            fit = StumpFit(problem, features, learner.stumps, learner.losses, outcome.is_cut_short)
            return fit, outcome

        best, outcome = run(first, None)
        lowest, effort = outcome.curve.min(), (len(outcome.curve) - 1) * first.effort
        for recipe in rivals:
            deadline = recipe.allowance * effort / recipe.effort
            goal = Goal(lowest - BOOSTER.head_start * abs(lowest), deadline)
            rival, outcome = run(recipe, goal)
            if outcome.curve.min() < goal.loss:
                best, lowest = rival, outcome.curve.min()
    return best


def _stopping(
    problem: Problem, settings: StumpSettings, recipe: Recipe, goal: Goal | None
) -> Stopping:
    """A round that does more is given less patience."""
    if settings.n_rounds is not None:
        return Stopping(settings.n_rounds)
    patience, price, limit = BOOSTER.patience, 0.0, BOOSTER.most_rounds
    rounds_a_turn = problem.training.extractor.n_features_ / recipe.n_drawn
    if problem.training.schema is None:
        patience, limit = patience / BOOSTER.costly_round, int(limit / BOOSTER.costly_round)
    elif goal is not None and rounds_a_turn <= 1:
        patience /= BOOSTER.costly_round
    elif recipe.n_stumps > 1:
        fewest = min(BOOSTER.fewest_turns * rounds_a_turn, patience)
        patience = max(patience / recipe.n_stumps**0.5, fewest)
        price = BOOSTER.price_of_a_sweep * recipe.n_stumps**2 / rounds_a_turn
    return Stopping(settings.most_rounds or limit, patience, BOOSTER.tolerance, price, goal)
