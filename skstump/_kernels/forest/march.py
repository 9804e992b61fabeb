"""Take a group of neighbouring rows some steps down a tree, side by side.

This is where a large batch spends its time, and what counts is the instructions in a step. So the
tree is first rewritten as a route, which leaves a step nothing to unpack.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from skstump._kernels.forest.keys import GROUP
from skstump._kernels.forest.nodes import (
    COLUMN_MASK,
    JUMP_SHIFT,
    LEVEL_BITS,
    LEVEL_LIST,
    MAX_BIT_KEY,
    MISSING_RIGHT,
)
from skstump._kernels.jit import step
from skstump._kernels.llvm.machine import choose, half_of


class Route(NamedTuple):
    """A tree, by node. A leaf leads back to itself, and so does a split on a list of levels."""

    tests: np.ndarray  # a key goes right if it is above this
    links: np.ndarray  # left child << 32 | where the column's keys start in a group
    # Only for careful keys
    right_levels: np.ndarray  # as bits
    missing_right: np.ndarray  # 1 or 0


@step
def plan_route(nodes: np.ndarray, n_nodes: int, careful: bool, route: Route) -> None:
    for node in range(n_nodes):
        test, link = nodes[2 * node], nodes[2 * node + 1]
        route.tests[node] = test
        route.links[node] = (node + (link >> JUMP_SHIFT)) << 32 | (link & COLUMN_MASK) * GROUP
    for node in range(n_nodes if careful else 0):
        test, link = nodes[2 * node], nodes[2 * node + 1]
        missing_right = route.missing_right[node] = int64(link & MISSING_RIGHT != 0)
        route.right_levels[node] = choose(link & LEVEL_BITS != 0, test ^ -missing_right, 0)
        route.tests[node] = choose(link & (LEVEL_BITS | LEVEL_LIST) != 0, -1, test - missing_right)
        route.links[node] = choose(link & LEVEL_LIST != 0, node << 32, route.links[node])


@step
def march(route: Route, keys: np.ndarray, careful: bool, n_steps: int, nodes: np.ndarray) -> None:
    """Move a group's rows on from their `nodes`. The compiler keeps those in registers."""
    for _ in range(0 if careful else n_steps):
        for lane in range(GROUP):
            node = nodes[lane]
            key = keys[half_of(route.links, node, 0) + lane]
            nodes[lane] = half_of(route.links, node, 1) + (uint64(key) > uint64(route.tests[node]))
    for _ in range(n_steps if careful else 0):
        for lane in range(GROUP):
            node = nodes[lane]
            key = keys[half_of(route.links, node, 0) + lane]
            bit = int64(min(uint64(key), uint64(MAX_BIT_KEY + 1)))
            by_level = (route.right_levels[node] >> bit) & 1
            # One less, the missing key wraps round to the largest.
            by_number = uint64(key - route.missing_right[node]) > uint64(route.tests[node])
            nodes[lane] = half_of(route.links, node, 1) + by_level + by_number
