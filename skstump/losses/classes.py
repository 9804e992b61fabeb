"""Losses that estimate the probability of a class."""

from dataclasses import dataclass

import numpy as np

from skstump._kernels.boosting import losses as compiled
from skstump._kernels.boosting.losses import Formula
from skstump.losses.base import Loss, capped_exp


@dataclass(frozen=True)
class LogLoss(Loss):
    """The logistic loss. The score is the log-odds; with more than two classes, softmax is used.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import LogLoss
    >>> LogLoss().gradient(np.array([0.0, 1.0]), np.zeros(2))
    array([ 0.5, -0.5])
    """

    link = "logit"
    target_range = (0, 1)
    softmax = True

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.log1p(np.exp(-np.abs(score))) + (np.maximum(score, 0) - y * score)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        odds_against = capped_exp(-score)
        return (1 - y - y * odds_against) / (1 + odds_against)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        odds = np.exp(-np.abs(score))
        return odds / (1 + odds) ** 2

    def _formula(self) -> Formula:
        return Formula(compiled.LOGISTIC)


@dataclass(frozen=True)
class Exponential(Loss):
    """AdaBoost's loss. The score is the log-odds, which is twice AdaBoost's own.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import Exponential
    >>> Exponential().loss(np.array([0.0, 1.0]), np.log([4.0, 4.0]))
    array([2. , 0.5])
    """

    link = "logit"
    target_range = (0, 1)

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return capped_exp((0.5 - y) * score)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return (0.5 - y) * self.loss(y, score)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return self.loss(y, score) / 4

    def _formula(self) -> Formula:
        return Formula(compiled.EXPONENTIAL)
