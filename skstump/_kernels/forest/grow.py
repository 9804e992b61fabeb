"""Grow trees depth first. Each node draws features, gathers their keys, searches, and partitions.

Exactly one of `dense`, `sparse` and `extracted` is given. Numba drops the branches of arguments that
are None, so a fit compiles only what its data needs.
"""

import numpy as np

from skstump._kernels.forest.categories import (
    LAST_RESORT,
    keep_levels,
    list_levels,
    noise_variance,
    number_levels,
    order_levels,
)
from skstump._kernels.forest.nodes import JUMP_SHIFT, MISSING_RIGHT, unsigned_key
from skstump._kernels.forest.ranking import rank_values
from skstump._kernels.forest.sampling import GOLDEN, count_draws, random_below
from skstump._kernels.forest.search import TIE, search
from skstump._kernels.forest.sparse import gather_sparse, note_places, sparse_value, spread_keys
from skstump._kernels.forest.state import (
    MISSING,
    N_LEVELS,
    N_NODES,
    N_PENDING,
    N_TREES,
    NO_CUT,
    RANDOM_STATE,
    ROW_MASK,
    Bag,
    Cut,
    DenseColumns,
    Extracted,
    Grown,
    Levels,
    Node,
    Ranking,
    Rules,
    Scratch,
    SparseColumns,
    Training,
)
from skstump._kernels.forest.targets import make_items, make_leaf, summarise
from skstump._kernels.jit import kernel, step
from skstump._kernels.lanes import (
    WIDTH,
    bits_of,
    load,
    max_of,
    min_of,
    positions,
    repeat,
    store,
    sum_of,
    where,
)
from skstump._kernels.machine import call_extract, choose, pointers
from skstump._kernels.ranks import threshold_between


@step
def push(
    s: Scratch, grown: Grown, place: tuple[int, int, int, int, int], interval: tuple[float, float]
) -> None:
    top = grown.tally[N_PENDING]
    for field in range(5):
        s.pending[5 * top + field] = place[field]
    s.intervals[2 * top], s.intervals[2 * top + 1] = interval
    grown.tally[N_PENDING] = top + 1


@step
def plant(training: Training, bag: Bag, rules: Rules, s: Scratch, grown: Grown, tree: int) -> None:
    """Draw a tree's rows and make them the root."""
    grown.tally[RANDOM_STATE] = count_draws(bag, tree, s.counts)
    n_rows, draws = 0, 0
    for row in range(training.n_rows):
        count = np.int64(s.counts[training.units[row]])
        s.members[n_rows] = count << 32 | row
        n_rows += count != 0
        draws += count
    for feature in range(rules.n_features):
        s.features[feature] = feature
    root = grown.roots[grown.tally[N_TREES]] = grown.tally[N_NODES]
    grown.tally[N_TREES] += 1
    grown.tally[N_NODES] += 1
    push(s, grown, (root, 0, n_rows, 0, draws), (-np.inf, np.inf))


@step
def choose_split(
    training: Training,
    rules: Rules,
    s: Scratch,
    grown: Grown,
    node: Node,
    dense: DenseColumns | None,
    sparse: SparseColumns | None,
    extracted: Extracted | None,
    levels: Levels | None,
    ranking: Ranking,
) -> tuple[Cut, int, int, int]:
    """Return the best cut of the drawn features, its feature, its levels and the number drawn.

    The rows' keys for that feature are left in `s.best_keys`.
    """
    n_rows, members = node.n_rows, s.members
    for slot in range(node.n_groups + 2):
        s.prefixes[slot] = 0
    if sparse is not None:
        note_places(sparse, s, node)
    if extracted is not None:
        for i in range(n_rows):
            extracted.rows[i] = extracted.given_rows[members[node.start + i] & ROW_MASK]

    best, best_feature, best_levels = Cut(-1.0, -1.0, NO_CUT, 0), -1, 0
    bar, noise, settled, n_drawn = -1.0, -1.0, False, 0
    while n_drawn < (rules.n_candidates if settled else rules.max_candidates):
        grown.tally[RANDOM_STATE] += GOLDEN
        other = n_drawn + random_below(grown.tally[RANDOM_STATE], rules.n_features - n_drawn)
        feature = np.int64(s.features[other])
        s.features[other], s.features[n_drawn] = s.features[n_drawn], feature
        n_drawn += 1

        start, stop, n_levels, discount, is_category = 0, node.n_items, 0, 1.0, False
        if levels is not None:
            is_category = levels.is_category[feature]
        if dense is not None:
            column = feature * training.n_rows
            for i in range(n_rows):
                s.keys[i] = dense.ranks[column + (members[node.start + i] & ROW_MASK)]
        if sparse is not None:
            if is_category:
                spread_keys(sparse, s, node, feature, s.keys)
            else:
                start, stop = s.region, gather_sparse(sparse, s, node, feature)
                if start == stop:
                    continue
        if extracted is not None:
            rows, values = extracted.rows[:n_rows], extracted.values[:n_rows]
            call_extract(extracted.address, extracted.data, rows, extracted.pool[feature], values)
            rank_values(ranking, pointers(values), n_rows, s.keys)
        if start == 0:
            for item in range(n_rows, node.n_items):
                s.keys[item] = s.keys[item - n_rows]
        if levels is not None:  # noqa: SIM102 (Numba drops only a bare test for None)
            if is_category:
                n_levels = number_levels(levels, s, node)
                if n_levels < 2:
                    continue
                noise = noise_variance(s, node) if noise < 0 else noise
                start = s.region
                stop, discount = order_levels(levels, ranking, s, node, n_levels, noise)

        direction = np.int64(training.constraints[feature]) if training.constrained else 0
        cut = search(s, node, rules, start, stop, direction, bar / discount)
        if cut.key == NO_CUT:
            continue
        best, best_feature, best_levels = cut, feature, n_levels
        bar = cut.gain * discount * (1 + TIE) + node.noise
        settled = discount > LAST_RESORT
        if levels is not None:  # noqa: SIM102
            if is_category:
                keep_levels(levels, s, node, n_levels)
                continue
        if sparse is not None:
            spread_keys(sparse, s, node, feature, s.best_keys)
            continue
        for i in range(0, n_rows, WIDTH):
            store(s.best_keys, i, load(s.keys, i))
        if extracted is not None:
            for i in range(n_rows):
                extracted.best_values[i] = extracted.values[i]
    return best, best_feature, best_levels, n_drawn


@step
def neighbours(s: Scratch, node: Node, cut: int) -> tuple[int, int]:
    """Return the places of the rows just below and just above a cut; -1 if none is below."""
    below, above = repeat(np.int32(MISSING)), repeat(np.int32(2**31 - 1))
    place_below = place_above = repeat(np.int32(-1))
    for i in range(0, node.n_rows, WIDTH):
        keys, places = load(s.best_keys, i), positions() + i
        closer_below = (places < node.n_rows) & (keys <= cut) & (keys > below)
        closer_above = (places < node.n_rows) & (keys > cut) & (keys < above)
        below, place_below = (
            where(closer_below, keys, below),
            where(closer_below, places, place_below),
        )
        above, place_above = (
            where(closer_above, keys, above),
            where(closer_above, places, place_above),
        )
    return (
        np.int64(max_of(where(below == max_of(below), place_below, -1))),
        np.int64(max_of(where(above == min_of(above), place_above, -1))),
    )


@step
def find_threshold(
    s: Scratch,
    node: Node,
    cut: int,
    feature: int,
    dense: DenseColumns | None,
    sparse: SparseColumns | None,
    extracted: Extracted | None,
) -> float:
    below, above = neighbours(s, node, cut)
    if below < 0:
        return -np.inf  # missing rows alone go left
    low_row = s.members[node.start + below] & ROW_MASK
    high_row = s.members[node.start + above] & ROW_MASK
    low = high = 0.0
    if dense is not None:
        low = dense.cells[dense.row_offsets[low_row] + feature * dense.column_step]
        high = dense.cells[dense.row_offsets[high_row] + feature * dense.column_step]
    if sparse is not None:
        low, high = sparse_value(sparse, low_row, feature), sparse_value(sparse, high_row, feature)
    if extracted is not None:
        low, high = extracted.best_values[below], extracted.best_values[above]
    return threshold_between(low, high)


@step
def weigh_left(s: Scratch, node: Node, cut: Cut) -> tuple[float, float, bool]:
    """Return the mass and the sum of residuals on the left, and whether any row is missing."""
    mass, total, missing = repeat(0.0), repeat(0.0), 0
    for i in range(0, node.n_rows, WIDTH):
        keys, inside = load(s.best_keys, i), positions() < node.n_rows - i
        left, masses = inside & (keys <= cut.key) & (keys >= cut.missing_right), load(s.masses, i)
        mass += where(left, masses, 0.0)
        total += where(left, masses * load(s.residuals, i), 0.0)
        missing |= bits_of(inside & (keys == MISSING))
    return sum_of(mass), sum_of(total), missing != 0


@step
def partition(s: Scratch, node: Node, cut: Cut) -> tuple[int, int]:
    """Move the left rows to the front, in order. Returns where they end, and their draws."""
    middle, n_right, draws = node.start, 0, 0
    for i in range(node.n_rows):
        member = s.members[node.start + i]
        # As unsigned, a missing key that goes right wraps round to the top.
        left = np.uint64(s.best_keys[i] - cut.missing_right) <= np.uint64(
            cut.key - cut.missing_right
        )
        s.members[middle] = s.spare_members[n_right] = member
        middle += left
        n_right += 1 - left
        draws += choose(left, member >> 32, 0)
    for i in range(n_right):
        s.members[middle + i] = s.spare_members[i]
    return middle, draws


@kernel
def grow(
    training: Training,
    bag: Bag,
    rules: Rules,
    scratch: Scratch,
    output: Grown,
    dense: DenseColumns | None,
    sparse: SparseColumns | None,
    extracted: Extracted | None,
    levels: Levels | None,
    ranking: Ranking | None,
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
            if grown.tally[N_LEVELS] > room_for_levels:
                break
        if not grown.tally[N_PENDING]:
            if grown.tally[N_TREES] == n_trees:
                return True
            plant(data, bag, rules, s, grown, first_tree + grown.tally[N_TREES])
        top = grown.tally[N_PENDING] = grown.tally[N_PENDING] - 1
        index, start, stop = s.pending[5 * top], s.pending[5 * top + 1], s.pending[5 * top + 2]
        depth, draws = s.pending[5 * top + 3], s.pending[5 * top + 4]
        lowest, highest = s.intervals[2 * top], s.intervals[2 * top + 1]

        mass, varies = summarise(data, s, start, stop - start)
        if depth == 0:
            s.tree_mass[0] = mass
        if varies and draws >= rules.min_split and depth < rules.max_depth:
            node = make_items(data, rules, s, start, stop - start, draws, mass)
            cut, feature, n_levels, n_drawn = choose_split(
                data,
                rules,
                s,
                grown,
                node,
                pointers(dense),
                pointers(sparse),
                extracted,
                pointers(levels),
                pointers(ranking),
            )
            cell_budget -= n_drawn * (node.n_items + 32)
            draw_budget -= n_drawn
            if cut.key != NO_CUT:
                left_mass, left_total, has_missing = weigh_left(s, node, cut)
                heavier_right = left_mass < 0.5 * mass * (1 - TIE)
                test = flags = 0
                if levels is not None:  # noqa: SIM102
                    if n_levels:
                        test, flags = list_levels(
                            pointers(levels), grown, n_levels, cut.key, heavier_right
                        )
                left_interval = right_interval = (lowest, highest)
                if not n_levels:
                    threshold = find_threshold(
                        s, node, cut.key, feature, pointers(dense), pointers(sparse), extracted
                    )
                    test = unsigned_key(threshold) - 1
                    flags = MISSING_RIGHT * choose(
                        has_missing, cut.missing_right != 0, heavier_right
                    )
                    if data.constrained and data.constraints[feature] and threshold > -np.inf:
                        offset = left_total / left_mass - left_total / (mass - left_mass)
                        middle = min(max(s.centres[0] + offset / 2, lowest), highest)
                        left_interval, right_interval = (lowest, middle), (middle, highest)
                        if data.constraints[feature] < 0:
                            left_interval, right_interval = right_interval, left_interval
                if extracted is not None:
                    for field in range(extracted.pool.shape[1]):
                        extracted.chosen[index, field] = extracted.pool[feature, field]

                child = grown.tally[N_NODES]
                grown.tally[N_NODES] = child + 2
                grown.nodes[2 * index] = test
                grown.nodes[2 * index + 1] = (child - index) << JUMP_SHIFT | flags | (feature + 1)
                grown.measures[index] = cut.gain * node.gain_unit

                # The lighter child goes first, which keeps the stack short however deep the tree.
                end, left_draws = partition(s, node, cut)
                left = (child, start, end, depth + 1, left_draws)
                right = (child + 1, end, stop, depth + 1, draws - left_draws)
                push(
                    s,
                    grown,
                    choose(heavier_right, right, left),
                    choose(heavier_right, right_interval, left_interval),
                )
                push(
                    s,
                    grown,
                    choose(heavier_right, left, right),
                    choose(heavier_right, left_interval, right_interval),
                )
                continue
        grown.nodes[2 * index] = make_leaf(
            data, s, grown, start, stop - start, mass, lowest, highest
        )
        grown.nodes[2 * index + 1] = 0
        grown.measures[index] = mass
    return False
