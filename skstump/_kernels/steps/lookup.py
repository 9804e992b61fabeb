"""Add up step functions and pair tables.

A block of rows goes through one term after another, sixteen rows at a time. A short function is
compared whole with them, and a long one is bisected for all of them in lockstep, so that no row
waits for another. Neither branches on the data, and both add the terms in the same order, so a row
gets the same bits alone and in a batch.

The search for a feature's interval also gives its bin on an axis, for all the pairs that use it.
"""

from typing import Any

import numpy as np
from numba import int64

from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.lanes import WIDTH, load, repeat, store, where
from skstump._kernels.llvm.machine import choose, pointers, prefetch, reinterpret, skip
from skstump._kernels.llvm.vectors import load_four, load_strided, merge, on_stack, store_four

BLOCK = 128
_BLOCK_CELLS = 2**14
#: A layout's first entry counts the outputs, the functions and the axes. One follows for each
#: function, and then for each pair. START is where its numbers begin. A function's are its scores,
#: its missing score and its thresholds; N_SCORES is negative for a category's levels. If it feeds
#: an AXIS, which is otherwise -1, the bits of an int64 bin follow for each score.
COLUMN, N_SCORES, AXIS, START, ENTRY_SIZE = range(5)
#: A pair's numbers are its table, row by row.
FIRST_AXIS, SECOND_AXIS, ROW_LENGTH = range(3)
_SHORT_FUNCTION = 40


@step
def _compare_all(x: Any, n_scores: int, thresholds: np.ndarray, scores: np.ndarray) -> Any:
    """Return the scores of WIDTH values, for a function with one output."""
    score = where(x <= np.inf, repeat(scores[0]), scores[n_scores])
    for i in range(1, n_scores):
        score = where(x >= thresholds[i - 1], repeat(scores[i]), score)
    return score


@step
def _count_thresholds(x: Any, n_scores: int, thresholds: np.ndarray, places: np.ndarray) -> None:
    """Set `places` to the position of the score of each of WIDTH values."""
    passed = repeat(0)
    for i in range(n_scores - 1):
        passed -= where(x >= thresholds[i], repeat(-1), 0)
    store(places, 0, where(x <= np.inf, passed, n_scores))


@step
def _halve(value: float, thresholds: np.ndarray, place: int, half: int) -> int:
    return choose(value >= thresholds[place + half - 1], place + half, place)


@step
def _bisect_one(value: float, n_scores: int, thresholds: np.ndarray) -> int:
    """Return the position of a value's score."""
    place, span = int64(0), n_scores
    while span > 1:
        place, span = _halve(value, thresholds, place, span >> 1), span - (span >> 1)
    return choose(value == value, place, n_scores)


@step
def _bisect(x: Any, n_scores: int, thresholds: np.ndarray, places: np.ndarray) -> None:
    """Do the same for WIDTH values. With a negative `n_scores` they are their own positions."""
    values, found, span = on_stack(WIDTH, np.float64), on_stack(WIDTH, np.int64), n_scores
    store(values, 0, x)
    for row in range(WIDTH):
        found[row] = 0
    while span > 1:
        for row in range(WIDTH):
            found[row] = _halve(values[row], thresholds, found[row], span >> 1)
        span -= span >> 1
    for row in range(WIDTH):
        if n_scores < 0:
            found[row] = int64(choose(values[row] > 0, min(values[row], -1.0 - n_scores), 0.0))
        places[row] = choose(values[row] == values[row], found[row], abs(n_scores))


@step
def _add_by_fours(
    numbers: np.ndarray,
    n_outputs: int,
    places: np.ndarray,
    n_terms: int,
    line: int,
    count: int,
    totals: np.ndarray,
) -> None:
    """Write the totals of several outputs, four rows by four outputs at a time.

    `places` says where in `numbers` each row's scores start, as (terms, line).
    """
    tile = on_stack(16, np.float64)
    for first in range(0, count, 4):
        for output in range(0, n_outputs, 4):
            scores = skip(numbers, output)
            for row in range(4):
                store_four(tile, 4 * row, load_four(scores, 0))
            for place in range(first, n_terms * line, line):
                for row in range(4):
                    total = merge(load_four(tile, 4 * row), load_four(scores, places[place + row]))
                    store_four(tile, 4 * row, total)
            for row in range(4):
                cell = (first + row) * n_outputs + output
                if (first + row < count) & (output + 4 <= n_outputs):
                    store_four(totals, cell, load_four(tile, 4 * row))
                elif first + row < count:
                    for i in range(3):
                        if output + i < n_outputs:
                            totals[cell + i] = tile[4 * row + i]


@step
def _read_column(cells: np.ndarray, row: int, row_step: int) -> Any:
    return load(cells, row) if row_step == 1 else load_strided(cells, row * row_step, row_step)


@step
def _find_places(
    cells: np.ndarray,
    row_step: int,
    first: int,
    count: int,
    n_scores: int,
    thresholds: np.ndarray,
    places: np.ndarray,
) -> None:
    """Find the position of the score of each row from `first` on. `n_scores` is as in a layout."""
    for row in range(first, count & -WIDTH, WIDTH):
        x = _read_column(cells, row, row_step)
        if abs(n_scores) > _SHORT_FUNCTION:
            _bisect(x, n_scores, thresholds, skip(places, row))
        else:
            _count_thresholds(x, abs(n_scores), thresholds, skip(places, row))
    for row in range(count & -WIDTH, count):
        places[row] = _bisect_one(cells[row * row_step], abs(n_scores), thresholds)


@kernel
def add_terms(
    cells: np.ndarray,
    row_step: int,
    column_step: int,
    layout: np.ndarray,
    numbers: np.ndarray,
    scratch: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Fill `totals`, flat (rows, outputs). `numbers` starts with the intercept.

    `scratch` has a line for each axis, and with several outputs one more for each term. A line has
    room for a block's rows, rounded up to a multiple of four.
    """
    n_outputs, n_functions, n_axes = layout[0], layout[1], layout[2]
    n_rows, n_terms = len(totals) // n_outputs, len(layout) // ENTRY_SIZE - 1
    cells, layout, numbers = pointers(cells), pointers(layout), pointers(numbers)
    bins, places = pointers(scratch), on_stack(BLOCK, np.int64)
    line = min(n_rows + 3, BLOCK) & -4
    by_term = skip(bins, n_axes * line)
    # The CPU does not read ahead across wide rows. So each function asks for its share of the next
    # block, unless most cache lines would go unread.
    size = max(min(_BLOCK_CELLS // row_step, BLOCK) & -WIDTH, WIDTH)
    share = size * row_step // n_functions + 1 if 32 <= row_step <= 16 * n_functions else 0
    for first in range(0, n_rows, size):
        count, block = min(size, n_rows - first), skip(pointers(totals), first * n_outputs)
        for row in range(count):
            block[row] = numbers[0]
        for term in range(n_terms):
            entry, done = skip(layout, (term + 1) * ENTRY_SIZE), int64(0)
            scores = skip(numbers, entry[START])
            if term < n_functions:
                n_scores, axis = abs(entry[N_SCORES]), entry[AXIS]
                thresholds = skip(scores, (n_scores + 1) * n_outputs)
                column = skip(cells, first * row_step + entry[COLUMN] * column_step)
                for cell in range(0, share if first + size < n_rows else 0, 8):
                    prefetch(cells, (first + size) * row_step + term * share + cell)
                if (n_outputs == 1) & (axis < 0) & (n_scores <= _SHORT_FUNCTION):
                    done = count & -WIDTH
                for row in range(0, done, WIDTH):
                    x = _read_column(column, row, row_step)
                    store(
                        block, row, load(block, row) + _compare_all(x, n_scores, thresholds, scores)
                    )
                _find_places(column, row_step, done, count, entry[N_SCORES], thresholds, places)
                for row in range(count if axis >= 0 else 0):
                    bins[axis * line + row] = reinterpret(thresholds[n_scores - 1 + places[row]])
            else:
                down, across = entry[FIRST_AXIS] * line, entry[SECOND_AXIS] * line
                for row in range(count):
                    places[row] = bins[down + row] * entry[ROW_LENGTH] + bins[across + row]
            if n_outputs == 1:
                for row in range(done, count):
                    block[row] += scores[places[row]]
            else:
                start = entry[START]
                for row in range(count):
                    by_term[term * line + row] = start + places[row] * n_outputs
                for row in range(count, (count + 3) & -4):
                    by_term[term * line + row] = start
        if n_outputs > 1:
            _add_by_fours(numbers, n_outputs, by_term, n_terms, line, count, block)
