"""The parent of the dataclasses that hold a fitted model.

A file stores a record's fields, and `load` requires each to have its annotated type.
"""

from dataclasses import fields
from typing import Any, ClassVar, NoReturn

import numpy as np

#: Annotates a field that holds a number or an array.
Numbers = Any


class CheckedRecord:
    """A frozen dataclass that is checked by its constructor, also when it is unpickled."""

    __dataclass_fields__: ClassVar[dict]

    def __reduce__(self) -> tuple:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def _keep_array(self, name: str, dtype: type, *dimensions: int) -> np.ndarray:
        """Replace a field with a read-only copy, and return that."""
        array = np.asarray(getattr(self, name))
        is_castable = array.dtype == dtype or not array.size or np.can_cast(array.dtype, dtype)
        if array.ndim not in dimensions or not is_castable:
            raise ValueError(
                f"{name} must be an array of {np.dtype(dtype)} with "
                f"{' or '.join(map(str, dimensions))} dimensions; "
                f"got {array.dtype} of shape {array.shape}."
            )
        array = array.astype(dtype, "C")
        array.setflags(write=False)
        object.__setattr__(self, name, array if array.ndim else array.item())
        return array


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"the model has a missing or invalid {what}.")


def is_array(array: Any, kinds: str, shape: tuple) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind in kinds and array.shape == shape


class ReadOnlyDict(dict):
    """A view of a model's parts. It refuses changes, which could not reach the model."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A fitted model cannot be edited. Build a skstump.steps.StepModel instead.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple:
        return dict, (dict(self),)
