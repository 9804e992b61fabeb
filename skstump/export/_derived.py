"""What the exports share about derived features: a calendar's arithmetic, and refusing words."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partialmethod

import numpy as np

from skstump._input import Schema
from skstump._input.calendar import Calendar, split_instant

#: Other programs round a quotient towards zero, so they must see no negative time. The calendar
#: repeats every 146,097 days, and this many seconds are more than `calendar.FURTHEST`.
_WHOLE_CYCLES = 2**17 * 146_097 * 86400

#: Writes one of + * // % on two whole numbers that are not negative.
Operate = Callable[[str, str | int, str | int], str]


@dataclass(frozen=True)
class _Whole:
    """A whole number in another program. Arithmetic on it writes that program."""

    code: str
    operate: Operate

    def _apply(self, operator: str, other: _Whole | int) -> _Whole:
        operand = other.code if isinstance(other, _Whole) else other
        return _Whole(self.operate(operator, self.code, operand), self.operate)

    __add__ = __radd__ = partialmethod(_apply, "+")
    __mul__ = __rmul__ = partialmethod(_apply, "*")
    __floordiv__ = partialmethod(_apply, "//")
    __mod__ = partialmethod(_apply, "%")


def write_parts(calendar: Calendar, local: str, operate: Operate) -> list[str]:
    """Return a calendar's features, given the whole seconds since 1970 in local time."""
    every = split_instant(_Whole(operate("+", local, _WHOLE_CYCLES), operate))
    return [every[place].code for place in calendar.places]


def find_calendars(schema: Schema, used: Iterable[int], purpose: str) -> list[Calendar]:
    """Return the calendars that the `used` features need. Raise if one is a score of words."""
    used, calendars = list(used), []
    for each in schema.derived:
        if np.isin(places := schema.places_of(each), used).any():
            if not isinstance(each, Calendar):
                raise ValueError(
                    f"{purpose} cannot export {schema.feature_names[places[0]]!r}, because only "
                    "Python splits text into the model's words. Fit without that column, or list "
                    "it in categorical_features."
                )
            calendars.append(each)
    return calendars
