"""What a booster remembers of its training."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skstump._input import TrainingSet
from skstump._input.matrices import column_reader
from skstump._model import Model
from skstump._record import CheckedRecord, is_array, require
from skstump.extractors.source import extract
from skstump.stumps import StumpTable


@dataclass(frozen=True, eq=False)
class Population:
    """The training rows as they were before `class_weight`, which a scorecard needs."""

    #: What `class_weight` added to the log-odds.
    log_odds_shift: float
    #: For each step function, the share of the rows at each of its `all_scores`.
    shares: tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class BoosterHistory(CheckedRecord):
    """But for `population`, these are the booster's documented attributes of the same names."""

    stumps: StumpTable
    train_score: np.ndarray
    validation_score: np.ndarray
    feature_importances: np.ndarray
    pair_intercept: np.ndarray | float | None = None
    population: Population | None = None

    @property
    def n_iter(self) -> int:
        return len(self.train_score)

    def check(self, model: Model) -> None:
        """Raise unless this can be that model's history."""
        steps: Any = model.steps
        stumps, schema, shift = self.stumps, model.schema, self.pair_intercept
        require(steps and model.link.loss and (model.link.n_classes or not model.shape), "output")
        if model.features is not None and len(model.features):
            model.extractor.check_features(model.features)
        require(shift is None or np.shape(shift) == model.shape, "pair_intercept_")
        require(is_array(self.feature_importances, "f", (steps.n_features,)), "importance")
        require(is_array(self.train_score, "f", (self.n_iter,)), "train_score_")
        held_out = self.validation_score
        require(any(is_array(held_out, "f", (n,)) for n in (0, self.n_iter)), "validation_score_")

        used = np.union1d(stumps.feature, steps.pair_features)
        require(np.isin(used, steps.features).all(), "stump's feature")
        require((stumps.output < np.size(steps.intercept)).all(), "stump's output")
        require((stumps.round < self.n_iter).all(), "stump's round")
        n_levels = (schema.n_levels if schema else np.zeros(steps.n_features, int))[stumps.feature]
        require((np.isnan(stumps.threshold) == (n_levels > 0)).all(), "stump's threshold")
        n_special = np.array([len(function.special) for function in steps.functions], int)
        n_codes = n_levels + n_special[steps.features.searchsorted(stumps.feature)]
        require((stumps.left_levels < n_codes.repeat(stumps.n_left_levels)).all(), "stump's level")
        if self.population:
            require(np.isfinite(self.population.log_odds_shift), "population")
            for shares, function in zip(self.population.shares, steps.functions, strict=True):
                require(is_array(shares, "f", function.all_scores.shape), "population")


def describe_population(training: TrainingSet, model: Model) -> Population:
    """Count the training rows of a two-class booster."""
    steps: Any = model.steps
    features: Any = model.features

    def read_extracted(j: int) -> np.ndarray:
        return extract(training.X, features[[j]])[:, 0]

    read = read_extracted if training.schema is None else column_reader(training.X)
    functions = steps.functions_by_column().items()
    counts = [function.count(read(j), training.sample_weights) for j, function in functions]
    factors = np.ones(2) if training.class_weights is None else training.class_weights
    shift = math.log(factors[1]) - math.log(factors[0]) if factors.all() else 0.0
    return Population(shift, tuple(count / count.sum() for count in counts))
