"""Test a few small models on the rows that followed theirs, to learn what later rows may expect."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skstump._core.holdout import Timeline
from skstump._core.say import cap_weights
from skstump._estimators.out_of_bag import OutOfBag, measure_score
from skstump._input import TrainingSet
from skstump._model import Link, Model
from skstump._model.distribution import Distribution
from skstump._model.intervals import Calibration
from skstump._model.later import QUARTILES, Forward, Margins, for_later_rows
from skstump._model.sets import calibrate_sets
from skstump._rules import CORE

_TAILS = np.array([0.25, 0.1, 0.05, 0.025])
_MOST_HANDICAP = 3.0  # the model's own error may be next to nothing


class _Trial(NamedTuple):
    model: Model
    results: OutOfBag
    #: The rows that followed the model's own, and its predictions or probabilities for them.
    rows: np.ndarray
    prediction: np.ndarray


def look_forward(
    training: TrainingSet,
    timeline: Timeline | str,
    whole: OutOfBag,
    fit_small: Callable[[TrainingSet], tuple[Model, OutOfBag]],
    n_jobs: int | None,
    by_period: bool = False,
) -> Forward | str:
    """Return the forward results, or why there are none.

    `whole` has the model's own results. `fit_small` fits a model of the family, `CORE.forward_size`
    of the usual size, on some rows. With `by_period`, a margin must have been enough for each
    tested period, and not only for their rows together. That suits a model which leans on its last
    few rows, and so may miss a whole period. A forest's intervals would be too wide.
    """
    if isinstance(timeline, str):
        return timeline
    trials, is_classifier = [], training.classes is not None
    for past, rows in timeline.splits:
        model, results = fit_small(_take(training, past))
        finish = model.link.probabilities if is_classifier else model.link.predict
        trials.append(_Trial(model, results, rows, finish(model.scores(training.X[rows], n_jobs))))

    rows = np.concatenate([trial.rows for trial in trials])
    y, prediction = training.y[rows], np.concatenate([trial.prediction for trial in trials])
    weights = None if training.sample_weights is None else training.sample_weights[rows]
    found = timeline.column, timeline.last, timeline.never
    if is_classifier:
        score = measure_score(y, prediction, weights, is_classifier)
        say = _cap(training.sample_weights, training, training.y)[rows]
        return Forward(*found, score, calibrate_sets(prediction, y, say))
    # The small models err more than the model even without drift. That excess is taken out of
    # their errors.
    small, handicap = _compare_out_of_bag(training, timeline, trials, whole)
    size = _mean_size(prediction / 2 - y / 2, _weights_of(training.sample_weights, rows))
    kept = np.sqrt(1 - (1 - handicap**-2) * (small / size if size > small else 1) ** 2)
    # R² on later rows will be relative to their own mean, so a trend must earn no credit here.
    centred = y / 4 - np.concatenate([_repeat_mean(training, trial.rows) for trial in trials]) / 4
    score = measure_score(centred, centred + kept * (prediction / 4 - y / 4), weights, False)
    if y.ndim > 1:
        return Forward(*found, score, None)
    margins = _find_margins(training, timeline, trials, by_period, n_jobs)
    if margins is None:
        return "there are too few rows to test on, allowing for their weights"
    if not by_period:  # the excess also widened their intervals, and so hid a part of the drift
        margins = replace(margins, sizes=margins.sizes * handicap)
    return Forward(*found, score, margins)


def _compare_out_of_bag(
    training: TrainingSet, timeline: Timeline, trials: list[_Trial], whole: OutOfBag
) -> tuple[float, float]:
    """Return the small models' mean error, halved, and its ratio to the model's on those rows."""
    past = np.concatenate([past for past, _ in timeline.splits])
    small = np.concatenate([trial.results.prediction for trial in trials])
    errors = np.array([small, whole.prediction[past]]) / 2 - training.y[past] / 2
    is_known = ~np.isnan(errors.reshape(2, len(past), -1)).any(axis=(0, 2))
    weights = _weights_of(training.sample_weights, past)[is_known]
    of_small, of_whole = (_mean_size(own[is_known], weights) for own in errors)
    return of_small, min(max(of_small / of_whole, 1.0), _MOST_HANDICAP) if of_whole else 1.0


def _mean_size(errors: np.ndarray, weights: np.ndarray) -> float:
    return float(np.einsum("r,r...->...", weights / weights.sum(), np.abs(errors)).mean())


def _take(training: TrainingSet, rows: np.ndarray) -> TrainingSet:
    part, copies = training.take(rows), training.copies
    given_groups = None if training.given_groups is None else part.groups
    return replace(part, given_groups=given_groups, copies=None if copies is None else copies[rows])


def _weights_of(weights: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    return np.ones(len(rows)) if weights is None else weights[rows]


def _cap(
    weights: np.ndarray | None, training: TrainingSet, classes: np.ndarray | None = None
) -> np.ndarray:
    if weights is None:
        return np.ones(len(training.y))
    return cap_weights(weights, training.groups, classes)


def _repeat_mean(training: TrainingSet, rows: np.ndarray) -> np.ndarray:
    y, weights = training.y[rows], _weights_of(training.sample_weights, rows)
    mean = np.einsum("r,r...->...", weights / weights.sum(), y)
    return np.broadcast_to(np.clip(mean, y.min(axis=0), y.max(axis=0)), y.shape)


def _find_limits(y: np.ndarray, timeline: Timeline, link: Link) -> np.ndarray:
    """A later target may pass an end of the range, unless both halves of the period reached it.

    It keeps a sign that all share, and a share stays one.
    """
    limits = np.array([0.0 if y.min() >= 0 else -np.inf, 0.0 if y.max() <= 0 else np.inf])
    if link.loss and link.loss.link == "logit":
        limits = np.array([0.0, 1.0])
    ends, past = np.array([y.min(), y.max()]), timeline.splits[0][0]
    later = timeline.times > timeline.times[past].max()
    return np.where(np.isin(ends, y[past]) & np.isin(ends, y[later]), ends, limits)


def _find_margins(
    training: TrainingSet,
    timeline: Timeline,
    trials: list[_Trial],
    by_period: bool,
    n_jobs: int | None,
) -> Margins | None:
    """Find by how much the trials' own intervals fell short. None if the rows cannot show it.

    Like those intervals, the margins leave out any exposure and offset.
    """
    model, rows = trials[0].model, np.concatenate([trial.rows for trial in trials])
    y, weights = model.rebase(training.y, training.X, -1), _cap(training.weights, training)
    limits = _find_limits(y, timeline, model.link)
    tails, opened = _TAILS[Distribution.of(y[rows], weights[rows]).reaches(_TAILS)], []
    for trial in trials:
        calibration = trial.results.calibration
        assert isinstance(calibration, Calibration)
        tails = tails[calibration.overall.reaches(tails)]
        opened.append(replace(trial.results, calibration=for_later_rows(calibration, limits)))
    if not len(tails):
        return None
    prediction = np.concatenate([trial.prediction for trial in trials])
    errors = np.abs(y[rows] - model.rebase(prediction, training.X[rows], -1))
    typical = np.quantile(errors[errors > 0], 0.5, method="lower") if errors.any() else 1.0
    floor, levels = float(CORE.margin_floor * typical), np.r_[QUARTILES, tails, 1 - tails]

    periods = []
    for trial, results in zip(trials, opened, strict=True):
        X, tested = training.X[trial.rows], y[trial.rows, None]
        quantiles = model.rebase(results.quantiles(trial.model, X, levels, n_jobs), X, -1)
        quartiles, lows, highs = np.split(quantiles, [2, 2 + len(tails)], axis=1)
        misses = np.maximum(lows - tested, tested - highs) / (np.diff(quartiles) + floor)
        periods.append((np.nan_to_num(misses), weights[trial.rows]))
    if not by_period:
        periods = [(np.vstack([misses for misses, _ in periods]), weights[rows])]
    sizes = [
        max(Distribution.of(own[:, k], say, len(say)).quantiles(level) for own, say in periods)
        for k, level in enumerate(1 - 2 * tails)
    ]
    # Later rows are never surer than others, and their quantiles must not cross.
    return Margins(tails, np.maximum.accumulate(np.maximum(sizes, 0)), floor, limits)
