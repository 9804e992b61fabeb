"""Everything that a fit needs, read and checked before any model is touched."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import Tags

from skstump._input import targets
from skstump._input.schema import Schema
from skstump._input.starts import Starts


@dataclass(frozen=True)
class TrainingSet:
    """The rows of non-zero weight, in canonical form."""

    #: A Matrix, or a FeatureSource if there is a feature extractor.
    X: Any
    #: float64 of shape (n,) or (n, k), or int64 positions in `classes`.
    y: np.ndarray
    #: Positive, with mean 1 and class weights included; None if all are equal.
    weights: np.ndarray | None
    #: Rows that stay together: the user's groups, or else copies. int64 from 0, without gaps.
    groups: np.ndarray | None
    #: Where these rows are in the user's input; None if that is each of them once.
    kept: np.ndarray | None
    n_given: int
    #: None if there is a feature extractor.
    schema: Schema | None
    #: Of all the given rows, so a class of zero weight has no row in `y`.
    classes: np.ndarray | None
    #: int8 for each column; None if none is constrained.
    constraints: np.ndarray | None
    #: Fitted; a DenseExtractor for plain columns.
    extractor: Any
    #: Of the user's X, if it was a table.
    names: tuple[str, ...] | None = None
    n_columns: int | None = None
    #: The user's `sample_weight` alone, with mean 1; None if all are equal.
    sample_weights: np.ndarray | None = None
    #: The factor that `class_weight` gives each of `classes`, at most 1; None without one.
    class_weights: np.ndarray | None = None
    #: The user's `groups` alone, for a splitter that asks for them.
    given_groups: np.ndarray | None = None
    #: A number that the copies of a row share; None if there are none, or nothing needs to know.
    copies: np.ndarray | None = None
    #: The columns of X that hold an exposure or an offset.
    starts: Starts | None = None

    def take(self, rows: np.ndarray) -> Self:
        """Return some rows of a table, as if they were all that had been given."""
        groups = self.groups
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weights=_to_mean_one(self.weights, rows),
            sample_weights=_to_mean_one(self.sample_weights, rows),
            groups=None if groups is None else np.unique(groups[rows], return_inverse=True)[1],
            given_groups=None,
            copies=None,
            kept=None,
            n_given=len(rows),
        )

    def with_targets(self, y: np.ndarray, weights: np.ndarray) -> Self:
        return replace(self, y=y, weights=_to_mean_one(np.maximum(weights, 1e-300), slice(None)))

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


class Outcomes(NamedTuple):
    """The fields of a `TrainingSet` that come from y and the weights."""

    y: np.ndarray
    classes: np.ndarray | None
    kept: np.ndarray | None
    weights: np.ndarray | None
    sample_weights: np.ndarray | None
    class_weights: np.ndarray | None


def read_outcomes(
    y: Any, sample_weight: Any, class_weight: Any, n_rows: int, tags: Tags
) -> Outcomes:
    """Read the targets and the weights, and leave out the rows of zero weight."""
    sample_weights = weights = targets.read_weights(sample_weight, n_rows)
    classes = class_weights = None
    if tags.estimator_type == "classifier":
        classes, y = targets.read_classes(targets.open_labels(y, n_rows), sample_weights)
        if class_weight is not None:
            class_weights = targets.weigh_classes(class_weight, classes, y, sample_weights)
            weights = class_weights[y] * (1.0 if sample_weights is None else sample_weights)
    else:
        y = targets.open_target(y, n_rows, tags.target_tags.multi_output)
    kept = None if weights is None or weights.all() else np.flatnonzero(weights)
    rows: Any = slice(None) if kept is None else kept
    y = targets.read_numbers(y[rows], "y") if classes is None else y[rows]
    weights, sample_weights = _to_mean_one(weights, rows), _to_mean_one(sample_weights, rows)
    return Outcomes(y, classes, kept, weights, sample_weights, class_weights)


def _to_mean_one(weights: np.ndarray | None, rows: Any) -> np.ndarray | None:
    if weights is None:
        return None
    weights = weights[rows]
    return None if weights.min() == weights.max() else weights / weights.mean()
