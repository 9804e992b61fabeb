"""Grow trees depth first. Each node draws features, gathers their keys, searches, and partitions.

Exactly one of `dense`, `sparse` and `extracted` is given. Numba drops the branches of arguments
that are None, so a fit compiles only what its data needs. `ranking` too is None unless there are
levels or an extractor.
"""

import numpy as np
from numba import int64

from skstump._kernels.forest.categories import LAST_RESORT, list_levels
from skstump._kernels.forest.gather import gather, gather_rows, is_category, prepare_sources
from skstump._kernels.forest.lineup import line_up, search_line
from skstump._kernels.forest.nodes import JUMP_SHIFT, MISSING_RIGHT
from skstump._kernels.forest.sampling import GOLDEN, count_draws, random_below, random_share
from skstump._kernels.forest.score import TIE
from skstump._kernels.forest.search import NO_CUT, search
from skstump._kernels.forest.split import divide_interval, numeric_test, partition, weigh_left
from skstump._kernels.forest.state import (
    N_LEVELS,
    N_NODES,
    N_PENDING,
    N_TREES,
    RANDOM_STATE,
    Bag,
    BestCut,
    DenseColumns,
    Extracted,
    Feature,
    Grown,
    Levels,
    Limits,
    Node,
    Ranking,
    SparseColumns,
    Training,
    Workspace,
)
from skstump._kernels.forest.targets import make_items, make_leaf, summarise, whole_lanes
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import choose, pointers

_BY_CHANCE = 2**62  # marks the tag of a category that shows nothing beyond chance


@step
def push_node(
    s: Workspace, top: int, place: tuple[int, int, int, int, int], interval: tuple[float, float]
) -> None:
    for field in range(5):
        s.pending[5 * top + field] = place[field]
    s.intervals[2 * top], s.intervals[2 * top + 1] = interval


@step
def list_members(training: Training, s: Workspace, state: int, thin: bool) -> tuple[int, int]:
    """List the drawn rows, less those that thinning drops. Returns their number and draws."""
    n_rows, draws = int64(0), int64(0)
    for row in range(training.n_rows):
        unit = training.units[row]
        count = int64(s.counts[unit])
        if thin:
            keep_rate = training.keep_rates[int64(training.targets[row])]
            count *= random_share(state - (unit + 1) * GOLDEN) < keep_rate
        s.members[min(n_rows, s.max_rows)] = count << 32 | row
        n_rows += count != 0
        draws += count
    return n_rows, draws


@step
def start_tree(
    training: Training, bag: Bag, limits: Limits, s: Workspace, grown: Grown, tree: int
) -> None:
    """Draw a tree's rows and make them the root."""
    state = grown.counters[RANDOM_STATE] = count_draws(bag, tree, s.counts)
    n_rows, draws, thin = int64(0), int64(0), training.thinned
    while not n_rows:  # thinning can drop every row of a tiny draw
        (n_rows, draws), thin = list_members(training, s, state, thin), False
    if n_rows > s.max_rows:
        raise ValueError("A tree drew improbably many distinct rows. Use another random_state.")
    for feature in range(limits.n_features):
        s.features[feature] = feature
    root = grown.roots[grown.counters[N_TREES]] = grown.counters[N_NODES]
    grown.counters[N_TREES] += 1
    grown.counters[N_NODES] += 1
    grown.counters[N_PENDING] = 1
    push_node(s, int64(0), (root, int64(0), n_rows, int64(0), draws), (-np.inf, np.inf))


@step
def search_features(
    training: Training,
    limits: Limits,
    s: Workspace,
    grown: Grown,
    node: Node,
    dense: DenseColumns | None,
    sparse: SparseColumns | None,
    extracted: Extracted | None,
    levels: Levels | None,
    ranking: Ranking,
) -> tuple[int, float, int]:
    """Return the tag and gain of the best cut of the drawn features, and how many were drawn."""
    for slot in range(node.n_groups + 2):
        s.prefixes[slot] = 0
    best, state = BestCut(-1.0, int64(NO_CUT)), grown.counters[RANDOM_STATE]
    n_drawn, n_lined = int64(0), int64(0)
    is_small = node.n_rows <= limits.max_ranked and training.n_outputs == 1
    while n_drawn < (limits.max_candidates if best.tag >= _BY_CHANCE else limits.n_candidates):
        state += GOLDEN
        other = n_drawn + random_below(state, limits.n_features - n_drawn)
        column = int64(s.features[other])
        s.features[other], s.features[n_drawn] = s.features[n_drawn], column

        tag, length = n_drawn << 32, int64(-1)
        direction = int64(training.constraints[column]) if training.constrained else 0
        if dense is not None:  # noqa: SIM102 (Numba drops only a bare test for None)
            if is_small and not direction and not is_category(levels, column):
                length = line_up(s, node, dense.ranks, column * training.n_rows, tag, n_lined)
        if length >= 0:
            n_lined = length
        else:
            start, stop, discount = gather(
                training, s, node, column, dense, sparse, extracted, levels, ranking
            )
            if start < stop:
                feature = Feature(tag | _BY_CHANCE * (discount == LAST_RESORT), discount, direction)
                best = search(s, node, limits, feature, best, start, stop)
        n_drawn += 1
        if dense is not None:
            is_full = (n_lined + 1) * whole_lanes(node.n_rows) > limits.max_bins
            if (n_drawn >= limits.n_candidates or is_full) and n_lined:
                best, n_lined = search_line(s, node, n_lined, best), 0
    grown.counters[RANDOM_STATE] = state
    return best.tag, best.gain, n_drawn


@step
def add_split(grown: Grown, index: int, test: int, link: int, gain: float) -> int:
    """Write a split, and return the index of its left child."""
    child = grown.counters[N_NODES]
    grown.counters[N_NODES] = child + 2
    grown.nodes[2 * index], grown.nodes[2 * index + 1] = test, (child - index) << JUMP_SHIFT | link
    grown.measures[index] = gain
    return child


@kernel
def grow(
    training: Training,
    bag: Bag,
    limits: Limits,
    scratch: Workspace,
    output: Grown,
    dense: DenseColumns | None,
    sparse: SparseColumns | None,
    extracted: Extracted | None,
    levels: Levels | None,
    ranking: Ranking,
    first_tree: int,
    n_trees: int,
    cell_budget: int,
    draw_budget: int,
) -> bool:
    """Go on growing until `n_trees` are done, which returns True, or a budget is spent.

    It also pauses when `output.levels` might not hold another split's levels.
    """
    room_for_levels = len(output.levels) - training.n_rows
    data, s, grown = pointers(training), pointers(scratch), pointers(output)
    while cell_budget > 0 and draw_budget > 0:
        if levels is not None:  # noqa: SIM102
            if grown.counters[N_LEVELS] > room_for_levels:
                break
        if not grown.counters[N_PENDING]:
            if grown.counters[N_TREES] == n_trees:
                return True
            start_tree(data, bag, limits, s, grown, first_tree + grown.counters[N_TREES])
        top = grown.counters[N_PENDING] = grown.counters[N_PENDING] - 1
        index, start, stop = s.pending[5 * top], s.pending[5 * top + 1], s.pending[5 * top + 2]
        depth, draws = s.pending[5 * top + 3], s.pending[5 * top + 4]
        lowest, highest = s.intervals[2 * top], s.intervals[2 * top + 1]

        mass, varies = summarise(data, s, start, stop - start)
        if depth == 0:
            s.tree_mass[0] = mass
        if varies and draws >= limits.min_split and depth < limits.max_depth:
            node = make_items(data, limits, s, start, stop - start, draws, mass)
            sources = (
                pointers(dense),
                pointers(sparse),
                extracted,
                pointers(levels),
                pointers(ranking),
            )
            prepare_sources(s, node, sources[1], extracted, sources[3])
            tag, gain, n_drawn = search_features(data, limits, s, grown, node, *sources)
            cell_budget -= n_drawn * (node.n_items + 32) * (1 + node.n_groups // 4)
            draw_budget -= n_drawn
            if tag != NO_CUT:
                column = int64(s.features[(tag & ~_BY_CHANCE) >> 32])
                cut, missing_right = (tag & 0xFFFFFFFF) >> 1, tag & 1
                n_levels = gather_rows(data, s, node, column, *sources)
                test = numeric_test(s, node, cut, column, sources[1], extracted)
                end, left_draws, has_missing = partition(s, node, cut, missing_right)
                if extracted is not None:
                    if not start < end < stop:
                        raise ValueError("extract gave different values for the same rows.")
                    for field in range(extracted.pool.shape[1]):
                        extracted.chosen[index, field] = extracted.pool[column, field]

                # The sides' weights decide where unseen missing values go, and their means what
                # values a constraint leaves to each.
                left_mass, intervals = float(left_draws), ((lowest, highest), (lowest, highest))
                if data.weighted or data.constrained:
                    left_mass, offset, alone = weigh_left(s, node, cut, missing_right, mass)
                    if data.constrained and not alone:
                        direction = int64(data.constraints[column])
                        intervals = divide_interval(
                            lowest, highest, s.centres[0] + offset, direction
                        )
                heavier_right = left_mass < 0.5 * mass * (1 - TIE)
                flags = MISSING_RIGHT * choose(has_missing, missing_right != 0, heavier_right)
                if levels is not None:  # noqa: SIM102 (Numba drops only a bare test for None)
                    if n_levels:
                        test, flags = list_levels(sources[3], grown, n_levels, cut, heavier_right)

                child = add_split(grown, index, test, flags | (column + 1), gain * node.gain_unit)

                # The lighter child goes first, which keeps the stack short however deep the tree.
                left = (child, start, end, depth + 1, left_draws)
                right = (child + 1, end, stop, depth + 1, draws - left_draws)
                push_node(s, top + heavier_right, left, intervals[0])
                push_node(s, top + 1 - heavier_right, right, intervals[1])
                grown.counters[N_PENDING] = top + 2
                continue
        grown.nodes[2 * index] = make_leaf(data, s, grown, stop - start, mass, lowest, highest)
        grown.nodes[2 * index + 1] = 0
        grown.measures[index] = mass
    return False
