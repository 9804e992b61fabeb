"""Propose combinations of columns for a run of trees to split on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skstump._core.objective import Objective
from skstump._input import TrainingSet
from skstump._model.sums import Combinations, read_columns
from skstump._rules import BLEND

#: A sum is rounded to so many steps for each standard deviation.
_STEPS_PER_DEVIATION = 64


class Pool:
    """Draws sums of the numeric columns that no constraint holds.

    `is_bagged` says that these same rows will be predicted out of bag.
    """

    def __init__(
        self, training: TrainingSet, objective: Objective, rng: np.random.Generator, is_bagged: bool
    ) -> None:
        rows = np.sort(rng.permutation(len(training.y))[: BLEND.sample_rows])
        X, objective = training.X[rows], objective.take(rows)
        every = measure_columns(training, X)
        values, shares = every.standardise(X), objective.weights / objective.weights.sum()
        pulls = objective.derivatives(objective.start)[0] / -objective.weights.sum()
        covariances = np.einsum("cr,kr->ck", values, pulls - np.outer(pulls.sum(axis=1), shares))
        # The rows of a group count as one, and light rows for little.
        units = shares if training.groups is None else np.bincount(training.groups[rows], shares)
        n_effective = 1 / np.square(units).sum()
        rows_a_column = n_effective / max(len(values), 1) if is_bagged else np.inf
        self.learns = rows_a_column >= BLEND.rows_to_learn

        relevance = (covariances**2).sum(axis=1) if self.learns else rng.random(len(values))
        best = np.sort(np.argsort(-relevance, kind="stable")[: BLEND.most_columns])
        if len(best) == 1:  # a sum needs two columns
            best = best[:0]
        columns, centres, scales = every.columns[best], every.centres[best], every.scales[best]
        #: The standardised columns, with no sum of them yet.
        self.empty = Combinations(columns, centres, scales, np.zeros((0, len(best)), np.float32))
        self.rng, self.earlier, self.gains = rng, self.empty, np.ones(len(best))

        self.correlations = (values[best] * shares) @ values[best].T
        penalty = np.eye(len(best)) * BLEND.ridge * len(best) / n_effective
        linear = np.linalg.solve(self.correlations + penalty, covariances[best]).T
        self.linear = self._normalise(
            linear if rows_a_column >= BLEND.rows_for_linear else linear[:0]
        )

    def draw(self, per_column: float) -> Combinations:
        """Return the best linear predictors, the best sums of the last run, and new ones.

        A new sum adds or subtracts two parents. Each is a column or a sum of the last run, and is
        more likely to be drawn the more it has helped.
        """
        n_columns, earlier = len(self.empty.columns), self.earlier.coefficients
        if not n_columns:
            return self.empty
        size = min(round(per_column * n_columns), BLEND.most_sums)
        parents = np.vstack([np.eye(n_columns) * _STEPS_PER_DEVIATION, earlier])
        chances = np.sqrt(self.gains + 1e-3 * (self.gains.mean() or 1.0))
        kept = earlier[
            np.argsort(-self.gains[n_columns:], kind="stable")[: int(size * BLEND.kept_share)]
        ]
        pairs = self.rng.choice(len(parents), (3 * size, 2), p=chances / chances.sum())
        first, second = pairs[pairs[:, 0] != pairs[:, 1]][: size - len(kept)].T
        ratios = self.rng.choice([-1, 1], len(first)) * self.rng.lognormal(
            0, BLEND.ratio_spread, len(first)
        )
        new = self._normalise(parents[first] + ratios[:, None] * parents[second])
        return self.empty.with_coefficients(np.vstack([self.linear, kept, new]))

    def breed_from(self, sums: Combinations, gains: np.ndarray) -> None:
        """Make these the last run's sums. `gains` has one for each column of X, then each sum."""
        if self.learns:
            own_gains = gains[len(gains) - len(sums) :]
            self.earlier, self.gains = sums, np.append(gains[self.empty.columns], own_gains)

    def _normalise(self, coefficients: np.ndarray) -> np.ndarray:
        variances = ((coefficients @ self.correlations) * coefficients).sum(axis=1)
        varies = variances > 1e-12 * (coefficients**2).sum(axis=1)
        return coefficients[varies] * (_STEPS_PER_DEVIATION / np.sqrt(variances[varies, None]))


def _list_free_columns(training: TrainingSet, X: Any) -> np.ndarray:
    """Return the numeric columns without a constraint; of a sparse X, only the fullest."""
    assert training.schema is not None
    is_free = training.schema.n_levels == 0
    if training.constraints is not None:
        is_free &= training.constraints == 0
    if sparse.issparse(X):
        is_free[np.argsort(-(X != 0).sum(axis=0), kind="stable")[4 * BLEND.most_columns :]] = False
    return np.flatnonzero(is_free)


def measure_columns(training: TrainingSet, X: Any, but: Sequence[int] = ()) -> Combinations:
    """Find in some rows the centre and scale of each free column that varies, without extremes."""
    columns = np.setdiff1d(_list_free_columns(training, X), np.array(but, np.int64))
    values = np.sort(read_columns(X, columns).astype(np.float64), axis=1)
    counts = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)
    trimmed = (counts * BLEND.trimmed_share).astype(np.int64)
    ends = np.take_along_axis(values, np.hstack([trimmed, counts - 1 - trimmed]), 1)
    with np.errstate(all="ignore"):
        low, span = ends[:, :1], np.diff(ends)
        values = ((values - low) / span).clip(0, 1)
        means = np.nansum(values, axis=1, keepdims=True) / counts
        deviations = np.sqrt(np.nansum((values - means) ** 2, axis=1, keepdims=True) / counts)
        centres, scales = (low + span * means)[:, 0], (span * deviations)[:, 0]
    usable = np.isfinite(centres) & (scales > 0)
    none = np.zeros((0, usable.sum()), np.float32)
    return Combinations(columns[usable], centres[usable], scales[usable], none)
