"""How each SQL engine writes names and constants, and reads a column as the model would.

The model's reading is that of the values which the engine's usual Python driver fetches.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from skstump._input.text import ISO_PATTERN

#: Engines limit the depth of nesting, so a search is written as a shallow, bushy tree.
_BRANCHES = 8
_BLANKS = "'', 'nan', 'nat', 'none', 'null', 'na', 'n/a'"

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
    #: A regular expression for a character that `str.strip` removes.
    space: str
    #: A pattern for the names of the engine's types.
    duration_types: str
    #: Divides whole numbers, and drops the remainder.
    quotient = "/"
    #: Ends a subquery, so that the engine does not copy its expressions to wherever they are used.
    only_once = ""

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

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE {self.binary}"

    def as_number(self, column: str, may_be_text: bool, levels: Sequence[float] = ()) -> Reading:
        """The column as a float64, to be compared with thresholds, or with these levels."""
        return self._reading(self._unless_blank(column) if may_be_text else column)

    def as_date(self, column: str, may_be_text: bool) -> Reading:
        """Microseconds since 1970 in UTC, whatever the session's time zone."""
        value = self._written_date(column) if may_be_text else self._microseconds(column)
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
        if kind == "date":
            fits = f"{self._date_text(column)} ~ {self.string(f'^{ISO_PATTERN}$')}"
            return f"CASE WHEN {fits} THEN {self._written_date(column)} END"
        fits = f"{self._type(column)} SIMILAR TO '{self.duration_types}'"
        return f"CASE WHEN {fits} THEN {self.as_duration(column).value} END"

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

    def match_text(self, column: str, results: dict[str, str], otherwise: str) -> str:
        """Give the result for the level that the column holds."""
        constants = {self.string(level): result for level, result in results.items()}
        return self.match(self.as_text(column), constants, otherwise)

    def guard(self, reading: Reading, plain: str, result_of: ResultOf) -> str:
        """Give `plain`, except for a missing value or a word."""
        words = {self.string(word): result_of(value) for word, value in reading.words.items()}
        odd = self.match(reading.word, words, result_of(math.nan))
        return f"CASE WHEN {reading.is_odd} THEN {odd} ELSE {plain} END"

    def look_up(
        self, reading: Reading, bounds: list[str], results: list[str], result_of: ResultOf
    ) -> str:
        """Give `results[i]` where `bounds[i - 1] <= value < bounds[i]`."""
        return self.guard(reading, self.search(reading.value, bounds, results), result_of)

    def item(self, scores: list[float], position: str) -> str:
        """Give the score at a position, counted from 0."""
        listed = self.string(", ".join(map(repr, scores)).join(self.brackets))
        return f"(CAST({listed} AS {self.real}[]))[{position} + 1]"

    def search(self, value: str, bounds: list[str], results: list[str]) -> str:
        """Do as `look_up` does, for a value that is a plain number."""
        if not bounds:
            return results[0]
        width, clauses = math.ceil(len(results) / _BRANCHES), []
        for low in range(0, len(results), width):
            high = min(low + width, len(results))
            test = "ELSE" if high == len(results) else f"WHEN {value} < {bounds[high - 1]} THEN"
            result = self.search(value, bounds[low : high - 1], results[low:high])
            clauses.append(f"{test} {result}")
        return f"CASE {' '.join(clauses)} END"

    def _reading(self, number: str) -> Reading:
        value = self.as_real(number)
        return Reading(value, f"NULLIF({value}, {self.exact(math.nan)}) IS NULL")

    def _unless_blank(self, column: str) -> str:
        text = self._trim(self.as_text(column))
        return f"CASE WHEN lower({text}) NOT IN ({_BLANKS}) THEN {text} END"

    def _trim(self, text: str) -> str:
        return f"regexp_replace({text}, {self.string(f'^{self.space}+|{self.space}+$')}, '', 'g')"

    def _date_text(self, column: str) -> str:
        """Text as it is, and a date of any type in ISO 8601."""
        return self._trim(self.as_text(column))

    def _written_date(self, column: str) -> str:
        """Engines know few ways to write a zone or a fraction, so the text is taken apart here."""
        text = self._date_text(column)

        def rewrite(pattern: str, form: str) -> str:
            return f"regexp_replace({text}, {self.string(pattern)}, {self.string(form)})"

        local = rewrite(f"^{ISO_PATTERN}$", r"\1\2\3")
        # A 0 follows each sign, so that an absent part is a number too.
        zone = rewrite(f"^(?:{ISO_PATTERN}|-?infinity)$", r"\40\5 hour \40\6 minute \40\7 second")
        moment = f"CAST(replace({local}, ',', '.') AS TIMESTAMP) - CAST({zone} AS INTERVAL)"
        return f"CASE WHEN lower({text}) NOT IN ({_BLANKS}) THEN {self._microseconds(moment)} END"

    def _type(self, column: str) -> str:
        """The name of the column's type, in lower case."""
        raise NotImplementedError

    def _microseconds(self, moment: str) -> str:
        raise NotImplementedError

    def _length(self, interval: str) -> str:
        return self._microseconds(interval)


class DuckDB(Dialect):
    real, brackets, quotient = "DOUBLE", "[]", "//"
    space = r"[\t-\r\x1c-\x1f\x85\pZ]"
    duration_types = "interval|time( .*|_ns)?"

    def score(self, value: float) -> str:
        # Without an exponent this would be a DECIMAL, whose conversion is not exact.
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def _type(self, column: str) -> str:
        return f"lower(typeof({column}))"

    def _microseconds(self, moment: str) -> str:
        return f"epoch_us({moment})"


class Postgres(Dialect):
    brackets, only_once = "{}", " OFFSET 0"
    space = r"[\t-\r\u001c- \u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
    duration_types = "interval|time %"

    def identity(self, name: str) -> bytes:
        return name.encode()[:63]

    def string(self, text: str) -> str:
        # In a plain string, the meaning of a backslash depends on a server setting.
        plain = super().string(text)
        return "E" + plain.replace("\\", "\\\\") if "\\" in text else plain

    def match_text(self, column: str, results: dict[str, str], otherwise: str) -> str:
        """A CHAR(n) is first taken with its padding, as drivers fetch it, and then without."""
        named = {level: result for level, result in results.items() if result != otherwise}
        padded = {
            level: result
            for level, result in results.items()
            if level.endswith(" ") and (level in named or level.rstrip(" ") in named)
        }
        if not padded:
            return super().match_text(column, named, otherwise)
        bare = {
            x.rstrip(" "): result for x, result in padded.items() if x.rstrip(" ") not in results
        }
        is_char = f"{self._type(column)} = 'character'"
        if_char = super().match_text(column, bare, otherwise)
        rest = f"CASE WHEN {is_char} THEN {if_char} ELSE {otherwise} END"
        rest = super().match_text(column, {x: named[x] for x in named if x not in padded}, rest)
        return super().match_text(f"concat({column})", padded, rest)  # a cast drops the padding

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

    def _date_text(self, column: str) -> str:
        # A cast to text would follow the session's DateStyle.
        return super()._date_text(f"to_json({column}) #>> '{{}}'")

    def _written_date(self, column: str) -> str:
        # Taking text apart is slow here, so the usual forms are left to the engine.
        text = f"(to_json({column}) #>> '{{}}') COLLATE {self.binary}"
        day, time = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d:\d\d(\.\d{1,6})?"
        usual = {"TIMESTAMP": f"{day}({time})?", "TIMESTAMPTZ": rf"{day}{time}(Z|[+-]0\d:\d\d)"}
        clauses = [
            f"WHEN {text} ~ {self.string(f'^{form}$')} "
            f"THEN {self._microseconds(f'CAST({text} AS {type_})')}"
            for type_, form in usual.items()
        ]
        return f"CASE {' '.join(clauses)} ELSE {super()._written_date(column)} END"

    def _type(self, column: str) -> str:
        return f"CAST(pg_typeof(COALESCE({column}, NULL)) AS TEXT)"

    def _microseconds(self, moment: str) -> str:
        return f"EXTRACT(EPOCH FROM {moment}) * 1000000"

    def _length(self, interval: str) -> str:
        # The engine's year has 365.25 days, and a driver's has 365.
        return f"({self._microseconds(interval)} - EXTRACT(YEAR FROM {interval}) * 21600000000)"


def _is_float32(value: float) -> bool:
    with np.errstate(over="ignore"):
        return float(np.float32(value)) == value
