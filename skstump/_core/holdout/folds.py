"""Which rows train and which are held out in each fold of the cross-validation."""

from typing import Any

import numpy as np

from skstump._input import TrainingSet
from skstump._input.parameters import check_integer
from skstump._kernels.boosting.state import HELD_OUT, TRAINING


def check_cv(cv: Any) -> None:
    """Refuse a `cv` that is not a number of folds, a splitter or a collection of splits."""
    is_splitter = hasattr(cv, "split") or hasattr(cv, "__iter__")
    if not is_splitter or isinstance(cv, str | bytes | type):
        check_integer("cv", cv, 2, also=["auto"])


def deal_folds(n_folds: int, training: TrainingSet, rng: np.random.Generator) -> list[np.ndarray]:
    """Return each fold's role for every row. Units are dealt by size and then target, evenly."""
    groups = np.arange(len(training.y)) if training.groups is None else training.groups
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise ValueError("n_estimators='auto' needs at least two groups, or X_val.")
    order = rng.permutation(len(sizes))
    order = order[np.lexsort((np.bincount(groups, training.y)[order], -sizes[order]))]
    n_folds = min(n_folds, len(order))
    turns = np.tile(np.arange(n_folds), (len(order) // n_folds + 1, 1))
    folds = np.empty(len(order), np.int64)
    folds[order] = rng.permuted(turns, axis=1).ravel()[: len(order)]
    folds = folds[groups]
    return [np.where(folds == k, HELD_OUT, TRAINING).astype(np.int8) for k in range(n_folds)]


def follow_splitter(cv: Any, training: TrainingSet) -> list[np.ndarray]:
    """Return each split's roles. Splits count all the rows given, those of zero weight too.

    Where some rows train more often than others, as old rows do in a split by time, the folds' mean
    would slight the others. Then one last fold is added, in which every row trains.
    """
    n_rows, kept = training.n_given, slice(None) if training.kept is None else training.kept
    if hasattr(cv, "split"):  # the dropped rows get some class, and a group of their own
        y, groups = np.full(n_rows, training.y[0]), {}
        y[kept] = training.y
        if training.given_groups is not None:
            groups["groups"] = np.full(n_rows, -1)
            groups["groups"][kept] = training.given_groups
        cv = cv.split(np.empty((n_rows, 1)), y, **groups)
    folds = []
    for split in cv:
        roles = np.zeros(n_rows, np.int8)
        try:
            train, test = split
            roles[np.asarray(test)] = HELD_OUT
            overlaps = roles[np.asarray(train)].any()
            roles[np.asarray(train)] = TRAINING
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"cv must give positions of the {n_rows} rows, as (train, test) pairs: {error}"
            ) from None
        if overlaps or TRAINING not in roles or HELD_OUT not in roles:
            raise ValueError("Each split of cv must have training rows, and other rows to test.")
        if TRAINING in roles[kept] and HELD_OUT in roles[kept]:
            folds.append(roles[kept])
    if not folds:
        raise ValueError("cv must give at least one split with rows of positive weight.")
    if np.ptp(sum(roles == TRAINING for roles in folds)):
        folds.append(np.full_like(folds[0], TRAINING))
    return folds
