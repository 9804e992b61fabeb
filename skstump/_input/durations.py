"""Durations as text: in ISO 8601, or as Python, pandas and PostgreSQL print them."""

import datetime as dt
import re

#: Without years and months, which have no fixed length. Some writers sign each part.
_ISO = re.compile(
    r"([+-]?)P(?=.*\d)(?:{0}W)?(?:{0}D)?(?:T(?:{0}H)?(?:{0}M)?(?:{0}S)?)?".format(
        r"(-?(?:\d+\.?\d*|\.\d+))"
    ),
    re.A,
)
_CLOCK = re.compile(r"(?:(-?\d+) days?,? )?([+-]?)(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)", re.A)
_DAYS = re.compile(r"(-?\d+) days?", re.A)


def read_duration(text: str) -> dt.timedelta | None:
    """Read text such as `-PT90S`, `36:00:00` or `-1 day, 23:58:30`. Of any other, return None."""
    if match := _ISO.fullmatch(text.replace(",", ".")):
        weeks, days, hours, minutes, seconds = map(float, match.groups("0")[1:])
        span = dt.timedelta(days, seconds, minutes=minutes, hours=hours, weeks=weeks)
        return -span if match[1] == "-" else span
    if match := _CLOCK.fullmatch(text):
        hours, minutes, seconds = map(float, match.groups()[2:])
        span = dt.timedelta(seconds=seconds, minutes=minutes, hours=hours)
        return dt.timedelta(int(match[1] or 0)) + (-span if match[2] == "-" else span)
    if match := _DAYS.fullmatch(text):
        return dt.timedelta(int(match[1]))
    return None
