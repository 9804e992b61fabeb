"""Telling copies of a row, such as oversampling and joins make, from cases that come again.

A bag or a fold that holds one copy has seen them all, so copies must stay together. But a case that
new data will repeat must not, or it could never be learnt. Below, a *cell* is a distinct row of X,
and an *example* is a distinct row of X with its target.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skstump._core.holdout.hashes import Distinct, hash_rows, hash_targets, may_tie
from skstump._input.arrays import Matrix
from skstump._input.levels import FEW_ROWS
from skstump._rules import CORE

_CELLS_COMPARED = 2**20


class Repeats(NamedTuple):
    #: Numbers the rows from 0, giving copies one number. None if there are none.
    copies: np.ndarray | None = None
    #: Whether the table could also be read the other way.
    is_in_doubt: bool = False


def find_copies(X: Matrix, y: np.ndarray, categories: np.ndarray) -> Repeats:
    """`categories` lists the columns of X that are unordered."""
    target = hash_targets(y)
    if not may_tie(X, target):
        return Repeats()
    features = hash_rows(X)
    cells, examples = Distinct.of(features), Distinct.of(features + target)
    sizes = examples.size
    if sizes.max() == 1 or len(sizes) < FEW_ROWS:
        return Repeats()

    cell_of, is_named = cells.number[examples.row], are_named(X, cells.row, categories)
    # Of new rows, about as many will be new to a table as it has single rows (Good and Turing).
    new_share, is_irregular = np.sum(cells.size == 1) / len(y), sizes.var() > sizes.mean() / 2
    if np.mean(np.bincount(cell_of)[cells.size > 1] > 1) > CORE.chance_share:
        # Rows tie in X of their own accord, and differ in y by its noise. Noise seldom repeats a
        # value that no other example has, and never repeats every example equally often.
        values = Distinct.of(target[examples.row])
        is_own = values.size[values.number] == 1
        # But a list of cases does, if most of its rows have their case's usual target.
        is_usual = is_own & (2 * sizes > cells.size[cell_of]) & (sizes > 1)
        if not (is_named and 2 * sizes[is_usual].sum() > len(y)):
            return Repeats(_number(examples, np.where(is_own, sizes, np.gcd.reduce(sizes))))
    elif is_crowded(X, cells.row):
        return Repeats()

    is_in_doubt = bool(new_share < CORE.doubtful_share and (is_irregular or is_named))
    if is_named and is_irregular and new_share < CORE.closed_share:
        return Repeats(None, is_in_doubt)
    is_default = sizes > max(FEW_ROWS, CORE.default_row_factor * np.partition(sizes, -3)[-3])
    return Repeats(_number(examples, np.where(is_default, 1, sizes)), is_in_doubt)


def are_named(X: Matrix, rows: np.ndarray, categories: np.ndarray) -> bool:
    """Tell whether the categories alone tell these rows apart."""
    return len(categories) > 0 and len(np.unique(hash_rows(X[rows][:, categories]))) == len(rows)


def is_crowded(X: Matrix, rows: np.ndarray) -> bool:
    """Tell whether the columns allow so few rows that ties are to be expected."""
    n_pairs = max(min(_CELLS_COMPARED // X.shape[1], 2000), 50)
    first, step = np.random.default_rng(0).integers([[0], [1]], len(rows), (2, n_pairs))
    pairs = X[rows[np.append(first, first + step) % len(rows)]]
    values = pairs.toarray() if sparse.issparse(pairs) else pairs
    left, right = values[:n_pairs], values[n_pairs:]
    differs = (left != right) & ~(np.isnan(left) & np.isnan(right))
    if np.sum(varies := differs.any(axis=0)) == 1:  # a list of cases, unless it is a measurement
        return not np.any(np.nan_to_num(values[:, varies]) % 1)
    # Columns that say the same, such as the two dummies of a flag, count once.
    distinct = np.unique(hash_rows(np.packbits(differs, axis=0).T), return_index=True)[1]
    return bool(np.prod(1 - differs.mean(axis=0)[distinct]) * len(rows) > CORE.chance_share)


def _number(examples: Distinct, n_together: np.ndarray) -> np.ndarray | None:
    """Number the rows in order, giving one number to each `n_together` rows of an example."""
    if n_together.max() == 1:
        return None
    order, places = examples.order, np.arange(len(examples.number))
    within = places - (examples.size.cumsum() - examples.size).repeat(examples.size)
    first_copy = np.empty_like(order)
    first_copy[order] = order[places - within % n_together.repeat(examples.size)]
    return (np.cumsum(first_copy == places) - 1)[first_copy]
