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
#: An offset may be followed by its zone's name, in one of the ways of Go, JavaScript and Java. It
#: is at most 14 hours, of one digit only after UTC or GMT: 9:00-9:30 and 14:00-15:00 are slots.
_ZONE = (
    r"(?:UTC|GMT)?(?P<sign>[+-])(?P<hours_ahead>0\d|1[0-4]|(?<=[CT][+-])\d)"
    r"(?::?(?P<minutes_ahead>[0-5]\d))?"
    r"(?: [A-Z]{3,5}| \(.*\)|\[.*\])?|Z|UTC|GMT|(?P<abbreviation>(?-i:[A-Z]{3,5}))"
)
_MOMENT = re.compile(
    rf"(?:{_WEEKDAY}\.?,? )?(?P<day>[^:]{{6,24}}?)(?:(?:,? (?:at |- )?|T|:)"
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    rf"(?: ?(?P<half>[AP])\.?M\.?)?(?: ?(?:{_ZONE}))?| UTC| GMT)?",
    re.I | re.A,
)
#: Rarer forms, and how to write them as a `_MOMENT`.
_RESPELLINGS = {
    re.compile(r"(.* \d\d?) (\d\d:.*) (\d{4})( .*|)"): r"\1 \3 \2\4",  # Dec 26 09:30:00 2021
    re.compile(r"(.*\d)[ -](\d\d?)\.(\d\d)\.(\d\d.*)"): r"\1 \2:\3:\4",  # 26-DEC-2021 09.30.00
    re.compile(r"\[(.*:.*)\]"): r"\1",  # a web server's log
    re.compile(r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d.*)"): r"\1-\2-\3T\4:\5:\6",
}
#: Longer text is not looked at, which spares free text the search.
_LONGEST = 100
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
    matches = list(map(_split, values))
    days = [match["day"] if match else "" for match in matches]
    counts = {day: count for day, count in Counter(days).items() if _DAY.fullmatch(day)}
    readings = {order: {day: _read_day(day, order) for day in counts} for order in ORDERS}
    n_read = {o: sum(counts[day] for day in counts if readings[o][day]) for o in ORDERS}
    best = max(n_read, key=n_read.__getitem__)
    dates = {day: date for day, date in readings[best].items() if date}
    n_usual = sum(counts[day] for day, date in dates.items() if date.year in _USUAL_YEARS)
    if n_usual <= len(values) / 2 or _are_seasons(values):
        return ""
    short = [day for day in dates if not _has_century(day)]
    fitting, doubt = [order for order in ORDERS if n_read[order] == len(values)], ""
    if not fitting:
        stray = next(value for value, day in zip(values, days, strict=True) if day not in dates)
        doubt = f"most of it is dates such as {min(dates)!r}, but {stray!r} is not one of those"
    elif rivals := [order for order in fitting if readings[order] != dates]:
        day = next(day for day in dates if readings[rivals[0]][day] != dates[day])
        doubt = (
            f"its dates have two readings: {day!r} is {dates[day]} or {readings[rivals[0]][day]}"
        )
    elif early := [day for day in short if dates[day].year in _DOUBTFUL_YEARS]:
        doubt = f"its dates have two readings: {early[0]!r} does not name its century"
    elif zones := [match["abbreviation"] for match in matches if match and match["abbreviation"]]:
        doubt = f"its dates have no offset, and an abbreviation such as {zones[0]} fixes none"
    if n_read[best] <= text.FEW_LEVELS and (doubt or short):
        return ""
    if doubt:
        raise ValueError(
            f"{doubt}. Convert it to dates, as with pandas.to_datetime(column, format=...), or "
            "list it in categorical_features."
        )
    # 12/31/2024 shows its own order, but also that of later dates. 31 Dec 2024 fits every order.
    return "any" if "any" in fitting and len(fitting) > 2 else best


def parse_one(level: str, order: str) -> float:
    """Return seconds since 1970. ISO 8601 is read in every order, and blank text is missing."""
    value = level.strip()
    if value in text.BLANKS or text.is_readable_date(value):
        return text.parse_one(value, "date")
    match = _split(value)
    if not match or match["abbreviation"] or not (date := _read_day(match["day"], order)):
        raise ValueError(
            f"it holds dates, and {level!r} is not one of the form {ORDERS[order]} or 2024-12-31."
        )
    clock = match.groupdict("0")
    hour, minute, second = int(clock["hour"]), int(clock["minute"]), int(clock["second"])
    if hour > (12 if match["half"] else 23):
        raise ValueError(f"it holds dates, and {level!r} has no valid hour.")
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] in "Pp")
    whole = (date.toordinal() - _EPOCH) * 86400 + hour * 3600 + minute * 60 + second
    return whole - _count_offset(clock) + int(clock["fraction"]) / 10 ** len(clock["fraction"])


def read_offset(level: str) -> int:
    """Return the seconds ahead of UTC that a date names. Without any, it is in UTC."""
    match = _split(level)
    return _count_offset(match.groupdict("0")) if match else 0


def _count_offset(clock: dict[str, str]) -> int:
    minutes = 60 * int(clock["hours_ahead"]) + int(clock["minutes_ahead"])
    return (-60 if clock["sign"] == "-" else 60) * minutes


def _split(value: str) -> re.Match | None:
    """Find the day, the time and the zone."""
    if len(value) > _LONGEST:
        return None
    value = " ".join(value.split())
    for form, usual in _RESPELLINGS.items():
        if match := form.fullmatch(value):
            return _MOMENT.fullmatch(match.expand(usual))
    return _MOMENT.fullmatch(value)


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
