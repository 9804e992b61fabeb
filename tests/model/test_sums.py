"""Sums of columns, beside a slow and obvious version."""

import numpy as np
import pytest

from skstump._model.sums import LARGEST_SUM, Combinations
from tests.blend.tasks import KINDS, fitted, table


def random_sums(rng):
    columns = np.sort(rng.choice(6, 3, replace=False))
    coefficients = rng.normal(0, 60, (4, 3)).astype(np.float32)
    return Combinations(columns, rng.normal(size=3), rng.uniform(0.5, 2, 3), coefficients)


@pytest.mark.parametrize("seed", range(5))
def test_joined_sums_are_each_parts_sums(seed):
    rng = np.random.default_rng(seed)
    X, parts = rng.standard_cauchy((50, 6)), [random_sums(rng) for _ in range(3)]
    X[rng.random(X.shape) < 0.1] = np.nan
    expected = [X]
    for part in parts:
        values = np.nan_to_num((X[:, part.columns] - part.centres) / part.scales).clip(-8, 8)
        expected.append(np.rint(values @ part.coefficients.T).clip(-LARGEST_SUM, LARGEST_SUM))
    np.testing.assert_array_equal(Combinations.join(parts).widen(X), np.hstack(expected))


def test_a_sum_hands_its_credit_to_its_columns():
    sums = Combinations([0, 2], [0.0, 0.0], [1.0, 1.0], np.float32([[5, -5], [3, 1]]))
    assert sums.share_out(np.array([[1.0, 2, 3, 10, 100]])).tolist() == [[81, 2, 33]]


@pytest.mark.parametrize("kind", KINDS)
def test_every_stored_sum_is_tested_by_a_split(kind):
    for member in [term for term in fitted(kind).fitted_.terms if term.derived is not None][-2:]:
        tested = np.concatenate([tree.feature.ravel() for tree in member.function.trees])
        assert len(np.unique(tested[tested >= table().shape[1]])) == len(member.derived) > 0
