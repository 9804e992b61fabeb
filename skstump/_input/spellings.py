"""Levels that stand for a value that has many spellings.

2024-02-01 is 2024-02-01T00:00Z, 1:00:00 is PT1H, and pandas turns the band (0, 18] into
(0.0, 18.0] beside a missing value.
"""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from skstump._input import text

_BAND = re.compile(r"([(\[])([^,]+),([^,]+)([)\]])")
_ZONE = re.compile(r":.*[Z+-]")


def find_kind(levels: Sequence[str]) -> str | None:
    """Return "date", "duration" or "band" if every level is one."""
    for kind in "date", "duration", "band":
        if all(read_value(level, kind) is not None for level in levels):
            # As a time of day in a zone, the slot 09:00-10:00 would be the same as 08:00-11:00.
            is_doubtful = kind == "duration" and any(map(_ZONE.search, levels))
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
    except ValueError, OverflowError:
        pass
    return None


def printed_forms(level: str) -> list[str]:
    """Return all that this number may have become in an array of strings, by its type.

    Text that no number prints as, such as 007 or 1.10, is a name, and has no other form.
    """
    if not text.is_number(level):
        return []
    number = float(level)
    if number.is_integer() and abs(number) < 2**53:
        forms = [str(int(number)), str(number)]
    else:
        forms = [str(number), str(other_precision(number))]
    return forms if level in forms else []


def other_precision(number: float) -> float:
    """Turn 0.1 into the 0.10000000149 that float32 makes of it, and that back into 0.1."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = np.float32(number)
    return float(str(rounded)) if float(rounded) == number else float(rounded)
