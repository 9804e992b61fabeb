"""The `loss` parameter."""

import copy
from collections.abc import Mapping
from typing import Any

from skstump.losses import Loss


def choose_loss(given: Any, named: Mapping[str, Loss]) -> Loss:
    if isinstance(given, Loss):
        return copy.deepcopy(given)
    if isinstance(given, str) and given in named:
        return named[given]
    raise ValueError(
        f"loss must be {', '.join(map(repr, named))} or an instance of skstump.losses.Loss; "
        f"got {given!r}."
    )
