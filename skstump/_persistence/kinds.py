"""The types that a file may hold: for each its name there, how it comes apart, and is rebuilt.

These names, and the names of the fields, are the format. A class may move or be renamed, but its
entry must go on reading what earlier releases wrote.
"""

import collections
import dataclasses
import datetime as dt
import decimal
import fractions
import inspect
import operator
import pathlib
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from narwhals import dependencies
from scipy import sparse
from sklearn import model_selection

from skstump import boosting, extractors, forest, losses
from skstump._input import Column, Schema
from skstump._optional import import_optional
from skstump._persistence.checks import check_types
from skstump.forest._base import FittedForest
from skstump.forest._intervals import Calibration
from skstump.forest._out_of_bag import OutOfBag
from skstump.forest._sampling import Sampling
from skstump.steps import StepFunction, StepModel
from skstump.stumps import StumpTable
from skstump.trees import Forest


class Kind(NamedTuple):
    name: str
    cls: type | None  # None for pandas' types, which are not imported until they are needed
    take_apart: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]


def _estimator(name: str, cls: type) -> Kind:
    """Parameters go through the constructor, so one that is added later gets its default."""

    def take_apart(model: Any) -> dict[str, Any]:
        public = {key: value for key, value in vars(model).items() if not key.startswith("_")}
        return without_shared(model, public)

    def build(**fields: Any) -> Any:
        parameters = inspect.signature(cls).parameters.keys() & fields.keys()
        model = cls(**{key: fields.pop(key) for key in parameters})
        for key in fields:
            if key.startswith("_") or callable(getattr(cls, key, None)):
                raise ValueError(f"{name} has no attribute {key!r} to set.")
            setattr(model, key, fields[key])
        restore_shared(model)
        return model

    return Kind(name, cls, take_apart, build)


def without_shared(model: Any, state: Any) -> Any:
    """Leave out the attributes that an estimator shares with its `Forest`."""
    if not (isinstance(model, FittedForest) and hasattr(model, "forest_")):
        return state
    return {key: state[key] for key in state if key not in ("schema_", "feature_extractor_")}


def restore_shared(model: Any) -> None:
    if isinstance(model, FittedForest) and hasattr(model, "forest_"):
        model.schema_ = model.forest_._given_schema
        model.feature_extractor_ = model.forest_.feature_extractor


def _record(name: str, cls: type) -> Kind:
    def build(**fields: Any) -> Any:
        check_types(cls, fields)
        return cls(**fields)

    return _fields(name, cls, [field.name for field in dataclasses.fields(cls)], build)


def _fields(name: str, cls: type, names: list[str], build: Callable[..., Any]) -> Kind:
    return Kind(name, cls, lambda value: {key: getattr(value, key) for key in names}, build)


def _text(name: str, cls: type, write: Callable, read: Callable) -> Kind:
    return Kind(name, cls, lambda value: {"text": write(value)}, lambda text: read(str(text)))


def _splitter(name: str) -> Kind:
    cls = getattr(model_selection, name)
    names = inspect.signature(cls).parameters

    def take_apart(splitter: Any) -> dict[str, Any]:
        given = vars(splitter) | getattr(splitter, "cvargs", {})
        return {key: given[key] for key in names if key in given}

    return Kind(f"sklearn.{name}", cls, take_apart, cls)


def _sparse(name: str) -> Kind:
    cls = getattr(sparse, name)

    def build(data: Any, indices: Any, indptr: Any, shape: Any) -> Any:
        matrix = cls((data, indices, indptr), shape)
        matrix.check_format(full_check=True)
        return matrix

    return _fields(f"scipy.{name}", cls, ["data", "indices", "indptr", "shape"], build)


def _build_forest(**state: Any) -> Forest:
    model = Forest.__new__(Forest)
    model.__setstate__(state)
    return model


def _split_schema(schema: Schema) -> dict[str, Any]:
    """A column that is only its kind is written as that word, for the sake of wide tables."""
    columns = [c if c.levels or c.spelled else c.kind for c in schema.columns]
    return {"names": schema.names, "columns": columns, "other_labels": schema.other_labels}


def _build_schema(names: Any, columns: list, other_labels: Any) -> Schema:
    plain = {kind: Column(kind) for kind in {c for c in columns if isinstance(c, str)}}
    return Schema(
        names, tuple(plain[c] if isinstance(c, str) else c for c in columns), other_labels
    )


def _split_range(items: range) -> dict[str, Any]:
    """The items are there to justify the length."""
    return {"start": items.start, "stop": items.stop, "step": items.step, "items": np.array(items)}


def _build_range(start: int, stop: int, step: int, items: np.ndarray) -> range:
    if len(range(start, stop, step)) != len(items):
        raise ValueError("a range does not match its items.")
    return range(start, stop, step)


_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


def _build_generator(state: dict[str, Any]) -> np.random.Generator:
    # NumPy reads from these positions without checking them.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("a random state is out of range.")
    bits = _BIT_GENERATORS[state["bit_generator"]](0)
    bits.state = state
    return np.random.Generator(bits)


def _build_random_state(state: dict[str, Any]) -> np.random.RandomState:
    random_state = np.random.RandomState(_build_generator(state).bit_generator)
    random_state.set_state(state)
    return random_state


def _pandas(name: str, take_apart: Callable[[Any], dict[str, Any]]) -> Kind:
    def build(**fields: Any) -> Any:
        cls = getattr(import_optional("pandas", "This file"), name)
        return cls(fields["data"], fields["index"]) if name == "Series" else cls(fields["value"])

    return Kind(f"pandas.{name}", None, take_apart, build)


_SPLITTERS = [
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TimeSeriesSplit"),
    *("RepeatedKFold", "RepeatedStratifiedKFold", "PredefinedSplit"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"),
    *("LeaveOneOut", "LeavePOut", "LeaveOneGroupOut", "LeavePGroupsOut"),
]
_KINDS = [
    _estimator("BreimanForestRegressor", forest.BreimanForestRegressor),
    _estimator("BreimanForestClassifier", forest.BreimanForestClassifier),
    _estimator("DebiasedForestRegressor", forest.DebiasedForestRegressor),
    _estimator("StumpBoostRegressor", boosting.StumpBoostRegressor),
    _estimator("StumpBoostClassifier", boosting.StumpBoostClassifier),
    _estimator("DenseExtractor", extractors.DenseExtractor),
    _estimator("LinearCombinations", extractors.LinearCombinations),
    _estimator("PixelDifferences", extractors.PixelDifferences),
    _estimator("HaarFeatures", extractors.HaarFeatures),
    Kind("Forest", Forest, Forest.__getstate__, _build_forest),
    Kind("Schema", Schema, _split_schema, _build_schema),
    _record("Column", Column),
    _record("Sampling", Sampling),
    _record("OutOfBag", OutOfBag),
    _record("Calibration", Calibration),
    _record("StepModel", StepModel),
    _record("StepFunction", StepFunction),
    _record("StumpTable", StumpTable),
    _record("SquaredError", losses.SquaredError),
    _record("Huber", losses.Huber),
    _record("Quantile", losses.Quantile),
    _record("Poisson", losses.Poisson),
    _record("LogLoss", losses.LogLoss),
    _record("Exponential", losses.Exponential),
    *map(_splitter, _SPLITTERS),
    *map(_sparse, ["csr_array", "csc_array", "csr_matrix", "csc_matrix"]),
    _text("bytes", bytes, bytes.hex, bytes.fromhex),
    _text("date", dt.date, dt.date.isoformat, dt.date.fromisoformat),
    _text("time", dt.time, dt.time.isoformat, dt.time.fromisoformat),
    _text("datetime", dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    _text("Decimal", decimal.Decimal, str, decimal.Decimal),
    _text("Path", type(pathlib.Path()), pathlib.Path.as_posix, pathlib.Path),
    _fields("timedelta", dt.timedelta, ["days", "seconds", "microseconds"], dt.timedelta),
    _fields("Pattern", re.Pattern, ["pattern", "flags"], re.compile),
    _fields(
        "Fraction",
        fractions.Fraction,
        ["numerator", "denominator"],
        lambda numerator, denominator: fractions.Fraction(numerator, operator.index(denominator)),
    ),
    *(
        Kind(cls.__name__, cls, lambda value: {"items": dict(value)}, lambda items, c=cls: c(items))
        for cls in (collections.Counter, collections.OrderedDict)
    ),
    Kind("range", range, _split_range, _build_range),
    Kind(
        "numpy.RandomState",
        np.random.RandomState,
        lambda value: {"state": value.get_state(legacy=False)},
        _build_random_state,
    ),
    Kind(
        "numpy.Generator",
        np.random.Generator,
        lambda value: {"state": value.bit_generator.state},
        _build_generator,
    ),
    _pandas("Series", lambda value: {"data": value.to_numpy(), "index": value.index}),
    _pandas("Timestamp", lambda value: {"value": value.isoformat()}),
    _pandas("Timedelta", lambda value: {"value": value.to_numpy()}),
]
BY_NAME = {kind.name: kind for kind in _KINDS}
_BY_CLASS = {kind.cls: kind for kind in _KINDS}

#: Types that may be a value, such as a `dtype` parameter.
TYPES = {cls.__name__: cls for cls in (*np.sctypeDict.values(), int, float, str, bool)}


def find(value: Any) -> Kind | None:
    """Return the kind of exactly this value's class."""
    cls = type(value)
    if cls.__module__.partition(".")[0] == "pandas":
        return BY_NAME.get(f"pandas.{cls.__name__}")
    return _BY_CLASS.get(cls)


def is_column(value: Any) -> bool:
    """Tell whether this is another library's list of values, which is stored as an array."""
    return dependencies.is_pandas_index(value) or dependencies.is_into_series(value)
