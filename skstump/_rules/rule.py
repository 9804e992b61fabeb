"""How a record declares a rule."""

from dataclasses import field
from typing import TypeVar

Value = TypeVar("Value")


def rule(value: Value, *, off: Value) -> Value:
    """Declare a field with this value, and the one that the benchmark tries in its place."""
    return field(default=value, metadata={"off": off})
