"""SQLite's dialect. It has no arrays, no regular expressions and no types for dates."""

import math
from collections.abc import Sequence
from decimal import Decimal

from skstump.export._dialects import Dialect, Reading

#: The code points that `str.strip` removes.
_SPACES = ",".join(str(code) for code in range(0x3001) if chr(code).isspace())
_DAY_AND_TIME = "####-##-##[T ]##:##*".replace("#", "[0-9]")
_NUMBER_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}


class SQLite(Dialect):
    """Any cell may hold text, as every cell of an imported CSV file does."""

    real = "REAL"
    binary = "BINARY"
    only_once = " LIMIT 1 OFFSET 0"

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
        cell = f"CASE typeof({column}) WHEN 'text' THEN {self._trim(column)} ELSE {column} END"
        cell = cell if may_be_text else column
        is_odd = f"(CAST({cell} AS NUMERIC) = {cell}) IS NOT 1"
        return Reading(self.as_real(cell), is_odd, f"lower({self._trim(column)})", _NUMBER_WORDS)

    def as_date(self, column: str, may_be_text: bool) -> Reading:
        written, text = self._microseconds(column), self._trim(column)
        value = f"CASE typeof({column}) WHEN 'text' THEN {written} ELSE round({column} * 1e6) END"
        is_iso = f"{text} || ' 00:00' GLOB '{_DAY_AND_TIME}' AND {text} NOT GLOB '*[^0-9TZ:., +-]*'"
        is_odd = f"({value} IS NULL OR typeof({column}) = 'text' AND NOT ({is_iso}))"
        return Reading(value, is_odd, is_time=True)

    def as_duration(self, column: str) -> Reading:
        raise ValueError(
            f"SQLite has no type for durations, so the unit of {column} would be a guess. "
            "Fit on that column as a number."
        )

    def as_time_level(self, column: str, kind: str) -> str:
        reading = self.as_date(column if kind == "date" else f"('1970-01-01 ' || {column})", True)
        is_empty = f"{self._trim(column)} = ''"
        return f"CASE WHEN NOT ({reading.is_odd} OR {is_empty}) THEN {reading.value} END"

    def _trim(self, text: str) -> str:
        return f"trim({text}, char({_SPACES}))"

    def _microseconds(self, moment: str) -> str:
        # strftime rounds to milliseconds and knows few forms, so it gets only the day. In
        # arithmetic, text counts as the number that it starts with, or else as 0.
        dash = f"instr({moment}, '-')"
        day = f"strftime('%s', substr({moment}, {dash} - 4, 10))"
        clock = f"replace(substr({moment}, {dash} + 7), ':', '')"
        zone = f"ltrim({clock}, '0123456789., ')"
        seconds = f"('0' || substr({clock}, 5, 2))"  # a sign here would be the zone's
        local = f"3600 * substr({clock}, 1, 2) + 60 * substr({clock}, 3, 2) + {seconds}"
        offset = f"3600 * substr({zone}, 2, 2) + 60 * substr({zone}, 4, 2) + substr({zone}, 6, 2)"
        whole = f"{day} + {local} - (substr({zone}, 1, 1) || '1') * ({offset})"
        fraction = f"('0' || substr(replace(ltrim({clock}, '0123456789'), ',', '.'), 1, 7))"
        return f"(({whole}) * 1000000 + CAST(round({fraction} * 1e6) AS INTEGER))"
