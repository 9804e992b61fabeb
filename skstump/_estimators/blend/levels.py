"""Forget the levels of the columns that a fitted blend never tests."""

from dataclasses import replace
from typing import Any

import numpy as np

from skstump._input import Schema, TrainingSet
from skstump._input.levels import forget_unused_levels
from skstump._model.model import ObliqueForest
from skstump._model.sums import widen_schema
from skstump.steps import StepModel
from skstump.trees import Forest


def forget_levels(training: TrainingSet, fitted: dict[str, Any]) -> tuple[TrainingSet, dict]:
    """Return the training set and the fitted attributes, without those levels.

    A regressor's intervals are predictions too, so the columns that their forests test are in use.
    """
    blend = fitted["blend_"]
    used = [np.empty(0), *map(_tested_columns, blend.models)]
    if has_intervals := "spread_forest_" in fitted:
        spread, calibration = fitted["spread_forest_"], fitted["calibration_"]
        used += [spread.tested_columns(), calibration.noise.tested_columns()]
    training = forget_unused_levels(training, np.concatenate(used))

    schema, models = training.schema, []
    for model in blend.models:
        if isinstance(model, ObliqueForest):
            wide = widen_schema(schema, len(model.combinations))
            model = replace(model, forest=_with_schema(model.forest, wide))
        models.append(model)
    changes = {"blend_": replace(blend, models=tuple(models))}
    if has_intervals:
        noise = _with_schema(calibration.noise, schema)
        changes["spread_forest_"] = _with_schema(spread, schema)
        changes["calibration_"] = replace(calibration, noise=noise)
    return training, fitted | changes


def _tested_columns(model: StepModel | ObliqueForest) -> np.ndarray:
    return model.features if isinstance(model, StepModel) else model.forest.tested_columns()


def _with_schema(forest: Forest, schema: Schema | None) -> Forest:
    return Forest.from_packed(forest.packed, forest.feature_extractor, schema)
