"""Whether the parts of a model fit together. Forests and records check their own insides."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError

from skstump._core.holdout.bags import Sampling
from skstump._estimators.base import Estimator
from skstump._estimators.blend.base import BlendedForest
from skstump._estimators.booster.base import StumpBooster
from skstump._estimators.forest.base import FittedForest
from skstump._input import Column, Schema
from skstump._input.columns import KINDS
from skstump._model.intervals import Calibration
from skstump._model.sums import widen_schema
from skstump.extractors import (
    DenseExtractor,
    FeatureExtractor,
    HaarFeatures,
    LinearCombinations,
    PixelDifferences,
)
from skstump.inspection import Scorecard
from skstump.steps import StepModel
from skstump.trees import Forest

#: Beyond this, a forest needs a stored value for each output: they cost memory at every prediction.
_FREE_OUTPUTS = 2**16


def check_model(model: Any) -> None:
    """Raise unless this is a fitted model of the kinds that a file holds."""
    if not isinstance(model, Estimator | Forest | FeatureExtractor | Scorecard):
        raise TypeError(
            "model must be a skstump estimator, a Scorecard, a Forest or a FeatureExtractor; "
            f"got {type(model).__name__}. Keep anything else with pickle or joblib."
        )
    if not isinstance(model, Forest | Scorecard) and not _is_fitted(model):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")


def check_part(part: Any) -> None:
    """Raise ValueError if this object, whose own parts have been checked, contradicts itself."""
    if isinstance(part, Schema):
        _check_schema(part)
    elif isinstance(part, Forest):
        trees = part.packed.trees
        _require(
            trees.n_outputs <= _FREE_OUTPUTS + len(trees.nodes) + len(trees.leaf_values), "size"
        )
    elif isinstance(part, FeatureExtractor) and _is_fitted(part):
        _check_extractor(part)
    elif isinstance(part, Estimator) and _is_fitted(part):
        _check_estimator(part)


def _is_fitted(model: Any) -> bool:
    if isinstance(model, FeatureExtractor):
        return hasattr(model, "n_features_")
    return "schema_" in vars(model)


def _check_column(column: Column) -> None:
    levels, has_levels = column.levels, column.kind in ("category", "ordered")
    _require(column.kind in KINDS and has_levels == bool(levels), "kind of column")
    used = set(map(type, levels))
    is_text = all(issubclass(kind, str) for kind in used)
    _require(is_text or all(issubclass(kind, int | float) for kind in used), "type of level")
    _require(len(set(levels)) == len(levels) and all(x == x for x in levels), "list of levels")


def _check_schema(schema: Schema) -> None:
    _require(schema.columns and set(map(type, schema.columns)) == {Column}, "list of columns")
    for column in {id(column): column for column in schema.columns}.values():
        _check_column(column)
    positions = range(len(schema.columns))
    _require(all(type(j) is int and j in positions for j in schema.had_missing), "list of gaps")
    for names in (schema.names, schema.other_labels):
        is_whole = type(names) is tuple and len(names) == len(schema.columns)
        _require(names is None or (is_whole and set(map(type, names)) == {str}), "list of names")
    _require(len(set(schema.names or ())) == len(schema.names or ()), "list of names")


def _check_extractor(extractor: Any) -> None:
    sizes = [extractor.n_features_]
    if type(extractor) in (PixelDifferences, HaarFeatures):
        sizes += [extractor.height_, extractor.width_]
    _require(all(isinstance(size, Integral) and int(size) > 0 for size in sizes), "extractor")
    if type(extractor) is LinearCombinations:
        shape = np.shape(extractor.center_)
        _require(_is_array(extractor.center_, "f", shape) and len(shape) == 1, "center_")
        _require(_is_array(extractor.scale_, "f", shape) and (extractor.scale_ > 0).all(), "scale_")
        _require(_is_array(extractor.names_, "U", shape), "names_")
        columns = extractor.columns_
        _require(_is_array(columns, "i", (np.size(columns),)) and len(columns), "columns_")
        _require(columns.min() >= 0 and columns.max() < shape[0], "columns_")


def _check_estimator(model: Any) -> None:
    fitted = vars(model)
    schema, extractor = model.schema_, model.feature_extractor_
    width, names = fitted.get("n_features_in_"), fitted.get("feature_names_in_")
    _require(_is_fitted(extractor), "extractor")
    _require((schema is not None) == (type(extractor) is DenseExtractor), "schema")
    if names is not None:
        _require(
            _is_array(names, "O", (width,)) and set(map(type, names)) == {str}, "list of names"
        )
    if schema is not None:
        _require(width == len(schema.columns) == extractor.n_features_, "number of columns")
        _require(schema.names == (None if names is None else tuple(names)), "list of names")

    families = {
        FittedForest: _check_forest,
        StumpBooster: _check_booster,
        BlendedForest: _check_blend,
    }
    family = next(family for family in families if isinstance(model, family))
    shape = families[family](model)
    if isinstance(model, ClassifierMixin):
        classes = fitted["classes_"]
        _require(classes.ndim == 1 and len(classes), "list of classes")
        _require(shape == (classes.shape if len(classes) > 2 else ()), "number of classes")
        _require(len(classes) > 1 or _is_zero(model), "number of classes")
    else:
        _require("classes_" not in fitted and (family is FittedForest or not shape), "output")


def _is_zero(model: Any) -> bool:
    """Tell whether a classifier can never point to a second class."""
    if isinstance(model, FittedForest):
        return not model.forest_.packed.trees.nodes.any()
    if isinstance(model, BlendedForest):
        return not model.blend_.models
    return not model.model_.functions and model.model_.intercept <= 0


def _check_forest(model: Any) -> tuple[int, ...]:
    """Return the shape of one row's prediction."""
    forest, runs = model.forest_, model.sampling_
    n_outputs = forest.n_outputs
    shape = (n_outputs,) if n_outputs else ()
    _require(runs and all(isinstance(run, Sampling) for run in runs), "sampling")
    _require(sum(run.n_trees for run in runs) == len(forest.trees), "number of trees")
    n_columns = len(forest.used_features) if model.schema_ is None else model.n_features_in_
    _require(len(forest.packed.gains) == n_columns, "list of gains")
    by_class = np.shape(getattr(model, "classes_", 0))
    for run in runs:
        _require(not run.by_class or (by_class and np.shape(run.weights) == by_class), "weight")
    _require(_is_array(getattr(model, "target_range_", np.zeros(2)), "f", (2,)), "range")
    if not isinstance(results := model.out_of_bag_, str):
        rows = (runs[0].n_rows,)
        _require(_is_array(results.prediction, "f", rows + shape), "out-of-bag prediction")
        _require(_is_array(results.counts, "iu", rows), "out-of-bag count")
        if results.calibration is not None:
            _check_calibration(results.calibration, model)
    return shape


def _check_calibration(calibration: Any, model: Any) -> None:
    """Check a forest's calibration: of sets for a classifier, and of intervals for a regressor."""
    is_for_intervals = isinstance(calibration, Calibration)
    _require(is_for_intervals != isinstance(model, ClassifierMixin), "calibration")
    if is_for_intervals:
        forest, noise = model.forest_, calibration.noise
        _require(not forest.n_outputs and not noise.n_outputs, "calibration")
        _require(len(forest.trees) % calibration.n_stages == 0, "calibration")
        _require(noise.fitted_schema == model.schema_, "calibration")
        _require((noise.used_features is None) == (forest.used_features is None), "calibration")
        if noise.used_features is not None and len(noise.used_features):
            forest.feature_extractor.check_features(noise.used_features)


def _check_booster(model: Any) -> tuple[int, ...]:
    """Return the shape of one row's score."""
    steps, stumps, schema = model.model_, model.stumps_, model.schema_
    if schema is None:
        features = model.used_features_
        _require(features.ndim == 2 and features.dtype in (np.int64, np.float64), "used_features_")
        _require(len(features) == steps.n_features, "number of features")
        if len(features):
            model.feature_extractor_.check_features(features)
    else:
        _require(len(schema.columns) == steps.n_features, "number of features")
    _check_levels(steps, schema)
    shift = vars(model).get("pair_intercept_", steps.intercept)
    _require(np.shape(shift) == np.shape(steps.intercept), "pair_intercept_")

    used = np.union1d(stumps.feature, steps.pair_features)
    _require(np.array_equal(used, steps.features), "stump's feature")
    _require((stumps.output < np.size(steps.intercept)).all(), "stump's output")
    _require((stumps.round < model.n_iter_).all(), "stump's round")
    n_levels = (schema.n_levels if schema else np.zeros(steps.n_features, int))[stumps.feature]
    _require((np.isnan(stumps.threshold) == (n_levels > 0)).all(), "stump's threshold")
    n_special = np.array([len(function.special) for function in steps.functions], int)
    n_codes = n_levels + n_special[steps.features.searchsorted(stumps.feature)]
    _require((stumps.left_levels < n_codes.repeat(stumps.n_left_levels)).all(), "stump's level")
    if population := vars(model).get("population_"):
        _require(np.isfinite(population.log_odds_shift), "population")
        for shares, function in zip(population.shares, steps.functions, strict=True):
            _require(_is_array(shares, "f", function.all_scores.shape), "population")
    _require(_is_array(model.feature_importances_, "f", (steps.n_features,)), "importance")
    _require(_is_array(model.train_score_, "f", (model.n_iter_,)), "train_score_")
    held_out = model.validation_score_
    _require(any(_is_array(held_out, "f", (n,)) for n in (0, model.n_iter_)), "validation_score_")
    return np.shape(steps.intercept)


def _check_levels(steps: StepModel, schema: Schema | None) -> None:
    axes = zip(steps.pair_features.flat, (a for p in steps.pairs for a in p.axes), strict=True)
    parts: list[tuple[int, Any]] = [*steps.functions_by_column().items(), *axes]
    for column, part in parts:
        levels = (schema and schema.columns[column].levels) or None
        _require(part.levels == levels, "list of levels")


def _check_blend(model: Any) -> tuple[int, ...]:
    """Return the shape of one row's score."""
    blend, schema, members = model.blend_, model.schema_, model.members_
    _require(schema is not None and len(members) == len(blend.models), "list of members")
    _require(all([*map(type, item)] == [str, float] for item in members.items()), "list of members")
    for member in blend.models:
        _require(member.n_features == len(schema.columns), "number of features")
        if isinstance(member, StepModel):
            _check_levels(member, schema)
        else:
            wide = widen_schema(schema, len(member.combinations))
            _require(member.forest.fitted_schema == wide, "schema")
    _require(_is_array(model.feature_importances_, "f", (len(schema.columns),)), "importance")
    if not isinstance(model, ClassifierMixin):
        _require(_is_array(model.target_range_, "f", (2,)), "range")
        _require(model.calibration_.n_stages == 1, "calibration")
        for forest in (model.spread_forest_, model.calibration_.noise):
            _require(forest.fitted_schema == schema and not forest.n_outputs, "calibration")
    return blend.offset.shape if len(blend.offset) > 1 else ()


def _is_array(array: Any, kinds: str, shape: tuple) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind in kinds and array.shape == shape


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"the model has a missing or invalid {what}.")
