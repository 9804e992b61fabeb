"""The search over an unordered category, against a slow account of the documented method."""

import numpy as np
import pytest

from skstump import StumpBoostRegressor
from tests.boosting.reference import PLAIN, best_gain, cuts_of, gains_of, goes_left


def best_division(codes, gradient, weights, min_leaf):
    """Return the rows that go left, and the gain of that after its discount for chance."""
    members = np.nan_to_num(codes, nan=-1) == np.unique(np.nan_to_num(codes, nan=-1))[:, None]
    totals, sizes = members @ gradient, members @ weights
    effects, trust = totals / (sizes + 10), sizes / (sizes + 10)
    grades = np.floor(15.5 * effects / np.abs(effects).max() + 16) @ members
    lefts = np.array([grades <= grade for grade in np.unique(grades)[:-1]])
    lefts = lefts[np.minimum(lefts.sum(axis=1), (~lefts).sum(axis=1)) >= min_leaf]
    gains = gains_of(lefts, gradient, weights)[0]

    freedom = trust.sum() ** 2 / (trust @ trust) - 1
    noise = gradient @ gradient / weights.sum() * (trust @ trust) / trust.sum()
    chance = max(freedom + 2.5 * np.sqrt(2 * freedom) - 6, 0) * noise
    between = totals @ effects
    return lefts[gains.argmax()], gains.max() * max(1 - (chance / between) ** 2, 0)


@pytest.mark.parametrize("n_levels", [2, 7, 40])
@pytest.mark.parametrize("min_leaf", [1, 60])
def test_the_first_stump_is_the_documented_one(n_levels, min_leaf):
    winners = set()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        codes, x = rng.permutation(400) % n_levels, rng.normal(size=400)
        y = rng.random() * rng.normal(size=n_levels)[codes] + 0.4 * x + rng.normal(size=400)
        X = np.c_[np.where((codes == 0) & (seed % 2 == 1), np.nan, codes), x]
        weights = rng.uniform(0.5, 2, 400) ** (seed % 3)
        weights /= weights.mean()
        model = StumpBoostRegressor(1, categorical_features=[0], **PLAIN)
        stump = model.set_params(min_samples_leaf=min_leaf).fit(X, y, weights).stumps_[0]

        gradient = weights * (np.average(y, weights=weights) - y)
        left, gain = best_division(X[:, 0], gradient, weights, min_leaf)
        assert stump.feature == (gain < best_gain([cuts_of(x)], gradient, weights, min_leaf))
        if stump.feature == 0:
            positions = X - [np.isnan(X).any(), 0]
            np.testing.assert_array_equal(goes_left(stump, positions), left)
        winners.add(stump.feature)
    assert winners == {0, 1}
