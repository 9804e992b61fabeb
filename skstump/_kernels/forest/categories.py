"""Unordered categories: put a node's levels in order, and discount what that wins by chance.

Levels are ranked by their mean residual, shrunk towards zero, and then searched like numbers, one
item a level. Ranking first and cutting afterwards finds a gain even in noise, the more so the more
levels there are. So the gain is multiplied by the share of the variance between levels that chance
does not explain. Missing is a level like any other.
"""

import numpy as np

from skstump._kernels.chance import chance_gain
from skstump._kernels.forest.nodes import (
    LEVEL_BITS,
    LEVEL_LIST,
    MAX_BIT_KEY,
    MISSING_RIGHT,
    SPAN_SHIFT,
)
from skstump._kernels.forest.ranking import rank_values
from skstump._kernels.forest.state import N_LEVELS, Grown, Levels, Node, Ranking, Workspace
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import (
    WIDTH,
    any_of,
    convert,
    load,
    positions,
    repeat,
    small_to_float,
    sum_of,
    where,
)
from skstump._kernels.llvm.machine import lowest_bit

LAST_RESORT = 1e-12  # the discount of a column that shows nothing beyond chance
_PRIOR_DRAWS = 1.0
_PRIOR_ROWS = 4  # pulls the variance within levels towards that of the node


@step
def node_variance(s: Workspace, node: Node) -> float:
    """Return the sum of squares that each level adds between levels, if the column is noise."""
    squares, weight_squares = repeat(0.0), repeat(0.0)
    for i in range(0, node.n_items, WIDTH):
        inside = positions() < node.n_items - i
        amounts = where(inside, load(s.amounts, i), 0)
        weights = load(s.weights, i) if node.weighted else amounts & ((1 << node.draw_bits) - 1)
        sizes = small_to_float(amounts >> node.draw_bits)
        masses = convert(where(inside, weights, 0), np.float64)
        squares += sizes * sizes
        weight_squares += masses * masses
    variance, weight_square = sum_of(squares), sum_of(weight_squares)
    for group in range(node.n_groups):
        variance -= s.means[group] ** 2 * weight_square
    return variance / node.weight


@step
def discount(levels: Levels, s: Workspace, node: Node, n_levels: int, between: float) -> float:
    """Return the share of the sum of squares between levels that chance does not explain."""
    chance = chance_gain(n_levels - 1, 1.0)
    if chance <= 0:
        return 1.0
    if levels.variance[0] < 0:
        levels.variance[0] = node_variance(s, node)
    variance = levels.variance[0]
    within = max(variance * node.n_rows - between, 0.0) + _PRIOR_ROWS * variance
    noise = min(within / (node.n_rows - n_levels + _PRIOR_ROWS), variance)
    share = 1 - chance * noise / between if between > 0 else 0.0
    return share if share > 1e-6 else LAST_RESORT  # a share of exactly 0 must not hang on rounding


@step
def find_levels(levels: Levels, s: Workspace, node: Node, column: int) -> int:
    """List the keys of the levels that the node holds, number them, and return their count."""
    n_levels = 0
    if levels.n_levels[column] <= MAX_BIT_KEY:
        seen = repeat(0)
        for i in range(0, node.n_rows, WIDTH):
            keys = where(positions() < node.n_rows - i, load(s.keys, i), s.keys[0])
            seen = seen | (repeat(1) << convert(keys, np.int64))
        bits = any_of(seen)
        while bits:
            levels.present[n_levels], levels.numbers[lowest_bit(bits)] = lowest_bit(bits), n_levels
            bits, n_levels = bits & (bits - 1), n_levels + 1
        return n_levels
    for i in range(node.n_rows):
        levels.numbers[s.keys[i]] = i
    for i in range(node.n_rows):
        levels.present[n_levels] = s.keys[i]
        n_levels += levels.numbers[s.keys[i]] == i
    for level in range(n_levels):
        levels.numbers[levels.present[level]] = level
    return n_levels


@step
def add_by_key(s: Workspace, values: np.ndarray, start: int, stop: int, sums: np.ndarray) -> None:
    """Rows take turns between a level's four sums, so that no add waits for the one before."""
    for i in range(start, stop):
        sums[4 * s.keys[i] + (i & 3)] += values[i]


@step
def collect(sums: np.ndarray, key: int) -> int:
    """Return a level's total, and clear its sums."""
    total = 0
    for cell in range(4 * key, 4 * key + 4):
        total, sums[cell] = total + sums[cell], 0
    return total


@step
def order_levels(
    levels: Levels, ranking: Ranking, s: Workspace, node: Node, n_levels: int
) -> tuple[int, float]:
    """Write an item a level and group to the second region. Returns their end and discount."""
    for level in range(n_levels):
        levels.masses[level] = levels.scores[level] = 0.0
    end, stop = 0, s.region
    for group in range(node.n_groups):
        start = end
        if group == node.n_groups - 1:
            end = node.n_items
        while end < node.n_items and s.groups[end] == group:
            end += 1
        add_by_key(s, s.amounts, start, end, levels.amounts)
        if node.weighted:
            add_by_key(s, s.weights, start, end, levels.weights)
        for level in range(n_levels):
            amount = collect(levels.amounts, levels.present[level])
            weight = amount & ((1 << node.draw_bits) - 1)
            if node.weighted:
                weight = s.weights[stop] = collect(levels.weights, levels.present[level])
            s.keys[stop], s.amounts[stop], s.groups[stop] = level, amount, group
            stop += amount != 0
            levels.masses[level] += weight

    # With several groups, a level's score adds up their residuals with the signs that agree best.
    i, between = s.region, 0.0
    for group in range(node.n_groups):
        while i < stop and s.groups[i] == group:
            levels.amounts[s.keys[i]] = s.amounts[i] >> node.draw_bits
            i += 1
        agreement = 0.0
        for level in range(n_levels):
            excess = levels.amounts[level] - s.means[group] * levels.masses[level]
            between += excess * excess / levels.masses[level]
            agreement += excess * levels.scores[level] / levels.masses[level]
        for level in range(n_levels):
            excess = levels.amounts[level] - s.means[group] * levels.masses[level]
            levels.scores[level] += excess if agreement >= 0 else -excess
            levels.amounts[level] = 0

    # Rounded scores tie where they should, and a tie goes by the level's code.
    prior = _PRIOR_DRAWS * node.weight / node.draws
    for level in range(n_levels):
        score = levels.scores[level] / (levels.masses[level] + prior) / node.reach
        levels.scores[level] = np.rint(score * 2.0**26) + (levels.present[level] + 0.5) * 2.0**-24
    rank_values(ranking, levels.scores, n_levels, levels.ranks)
    for i in range(s.region, stop):
        s.keys[i] = levels.ranks[s.keys[i]]

    return stop, discount(levels, s, node, n_levels, between)


@step
def list_levels(
    levels: Levels, grown: Grown, n_levels: int, cut: int, heavier_right: bool
) -> tuple[int, int]:
    """Return the test and flags of a split on the levels that were last put in order.

    Only the lighter side is listed, so a level that the node has not seen joins the heavier one.
    """
    first = end = grown.counters[N_LEVELS]
    bits, highest = 0, 0
    for level in range(n_levels):
        key = levels.present[level]
        if (levels.ranks[level] > cut) != heavier_right:
            grown.levels[end] = key
            bits |= 1 << min(key, MAX_BIT_KEY)
            end, highest = end + 1, max(highest, key)
    if highest <= MAX_BIT_KEY:
        return bits, LEVEL_BITS | MISSING_RIGHT * heavier_right
    grown.counters[N_LEVELS] = end
    return first << SPAN_SHIFT | (end - first), LEVEL_LIST | MISSING_RIGHT * heavier_right
