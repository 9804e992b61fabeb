"""The losses that boosters minimise, and the contract for your own."""

from skstump.losses.base import Loss
from skstump.losses.classes import Exponential, LogLoss
from skstump.losses.means import Gamma, Poisson, SquaredError, Tweedie
from skstump.losses.robust import Huber, Quantile

__all__ = [
    "Exponential",
    "Gamma",
    "Huber",
    "LogLoss",
    "Loss",
    "Poisson",
    "Quantile",
    "SquaredError",
    "Tweedie",
]
