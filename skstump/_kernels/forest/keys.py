"""Turn rows into the unsigned keys that a walk compares (see `nodes.py`)."""

from typing import NamedTuple

import numpy as np
from numba import int64

from skstump._kernels.forest.nodes import unsigned_key
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import pointers

#: The rows of a large batch come in groups, with the keys of each column side by side.
GROUP = 16


class Keys(NamedTuple):
    """A block of rows, each led by the zero column."""

    cells: np.ndarray  # (groups of rows, width, rows of a group), flat
    n_rows: int
    width: int
    group: int  # 1 or GROUP
    careful: bool  # whether there are levels or missing values


@step
def first_key(keys: Keys, row: int) -> int:
    """Return where a row starts. Its keys are `group` apart."""
    lane = row & (keys.group - 1)
    return (row - lane) * keys.width + lane


@step
def level_key(code: float) -> int:
    return int64(code) + 1 if 0 <= code < 2**31 else 0


@kernel
def make_keys(
    cells: np.ndarray, row_step: int, column_step: int, category_columns: np.ndarray, block: Keys
) -> bool:
    """Fill the keys from a dense matrix. Returns whether any value is missing."""
    cells, keys, missing = pointers(cells), pointers(block), False
    # Go a column at a time through a few rows, unless the matrix and the keys both run along rows.
    n_tiled = 0 if keys.group == column_step == 1 else keys.n_rows & -GROUP
    lane_step = first_key(keys, int64(1))
    for first in range(0, n_tiled, GROUP):
        for column in range(keys.width - 1):
            start = first * keys.width + (column + 1) * keys.group
            for lane in range(GROUP):
                value = cells[(first + lane) * row_step + column * column_step]
                keys.cells[start + lane * lane_step] = unsigned_key(value)
                missing |= value != value
    for row in range((keys.n_rows + keys.group - 1) & -keys.group):
        keys.cells[first_key(keys, row)] = 0  # the rows that fill up a group must stay in the tree
    for row in range(keys.n_rows):
        start = first_key(keys, row) + keys.group
        for column in range(keys.width - 1 if row >= n_tiled else 0):
            value = cells[row * row_step + column * column_step]
            keys.cells[start + column * keys.group] = unsigned_key(value)
            missing |= value != value
        for i in range(len(category_columns)):
            column = category_columns[i]
            key = level_key(cells[row * row_step + column * column_step])
            keys.cells[start + column * keys.group] = key
    return missing


@kernel
def scatter_keys(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    is_category: np.ndarray,
    erase: bool,
    keys: np.ndarray,
) -> bool:
    """Write CSR rows into `keys` that hold zeros, or erase them. Returns whether any is missing."""
    width, missing = len(is_category) + 1, False
    for row in range(len(starts) - 1):
        for entry in range(starts[row] - starts[0], starts[row + 1] - starts[0]):
            column, value = columns[entry], 0.0 if erase else values[entry]
            key = level_key(value) if is_category[column] else unsigned_key(value)
            keys[row * width + column + 1] = key
            missing |= value != value
    return missing
