"""A value for each row of a group: `Lanes`, or a plain float if `n_groups` is None.

So one source compiles to a sweep for blocks of rows and one for a single row. The plain Python
bodies below are the single row's.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
from numba.extending import overload

from skstump._kernels.llvm.lanes import WIDTH, load, repeat, store


def _in_lanes(grouped: Callable[..., Any]) -> Callable[[Any], Any]:
    """Compile `grouped` in place of the decorated function, unless `n_groups` is None."""

    def register(single: Any) -> Any:
        @overload(single, jit_options={"forceinline": True, "_nrt": False}, strict=False)
        @functools.wraps(single)
        def choose(*types: Any) -> Any:
            return single if types[-1] == numba.none else grouped

        return single

    return register


@_in_lanes(lambda n_groups: (n_groups, WIDTH))
def count_groups(n_groups: int | None) -> tuple[int, int]:
    """Return the number of groups, and of rows in each."""
    return 1, 1


@_in_lanes(lambda source, start, n_groups: load(source, start))
def read(source: Any, start: int, n_groups: int | None) -> Any:
    return source[start]


@_in_lanes(lambda target, start, value, n_groups: store(target, start, value))
def write(target: Any, start: int, value: Any, n_groups: int | None) -> None:
    target[start] = value


@_in_lanes(lambda value, n_groups: repeat(value))
def for_all_rows(value: float, n_groups: int | None) -> Any:
    return value
