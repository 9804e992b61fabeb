"""What a forest remembers of its training, without keeping the rows."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skstump._core.holdout import Sampling
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input import Schema, TrainingSet
from skstump._input.words import Words
from skstump._kernels.forest.sampling import fingerprint
from skstump._kernels.jit import flattened
from skstump._model import Model
from skstump._record import CheckedRecord, is_array, require
from skstump.extractors.source import FeatureSource


@dataclass(frozen=True, eq=False)
class ForestHistory(CheckedRecord):
    #: One for each run of trees that saw other data or settings.
    runs: tuple[Sampling, ...]
    #: By which the forest knows its training data again.
    fingerprint: int
    #: Or why there are no such results.
    out_of_bag: OutOfBag | str
    #: The monotonic constraints that every tree obeys.
    constraints: np.ndarray | None = None
    #: What each stage of a debiased forest is multiplied by.
    step_sizes: np.ndarray | None = None
    #: The training rows' scores of words, which were out of fold, as (rows, scores).
    word_scores: np.ndarray | None = None

    @property
    def n_stages(self) -> int:
        return 1 if self.step_sizes is None else len(self.step_sizes)

    def recall(self, model: Model, rows: Any, y: np.ndarray) -> Any:
        """Return rows that are read as the last fit saw them, or None if it saw other data."""
        if self.word_scores is not None and len(self.word_scores) == len(y):
            rows = rows.copy("K")
            rows[:, _word_places(model.schema)] = self.word_scores
        return rows if fingerprint_data(rows, y, model.used_features) == self.fingerprint else None

    def check(self, model: Model) -> None:
        """Raise unless this can be that model's history."""
        forest: Any = model.forest
        require(forest and model.link.loss is None and self.runs, "forest")
        n_trees, n_classes = len(forest.trees), model.link.n_classes
        require(sum(run.n_trees for run in self.runs) == n_trees, "number of trees")
        require(self.n_stages and n_trees % self.n_stages == 0, "number of stages")
        require((self.step_sizes is None) == (model.link.bounds is None), "range")
        n_columns = len(forest.used_features if model.schema is None else model.schema.features)
        require(len(forest.packed.gains) == n_columns, "list of gains")
        shape = self.runs[-1].n_rows, len(_word_places(model.schema))
        require(self.word_scores is None or is_array(self.word_scores, "f", shape), "word score")
        for run in self.runs:
            require(not run.by_class or is_array(run.weights, "f", (n_classes or -1,)), "weight")
        if not isinstance(results := self.out_of_bag, str):
            results.check(model)
            require(results.n_given == self.runs[0].n_given, "number of rows")
            require(is_array(results.counts, "iu", (self.runs[0].n_rows,)), "out-of-bag count")


def word_scores_of(training: TrainingSet) -> np.ndarray | None:
    places = _word_places(training.schema)
    return training.X[:, places] if places else None


def _word_places(schema: Schema | None) -> list[int]:
    if schema is None:
        return []
    return [j for d in schema.derived if isinstance(d, Words) for j in schema.places_of(d)]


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
