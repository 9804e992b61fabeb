"""Tables whose weights count the rows that a GROUP BY has merged.

Such a table has a row of yes and a row of no for one X. To hold out either alone would teach the
opposite of what it shows. So each count is dealt at random into a few parts, as its rows would be.

Soft labels look the same, but their weights are shares of one row. Its parts would be copies of
each other, so they stay together.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from skstump._core.holdout.copies import are_named, is_crowded
from skstump._core.holdout.hashes import Distinct, hash_rows, hash_targets, may_tie
from skstump._input import TrainingSet
from skstump._input.levels import FEW_ROWS
from skstump._rules import CORE

_MOST_COUNT = 10**7  # a float still tells fractions of such denominators apart
_TIES_MISSED = 3  # chance misses so many expected ties one time in twenty


def split_counts(training: TrainingSet) -> TrainingSet:
    """Return the parts as rows, if the table is of that kind. One part of one X is a group."""
    y, weights = training.y, training.sample_weights
    if weights is None or not may_tie(training.X, np.zeros(len(y), np.uint64)):
        return training
    features, target = hash_rows(training.X), hash_targets(y)
    cells = Distinct.of(features)
    has_ties = len(cells.row) < (1 - CORE.chance_share) * len(y)
    if not (has_ties and len(np.unique(features + target)) == len(y)):
        return training
    # That no two rows of an X share a target shows nothing if measured targets never tie anyway.
    values = Distinct.of(target).size
    n_expected = (cells.size @ (cells.size - 1) / 2) * (values @ (values - 1)) / len(y) ** 2
    if training.classes is None and len(values) > 2 and n_expected < _TIES_MISSED:
        return training
    counts, are_whole = _as_counts(weights)
    are_shares = not are_whole or np.ptp(np.bincount(cells.number, counts)) == 0
    if are_shares and not _may_come_again(training, cells.row):
        return replace(training, groups=cells.number)
    n_parts = max(CORE.count_parts, CORE.count_rows // len(y))
    chances = np.full(n_parts, 1 / n_parts)
    shares = np.random.default_rng(0).multinomial(counts, chances) / counts[:, None]
    rows, parts = shares.nonzero()

    def dealt(weights: np.ndarray | None) -> np.ndarray:
        amounts = shares[rows, parts] * (1.0 if weights is None else weights[rows])
        return amounts / amounts.mean()

    return replace(
        training,
        X=training.X[rows],
        y=y[rows],
        weights=dealt(training.weights),
        sample_weights=dealt(weights),
        groups=np.unique(cells.number[rows] * n_parts + parts, return_inverse=True)[1],
        kept=rows if training.kept is None else training.kept[rows],
    )


def _may_come_again(training: TrainingSet, rows: np.ndarray) -> bool:
    """Tell whether these distinct rows are cases that new data will repeat, and no measurements."""
    categories = np.flatnonzero(training.schema.n_levels if training.schema else ())
    X = training.X
    return len(rows) < FEW_ROWS or are_named(X, rows, categories) or is_crowded(X, rows)


def _as_counts(weights: np.ndarray) -> tuple[np.ndarray, bool]:
    """Undo any common factor, and say if they are then whole. If not, the least counts once."""
    shares = np.maximum(weights / weights.max(), 1 / _MOST_COUNT)
    some = np.unique(shares)[:20].tolist()
    largest = math.lcm(*(Fraction(x).limit_denominator(_MOST_COUNT).denominator for x in some))
    are_whole = largest <= _MOST_COUNT
    return np.rint(shares * (largest if are_whole else 1 / some[0])).astype(np.int64), are_whole
