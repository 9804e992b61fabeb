"""The passes before and after the sort that ranks a column.

NumPy sorts plain integers several times faster than it arg-sorts floats. So each value's leading
bits and its row share one integer, and the few values that differ only in the dropped bits are put
right afterwards.
"""

import numpy as np

from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import bit_length, choose, pointers, prefetch, reinterpret

MISSING_KEY = np.iinfo(np.int64).min
_MAGNITUDE = np.iinfo(np.int64).max
_AHEAD = 48  # a long column asks for its scattered keys this many rows early
_LEAST_FLOAT32 = 2.0**-126
_HALF_STEP = 2**28  # between two float32 numbers, in the bits of a float64


@step
def key_of(value: float) -> int:
    """Return an integer that sorts as the value does, with NaN first and one zero."""
    bits = reinterpret(value + 0.0)
    return choose(value != value, MISSING_KEY, bits ^ ((bits >> 63) & _MAGNITUDE))


@step
def threshold_between(low: float, high: float) -> float:
    """Return the threshold that separates two neighbouring values: about their midpoint.

    6.3 lies midway between 6.2 and 6.4, and would change sides if it came as float32. So the
    threshold moves down to the edge of the numbers that round to the same float32 as the midpoint.
    Where float32 is too coarse for that, it moves down just enough to be clear of rounding.
    Multiples of 1/64, such as 15.5, need no such care.
    """
    middle, quarter = low / 2 + high / 2, high / 4 - low / 4
    rounded = np.float64(np.float32(middle))
    edge = reinterpret(reinterpret(rounded) + choose(rounded > 0, -_HALF_STEP, _HALF_STEP))
    if not (_LEAST_FLOAT32 < abs(rounded) < np.inf and abs(edge - middle) < quarter):
        edge = middle - quarter * 2.0**-30
    is_exact = (np.rint(64 * middle) == 64 * middle) & (abs(middle) < 2.0**53)
    threshold = choose(is_exact, middle, edge)
    return choose((low < threshold) & (threshold <= high), threshold, high)


@kernel
def thresholds_between(low: np.ndarray, high: np.ndarray, thresholds: np.ndarray) -> None:
    for i in range(len(low)):
        thresholds[i] = threshold_between(low[i], high[i])


@kernel
def pack_columns(
    cells: np.ndarray,
    row_step: int,
    column_step: int,
    rows: np.ndarray,
    keys: np.ndarray,
    packed: np.ndarray,
) -> None:
    """Fill `keys` and `packed`, both flat (columns, rows), from the first columns of `cells`."""
    n_rows, size = len(rows), len(keys)
    cells, rows, keys, packed = pointers(cells), pointers(rows), pointers(keys), pointers(packed)
    row_bits = bit_length(n_rows)
    for column in range(size // n_rows):
        start = column * n_rows
        lowest, highest = _MAGNITUDE, MISSING_KEY
        for i in range(n_rows):
            key = key_of(cells[rows[i] * row_step + column * column_step])
            keys[start + i] = key
            lowest = min(lowest, choose(key == MISSING_KEY, _MAGNITUDE, key))
            highest = max(highest, key)
        dropped = max(bit_length(highest - lowest) + row_bits - 61, 0)
        for i in range(n_rows):
            key = keys[start + i]
            leading = choose(key == MISSING_KEY, 0, (key >> dropped) - (lowest >> dropped) + 1)
            packed[start + i] = (leading << row_bits) | i


@kernel
def number_sorted(
    keys: np.ndarray, packed: np.ndarray, n_rows: int, ranks: np.ndarray, by_row: bool
) -> bool:
    """Number the distinct keys of each sorted column from 1, and missing ones 0.

    Leaves each column's rows, in order, in `packed`. Gives up, returning False, when too many
    values differ only in their dropped bits for an insertion sort to mend.
    """
    size = len(keys)
    keys, packed, ranks = pointers(keys), pointers(packed), pointers(ranks)
    row_mask = (1 << bit_length(n_rows)) - 1
    moves_left = 4 * size
    for start in range(0, size, n_rows):
        highest = MISSING_KEY
        for i in range(start, start + n_rows):
            prefetch(keys, start + (packed[min(i + _AHEAD, size - 1)] & row_mask))
            row = packed[i] & row_mask
            key = keys[start + row]
            place = i
            while key < highest and place > start and key < keys[start + packed[place - 1]]:
                packed[place] = packed[place - 1]
                place -= 1
                moves_left -= 1
            if moves_left < 0:
                return False
            packed[place] = row
            highest = max(highest, key)
        rank, previous = 0, MISSING_KEY
        for i in range(start, start + n_rows):
            prefetch(keys, start + packed[min(i + _AHEAD, size - 1)])
            cell = start + packed[i]
            rank += keys[cell] != previous
            previous = keys[cell]
            ranks[choose(by_row, cell, i)] = rank
    return True
