"""What every learner that boosts is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skstump._core.holdout import HELD_OUT, TRAINING, Validation
from skstump._core.objective import Objective
from skstump._core.say import as_judge
from skstump._core.scaling import make_objective, with_more_rows
from skstump._input import TrainingSet
from skstump._input.matrices import ColumnReader, column_reader
from skstump.losses import Loss


@dataclass(frozen=True)
class Problem:
    """The rows, the loss to minimise on them, and how they are divided.

    The rows are those of the training set, and then any of `X_val`, which are held out for good.
    """

    training: TrainingSet
    objective: Objective
    #: For each fold, every row's role: TRAINING, HELD_OUT or 0 for neither. The last few may hold
    #: nothing out. These *final* folds take as many steps as the others choose, and are the model.
    folds: list[np.ndarray]
    rng: np.random.Generator
    n_jobs: int | None
    X_val: Any = None
    #: Whether the scores start from an exposure or an offset.
    has_starts: bool = False

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        loss: Loss,
        seed: int,
        n_jobs: int | None,
        validation: Validation | None = None,
    ) -> Self:
        """Return the problem with one fold, in which every training row trains.

        Its tables hide the columns of an exposure or an offset, which go into the objective.
        """
        starts, names = training.starts, training.names

        def split(X: Any) -> tuple[Any, np.ndarray | None]:
            return (X, None) if starts is None else (starts.hide(X), starts.total(X, names))

        X, offsets = split(training.X)
        objective, X_val = make_objective(loss, training, offsets), None
        training = replace(training, X=X, starts=None)
        if validation is not None:
            X_val, offsets = split(validation.X)
            objective = with_more_rows(objective, validation.y, validation.weights, offsets)
        roles = np.full(len(objective.targets), HELD_OUT, np.int8)
        roles[: len(training.y)] = TRAINING
        rng = np.random.default_rng(seed)
        return cls(training, objective, [roles], rng, n_jobs, X_val, starts is not None)

    @property
    def is_constant(self) -> bool:
        """Whether the start leaves nothing to learn."""
        targets, objective = self.objective.targets[: len(self.training.y)], self.objective
        return targets.min() == targets.max() and (objective.offsets is None or objective.classify)

    @property
    def tables(self) -> list[Any]:
        """The features of all rows, one table after another."""
        return [X for X in (self.training.X, self.X_val) if X is not None]

    @cached_property
    def has_final_fold(self) -> bool:
        return self.has_held_out and HELD_OUT not in self.folds[-1]

    @property
    def judged(self) -> slice:
        """The folds whose held-out rows decide."""
        return slice(sum(HELD_OUT in roles for roles in self.folds) or None)

    @property
    def averaged(self) -> slice:
        """The folds whose mean is the model."""
        return slice(self.judged.stop if self.has_final_fold else None, None)

    @cached_property
    def held_out_rows(self) -> list[np.ndarray]:
        """The rows that each of the `judged` folds holds out."""
        return [np.flatnonzero(roles == HELD_OUT) for roles in self.folds[self.judged]]

    @property
    def has_held_out(self) -> bool:
        return HELD_OUT in self.folds[0]

    def reader(self, open_table: Callable[[Any], ColumnReader] = column_reader) -> ColumnReader:
        """Return a function from a column's number to its values in all rows."""
        readers = list(map(open_table, self.tables))
        return lambda column: np.concatenate([read(column) for read in readers])

    @cached_property
    def judge(self) -> Objective:
        """The objective by which held-out rows are judged. A user's `X_val` counts as it is."""
        return as_judge(self.objective) if self.X_val is None else self.objective

    def in_fold(self, roles: np.ndarray) -> Objective:
        """Return the objective with the judge's weights on the rows that a fold holds out."""
        if self.judge is self.objective:
            return self.objective
        weights = np.where(roles == HELD_OUT, self.judge.weights, self.objective.weights)
        return replace(self.objective, weights=weights)

    def judges(self) -> Objective:
        """Return the objective of each fold's held-out rows in turn."""
        return self.judge.take(np.concatenate(self.held_out_rows))

    def by_row(self, left_out: Iterable[np.ndarray]) -> np.ndarray:
        """Return each row's mean over the `averaged` folds that did not train on it.

        Each of them gives its (outputs, rows) for just those rows.
        """
        totals, counts = np.zeros(self.objective.start.shape), np.zeros(len(self.folds[0]))
        for roles, scores in zip(self.folds[self.averaged], left_out, strict=True):
            totals[:, roles != TRAINING] += scores
            counts += roles != TRAINING
        return totals / np.where(counts, counts, np.nan)
