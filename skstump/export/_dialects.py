"""How each SQL engine writes names and constants, and reads a column as the model would.

The model's reading is that of the values which the engine's usual Python driver fetches.
"""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

#: Engines limit the depth of nesting, so a search is written as a shallow, bushy tree.
_BRANCHES = 8
#: A time of day followed by its zone.
_HAS_ZONE = "':[0-9.]+ ?(Z|[+-][0-9:]+)$'"
_BLANKS = "'', 'nan', 'nat', 'none', 'null', 'na', 'n/a'"
_NUMBER_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}

#: Gives the SQL for what a number, or NaN, is to yield.
ResultOf = Callable[[float], str]


class Reading(NamedTuple):
    """A column as a number, or as a count of microseconds."""

    value: str
    #: Holds where `value` is not to be used. Such a cell is missing, unless it is one of `words`.
    is_odd: str
    #: The cell as text, and the numbers that some texts stand for.
    word: str = ""
    words: dict[str, float] = {}  # noqa: RUF012
    is_time: bool = False


class Dialect:
    """What DuckDB and PostgreSQL share."""

    real = "DOUBLE PRECISION"
    #: The collation that tells all different texts apart, whatever the column's own.
    binary = '"C"'
    #: What a list stands between when it is written as text.
    brackets: str
    #: Patterns for the names of the engine's types.
    date_types: str
    duration_types: str

    def identifier(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def identity(self, name: str) -> bytes:
        """Names with one identity are the same column to the engine."""
        return name.encode().lower()

    def string(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def score(self, value: float) -> str:
        """A constant that may be off in its last bit."""
        return repr(value)

    def exact(self, value: float) -> str:
        """A constant that the engine reads as this very float64."""
        return self.score(value) if math.isfinite(value) else self.as_real(f"'{value}'")

    def as_real(self, number: str) -> str:
        return f"CAST({number} AS {self.real})"

    def as_text(self, column: str, levels: Sequence[str] = ()) -> str:
        """The column as text, to be compared with these levels."""
        return f"CAST({column} AS TEXT) COLLATE {self.binary}"

    def as_number(self, column: str, may_be_text: bool, levels: Sequence[float] = ()) -> Reading:
        """The column as a float64, to be compared with thresholds, or with these levels."""
        return self._reading(self._unless_blank(column) if may_be_text else column)

    def as_date(self, column: str, may_be_text: bool) -> Reading:
        """Microseconds since 1970 in UTC, whatever the session's time zone."""
        value = self._microseconds(column)
        if may_be_text:
            text = self._unless_blank(column)
            zoned, plain = (self._microseconds(f"CAST({text} AS TIMESTAMP{z})") for z in ("TZ", ""))
            cell = f"trim({self.as_text(column)})"
            has_no_zone = f"regexp_replace({cell}, {_HAS_ZONE}, '') = {cell}"
            value = f"CASE WHEN {has_no_zone} THEN {plain} ELSE {zoned} END"
        words = {"infinity": math.inf, "-infinity": -math.inf}
        return Reading(value, f"{value} IS NULL", self.as_text(column), words, is_time=True)

    def as_duration(self, column: str) -> Reading:
        """Microseconds, of an interval or since midnight in UTC."""
        text = f"CAST({column} AS TEXT)"
        zoned = self._microseconds(f"CAST('1970-01-01 ' || {text} AS TIMESTAMPTZ)")
        plain = self._length(f"CAST({text} AS INTERVAL)")
        value = f"CASE WHEN {self._type(column)} LIKE 'time with %' THEN {zoned} ELSE {plain} END"
        return Reading(value, f"{column} IS NULL", is_time=True)

    def as_time_level(self, column: str, kind: str) -> str:
        """Microseconds if the column holds dates or durations, as `kind` says, and else NULL."""
        type_ = self._type(column)
        if kind == "date":
            fits, reading = f"{type_} SIMILAR TO '{self.date_types}'", self.as_date(column, True)
        else:
            fits, reading = f"{type_} SIMILAR TO '{self.duration_types}'", self.as_duration(column)
        return f"CASE WHEN {fits} THEN {reading.value} END"

    def match(self, value: str, results: dict[str, str], otherwise: str) -> str:
        """Give the result for the constant that `value` equals."""
        by_result: dict[str, list[str]] = {}
        for constant, result in results.items():
            if result != otherwise:
                by_result.setdefault(result, []).append(constant)
        clauses = [
            f"WHEN {value} IN ({', '.join(constants)}) THEN {result}"
            for result, constants in by_result.items()
        ]
        return f"CASE {' '.join(clauses)} ELSE {otherwise} END" if clauses else otherwise

    def guard(self, reading: Reading, plain: str, result_of: ResultOf) -> str:
        """Give `plain`, except for a missing value or a word."""
        words = {self.string(word): result_of(value) for word, value in reading.words.items()}
        odd = self.match(reading.word, words, result_of(math.nan))
        return f"CASE WHEN {reading.is_odd} THEN {odd} ELSE {plain} END"

    def look_up(
        self, reading: Reading, bounds: list[str], results: list[str], result_of: ResultOf
    ) -> str:
        """Give `results[i]` where `bounds[i - 1] <= value < bounds[i]`."""
        return self.guard(reading, self._search(reading.value, bounds, results), result_of)

    def item(self, scores: list[float], position: str) -> str:
        """Give the score at a position, counted from 0."""
        listed = self.string(", ".join(map(repr, scores)).join(self.brackets))
        return f"(CAST({listed} AS {self.real}[]))[{position} + 1]"

    def _search(self, value: str, bounds: list[str], results: list[str]) -> str:
        if not bounds:
            return results[0]
        width, clauses = math.ceil(len(results) / _BRANCHES), []
        for low in range(0, len(results), width):
            high = min(low + width, len(results))
            test = "ELSE" if high == len(results) else f"WHEN {value} < {bounds[high - 1]} THEN"
            result = self._search(value, bounds[low : high - 1], results[low:high])
            clauses.append(f"{test} {result}")
        return f"CASE {' '.join(clauses)} END"

    def _reading(self, number: str) -> Reading:
        value = self.as_real(number)
        return Reading(value, f"NULLIF({value}, {self.exact(math.nan)}) IS NULL")

    def _unless_blank(self, column: str) -> str:
        text = f"trim({self.as_text(column)})"
        return f"CASE WHEN lower({text}) NOT IN ({_BLANKS}) THEN {text} END"

    def _type(self, column: str) -> str:
        """The name of the column's type, in lower case."""
        raise NotImplementedError

    def _microseconds(self, moment: str) -> str:
        raise NotImplementedError

    def _length(self, interval: str) -> str:
        return self._microseconds(interval)


class DuckDB(Dialect):
    real, brackets = "DOUBLE", "[]"
    date_types, duration_types = "date|timestamp.*", "interval|time( .*|_ns)?"

    def score(self, value: float) -> str:
        # Without an exponent this would be a DECIMAL, whose conversion is not exact.
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def _type(self, column: str) -> str:
        return f"lower(typeof({column}))"

    def _microseconds(self, moment: str) -> str:
        return f"epoch_us({moment})"


class Postgres(Dialect):
    brackets = "{}"
    date_types, duration_types = "date|timestamp%", "interval|time %"

    def identity(self, name: str) -> bytes:
        return name.encode()[:63]

    def string(self, text: str) -> str:
        # In a plain string, the meaning of a backslash depends on a server setting.
        plain = super().string(text)
        return "E" + plain.replace("\\", "\\\\") if "\\" in text else plain

    def as_text(self, column: str, levels: Sequence[str] = ()) -> str:
        # A cast drops the padding of CHAR(n). Drivers keep it, and so does concat.
        if any(level.endswith(" ") for level in levels):
            column = f"CASE WHEN {column} IS NOT NULL THEN concat({column}) END"
        return super().as_text(column)

    def as_number(self, column: str, may_be_text: bool, levels: Sequence[float] = ()) -> Reading:
        # A driver reads a number's digits, so a REAL 0.1 arrives as 0.1 and not as 0.10000000149.
        # Levels that are all float32 were read the other way, or come out the same both ways.
        if not may_be_text and set(levels) - {0, 1} and all(map(_is_float32, levels)):
            return self._reading(column)
        text = self._unless_blank(column) if may_be_text else f"CAST({column} AS TEXT)"
        return self._reading(
            f"replace(replace({text} COLLATE {self.binary}, 'true', '1'), 'false', '0')"
        )

    def look_up(
        self, reading: Reading, bounds: list[str], results: list[str], result_of: ResultOf
    ) -> str:
        # The engine's own binary search reads the cell once. NaN sorts above every number, and
        # so lands past the last result, which gives NULL.
        type_ = "NUMERIC" if reading.is_time else self.real
        edges = ", ".join([*bounds, "'NaN'"])
        place = f"width_bucket(CAST({reading.value} AS {type_}), CAST(ARRAY[{edges}] AS {type_}[]))"
        table = f"CAST(ARRAY[{', '.join(results)}] AS {self.real}[])"
        return f"COALESCE(({table})[{place} + 1], {result_of(math.nan)})"

    def _type(self, column: str) -> str:
        return f"CAST(pg_typeof(COALESCE({column}, NULL)) AS TEXT)"

    def _microseconds(self, moment: str) -> str:
        return f"EXTRACT(EPOCH FROM {moment}) * 1000000"

    def _length(self, interval: str) -> str:
        # The engine's year has 365.25 days, and a driver's has 365.
        return f"({self._microseconds(interval)} - EXTRACT(YEAR FROM {interval}) * 21600000000)"


class SQLite(Dialect):
    """Any cell may hold text, as every cell of an imported CSV file does."""

    real = "REAL"
    binary = "BINARY"

    def identifier(self, name: str) -> str:
        # In double quotes, a column that does not exist is silently taken for a string.
        return "`" + name.replace("`", "``") + "`"

    def exact(self, value: float) -> str:
        """SQLite can misread a decimal by a bit, so most are written as m times a power of 2."""
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        if abs(value) < 1e9 and Decimal(value) == round(Decimal(value), 5):
            return repr(value)
        fraction, exponent = math.frexp(value)
        operator, shift = "*" if exponent > 53 else "/", abs(exponent - 53)
        powers = [2**62] * (shift // 62) + [2 ** (shift % 62)]
        return f" {operator} ".join([f"{int(fraction * 2**53)}.0", *map(str, powers)])

    def item(self, scores: list[float], position: str) -> str:
        # There are no arrays, so the scores are padded to one width. Unlike a text, a blob is cut
        # without reading up to the place, but how many bytes a character takes is up to the file.
        width = max(len(repr(score)) for score in scores)
        listed = "".join(repr(score).ljust(width) for score in scores)
        size = f"{width} * length(CAST('0' AS BLOB))"
        item = f"substr(CAST('{listed}' AS BLOB), {position} * {size} + 1, {size})"
        return f"CAST(CAST({item} AS TEXT) AS REAL)"

    def as_number(self, column: str, may_be_text: bool, levels: Sequence[float] = ()) -> Reading:
        # A cast makes 0 of any word, whereas a comparison converts only text that is a number.
        is_odd = f"(CAST({column} AS NUMERIC) = {column}) IS NOT 1"
        return Reading(self.as_real(column), is_odd, f"lower(trim({column}))", _NUMBER_WORDS)

    def as_date(self, column: str, may_be_text: bool) -> Reading:
        written = self._microseconds(f"trim({column})")
        value = f"CASE typeof({column}) WHEN 'text' THEN {written} ELSE round({column} * 1e6) END"
        return Reading(value, f"{value} IS NULL", is_time=True)

    def as_duration(self, column: str) -> Reading:
        raise ValueError(
            f"SQLite has no type for durations, so the unit of {column} would be a guess. "
            "Fit on that column as a number."
        )

    def as_time_level(self, column: str, kind: str) -> str:
        if kind == "date":
            return self.as_date(column, True).value
        return self._microseconds(f"'1970-01-01 ' || {column}")

    def _microseconds(self, moment: str) -> str:
        # strftime rounds to milliseconds, and knows zones only in the form +01:00.
        clock = f"substr({moment}, 12)"
        zone = f"ltrim({clock}, '0123456789:. ')"
        local = f"strftime('%s', substr({moment}, 1, min(19, length({moment}) - length({zone}))))"
        hours = f"substr({zone}, 1, 3)"
        minutes = f"(substr({zone}, 1, 1) || substr(replace({zone}, ':', ''), 4, 2))"
        fraction = f"('0' || substr(ltrim({clock}, '0123456789:'), 1, 7))"
        seconds = f"{local} - 3600 * {hours} - 60 * {minutes}"
        return f"(({seconds}) * 1000000 + CAST(round({fraction} * 1e6) AS INTEGER))"


def _is_float32(value: float) -> bool:
    with np.errstate(over="ignore"):
        return float(np.float32(value)) == value


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": Postgres()}
