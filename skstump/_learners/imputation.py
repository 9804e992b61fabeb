"""missForest: a forest for each column, which predicts it from the other columns."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skstump._input import Column, Schema, TrainingSet
from skstump._learners.forest import Bagging, ForestSettings, rank_data
from skstump._record import CheckedRecord, is_array, require
from skstump._rules import FOREST
from skstump.extractors import DenseExtractor
from skstump.trees import Forest


@dataclass(frozen=True, eq=False)
class Filler(CheckedRecord):
    """Predicts one column, as the number that a schema would read."""

    column: int
    #: The median, or the commonest level. It stands in until the forest has spoken.
    start: float
    #: Reads the features that do not come from this column. Without it, `start` is the answer.
    forest: Forest | None = None
    #: For levels, the code of each of the forest's classes.
    codes: np.ndarray | None = None

    def predict(self, schema: Schema, rows: np.ndarray, n_jobs: int | None) -> Any:
        if self.forest is None:
            return self.start
        others = np.ascontiguousarray(rows[:, schema.sources != self.column])
        mean = self.forest.walker.mean(others, n_jobs)
        if self.codes is None:
            return mean
        return self.codes.take(mean > 0.5 if mean.ndim == 1 else mean.argmax(axis=1))

    def check(self, schema: Schema) -> None:
        """Raise unless this fills such a column. The kernels check no bounds."""
        require(0 <= self.column < len(schema.columns), "column")
        levels, codes = schema.columns[self.column].levels, self.codes
        require(not levels or self.start in range(len(levels)), "level")
        if self.forest is None:
            return
        require(self.forest.fitted_schema == _schema_without(schema, self.column), "schema")
        require((codes is None) == (not levels) and (levels or not self.forest.n_outputs), "output")
        if codes is not None:
            require(is_array(codes, "i", (self.forest.n_outputs or 2,)), "list of levels")
            require(0 <= codes.min() <= codes.max() < len(levels), "list of levels")

    def grown(self, schema: Schema, rows: np.ndarray, y: np.ndarray, settings: Any) -> Self:
        """Return this filler with a forest for `y`, from the rows where that is known."""
        is_known, codes = np.isfinite(y), None
        if levels := schema.columns[self.column].levels:
            counts = _count_levels(y, len(levels))
            commonest = np.argsort(-counts, kind="stable")[: FOREST.most_filled_levels]
            codes = np.sort(commonest[counts[commonest] > 0])
            is_known = np.isin(y, codes)
        y, is_other = y[is_known], schema.sources != self.column
        if not len(y) or y.min() == y.max() or not is_other.any():
            return self
        X = rows[np.ix_(is_known, is_other)]
        training = TrainingSet(
            X=X,
            y=y if codes is None else np.searchsorted(codes, y),
            weights=None,
            groups=None,
            kept=None,
            n_given=len(y),
            schema=_schema_without(schema, self.column),
            classes=codes,
            constraints=None,
            extractor=DenseExtractor().fit(X),
        )
        forest = Bagging.of(training, rank_data(training, settings), settings).grow()
        return replace(self, forest=forest, codes=codes)


def grow_fillers(
    schema: Schema, rows: np.ndarray, settings: ForestSettings, skip_complete: bool
) -> tuple[Filler, ...]:
    """Return a filler for each column that has a value, from the fewest gaps to the most."""
    gaps = np.isnan(rows[:, : len(schema.columns)])
    order = [
        j for j in np.argsort(gaps.sum(axis=0), kind="stable").tolist() if not gaps[:, j].all()
    ]
    fillers = {j: Filler(j, _typical(schema.columns[j], rows[:, j])) for j in order}
    # The first forests read the gaps as they are, which misleads them less than a median would.
    filled = rows.copy()
    for _ in range(FOREST.filling_passes):
        for j in filter(lambda j: gaps[:, j].any(), order):
            fillers[j] = fillers[j].grown(schema, filled, rows[:, j], settings)
            filled[gaps[:, j], j] = fillers[j].predict(schema, filled[gaps[:, j]], settings.n_jobs)
    for j in order:  # only new rows can need these
        if not (skip_complete or gaps[:, j].any()):
            fillers[j] = fillers[j].grown(schema, filled, rows[:, j], settings)
    return tuple(fillers.values())


def fill(
    schema: Schema, fillers: tuple[Filler, ...], rows: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Return rows that are read, with their gaps filled. No row depends on another."""
    gaps, filled = np.isnan(rows), rows.astype(np.float64, order="C")
    needed = [filler for filler in fillers if gaps[:, filler.column].any()]
    for filler in needed:
        filled[gaps[:, filler.column], filler.column] = filler.start
    unsettled = gaps[:, [filler.column for filler in needed]].sum(axis=1)
    for sweep in range(FOREST.filling_sweeps):
        for filler in needed:
            # A row's only gap is settled by the first sweep.
            picked = np.flatnonzero(gaps[:, filler.column] & (unsettled > (sweep > 0)))
            if len(picked):
                filled[picked, filler.column] = filler.predict(schema, filled[picked], n_jobs)
    return filled


def _typical(column: Column, values: np.ndarray) -> float:
    if column.levels:
        return float(_count_levels(values, len(column.levels)).argmax())
    known = values[np.isfinite(values)]
    return float(np.quantile(known, 0.5, method="lower")) if len(known) else 0.0


def _count_levels(codes: np.ndarray, n_levels: int) -> np.ndarray:
    """Leave out "other", which cannot be written, and the gaps."""
    return np.bincount(codes[codes < n_levels].astype(np.intp), minlength=n_levels)


def _schema_without(schema: Schema, column: int) -> Schema:
    pairs = zip(schema.features, schema.sources, strict=True)
    return Schema(None, tuple(feature for feature, source in pairs if source != column))
