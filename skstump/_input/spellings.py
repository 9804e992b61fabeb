"""Levels that are text, but stand for a value that has many spellings.

2024-02-01 is 2024-02-01T00:00Z, 1:00:00 is PT1H, and pandas turns the band (0, 18] into
(0.0, 18.0] beside a missing value.
"""

import re
from collections.abc import Hashable, Sequence

from skstump._input import text
from skstump._input.durations import read_duration

_BAND = re.compile(r"([(\[])([^,]+), ([^,]+)([)\]])")


def find_kind(levels: Sequence[str]) -> str | None:
    """Return "date", "duration" or "band" if every level is one."""
    for kind in "date", "duration", "band":
        if all(read_value(level, kind) is not None for level in levels):
            # As a time of day in a zone, the slot 09:00-10:00 would be the same as 08:00-11:00.
            is_doubtful = kind == "duration" and None in map(read_duration, levels)
            return None if is_doubtful else kind
    return None


def read_value(level: str, kind: str) -> Hashable:
    """Return what all spellings of this level share, or None if it is not of this kind.

    For a date or a duration, that is its microseconds.
    """
    try:
        if kind != "band":
            return round(text.parse_one(level, kind) * 10**6)
        if match := _BAND.fullmatch(level):
            return match[1], float(match[2]), float(match[3]), match[4]
    except (ValueError, OverflowError):
        pass
    return None
