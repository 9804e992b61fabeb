"""What the `interactions` parameter asks for."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from skstump._input import TrainingSet
from skstump._input.names import find_columns, label


class PairSettings(NamedTuple):
    #: The pairs of columns that were listed, of shape (n, 2); None to search for pairs.
    listed: np.ndarray | None = None
    #: The most pairs that a search may keep.
    limit: float = np.inf


def read_interactions(value: Any, training: TrainingSet) -> PairSettings | None:
    """Check the parameter, and return None if it asks for no pair."""
    if isinstance(value, str) and value == "auto":
        request = PairSettings()
    elif isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0:
        request = PairSettings(limit=int(value))
    else:
        request = _read_list(value, training)
    if request.limit and training.schema is None:
        raise ValueError("interactions must be 0 when there is a feature_extractor.")
    return request if request.limit else None


def _read_list(value: Any, training: TrainingSet) -> PairSettings:
    if not (_is_sequence(value) and all(_is_sequence(pair) and len(pair) == 2 for pair in value)):
        raise ValueError(
            "interactions must be 'auto', an integer of at least 0, or a list of pairs of columns "
            f"such as [('age', 'income')]; got {value!r}."
        )
    if training.schema is None:
        return PairSettings(limit=len(value))
    names = training.names and training.schema.feature_names
    pairs: dict[frozenset, tuple[int, int]] = {}
    for keys in value:
        first, second = find_columns("interactions", list(keys), names, training.X.shape[1])
        if first == second:
            raise ValueError(f"interactions pairs column {label(names, first)} with itself.")
        if "empty" not in (training.schema.features[j].kind for j in (first, second)):
            pairs.setdefault(frozenset([first, second]), (first, second))
    return PairSettings(np.array(list(pairs.values())), len(pairs))


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
