"""Rows that a user holds out, as `X_val`."""

from typing import Any, NamedTuple

import numpy as np

from skstump._input import TrainingSet
from skstump._input.targets import read_weights


class Validation(NamedTuple):
    """In the form of the training set's X, y and weights."""

    X: Any
    y: np.ndarray
    weights: np.ndarray


def weigh_validation(
    training: TrainingSet,
    rows: tuple[Any, np.ndarray] | None,
    sample_weight: Any,
    sample_weight_val: Any,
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
    if training.class_weights is not None:
        weights = weights * training.class_weights[y]
    if not weights.any():
        raise ValueError("X_val must have a row of positive weight.")
    return Validation(X, y, weights / weights.mean())
