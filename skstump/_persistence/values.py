"""Python values as JSON and a list of arrays, and back.

None, booleans, integers, finite floats, strings and lists are themselves. Anything else is
`{tag: content}`. Nothing is referred to twice, so a small file cannot describe a large value.
"""

import copyreg
import enum
import inspect
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from skstump._persistence import checks, container, kinds
from skstump._persistence.migrations import RETIRED, migrate
from skstump._persistence.state import join_attributes, split_attributes

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}


class Encoder:
    """Collects the arrays, and the user's classes, of the values that it encodes."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self.classes: dict[str, Any] = {}

    def encode(self, value: Any, where: str) -> Any:
        """Return JSON data. `where` names the value in messages."""
        cls = type(value)
        if value is None or cls in (bool, int, str):
            return value
        if cls is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if cls is list:
            return [self.encode(item, where) for item in value]
        if cls in _COLLECTIONS.values():
            return {cls.__name__: self.encode(list(value), where)}
        if cls is dict and all(type(key) is str for key in value):
            return {"fields": self._encode_fields(value, where)}
        if cls is dict:
            return {"dict": self.encode(list(map(list, value.items())), where)}
        if cls in (np.ndarray, np.memmap):
            return self._encode_array(value, where)
        if isinstance(value, np.generic):
            return {"scalar": self._encode_array(np.asarray(value), where)}
        checks.check_part(value)  # better refused now than when the file is needed
        if kind := kinds.find(value):
            return {kind.name: self._encode_fields(kind.take_apart(value), where)}
        if kinds.is_column(value):
            return self._encode_array(np.asarray(value), where)
        return self._encode_foreign(value, where)

    def _encode_fields(self, fields: dict[str, Any], where: str) -> dict[str, Any]:
        return {name: self.encode(value, f"{where}.{name}") for name, value in fields.items()}

    def _encode_array(self, array: np.ndarray, where: str) -> Any:
        if array.dtype == object:
            return {"objects": [list(array.shape), self.encode(array.ravel().tolist(), where)]}
        if not container.can_store(array.dtype):
            raise _refusal(where, f"an array of {array.dtype}")
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1}

    def _encode_foreign(self, value: Any, where: str) -> Any:
        """Encode what `load` can rebuild only from a class or function that it is given."""
        if isinstance(value, enum.Enum):
            return {"member": [self._name(type(value), where), self.encode(value.value, where)]}
        if isinstance(value, type) and kinds.TYPES.get(value.__name__) is value:
            return {"type": value.__name__}
        if callable(value) and hasattr(value, "__name__"):
            is_bound = hasattr(value, "__self__") and not inspect.ismodule(value.__self__)
            if is_bound or not value.__name__.isidentifier():
                raise _refusal(where, "a lambda or a bound method")
            return {"given": self._name(value, where)}
        try:
            recipe: Any = value.__reduce_ex__(2)
        except TypeError:
            recipe = (None,)
        if recipe[0] is not copyreg.__newobj__ or any(recipe[3:]):  # type: ignore[attr-defined]
            raise _refusal(where, f"a {type(value).__name__}")
        arguments, state = recipe[1:3]
        if (parent := kinds.find_parent(type(value))) in kinds.FITTABLES and type(state) is dict:
            state = split_attributes(parent, state)
        state = self.encode(state, where)
        arguments = self.encode(list(arguments[1:]), where)
        return {"instance": [self._name(type(value), where), arguments, state]}

    def _name(self, definition: Any, where: str) -> str:
        name = definition.__name__
        if self.classes.setdefault(name, definition) is not definition:
            raise _refusal(where, f"one of two different things named {name}")
        return name


def _refusal(where: str, what: str) -> TypeError:
    return TypeError(f"Cannot save {where}, which holds {what}. Replace it, or use pickle.")


class Decoder:
    """Builds values from untrusted JSON. It calls only `kinds` and the classes it is given."""

    def __init__(self, arrays: list[np.ndarray], classes: dict[str, Any], version: int) -> None:
        self.unused, self.classes, self.version = dict(enumerate(arrays)), classes, version

    def decode(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self.decode(item) for item in data]
        if not isinstance(data, dict):
            return data
        ((tag, content),) = data.items()
        match tag, content:
            case "float", str():
                return float(content)
            case _, list() if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](self.decode(content))
            case "dict", list():
                return dict(self.decode(content))
            case "fields", dict():
                return {name: self.decode(value) for name, value in content.items()}
            case "array", int() if content in self.unused:
                return self.unused.pop(content)
            case "scalar", {"array": _}:
                return self.decode(content).reshape(())[()]
            case "objects", [list() as shape, list() as items] if items or not any(shape):
                return np.fromiter(self.decode(items), object, len(items)).reshape(shape)
            case "type", str() if content in kinds.TYPES:
                return kinds.TYPES[content]
            case "given", str() if content in self.classes:
                return self.classes[content]
            case "member", [str() as name, value] if isinstance(self._class(name), enum.EnumType):
                return self.classes[name](self.decode(value))
            case "instance", [str() as name, list() as arguments, state]:
                cls = self._class(name)
                return _rebuild(cls, self.decode(arguments), self._decode_state(cls, state))
            case _, dict() if self.version < 3 and tag in RETIRED:
                return RETIRED[tag](**self.decode({"fields": content}))
            case _, dict() if tag in kinds.BY_NAME:
                fields = migrate(self.version, tag, self.decode({"fields": content}))
                value = kinds.BY_NAME[tag].build(**fields)
                checks.check_part(value)
                return value
        raise ValueError(f"it holds an unknown or malformed {tag[:80]!r}.")

    def _decode_state(self, cls: type, data: Any) -> Any:
        """What a user's class inherits from one of our models is stored as that model's state."""
        state, parent = self.decode(data), kinds.find_parent(cls)
        if parent is None or type(state) is not dict:
            return state
        state = migrate(self.version, parent.__name__, state)
        return join_attributes(parent, **state) if parent in kinds.FITTABLES else state

    def _class(self, name: str) -> type:
        if not isinstance(cls := self.classes.get(name), type):
            raise ValueError(f"{name!r} is not one of the given classes.")
        return cls


def _rebuild(cls: Any, arguments: list[Any], state: Any) -> Any:
    """Make an instance of a user's class from its state, as `copy` does."""
    value = cls.__new__(cls, *arguments)
    if state is not None and hasattr(value, "__setstate__"):
        value.__setstate__(state)
    elif state is not None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        for name, item in ((attributes or {}) | slots).items():
            object.__setattr__(value, name, item)
    checks.check_part(value)
    return value


def index_by_name(classes: Iterable[Any]) -> dict[str, Any]:
    """Check the `classes` of `load`."""
    listed = list(classes) if np.iterable(classes) else [None]
    if not all(callable(item) and hasattr(item, "__name__") for item in listed):
        raise TypeError(f"classes must be a list of classes or functions; got {classes!r}.")
    by_name = {item.__name__: item for item in listed}
    if len(by_name) < len(set(listed)):
        raise ValueError("classes must have different names, because a file holds only the name.")
    return by_name
