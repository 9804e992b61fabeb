"""What a learner hands to the blend."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skstump._core.holdout import TRAINING
from skstump._core.problem import Problem
from skstump._model import Term


class Member(NamedTuple):
    """A model that has not been weighed. It adds `offset + term` to the objective's start."""

    term: Term
    #: What it adds for each training row when that row is held out, as (outputs, rows).
    held_out: np.ndarray
    #: The same for the rows of `Problem.judges`, each from the fold that holds it out.
    judged: np.ndarray
    #: By column: about how much of the mean loss it removes.
    gains: np.ndarray
    offset: np.ndarray | float = 0.0
    #: By row, for a regressor. `held_out` comes from some of the folds or trees, and varies by so
    #: much about what all of them would give for a row that none had seen.
    variance: np.ndarray | float = 0.0


def variance_of_folds(problem: Problem, changes: Iterable[np.ndarray]) -> np.ndarray | float:
    """Return `Member.variance`, given what each averaged fold adds to the start of every row.

    No row is new to two folds. But the folds that trained on a row disagree about it too, only by
    less, since each has been pulled to its target. Their errors shrink alike, which tells
    by how much. The estimate runs high where a fold fits its own rows almost exactly.
    """
    objective, is_held_out = problem.judge, np.array(problem.folds[problem.averaged]).T != TRAINING
    n_rows, n_folds = is_held_out.shape
    if objective.loss.link != "identity" or n_folds < 3:
        return 0.0
    errors = (objective.targets - objective.start[0])[:, None] - np.column_stack(list(changes))
    trained = errors[~is_held_out].reshape(n_rows, n_folds - 1)
    held_out = np.average(np.abs(errors[is_held_out]), weights=objective.weights)
    fitted = np.average(np.abs(trained).mean(axis=1), weights=objective.weights)
    return (trained / (fitted or 1.0)).var(axis=1, ddof=1) * held_out**2 * (1 - 1 / n_folds)
