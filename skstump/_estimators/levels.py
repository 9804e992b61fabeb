"""Forget the levels and the words of the columns that a fitted model never tests."""

from collections.abc import Iterable

import numpy as np

from skstump._input import TrainingSet
from skstump._input.levels import forget_unused
from skstump._model import Model
from skstump.trees import Forest


def forget_levels(
    training: TrainingSet, model: Model, others: Iterable[Forest] = ()
) -> tuple[TrainingSet, Model]:
    """Return the rows and the model without them. Columns that `others` test are in use too."""
    schema, forest = model.schema, model.forest
    if schema is None or not schema.n_levels.any():
        return training, model
    names_things = schema.n_levels[schema.sources] > 0
    if forest and forest.packed.gains[names_things].all():  # saves a pass over its nodes
        return training, model
    used = [part.tested_columns() for part in (*model.terms, *others)]  # type: ignore[attr-defined]
    training = forget_unused(training, np.concatenate([[], *used]))
    assert training.schema is not None
    return training, model.with_schema(training.schema)
