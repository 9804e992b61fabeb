"""A plain forest, and the stages that correct its bias."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skstump._core.driver import Stopping, drive
from skstump._core.say import as_judge
from skstump._core.scaling import make_objective
from skstump._learners.forest import Bagging, measure_importances, vote_out_of_bag
from skstump._learners.iterated_bagging.learner import IteratedBagging
from skstump._model.votes import Votes, scale_votes, unit_of
from skstump._rules import CORE, FOREST
from skstump.losses import SquaredError
from skstump.trees import Forest
from skstump.trees.packed import Batch, Joiner, scale_leaves


class Debiased(NamedTuple):
    #: The trees of all stages, whose mean is the sum of the stages.
    forest: Forest
    steps: np.ndarray
    #: Each stage's out-of-bag votes, times its step.
    votes: list[Votes]


def fit_debiased(bagging: Bagging, max_stages: int, report: Callable[..., object]) -> Debiased:
    training, n_trees = bagging.training, bagging.settings.n_estimators
    objective, unit = as_judge(make_objective(SquaredError(), training)), unit_of(training.y)
    first_trees = itertools.count(0, n_trees)

    def grow(y: np.ndarray) -> tuple[Batch, Votes]:
        first, stage = next(first_trees), replace(bagging, training=replace(training, y=y))
        report(0, first + n_trees)
        forest = stage.grow(report, first)
        votes = vote_out_of_bag(stage, forest, unit, first)
        return measure_importances(stage, forest, first).packed, votes

    def correct(residuals: np.ndarray, _: np.ndarray) -> tuple[tuple[Batch, Votes], np.ndarray]:
        batch, votes = grow(residuals * objective.unit)
        return (batch, votes), votes.mean / objective.unit

    stages = [(grow(training.y), 1.0, 1.0)]
    # A row that was never out of bag has no residual, and no say.
    scores = (stages[0][0][1].mean - objective.origin) / objective.unit
    if (is_seen := ~np.isnan(scores)).any():
        seen = replace(objective, weights=objective.weights * is_seen)
        left = seen.after(np.where(is_seen, scores, seen.targets)[None])
        learner = IteratedBagging(left, correct, CORE.clear_evidence)
        if (gain := seen.level() - learner.level) > 0:
            drive(learner, Stopping(max_stages - 1, 1, FOREST.worth_another_stage))
            stages, learner.stages = [(stages[0][0], 1.0, gain), *learner.stages], []
    steps = np.array([step for _, step, _ in stages])
    votes = [scale_votes(votes, step) for (_, votes), step, _ in stages]
    forest = Forest.from_packed(_join(stages, n_trees), training.extractor, training.schema)
    return Debiased(forest, steps, votes)


def _join(stages: list[tuple[tuple[Batch, Votes], float, float]], n_trees: int) -> Batch:
    """Make one forest whose mean is the sum of the stages. Empties the list, to free them."""
    n_stages, total_gain = len(stages), sum(gain for _, _, gain in stages)
    joiner = Joiner(n_stages * n_trees)
    while stages:
        (batch, _), step, gain = stages.pop(0)
        scale_leaves(batch.trees, step * n_stages)
        gains = np.rint(batch.gains * (gain / total_gain)).astype(np.int64)
        joiner.add(batch._replace(gains=gains))
    return joiner.finish()
