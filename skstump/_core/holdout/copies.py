"""Finding copies of a row, such as oversampling and joins make.

A bag or a fold that holds one copy has seen them all, so copies must stay together. Equal rows are
not always copies, though: with four yes/no columns there are only sixteen rows to be had, and new
rows will repeat them too. Such ties are left alone.

Rows are compared by 64-bit hashes. The columns are cut into eight parts, each hashed on its own,
so that the hash of any set of parts is their sum.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skstump._input.arrays import Matrix
from skstump._rules import CORE

_N_PARTS = 8
#: Seven ways to halve the parts. Any two parts are separated by four of them.
_HALVES = np.bitwise_count(np.arange(1, _N_PARTS)[:, None] & np.arange(_N_PARTS)) % 2 == 1
_CELLS_AT_ONCE = 2**15


def find_copies(X: Matrix, y: np.ndarray) -> np.ndarray | None:
    """Number the rows from 0, giving copies one number. Return None if there are none."""
    target = _hash_parts(y.reshape(len(y), -1)).sum(axis=0) * np.uint64(0xD6E8FEB86659FD93)
    if isinstance(X, np.ndarray) and _differ_in_few_columns(X, target):
        return None
    parts = _hash_parts(X)
    features = parts.sum(axis=0)
    if not _has_ties(features + target):
        return None

    # A cell is a distinct row of X. An example is a distinct row of X with its target.
    cell, cell_rows, _ = _number(features)
    example, example_rows, sizes = _number(features + target)
    parts = parts[:, cell_rows]
    if len(cell_rows) < CORE.fewest_distinct_rows or _is_few_valued(X, cell_rows, parts, sizes):
        return None
    is_copied = _beyond_chance(parts, cell[example_rows], target[example_rows], sizes)
    if np.gcd.reduce(sizes) > 1:  # the whole table was repeated
        is_copied |= sizes == sizes.min()
    # A row that is far commoner than all others is a default, such as an idle customer's zeros.
    is_copied &= (sizes > 1) & (
        sizes
        <= max(CORE.fewest_distinct_rows, CORE.default_row_factor * np.partition(sizes, -3)[-3])
    )
    if not is_copied.any():
        return None
    first_copy = np.where(is_copied[example], example_rows[example], np.arange(len(y)))
    return (np.cumsum(first_copy == np.arange(len(y))) - 1)[first_copy]


def join_groups(groups: np.ndarray | None, copies: np.ndarray | None) -> np.ndarray | None:
    """Merge the groups that share copies of a row, unless most would become one."""
    if groups is None or copies is None:
        return copies if groups is None else groups
    n_groups = int(groups.max()) + 1
    group_of_copy = np.empty(len(groups), np.int64)
    group_of_copy[copies] = groups
    links = np.ones(len(groups), bool), (groups, group_of_copy[copies])
    _, merged = connected_components(sparse.csr_array(links, (n_groups, n_groups)), directed=False)
    return groups if 2 * np.bincount(merged).max() > n_groups else merged[groups].astype(np.int64)


def _differ_in_few_columns(X: np.ndarray, target: np.ndarray) -> bool:
    """Clear most tables quickly: try four columns, then more for only the rows that still tie."""
    rows, stride = np.arange(len(X)), 1 + X.shape[1] // 4
    while stride:
        hashes = _hash_parts(X[:, ::stride][rows]).sum(axis=0) + target[rows]
        if not _has_ties(hashes):
            return True
        if stride := stride // 8:
            rows = rows[_count_others(hashes, slice(None)) > 0]
    return False


def _is_few_valued(X: Matrix, cell_rows: np.ndarray, parts: np.ndarray, sizes: np.ndarray) -> bool:
    """Tell a short list of cases with a fixed target each, such as one column of towns.

    Nothing in its ties sets it apart from a copied table, so it is known by two of three signs.
    """
    sample = X[cell_rows[:: 1 + len(cell_rows) // 100]]
    values = sample.data if sparse.issparse(sample) else sample
    has_no_measurements = (
        len(np.unique(values[np.floor(values) < values])) < CORE.fewest_distinct_rows
    )
    has_one_column = (parts != parts[:, :1]).any(axis=1).sum() == 1
    repeats_often = np.median(sizes) > CORE.usual_copies
    return sum(map(bool, [has_no_measurements, has_one_column, repeats_often])) >= 2


def _beyond_chance(
    parts: np.ndarray, cell: np.ndarray, target: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Mark the examples whose rows are unlikely to have tied by chance."""
    cell_sizes = np.bincount(cell, sizes)
    tied = np.flatnonzero(cell_sizes > 1)
    is_rare = _expected_ties(parts, tied) < CORE.chance_share

    # Copies agree on the target, and rows that tie by chance differ by its noise. So compare how
    # often two rows of a cell differ with how often any two rows do.
    pairs = cell_sizes[tied] * (cell_sizes[tied] - 1)
    differ = 1 - np.bincount(cell, sizes * (sizes - 1.0))[tied] / pairs
    value, _, n_examples = _number(target)
    noisy = CORE.chance_share * (1 - np.square(np.bincount(value, sizes) / sizes.sum()).sum())
    marks = np.zeros(len(sizes), bool)
    if is_rare.any() and differ[is_rare].mean() <= noisy:
        marks |= np.isin(cell, tied[is_rare])
    if (
        differ.mean() > CORE.chance_share * noisy
    ):  # noise seldom repeats a value that no other row has
        marks |= n_examples[value] == 1
    return marks


def _expected_ties(parts: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return how many twins chance would give each of `cells`.

    If a of the n other cells share one half of its columns and b share the other half, then about
    a * b / n would share both. A row of measurements shares neither half with any other.
    """
    expected, whole = np.zeros(len(cells)), parts.sum(axis=0)
    for half in _HALVES:
        one = sum(parts[part] for part in np.flatnonzero(half))
        a, b = _count_others(one, cells), _count_others(whole - one, cells)
        expected = np.maximum(expected, a * b / parts.shape[1])
    return expected


def _count_others(hashes: Any, rows: np.ndarray | slice) -> np.ndarray:
    ordered, wanted = np.sort(hashes), hashes[rows]
    return ordered.searchsorted(wanted, "right") - ordered.searchsorted(wanted) - 1


def _has_ties(hashes: np.ndarray) -> bool:
    hashes = np.sort(hashes)
    return bool((hashes[1:] == hashes[:-1]).any())


def _number(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each hash's number among the distinct ones, and their first rows and counts."""
    _, numbers, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    first = np.full(len(counts), len(hashes))
    np.minimum.at(first, numbers, np.arange(len(hashes)))
    return numbers, first, counts


def _hash_parts(X: Matrix) -> np.ndarray:
    """Return uint64 of shape (parts, rows), the same for a dense and a sparse matrix."""
    n_rows, n_columns = X.shape
    parts = np.zeros((_N_PARTS, n_rows), np.uint64)
    if isinstance(X, sparse.csr_array):
        rows = np.repeat(np.arange(n_rows), np.diff(X.indptr))
        places = rows + X.indices * np.int64(_N_PARTS) // n_columns * n_rows
        np.add.at(parts.ravel(), places, _hash_values(X.data, X.indices))
        return parts
    columns, height = np.arange(n_columns)[:, None], 1 + _CELLS_AT_ONCE // n_columns
    edges = [-(-part * n_columns // _N_PARTS) for part in range(_N_PARTS + 1)]
    spans = [(part, a, b) for part, (a, b) in enumerate(pairwise(edges)) if a < b]
    for start in range(0, n_rows, height):
        hashes = _hash_values(X[start : start + height].T, columns)
        for part, first, stop in spans:
            parts[part, start : start + height] = hashes[first:stop].sum(axis=0)
    return parts


def _hash_values(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Scramble each value in its column's own way. Zero stays zero."""
    numbers = np.add(values, 0.0, dtype=np.float64, order="C")  # -0.0 becomes 0.0
    numbers[np.isnan(numbers)] = np.nan
    bits = numbers.view(np.uint64)
    for factor in (2 * columns.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9:
        bits ^= bits >> 32
        bits *= factor
    bits ^= bits >> 29
    return bits
