"""Predict each training row by the trees that did not draw it."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skstump._kernels.forest.sampling import fingerprint
from skstump._kernels.jit import flattened
from skstump.extractors._source import FeatureSource
from skstump.forest._bagging import Sampling
from skstump.forest._intervals import Calibration
from skstump.forest._votes import Poll, Votes
from skstump.trees._walker import WORD, Walker

_TREES_AT_ONCE = 4 * WORD


@dataclass(frozen=True)
class OutOfBag:
    """Out-of-bag results for the rows of non-zero weight."""

    prediction: np.ndarray  # as the forest gives it; NaN where the count is 0
    counts: np.ndarray
    score: float
    calibration: Calibration | None  # for a regressor of one output


def stream_masks(
    sampling: Sampling, trees: range, n_jobs: int | None, step: int = _TREES_AT_ONCE
) -> Iterator[tuple[range, np.ndarray]]:
    """Yield runs of trees with the bits that say which rows they left out."""
    for first in range(0, len(trees), step):
        run = trees[first : first + step]
        yield run, sampling.out_of_bag(run, n_jobs)


def poll_out_of_bag(
    walker: Walker, X: Any, sampling: Sampling, first_tree: int, unit: float, n_jobs: int | None
) -> Votes:
    """Return each row's votes from the trees that left it out. The first was drawn as `first_tree`."""
    poll, counts = Poll(walker, sampling.n_rows, unit), np.zeros(sampling.n_rows, np.int32)
    for run, wanted in stream_masks(
        sampling, range(first_tree, first_tree + walker.n_trees), n_jobs
    ):
        poll.add(X, range(run.start - first_tree, run.stop - first_tree), n_jobs, wanted)
        counts += np.bitwise_count(wanted.view(np.uint64)).sum(axis=0, dtype=np.int32)
    return poll.votes(counts)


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
        matrix = np.atleast_2d(np.asarray(part, np.float64))
        cells, _, column_step = flattened(matrix)
        hashes.append(fingerprint(cells, column_step, matrix.shape))
    return hashes[0] ^ zlib.crc32(np.array(hashes))
