"""What the sweep carries up: the means of finished subtrees.

A subtree holds only the outputs that its leaves have, so a class costs nothing where it is absent.
"""

from typing import NamedTuple

import numpy as np

from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.llvm.machine import choose
from skstump._kernels.shapley.rows import for_all_rows, write

# What a finished subtree holds for one output.
ABSENT, CONSTANT, VARYING = 0, 1, 2


class Finished(NamedTuple):
    """A stack of subtrees. `top` is a place in it."""

    counts: np.ndarray  # (subtree,)
    outputs: np.ndarray  # (subtree, output): the first `counts` are listed
    kinds: np.ndarray  # (subtree, output)
    means: np.ndarray  # WIDTH zeros, then (subtree, output): a constant, then (group, point, lane)
    n_outputs: int
    size: int  # of each (subtree, output) in `means`


@step
def add_output(
    finished: Finished, top: int, output: int, value: float, n_groups: int | None
) -> None:
    """Give a subtree a constant output, unless it has that output."""
    start = top * finished.n_outputs
    if finished.kinds[start + output] == ABSENT:
        finished.outputs[start + finished.counts[top]] = output
        finished.counts[top] += 1
        finished.kinds[start + output] = CONSTANT
        write(
            finished.means,
            WIDTH + (start + output) * finished.size,
            for_all_rows(value, n_groups),
            n_groups,
        )


@step
def drop(finished: Finished, top: int) -> None:
    start = top * finished.n_outputs
    for i in range(finished.counts[top]):
        finished.kinds[start + finished.outputs[start + i]] = ABSENT
    finished.counts[top] = 0


@step
def locate(finished: Finished, top: int, output: int, lanes: int) -> tuple[int, int]:
    """Return where a subtree's mean starts, and how far apart its items are: 0 for a constant."""
    cell = top * finished.n_outputs + output
    stride = choose(finished.kinds[cell] == VARYING, lanes, 0)
    start = cell * finished.size + stride
    return choose(finished.kinds[cell] == ABSENT, 0, start + WIDTH), stride
