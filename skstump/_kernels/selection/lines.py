"""A line is a set of a block's rows: one bit for each, in sixteen int32."""

from typing import NamedTuple

import numpy as np
from numba import int64

from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import WIDTH, load, store

BLOCK = 32 * WIDTH
#: A number for each row takes as much room as so many lines.
BITS = 16


class Slate(NamedTuple):
    """What one thread writes while it works on a block."""

    numbers: np.ndarray  # a uint16 for each row
    bits: np.ndarray  # the same memory, as lines
    tables: np.ndarray  # an empty line, and then the lines of each column
    lines: np.ndarray  # one for each end of a top, and one more


@step
def transpose(lines: np.ndarray) -> None:
    """Turn a uint16 for each row into a line for each bit, lowest first. Twice turns it back."""
    gap, mask = int64(BITS // 2), int64(0x00FF00FF)
    for _ in range(4):
        for pair in range(BITS // 2):
            first = (pair + (pair & -gap)) * WIDTH
            low, high = load(lines, first), load(lines, first + gap * WIDTH)
            swapped = ((low >> gap) ^ high) & mask
            store(lines, first, low ^ (swapped << gap))
            store(lines, first + gap * WIDTH, high ^ swapped)
        gap >>= 1
        mask ^= mask << gap
