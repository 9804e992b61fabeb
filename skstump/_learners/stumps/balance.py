"""Move the intercept so that the mean prediction is the mean target.

Steps that average 0 on the scale of a log or a logit raise the mean of small predictions. Later
rounds would undo that, but a fit that stops early has none.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from skstump._core.objective import Objective
from skstump._core.problem import Problem
from skstump._learners.stumps.fit import Boosted
from skstump._model import Link
from skstump._model.links import CERTAINTY
from skstump.extractors.source import extract
from skstump.losses import Exponential, Gamma, LogLoss, Poisson, Tweedie
from skstump.losses.base import line_search

#: The losses that estimate a mean, under a link that bends.
_OF_MEANS = (LogLoss, Exponential, Poisson, Gamma, Tweedie)
#: These remove nearly all of the gap, except where the classes are so well separated that the rate
#: says little about the intercept.
_SCALINGS = 8


def balance_means(boosted: Boosted, problem: Problem) -> Boosted:
    """Return the booster with the mean of the training rows, if its loss is about a mean."""
    training, objective, model = problem.training, problem.objective, boosted.model
    has_rounds = len(boosted.training_loss) > 0
    if (not has_rounds and objective.offsets is None) or not _aims_at_the_mean(objective):
        return boosted
    used, n_rows = boosted.used_features, len(training.y)
    tables = (X if used is None else extract(X, used) for X in problem.tables)
    scores = np.concatenate([model.predict(X, problem.n_jobs) for X in tables])
    scores = scores if objective.offsets is None else scores + objective.offsets[0]
    weights, link = objective.weights[:n_rows], Link(objective.loss, training.classes)
    shift: np.ndarray | float
    if objective.loss.link == "log":
        shift = objective.take(slice(n_rows)).shift_to_total(scores[:n_rows])
    elif objective.classify:
        shift = _scale_classes(link, scores[:n_rows], training.y, weights)
    else:
        shift = line_search(LogLoss(), training.y, scores[:n_rows], weights, limit=CERTAINTY)
    boosted = replace(boosted, model=replace(model, intercept=model.intercept + shift))
    if problem.X_val is None or not has_rounds:
        return boosted
    # Without folds, the last losses are those of the model itself.
    scores = (scores + shift - objective.origin).reshape(len(scores), -1).T
    parts = slice(n_rows), slice(n_rows, None)
    last = objective.restore(np.array([objective.take(p).mean_loss(scores[:, p]) for p in parts]))
    return replace(
        boosted,
        training_loss=np.append(boosted.training_loss[:-1], last[0]),
        held_out_loss=np.append(boosted.held_out_loss[:-1], last[1]),
    )


def _aims_at_the_mean(objective: Objective) -> bool:
    """A user's subclass may aim elsewhere, and then has other gradients than its parent."""
    loss = objective.loss
    parent: Any = next((kind for kind in _OF_MEANS if isinstance(loss, kind)), None)
    if parent is None or loss.link != parent.link:
        return False
    return objective.is_compiled or all(
        np.allclose(loss.gradient(y, score), parent.gradient(loss, y, score))
        for _, y, score, _ in objective.outputs(objective.start)
    )


def _scale_classes(
    link: Link, scores: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the shift that iterative scaling gives: each class by its rate over its mean share."""
    totals, shift = np.bincount(y, weights, link.n_classes), np.zeros(scores.shape[1:])
    for _ in range(_SCALINGS):
        fitted = np.einsum("r,rk->k", weights, link.probabilities(scores + shift))
        steps = np.log(
            np.divide(totals, fitted, out=np.ones(len(totals)), where=totals * fitted > 0)
        )
        shift = shift + (steps if shift.ndim else steps[1] - steps[0])
    return shift
