"""Between the packed nodes that the walk reads (`nodes.py`) and plain arrays that say the same."""

from typing import NamedTuple

import numpy as np
from numba import int64

from skstump._kernels.forest.nodes import (
    COLUMN_MASK,
    JUMP_SHIFT,
    LEVEL_BITS,
    LEVEL_LIST,
    MAX_BIT_KEY,
    MISSING_RIGHT,
    SIGN,
    SPAN_MASK,
    SPAN_SHIFT,
    unsigned_key,
)
from skstump._kernels.forest.state import Trees
from skstump._kernels.jit import kernel
from skstump._kernels.llvm.machine import lowest_bit, pointers, reinterpret


class TreeArrays(NamedTuple):
    """Trees one after another. A split's two children are neighbours, and come after it."""

    n_nodes: np.ndarray  # by tree
    is_split: np.ndarray  # by node: 1 or 0
    # By split
    left_offset: np.ndarray  # how many nodes further on its left child is
    feature: np.ndarray
    threshold: np.ndarray  # NaN for a split on levels
    missing_left: np.ndarray  # 1 or 0. On levels it speaks for all that is not listed.
    # By split on levels, and then by level: those that go the other way. 0 is missing, 1 is code 0.
    n_levels: np.ndarray
    levels: np.ndarray
    # By leaf, and then by value. If a leaf is one number, only `values` is used.
    n_values: np.ndarray
    outputs: np.ndarray
    values: np.ndarray


@kernel
def unpack_nodes(packed: Trees, arrays: TreeArrays) -> tuple[int, int, int]:
    """Fill `arrays`. Returns the numbers of splits on levels, of their levels and of values."""
    n_nodes, trees, out = len(arrays.is_split), pointers(packed), pointers(arrays)
    split = leaf = level_split = level = value = 0
    for node in range(n_nodes):
        test, link = trees.nodes[2 * node], trees.nodes[2 * node + 1]
        start, length = test >> SPAN_SHIFT, test & SPAN_MASK
        out.is_split[node] = link != 0
        if link:
            key = (test + 1) ^ SIGN
            out.left_offset[split], out.feature[split] = (
                link >> JUMP_SHIFT,
                (link & COLUMN_MASK) - 1,
            )
            out.threshold[split] = reinterpret(key ^ ((key >> 63) & ~SIGN))
            out.missing_left[split] = link & MISSING_RIGHT == 0
            if link & (LEVEL_BITS | LEVEL_LIST):
                first = level
                for entry in range(start, start + length if link & LEVEL_LIST else start):
                    out.levels[level], level = trees.levels[entry], level + 1
                while link & LEVEL_BITS and test:
                    out.levels[level], level = lowest_bit(test), level + 1
                    test &= test - 1
                out.threshold[split], out.n_levels[level_split] = np.nan, level - first
                level_split += 1
            split += 1
        elif not trees.n_outputs:
            out.values[value], value = reinterpret(test), value + 1
        else:
            out.n_values[leaf], leaf = max(length, 1), leaf + 1
            if not length:  # a leaf of one class
                out.outputs[value], out.values[value], value = start, 1.0, value + 1
            for entry in range(start, start + length):
                out.outputs[value] = trees.leaf_outputs[entry]
                out.values[value], value = trees.leaf_values[entry], value + 1
    return level_split, level, value


@kernel
def pack_nodes(arrays: TreeArrays, packed: Trees) -> tuple[int, int]:
    """Fill `packed`. Returns how many of its levels and of its leaves' values are in use."""
    n_nodes, given, trees = len(arrays.is_split), pointers(arrays), pointers(packed)
    split = leaf = level_split = level = value = n_listed = n_entries = 0
    for node in range(n_nodes):
        link = 0
        if given.is_split[node]:
            test = unsigned_key(given.threshold[split]) - 1
            link = (int64(given.left_offset[split]) << JUMP_SHIFT) + given.feature[split] + 1
            link |= 0 if given.missing_left[split] else MISSING_RIGHT
            if np.isnan(given.threshold[split]):
                first, level = level, level + given.n_levels[level_split]
                if given.levels[level - 1] <= MAX_BIT_KEY:
                    test, link = 0, link | LEVEL_BITS
                    for entry in range(first, level):
                        test |= 1 << given.levels[entry]
                else:
                    test, link = n_listed << SPAN_SHIFT | (level - first), link | LEVEL_LIST
                    for entry in range(first, level):
                        trees.levels[n_listed], n_listed = given.levels[entry], n_listed + 1
                level_split += 1
            split += 1
        elif not trees.n_outputs:
            test, value = reinterpret(given.values[value]), value + 1
        else:
            first, value, leaf = value, value + given.n_values[leaf], leaf + 1
            if value == first + 1 and given.values[first] == 1:  # a leaf of one class
                test = int64(given.outputs[first]) << SPAN_SHIFT
            else:
                test = n_entries << SPAN_SHIFT | (value - first)
                for entry in range(first, value):
                    trees.leaf_outputs[n_entries] = given.outputs[entry]
                    trees.leaf_values[n_entries], n_entries = given.values[entry], n_entries + 1
        trees.nodes[2 * node], trees.nodes[2 * node + 1] = test, link
    return n_listed, n_entries
