"""Dates as people and spreadsheets write them, such as 12/26/2021 or 26-Dec-2021 9:30 PM.

Only the order of day, month and year can be in doubt, so a column is read if one order fits all of
it. `strptime` would follow the locale, and dateutil guesses anew for each value.
"""

import datetime as dt
import functools
import re
from collections import Counter

from skstump._input import text

#: The order of a column's dates, with an example. In "any", each value must show its own.
ORDERS = {"dmy": "31/12/2024", "mdy": "12/31/2024", "ymd": "24/12/31", "any": "31 Dec 2024"}
#: Text whose years are mostly outside these is a code, such as 4711-03.
_USUAL_YEARS = range(1800, 2200)
#: Two digits are one of the years from 1970 to 2069. From 40 on, 1940 is as likely as 2040.
_FIRST_YEAR, _DOUBTFUL_YEARS = 1970, range(2040, 2070)
_EPOCH = dt.date(1970, 1, 1).toordinal()

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: i for i, name in enumerate(_NAMES.split(), 1) for n in (3, 4, None)}
_MONTH = rf"(?:{'|'.join(_MONTHS)})\.?"
_NTH = r"(?:st|nd|rd|th|\.)?"
_WEEKDAY = "(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
_MOMENT = re.compile(
    rf"(?:{_WEEKDAY}\.?,? +)?(?P<day>[^:]{{6,24}}?)(?:(?:,? +|T|:)"
    r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,6})\d*)?)?(?:[ \u202f]?([AP]M))?"
    rf"(?: ?(?:{text.OFFSET_PATTERN}))?| UTC| GMT)?",
    re.I | re.A,
)
_DAY = re.compile(
    r"\d{1,4}([/-])\d\d?\1\d{1,4}"
    r"|\d\d?\. ?\d\d?\. ?\d{4}|\d{4}\.\d\d\.\d\d|\d\d\.\d\d\.\d\d"  # but not the version 1.2.10
    r"|\d{4}[/-]\d\d|\d\d[/-]\d{4}"
    rf"|(\d{{1,4}}{_NTH}[ /-]?)?{_MONTH}([ /-]\d\d?{_NTH})?,?[ /-]?\d{{1,4}}"
    rf"|\d{{4}}[ /-]{_MONTH}",
    re.I | re.A,
)
_FIELD = re.compile(rf"(\d+|[a-z]{{3,}}){_NTH}")
_SEASON = re.compile(r"\d\d(\d\d)[/-](\d\d)", re.A)


def find_order(levels: list[str]) -> str:
    """Return the order of distinct texts, or "" if they are not dates, or all in ISO 8601.

    Raise ValueError if they are dates that have two readings, or none.
    """
    values = text.without_blanks(levels)
    if all(map(text.is_readable_date, values)):
        return ""
    days = [match["day"] if match else "" for match in map(_MOMENT.fullmatch, values)]
    counts = {day: count for day, count in Counter(days).items() if _DAY.fullmatch(day)}
    readings = {order: {day: _read_day(day, order) for day in counts} for order in ORDERS}
    n_read = {o: sum(counts[day] for day in counts if readings[o][day]) for o in ORDERS}
    best = max(n_read, key=n_read.__getitem__)
    dates = {day: date for day, date in readings[best].items() if date}
    n_usual = sum(counts[day] for day, date in dates.items() if date.year in _USUAL_YEARS)
    if n_usual <= len(values) / 2 or _are_seasons(values):
        return ""
    short = [day for day in dates if not _has_century(day)]
    doubt = ""
    if n_read[best] < len(values):
        stray = next(value for value, day in zip(values, days, strict=True) if day not in dates)
        doubt = f"most of it is dates such as {min(dates)!r}, but {stray!r} is not one of those"
    elif rivals := [o for o in ORDERS if n_read[o] == len(values) and readings[o] != dates]:
        day = next(day for day in dates if readings[rivals[0]][day] != dates[day])
        doubt = (
            f"its dates have two readings: {day!r} is {dates[day]} or {readings[rivals[0]][day]}"
        )
    elif early := [day for day in short if dates[day].year in _DOUBTFUL_YEARS]:
        doubt = f"its dates have two readings: {early[0]!r} does not name its century"
    if n_read[best] <= text.FEW_LEVELS and (doubt or short):
        return ""
    if doubt:
        raise ValueError(
            f"{doubt}. Convert it to dates, as with pandas.to_datetime(column, format=...), or "
            "list it in categorical_features."
        )
    return "any" if n_read["any"] == len(values) else best


def parse_one(level: str, order: str) -> float:
    """Return seconds since 1970. ISO 8601 is read in every order, and blank text is missing."""
    value = level.strip()
    if value in text.BLANKS or text.is_readable_date(value):
        return text.parse_one(value, "date")
    if not (match := _MOMENT.fullmatch(value)) or not (date := _read_day(match["day"], order)):
        raise ValueError(
            f"it holds dates, and {level!r} is not one of the form {ORDERS[order]} or 2024-12-31."
        )
    _, hours, minutes, seconds, fraction, half, *zone = match.groups("0")
    hour = int(hours)
    if hour > (23 if half == "0" else 12):
        raise ValueError(f"it holds dates, and {level!r} has no valid hour.")
    if half != "0":
        hour = hour % 12 + 12 * (half[0] in "Pp")
    whole = (date.toordinal() - _EPOCH) * 86400 + hour * 3600 + int(minutes) * 60 + int(seconds)
    return whole - text.count_offset(*zone) + int(fraction) / 10 ** len(fraction)


@functools.lru_cache(2**14)  # timestamps share their days
def _read_day(day: str, order: str) -> dt.date | None:
    if not _DAY.fullmatch(day):
        return None
    if order == "any":
        dates = {_read_day(day, other) for other in ("dmy", "mdy", "ymd")} - {None}
        return dates.pop() if len(dates) == 1 else None
    fields = _FIELD.findall(day.lower())
    lengths = [len(field) if field.isdigit() else 0 for field in fields]
    if len(fields) == 2 and 4 in lengths:  # a month stands for its first day
        fields, order = [*fields, "1"], "ymd" if lengths[0] == 4 else "myd"
    elif lengths[0] == 4:
        order = "ymd"
    elif 4 in lengths and 0 in lengths:
        order = "dmy" if lengths[0] else "mdy"
    try:
        named = dict(zip(order, fields, strict=True))
        year, month = int(named["y"]), _MONTHS.get(named["m"]) or int(named["m"])
        if len(named["y"]) == 2:
            year = _FIRST_YEAR + (year - _FIRST_YEAR) % 100
        is_whole = len(named["y"]) in (2, 4) and len(named["d"]) <= 2
        return dt.date(year, month, int(named["d"])) if is_whole else None
    except ValueError:
        return None


def _has_century(day: str) -> bool:
    return re.search(r"\d{4}", day) is not None


def _are_seasons(values: list[str]) -> bool:
    """2011-12 is a December, except among the likes of 2010-11 and 2012-13."""
    matches = filter(None, map(_SEASON.fullmatch, values))
    return sum((int(match[2]) - int(match[1])) % 100 == 1 for match in matches) > len(values) / 2
