"""Unordered categories: put a node's levels in order, and discount what that wins by chance.

Levels are ranked by their mean residual, shrunk towards zero, and then searched like numbers, one
item a level. Ranking first and cutting afterwards finds a gain even in noise, the more so the more
levels there are. So the gain is multiplied by the share of the variance between levels that chance
does not explain. Missing is a level like any other.
"""

import numpy as np

from skstump._kernels.forest.nodes import (
    LEVEL_BITS,
    LEVEL_LIST,
    MAX_BIT_KEY,
    MISSING_RIGHT,
    SPAN_SHIFT,
)
from skstump._kernels.forest.ranking import rank_values
from skstump._kernels.forest.state import MISSING, N_LEVELS, Grown, Levels, Node, Ranking, Scratch
from skstump._kernels.jit import step
from skstump._kernels.lanes import WIDTH, convert, load, positions, repeat, sum_of, where

LAST_RESORT = 1e-12  # the discount of a column that shows nothing beyond chance
_PRIOR_DRAWS = 1.0
_PRIOR_ROWS = 4  # pulls the variance within levels towards that of the node
_NUMERIC_CHANCE = 6.0  # about what a numeric column gains from noise, in noise variances


@step
def node_variance(s: Scratch, node: Node) -> float:
    """Return the sum of squares that each level adds between levels, if the column is noise."""
    squares, weight_squares = repeat(0.0), repeat(0.0)
    for i in range(0, node.n_items, WIDTH):
        inside = positions() < node.n_items - i
        amounts = where(inside, load(s.amounts, i), 0)
        weights = load(s.weights, i) if node.weighted else amounts & ((1 << node.draw_bits) - 1)
        sizes = convert(amounts >> node.draw_bits, np.float64)
        masses = convert(where(inside, weights, 0), np.float64)
        squares += sizes * sizes
        weight_squares += masses * masses
    variance, weight_square = sum_of(squares), sum_of(weight_squares)
    for group in range(node.n_groups):
        variance -= s.means[group] ** 2 * weight_square
    return variance / node.weight


@step
def discount(levels: Levels, s: Scratch, node: Node, n_levels: int, between: float) -> float:
    """Return the share of the sum of squares between levels that chance does not explain."""
    # The mean of a chi-squared variable, plus its standard deviation.
    chance = n_levels - 1 + np.sqrt(2.0 * (n_levels - 1)) - _NUMERIC_CHANCE
    if chance <= 0:
        return 1.0
    if levels.variance[0] < 0:
        levels.variance[0] = node_variance(s, node)
    variance = levels.variance[0]
    within = max(variance * node.n_rows - between, 0.0) + _PRIOR_ROWS * variance
    noise = min(within / (node.n_rows - n_levels + _PRIOR_ROWS), variance)
    return 1 - chance * noise / between if between > chance * noise else LAST_RESORT


@step
def number_levels(levels: Levels, s: Scratch, node: Node) -> int:
    """Replace the items' keys by numbers for the levels that are present, and count those."""
    n_levels = 0
    for i in range(node.n_rows):
        levels.numbers[s.keys[i]] = -1
    for i in range(node.n_items):
        key = s.keys[i]
        number = levels.numbers[key]
        if number < 0:
            number = levels.numbers[key] = n_levels
            levels.present[number] = key
            n_levels += 1
        s.keys[i] = number
    return n_levels


@step
def order_levels(
    levels: Levels, ranking: Ranking, s: Scratch, node: Node, n_levels: int
) -> tuple[int, float]:
    """Write an item a level and group to the second region. Returns their end and discount."""
    for level in range(n_levels):
        levels.amounts[level] = levels.weights[level] = 0
        levels.masses[level] = levels.scores[level] = 0.0
    i, stop = 0, s.region
    for group in range(node.n_groups):
        while i < node.n_items and s.groups[i] == group:
            levels.amounts[s.keys[i]] += s.amounts[i]
            if node.weighted:
                levels.weights[s.keys[i]] += s.weights[i]
            i += 1
        for level in range(n_levels):
            amount, weight = levels.amounts[level], levels.weights[level]
            s.keys[stop], s.amounts[stop], s.groups[stop] = level, amount, group
            s.weights[stop] = weight
            stop += amount != 0
            levels.masses[level] += (
                weight if node.weighted else amount & ((1 << node.draw_bits) - 1)
            )
            levels.amounts[level] = levels.weights[level] = 0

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
        levels.scores[level] = np.rint(score * 2.0**26) + levels.present[level] * 2.0**-24
    rank_values(ranking, levels.scores, n_levels, levels.ranks)
    for i in range(s.region, stop):
        s.keys[i] = levels.ranks[s.keys[i]]

    return stop, discount(levels, s, node, n_levels, between)


@step
def list_levels(
    levels: Levels, grown: Grown, n_levels: int, cut: int, heavier_right: bool
) -> tuple[int, int]:
    """Return the test and flags of a split on the levels that were last put in order.

    Levels that the node has not seen go with missing values, so only the other side is listed.
    """
    missing_right = heavier_right
    for level in range(n_levels):
        if levels.present[level] == MISSING:
            missing_right = levels.ranks[level] > cut
    first = end = grown.tally[N_LEVELS]
    bits, highest = 0, 0
    for level in range(n_levels):
        key = levels.present[level]
        if (levels.ranks[level] > cut) != missing_right:
            grown.levels[end] = key
            bits |= 1 << min(key, MAX_BIT_KEY)
            end, highest = end + 1, max(highest, key)
    if highest <= MAX_BIT_KEY:
        return bits, LEVEL_BITS | MISSING_RIGHT * missing_right
    grown.tally[N_LEVELS] = end
    return first << SPAN_SHIFT | (end - first), LEVEL_LIST | MISSING_RIGHT * missing_right
