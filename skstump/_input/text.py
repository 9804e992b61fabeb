"""Text that is really numbers or dates.

A CSV reader leaves a whole column as text if one value does not parse, and people cast identifiers
to text. The rule: text is categories, unless more than ten distinct values, and most of them, look
like numbers or dates. Those are read if there is one way to read them, and refused if not.
"""

import datetime as dt
import re

import numpy as np

from skstump._input.cells import seconds_since_epoch
from skstump._input.durations import read_duration

#: Up to this many distinct values, little is lost by treating numbers as categories.
FEW_LEVELS = 10
#: The dates that are read, here and in SQL. The groups are the day, the time, its seconds, and
#: the zone's minus sign, hours, minutes and seconds.
ISO_PATTERN = (
    r"(\d{4}-\d\d-\d\d)(?:([T ]\d\d:\d\d)(?:(:\d\d(?:[.,]\d{1,6})?)\d*)?"
    r" ?(?:Z|(?:\+|(-))(\d\d)(?::?(\d\d))?(?::?(\d\d))?)?)?"
)
BLANKS = frozenset(["", "nan", "NaN", "NaT", "None"])

_SEAT = re.compile(r"\d{1,3}([a-z])", re.I | re.A)
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.I | re.A)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?", re.A)
_READABLE_DATE = re.compile(ISO_PATTERN, re.A)
_LOOKS_NUMERIC = re.compile(
    r"(?!\W?[\d.]+ ?(-|, ) ?[\d.]+\W?$)"  # a band, such as 10-19, is a category
    r"\W*+\d[\d\W]*+(\w[\d\W]*+){0,3}"  # a digit first and three letters at most: $1,200 or 3 kg
    r"|(\d\d? [a-z]+|[a-z]+ \d\d?),? \d{4}\b.*",  # a date with its month in words
    re.I,
)


def infer_kind(levels: list[str], spelled: bool) -> str:
    """Say whether distinct strings are of kind "category", "number" or "date".

    If they are `spelled`, their container may have turned numbers into text.
    """
    values = without_blanks(levels)
    if values and all(map(is_date, values)):
        return "date"
    if values and spelled and all(map(is_number, values)):
        return "number"
    numeric = list(filter(_LOOKS_NUMERIC.fullmatch, values))
    if len(numeric) <= max(FEW_LEVELS, len(values) / 2):
        return "category"
    if not all(map(is_number, values)):
        is_plain = is_date if is_date(numeric[len(numeric) // 2]) else is_number
        strays = [value for value in values if not is_plain(value)]
        raise _ambiguous(f"most of it looks like numbers or dates, but {strays[0]!r} is not plain")
    if any(float(value) % 1 > 0 for value in values):
        return "number"
    if len(set(map(len, values))) == 1 and min(values).startswith("0"):
        return "category"  # padded with zeros, as only codes are
    raise _ambiguous(f"whole numbers as text, such as {values[0]!r}, may be amounts or identifiers")


def are_seats(levels: list[str]) -> bool:
    """Tell 1A and 12B from 50K and 2M: the letters of seats follow each other, and units do not."""
    letters = [ord(seat[1].upper()) for seat in map(_SEAT.fullmatch, levels) if seat]
    distinct = set(letters)
    return len(letters) > len(levels) / 2 and any(letter + 1 in distinct for letter in distinct)


def parse_one(level: str, kind: str) -> float:
    """Read a plain number, or an ISO 8601 date or duration. Blank text is missing."""
    value = level.strip()
    if value in BLANKS:
        return np.nan
    try:
        if kind == "number" and _NUMBER.fullmatch(value):
            return float(value)
        if kind == "date" and _READABLE_DATE.fullmatch(value):
            # Python takes a space before the zone only after some lengths of a second's fraction.
            moment = dt.datetime.fromisoformat(value[:11] + value[11:].replace(" ", ""))
            return seconds_since_epoch(moment)
        if kind == "duration" and (span := read_duration(value)) is not None:
            return seconds_since_epoch(dt.datetime(1970, 1, 1) + span)
        if kind == "duration" and ":" in value:
            return parse_one(f"1970-01-01T{value}", "date")
    except ValueError, OverflowError:
        pass
    example = {"number": "1234.5", "date": "2024-12-31", "duration": "PT1H30M or 01:30:00"}[kind]
    raise ValueError(f"it holds {kind}s, and {level!r} is not one of the form {example}.")


def is_number(level: str) -> bool:
    return _NUMBER.fullmatch(level.strip()) is not None


def is_date(level: str) -> bool:
    return _ISO_DATE.fullmatch(level) is not None


def is_readable_date(level: str) -> bool:
    return _READABLE_DATE.fullmatch(level) is not None


def without_blanks(levels: list[str]) -> list[str]:
    return [value for value in map(str.strip, levels) if value not in BLANKS]


def starts_with_digit(level: object) -> bool:
    """Dates and durations do, once they are written as levels."""
    return isinstance(level, str) and level.lstrip("-")[:1].isdigit()


def least_numeric(levels: list[str]) -> str:
    """Pick the value that best explains why a column of numbers arrived as text."""
    return next((level for level in levels if not is_number(level)), levels[0])


def _ambiguous(reason: str) -> ValueError:
    return ValueError(
        f"{reason}. If it holds quantities, convert it to numbers or dates (see na_values=, "
        "thousands=, decimal= and parse_dates= in pandas.read_csv). If it holds categories, give "
        "it a categorical dtype or list it in categorical_features. Drop it if it is an identifier."
    )
