"""What a fitted model knows of one column, and how it turns that column's cells into numbers."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from skstump._input import text
from skstump._input.arrays import as_floats
from skstump._input.cells import Cells, read_scalar, write_date

KINDS = ("number", "date", "duration", "category", "ordered", "empty")


@dataclass(frozen=True)
class Column:
    """One input column.

    Attributes
    ----------
    kind : str
        "number"; "date" (seconds since 1970, UTC); "duration" (seconds); "category" or "ordered"
        (position in `levels`); or "empty" (no value was seen, so any is accepted and none is used).
    levels : tuple
        All strings or all numbers: sorted, or in their own order for "ordered". Else empty.
        In a "category", any other value that is not missing has the position `len(levels)`.
    spelled : bool
        Numbers came as text, or mixed with text, so either form is accepted.
    """

    kind: str
    levels: tuple = ()
    spelled: bool = False

    def __reduce__(self) -> tuple:
        return Column, (self.kind, self.levels, self.spelled)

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
    def has_date_levels(self) -> bool:
        return self.has_text_levels and all(map(text.is_date, self.levels))

    @cached_property
    def has_long_integers(self) -> bool:
        return any(isinstance(level, int) and abs(level) > 2**53 for level in self.levels)

    @cached_property
    def placeholder(self) -> Any:
        """A level that names nobody. It shows the type of a column whose levels are forgotten."""
        if not self.has_text_levels:
            return 1 - 2**53
        return "0 (forgotten)" if text.starts_with_digit(self.levels[0]) else "(forgotten)"

    @cached_property
    def _by_plain_spelling(self) -> dict[str, str]:
        return {level.strip().casefold(): level for level in self.levels}

    def find_misspelt(self, cells: Cells) -> tuple[str, str] | None:
        """Return a new level that is a known one but for case or outer blanks, and that one."""
        if self.has_text_levels and cells.levels and not self.codes.keys() >= set(cells.levels):
            for level in cells.coded().levels or ():
                known = self._by_plain_spelling.get(str(level).strip().casefold())
                if known and str(level) not in self.codes:
                    return level, known
        return None

    def read_one(self, value: Any) -> float | None:
        """Return what `encode` would make of one value, or None if only it can tell."""
        try:
            if type(value) is str and self.has_text_levels:
                is_new = value.strip().casefold() not in self._by_plain_spelling
                return (
                    self.other_code
                    if is_new and not self.has_date_levels
                    else self.codes.get(value)
                )
            if type(value) is str and self.kind in ("date", "duration"):
                return text.parse_one(value, self.kind)
            kind, value = read_scalar(value)
            if kind == "missing" or self.kind == "empty":
                return np.nan
            if kind == "number" and self.levels and not self.has_text_levels:
                return self.codes.get(value, self.other_code) if abs(value) < 2**53 else None
            return float(value) if kind == self.kind else None
        except (TypeError, ValueError, OverflowError):
            return None

    def encode(self, cells: Cells) -> np.ndarray:
        """Return the float64 values that the model sees."""
        if self.kind == "empty" or cells.is_empty():
            return np.full(len(cells.values), np.nan)
        if self.levels:
            if cells.kind in ("date", "duration") and not text.starts_with_digit(self.levels[0]):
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
        if self.has_text_levels and not is_text:
            if not self.spelled:
                raise self._mismatch(f"numbers such as {levels[0]!r}")
            levels = map(str, levels)
        elif is_text and not self.has_text_levels:
            if not cells.spelled:
                raise self._mismatch(f"text such as {levels[0]!r}")
            numbers = text.parse(levels, "number")  # NaN for blank text
            return np.array([self.codes.get(x, self.other_code) if x == x else x for x in numbers])
        elif is_text and self.has_date_levels:
            levels = map(self._as_known_date, levels)
        elif not is_text and self.has_long_integers and any(map(_is_rounded, levels)):
            raise ValueError("its levels are integers too long to be passed as floats.")
        return np.fromiter(map(self.codes.get, levels, repeat(self.other_code)), np.float64)

    def _as_known_date(self, level: str) -> str:
        """One instant has many spellings, such as 2024-02-01 and 2024-02-01T00:00:00Z."""
        if level in self.codes or not text.is_date(level):
            return level
        return write_date(round(text.parse_one(level, "date") * 10**6))

    def _quantities(self, cells: Cells) -> list:
        levels: Any = cells.levels
        if not isinstance(levels[0], str):
            if self.kind != "number":
                raise self._mismatch("numbers")
            return levels
        if self.kind != "number" or self.spelled or cells.spelled:
            return text.parse(levels, self.kind)
        if not any(map(str.strip, levels)):
            return [np.nan] * len(levels)
        raise self._mismatch(f"text such as {text.least_numeric(levels)!r}")

    def _mismatch(self, given: str) -> ValueError:
        fitted = f"levels such as {self.levels[0]!r}" if self.levels else f"{self.kind}s"
        return ValueError(
            f"it was fitted on {fitted}, but now holds {given}. "
            "Pass it in the form that it had in fit."
        )


def _is_rounded(level: float) -> bool:
    return isinstance(level, float) and abs(level) >= 2**53


NUMBER = Column("number")
EMPTY = Column("empty")


def learn_column(cells: Cells, categorical: bool) -> tuple[Column, np.ndarray]:
    """Decide what a training column is; return that, and its values."""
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
    if cells.kind == "text" and not categorical:
        kind = text.infer_kind(levels, cells.spelled)
        if kind != "category":
            return Column(kind, spelled=True), cells.spread(text.parse(cells.levels, kind))
    positions = np.empty(len(order))
    positions[order] = np.arange(len(order))
    return Column("category", tuple(levels), spelled), cells.spread(positions)
