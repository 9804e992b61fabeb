"""What a fitted model knows of one column, and how it turns that column's cells into numbers."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from skstump._input import dates, spellings, text
from skstump._input.arrays import as_floats
from skstump._input.cells import Cells, read_scalar

KINDS = ("number", "date", "duration", "category", "ordered", "empty", "day of year", "time of day")


#: The one level of a column whose own are all forgotten: for numbers, times and other text.
PLACEHOLDERS = 1 - 2**53, "0 (forgotten)", "(forgotten)"


@dataclass(frozen=True)
class Column:
    """One input column.

    Attributes
    ----------
    kind : str
        "number"; "date" (seconds since 1970, UTC); "duration" (seconds); "category" or "ordered"
        (position in `levels`); or "empty" (no value was seen, so any is accepted and none is used).
        A derived feature may also be a "day of year" (32 * month + day) or "time of day" (seconds).
    levels : tuple
        All strings or all numbers: sorted, or in their own order for "ordered". Else empty.
        In a "category", any other value that is not missing has the position `len(levels)`.
    spelled : bool
        Numbers came as text, or mixed with text, so either form is accepted.
    date_order : str
        If dates came as text other than ISO 8601: "dmy", "mdy", "ymd", or "any" if each value
        showed its own order, as 26 Dec 2021 does. Else empty.
    """

    kind: str
    levels: tuple = ()
    spelled: bool = False
    date_order: str = ""

    def __reduce__(self) -> tuple:
        return Column, (self.kind, self.levels, self.spelled, self.date_order)

    @cached_property
    def codes(self) -> dict[Any, float]:
        """Each level's position. As keys, 1, 1.0 and True are one level."""
        return dict(zip(self.levels, map(float, range(len(self.levels))), strict=True))

    @cached_property
    def other_code(self) -> float:
        """The position of a value that is none of the levels. An order has no place for one."""
        return float(len(self.levels)) if self.kind == "category" else np.nan

    @cached_property
    def has_text_levels(self) -> bool:
        return bool(self.levels) and isinstance(self.levels[0], str)

    @cached_property
    def level_kind(self) -> str | None:
        """What the levels stand for, if they are dates, durations or bands as text."""
        return spellings.find_kind(self.levels) if self.has_text_levels else None

    @cached_property
    def level_values(self) -> dict[Hashable, str]:
        """The level for each such date, duration or band. Of several spellings, the first."""
        kind = self.level_kind
        return {spellings.read_value(x, kind): x for x in reversed(self.levels)} if kind else {}

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The level for other text that its number prints as: 1 may have become "1" or "1.0"."""
        levels = self.levels if self.spelled and self.has_text_levels else ()
        return {a: x for x in levels for a in spellings.printed_forms(x) if a not in self.codes}

    @cached_property
    def has_long_integers(self) -> bool:
        return any(isinstance(level, int) and abs(level) > 2**53 for level in self.levels)

    @cached_property
    def _has_rounded_levels(self) -> bool:
        return any(map(_is_rounded, self.levels)) and not self.has_long_integers

    @cached_property
    def _near_misses(self) -> dict[float, float]:
        """Each fractional level, by what it is in the other of float32 and float64."""
        twins = {spellings.other_precision(x): x for x in self.levels if type(x) is float}
        return {twin: x for twin, x in twins.items() if twin % 1 > 0 and twin not in self.codes}

    @cached_property
    def placeholder(self) -> Any:
        """A level that names nobody. It shows the type of a column whose levels are forgotten."""
        number, time, other = PLACEHOLDERS
        if not self.has_text_levels:
            return number
        return time if self._may_be_times else other

    @cached_property
    def _may_be_times(self) -> bool:
        return self.level_kind in ("date", "duration") or text.starts_with_digit(self.levels[0])

    @cached_property
    def _by_plain_spelling(self) -> dict[str, str]:
        return {level.strip().casefold(): level for level in self.levels}

    def find_misspelt(self, cells: Cells) -> tuple[str, str] | None:
        """Return a new level that is a known one but for case or outer blanks, and that one."""
        if self.has_text_levels and cells.levels and not self.codes.keys() >= set(cells.levels):
            for level in cells.coded().levels or ():
                known = self._by_plain_spelling.get(str(level).strip().casefold())
                if known and self._as_known(str(level)) not in self.codes:
                    return level, known
        return None

    def read_one(self, value: Any) -> float | None:
        """Return what `encode` would make of one value, or None if only it can tell."""
        try:
            if type(value) is str and self.has_text_levels:
                is_new = value.strip().casefold() not in self._by_plain_spelling
                return self.codes.get(self._as_known(value), self.other_code if is_new else None)
            if type(value) is str and self.kind in ("date", "duration"):
                return self._parse(value)
            kind, value = read_scalar(value)
            if kind == "missing" or self.kind == "empty":
                return np.nan
            if kind == "number" and self.levels and not self.has_text_levels:
                is_plain = abs(value) < 2**53 and value not in self._near_misses
                return self.codes.get(value, self.other_code) if is_plain else None
            return float(value) if kind == self.kind else None
        except TypeError, ValueError, OverflowError:
            return None

    def encode(self, cells: Cells) -> np.ndarray:
        """Return the float64 values that the model sees."""
        if self.kind == "empty" or cells.is_empty():
            return np.full(len(cells.values), np.nan)
        if self.levels:
            if cells.kind in ("date", "duration") and not self._may_be_times:
                raise self._mismatch(f"{cells.kind}s")
            cells = cells.coded()
            return cells.spread(self._look_up(cells))
        if cells.levels is None:
            if cells.kind != self.kind:
                raise self._mismatch(f"{cells.kind}s")
            return as_floats(cells.values)
        cells = cells.coded()
        return cells.spread(self._quantities(cells))

    def _look_up(self, cells: Cells) -> np.ndarray:
        levels: Any = cells.levels
        is_text = isinstance(levels[0], str)
        if not self.has_text_levels:
            if is_text and not cells.spelled:
                raise self._mismatch(f"text such as {levels[0]!r}")
            return self._look_up_numbers(list(map(_parse_exactly, levels)) if is_text else levels)
        if not is_text:
            if not self.spelled:
                raise self._mismatch(f"numbers such as {levels[0]!r}")
            levels = map(str, levels)
        if self.level_kind or self.aliases:
            levels = map(self._as_known, levels)
        return np.fromiter(map(self.codes.get, levels, repeat(self.other_code)), np.float64)

    def _look_up_numbers(self, numbers: list) -> np.ndarray:
        if self.has_long_integers and any(map(_is_rounded, numbers)):
            raise ValueError("its levels are integers too long to be passed as floats.")
        if misses := self._near_misses.keys() & numbers:
            raise ValueError(
                f"it holds {min(misses)!r}, where fit saw {self._near_misses[min(misses)]!r}. "
                "One of them has been a float32. Pass it in the type that it had in fit."
            )
        if self._has_rounded_levels:  # fit saw floats, so the last digits tell nothing
            numbers = list(map(float, numbers))
        return np.array([self.codes.get(x, self.other_code) if x == x else x for x in numbers])

    def _as_known(self, level: str) -> str:
        """Return the spelling that a date, a duration, a band or a number had in fit."""
        if level in self.codes:
            return level
        if self.level_kind:
            return self.level_values.get(spellings.read_value(level, self.level_kind), level)
        return self.aliases.get(level, level)

    def _quantities(self, cells: Cells) -> list:
        levels: Any = cells.levels
        if not isinstance(levels[0], str):
            if self.kind != "number":
                raise self._mismatch("numbers")
            return levels
        if self.kind != "number" or self.spelled or cells.spelled:
            return list(map(self._parse, levels))
        if not any(map(str.strip, levels)):
            return [np.nan] * len(levels)
        raise self._mismatch(f"text such as {text.least_numeric(levels)!r}")

    def _parse(self, level: str) -> float:
        if self.date_order:
            return dates.parse_one(level, self.date_order)
        return text.parse_one(level, self.kind)

    def _mismatch(self, given: str) -> ValueError:
        fitted = f"levels such as {self.levels[0]!r}" if self.levels else f"{self.kind}s"
        if self.levels and self.levels[0] in PLACEHOLDERS:
            fitted = "text" if self.has_text_levels else "numbers"
        return ValueError(
            f"it was fitted on {fitted}, but now holds {given}. "
            "Pass it in the form that it had in fit."
        )


def _parse_exactly(level: str) -> float:
    """Read a number, and every digit of a whole one. Blank text is NaN."""
    number = text.parse_one(level, "number")
    whole = level.strip().removesuffix(".0")
    return int(whole) if whole.lstrip("+-").isdigit() else number


def _is_rounded(level: float) -> bool:
    return isinstance(level, float) and abs(level) >= 2**53


NUMBER = Column("number")
EMPTY = Column("empty")


def learn_column(
    cells: Cells, categorical: bool, derives: bool = False
) -> tuple[Column, np.ndarray]:
    """Decide what a training column is; return that, and its values.

    A model that `derives` features also knows seat numbers, and dates in forms other than ISO 8601.
    """
    if cells.is_empty():
        return EMPTY, EMPTY.encode(cells)
    if not categorical and cells.kind in ("number", "date", "duration"):
        column = Column(cells.kind)
        return column, column.encode(cells)

    cells = cells.coded()
    assert cells.levels is not None
    spelled = cells.spelled and any(map(text.is_number, cells.levels))
    if cells.kind == "ordered":
        column = Column("ordered", tuple(cells.levels), spelled)
        return column, cells.spread(np.arange(len(cells.levels)))
    order = sorted(range(len(cells.levels)), key=cells.levels.__getitem__)
    levels = list(map(cells.levels.__getitem__, order))
    if cells.kind == "text" and not categorical and not (derives and text.are_seats(levels)):
        date_order = dates.find_order(levels) if derives else ""
        kind = "date" if date_order else text.infer_kind(levels, cells.spelled)
        if kind != "category":
            column = Column(kind, spelled=True, date_order=date_order)
            return column, column.encode(cells)
    positions = np.empty(len(order))
    positions[order] = np.arange(len(order))
    return Column("category", tuple(levels), spelled), cells.spread(positions)
