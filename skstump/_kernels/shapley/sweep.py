"""Path-dependent Shapley values of a block of rows, in one depth-first sweep over each tree.

Let each column be known with chance t. A row follows the splits on known columns, and at the others
goes either way in proportion to the training weight. A column's Shapley value is the integral, over
t from 0 to 1, of what knowing that column adds to the expected leaf. This is a polynomial in t, so
Gauss-Legendre quadrature gives it exactly, and since every factor is a chance, at any depth.

For one split, one row and one point t:

    agrees    1 if the row passes the path's earlier splits on this column, else 0
    cover     the product of the weight shares of those splits
    known     t / (t + cover (1 - t)): the chance that the column is known, if the row got here
    pull      agrees * ((1 if the row goes to the first child, else 0) - the first child's share)
    chance    share + pull * known: of going to the first child
    reach     the product of the chances on the path: carried down
    mean      the expected leaf below: carried up
    credit    pull * the integral of reach * (first mean - second mean) * d known / dt

`known` and its slope do not depend on the row, so a block of rows shares the divisions and fills
the vector lanes. A single row takes the same steps on plain floats (`rows.py`), for the same bits.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from skstump._kernels.forest.nodes import JUMP_SHIFT, LEVEL_BITS, LEVEL_LIST
from skstump._kernels.forest.state import Trees
from skstump._kernels.forest.walk import column_of, goes_right
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.lanes import WIDTH, load, repeat, store
from skstump._kernels.llvm.machine import choose, pointers, prefetch
from skstump._kernels.llvm.vectors import multiply_add
from skstump._kernels.shapley.finished import VARYING, Finished, add_output, drop, locate
from skstump._kernels.shapley.plan import Plan, count_entries, depth_below, read_entry
from skstump._kernels.shapley.rows import count_groups, for_all_rows, read, write


class Quadrature(NamedTuple):
    """Gauss-Legendre rules on [0, 1]. The rule of n points starts at `starts[n]`."""

    starts: np.ndarray
    points: np.ndarray
    weights: np.ndarray


class Path(NamedTuple):
    """What is carried down. Rows come in groups of lanes; a group's points lie together."""

    splits: np.ndarray  # (depth,): places in the plan
    covers: np.ndarray  # (edge,)
    agrees: np.ndarray  # (edge, row)
    pulls: np.ndarray  # (depth, row)
    known: np.ndarray  # (depth, point)
    slopes: np.ndarray  # (depth, point): of `known`, times the point's weight
    reach: np.ndarray  # (depth, group, point, lane)


class Credits(NamedTuple):
    """Where the credit of a split goes."""

    inputs: np.ndarray  # (feature, n_inputs): the columns of `values` that share it equally
    n_inputs: int
    scale: float  # of the leaves
    values: np.ndarray  # (column, output, row)


@step
def chance_of(share: float, pull: Any, known: float, n_groups: int | None) -> Any:
    return multiply_add(pull, for_all_rows(known, n_groups), for_all_rows(share, n_groups))


@step
def carry_down(plan: Plan, split: int, path: Path, n_groups: int | None) -> None:
    """Find the reach of a split from its parent's."""
    edge, n_points = int64(plan.edge[split]), int64(plan.n_points[split])
    groups, lanes = count_groups(n_groups)
    if not edge:
        for start in range(0, groups * n_points * lanes, lanes):
            write(path.reach, start, for_all_rows(1.0, n_groups), n_groups)
        return
    above, size = depth_below(edge) - 1, groups * n_points * lanes
    is_second = 1.0 - (edge & 1)
    sign = 1.0 - 2.0 * is_second
    share = is_second + sign * plan.share[path.splits[above]]
    for group in range(groups):
        pull = read(path.pulls, (above * groups + group) * lanes, n_groups) * sign
        start = above * size + group * n_points * lanes
        for point in range(n_points):
            chance = chance_of(share, pull, path.known[above * n_points + point], n_groups)
            reach = read(path.reach, start + point * lanes, n_groups) * chance
            write(path.reach, start + size + point * lanes, reach, n_groups)


@step
def route(
    trees: Trees, plan: Plan, split: int, keys: np.ndarray, start: int, path: Path, n_rows: int
) -> None:
    """Find each row's pull at a split, and whether it agrees with the two edges below."""
    node, share, depth = plan.node[split], plan.share[split], depth_below(plan.edge[split])
    test, link = trees.nodes[2 * node], trees.nodes[2 * node + 1]
    right_first = np.float64(plan.right_first[split])
    earlier, first = plan.earlier_edge[split] * n_rows, (2 * depth + 1) * n_rows

    def route_by(link: int) -> None:
        for row in range(n_rows):
            agrees = path.agrees[earlier + row]
            right = goes_right(test, link, trees.levels, keys[start + row])
            agrees_first = agrees * choose(right, right_first, 1.0 - right_first)
            path.agrees[first + row] = agrees_first
            path.agrees[first + n_rows + row] = agrees - agrees_first
            path.pulls[depth * n_rows + row] = agrees_first - agrees * share

    # Clearing flags that are already clear tells the compiler so, and it vectorises those loops.
    if link & LEVEL_LIST:
        route_by(link)
    elif link & LEVEL_BITS:
        route_by(link & ~LEVEL_LIST)
    else:
        route_by(link & ~(LEVEL_LIST | LEVEL_BITS))


@step
def find_known(plan: Plan, split: int, quadrature: Quadrature, path: Path) -> None:
    """Find, at each point, the chance that a split's column is known, and that chance's slope."""
    depth, n_points = depth_below(plan.edge[split]), int64(plan.n_points[split])
    cover, share = path.covers[plan.earlier_edge[split]], plan.share[split]
    path.covers[2 * depth + 1], path.covers[2 * depth + 2] = cover * share, cover * (1.0 - share)
    rule = quadrature.starts[n_points]
    for point in range(0, n_points, WIDTH):  # what runs over belongs to depths not yet reached
        t, one = load(quadrature.points, rule + point), repeat(1.0)
        inverse = one / (t + (one - t) * cover)
        slope = inverse * inverse * cover
        store(path.known, depth * n_points + point, t * inverse)
        store(path.slopes, depth * n_points + point, slope * load(quadrature.weights, rule + point))


@step
def carry_up(
    plan: Plan,
    depth: int,
    feature: int,
    path: Path,
    finished: Finished,
    top: int,
    credits: Credits,
    n_groups: int | None,
) -> None:
    """Join the subtrees at `top` and `top + 1` into their split's, and pay that split's credit."""
    split, n_outputs = path.splits[depth], finished.n_outputs
    share, n_points = plan.share[split], int64(plan.n_points[split])
    groups, lanes = count_groups(n_groups)
    listed = top * n_outputs
    for i in range(finished.counts[top + 1]):
        add_output(finished, top, finished.outputs[listed + n_outputs + i], 0.0, n_groups)
    for i in range(finished.counts[top]):
        output = finished.outputs[listed + i]
        first, first_stride = locate(finished, top, output, lanes)
        second, second_stride = locate(finished, top + 1, output, lanes)
        finished.kinds[listed + output] = VARYING
        joined, _ = locate(finished, top, output, lanes)
        reach = depth * groups * n_points * lanes
        for group in range(groups):
            pull = read(path.pulls, (depth * groups + group) * lanes, n_groups)
            integral = for_all_rows(0.0, n_groups)
            for point in range(depth * n_points, (depth + 1) * n_points):
                second_mean = read(finished.means, second, n_groups)
                gap = read(finished.means, first, n_groups) - second_mean
                chance = chance_of(share, pull, path.known[point], n_groups)
                weight = read(path.reach, reach, n_groups) * path.slopes[point]
                integral = multiply_add(weight, gap, integral)
                write(finished.means, joined, multiply_add(gap, chance, second_mean), n_groups)
                first, second = first + first_stride, second + second_stride
                joined, reach = joined + lanes, reach + lanes
            credit = integral * pull
            for k in range(feature * credits.n_inputs, (feature + 1) * credits.n_inputs):
                at = ((credits.inputs[k] * n_outputs + output) * groups + group) * lanes
                write(credits.values, at, read(credits.values, at, n_groups) + credit, n_groups)
    drop(finished, top + 1)


@step
def prefetch_nodes(trees: Trees, plan: Plan, split: int, stop: int) -> None:
    """Start loading later splits and their children, which are stored in another order."""
    far, near = plan.node[min(split + 16, stop - 1)], plan.node[min(split + 4, stop - 1)]
    prefetch(trees.nodes, 2 * far)
    prefetch(trees.nodes, 2 * (near + (trees.nodes[2 * near + 1] >> JUMP_SHIFT)) + 2)


@kernel
def sweep(
    forest: Trees,
    plan: Plan,
    quadrature: Quadrature,
    start: int,
    stop: int,
    keys: np.ndarray,
    slots: np.ndarray,
    path: Path,
    finished: Finished,
    top: int,
    credits: Credits,
    n_groups: int | None,
) -> int:
    """Go on through the splits from `start` to `stop`, adding to the credits.

    Split `start + i` reads row `slots[i]` of `keys`. `top` counts the finished subtrees; its new
    value is returned, so that a sweep may pause anywhere.
    """
    trees, plan, quadrature = pointers(forest), pointers(plan), pointers(quadrature)
    keys, slots, path = pointers(keys), pointers(slots), pointers(path)
    finished, credits = pointers(finished), pointers(credits)
    groups, lanes = count_groups(n_groups)
    n_rows = groups * lanes
    for split in range(start, stop):
        prefetch_nodes(trees, plan, split, stop)
        depth = depth_below(plan.edge[split])
        path.splits[depth] = split
        carry_down(plan, split, path, n_groups)
        route(trees, plan, split, keys, slots[split - start] * n_rows, path, n_rows)
        find_known(plan, split, quadrature, path)
        # Finish every split that is not above the next one.
        for level in range(depth, depth_below(plan.edge[split + 1]) - 1, -1):
            node = plan.node[path.splits[level]]
            link, right_first = trees.nodes[2 * node + 1], plan.right_first[path.splits[level]]
            for side in range(2):
                child = node + (link >> JUMP_SHIFT) + (side ^ right_first)
                if not trees.nodes[2 * child + 1]:
                    for i in range(count_entries(trees, child)):
                        output, value = read_entry(trees, child, i)
                        add_output(finished, top, output, value * credits.scale, n_groups)
                    top += 1
            top -= 1
            feature = column_of(trees, node) - 1
            carry_up(plan, level, feature, path, finished, top - 1, credits, n_groups)
            if not level:
                top -= 1
                drop(finished, top)
    return top
