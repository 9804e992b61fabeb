"""The rows that a member trains on, laid out for the grower with each fresh set of sums."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skstump._core.objective import Objective
from skstump._input import TrainingSet
from skstump._kernels.forest.state import DenseColumns, DenseValues
from skstump._kernels.jit import flattened
from skstump._learners.forest import ForestSettings, RankedData, rank_data
from skstump._learners.sums.pool import Pool
from skstump._model.sums import LARGEST_SUM, Combinations, append_columns, widen_schema


class WideTable(NamedTuple):
    """Rows with sums of their columns as further columns."""

    X: Any  # the training rows, and then any held-out ones; if dense, in Fortran order
    training: TrainingSet
    ranked: RankedData


class TreeRows:
    """Training rows in the grower's order, followed by any that are held out.

    All that is learnt comes from the training rows, the pool of sums too.
    """

    def __init__(
        self,
        training: TrainingSet,
        objective: Objective,
        ranked: RankedData,
        is_held_out: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        places = np.flatnonzero(~is_held_out[ranked.order])
        rows, n_rows = ranked.order[places], len(places)
        #: Where each row is in the whole training set.
        self.origins = np.append(rows, np.flatnonzero(is_held_out))
        self.trained, self.held_out = slice(n_rows), slice(n_rows, None)
        self.X, self.objective = training.X[self.origins], objective.take(self.origins)
        self._ranks = None
        if ranked.dense is not None:
            self.X = np.asfortranarray(self.X)
            self._ranks = ranked.dense.ranks.reshape(ranked.n_features, -1).take(places, axis=1)
        self.training = replace(training.take(rows), X=self.X[:n_rows])
        self.rng = rng
        is_bagged = not is_held_out.any()
        self.pool = Pool(self.training, self.objective.take(self.trained), rng, is_bagged)
        self._standardised = self.pool.empty.standardise(self.X)

    def widen(self, combinations: Combinations) -> WideTable:
        sums = combinations.add_up(self._standardised)
        X, schema = append_columns(self.X, sums), widen_schema(self.training.schema, len(sums))
        training = replace(self.training, X=X[self.trained], schema=schema)
        if training.constraints is not None:
            training = replace(training, constraints=np.pad(training.constraints, (0, len(sums))))
        if self._ranks is None:
            return WideTable(X, training, rank_data(training, ForestSettings(1, 0, 1)))
        ranks = np.vstack([self._ranks, sums[:, self.trained].astype(np.int32) + LARGEST_SUM + 1])
        order = np.arange(ranks.shape[1], dtype=np.int32)
        dense = DenseColumns(ranks.ravel()), DenseValues(*flattened(X), order)
        return WideTable(X, training, RankedData(order, len(ranks), schema.n_levels, *dense))

    def draw_seed(self) -> int:
        return int(self.rng.integers(2**62))
