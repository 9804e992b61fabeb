"""Make each tree's choices for a whole block of rows, and read off the ends that they reach."""

import numpy as np

from skstump._kernels.forest.state import Trees
from skstump._kernels.forest.walk import Notes, note_leaf
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.lanes import WIDTH, load, repeat, store
from skstump._kernels.llvm.machine import pointers, skip
from skstump._kernels.llvm.vectors import on_stack
from skstump._kernels.selection.index import Columns, Source, index_block
from skstump._kernels.selection.lines import BITS, BLOCK, Slate, transpose
from skstump._kernels.selection.plan import (
    CHOICE_SIZE,
    HIGH,
    IF_FAILED,
    IF_PASSED,
    LOW,
    MISSING,
    RESULT,
    Tops,
)


@step
def _fill_lines(tops: Tops, tree: int, n_ends: int, has_missing: bool, space: Slate) -> None:
    tables, lines = space.tables, space.lines
    store(lines, 0, repeat(np.int32(-1)))
    store(lines, n_ends * WIDTH, repeat(np.int32(0)))
    for number in range(tops.first_choices[tree], tops.first_choices[tree + 1]):
        choice = skip(tops.choices, number * CHOICE_SIZE)
        high = skip(tables, choice[HIGH])
        passed = load(high, WIDTH) | (load(high, 0) & load(tables, choice[LOW]))
        if has_missing:
            passed = passed | load(tables, choice[MISSING])
        failed = load(lines, choice[IF_FAILED])
        store(lines, choice[RESULT], failed ^ (passed & (failed ^ load(lines, choice[IF_PASSED]))))


@step
def _number_ends(n_ends: int, space: Slate) -> None:
    """Count the lines after the first that each row is in, which is the number of its end.

    Its bit `k` is whether the row is in an odd number of the lines at multiples of `2 ** k`.
    """
    is_odd = repeat(np.int32(0))
    for bit in range(BITS - 1, -1, -1):
        start = WIDTH << bit
        while start < n_ends * WIDTH:
            is_odd = is_odd ^ load(space.lines, start)
            start += 2 * WIDTH << bit
        store(space.bits, bit * WIDTH, is_odd)
    transpose(space.bits)


@kernel
def select_ends(
    forest: Trees,
    first_tree: int,
    planned: Tops,
    tested: Columns,
    source: Source,
    slate: Slate,
    notes: Notes,
    sums: np.ndarray,
    nodes: np.ndarray,
) -> None:
    """Note each row's leaves in `sums`, tree after tree.

    Unless `nodes` is empty, it gets the ends instead, in a line of whole blocks for each tree.
    """
    n_trees, (_, stride, listing, _) = len(planned.first_ends) - 1, notes
    line, is_plain = len(nodes) // n_trees, len(planned.values) > 0 and stride == 1 and not listing
    trees, tops, space = pointers(forest), pointers(planned), pointers(slate)
    rows, n_rows, numbers = pointers(source), source.n_rows, space.numbers
    leaves = on_stack(BLOCK, np.int64)
    for first in range(0, n_rows, BLOCK):
        count = min(n_rows - first, BLOCK)
        has_missing = index_block(rows, first, count, pointers(tested), space)
        for tree in range(n_trees):
            start = tops.first_ends[tree]
            ends, n_ends = skip(tops.ends, start), tops.first_ends[tree + 1] - start
            _fill_lines(tops, tree, n_ends, has_missing, space)
            _number_ends(n_ends, space)
            own = skip(pointers(sums), first * stride + tree * listing)
            if line:
                listed = skip(pointers(nodes), tree * line + first)
                for row in range(BLOCK):
                    listed[row] = ends[numbers[row]]
            elif is_plain:
                values = skip(tops.values, start)
                for row in range(count):
                    own[row] += values[numbers[row]]
            else:
                root = trees.roots[first_tree + tree]
                for row in range(count):  # a pass of its own shortens the next one's waits
                    leaves[row] = root + ends[numbers[row]]
                for row in range(count):
                    note_leaf(trees, leaves[row], notes, own, row * stride)
