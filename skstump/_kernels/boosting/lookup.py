"""Add up step functions, and turn scores into probabilities.

A short table is compared whole with sixteen rows at a time. A long one is bisected for a block of
rows in lockstep, so that no row waits for another. Neither branches on the data, and both add
the features in the same order, so a row gets the same bits alone and in a batch.
"""

import numpy as np

from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.lanes import WIDTH, load, repeat, store, where
from skstump._kernels.llvm.machine import choose, pointers
from skstump._kernels.llvm.vectors import (
    exp,
    load_four,
    load_strided,
    merge,
    on_stack,
    store_four,
)

_BLOCK = 256
#: A layout has these for each function: its column, its number of scores (negative for a category's
#: levels) and where its numbers start. Those are the scores, the missing score, and the thresholds.
LAYOUT_SIZE = 3
_SHORT_TABLE = 48


@kernel
def add_steps(
    cells: np.ndarray,
    row_step: int,
    column_step: int,
    layout: np.ndarray,
    numbers: np.ndarray,
    n_outputs: int,
    totals: np.ndarray,
) -> None:
    """Fill `totals`, flat (rows, outputs). `numbers` starts with the intercept."""
    n_rows, layout_size = len(totals) // n_outputs, len(layout)
    cells, layout, numbers = pointers(cells), pointers(layout), pointers(numbers)
    totals = pointers(totals)
    values, places = on_stack(_BLOCK, np.float64), on_stack(_BLOCK, np.int64)
    for first in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - first)
        for output in range(n_outputs):
            for row in range(first, first + size):
                totals[row * n_outputs + output] = numbers[output]
        for function in range(0, layout_size, LAYOUT_SIZE):
            cell = first * row_step + layout[function] * column_step
            n_scores, scores = abs(layout[function + 1]), layout[function + 2]
            thresholds = scores + (n_scores + 1) * n_outputs
            is_category = layout[function + 1] < 0

            done = 0
            while done + WIDTH <= size and n_outputs == 1 and n_scores <= _SHORT_TABLE:
                x = load_strided(cells, cell + done * row_step, row_step)
                score = where(x <= np.inf, repeat(numbers[scores]), numbers[scores + n_scores])
                for i in range(1, n_scores):
                    above = x >= numbers[thresholds + i - 1]
                    score = where(above, repeat(numbers[scores + i]), score)
                store(totals, first + done, load(totals, first + done) + score)
                done += WIDTH

            for row in range(done, size):
                x1 = cells[cell + row * row_step]
                values[row] = x1
                is_level = is_category & (x1 > 0) & (x1 < n_scores)
                places[row] = int(choose(is_level, x1, 0.0))
            span = choose(is_category, 1, n_scores)
            while span > 1:
                half = span >> 1
                span -= half
                for row in range(done, size):
                    place = places[row]
                    beyond = values[row] >= numbers[thresholds + place + half - 1]
                    places[row] = choose(beyond, place + half, place)
            for row in range(done, size):
                place = choose(values[row] == values[row], places[row], n_scores)
                if n_outputs == 1:
                    totals[first + row] += numbers[scores + place]
                else:
                    total, source = (first + row) * n_outputs, scores + place * n_outputs
                    for output in range(0, n_outputs - 3, 4):
                        four = (
                            load_four(totals, total + output),
                            load_four(numbers, source + output),
                        )
                        store_four(totals, total + output, merge(four[0], four[1]))
                    for output in range(n_outputs & -4, n_outputs):
                        totals[total + output] += numbers[source + output]


@step
def _odds(gap: float) -> float:
    """Return e ** -gap, and less than 1 for any positive gap, so that probabilities keep order."""
    return exp(choose(gap > 0, -min(max(gap, 1e-15), 700.0), 0.0))


@kernel
def softmax(scores: np.ndarray, table: np.ndarray) -> None:
    """Fill `table`, (rows, classes), from flat scores. Two classes have one score, the log-odds."""
    n_rows, n_classes = table.shape
    scores, shares = pointers(scores), pointers(table.reshape(table.size))
    if n_classes == 2:
        for row in range(n_rows):
            score = scores[row]
            odds = _odds(abs(score))
            likelier = 1 / (1 + odds)
            shares[2 * row] = choose(score > 0, odds * likelier, likelier)
            shares[2 * row + 1] = choose(score < 0, odds * likelier, likelier)
        return
    size = n_rows * n_classes
    for first in range(0, size, n_classes):
        highest = -np.inf
        for i in range(first, first + n_classes):
            highest = choose(scores[i] > highest, scores[i], highest)
        for i in range(first, first + n_classes):
            shares[i] = highest - scores[i]
    for i in range(size):
        shares[i] = _odds(shares[i])
    for first in range(0, size, n_classes):
        total = 0.0
        for i in range(first, first + n_classes):
            total += shares[i]
        inverse = 1 / total
        for i in range(first, first + n_classes):
            shares[i] *= inverse
