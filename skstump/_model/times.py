"""The values that a day of the year and a time of day can take."""

import datetime as dt

import numpy as np

from skstump._input.calendar import MONTH

#: Every day of a leap year.
DATES = [dt.date(2000, 1, 1) + dt.timedelta(days) for days in range(366)]
_DAYS = np.array([MONTH * date.month + date.day for date in DATES], np.float64)
#: For each kind of feature, sets of values from the roundest down. The last holds all there are.
GRIDS = {
    "day of year": [_DAYS[_DAYS % MONTH == 1], _DAYS],
    "time of day": [np.arange(0.0, 86400, step) for step in (3600, 1800, 900, 300, 60, 1)],
}


def count_before(thresholds: np.ndarray | float, kind: str) -> np.ndarray:
    """Return how many days of the year, or seconds of the day, lie below each threshold."""
    values = GRIDS[kind][-1]
    return np.minimum(values.searchsorted(thresholds), len(values) - 1)


def roundest_between(below: float, above: float, near: float, kind: str) -> float:
    """Return the roundest day or time that is over `below`, and at most `above`."""
    choices = (grid[(below < grid) & (grid <= above)] for grid in GRIDS[kind])
    roundest = next(filter(len, choices))
    return roundest[np.abs(roundest - near).argmin()]
