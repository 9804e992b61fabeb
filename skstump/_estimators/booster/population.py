"""What a scorecard needs to know of the training rows as they were before `class_weight`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skstump._input import TrainingSet
from skstump._input.matrices import column_reader
from skstump.extractors.source import extract


@dataclass(frozen=True, eq=False)
class Population:
    """Only `sample_weight` counts here."""

    #: What `class_weight` added to the log-odds.
    log_odds_shift: float
    #: For each step function, the share of the rows at each of its `all_scores`.
    shares: tuple[np.ndarray, ...]


def describe_population(training: TrainingSet, fitted: dict[str, Any]) -> Population:
    """Count the training rows of a two-class fit, given its other attributes."""

    def read_extracted(j: int) -> np.ndarray:
        return extract(training.X, fitted["used_features_"][[j]])[:, 0]

    read = read_extracted if training.schema is None else column_reader(training.X)
    counts = [
        function.count(read(feature), training.sample_weights)
        for feature, function in fitted["model_"].functions_by_column().items()
    ]
    factors = np.ones(2) if training.class_weights is None else training.class_weights
    shift = math.log(factors[1]) - math.log(factors[0]) if factors.all() else 0.0
    return Population(shift, tuple(count / count.sum() for count in counts))
