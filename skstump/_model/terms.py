"""One addend of a model's raw score."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skstump._input import Schema
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.selection.lines import BLOCK
from skstump._model.sums import Combinations, widen_schema
from skstump._model.votes import votes_to_scores
from skstump._parallel import run_threads, threads_for
from skstump._record import CheckedRecord, require
from skstump.losses.base import capped_exp
from skstump.steps import StepModel
from skstump.steps.lookup import Lookup
from skstump.trees import Forest

_CELLS_AT_ONCE = 2**19  # of the table with its derived columns
_FEWEST_ROWS = 64
_PARTS_AT_ONCE = 2**20  # of (row, column, output), unless one row has more
_NANOSECONDS_A_ROW = 8000


@dataclass(frozen=True, eq=False)
class Term(CheckedRecord):
    """Step functions or a forest. Its methods take rows that are read, and leave out `factor`."""

    function: StepModel | Forest
    factor: float = 1.0
    #: Further columns that the function reads, after those of X.
    derived: Combinations | None = None
    #: If not 0, the function gives shares of votes, and the score is the log of those plus this.
    smoothing: float = 0.0
    #: One sum of columns, which is added to a single score unrounded.
    slopes: Combinations | None = None
    #: Whether the function gives the logarithm of the score.
    is_logarithm: bool = False

    def __post_init__(self) -> None:
        require(math.isfinite(self.factor) and 0 <= self.smoothing < 1, "factor of a term")
        for sums in self.derived, self.slopes:
            is_within = sums is None or (self.n_columns > 0 and all(sums.columns < self.n_columns))
            require(is_within, "list of combinations of columns")
        require(self.slopes is None or (len(self.slopes), self.shape) == (1, ()), "list of slopes")

    @property
    def n_columns(self) -> int:
        """The number of columns before the derived ones."""
        function = self.function
        if isinstance(function, StepModel):
            return function.n_features - len(self.derived or ())
        return int(function.feature_extractor.n_features_) - len(self.derived or ())

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row's score."""
        if isinstance(self.function, StepModel):
            return np.shape(self.function.intercept)
        return (self.function.n_outputs,) if self.function.n_outputs else ()

    @cached_property
    def evaluate(self) -> Callable[[Any, int | None], np.ndarray]:
        """The function alone, as `evaluate(rows with their derived columns, n_jobs)`."""
        function = self.function
        if isinstance(function, Forest):
            return function.walker.mean
        parts = function.functions_by_column(), function.pairs_by_columns()
        return Lookup(function.intercept, *parts).scores

    @property
    def intercept(self) -> np.ndarray:
        return self._to_scores(np.array([self.function.intercept]))[0]

    def scores(self, X: Any, n_jobs: int | None) -> np.ndarray:
        function, derived = self.function, self.derived
        if derived and isinstance(function, Forest) and function.walker.selects_whole(X):
            values = function.walker.mean_with_sums(X, derived.addends, n_jobs)
        else:
            values = self._in_blocks(self.evaluate, X, n_jobs)
        scores = self._to_scores(values)
        return scores if self.slopes is None else scores + self.slopes.totals(X)[0]

    def contributions(self, X: Any, n_jobs: int | None, verbose: int = 0) -> np.ndarray:
        """Return each column's part of the score, with its share of the derived columns'."""
        function, derived = self.function, self.derived

        def explain(wide: Any, n_jobs: int | None) -> np.ndarray:
            if isinstance(function, StepModel):
                parts = function.contributions(wide)
            else:
                parts = function.explainer.contributions(wide, n_jobs, verbose)
            parts = parts if derived is None else derived.share_out(parts)
            if not (self.smoothing or self.is_logarithm):
                return parts
            # These are parts of the votes or of the logarithm. The slope of a chord rescales them.
            votes, usual = self.evaluate(wide, n_jobs), function.intercept
            votes = np.where(np.abs(votes - usual) < 1e-9, usual + 1e-9, votes)
            return parts * ((self._to_scores(votes) - self.intercept) / (votes - usual))[:, None]

        # Rows are explained `WIDTH` side by side, and fewer take as much room, except one alone.
        cells_a_row = (self.n_columns + len(derived or ())) * math.prod(self.shape)
        most_rows = _PARTS_AT_ONCE // max(cells_a_row, 1) // WIDTH * WIDTH or 1
        parts = self._in_blocks(explain, X, n_jobs, most_rows)
        if (slopes := self.slopes) is not None:
            parts[:, slopes.columns] += slopes.standardise(X).T * slopes.coefficients
        return parts

    def tested_columns(self) -> np.ndarray:
        function = self.function
        own = function.features if isinstance(function, StepModel) else function.tested_columns()
        return own if self.slopes is None else np.union1d(own, self.slopes.columns)

    def with_schema(self, schema: Schema) -> Self:
        """Return this term for a schema that differs only in columns that it does not test."""
        if isinstance(self.function, StepModel):
            return self
        return replace(self, function=forest_with_schema(self.function, self._widen(schema)))

    def check(self, schema: Schema) -> None:
        """Raise unless this term reads such columns and levels. The kernels check no bounds."""
        require(self.n_columns == len(schema.features), "number of features")
        function, wide = self.function, self._widen(schema)
        if isinstance(function, Forest):
            require(function.schema == wide, "schema")
        else:
            for column, levels in list_levels(function):
                require(levels == (wide.features[column].levels or None), "list of levels")

    def _widen(self, schema: Schema) -> Schema:
        return schema if self.derived is None else widen_schema(schema, len(self.derived))

    def _to_scores(self, values: np.ndarray) -> np.ndarray:
        if not self.smoothing:
            return capped_exp(values) if self.is_logarithm else values
        votes = values.reshape(len(values), -1)
        return votes_to_scores(votes, self.smoothing).reshape(values.shape)

    def _in_blocks(
        self,
        use: Callable[[Any, int | None], Any],
        X: Any,
        n_jobs: int | None,
        most_rows: int = _CELLS_AT_ONCE,
    ) -> Any:
        """Widen a few rows at a time, since there may be many more derived columns than others."""
        if self.derived is None:
            return use(X, n_jobs)
        n_rows, widen = X.shape[0], self.derived.widen
        if n_rows <= min(_FEWEST_ROWS, most_rows):
            return use(widen(X), 1)
        n_threads = threads_for(n_rows * _NANOSECONDS_A_ROW, n_jobs)
        most = _CELLS_AT_ONCE // (len(self.derived) + X.size // n_rows + 1)
        most = (most // BLOCK or 1) * BLOCK  # trees select for so many rows in the time of one
        size = min(max(min(most, -(-n_rows // n_threads)), _FEWEST_ROWS), most_rows)
        blocks = (X[first : first + size] for first in range(0, n_rows, size))
        return np.concatenate(run_threads(lambda block: use(widen(block), 1), blocks, n_threads))


def forest_with_schema(forest: Forest, schema: Schema) -> Forest:
    """Return the same trees for a schema that differs only in columns that they do not test."""
    return forest.from_packed(forest.packed, forest.feature_extractor, schema)


def list_levels(steps: StepModel) -> list[tuple[int, tuple | None]]:
    """Return the column and the `levels` of each function, and of each axis of a pair."""
    parts: list[Any] = [*steps.functions, *(axis for pair in steps.pairs for axis in pair.axes)]
    columns = [*steps.features.tolist(), *steps.pair_features.ravel().tolist()]
    return [(column, part.levels) for column, part in zip(columns, parts, strict=True)]
