"""One column's values, in a form that no longer depends on the library they came from."""

import datetime as dt
import math
import sys
from bisect import bisect_left
from collections import defaultdict
from decimal import Decimal
from itertools import count
from numbers import Complex, Integral, Real
from typing import Any, NamedTuple

import numpy as np

from skstump._input.arrays import REAL_KINDS, as_floats, refuse_complex

_PLAIN_TYPES = {float, int, bool, np.float64, np.int64, type(None)}
_EPOCH = dt.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)
_TICKS_A_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}


class Cells(NamedTuple):
    """Either numbers with NaN for missing, or positions in `levels` with -1 for missing."""

    #: "number", "date" or "duration" without levels; "text", "category" or "ordered" with them.
    kind: str
    #: Integers stay integers: as levels they can be too long for float64.
    values: np.ndarray
    levels: list | None = None
    #: Some of the text stands for numbers, as in an array of strings or a column of mixed types.
    spelled: bool = False
    #: Of dates: a `tzinfo`, its name, or the datetimes if theirs differ. The values are in UTC.
    zone: Any = None

    def is_empty(self) -> bool:
        return bool((np.isnan(self.values) if self.levels is None else self.values < 0).all())

    def spread(self, per_level: Any) -> np.ndarray:
        """Give each row its level's number."""
        return np.append(np.asarray(per_level, np.float64), np.nan).take(self.values)

    def coded(self) -> Cells:
        """Return these cells as positions in a list of levels, each of which occurs."""
        if self.levels is None:
            distinct, codes = np.unique(self.values, return_inverse=True)
            levels = [_level(self.kind, value) for value in distinct.tolist()]
            return from_levels("category", codes, levels)
        occurs = np.zeros(len(self.levels) + 1, bool)
        occurs[self.values] = True
        if occurs[:-1].all():
            return self
        levels = [level if seen else None for level, seen in zip(self.levels, occurs, strict=False)]
        return _without_missing_levels(self._replace(levels=levels))


def from_array(array: np.ndarray) -> Cells:
    """Read a one-dimensional array of any dtype."""
    refuse_complex(array.dtype, "it")
    kind = array.dtype.kind
    if isinstance(array, np.ma.MaskedArray):
        hidden = np.ma.getmaskarray(array)
        return with_gaps(from_array(np.asarray(array.data)[~hidden]), hidden)
    if kind in REAL_KINDS:
        return Cells("number", array if kind in "iu" else as_floats(array))
    if kind in "mM":
        return Cells("date" if kind == "M" else "duration", _seconds(array))
    if kind in "UST":
        # An array of strings has turned its numbers and missing values into text too.
        text = from_objects(array.tolist())
        if text.levels is None:
            return text
        levels = [None if level in ("nan", "<NA>", "NaT") else level for level in text.levels]
        return _without_missing_levels(Cells("text", text.values, levels, spelled=True))
    return from_objects(array.tolist())


def from_objects(objects: list) -> Cells:
    """Read Python objects: numbers, text, dates or durations, and any kind of missing value."""
    starts_with_text = bool(objects) and isinstance(objects[0], str)
    if not starts_with_text and set(map(type, objects)) <= _PLAIN_TYPES:
        numbers = np.array(objects, np.float64)
        if not _are_long(numbers):
            return Cells("number", numbers)
    try:
        codes, distinct = factorize(objects)
    except TypeError:  # something cannot be hashed: a masked value, or what read_scalar refuses
        codes, distinct = np.arange(len(objects)), objects
    if distinct and set(map(type, distinct)) == {str}:
        return Cells("text", codes, distinct)
    scalars = [read_scalar(value) for value in distinct]
    kinds = {kind for kind, _ in scalars} - {"missing"}
    if kinds == {"date"} or kinds == {"duration"}:
        seconds = np.array([value for _, value in scalars], np.float64)[codes]
        return Cells(kinds.pop(), seconds, zone=_common_zone(distinct))
    if "text" not in kinds and len(kinds) > 1:
        raise TypeError(f"it mixes {' and '.join(sorted(f'{kind}s' for kind in kinds))}.")
    kind = "text" if "text" in kinds else "number"
    return _unify(kind, codes, [_level(*scalar) for scalar in scalars])


def from_levels(kind: str, codes: np.ndarray, levels: list) -> Cells:
    """Read a column that its library has already coded, whatever the type of its levels."""
    if set(map(type, levels)) <= {str} and len(set(levels)) == len(levels):
        return Cells(kind, codes, levels)
    return _unify(kind, codes, [_level(*read_scalar(level)) for level in levels])


def with_gaps(cells: Cells, missing: np.ndarray) -> Cells:
    """Put missing rows back among cells that were read without them."""
    if not missing.any():
        return cells
    if cells.values.dtype.kind in "iu" and cells.levels is None and _are_long(cells.values):
        cells = cells.coded()._replace(kind="number")
    values = np.full(len(missing), np.nan if cells.levels is None else -1)
    values[~missing] = cells.values
    return cells._replace(values=values)


def factorize(objects: list) -> tuple[np.ndarray, list]:
    """Return each object's position among the distinct ones, and those. The loop runs in C."""
    position: dict[Any, int] = defaultdict(count().__next__)
    return np.fromiter(map(position.__getitem__, objects), np.intp, len(objects)), list(position)


def seconds_since_epoch(moment: dt.datetime) -> float:
    """A moment without a time zone is taken to be in UTC."""
    return _length(moment - (_EPOCH if moment.tzinfo is None else _UTC_EPOCH))


def first_microsecond(seconds: float) -> int:
    """Return the lowest count of microseconds that is read as `seconds` or more."""
    near, slack = int(seconds * 10**6), 2 + int(4 * 10**6 * math.ulp(seconds))
    counts = range(near - slack, near + slack)
    return counts[bisect_left(counts, seconds, key=lambda n: n // 10**6 + n % 10**6 / 10**6)]


def write_date(microseconds: int) -> str:
    """Write an instant in ISO 8601, in UTC, without the parts at the end that are zero."""
    return str(np.datetime64(microseconds, "us")).removesuffix(".000000").removesuffix("T00:00:00")


def _common_zone(moments: list) -> Any:
    aware = [moment for moment in moments if getattr(moment, "tzinfo", None)]
    return aware[0].tzinfo if len({str(moment.tzinfo) for moment in aware}) == 1 else aware or None


def _length(span: dt.timedelta) -> float:
    # Whole seconds plus a fraction, as in _seconds, so that both round alike.
    return span.days * 86400 + span.seconds + span.microseconds / 10**6


def _seconds(array: np.ndarray) -> np.ndarray:
    """Whole seconds plus a fraction: one instant then rounds the same way in every unit."""
    unit, _ = np.datetime_data(array.dtype)
    unit = unit if unit in _TICKS_A_SECOND else "s"
    ticks = array.astype(f"{array.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    per_second = _TICKS_A_SECOND.get(unit, 1)
    whole = ticks // per_second
    seconds = whole + (ticks - whole * per_second) / per_second
    seconds[np.isnat(array)] = np.nan
    return seconds


def _are_long(numbers: np.ndarray) -> bool:
    """Say whether float64 could merge two of these, if they are integers."""
    return bool(((numbers >= 2**53) | (numbers <= -(2**53))).any())


def read_scalar(value: Any) -> tuple[str, Any]:
    """Return the kind of one value, and the value as a Python string, number or None."""
    if isinstance(value, str):
        return "text", str.__str__(value)
    if type(value) in (int, bool, float):
        return ("number", value) if value == value else ("missing", None)
    pandas = sys.modules.get("pandas")
    if pandas is not None:
        if value is pandas.NA or value is pandas.NaT:
            value = None
        elif isinstance(value, pandas.Interval):
            return "text", str(value)
        elif isinstance(value, pandas.Period):
            value = value.start_time.asm8
        elif isinstance(value, pandas.Timestamp | pandas.Timedelta):
            value = value.asm8
    if value is None or value is np.ma.masked:
        return "missing", None
    if isinstance(value, np.datetime64 | np.timedelta64):
        cells = from_array(np.array([value]))
        return ("missing", None) if cells.is_empty() else (cells.kind, cells.values.item())
    if isinstance(value, bool | np.bool_):
        return "number", bool(value)
    if isinstance(value, Integral):
        return "number", int(value)
    if isinstance(value, Decimal) and 2**53 <= abs(float(value)) < math.inf and value == int(value):
        return "number", int(value)  # a database's long identifier
    if isinstance(value, Real | Decimal):
        return ("number", float(value)) if value == value else ("missing", None)
    if isinstance(value, dt.datetime):
        return "date", seconds_since_epoch(value)
    if isinstance(value, dt.date):
        return "date", _length(value - _EPOCH.date())
    if isinstance(value, dt.timedelta):
        return "duration", _length(value)
    if isinstance(value, dt.time):
        return "duration", seconds_since_epoch(dt.datetime.combine(_EPOCH, value))
    if isinstance(value, bytes):
        return "text", value.decode(errors="backslashreplace")
    if isinstance(value, Complex):
        refuse_complex(np.dtype(complex), "it")
    raise TypeError(
        "each argument must be a string, a number, a date or missing, "
        f"not a {type(value).__name__}."
    )


def _level(kind: str, value: Any) -> Any:
    """Levels are strings and numbers, so a date or a duration is written out."""
    if value is None or value != value:
        return None
    if kind == "date":
        return write_date(round(value * 10**6))
    if kind == "duration":
        return str(dt.timedelta(seconds=value))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def _unify(kind: str, codes: np.ndarray, levels: list) -> Cells:
    """Make the levels all text or all numbers, and distinct."""
    is_text = {isinstance(level, str) for level in levels if level is not None}
    mixed = len(is_text) > 1
    if mixed:
        levels = [level if level is None else str(level) for level in levels]
    return _without_missing_levels(Cells(kind, codes, levels, spelled=mixed))


def _without_missing_levels(cells: Cells) -> Cells:
    """Merge equal levels, and make rows whose level is None missing."""
    assert cells.levels is not None
    moved, levels = factorize([None, *cells.levels])
    return cells._replace(values=np.append(moved[1:] - 1, -1)[cells.values], levels=levels[1:])
