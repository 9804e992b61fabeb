"""The types that a file may hold: for each its name there, how it comes apart, and is rebuilt.

Our own classes come apart as `state.py` says. The others are what a parameter, or an attribute of a
user's extractor, may hold.
"""

import collections
import datetime as dt
import decimal
import fractions
import functools
import inspect
import operator
import pathlib
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sklearn
from narwhals import dependencies
from scipy import sparse

from skstump import extractors, losses
from skstump._core.holdout.bags import Sampling
from skstump._estimators import blend, booster, forest, survival
from skstump._estimators.blend.history import BlendHistory
from skstump._estimators.booster.history import BoosterHistory, Population
from skstump._estimators.forest.history import ForestHistory
from skstump._estimators.out_of_bag import OutOfBag
from skstump._estimators.survival.history import CoxHistory, SurvivalForestHistory
from skstump._input import Column, Schema
from skstump._input.calendar import Calendar
from skstump._input.starts import Starts
from skstump._input.words import Words
from skstump._input.zones import Zone
from skstump._learners.imputation import Filler
from skstump._model import Link, Model, Term
from skstump._model.distribution import Distribution
from skstump._model.intervals import Calibration
from skstump._model.later import Forward, Margins
from skstump._model.sets import SetCalibration
from skstump._model.sums import Combinations
from skstump._model.survival import Baseline, LeafHazards
from skstump._optional import import_optional
from skstump._persistence.state import build_fittable, build_record, split_fittable, split_record
from skstump._record import require
from skstump.impute import ForestImputer
from skstump.impute.fitted import Imputation
from skstump.impute.styles import Style
from skstump.inspection import Scorecard
from skstump.steps import Axis, PairFunction, StepFunction, StepModel
from skstump.stumps import StumpTable
from skstump.trees import Forest

#: Stored as `parameters` and `state`.
FITTABLES: list[type] = [
    *(
        getattr(family, name)
        for family in (forest, booster, blend, survival)
        for name in family.__all__
    ),
    *(extractors.DenseExtractor, extractors.LinearCombinations),
    *(extractors.PixelDifferences, extractors.HaarFeatures),
    ForestImputer,
]
#: Stored as their fields.
RECORDS: list[type] = [
    *(Model, Schema, Column, Calendar, Zone, Words, Starts, Term, Combinations, Link),
    *(StepModel, StepFunction, PairFunction, Axis, Scorecard),
    *(ForestHistory, Sampling, BoosterHistory, StumpTable, Population, BlendHistory),
    *(OutOfBag, Calibration, Distribution, SetCalibration, Forward, Margins),
    *(Imputation, Filler, Style),
    *(SurvivalForestHistory, CoxHistory, Baseline, LeafHazards),
    *(getattr(losses, name) for name in losses.__all__ if name != "Loss"),
]


class Kind(NamedTuple):
    name: str
    cls: type | None  # None for those of pandas and scikit-learn, which are imported when needed
    take_apart: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]


def _fields(name: str, cls: type, names: list[str], build: Callable[..., Any]) -> Kind:
    return Kind(name, cls, lambda value: {key: getattr(value, key) for key in names}, build)


def _text(name: str, cls: type, write: Callable, read: Callable) -> Kind:
    return Kind(name, cls, lambda value: {"text": write(value)}, lambda text: read(str(text)))


def _splitter(name: str) -> Kind:
    def take_apart(splitter: Any) -> dict[str, Any]:
        names = inspect.signature(type(splitter)).parameters
        given = vars(splitter) | getattr(splitter, "cvargs", {})
        return {key: given[key] for key in names if key in given}

    def build(**fields: Any) -> Any:
        return getattr(sklearn.model_selection, name)(**fields)

    return Kind(f"sklearn.{name}", None, take_apart, build)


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
    columns = [c.kind if c == Column(c.kind) else c for c in schema.columns]
    return split_record(schema) | {"columns": columns}


def _build_schema(columns: list, **fields: Any) -> Schema:
    plain = {kind: Column(kind) for kind in {c for c in columns if isinstance(c, str)}}
    whole = tuple(plain[c] if isinstance(c, str) else c for c in columns)
    return build_record(Schema, columns=whole, **fields)


def _split_model(model: Model) -> dict[str, Any]:
    """A forest holds the schema and the extractor itself."""
    fields = split_record(model)
    if model.forest:
        del fields["schema"], fields["extractor"]
    return fields


def _build_model(**fields: Any) -> Model:
    if is_forest := not fields.keys() & {"schema", "extractor"}:
        trees = fields["terms"][0].function
        fields |= {"schema": trees.fitted_schema, "extractor": trees.feature_extractor}
    model = build_record(Model, **fields)
    require(is_forest == bool(model.forest), "schema")
    return model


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
    *(Kind(c.__name__, c, split_fittable, functools.partial(build_fittable, c)) for c in FITTABLES),
    *(Kind(c.__name__, c, split_record, functools.partial(build_record, c)) for c in RECORDS),
    Kind("Model", Model, _split_model, _build_model),
    Kind("Schema", Schema, _split_schema, _build_schema),
    Kind("Forest", Forest, Forest.__getstate__, _build_forest),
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
    if (package := cls.__module__.partition(".")[0]) in ("pandas", "sklearn"):
        return BY_NAME.get(f"{package}.{cls.__name__}")
    return _BY_CLASS.get(cls)


def find_parent(cls: type) -> type | None:
    """Return the estimator, extractor or forest of ours that a user's class extends."""
    return next((parent for parent in (*FITTABLES, Forest) if parent in cls.__mro__), None)


def is_column(value: Any) -> bool:
    """Tell whether this is another library's list of values, which is stored as an array."""
    return dependencies.is_pandas_index(value) or dependencies.is_into_series(value)
