"""What the plain columns leave unexplained, and whether a derived feature explains any of it."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from skstump._core.chance import evidence
from skstump._core.holdout import HELD_OUT, deal_folds
from skstump._core.objective import Objective
from skstump._core.problem import Problem
from skstump._core.say import as_judge
from skstump._input import TrainingSet
from skstump._learners.forest import predict_by_pilot
from skstump._learners.wild_targets import clip_at_a_gap
from skstump._rules import CORE
from skstump.losses import Loss, SquaredError


def residuals_after_starts(training: TrainingSet, loss: Loss) -> TrainingSet:
    """Return the rows as a regression on what an exposure and an offset leave unexplained."""
    problem = Problem.of(training, loss, 0, 1)
    residuals, weights = problem.objective.working(np.array(problem.objective.start))
    # Pearson's residuals, since the tests against chance expect equally noisy rows.
    y = residuals * np.sqrt(weights / problem.objective.weights)
    return replace(problem.training, y=y, classes=None)


class Residuals:
    """Targets as (rows, outputs), with a mean of 0. Classes are columns of 0 and 1.

    `hidden` lists the columns that features may be derived from. Nothing is computed until needed.
    """

    def __init__(self, training: TrainingSet, hidden: list[int], n_jobs: int | None) -> None:
        self.training, self.hidden, self.n_jobs = training, hidden, n_jobs

    @cached_property
    def weights(self) -> np.ndarray:
        """No row has a say as large as its weight may be."""
        y, weights = self.training.y, self.training.weights
        if weights is None:
            return np.ones(len(y))
        is_class = self.training.classes is not None
        objective = Objective(SquaredError(), y, weights, self.training.groups, np.zeros(1))
        return as_judge(replace(objective, classify=is_class)).weights

    @cached_property
    def folds(self) -> list[np.ndarray]:
        """The rows that each fold holds out, as masks. There are none without two groups."""
        training = self.training
        if len(training.y) < 2 or (training.groups is not None and not training.groups.any()):
            return []
        # Folds that were balanced in y would make each row's mates tell against it.
        blind = replace(training, y=np.zeros(len(training.y)))
        folds = deal_folds(CORE.derived_folds, blind, np.random.default_rng(0))
        return [roles == HELD_OUT for roles in folds]

    @cached_property
    def targets(self) -> np.ndarray:
        """Each output has the same spread, so that neither its unit nor its origin matters."""
        y, classes = self.training.y, self.training.classes
        if classes is not None:
            return self._centre(y[:, None] == np.arange(len(classes) == 2, len(classes)))
        y = y.reshape(len(y), -1)
        return self._standardise(y)

    @cached_property
    def tame(self) -> np.ndarray:
        """The targets less their prediction from the other columns, without any wild one."""
        training, targets = self.training, self.targets
        if training.classes is None:
            targets = np.column_stack([clip_at_a_gap(y, training.groups) for y in targets.T])
            targets = self._standardise(targets)
            training = replace(training, y=targets if targets.shape[1] > 1 else targets[:, 0])
        if len(self.hidden) == training.X.shape[1]:
            return self._centre(targets)
        X = training.X.copy("K")
        X[:, self.hidden] = 0
        votes = predict_by_pilot(replace(training, X=X, weights=self.weights), self.n_jobs)
        votes = votes.reshape(len(X), -1)
        votes = self._centre(np.where(np.isnan(votes), np.nanmean(votes, axis=0), votes))
        # A forest that has learnt nothing would only add its noise.
        products = [self._mean(votes * other).sum() for other in (targets, votes)]
        return self._centre(targets - np.clip(products[0] / (products[1] or 1), 0, 1) * votes)

    def beats_chance(self, targets: np.ndarray, guesses: np.ndarray, rows: np.ndarray) -> bool:
        """Tell whether held-out guesses of these targets are better than 0, in some rows."""
        n_outputs, groups = targets.shape[1], self.training.groups
        if not guesses[rows].any():
            return False
        units = (rows if groups is None else groups[rows]).repeat(n_outputs)
        weights = self.weights[rows].repeat(n_outputs)
        objective = Objective(SquaredError(), targets[rows].ravel(), weights, units, np.zeros(1))
        change = guesses[rows].reshape(1, -1)
        return evidence(objective, objective.start, change) > CORE.derived_evidence

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return np.average(values, axis=0, weights=self.weights)

    def _centre(self, values: np.ndarray) -> np.ndarray:
        return values - self._mean(values)

    def _standardise(self, values: np.ndarray) -> np.ndarray:
        values = values / (np.abs(values).max(axis=0) + np.finfo(float).tiny)  # squares overflow
        values = self._centre(values - values[0])  # a constant becomes exactly 0
        return values / (np.sqrt(self._mean(values**2)) + np.finfo(float).tiny)
