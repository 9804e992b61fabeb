"""Add up step functions and pair tables.

A short function is compared whole with sixteen rows at a time. A long one is bisected for a block
of rows in lockstep, so that no row waits for another. Neither branches on the data, and both add
the terms in the same order, so a row gets the same bits alone and in a batch.

The search for a feature's interval also gives its bin on an axis, for all the pairs that use it.
"""

from typing import Any

import numpy as np

from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.lanes import WIDTH, load, repeat, store, where
from skstump._kernels.llvm.machine import choose, pointers
from skstump._kernels.llvm.vectors import load_four, load_strided, merge, on_stack, store_four

BLOCK = 256
#: A layout has an entry for each function, then for each pair. START is where its numbers begin.
#: A function's are its scores, its missing score and its thresholds; N_SCORES is negative for a
#: category's levels. If it feeds an AXIS, which is otherwise -1, a bin for each score follows.
COLUMN, N_SCORES, AXIS, START, ENTRY_SIZE = range(5)
#: A pair's numbers are its table, row by row.
FIRST_AXIS, SECOND_AXIS, ROW_LENGTH = range(3)
_SHORT_FUNCTION = 48


@step
def _compare_all(x: Any, layout: np.ndarray, entry: int, numbers: np.ndarray) -> Any:
    """Return the scores of WIDTH values, for a function with one output."""
    n_scores, scores = abs(layout[entry + N_SCORES]), layout[entry + START]
    thresholds = scores + n_scores + 1
    score = where(x <= np.inf, repeat(numbers[scores]), numbers[scores + n_scores])
    for i in range(1, n_scores):
        score = where(x >= numbers[thresholds + i - 1], repeat(numbers[scores + i]), score)
    return score


@step
def _bisect(
    values: np.ndarray,
    count: int,
    layout: np.ndarray,
    entry: int,
    numbers: np.ndarray,
    n_outputs: int,
    places: np.ndarray,
) -> None:
    """Set `places` to the position of each value's score."""
    n_scores, is_category = abs(layout[entry + N_SCORES]), layout[entry + N_SCORES] < 0
    thresholds = layout[entry + START] + (n_scores + 1) * n_outputs
    for row in range(count):
        is_level = is_category & (values[row] > 0) & (values[row] < n_scores)
        places[row] = int(choose(is_level, values[row], 0.0))
    span = choose(is_category, 1, n_scores)
    while span > 1:
        half = span >> 1
        span -= half
        for row in range(count):
            place = places[row]
            beyond = values[row] >= numbers[thresholds + place + half - 1]
            places[row] = choose(beyond, place + half, place)
    for row in range(count):
        places[row] = choose(values[row] == values[row], places[row], n_scores)


@step
def _add_scores(
    numbers: np.ndarray,
    scores: int,
    places: np.ndarray,
    count: int,
    n_outputs: int,
    totals: np.ndarray,
    first: int,
) -> None:
    """Add the scores at `places` to the totals of the rows from `first` on."""
    for row in range(count):
        if n_outputs == 1:
            totals[first + row] += numbers[scores + places[row]]
        else:
            total, source = (first + row) * n_outputs, scores + places[row] * n_outputs
            for output in range(0, n_outputs - 3, 4):
                four = load_four(totals, total + output), load_four(numbers, source + output)
                store_four(totals, total + output, merge(four[0], four[1]))
            for output in range(n_outputs & -4, n_outputs):
                totals[total + output] += numbers[source + output]


@kernel
def add_terms(
    cells: np.ndarray,
    row_step: int,
    column_step: int,
    layout: np.ndarray,
    n_functions: int,
    numbers: np.ndarray,
    n_outputs: int,
    bins: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Fill `totals`, flat (rows, outputs). `numbers` starts with the intercept.

    `bins` is scratch space of shape (axes, BLOCK).
    """
    n_rows, layout_size = len(totals) // n_outputs, len(layout)
    cells, layout, numbers = pointers(cells), pointers(layout), pointers(numbers)
    bins, totals = pointers(bins), pointers(totals)
    values, places = on_stack(BLOCK, np.float64), on_stack(BLOCK, np.int64)
    for first in range(0, n_rows, BLOCK):
        size = min(BLOCK, n_rows - first)
        for output in range(n_outputs):
            for row in range(first, first + size):
                totals[row * n_outputs + output] = numbers[output]

        for entry in range(0, n_functions * ENTRY_SIZE, ENTRY_SIZE):
            cell = first * row_step + layout[entry + COLUMN] * column_step
            n_scores, axis = abs(layout[entry + N_SCORES]), layout[entry + AXIS]
            is_short = (n_outputs == 1) & (n_scores <= _SHORT_FUNCTION) & (axis < 0)
            done = 0
            while is_short and done + WIDTH <= size:
                x = load_strided(cells, cell + done * row_step, row_step)
                score = _compare_all(x, layout, entry, numbers)
                store(totals, first + done, load(totals, first + done) + score)
                done += WIDTH
            for row in range(done, size):
                values[row - done] = cells[cell + row * row_step]
            _bisect(values, size - done, layout, entry, numbers, n_outputs, places)
            scores = layout[entry + START]
            _add_scores(numbers, scores, places, size - done, n_outputs, totals, first + done)
            if axis >= 0:
                own_bins = scores + (n_scores + 1) * n_outputs + n_scores - 1
                for row in range(size):
                    bins[axis * BLOCK + row] = int(numbers[own_bins + places[row]])

        for entry in range(n_functions * ENTRY_SIZE, layout_size, ENTRY_SIZE):
            down, across = layout[entry + FIRST_AXIS] * BLOCK, layout[entry + SECOND_AXIS] * BLOCK
            row_length = layout[entry + ROW_LENGTH]
            for row in range(size):
                places[row] = bins[down + row] * row_length + bins[across + row]
            _add_scores(numbers, layout[entry + START], places, size, n_outputs, totals, first)
