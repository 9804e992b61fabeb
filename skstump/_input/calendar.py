"""The features that are derived from a date: its place in the week, the year, the month and day."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skstump._input.columns import NUMBER, Column
from skstump._input.zones import Zone
from skstump._record import CheckedRecord, require

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
PARTS = {
    "weekday": Column("ordered", WEEKDAYS),
    "day of year": Column("day of year"),
    "day of month": NUMBER,
    "time of day": Column("time of day"),
}
#: A day of the year is `MONTH * month + day`, so that a holiday keeps its number in leap years.
MONTH = 32
#: Seconds from 1970, beyond which a date has no calendar.
FURTHEST = 2.0**50


def split_instant(local: Any) -> tuple[Any, Any, Any, Any]:
    """Return the `PARTS` of whole seconds since 1970, in local time.

    This uses only arithmetic on whole numbers, so it serves one number, an array and the exports.
    """
    days, clock = local // 86400, local % 86400
    # Count from 1 March of the year 0, so that a leap day is the last of its year and century.
    quarters = (4 * (days + 719_468) + 3) % 146_097 // 4 * 4 + 3
    fifths = quarters % 1461 // 4 * 5 + 2
    month, day = (fifths // 153 + 2) % 12 + 1, fifths % 153 // 5 + 1
    return (days + 3) % 7, MONTH * month + day, day, clock


@dataclass(frozen=True)
class Calendar(CheckedRecord):
    """Some of the `PARTS` of one column of dates. They are missing where the date is."""

    column: int
    parts: tuple[str, ...]
    zone: Zone

    def __post_init__(self) -> None:
        require(self.parts and self.parts == tuple(p for p in PARTS if p in self.parts), "calendar")

    @property
    def features(self) -> dict[str, Column]:
        return {part: PARTS[part] for part in self.parts}

    @cached_property
    def places(self) -> list[int]:
        """Where each part is among all `PARTS`."""
        return list(map(list(PARTS).index, self.parts))

    def of_rows(self, instants: np.ndarray) -> np.ndarray:
        """Return the features as (parts, rows)."""
        is_known = np.abs(instants) < FURTHEST
        seconds = np.floor(np.where(is_known, instants, 0)).astype(np.int64)
        every = split_instant(seconds + self.zone.offsets_at(seconds))
        return np.where(is_known, [every[place] for place in self.places], np.nan)

    def of_one(self, instant: float) -> list:
        if not abs(instant) < FURTHEST:
            return [math.nan] * len(self.parts)
        every = split_instant(math.floor(instant) + self.zone.offset_at(instant))
        return [every[place] for place in self.places]
