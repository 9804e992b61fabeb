"""Sets of classes that hold the true one as often as asked (Sadinle, Lei and Wasserman, 2019).

A set has the most probable class, and every other whose probability reaches a threshold. That is
the highest threshold that would have covered enough of the held-out rows. No other rule gives
smaller sets on average, if the probabilities are right.
"""

import numpy as np

from skstump._input.parameters import check_real
from skstump._model.distribution import Distribution

_RUNNER_UP = 0.5  # the most that a class other than the most probable can have


class SetCalibration(Distribution):
    """The distribution of the highest threshold at which a held-out row is covered."""

    def predict(self, probabilities: np.ndarray, coverage: float) -> np.ndarray:
        """Return booleans of the same shape as `probabilities`."""
        missed = 1 - check_real("coverage", coverage, 0, 1, closed="neither")
        self.check_tail(min(missed, 0.5), f"sets with a coverage of {coverage:g}")
        threshold = self.quantiles(missed)
        sets = probabilities >= (threshold if threshold < _RUNNER_UP else np.inf)
        sets[np.arange(len(sets)), probabilities.argmax(axis=1)] = True
        return sets


def calibrate_sets(
    probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> SetCalibration:
    """Calibrate on held-out probabilities, (rows, classes). Rows of NaN are skipped."""
    # A class that only ties for first place needs a threshold, like any other runner-up.
    scores = np.minimum(probabilities[np.arange(len(y)), y], np.nextafter(_RUNNER_UP, 0))
    seen = ~np.isnan(scores)
    scores[probabilities.argmax(axis=1) == y] = _RUNNER_UP
    # Exact scores could be matched with the out-of-bag probabilities, and would tell the classes.
    fractions, exponents = np.frexp(scores[seen])
    scores = np.ldexp(np.floor(fractions * 128) / 128, exponents)
    return SetCalibration.of(
        scores, np.ones(len(scores)) if weights is None else weights[seen], 256
    )
