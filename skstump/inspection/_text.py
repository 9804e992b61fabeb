"""Values and steps as a reader sees them."""

import datetime as dt
from typing import Any

import numpy as np

from skstump._input.cells import first_microsecond, write_date
from skstump._model.names import NamedFunction


def write_value(value: float, kind: str) -> str:
    """Write a threshold or a special value, unrounded, so that a reader places rows as we do."""
    if kind == "date":
        return write_date(first_microsecond(value))
    if kind == "duration":
        length = first_microsecond(value)
        return "-" * (length < 0) + str(dt.timedelta(microseconds=abs(length)))
    return repr(value).removesuffix(".0")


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
