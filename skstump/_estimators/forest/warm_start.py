"""Add trees to a fitted forest: check that they can join it, and read the rows as it did."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from skstump._core.holdout import Sampling
from skstump._input import TrainingSet
from skstump._learners.forest import ForestSettings


def resume(
    fitted: Any, training: TrainingSet, X: Any, settings: ForestSettings
) -> tuple[TrainingSet, tuple[Sampling, ...], int | None]:
    """Plan the trees that follow those of `fitted`, a snapshot.

    Returns the training set, the runs of trees with the new ones last, and the hash of the data if
    that stays the same.
    """
    training = _read_as_before(fitted, training, X, settings.n_estimators)
    if settings.n_estimators == len(fitted.forest_.trees):
        message = "This warm start adds no trees. Raise n_estimators, or set warm_start=False."
        warnings.warn(message, stacklevel=3)
    history = fitted.history_
    rows = history.recall(fitted.fitted_, training.X, training.y)
    if same_data := rows is not None:
        training = replace(training, X=rows)
    runs = _join_runs(history.runs, settings.sample(training), same_data)
    # An extractor's samples are hashed through the features in use, and those will change.
    return training, runs, history.fingerprint if same_data and training.schema else None


def _read_as_before(fitted: Any, training: TrainingSet, X: Any, n_estimators: int) -> TrainingSet:
    model, earlier = fitted.fitted_, fitted.forest_
    if n_estimators < len(earlier.trees):
        raise ValueError(
            f"n_estimators must be at least the {len(earlier.trees)} trees already grown when "
            f"warm_start=True; got {n_estimators}."
        )
    if training.classes is not None:
        same_targets = np.array_equal(training.classes, fitted.classes_)
    else:
        same_targets = training.y[0].size == (earlier.n_outputs or 1)
    if not same_targets or type(training.extractor) is not type(fitted.feature_extractor_):
        raise ValueError(
            "warm_start=True needs the classes, outputs and feature_extractor of the first fit."
        )
    schema = model.schema
    if schema and training.schema and len(schema.columns) == len(training.schema.columns):
        model = model.with_schema(schema.filled_from(training.schema, earlier.tested_columns()))
    rows = model.read_kept(X, training.kept, type(fitted).__name__)
    wanted, obeyed = training.constraints, fitted.history_.constraints
    if wanted is not None:  # this fit may have derived other features than the first
        wanted = np.pad(wanted[: model.n_columns], (0, rows.shape[1] - model.n_columns))
    if wanted is not None and (obeyed is None or (wanted != obeyed)[wanted != 0].any()):
        raise ValueError(
            "warm_start=True cannot add to monotonic_cst: the trees already grown need not "
            "obey it. Fit with warm_start=False."
        )
    reading = {name: getattr(model, name) for name in ("schema", "extractor", "names", "n_columns")}
    return replace(training, X=rows, constraints=wanted, **reading)


def _join_runs(runs: tuple[Sampling, ...], new: Sampling, same_data: bool) -> tuple[Sampling, ...]:
    """Extend the last run of trees if the new ones see the same rows, drawn the same way.

    `new` counts all the trees, as a first fit would.
    """
    n_trees = new.n_trees
    if same_data and runs[-1].draws_like(new):
        runs, last, attempts = runs[:-1], runs[-1], runs[-1].attempts
        if attempts is not None and new.attempts is not None:
            attempts = np.append(attempts, new.attempts[len(attempts) :])
        new = replace(last, attempts=attempts)
    return *runs, replace(new, n_trees=n_trees - sum(run.n_trees for run in runs))
