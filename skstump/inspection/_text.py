"""Values and steps as a reader sees them."""

import datetime as dt
from typing import Any

import numpy as np

from skstump._input.cells import first_microsecond, write_date
from skstump._model.names import NamedFunction
from skstump._model.times import DATES, GRIDS, count_before

#: Not the locale's, so that a card reads the same everywhere.
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
#: The most characters that are shown of a row's text.
TEXT_LENGTH = 48


def write_value(value: float, kind: str) -> str:
    """Write a threshold or a special value, unrounded, so that a reader places rows as we do."""
    if kind == "date":
        return write_date(first_microsecond(value))
    if kind == "duration":
        length = first_microsecond(value)
        return "-" * (length < 0) + str(dt.timedelta(microseconds=abs(length)))
    if kind == "day of year":
        return write_day(int(count_before(value, kind)))
    if kind == "time of day":
        minutes, seconds = divmod(int(count_before(value, kind)), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
    return repr(value).removesuffix(".0")


def write_day(position: int) -> str:
    return f"{DATES[position].day} {MONTHS[DATES[position].month - 1]}"


def write_sides(threshold: float, kind: str) -> tuple[str, str]:
    """Describe the values below a threshold, and the rest."""
    value = write_value(threshold, kind)
    return (f"before {value}", f"from {value}") if kind in GRIDS else (f"< {value}", f">= {value}")


def write_between(lower: float, upper: float, kind: str) -> str:
    """Describe the values from `lower` up to, but without, `upper`."""
    start, stop = write_value(lower, kind), write_value(upper, kind)
    if kind == "day of year":
        last = write_day(int(count_before(upper, kind)) - 1)
        return start if start == last else f"{start} to {last}"
    return f"from {start}, before {stop}" if kind == "time of day" else f"[{start}, {stop})"


def group_steps(term: NamedFunction) -> list[list[int]]:
    """Return the positions of steps that score alike: neighbours only, if they have an order."""
    scores = term.function.scores.reshape(len(term.function.scores), -1)
    runs = np.append(0, (scores[1:] != scores[:-1]).any(axis=1).cumsum())
    groups: dict[Any, list[int]] = {}
    for i, key in enumerate(map(tuple, scores) if term.kind == "category" else runs):
        groups.setdefault(key, []).append(i)
    return list(groups.values())


def escape(text: str) -> str:
    """Spell out line breaks and terminal codes, by which a user's text could pass for our own."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def shorten_name(name: str, length: int) -> str:
    """Keep the end of a name such as "when: weekday", which tells it from its column's others."""
    column, colon, part = name.rpartition(": ")
    if len(name) <= length or not colon:
        return shorten(name, length)
    part = shorten(part, max(length - 8, len("day of month")))
    return f"{shorten(column, max(length - len(part) - 2, 6))}: {part}"
