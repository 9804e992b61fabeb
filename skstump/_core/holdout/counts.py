"""Tables whose weights count the rows that a GROUP BY has merged.

Such a table has a row of yes and a row of no for one X. To hold out either alone would teach the
opposite of what it shows. So each count is dealt at random into a few parts, as its rows would be.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from skstump._core.holdout.hashes import Distinct, hash_rows, hash_targets, may_tie
from skstump._input import TrainingSet
from skstump._rules import CORE

_MOST_COUNT = 10**7  # a float still tells fractions of such denominators apart


def split_counts(training: TrainingSet) -> TrainingSet:
    """Return the parts as rows, if the table is of that kind. One part of one X is a group."""
    y, weights = training.y, training.sample_weights
    if weights is None or not may_tie(training.X, np.zeros(len(y), np.uint64)):
        return training
    features, target = hash_rows(training.X), hash_targets(y)
    cells = Distinct.of(features)
    has_ties = len(cells.row) < (1 - CORE.chance_share) * len(y)
    has_few_targets = training.classes is not None or len(np.unique(target)) ** 2 <= len(y)
    if not (has_ties and has_few_targets and len(np.unique(features + target)) == len(y)):
        return training
    counts = _as_counts(weights)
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


def _as_counts(weights: np.ndarray) -> np.ndarray:
    """Undo any common factor. If no factor makes them whole, the lightest row counts once."""
    shares = np.maximum(weights / weights.max(), 1 / _MOST_COUNT)
    some = np.unique(shares)[:20].tolist()
    largest = math.lcm(*(Fraction(x).limit_denominator(_MOST_COUNT).denominator for x in some))
    return np.rint(shares * (largest if largest <= _MOST_COUNT else 1 / some[0])).astype(np.int64)
