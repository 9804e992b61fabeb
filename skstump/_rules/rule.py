"""How a record declares a rule."""

from dataclasses import field


def rule[Value](value: Value, *, off: Value) -> Value:
    """Declare a field with this value, and the one that the benchmark tries in its place."""
    return field(default=value, metadata={"off": off})
