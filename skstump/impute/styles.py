"""From the numbers that a forest predicts back to values like those that a column holds."""

import datetime as dt
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from skstump._input import Column, text
from skstump._input.cells import Cells, write_date
from skstump._record import CheckedRecord, require

#: The first that a value is an instance of names its form.
_FORMS: dict[str, Any] = {
    "bool": bool | np.bool_,
    "duration": dt.timedelta | np.timedelta64,
    "int": Integral,
    "float": Real,
    "decimal": Decimal,
    "datetime": dt.datetime | np.datetime64,
    "date": dt.date,
    "time": dt.time,
    "text": str,
    "bytes": bytes,
    "other": object,
}
_WHOLE = {"bool", "int"}
_EPOCH = dt.datetime(1970, 1, 1)


def _form_of(value: Any) -> str:
    return next(form for form, types in _FORMS.items() if isinstance(value, types))


@dataclass(frozen=True, eq=False)
class Style(CheckedRecord):
    """How a column's values were written in `fit`."""

    form: str
    #: Its distinct dates or durations, sorted. A gap gets the nearest of these, and so falls on a
    #: midnight, a working day or the first of a month if they all do.
    seen: np.ndarray
    #: Those, if they came as text.
    spellings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        seen = self._keep_array("seen", np.float64, 1)
        require(self.form in _FORMS and len(self.spellings) in (0, len(seen)), "style")

    @classmethod
    def of(cls, column: Column, cells: Cells, example: Any) -> Self:
        form, values = _form_of(example), column.encode(cells)
        if column.kind not in ("date", "duration"):
            is_mixed = form in _WHOLE and (np.rint(values) != values)[~np.isnan(values)].any()
            return cls("float" if is_mixed else form, np.zeros(0))
        known = np.flatnonzero(~np.isnan(values))
        seen, firsts = np.unique(values[known], return_index=True)
        levels = cells.levels or ()
        spellings = tuple(levels[code] for code in cells.values[known[firsts]]) if levels else ()
        return cls(form, seen, spellings)

    def write(self, column: Column, numbers: np.ndarray, example: Any, is_typed: bool) -> list:
        """Return values of the type of `example`, or if that is None, of their type in `fit`."""
        form = self.form if example is None else _form_of(example)
        if form in _WHOLE and not is_typed:
            form = self.form if self.form in _WHOLE else "float"
        if column.levels:
            return [_write_level(column.levels[int(code)], form, example) for code in numbers]
        if len(self.seen):
            nearest = np.searchsorted(self.seen[:-1] / 2 + self.seen[1:] / 2, numbers).tolist()
            if form == "text" and self.spellings:
                return [self.spellings[place] for place in nearest]
            return [_write_time(self.seen[place], column.kind, form, example) for place in nearest]
        if {form, self.form} & _WHOLE:
            numbers = np.rint(numbers)
        return [_write_number(number, form, example) for number in numbers.tolist()]


def _write_level(level: Any, form: str, example: Any) -> Any:
    if not isinstance(level, str):
        return _write_number(level, form, example)
    if form in ("datetime", "date", "duration", "time"):
        kind = "date" if form.startswith("date") else "duration"
        return _write_time(text.parse_one(level, kind), kind, form, example)
    return level.encode() if form == "bytes" else level


def _write_number(number: float, form: str, example: Any) -> Any:
    if form == "decimal":
        places = -example.as_tuple().exponent if example is not None else 6
        return Decimal(f"{number:.{max(places, 0)}f}")
    if form == "text":
        return str(number)
    if form in _WHOLE and number == int(number):
        return bool(number) if form == "bool" else int(number)
    return number


def _write_time(seconds: float, kind: str, form: str, example: Any) -> Any:
    microseconds = round(seconds * 10**6)
    span = dt.timedelta(microseconds=microseconds)
    if form == "text":
        return write_date(microseconds) if kind == "date" else str(span)
    if kind == "duration":
        return (_EPOCH + span).time() if form == "time" else span
    moment = _EPOCH + span
    if zone := getattr(example, "tzinfo", None):
        return moment.replace(tzinfo=dt.UTC).astimezone(zone)
    return moment.date() if form == "date" else moment
