"""Sets of classes that hold the true one as often as asked (Sadinle, Lei and Wasserman, 2019).

A set has every class whose probability reaches that class's threshold: the highest that would have
covered enough of its held-out rows. A set that would be empty gets the most probable class.

The other kind of set has the most probable class, and every other that reaches one threshold for
all. Those are the smallest, but cover only on average, and may never hold a rare class.
"""

from dataclasses import dataclass

import numpy as np

from skstump._input.parameters import check_real
from skstump._model.distribution import Distribution
from skstump._record import CheckedRecord

_RUNNER_UP = 0.5  # the most that a class other than the most probable can have
_MOST_POINTS = 256


@dataclass(frozen=True)
class SetCalibration(CheckedRecord):
    """Distributions of the highest threshold at which a held-out row is covered."""

    #: Of all rows. One whose class is the most probable counts as `_RUNNER_UP`.
    overall: Distribution
    #: Of each class's rows. Empty if the classes are not told apart.
    classes: tuple[Distribution, ...]

    def predict(self, probabilities: np.ndarray, coverage: float, by_class: bool) -> np.ndarray:
        """Return booleans of the same shape as `probabilities`."""
        missed = 1 - check_real("coverage", coverage, 0, 1, closed="neither")
        self.overall.check_tail(min(missed, 0.5), f"sets with a coverage of {coverage:g}")
        likeliest = np.arange(len(probabilities)), probabilities.argmax(axis=1)
        if by_class and self.classes:
            sets = probabilities >= self._by_class(missed)
            sets[likeliest] |= ~sets.any(axis=1)
        else:
            threshold = self.overall.quantiles(missed)
            sets = probabilities >= (threshold if threshold < _RUNNER_UP else np.inf)
            sets[likeliest] = True
        return sets

    def _by_class(self, missed: float) -> np.ndarray:
        """Return each class's threshold. The last result is kept for reuse.

        Classes with too few rows for this level are pooled; with all rows, if they are still few.
        """
        key, thresholds = vars(self).get("_last_thresholds", (None, None))
        if key != missed:
            tail = min(missed, 0.5)
            pool = Distribution.join([own for own in self.classes if not own.reaches(tail)])
            pool = pool if pool.reaches(tail) else self.overall
            chosen = (own if own.reaches(tail) else pool for own in self.classes)
            thresholds = np.array([scores.quantiles(missed) for scores in chosen])
            vars(self)["_last_thresholds"] = missed, thresholds
        return thresholds


def calibrate_sets(
    probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> SetCalibration:
    """Calibrate on held-out probabilities, (rows, classes). Rows of NaN are skipped."""
    weights = np.ones(len(y)) if weights is None else weights
    own = probabilities[np.arange(len(y)), y]
    seen = ~np.isnan(own)

    def summarise(scores: np.ndarray, rows: np.ndarray) -> Distribution:
        # Exact scores could be matched with the out-of-bag probabilities, and tell the classes.
        fractions, exponents = np.frexp(scores[rows])
        rounded = np.ldexp(np.floor(fractions * 128) / 128, exponents)
        return Distribution.of(rounded, weights[rows], _MOST_POINTS)

    # A class that only ties for first place needs a threshold, like any other runner-up.
    needed = np.minimum(own, np.nextafter(_RUNNER_UP, 0))
    needed[probabilities.argmax(axis=1) == y] = _RUNNER_UP
    classes = (summarise(own, seen & (y == label)) for label in range(probabilities.shape[1]))
    return SetCalibration(summarise(needed, seen), tuple(classes))
