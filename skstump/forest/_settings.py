"""Check a forest's parameters, and turn them and a training set into a job for the grower."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from skstump._input import TrainingSet
from skstump._input.parameters import check_flag, check_integer, check_real, count_features
from skstump._kernels.forest import state
from skstump._kernels.forest.nodes import MAX_TREE_NODES
from skstump._parallel import count_threads
from skstump._random import draw_seed
from skstump.forest._bagging import Sampling
from skstump.forest._job import LIGHTEST, Columns, Job

MAX_DIRECT = 64
MAX_BUCKETS = 1024
_MAX_HISTOGRAM_CELLS = 2**15
_MAX_ROWS = MAX_TREE_NODES // 2
_LARGE = 2**40


@dataclass(frozen=True)
class Settings:
    """The parameters that all forests share, checked."""

    n_estimators: int
    max_features: Any
    min_samples_leaf: int | float
    min_samples_split: int | float
    min_weight_fraction_leaf: float
    max_depth: int | None
    bootstrap: bool
    max_samples: int | float | None
    n_threads: int
    seed: int
    verbose: int

    @classmethod
    def of(cls, forest: Any) -> Self:
        count_features(forest.max_features, 1)
        verbose = forest.verbose
        return cls(
            check_integer("n_estimators", forest.n_estimators, 1, 2**26),
            forest.max_features,
            _check_size("min_samples_leaf", forest.min_samples_leaf, 1),
            _check_size("min_samples_split", forest.min_samples_split, 2),
            check_real("min_weight_fraction_leaf", forest.min_weight_fraction_leaf, 0, 0.5),
            check_integer("max_depth", forest.max_depth, 1, also=[None]),
            check_flag("bootstrap", forest.bootstrap),
            None
            if forest.max_samples is None
            else _check_size("max_samples", forest.max_samples, 1),
            count_threads(forest.n_jobs),
            draw_seed(forest.random_state),
            verbose if isinstance(verbose, bool) else check_integer("verbose", verbose, 0),
        )

    def sampling(self, training: TrainingSet, n_trees: int) -> Sampling:
        groups, n_rows = training.groups, len(training.y)
        n_units = n_rows if groups is None else int(groups.max()) + 1
        n_draws = self.max_samples or n_units
        if isinstance(n_draws, float):
            n_draws = max(round(n_draws * n_units), 1)
        if n_draws > n_units and not self.bootstrap:
            raise ValueError(
                f"max_samples={n_draws} needs bootstrap=True: there are only {n_units} to draw."
            )
        size = max(n_rows, n_draws) * (1 if training.y.ndim == 1 else training.y.shape[1])
        if size > _MAX_ROWS:
            raise ValueError(
                f"A forest takes at most {_MAX_ROWS:,} rows (or max_samples) times outputs; "
                f"got {size:,}."
            )
        return Sampling(
            self.seed,
            n_trees,
            n_draws,
            self.bootstrap,
            training.n_given,
            training.kept,
            groups,
            training.weights,
        )

    def unrestricted(self, **changes: Any) -> Self:
        """Return settings for an auxiliary forest: without the user's limits or a bootstrap."""
        free = replace(self, min_samples_split=2, min_weight_fraction_leaf=0.0, max_depth=None)
        return replace(free, bootstrap=False, **changes)

    def job(self, training: TrainingSet, columns: Columns, y: np.ndarray, bag: state.Bag) -> Job:
        """Return the job of fitting `y`, which need not be the training set's own."""
        order, n_rows = columns.order, len(y)
        targets = np.ascontiguousarray(y[order].T, np.float64).ravel()
        # Sums and squares of very large or small targets would leave the range of float64.
        exponent = math.frexp(max(targets.max(), -targets.min()))[1] - 1
        unit = 2.0**exponent if abs(exponent) > 200 else 1.0
        targets /= unit
        n_classes = 0 if training.classes is None else len(training.classes)
        weights, constraints = training.weights, training.constraints
        data = state.Training(
            targets=targets,
            weights=np.zeros(0) if weights is None else np.maximum(weights[order], LIGHTEST),
            units=order if training.groups is None else training.groups[order].astype(np.int32),
            constraints=np.zeros(0, np.int8) if constraints is None else constraints,
            n_rows=n_rows,
            n_outputs=len(targets) // n_rows,
            n_classes=n_classes if n_classes > 2 else 0,
            weighted=weights is not None,
            constrained=constraints is not None,
        )
        if data.constrained and data.n_outputs > 1:
            raise ValueError("monotonic_cst must be None when y has several columns.")
        return Job(columns, data, bag, self._rules(training, columns, data), unit)

    def _rules(self, training: TrainingSet, columns: Columns, data: state.Training) -> state.Rules:
        n_candidates = count_features(
            self.max_features, columns.n_features, training.extractor.max_candidates
        )
        n_features, max_candidates = columns.count_pool(n_candidates)
        min_leaf, min_split = (
            math.ceil(size * data.n_rows) if isinstance(size, float) else min(size, _LARGE)
            for size in (self.min_samples_leaf, self.min_samples_split)
        )
        n_groups = max(data.n_classes, data.n_outputs)
        return state.Rules(
            n_candidates=n_candidates,
            max_candidates=max_candidates,
            n_features=n_features,
            min_leaf=min_leaf,
            min_split=max(min_split, 2 * min_leaf),
            min_leaf_share=self.min_weight_fraction_leaf,
            max_depth=min(self.max_depth or _LARGE, _LARGE),
            max_direct=MAX_DIRECT,
            max_buckets=min(MAX_BUCKETS, max(_MAX_HISTOGRAM_CELLS // n_groups, 16)),
        )


def _check_size(name: str, value: Any, least: int) -> int | float:
    """Accept a number of rows, or a fraction of them."""
    try:
        if isinstance(value, Integral):
            return check_integer(name, value, least)
        return check_real(name, value, 0, 1, closed="right")
    except ValueError:
        raise ValueError(
            f"{name} must be an integer of at least {least} or a fraction in (0, 1]; got {value!r}."
        ) from None
