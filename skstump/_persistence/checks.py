"""What a file may hold that does not check itself. Forests and records do, as they are built."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from skstump._estimators.base import Estimator
from skstump._input import Column, Schema
from skstump._input.calendar import Calendar
from skstump._input.columns import KINDS
from skstump._input.dates import ORDERS
from skstump._record import is_array, require
from skstump.extractors import (
    FeatureExtractor,
    HaarFeatures,
    LinearCombinations,
    PixelDifferences,
)
from skstump.impute import ForestImputer
from skstump.inspection import Scorecard
from skstump.trees import Forest

#: Beyond this, a forest needs a stored value for each output: they cost memory at every prediction.
_FREE_OUTPUTS = 2**16


def check_model(model: Any) -> None:
    """Raise unless this is a fitted model of the kinds that a file holds."""
    if not isinstance(model, Estimator | ForestImputer | Forest | FeatureExtractor | Scorecard):
        raise TypeError(
            "model must be a skstump estimator, a Scorecard, a Forest or a FeatureExtractor; "
            f"got {type(model).__name__}. Keep anything else, such as a Pipeline, with skops.io, "
            "pickle or joblib."
        )
    if not isinstance(model, Forest | Scorecard) and not _is_fitted(model):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")


def check_part(part: Any) -> None:
    """Raise ValueError if this object, whose own parts have been checked, contradicts itself."""
    if isinstance(part, Schema):
        _check_schema(part)
    elif isinstance(part, Forest):
        trees = part.packed.trees
        require(
            trees.n_outputs <= _FREE_OUTPUTS + len(trees.nodes) + len(trees.leaf_values), "size"
        )
    elif isinstance(part, FeatureExtractor) and _is_fitted(part):
        _check_extractor(part)
    elif isinstance(part, Estimator) and _is_fitted(part):
        require(is_classifier(part) == bool(part.fitted_.link.n_classes), "list of classes")
        part.history_.check(part.fitted_)


def _is_fitted(model: Any) -> bool:
    if isinstance(model, FeatureExtractor):
        return hasattr(model, "n_features_")
    return "fitted_" in vars(model)


def _check_column(column: Column) -> None:
    levels, has_levels = column.levels, column.kind in ("category", "ordered")
    require(column.kind in KINDS and has_levels == bool(levels), "kind of column")
    orders = ("", *ORDERS) if column.kind == "date" else ("",)
    require(column.date_order in orders, "order of dates")
    used = set(map(type, levels))
    is_text = all(issubclass(kind, str) for kind in used)
    require(is_text or all(issubclass(kind, int | float) for kind in used), "type of level")
    require(len(set(levels)) == len(levels) and all(x == x for x in levels), "list of levels")


def _check_schema(schema: Schema) -> None:
    require(schema.columns, "list of columns")
    for column in {id(column): column for column in schema.columns}.values():
        _check_column(column)
    positions = range(len(schema.columns))
    require(all(type(j) is int and j in positions for j in schema.had_missing), "list of gaps")
    sources = [each.column for each in schema.derived]
    require(len(set(sources) & set(positions)) == len(sources), "list of derived features")
    for each in schema.derived:
        kind = "date" if isinstance(each, Calendar) else "category"
        require(schema.columns[each.column].kind == kind, "list of derived features")
    for names in (schema.names, schema.other_labels):
        require(names is None or len(names) == len(schema.columns), "list of names")
    require(len(set(schema.names or ())) == len(schema.names or ()), "list of names")


def _check_extractor(extractor: Any) -> None:
    sizes = [extractor.n_features_]
    if type(extractor) in (PixelDifferences, HaarFeatures):
        sizes += [extractor.height_, extractor.width_]
    require(all(isinstance(size, Integral) and int(size) > 0 for size in sizes), "extractor")
    if type(extractor) is LinearCombinations:
        shape = np.shape(extractor.center_)
        require(is_array(extractor.center_, "f", shape) and len(shape) == 1, "center_")
        require(is_array(extractor.scale_, "f", shape) and (extractor.scale_ > 0).all(), "scale_")
        require(is_array(extractor.names_, "U", shape), "names_")
        columns = extractor.columns_
        require(is_array(columns, "i", (np.size(columns),)) and len(columns), "columns_")
        require(columns.min() >= 0 and columns.max() < shape[0], "columns_")
