"""Gather from a sparse column: an item for each stored entry, and one a group for all the zeros."""

from skstump._kernels.forest.state import Node, SparseColumns, Workspace
from skstump._kernels.jit import step


@step
def note_places(columns: SparseColumns, s: Workspace, node: Node) -> None:
    for i in range(node.n_rows):
        columns.places[s.rows[i]] = i


@step
def find_entry(columns: SparseColumns, start: int, stop: int, row: int) -> int:
    """Return the first entry at or after a row."""
    while start < stop:
        middle = (start + stop) >> 1
        if columns.rows[middle] < row:
            start = middle + 1
        else:
            stop = middle
    return start


@step
def pick_stored(columns: SparseColumns, s: Workspace, node: Node, feature: int) -> int:
    """List the node's rows that the column stores, in `picked`, and their ranks, in `bins`."""
    start, stop, n_picked = columns.starts[feature], columns.starts[feature + 1], 0
    if 16 * node.n_rows < stop - start:
        for i in range(node.n_rows):
            row = s.rows[i]
            start = find_entry(columns, start, stop, row)
            if start < stop and columns.rows[start] == row:
                s.picked[n_picked], s.bins[n_picked] = i, columns.ranks[start]
                n_picked += 1
        return n_picked
    for entry in range(start, stop):
        row = columns.rows[entry]
        place = min(columns.places[row], node.n_rows - 1)
        s.picked[n_picked], s.bins[n_picked] = place, columns.ranks[entry]
        n_picked += s.rows[place] == row
    return n_picked


@step
def spread_keys(columns: SparseColumns, s: Workspace, node: Node, feature: int) -> None:
    """Write every row's key."""
    for i in range(node.n_rows):
        s.keys[i] = columns.zero_ranks[feature]
    for i in range(pick_stored(columns, s, node, feature)):
        s.keys[s.picked[i]] = s.bins[i]


@step
def gather_sparse(columns: SparseColumns, s: Workspace, node: Node, feature: int) -> int:
    """Write the items to the second region, and return where they end."""
    n_picked, stop = pick_stored(columns, s, node, feature), s.region
    if not n_picked:
        return stop
    i, first_item, zero_weight = 0, 0, node.weight
    for group in range(node.n_groups):
        if node.n_items > node.n_rows:
            i, first_item = 0, group * node.n_rows
        zero_amount = s.totals[group]
        while i < n_picked and s.groups[first_item + s.picked[i]] == group:
            item = first_item + s.picked[i]
            s.keys[stop], s.amounts[stop], s.groups[stop] = s.bins[i], s.amounts[item], group
            zero_amount -= s.amounts[item]
            if node.weighted:
                s.weights[stop] = s.weights[item]
                zero_weight -= s.weights[item]
            i, stop = i + 1, stop + 1
        s.keys[stop], s.amounts[stop] = columns.zero_ranks[feature], zero_amount
        s.groups[stop] = group
        if node.weighted:
            s.weights[stop] = zero_weight if group == node.n_groups - 1 else 0
        stop += 1
    return stop


@step
def sparse_value(columns: SparseColumns, row: int, feature: int) -> float:
    stop = columns.starts[feature + 1]
    entry = find_entry(columns, columns.starts[feature], stop, row)
    return columns.values[entry] if entry < stop and columns.rows[entry] == row else 0.0
