"""A forest's targets, weights and limits, in the form that the kernel takes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from skstump._core.holdout import Sampling
from skstump._input import TrainingSet
from skstump._input.parameters import count_features
from skstump._kernels.forest import state
from skstump._learners.forest.ranked_data import RankedData
from skstump._learners.forest.settings import ForestSettings, node_size
from skstump._rules import FOREST

LIGHTEST = 1e-150  # weights have mean 1, and are raised to at least this
MAX_RANKED = 128
MAX_BINS = 1024
_MAX_HISTOGRAM_CELLS = 2**15
_LARGE = 2**40


@dataclass(frozen=True)
class Job:
    """All that a worker needs to grow any of a forest's trees."""

    columns: RankedData
    training: state.Training
    bag: state.Bag
    limits: state.Limits
    target_unit: float  # the targets have been divided by this power of two

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        columns: RankedData,
        settings: ForestSettings,
        sampling: Sampling,
    ) -> Self:
        y, order, n_rows = training.y, columns.order, len(training.y)
        targets = np.ascontiguousarray(y[order].T, np.float64).ravel()
        # Sums and squares of very large or small targets would leave the range of float64.
        exponent = math.frexp(max(targets.max(), -targets.min()))[1] - 1
        unit = 2.0**exponent if abs(exponent) > 200 else 1.0
        targets /= unit
        n_classes = 0 if training.classes is None else len(training.classes)
        weights, constraints = training.weights, training.constraints
        keep_rates = np.zeros(0) if sampling.draws_all else _find_keep_rates(training)
        if len(keep_rates):
            weights = weights / keep_rates[y]  # the rows that stay stand in for the others
        data = state.Training(
            targets=targets,
            weights=np.zeros(0) if weights is None else np.maximum(weights[order], LIGHTEST),
            units=order if training.groups is None else training.groups[order].astype(np.int32),
            constraints=np.zeros(0, np.int8) if constraints is None else constraints,
            output_scales=output_scales(y / unit, training.weights) if y.ndim == 2 else np.ones(1),
            keep_rates=keep_rates,
            n_rows=n_rows,
            n_outputs=len(targets) // n_rows,
            n_classes=n_classes if n_classes > 2 else 0,
            weighted=weights is not None,
            constrained=constraints is not None,
            thinned=len(keep_rates) > 0,
        )
        if data.constrained and data.n_outputs > 1:
            raise ValueError("monotonic_cst must be None when y has several columns.")
        return cls(
            columns, data, sampling.bag, _make_limits(training, columns, settings, data), unit
        )

    @property
    def max_rows(self) -> int:
        """The most distinct rows in a tree."""
        n_rows, bag = self.training.n_rows, self.bag
        if bag.n_units != n_rows:
            return n_rows
        # Twelve standard deviations above a bootstrap's mean. The grower checks it all the same.
        likely = -n_rows * math.expm1(-bag.n_draws / n_rows) + 4 * math.sqrt(n_rows) + 16
        return min(n_rows, bag.n_draws, int(likely) if bag.replace else n_rows)

    @property
    def max_leaves(self) -> int:
        """The most leaves in a tree."""
        by_size = self.bag.n_draws // self.limits.min_leaf
        if self.bag.n_units != self.training.n_rows:
            by_size = self.max_rows
        return min(self.max_rows, max(by_size, 1), 2 ** min(self.limits.max_depth, 40))


def output_scales(y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return one over each output's standard deviation, so that its unit does not matter."""
    size = np.maximum(np.abs(y).max(axis=0), 1e-290)  # the squares of y itself could overflow
    y = y / size - y[0] / size
    spread = np.sqrt(np.average((y - np.average(y, 0, weights)) ** 2, 0, weights))
    return 1 / np.maximum(size * np.where(spread > 0, spread, 1), 1e-290)


def _make_limits(
    training: TrainingSet, columns: RankedData, settings: ForestSettings, data: state.Training
) -> state.Limits:
    n_candidates = count_features(
        settings.max_features, columns.n_features, training.extractor.max_candidates
    )
    n_features, max_candidates = columns.count_pool(n_candidates)
    min_leaf, min_split = (
        min(node_size(size, data.n_rows), _LARGE)
        for size in (settings.min_samples_leaf, settings.min_samples_split)
    )
    n_groups = max(data.n_classes, data.n_outputs)
    return state.Limits(
        n_candidates=n_candidates,
        max_candidates=max_candidates,
        n_features=n_features,
        min_leaf=min_leaf,
        min_split=max(min_split, 2 * min_leaf),
        min_leaf_share=settings.min_weight_fraction_leaf,
        max_depth=min(settings.max_depth or _LARGE, _LARGE),
        max_ranked=MAX_RANKED,
        max_bins=min(MAX_BINS, max(_MAX_HISTOGRAM_CELLS // n_groups, 16)),
    )


def _find_keep_rates(training: TrainingSet) -> np.ndarray:
    """Return the share of each class's drawn rows that a tree keeps; empty if it keeps them all.

    A fully grown tree gives every row a leaf, however light. So a class's weight tells only through
    how many of its rows the tree holds. The rates are in proportion to a row's chance of being in a
    weighted bootstrap of a quarter of the size: that small, because a heavy row is still left out
    of a third of the trees, where a weighted bootstrap would put it in all of them.
    """
    y, weights = training.y, training.weights
    if training.classes is None or weights is None:
        return np.zeros(0)
    sizes = np.bincount(y, minlength=len(training.classes))
    # One very heavy row is not a heavy class.
    order = np.lexsort((weights, y))
    caps = weights[order[np.cumsum(sizes) - 1 - (sizes * FOREST.heaviest_share).astype(np.int64)]]
    weights = np.minimum(weights, caps[y])
    means = np.bincount(y, weights / weights.mean(), len(sizes)) / np.maximum(sizes, 1)
    chances = -np.expm1(-means * FOREST.weighted_bootstrap)
    return np.maximum(chances / chances.max(), FOREST.fewest_kept / np.maximum(sizes, 1)).clip(0, 1)
