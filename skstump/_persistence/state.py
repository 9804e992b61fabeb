"""What a file holds of our own classes, which is read off their annotations.

A record is its dataclass fields. An estimator or an extractor is its parameters, and its annotated
attributes that end in an underscore. So a change to these changes the format: see `migrations`.
"""

import dataclasses
import functools
import inspect
from numbers import Integral, Real
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from skstump._estimators.base import Estimator, describe_input
from skstump._record import Numbers
from skstump.extractors import FeatureExtractor

Fields = dict[str, Any]

#: What else may stand where these are annotated.
_ALIKE: dict[Any, Any] = {
    int: Integral,
    float: Real,
    bool: bool | np.bool_,
    Numbers: np.ndarray | Real,
}
_annotations = functools.cache(get_type_hints)


def split_record(record: Any) -> Fields:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def build_record(cls: type, /, **fields: Any) -> Any:
    """Return a record, whose constructor checks all but the types of its fields."""
    types = {field.name: _annotations(cls)[field.name] for field in dataclasses.fields(cls)}
    _check_types(fields, types, required=types)
    return cls(**fields)


def split_attributes(cls: type, attributes: Fields) -> Fields:
    """Return `parameters` and `state`. Any attribute that a user has added goes with the first."""
    derived = describe_input(attributes["fitted_"]) if "fitted_" in attributes else ()
    rest = {key: value for key, value in attributes.items() if key not in derived}
    state = {name: rest.pop(f"{name}_") for name in _state_types(cls) if f"{name}_" in rest}
    return {"parameters": rest, "state": state}


def join_attributes(cls: type, /, parameters: Fields, state: Fields) -> Fields:
    """Undo `split_attributes`. A parameter that is newer than the file gets its default."""
    fitted = {f"{name}_": value for name, value in state.items()}
    is_estimator = not issubclass(cls, FeatureExtractor)
    if state:
        required = _state_types(
            next((c for c in (Estimator, FeatureExtractor) if c in cls.__mro__), cls)
        )
        _check_types(state, _state_types(cls), required)
        fitted |= describe_input(state["fitted"]) if is_estimator else {}
    for key in parameters:
        is_state = key.endswith("_") and (key[:-1] in _state_types(cls) or hasattr(cls, key))
        if is_state or (is_estimator and key in ("n_features_in_", "feature_names_in_")):
            raise ValueError(f"{key} is not a parameter.")
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.default is not parameter.empty
    }
    return defaults | parameters | fitted


def split_fittable(fittable: Any) -> Fields:
    public = {key: value for key, value in vars(fittable).items() if key[0] != "_"}
    return split_attributes(type(fittable), public)


def build_fittable(cls: type, /, **fields: Any) -> Any:
    """Return an estimator or an extractor."""
    for key in fields["parameters"]:
        if key.startswith("_") or callable(getattr(cls, key, None)):
            raise ValueError(f"{cls.__name__} has no attribute {key!r} to set.")
    fittable: Any = object.__new__(cls)
    vars(fittable).update(join_attributes(cls, **fields))
    return fittable


def _state_types(cls: type) -> Fields:
    return {name[:-1]: kind for name, kind in _annotations(cls).items() if name.endswith("_")}


def _check_types(fields: Fields, types: Fields, required: Fields) -> None:
    for name in sorted(fields.keys() | required.keys()):
        if not (name in fields and name in types and _is_of(fields[name], types[name])):
            raise ValueError(f"the model has a missing, unknown or invalid {name}.")


def _is_of(value: Any, annotation: Any) -> bool:
    """Tell whether a value has this type. All the items of a tuple must have its first."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return any(_is_of(value, option) for option in arguments)
    if origin is tuple:
        if type(value) is not tuple:
            return False
        one_of_each = {type(item): item for item in value}.values()
        return all(_is_of(item, arguments[0]) for item in one_of_each)
    if origin is dict:
        return type(value) is dict and all(
            all(map(_is_of, p, arguments, strict=True)) for p in value.items()
        )
    return isinstance(value, _ALIKE.get(annotation, annotation))
