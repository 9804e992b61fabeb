"""Turn a node's rows into items (see `state.py`), or into a leaf."""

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
def summarise(training: Training, s: Workspace, start: int, n_rows: int) -> tuple[float, bool]:
    """Fill in rows, masses, residuals and centres. Returns the mass, and if targets vary."""
    first_row, masses, varies = s.members[start] & ROW_MASK, repeat(0.0), 0
    for i in range(0, n_rows, WIDTH):
        # Lanes past the end repeat the first row, without its draws.
        members = where(positions() < n_rows - i, load(s.members, start + i), first_row)
        store(s.rows, i, convert(members, np.int32))
        row_masses = small_to_float(members >> 32)
        if training.weighted:
            row_masses = row_masses * take(training.weights, 0, s.rows, i)
        store(s.masses, i, row_masses)
        masses += row_masses
    mass = sum_of(masses)
    for output in range(training.n_outputs):
        # Measuring from one of the targets keeps a large common offset out of the sums.
        pivot, total = training.targets[output * training.n_rows + first_row], repeat(0.0)
        for i in range(0, n_rows, WIDTH):
            offsets = take(training.targets, output * training.n_rows, s.rows, i) - pivot
            store(s.residuals, output * n_rows + i, offsets)
            total += offsets * load(s.masses, i)
            varies |= bits_of((offsets < 0.0) | (offsets > 0.0))
        s.means[output] = sum_of(total) / mass
        s.centres[output] = pivot + s.means[output]
    return mass, varies != 0


@step
def count_classes(s: Workspace, n_rows: int) -> int:
    """Number the node's classes as groups, from 0."""
    group = 0
    s.groups[0] = 0
    for i in range(1, n_rows):
        group += s.residuals[i] != s.residuals[i - 1]
        s.groups[i] = group
    return group + 1


@step
def centre_residuals(training: Training, s: Workspace, n_rows: int) -> tuple[float, float]:
    """Subtract the means. Returns the weighted sum of the sizes, and the largest squared length."""
    sizes, reach = repeat(0.0), 0.0
    for output in range(training.n_outputs):
        largest = repeat(0.0)
        for i in range(0, n_rows, WIDTH):
            inside = positions() < n_rows - i
            offset = load(s.residuals, output * n_rows + i)
            residual = (offset - s.means[output]) * training.output_scales[output]
            store(s.residuals, output * n_rows + i, where(inside, residual, offset))
            size = where(inside, max(residual, residual * -1.0), 0.0)
            sizes += size * load(s.masses, i)
            largest = max(largest, size)
        reach += max_of(largest)
    return sum_of(sizes), reach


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
        impurity_unit = 2 / s.residuals[n_rows - 1] ** 2 if n_classes else 1.0
        size, reach = centre_residuals(training, s, n_rows)
    scale = _FULL_SCALE / (1 << draw_bits) / max(size, _TINY)
    weight_scale = _FULL_SCALE / mass if training.weighted else 1.0

    weight = draws
    for output in range(n_outputs):
        total, total_weight = repeat(0), repeat(0)
        for i in range(0, n_rows, WIDTH):
            item, inside = output * n_rows + i, positions() < n_rows - i
            masses = load(s.masses, i)
            amounts = masses if one_hot else masses * load(s.residuals, item)
            fixed = round_small(amounts * scale)
            # A row's draws and weight count once, with its first output.
            once = inside & (repeat(output) == 0)
            counts = where(once, load(s.members, start + i) >> 32, 0)
            store(s.amounts, item, (fixed << draw_bits) + counts)
            total += (fixed << draw_bits) + counts
            if training.weighted:
                weights = where(once, convert(masses * weight_scale, np.int64) + 1, 0)
                store(s.weights, item, weights)
                total_weight += weights
            if not one_hot:
                store(s.groups, item, repeat(np.int32(output)))
        s.totals[output] = sum_of(total)
        if training.weighted and output == 0:
            weight = sum_of(total_weight)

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
    error = (n_rows + 2.0 ** (12 - min(draw_bits, 12))) / weight
    min_mass = min(limits.min_leaf_share * s.tree_mass[0] * (1 - 1e-12), mass)
    return Node(
        start,
        n_rows,
        n_rows * n_outputs,
        n_groups,
        draws,
        draw_bits,
        training.weighted,
        weight,
        limits.min_leaf,
        int64(np.ceil(min_mass * weight_scale)),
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
