"""What shapes a forest."""

from dataclasses import dataclass
from typing import Any

from skstump._core.holdout import Sampling
from skstump._input import TrainingSet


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
        """Plan which rows each tree draws."""
        return Sampling.of(training, self.seed, self.n_estimators, self.max_samples, self.bootstrap)
