"""Everything that a fit needs, read and checked before any model is touched."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags

from skstump._input import targets
from skstump._input.schema import Schema


@dataclass(frozen=True)
class TrainingSet:
    """The rows of non-zero weight, in canonical form."""

    #: A Matrix, or a FeatureSource if there is a feature extractor.
    X: Any
    #: float64 of shape (n,) or (n, k), or int64 positions in `classes`.
    y: np.ndarray
    #: Positive, with mean 1 and class weights included; None if all are equal.
    weights: np.ndarray | None
    #: int64 from 0, without gaps.
    groups: np.ndarray | None
    #: Where these rows are in the user's input; None if that is all of them.
    kept: np.ndarray | None
    n_given: int
    #: None if there is a feature extractor.
    schema: Schema | None
    classes: np.ndarray | None
    #: int8 for each column; None if none is constrained.
    constraints: np.ndarray | None
    #: Fitted; a DenseExtractor for plain columns.
    extractor: Any
    #: Of the user's X, if it was a table.
    names: tuple[str, ...] | None = None
    n_columns: int | None = None

    def read_target(self, y: Any, n_rows: int, name: str = "y") -> np.ndarray:
        """Read the targets of other rows in the form of `self.y`."""
        return read_known_target(y, n_rows, self.classes, self.y.ndim == 2, name=name)


def read_known_target(
    y: Any,
    n_rows: int,
    classes: np.ndarray | None,
    several: bool,
    kept: np.ndarray | None = None,
    name: str = "y",
) -> np.ndarray:
    """Read targets as numbers, or as positions in the `classes` of an earlier fit."""
    rows: Any = slice(None) if kept is None else kept
    if classes is None:
        return targets.read_numbers(targets.open_target(y, n_rows, several, name)[rows], name)
    labels, codes = targets.read_labels(targets.open_labels(y, n_rows, name)[rows], name)
    position = {label: code for code, label in enumerate(classes.tolist())}
    for label in labels.tolist():
        if label not in position:
            raise ValueError(f"{name} holds the class {label!r}, which the training data lacks.")
    return np.array([position[label] for label in labels.tolist()], np.int64)[codes]


def read_outcomes(
    y: Any, sample_weight: Any, class_weight: Any, n_rows: int, tags: Tags
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None, np.ndarray | None]:
    """Return y, classes, weights and kept, as in `TrainingSet`."""
    classify = tags.estimator_type == "classifier"
    if classify:
        y = targets.open_labels(y, n_rows)
    else:
        y = targets.open_target(y, n_rows, tags.target_tags.multi_output)
    weights = targets.read_weights(sample_weight, n_rows)
    kept = classes = None
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        y, weights = y[kept], weights[kept]
    if not classify:
        y = targets.read_numbers(y, "y")
    else:
        classes, y = targets.read_labels(y)
        if class_weight is not None:
            factors = targets.weigh_classes(class_weight, classes, y, weights)[y]
            weights = factors if weights is None else weights * factors
            if not weights.all():
                rows = np.flatnonzero(weights)
                kept, weights = rows if kept is None else kept[rows], weights[rows]
                remaining, y = np.unique(y[rows], return_inverse=True)
                classes = classes[remaining]
    if weights is not None:
        weights = None if weights.min() == weights.max() else weights / weights.mean()
    return y, classes, weights, kept
