"""What every stage of a booster's fit is given."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skstump._core.objective import Objective
from skstump._input import TrainingSet
from skstump._input.targets import read_weights


class Validation(NamedTuple):
    """The rows given as `X_val`, in the form of the training set's X, y and weights."""

    X: Any
    y: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Problem:
    """The rows, the loss to minimise on them, and how they are divided."""

    training: TrainingSet
    validation: Validation | None
    objective: Objective
    #: For each fold, every row's role: TRAINING, HELD_OUT or 0 for neither. Without
    #: cross-validation there is one fold, in which every row trains.
    folds: list[np.ndarray]
    #: None to let the held-out rows decide.
    n_rounds: int | None
    rng: np.random.Generator
    n_threads: int
    #: A budget for when the held-out rows decide. To use it up is no cause for a warning.
    max_rounds: int | None = None

    @property
    def has_held_out(self) -> bool:
        return self.n_rounds is None or self.validation is not None


def weigh_validation(
    training: TrainingSet,
    rows: tuple[Any, np.ndarray] | None,
    sample_weight: Any,
    sample_weight_val: Any,
    class_weight: Any,
) -> Validation | None:
    """Weigh the validation rows as the training rows are, so that both judge the same loss."""
    if rows is None:
        if sample_weight_val is not None:
            raise ValueError("sample_weight_val needs X_val and y_val.")
        return None
    if sample_weight is not None and sample_weight_val is None:
        raise ValueError(
            "With sample_weight, X_val needs sample_weight_val. Give ones for equal weights."
        )
    X, y = rows
    try:
        weights = read_weights(sample_weight_val, len(y))
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("sample_weight", "sample_weight_val")) from None
    weights = np.ones(len(y)) if weights is None else weights
    if class_weight is not None:
        assert training.classes is not None
        given = read_weights(sample_weight, training.n_given)
        given = given if given is None or training.kept is None else given[training.kept]
        before, after = (
            np.bincount(training.y, each, len(training.classes))
            for each in (given, training.weights)
        )
        weights = weights * (after / np.where(before, before, 1))[y]
    if not weights.any():
        raise ValueError("X_val must have a row of positive weight.")
    return Validation(X, y, weights / weights.mean())
