"""Tabulate a block's columns, so that the rows that pass any test can be read off.

Each value becomes a rank among its column's cuts, from 1, or 0 if it is missing. A line for each
rank would not fit in the cache. So a rank is cut into a high and a low digit, and a column's table
has a line for each value of a digit, with the rows whose digit is at least that.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from skstump._kernels.forest.keys import level_key
from skstump._kernels.forest.nodes import unsigned_key
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import WIDTH, any_of, load, repeat, store
from skstump._kernels.llvm.machine import choose, skip
from skstump._kernels.llvm.vectors import on_stack
from skstump._kernels.selection.lines import BLOCK, Slate, transpose
from skstump._kernels.sums.rounded import Addends, add_one

#: How a column is ranked. If all its thresholds are halves, doubling a value replaces the search.
NUMBERS, LEVELS, HALVES = range(3)
_SEARCHES = 8  # side by side


class Source(NamedTuple):
    """A dense matrix. Any further columns are sums, which never have to leave the cache."""

    cells: np.ndarray
    row_step: int
    column_step: int
    n_rows: int
    n_columns: int
    addends: Addends


class Columns(NamedTuple):
    """The columns that some choices test. The arrays before `heaps` have an item for each."""

    n_columns: int
    places: np.ndarray  # in X
    kinds: np.ndarray
    origins: np.ndarray  # where its heap starts; for HALVES, twice the value that would have rank 0
    top_ranks: np.ndarray
    low_bits: np.ndarray
    high_bits: np.ndarray
    starts: np.ndarray  # of its table: the missing rows, the low digits, the high, an empty line
    heaps: np.ndarray  # of cuts: from place 1, a search goes on to `2 * place + is_above`


@step
def _search(keys: np.ndarray, heap: np.ndarray, n_bits: int, ranks: np.ndarray) -> None:
    """Rank a block of keys, by bisecting for several in lockstep."""
    places = on_stack(_SEARCHES, np.int64)
    for first in range(0, BLOCK, _SEARCHES):
        own = skip(keys, first)
        for row in range(_SEARCHES):
            places[row] = 1
        for _ in range(n_bits):
            for row in range(_SEARCHES):
                places[row] += places[row] + (uint64(own[row]) > uint64(heap[places[row]]))
        for row in range(_SEARCHES):
            ranks[first + row] = places[row] - (1 << n_bits) + (own[row] != 0)


@step
def _tabulate(bits: np.ndarray, n_bits: int, table: np.ndarray) -> None:
    """Write a line for each value of a digit, given a line for each of its bits."""
    store(table, 0, repeat(np.int32(-1)))
    for bit in range(n_bits):
        has_bit, size = load(bits, bit * WIDTH), WIDTH << bit
        for start in range(0, size, WIDTH):
            by_lower_bits = load(table, start)
            store(table, start, by_lower_bits | has_bit)
            store(table, start + size, by_lower_bits & has_bit)


@step
def _rank(values: np.ndarray, columns: Columns, i: int, ranks: np.ndarray) -> None:
    if columns.kinds[i] == HALVES:
        origin, top = float(columns.origins[i]), float(columns.top_ranks[i])
        for row in range(BLOCK):
            rank = np.floor(2.0 * values[row]) - origin
            rank = choose(rank < 1.0, 1.0, choose(rank > top, top, rank))
            ranks[row] = np.int32(choose(rank == rank, rank, 0.0))
    else:
        keys, on_levels = on_stack(BLOCK, np.int64), columns.kinds[i] == LEVELS
        for row in range(BLOCK):
            keys[row] = level_key(values[row]) if on_levels else unsigned_key(values[row])
        n_bits = columns.low_bits[i] + columns.high_bits[i]
        _search(keys, skip(columns.heaps, columns.origins[i]), n_bits, ranks)


@step
def index_block(rows: Source, first: int, count: int, columns: Columns, space: Slate) -> bool:
    """Fill the tables for `count` rows from `first` on, and tell whether a value is missing."""
    bits, tables, values = space.bits, space.tables, on_stack(BLOCK, np.float64)
    any_missing = repeat(np.int32(0))
    store(tables, 0, any_missing)
    for row in range(count, BLOCK):
        values[row] = 0.0
    for i in range(columns.n_columns):
        place = columns.places[i]
        if place < rows.n_columns:
            cells = skip(rows.cells, first * rows.row_step + place * rows.column_step)
            for row in range(count):
                values[row] = cells[row * rows.row_step]
        else:
            add_one(rows.addends, place - rows.n_columns, first, count, values)
        _rank(values, columns, i, space.numbers)
        low_bits, high_bits = columns.low_bits[i], columns.high_bits[i]
        transpose(bits)
        low = skip(tables, columns.starts[i] + WIDTH)
        high = skip(low, WIDTH << low_bits)
        _tabulate(bits, low_bits, low)
        _tabulate(skip(bits, low_bits * WIDTH), high_bits, high)
        store(high, WIDTH << high_bits, repeat(np.int32(0)))
        missing = (load(low, WIDTH) | load(high, WIDTH)) ^ -1
        store(tables, columns.starts[i], missing)
        any_missing = any_missing | missing
    return any_of(any_missing) != 0
