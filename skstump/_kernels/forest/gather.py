"""Turn any kind of feature into items with integer keys, so that the search knows no sources."""

from numba import int64

from skstump._kernels.forest.categories import find_levels, order_levels
from skstump._kernels.forest.ranking import rank_values
from skstump._kernels.forest.sparse import gather_sparse, note_places, spread_keys
from skstump._kernels.forest.state import (
    DenseColumns,
    Extracted,
    Levels,
    Node,
    Ranking,
    SparseColumns,
    Training,
    Workspace,
)
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import WIDTH, store, take
from skstump._kernels.llvm.machine import call_extract, pointers


@step
def prepare_sources(
    s: Workspace,
    node: Node,
    sparse: SparseColumns | None,
    extracted: Extracted | None,
    levels: Levels | None,
) -> None:
    """Do what all of a node's features share."""
    if sparse is not None:
        note_places(sparse, s, node)
    if extracted is not None:
        for i in range(node.n_rows):
            extracted.rows[i] = extracted.given_rows[s.rows[i]]
    if levels is not None:
        levels.variance[0] = -1.0  # found when it is first needed


@step
def is_category(levels: Levels | None, column: int) -> bool:
    if levels is None:
        return False
    return levels.n_levels[column] > 0


@step
def key_each_row(
    training: Training,
    s: Workspace,
    node: Node,
    column: int,
    dense: DenseColumns | None,
    sparse: SparseColumns | None,
    extracted: Extracted | None,
    ranking: Ranking,
) -> None:
    if dense is not None:
        for i in range(0, node.n_rows, WIDTH):
            store(s.keys, i, take(dense.ranks, column * training.n_rows, s.rows, i))
    if sparse is not None:
        spread_keys(sparse, s, node, column)
    if extracted is not None:
        rows, values = extracted.rows[: node.n_rows], extracted.values[: node.n_rows]
        call_extract(extracted.address, extracted.data, rows, extracted.pool[column], values)
        rank_values(ranking, pointers(extracted.values), node.n_rows, s.keys)
    for item in range(node.n_rows, node.n_items):
        s.keys[item] = s.keys[item - node.n_rows]


@step
def gather(
    training: Training,
    s: Workspace,
    node: Node,
    column: int,
    dense: DenseColumns | None,
    sparse: SparseColumns | None,
    extracted: Extracted | None,
    levels: Levels | None,
    ranking: Ranking,
) -> tuple[int, int, float]:
    """Return where a feature's items start and stop, and the discount on its gains."""
    if sparse is not None:  # noqa: SIM102 (Numba drops only a bare test for None)
        if not is_category(levels, column):
            return s.region, gather_sparse(sparse, s, node, column), 1.0
    key_each_row(training, s, node, column, dense, sparse, extracted, ranking)
    if levels is not None:  # noqa: SIM102
        if is_category(levels, column):
            n_levels = find_levels(levels, s, node, column)
            if n_levels < 2:
                return 0, 0, 1.0
            stop, discount = order_levels(levels, ranking, s, node, n_levels)
            return s.region, stop, discount
    return int64(0), node.n_items, 1.0


@step
def gather_rows(
    training: Training,
    s: Workspace,
    node: Node,
    column: int,
    dense: DenseColumns | None,
    sparse: SparseColumns | None,
    extracted: Extracted | None,
    levels: Levels | None,
    ranking: Ranking,
) -> int:
    """Give each row the key that the search saw it under. Returns the number of levels, if any."""
    key_each_row(training, s, node, column, dense, sparse, extracted, ranking)
    if levels is not None:  # noqa: SIM102
        if is_category(levels, column):
            n_levels = find_levels(levels, s, node, column)
            order_levels(levels, ranking, s, node, n_levels)
            for i in range(node.n_rows):
                s.keys[i] = levels.ranks[levels.numbers[s.keys[i]]]
            return n_levels
    return 0
