"""Turn a node's rows into items (see `state.py`), or into a leaf."""

from typing import Any

import numpy as np
from numba import int64

from skstump._kernels.forest.nodes import SPAN_SHIFT
from skstump._kernels.forest.state import (
    N_ENTRIES,
    ROW_MASK,
    Grown,
    Limits,
    Node,
    Training,
    Workspace,
)
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import (
    WIDTH,
    bits_of,
    convert,
    load,
    max_of,
    positions,
    repeat,
    round_small,
    small_to_float,
    store,
    sum_of,
    take,
    where,
)
from skstump._kernels.llvm.machine import bit_length, reinterpret

_FULL_SCALE = 2.0**61
_FEWEST_DRAW_BITS = 11  # so that sums of residuals stay below 2**51, and convert quickly
_TINY = 1e-280  # keeps the fixed-point scale finite


@step
def draws_of(members: Any) -> Any:
    return (members >> 32) & ROW_MASK  # masked, since AVX2 cannot shift in the sign of an int64


@step
def whole_lanes(n_rows: int) -> int:
    return (n_rows + WIDTH - 1) & -WIDTH


@step
def summarise(training: Training, s: Workspace, start: int, n_rows: int) -> tuple[float, bool]:
    """Fill in rows, masses, residuals and centres. Returns the mass, and if targets vary.

    Lanes past the end repeat the first row, without its draws, so later passes need no masks.
    """
    first_row, masses, varies = s.members[start] & ROW_MASK, repeat(0.0), False
    for i in range(0, n_rows, WIDTH):
        members = load(s.members, start + i)
        if i + WIDTH > n_rows:
            members = where(positions() < n_rows - i, members, first_row)
        store(s.rows, i, convert(members, np.int32))
        store(s.amounts, i, draws_of(members))
        row_masses = small_to_float(draws_of(members))
        if training.weighted:
            row_masses = row_masses * take(training.weights, 0, s.rows, i)
        store(s.masses, i, row_masses)
        masses += row_masses
    mass = sum_of(masses)
    for output in range(training.n_outputs):
        # Measuring from one of the targets keeps a large common offset out of the sums.
        pivot = training.targets[output * training.n_rows + first_row]
        total = repeat(0.0)
        for i in range(0, n_rows, WIDTH):
            offsets = take(training.targets, output * training.n_rows, s.rows, i) - pivot
            store(s.residuals, output * whole_lanes(n_rows) + i, offsets)
            total += offsets * load(s.masses, i)
            varies |= bits_of((offsets < 0.0) | (offsets > 0.0)) != 0
        s.means[output] = sum_of(total) / mass
        s.centres[output] = pivot + s.means[output]
    return mass, varies


@step
def count_classes(s: Workspace, n_rows: int) -> int:
    """Number the node's classes as groups, from 0."""
    group = 0
    s.groups[0] = 0
    for i in range(1, n_rows):
        group += s.residuals[i] != s.residuals[i - 1]
        s.groups[i] = group
    store(s.groups, n_rows, repeat(np.int32(0)))
    return group + 1


@step
def centre_residuals(training: Training, s: Workspace, n_rows: int) -> tuple[float, float]:
    """Subtract the means. Returns the weighted sum of the sizes, and the largest squared length."""
    sizes, reach = repeat(0.0), 0.0
    for output in range(training.n_outputs):
        largest, mean, scale = repeat(0.0), s.means[output], training.output_scales[output]
        for i in range(0, n_rows, WIDTH):
            cell = output * whole_lanes(n_rows) + i
            residual = (load(s.residuals, cell) - mean) * scale
            store(s.residuals, cell, residual)
            size = max(residual, residual * -1.0)
            sizes += size * load(s.masses, i)
            largest = max(largest, size)
        reach += max_of(largest)
    return sum_of(sizes), reach


@step
def fix_weights(s: Workspace, n_rows: int, n_outputs: int, scale: float) -> int:
    """Write each row's weight in fixed point, with its first output only. Returns their sum."""
    total = repeat(0)
    for i in range(0, n_rows, WIDTH):
        weights = convert(load(s.masses, i) * scale, np.int64) + 1
        weights = where(positions() < n_rows - i, weights, 0)
        store(s.weights, i, weights)
        total += weights
    for item in range(n_rows, n_rows * n_outputs, WIDTH):
        store(s.weights, item, repeat(0))
    return sum_of(total)


@step
def make_items(
    training: Training,
    limits: Limits,
    s: Workspace,
    start: int,
    n_rows: int,
    draws: int,
    mass: float,
) -> Node:
    """Write the node's amounts, weights and groups, and return what the search must know."""
    n_outputs, draw_bits = training.n_outputs, max(bit_length(draws), _FEWEST_DRAW_BITS)
    n_classes = count_classes(s, n_rows) if training.n_classes else 0
    # Gini gain is squared error on one-hot targets; for two classes one target is enough.
    one_hot = n_classes > 2
    if one_hot:
        size, reach, impurity_unit = mass, 1.5, 1.0
    else:
        gap = s.residuals[n_rows - 1]  # between the two classes' codes
        impurity_unit = 2 / (gap * gap) if n_classes else 1.0
        size, reach = centre_residuals(training, s, n_rows)
    scale = _FULL_SCALE / (1 << draw_bits) / max(size, _TINY)
    weight_scale = _FULL_SCALE / mass if training.weighted else 1.0

    for output in range(n_outputs):
        total = repeat(0)
        for i in range(0, n_rows, WIDTH):
            item, amounts = output * n_rows + i, load(s.masses, i)
            if not one_hot:
                amounts = amounts * load(s.residuals, output * whole_lanes(n_rows) + i)
                store(s.groups, item, repeat(np.int32(output)))
            fixed = round_small(amounts * scale) << draw_bits
            if not output:  # a row's draws count once
                fixed += load(s.amounts, i)
            store(s.amounts, item, fixed)
            total += fixed
        s.totals[output] = sum_of(total)
    weight = fix_weights(s, n_rows, n_outputs, weight_scale) if training.weighted else draws

    n_groups = n_classes if one_hot else n_outputs
    if one_hot:
        running = 0
        for i in range(n_rows):
            running += s.amounts[i]
            s.totals[s.groups[i]] = running
        for group in range(n_groups - 1, 0, -1):
            s.totals[group] -= s.totals[group - 1]
    for group in range(n_groups):
        s.means[group] = (s.totals[group] >> draw_bits) / weight
        s.shares[group] = s.means[group] * (weight_scale / scale * one_hot)

    # Each amount is off by up to one unit, and float64 keeps 53 of a sum's bits.
    error = (n_rows + (1 << (12 - min(draw_bits, 12)))) / weight
    min_mass = min(limits.min_leaf_share * s.tree_mass[0] * (1 - 1e-12), mass)
    min_weight = int64(np.ceil(min_mass * weight_scale))
    return Node(
        n_groups,
        training.weighted,
        start,
        n_rows,
        n_rows * n_outputs,
        draws,
        draw_bits,
        weight,
        limits.min_leaf if training.weighted else max(limits.min_leaf, min_weight),
        min_weight,
        reach * scale / weight_scale,
        16 * n_groups * error * error,
        impurity_unit * weight * weight_scale / scale / scale,
    )


@step
def make_leaf(
    training: Training,
    s: Workspace,
    grown: Grown,
    n_rows: int,
    mass: float,
    lowest: float,
    highest: float,
) -> int:
    """Return the first word of a leaf, for a node that has been summarised."""
    if training.n_outputs == 1 and not training.n_classes:
        return reinterpret(min(max(s.centres[0], lowest), highest))
    first = entry = grown.counters[N_ENTRIES]
    if training.n_classes:
        label, share = int64(training.targets[s.rows[0]]), 0.0
        for i in range(n_rows):
            share += s.masses[i]
            following = -1
            if i + 1 < n_rows:
                following = int64(training.targets[s.rows[i + 1]])
            if following < 0 and entry == first:
                return label << SPAN_SHIFT
            if following != label:
                grown.leaf_outputs[entry], grown.leaf_values[entry] = label, share / mass
                entry, label, share = entry + 1, following, 0.0
    else:
        for output in range(training.n_outputs):
            grown.leaf_outputs[entry], grown.leaf_values[entry] = output, s.centres[output]
            entry += 1
    grown.counters[N_ENTRIES] = entry
    return first << SPAN_SHIFT | (entry - first)
