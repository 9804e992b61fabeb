"""A hash of the training data, by which a forest knows it again without keeping it."""

import zlib
from typing import Any

import numpy as np
from scipy import sparse

from skstump._kernels.forest.sampling import fingerprint
from skstump._kernels.jit import flattened
from skstump.extractors.source import FeatureSource


def fingerprint_data(X: Any, y: np.ndarray, features: np.ndarray | None) -> int:
    """Hash canonical rows. An extractor's samples are seen through some of the features in use."""
    if isinstance(X, FeatureSource):
        assert features is not None
        probes = features[:: len(features) // 16 + 1]
        parts = [X.columns(probes, np.arange(X.n_rows)), y]
    else:
        parts = [X.data, X.indices, X.indptr, y] if sparse.issparse(X) else [X, y]
    hashes = []
    for part in parts:
        matrix = np.atleast_2d(part if part.dtype == np.float32 else np.asarray(part, np.float64))
        cells, _, column_step = flattened(matrix)
        hashes.append(fingerprint(cells, column_step, matrix.shape))
    return hashes[0] ^ zlib.crc32(np.array(hashes).tobytes())
