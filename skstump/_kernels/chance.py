"""What a category gains by chance, for the forests' search and the boosters'."""

import math

from skstump._kernels.jit import step

#: About what the best cut of a numeric column gains from noise, in noise variances.
_NUMERIC_CHANCE = 6.0


@step
def chance_gain(freedom: float, deviations: float) -> float:
    """Return how much more than a numeric column a category of noise gains, in noise variances.

    In noise, the sum of squares between levels is a chi-squared variable whose degrees of `freedom`
    are one fewer than the levels. This takes its mean plus so many standard `deviations`.
    """
    return max(freedom + deviations * math.sqrt(2.0 * freedom) - _NUMERIC_CHANCE, 0.0)
