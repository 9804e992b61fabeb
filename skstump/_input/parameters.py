"""Checks of estimator parameters. Each returns the value, as a plain Python object."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_integer(
    name: str, value: Any, low: int, high: int | None = None, also: Collection = ()
) -> Any:
    """Accept an integer from `low` to `high`, or one of the strings or None in `also`."""
    if _is_listed(value, also):
        return value
    if not _is_a(value, Integral) or value < low or (high is not None and value > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise _refusal(name, value, f"an integer {span}", *map(repr, also))
    return int(value)


def check_real(
    name: str,
    value: Any,
    low: float,
    high: float | None = None,
    also: Collection = (),
    *,
    closed: str = "both",
) -> Any:
    """Accept a finite number from `low` to `high`, or one of the strings or None in `also`.

    `closed` says which ends are allowed: "both", "left", "right" or "neither".
    """
    if _is_listed(value, also):
        return value
    top = math.inf if high is None else high
    with_low = closed in ("both", "left") and math.isfinite(low)
    with_top = closed in ("both", "right") and math.isfinite(top)
    if _is_a(value, Real) and (
        low < value < top or (with_low and value == low) or (with_top and value == top)
    ):
        return float(value)
    span = f"{'[' if with_low else '('}{low}, {top}{']' if with_top else ')'}"
    raise _refusal(name, value, f"a number in {span}", *map(repr, also))


def check_choice(name: str, value: Any, choices: Collection) -> Any:
    """Accept one of the strings or None in `choices`."""
    if not _is_listed(value, choices):
        raise _refusal(name, value, *map(repr, choices))
    return value


def check_flag(name: str, value: Any) -> bool:
    """Accept True or False."""
    if not isinstance(value, bool | np.bool_):
        raise _refusal(name, value, "True", "False")
    return bool(value)


def check_verbose(value: Any) -> int:
    """Accept True, False or an integer of at least 0."""
    return value if isinstance(value, bool) else check_integer("verbose", value, 0)


def count_features(max_features: Any, n_features: int, max_candidates: int | None = None) -> int:
    """Return how many features to draw at a time, from 1 to `n_features`.

    An integer is taken as given. Anything else is a share, capped at `max_candidates`.
    """
    if _is_a(max_features, Integral) and max_features >= 1:
        return min(int(max_features), n_features)
    if max_features is None:
        count = n_features
    elif _is_listed(max_features, ["sqrt"]):
        count = math.isqrt(n_features)
    elif _is_listed(max_features, ["log2"]):
        count = int(n_features).bit_length() - 1
    elif _is_a(max_features, Real) and 0 < max_features <= 1:
        count = min(n_features, math.floor(float(max_features) * n_features + 0.5))
    else:
        accepted = "a positive integer", "a fraction in (0, 1]", "'sqrt'", "'log2'", "None"
        raise _refusal("max_features", max_features, *accepted)
    return max(1, count if max_candidates is None else min(count, max_candidates))


def _is_a(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _is_listed(value: Any, options: Collection) -> bool:
    return (value is None or isinstance(value, str)) and value in options


def _refusal(name: str, value: Any, *accepted: str) -> ValueError:
    listed = " or ".join(filter(None, [", ".join(accepted[:-1]), accepted[-1]]))
    return ValueError(f"{name} must be {listed}; got {value!r}.")
