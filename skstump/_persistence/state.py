"""What a file holds of each of our classes. These tables are version 2 of the format.

Nothing here is read off the classes, so a class may gain, rename or drop an attribute without
changing a file. To change what is stored, edit a table and give older files the new form in
`migrations.py`.
"""

import inspect
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from skstump import extractors, losses
from skstump._core.holdout.bags import Sampling
from skstump._estimators import blend, forest
from skstump._estimators import booster as boosting
from skstump._estimators.booster.population import Population
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input import Column, Schema
from skstump._model.distribution import Distribution
from skstump._model.intervals import Calibration
from skstump._model.model import Blend, ObliqueForest
from skstump._model.sets import SetCalibration
from skstump._model.sums import Combinations
from skstump.inspection import Scorecard
from skstump.steps import Axis, PairFunction, StepFunction, StepModel
from skstump.stumps import StumpTable
from skstump.trees import Forest

Array = np.ndarray
Flag = bool | np.bool_


class Absent:
    """Among a field's types, says that a fitted model need not have the field."""


class Record(NamedTuple):
    """A class that is rebuilt by its constructor."""

    cls: type
    #: The stored arguments, with the types that each may have.
    fields: dict[str, Any]

    def take_apart(self, record: Any) -> dict[str, Any]:
        return {name: getattr(record, name) for name in self.fields}

    def build(self, **fields: Any) -> Any:
        _check_fields(fields, self.fields)
        return self.cls(**fields)


class Model(NamedTuple):
    """An estimator or extractor. It is stored as its `parameters` and its fitted `state`."""

    cls: type
    #: For each name in the state, the attribute that holds it and the types that it may have.
    state: dict[str, tuple[str, Any]]

    def take_apart(self, model: Any) -> dict[str, Any]:
        return self.split({key: value for key, value in vars(model).items() if key[0] != "_"})

    def build(self, **fields: Any) -> Any:
        for key in fields["parameters"]:
            if key.startswith("_") or callable(getattr(self.cls, key, None)):
                raise ValueError(f"{self.cls.__name__} has no attribute {key!r} to set.")
        model: Any = object.__new__(self.cls)
        vars(model).update(self.join(**fields))
        return model

    def split(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Any attribute that a user has added goes with the parameters."""
        rest = dict(attributes)
        state = {name: rest.pop(key) for name, (key, _) in self.state.items() if key in rest}
        if "forest" in state:  # which holds these two itself
            del state["schema"], state["feature_extractor"]
        return {"parameters": rest, "state": state}

    def join(self, parameters: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
        """Return the attributes. A parameter that is newer than the file gets its default."""
        if isinstance(trees := state.get("forest"), Forest):
            state |= {"schema": trees.fitted_schema, "feature_extractor": trees.feature_extractor}
        if state:
            _check_fields(state, {name: types for name, (_, types) in self.state.items()})
        if misplaced := parameters.keys() & {key for key, _ in self.state.values()}:
            raise ValueError(f"{min(misplaced)} is not a parameter.")
        defaults = {
            name: parameter.default
            for name, parameter in inspect.signature(self.cls).parameters.items()
            if parameter.default is not parameter.empty
        }
        return defaults | parameters | {self.state[name][0]: state[name] for name in state}


def _check_fields(fields: dict[str, Any], types: dict[str, Any]) -> None:
    for name in sorted(fields.keys() | types.keys()):
        if not isinstance(fields.get(name, Absent()), types.get(name, ())):
            raise ValueError(f"the model has a missing, unknown or invalid {name}.")


ESTIMATOR = {
    "schema": ("schema_", Schema | None),
    "feature_extractor": ("feature_extractor_", extractors.FeatureExtractor),
    "n_features": ("n_features_in_", Integral | Absent),
    "feature_names": ("feature_names_in_", Array | Absent),
}
CLASSIFIER = {"classes": ("classes_", Array)}

_FOREST = ESTIMATOR | {
    "forest": ("forest_", Forest),
    "sampling": ("sampling_", tuple),
    "out_of_bag": ("out_of_bag_", OutOfBag | str),
    "data_hash": ("fingerprint_", Integral),
}
_BREIMAN_FOREST = _FOREST | {"constraints": ("constraints_", Array | None)}
_DEBIASED_FOREST = _FOREST | {
    "n_stages": ("n_stages_", Integral),
    "step_sizes": ("step_sizes_", Array),
    "target_range": ("target_range_", Array),
}

_BOOSTER = ESTIMATOR | {
    "model": ("model_", StepModel),
    "stumps": ("stumps_", StumpTable),
    "loss": ("loss_", losses.Loss),
    "population": ("population_", Population | Absent),
    "n_rounds": ("n_iter_", Integral),
    "training_loss": ("train_score_", Array),
    "held_out_loss": ("validation_score_", Array),
    "importances": ("feature_importances_", Array),
    "pair_intercept": ("pair_intercept_", Array | Real | Absent),
    "used_features": ("used_features_", Array | Absent),
}

_BLEND = ESTIMATOR | {
    "blend": ("blend_", Blend),
    "members": ("members_", dict),
    "importances": ("feature_importances_", Array),
    "out_of_bag_score": ("oob_score_", Real),
}
_BLEND_REGRESSOR = _BLEND | {
    "out_of_bag": ("oob_prediction_", Array),
    "target_range": ("target_range_", Array),
    "spread_forest": ("spread_forest_", Forest),
    "calibration": ("calibration_", Calibration),
}
_BLEND_CLASSIFIER = _BLEND | {
    "out_of_bag": ("oob_decision_function_", Array),
    "calibration": ("calibration_", SetCalibration),
}

_EXTRACTOR = {"n_features": ("n_features_", Integral)}
_IMAGE_EXTRACTOR = _EXTRACTOR | {
    "height": ("height_", Integral | Absent),
    "width": ("width_", Integral | Absent),
}
_LINEAR_EXTRACTOR = _EXTRACTOR | {
    "center": ("center_", Array | Absent),
    "scale": ("scale_", Array | Absent),
    "columns": ("columns_", Array | Absent),
    "names": ("names_", Array | Absent),
}

MODELS = {
    "BreimanForestRegressor": Model(forest.BreimanForestRegressor, _BREIMAN_FOREST),
    "BreimanForestClassifier": Model(forest.BreimanForestClassifier, _BREIMAN_FOREST | CLASSIFIER),
    "DebiasedForestRegressor": Model(forest.DebiasedForestRegressor, _DEBIASED_FOREST),
    "StumpBoostRegressor": Model(boosting.StumpBoostRegressor, _BOOSTER),
    "StumpBoostClassifier": Model(boosting.StumpBoostClassifier, _BOOSTER | CLASSIFIER),
    "BlendedForestRegressor": Model(blend.BlendedForestRegressor, _BLEND_REGRESSOR),
    "BlendedForestClassifier": Model(blend.BlendedForestClassifier, _BLEND_CLASSIFIER | CLASSIFIER),
    "DenseExtractor": Model(extractors.DenseExtractor, _EXTRACTOR),
    "LinearCombinations": Model(extractors.LinearCombinations, _LINEAR_EXTRACTOR),
    "PixelDifferences": Model(extractors.PixelDifferences, _IMAGE_EXTRACTOR),
    "HaarFeatures": Model(extractors.HaarFeatures, _IMAGE_EXTRACTOR),
}

RECORDS = {
    # Tables
    "Schema": Record(
        Schema,
        {
            "names": tuple | None,
            "columns": tuple,
            "other_labels": tuple | None,
            "had_missing": tuple,
        },
    ),
    "Column": Record(Column, {"kind": str, "levels": tuple, "spelled": Flag}),
    # Forests. A `Forest` itself is its `__getstate__`: see `trees/_arrays.py`.
    "Sampling": Record(
        Sampling,
        {
            "seed": int,
            "n_trees": int,
            "n_draws": int,
            "replace": Flag,
            "n_given": int,
            "kept": Array | None,
            "groups": Array | None,
            "weights": Array | None,
            "by_class": Flag,
            "attempts": Array | None,
        },
    ),
    "OutOfBag": Record(
        OutOfBag,
        {
            "prediction": Array,
            "counts": Array,
            "score": Real,
            "calibration": Calibration | SetCalibration | None,
        },
    ),
    "Calibration": Record(
        Calibration,
        {
            "n_stages": Integral,
            "centre": Real,
            "unit": Real,
            "spread_floor": Real,
            "noise": Forest,
            "noise_floor": Real,
            "cuts": Array,
            "cells": tuple,
            "overall": Distribution,
            "lowest": Real,
            "highest": Real,
            "grades": Array,
            "outer_tail": Real,
            "dates": Array,
        },
    ),
    "Distribution": Record(Distribution, {"levels": Array, "values": Array, "size": Real}),
    "SetCalibration": Record(SetCalibration, {"levels": Array, "values": Array, "size": Real}),
    # Boosters
    "StepModel": Record(
        StepModel,
        {
            "intercept": Array | Real,
            "features": Array,
            "functions": tuple,
            "n_features": Integral,
            "pair_features": Array,
            "pairs": tuple,
        },
    ),
    "PairFunction": Record(PairFunction, {"axes": tuple, "scores": Array}),
    "Axis": Record(
        Axis, {"thresholds": Array, "levels": tuple | None, "level_bins": Array, "special": tuple}
    ),
    "StepFunction": Record(
        StepFunction,
        {
            "thresholds": Array,
            "scores": Array,
            "missing": Array | Real,
            "levels": tuple | None,
            "unseen": Array | Real,
            "special": dict,
        },
    ),
    "StumpTable": Record(
        StumpTable,
        {
            "round": Array,
            "output": Array,
            "feature": Array,
            "threshold": Array,
            "missing_left": Array,
            "left_value": Array,
            "right_value": Array,
            "left_share": Array,
            "gain": Array,
            "n_left_levels": Array,
            "left_levels": Array,
            "missing_seen": Array,
            "unseen_level": Array,
        },
    ),
    "Population": Record(Population, {"log_odds_shift": Real, "shares": tuple}),
    "Scorecard": Record(
        Scorecard,
        {
            "estimator": boosting.StumpBoostClassifier,
            "table": StepModel,
            "good_position": Integral,
            "decimals": Integral | None,
        },
    ),
    # Blends
    "Blend": Record(
        Blend, {"models": tuple, "factors": Array, "offset": Array, "origin": Real, "unit": Real}
    ),
    "ObliqueForest": Record(
        ObliqueForest, {"combinations": Combinations, "forest": Forest, "smoothing": Real}
    ),
    "Combinations": Record(
        Combinations, {"columns": Array, "centres": Array, "scales": Array, "coefficients": Array}
    ),
    # Losses
    "SquaredError": Record(losses.SquaredError, {}),
    "Huber": Record(losses.Huber, {"coverage": Real}),
    "Quantile": Record(losses.Quantile, {"quantile": Real}),
    "Poisson": Record(losses.Poisson, {}),
    "Gamma": Record(losses.Gamma, {}),
    "Tweedie": Record(losses.Tweedie, {"power": Real}),
    "LogLoss": Record(losses.LogLoss, {}),
    "Exponential": Record(losses.Exponential, {}),
}
