"""The format of a node: two 64-bit words, with its two children side by side further on.

The first word is a leaf's value, or a split's test:

- a number goes right if its unsigned key is above the word;
- a level that is listed goes the other way from missing values. The word is a set of bits, or a span
  of a sorted list. A level's key is its code plus 1; the key of anything missing is 0.

The second word is `jump << 35 | flags << 32 | column`. Columns count from 1. Column 0 is above no
word, and a leaf reads it and jumps by 0, so that walking on from a leaf does no harm.

A leaf of several outputs is a span of (output, value) entries; an empty span at k is class k alone.
"""

import numpy as np

from skstump._kernels.jit import step
from skstump._kernels.ranks import key_of

COLUMN_MASK = 2**32 - 1
MISSING_RIGHT, LEVEL_BITS, LEVEL_LIST = 2**32, 2**33, 2**34
JUMP_SHIFT = 35
MAX_TREE_NODES = 2**28
MAX_BIT_KEY = 62
SPAN_SHIFT = 24  # a span is start << SPAN_SHIFT | length
SPAN_MASK = 2**SPAN_SHIFT - 1
SIGN = np.iinfo(np.int64).min


@step
def unsigned_key(value: float) -> int:
    """Return bits that, read as unsigned, sort as the value does. NaN is 0."""
    return key_of(value) ^ SIGN
