"""Results for the training rows, each from the models that left it out."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from skstump._core.say import cap_weights
from skstump._input import Schema, TrainingSet
from skstump._model import Model
from skstump._model.intervals import Calibration
from skstump._model.later import Forward, Margins, for_later_rows
from skstump._model.sets import SetCalibration, calibrate_sets
from skstump._model.terms import forest_with_schema
from skstump._record import CheckedRecord, is_array, require
from skstump.trees import Forest


@dataclass(frozen=True, eq=False)
class OutOfBag(CheckedRecord):
    """Out-of-bag results for the rows of non-zero weight, and what is calibrated on them."""

    #: Predictions, or a probability for each class. NaN for a row that was never left out.
    prediction: np.ndarray
    score: float
    #: Where these rows are among the `n_given`; None if they are all of them.
    kept: np.ndarray | None
    n_given: int
    #: For a forest, how many trees left each row out.
    counts: np.ndarray | None
    calibration: Calibration | SetCalibration | None
    #: The trees whose disagreement scales the intervals, if not the model's own.
    spread: Forest | None = None
    #: What to expect on later rows, or why that is not known.
    forward: Forward | str = "time_feature=None"

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        prediction: np.ndarray,
        counts: np.ndarray | None = None,
        intervals: Calibration | None = None,
        spread: Forest | None = None,
    ) -> Self:
        """Score held-out predictions or probabilities, and calibrate a classifier's sets."""
        y, weights, score = training.y, training.sample_weights, np.nan
        is_classifier = training.classes is not None
        calibration: Calibration | SetCalibration | None = intervals
        if is_classifier:
            capped = None if weights is None else cap_weights(weights, training.groups, y)
            calibration = calibrate_sets(prediction, y, capped)
        if (seen := ~np.isnan(prediction.reshape(len(y), -1)[:, 0])).any():
            rows = slice(None) if seen.all() else seen
            weights = None if weights is None else weights[rows]
            score = measure_score(y[rows], prediction[rows], weights, is_classifier)
        made = cls(prediction, score, training.kept, training.n_given, counts, calibration, spread)
        return made.with_schema(training.schema) if training.schema else made

    def for_given_rows(self, values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """Return these rows' values among all the given rows. Those of zero weight get `fill`."""
        if self.kept is None:
            return values
        full = np.full((self.n_given, *values.shape[1:]), fill, values.dtype)
        full[self.kept] = values
        return full

    def quantiles(self, model: Model, rows: Any, levels: np.ndarray, n_jobs: int | None) -> Any:
        """Return the quantiles of rows that are read, as (rows, levels)."""
        usual, forest = self.calibration, self.spread or model.forest
        if not isinstance(usual, Calibration) or forest is None:
            raise ValueError("Quantiles and intervals need a target of one column.")

        def predict(calibration: Calibration, rows: Any, levels: np.ndarray) -> np.ndarray:
            mean = None
            if usual.outer_tail:
                mean = model.rebase(model.link.predict(model.scores(rows, n_jobs)), rows, -1)
            return calibration.predict(forest, rows, levels, n_jobs, mean)

        forward = self.forward
        if isinstance(forward, str) or not (is_later := forward.is_later(rows)).any():
            return model.rebase(predict(usual, rows, levels), rows, 1)
        assert isinstance(forward.calibration, Margins)
        quantiles = np.empty((len(is_later), len(levels)))
        later = partial(predict, self._for_later_rows, rows[is_later])
        quantiles[is_later] = forward.calibration.widen(later, levels)
        if not is_later.all():
            quantiles[~is_later] = predict(usual, rows[~is_later], levels)
        return model.rebase(quantiles, rows, 1)

    def sets(
        self, model: Model, rows: Any, coverage: float, by_class: bool, n_jobs: int | None
    ) -> np.ndarray:
        """Return the sets of rows that are read. A later row's also holds its usual classes."""
        if not isinstance(self.calibration, SetCalibration):
            raise ValueError("This forest was saved before it could predict sets. Fit it again.")
        probabilities = model.link.probabilities(model.scores(rows, n_jobs), n_jobs)
        sets, forward = self.calibration.predict(probabilities, coverage, by_class), self.forward
        if not isinstance(forward, str) and (is_later := forward.is_later(rows)).any():
            later = forward.calibration
            assert isinstance(later, SetCalibration)
            shown = min(coverage, later.overall.size / (later.overall.size + 1))
            sets[is_later] |= later.predict(probabilities[is_later], shown, by_class)
        return sets

    @cached_property
    def _for_later_rows(self) -> Calibration:
        usual, forward = self.calibration, self.forward
        assert isinstance(usual, Calibration) and isinstance(forward, Forward)
        assert isinstance(forward.calibration, Margins)
        return for_later_rows(usual, forward.calibration.limits)

    @property
    def forests(self) -> list[Forest]:
        """Those that the intervals need besides the model."""
        noise = self.calibration.noise if isinstance(self.calibration, Calibration) else None
        return [forest for forest in (self.spread, noise) if forest]

    def with_schema(self, schema: Schema) -> Self:
        """Return these results for a schema that differs only in columns that no forest tests."""
        if not isinstance(calibration := self.calibration, Calibration):
            return self
        schema = schema.flat  # these forests never read a table, so they need no list of words
        calibration = replace(calibration, noise=forest_with_schema(calibration.noise, schema))
        spread = self.spread and forest_with_schema(self.spread, schema)
        return replace(self, calibration=calibration, spread=spread)

    def check(self, model: Model) -> None:
        """Raise unless these results can be that model's."""
        kept, calibration, n_classes = self.kept, self.calibration, model.link.n_classes
        rows = (self.n_given if kept is None else kept.size,)
        is_listed = kept is not None and is_array(kept, "i", rows)
        require(kept is None or (is_listed and 0 <= kept.min() <= kept.max() < self.n_given), "row")
        shape = (n_classes,) if n_classes else model.shape
        require(is_array(self.prediction, "f", rows + shape), "out-of-bag prediction")
        require(self.counts is None or is_array(self.counts, "iu", rows), "out-of-bag count")
        kind = SetCalibration if n_classes else Calibration
        require(calibration is None or isinstance(calibration, kind), "calibration")
        later = None
        if isinstance(self.forward, Forward):
            later = self.forward.calibration
            require(model.schema and 0 <= self.forward.column < len(model.schema.columns), "time")
            require(isinstance(later, Margins) == isinstance(calibration, Calibration), "margin")
            require(isinstance(later, SetCalibration) == bool(n_classes), "calibration")
        for sets in (calibration, later):
            if isinstance(sets, SetCalibration):
                require(len(sets.classes) in (0, n_classes), "calibration")
        if isinstance(calibration, Calibration):
            forest, noise = self.spread or model.forest, calibration.noise
            require(forest and len(forest.trees) % calibration.n_stages == 0, "calibration")
            for part in filter(None, (forest, noise)):
                schemas = model.schema, model.schema and model.schema.flat
                require(not part.n_outputs and part.fitted_schema in schemas, "calibration")
                require((part.used_features is None) != (model.schema is None), "calibration")
            if noise.used_features is not None and len(noise.used_features):
                model.extractor.check_features(noise.used_features)


def measure_score(
    y: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None, is_classifier: bool
) -> float:
    return (_accuracy if is_classifier else _r_squared)(y, prediction, weights)


def _accuracy(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None) -> float:
    return float(np.average(probabilities.argmax(axis=1) == y, weights=weights))


def _r_squared(y: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None) -> float:
    """Return R², as `r2_score` does, but at any scale of y."""
    unit = np.maximum(np.abs(y), np.abs(prediction)).max(axis=0) + np.finfo(float).tiny
    y, prediction = y / unit, prediction / unit
    error = np.average((y - prediction) ** 2, 0, weights)
    variance = np.average((y - y[0] - np.average(y - y[0], 0, weights)) ** 2, 0, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.mean(np.where(variance > 0, 1 - error / variance, error < 1e-24)))
