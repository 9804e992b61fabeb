"""Join runs of trees, each with sums of its own, into one term."""

from typing import NamedTuple

import numpy as np

from skstump._input import Schema
from skstump._kernels.forest.nodes import COLUMN_MASK
from skstump._model import Term
from skstump._model.sums import Combinations, widen_schema
from skstump.extractors import DenseExtractor
from skstump.trees import Forest
from skstump.trees.packed import Batch, Joiner, scale_leaves


class TreeRun(NamedTuple):
    """Some trees that split on the same sums."""

    combinations: Combinations
    batch: Batch
    #: What the mean of these trees is multiplied by.
    factor: float
    #: By how much they lowered the held-out loss.
    gain: float


def join_runs(runs: list[TreeRun], schema: Schema | None) -> tuple[Term, np.ndarray]:
    """Return the sum of the runs as one forest, and each column's gain. The runs are used up."""
    assert schema is not None
    n_columns, sizes = len(schema.features), [len(run.batch.trees.roots) - 1 for run in runs]
    joiner, gains, used_sums = Joiner(sum(sizes)), np.zeros(n_columns), list[Combinations]()
    for (combinations, batch, factor, gain), size in zip(runs, sizes, strict=True):
        shares = batch.gains / max(batch.gains.sum(), 1)
        gains += max(gain, 0.0) * combinations.share_out(shares[None])[0]
        # Drop the sums that no split tests, and number the rest after those of earlier runs.
        links = batch.trees.nodes[1::2]
        tested = links & COLUMN_MASK
        numbers = np.arange(1 + n_columns + len(combinations))
        is_used = np.bincount(tested, minlength=len(numbers))[1 + n_columns :] > 0
        numbers[1 + n_columns :] = n_columns + sum(map(len, used_sums)) + is_used.cumsum()
        links += numbers[tested] - tested
        used_sums.append(combinations.with_coefficients(combinations.coefficients[is_used]))
        scale_leaves(batch.trees, factor * (sum(sizes) / size))
        joiner.add(batch._replace(gains=np.zeros(0, np.int64)))
    combinations = Combinations.join(used_sums)
    width = n_columns + len(combinations)
    extractor = DenseExtractor().fit(np.zeros((1, width)))
    forest = Forest.from_packed(joiner.finish(), extractor, widen_schema(schema, len(combinations)))
    return Term(forest, derived=combinations), gains
