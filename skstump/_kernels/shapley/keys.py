"""A block of rows as the sweep reads it: keys, feature after feature."""

from typing import Any

import numpy as np

from skstump._kernels.forest.keys import level_key
from skstump._kernels.forest.nodes import unsigned_key
from skstump._kernels.jit import kernel
from skstump._kernels.llvm.machine import call_extract


@kernel
def make_keys(values: np.ndarray, is_category: np.ndarray, keys: np.ndarray) -> None:
    """Turn values of shape (feature, row) into the keys that splits test."""
    for feature in range(len(values)):
        for row in range(values.shape[1]):
            value = values[feature, row]
            keys[feature, row] = level_key(value) if is_category[feature] else unsigned_key(value)


@kernel
def extract_values(
    address: int, data: Any, features: np.ndarray, rows: np.ndarray, values: np.ndarray
) -> None:
    """Fill values of shape (feature, row) from an extractor."""
    for i in range(len(features)):
        call_extract(address, data, rows, features[i], values[i])
