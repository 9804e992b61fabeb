"""A time zone as a table of offsets, so that every machine and export reads the same local time."""

import contextlib
import datetime as dt
import functools
import zoneinfo
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from skstump._input.cells import Cells
from skstump._input.columns import Column
from skstump._input.dates import read_offset
from skstump._record import CheckedRecord, require

#: Every four days from 1901 to 2100. No zone changes and changes back sooner.
_PROBES = range(-69 * 365 * 86400, 131 * 365 * 86400, 4 * 86400)


@dataclass(frozen=True)
class Zone(CheckedRecord):
    """Local time is `offsets[i]` seconds ahead of UTC, from the instant `changes[i - 1]` on."""

    changes: tuple[int, ...] = ()
    offsets: tuple[int, ...] = (0,)

    def __post_init__(self) -> None:
        is_sorted = all(a < b for a, b in pairwise([-(2**40), *self.changes, 2**40]))
        require(is_sorted and len(self.offsets) == len(self.changes) + 1, "time zone")
        require(all(abs(offset) <= 86400 for offset in self.offsets), "time zone")

    def offset_at(self, instant: float) -> int:
        return self.offsets[bisect_right(self.changes, instant)]

    def offsets_at(self, instants: np.ndarray) -> np.ndarray:
        return np.take(self.offsets, np.searchsorted(self.changes, instants, side="right"))


def find_zone(cells: Cells, column: Column) -> Zone:
    """Return the zone of a column of dates."""
    if isinstance(zone := cells.zone, list):
        return _infer(*np.array([(x.timestamp(), x.utcoffset().total_seconds()) for x in zone]).T)
    if cells.levels is None:
        zone = getattr(zone, "key", None) or getattr(zone, "zone", None) or zone  # or pytz's name
        return _tabulate_named(zone) if isinstance(zone, str) else _tabulate(zone)
    cells = cells.coded()
    offsets = np.array([read_offset(str(level)) for level in cells.levels or ()])
    if not offsets.any():
        return Zone()
    return _infer(column.encode(cells._replace(values=np.arange(len(offsets)))), offsets)


def _infer(instants: np.ndarray, offsets: np.ndarray) -> Zone:
    """A file keeps a zone's offsets but not its name. Rows of several zones are left in UTC."""
    order = np.argsort(instants)[: np.count_nonzero(~np.isnan(instants))]
    instants, offsets = instants[order], offsets[order]
    changes = np.flatnonzero(np.diff(offsets))
    if not len(changes):
        return Zone((), (int(offsets[0]),))
    ends = np.column_stack([changes, changes + 1]).ravel()
    # The changes rule most zones out at once. A row of each day rules out any that change more.
    tried = np.append(ends, np.unique(instants // 86400, return_index=True)[1])
    seen = list(zip(instants[tried].tolist(), offsets[tried].tolist(), strict=True))
    for name in sorted(zoneinfo.available_timezones()):
        with contextlib.suppress(OverflowError, ValueError):  # the years 1 and 9999
            zone = zoneinfo.ZoneInfo(name)
            if all(_offset(zone, instant) == offset for instant, offset in seen):
                return _tabulate_named(name)
    return Zone()


@functools.cache
def _tabulate_named(name: str) -> Zone:
    if name == "UTC" or name[0] in "+-":  # Arrow names a fixed zone by its offset
        return Zone((), (read_offset("1970-01-01T00:00" + name),))
    return _tabulate(zoneinfo.ZoneInfo(name))


def _tabulate(zone: dt.tzinfo | None) -> Zone:
    if zone is None:
        return Zone()
    if (fixed := zone.utcoffset(None)) is not None:
        return Zone((), (int(fixed.total_seconds()),))
    changes, offsets = [], [_offset(zone, _PROBES[0])]

    def has_changed(instant: int) -> bool:
        return _offset(zone, instant) == offsets[-1]

    for before, after in pairwise(_PROBES):
        if (new := _offset(zone, after)) != offsets[-1]:
            offsets.append(new)
            changes.append(before + bisect_left(range(before, after), True, key=has_changed))
    return Zone(tuple(changes), tuple(offsets))


def _offset(zone: dt.tzinfo, instant: float) -> int:
    utc = dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=instant)
    return int((utc.astimezone(zone).utcoffset() or dt.timedelta()).total_seconds())
