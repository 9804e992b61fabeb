"""How each SQL engine writes names and constants, and reads a column as the model would."""

import math
from decimal import Decimal

#: A time of day followed by its zone.
_HAS_ZONE = "':[0-9.]+ ?(Z|[+-][0-9:]+)$'"


class Dialect:
    """What DuckDB and PostgreSQL share."""

    real = "DOUBLE PRECISION"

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
        return self.score(value) if math.isfinite(value) else f"CAST('{value}' AS {self.real})"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT)"

    def as_number(self, column: str, may_be_boolean: bool) -> str:
        return f"CAST({column} AS {self.real})"

    def is_missing(self, number: str) -> str:
        return f"{number} IS NULL OR {number} = {self.exact(math.nan)}"

    def as_microseconds(self, column: str, kind: str, may_be_text: bool) -> str:
        """Since 1970 in UTC for a date, whatever the session's time zone."""
        if not may_be_text:
            return self._microseconds(column)
        text = f"NULLIF({self.as_text(column)}, '')"
        zoned, plain = (self._microseconds(f"CAST({text} AS TIMESTAMP{z})") for z in ("TZ", ""))
        has_no_zone = f"regexp_replace({text}, {_HAS_ZONE}, '') = {text}"
        return f"CASE WHEN {has_no_zone} THEN {plain} ELSE {zoned} END"

    def _microseconds(self, moment: str) -> str:
        raise NotImplementedError


class DuckDB(Dialect):
    real = "DOUBLE"

    def score(self, value: float) -> str:
        # Without an exponent this would be a DECIMAL, whose conversion is not exact.
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def _microseconds(self, moment: str) -> str:
        return f"epoch_us({moment})"


class Postgres(Dialect):
    def identity(self, name: str) -> bytes:
        return name.encode()[:63]

    def string(self, text: str) -> str:
        # In a plain string, the meaning of a backslash depends on a server setting.
        plain = super().string(text)
        return "E" + plain.replace("\\", "\\\\") if "\\" in text else plain

    def as_number(self, column: str, may_be_boolean: bool) -> str:
        if may_be_boolean:  # text is the one type that booleans and numbers both convert to
            text = self.as_text(column)
            column = f"CASE {text} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {text} END"
        return super().as_number(column, may_be_boolean)

    def _microseconds(self, moment: str) -> str:
        return f"EXTRACT(EPOCH FROM {moment}) * 1000000"


class SQLite(Dialect):
    real = "REAL"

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

    def as_text(self, column: str) -> str:
        return f"{super().as_text(column)} COLLATE BINARY"

    def as_number(self, column: str, may_be_boolean: bool) -> str:
        # SQLite imports an empty cell as an empty string, which would be cast to 0.
        return super().as_number(f"NULLIF({column}, '')", may_be_boolean)

    def is_missing(self, number: str) -> str:
        return f"{number} IS NULL"  # NaN is stored as NULL

    def as_microseconds(self, column: str, kind: str, may_be_text: bool) -> str:
        if kind == "duration":
            raise ValueError(
                f"SQLite has no type for durations, so the unit of {column} would be a guess. "
                "Fit on that column as a number."
            )
        # strftime rounds to milliseconds, so the fraction of a second is read apart.
        rest = f"substr({column}, 20)"
        whole = f"strftime('%s', substr({column}, 1, 19) || ltrim({rest}, '.0123456789'))"
        written = f"{whole} * 1000000 + CAST(round(('0' || {rest}) * 1e6) AS INTEGER)"
        return f"CASE typeof({column}) WHEN 'text' THEN {written} ELSE round({column} * 1e6) END"


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": Postgres()}
