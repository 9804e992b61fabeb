"""What shapes a forest."""

import math
from dataclasses import dataclass
from typing import Any

from skstump._core.holdout import Sampling
from skstump._input import TrainingSet
from skstump._rules import FOREST


@dataclass(frozen=True)
class ForestSettings:
    """As the estimators' parameters of the same names. The defaults limit nothing."""

    n_estimators: int
    seed: int
    n_jobs: int | None
    max_features: Any = None
    min_samples_leaf: int | float = 1
    min_samples_split: int | float = 2
    min_weight_fraction_leaf: float = 0.0
    max_depth: int | None = None
    bootstrap: bool = False
    max_samples: int | float | None = None
    verbose: int = 0

    def sample(self, training: TrainingSet) -> Sampling:
        """Plan which rows each tree draws. No row is drawn often enough to fill a leaf alone."""
        leaf = node_size(self.min_samples_leaf, len(training.y))
        most_repeats = leaf - 1 if leaf >= FOREST.least_shared_leaf else None
        draws = self.seed, self.n_estimators, self.max_samples, self.bootstrap
        return Sampling.of(training, *draws, most_repeats)


def node_size(size: int | float, n_rows: int) -> int:
    """Return the size of a node, given as a number or as a share of the rows."""
    return math.ceil(size * n_rows) if isinstance(size, float) else size
