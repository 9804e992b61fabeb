"""The stumps of a fitted booster, in the order of their rounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skstump._kernels.boosting.stages import add_stump
from skstump._kernels.jit import frozen
from skstump._record import CheckedRecord


class StumpRecord(NamedTuple):
    """One row of a `StumpTable`. `left_levels` is None unless there are levels or special values.

    Examples
    --------
    >>> from skstump import StumpBoostRegressor
    >>> stump = StumpBoostRegressor(1, min_samples_leaf=1).fit([[0], [1]], [0, 4]).stumps_[0]
    >>> stump.feature, stump.threshold, stump.left_levels
    (0, 0.5, None)
    """

    round: int
    output: int
    feature: int
    threshold: float
    left_levels: tuple[int, ...] | None
    missing_left: bool
    left_value: float
    right_value: float


@dataclass(frozen=True, eq=False)
class StumpTable(CheckedRecord):
    """A booster's stumps in order of round. It is a sequence of `StumpRecord`, stored by field.

    Parameters
    ----------
    round, output, feature : ndarray of int
        `output` is the class whose score the stump adds to, or 0 if there is one score.
    threshold : ndarray of float
        `x < threshold` goes left. It is -inf for a stump that cuts off missing values alone, and
        NaN for an unordered category.
    missing_left : ndarray of bool
    left_value, right_value : ndarray of float
        What each side adds to the score, after the learning rate.
    left_share : ndarray of float
        The share of the training weight that goes left.
    gain : ndarray of float
        What the search maximised, up to a factor common to the table.
    n_left_levels, left_levels : ndarray of int
        How many levels each stump sends left, and all of those levels, one stump after another, as
        positions in the feature's `StepFunction.levels`. A stump with a threshold lists in the same
        way those of the feature's `StepFunction.special` that it sends left.
    missing_seen : ndarray of bool
        Whether training had missing values in the feature. If not, they go to neither side, and
        get the stump's mean over the training rows.
    unseen_level : ndarray of int
        The same for the code of a category's other levels: that code if no training row had it,
        and otherwise -1.

    Examples
    --------
    >>> from skstump import StumpBoostRegressor
    >>> model = StumpBoostRegressor(1, learning_rate=1, subsample=1.0, min_samples_leaf=1)
    >>> stump = model.fit([[0], [1]], [0, 4]).stumps_[0]
    >>> stump.threshold, stump.left_value, stump.right_value
    (0.5, -2.0, 2.0)
    """

    round: np.ndarray
    output: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    left_value: np.ndarray
    right_value: np.ndarray
    left_share: np.ndarray
    gain: np.ndarray
    n_left_levels: np.ndarray
    left_levels: np.ndarray
    missing_seen: np.ndarray
    unseen_level: np.ndarray

    def __post_init__(self) -> None:
        counts = ("round", "output", "feature", "n_left_levels", "left_levels")
        numbers = ("left_value", "right_value", "left_share", "gain")
        for name in counts:
            if (self._keep_array(name, np.int64, 1) < 0).any():
                raise ValueError(f"{name} must not be negative.")
        for name in numbers:
            if not np.isfinite(self._keep_array(name, np.float64, 1)).all():
                raise ValueError(f"{name} must be finite.")
        others = {"threshold": np.float64, "missing_left": np.bool_, "missing_seen": np.bool_}
        for name, dtype in (others := others | {"unseen_level": np.int64}).items():
            self._keep_array(name, dtype, 1)
        for name in (*counts[:-1], *numbers, *others):
            if len(getattr(self, name)) != len(self):
                raise ValueError(f"{name} must have one entry for each of the {len(self)} stumps.")
        if (self.round[1:] < self.round[:-1]).any():
            raise ValueError("round must not decrease.")
        if self.n_left_levels.sum(dtype=np.float64) != len(self.left_levels):
            raise ValueError("n_left_levels must add up to the length of left_levels.")
        object.__setattr__(self, "_level_ends", np.cumsum(self.n_left_levels))

    def __len__(self) -> int:
        return len(self.round)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        threshold = float(self.threshold[index])
        return StumpRecord(
            int(self.round[index]),
            int(self.output[index]),
            int(self.feature[index]),
            threshold,
            tuple(self.levels_of(index).tolist())
            if np.isnan(threshold) or self.n_left_levels[index]
            else None,
            bool(self.missing_left[index]),
            float(self.left_value[index]),
            float(self.right_value[index]),
        )

    def __iter__(self) -> Iterator[StumpRecord]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"<StumpTable of {len(self)} stumps>"

    def levels_of(self, index: int) -> np.ndarray:
        """Return the levels that one stump sends left."""
        end = vars(self)["_level_ends"][index]
        return self.left_levels[end - self.n_left_levels[index] : end]

    def score(self, index: int, values: np.ndarray) -> np.ndarray:
        """Return what one stump adds for these values of its feature."""
        scores = np.zeros(np.shape(values))
        self._add(index, frozen(np.asarray(values, np.float64).ravel()), scores.reshape(-1))
        return scores

    def _add(
        self, index: int, values: np.ndarray, scores: np.ndarray, special: dict | None = None
    ) -> None:
        threshold, missing = self.threshold[index], self._missing_values[index]
        if special:
            added = self.score(index, values)
            for code, value in zip(special, self._special_values(index, special), strict=True):
                added[values == code] = value
            scores += added
        elif threshold == threshold:
            left, right = self.left_value[index], self.right_value[index]
            add_stump(values, threshold, left, right, missing, scores)
        else:
            codes = np.fmax(values, -1).astype(np.int64)
            by_level = self._level_values(index, codes.max(initial=0) + 1)
            scores += np.append(by_level, missing).take(codes)

    def _level_values(self, index: int, n_codes: int) -> np.ndarray:
        """Return what a category's stump adds for each of the first codes."""
        values, left = np.full(n_codes, self.right_value[index]), self.levels_of(index)
        values[left[left < n_codes]] = self.left_value[index]
        if 0 <= self.unseen_level[index] < n_codes:
            values[self.unseen_level[index]] = self._means[index]
        return values

    def _sum_by_level(self, stumps: np.ndarray, n_codes: int, n_outputs: int) -> np.ndarray:
        """Add up `_level_values` less their means for a category's stumps, as (codes, outputs)."""
        counts, means = self.n_left_levels[stumps], self._means[stumps]
        owners = np.repeat(np.arange(len(stumps)), counts)
        entries = (vars(self)["_level_ends"][stumps] - counts.cumsum())[owners] + np.arange(
            len(owners)
        )
        values = np.repeat((self.right_value[stumps] - means)[:, None], n_codes, axis=1)
        values[owners, self.left_levels[entries]] = (self.left_value[stumps] - means)[owners]
        values[self.unseen_level[stumps, None] == np.arange(n_codes)] = 0.0
        outputs = self.output[stumps]
        return np.column_stack(
            [values[outputs == output].sum(axis=0) for output in range(n_outputs)]
        )

    def _special_values(self, index: int, seen: dict[float, bool]) -> np.ndarray:
        """Return what a stump adds for each special value, given whether training saw it."""
        sides = self._level_values(index, len(seen))
        return np.where(list(seen.values()), sides, self._means[index])

    @cached_property
    def _means(self) -> np.ndarray:
        """Each stump's mean over the training rows."""
        return self.left_share * self.left_value + (1 - self.left_share) * self.right_value

    @cached_property
    def _missing_values(self) -> np.ndarray:
        sides = np.where(self.missing_left, self.left_value, self.right_value)
        return np.where(self.missing_seen, sides, self._means)
