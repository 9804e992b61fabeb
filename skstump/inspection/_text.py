"""Names and values as a reader sees them."""

import datetime as dt

from skstump._input import Schema
from skstump._input.cells import first_microsecond, write_date


def column_names(schema: Schema) -> tuple[str, ...]:
    """Return the names seen in fit, or else x0, x1 and so on, as scikit-learn does."""
    return schema.names or tuple(f"x{j}" for j in range(len(schema.columns)))


def write_value(value: float, kind: str) -> str:
    """Write a threshold or a special value, unrounded, so that a reader places rows as we do."""
    if kind == "date":
        return write_date(first_microsecond(value))
    if kind == "duration":
        length = first_microsecond(value)
        return "-" * (length < 0) + str(dt.timedelta(microseconds=abs(length)))
    return repr(value).removesuffix(".0")


def escape(text: str) -> str:
    """Spell out line breaks and terminal codes, by which a user's text could pass for our own."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
