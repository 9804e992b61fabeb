"""Functions packed into two flat arrays for the kernel, and the batches that go through it."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from skstump._kernels.jit import flattened
from skstump._kernels.steps.lookup import BLOCK, COLUMN, ENTRY_SIZE, add_terms
from skstump._parallel import run_threads, threads_for

_CELLS_AT_ONCE = 2**20
_NANOSECONDS_A_SCORE = 0.6  # work is counted in looked-up scores
_NO_SCRATCH = np.empty(0, np.int64)


class Stepped(Protocol):
    """What is read of a `StepFunction`, which itself predicts through a `Lookup`."""

    @property
    def missing(self) -> Any: ...
    @property
    def levels(self) -> tuple | None: ...
    def as_intervals(self) -> tuple[np.ndarray, np.ndarray]: ...


class Lookup:
    """Adds up an intercept, and functions and pairs that are listed by the columns they read."""

    def __init__(
        self, intercept: Any, functions: Mapping[int, Stepped], pairs: Mapping[tuple[int, int], Any]
    ) -> None:
        self.shape, self.n_outputs = np.shape(intercept), np.size(intercept)
        axes = dict.fromkeys(
            axis for columns, pair in pairs.items() for axis in zip(columns, pair.axes, strict=True)
        )
        position: dict[tuple, int] = {axis: i for i, axis in enumerate(axes)}

        # A column's function feeds one of its axes. Any other axis is fed by a function of zeros.
        fed = dict(list(axes))
        searches: list[tuple] = [(j, function, fed.get(j)) for j, function in functions.items()]
        searches += [(j, None, axis) for j, axis in axes if j not in functions or axis != fed[j]]
        self.n_functions = len(searches)
        n_terms = len(searches) + len(pairs)
        self.n_lines = len(axes) + n_terms * (self.n_outputs > 1)
        self.work_a_row = (n_terms + 1) * (1 + self.n_outputs // 4)
        entries, numbers = [(self.n_outputs, len(searches), len(axes))], [np.ravel(intercept)]
        for column, function, axis in searches:
            n_scores, own_numbers = self._pack(function, axis and axis.numbering)
            entries.append((column, n_scores, position.get((column, axis), -1)))
            numbers.append(own_numbers)
        for columns, pair in pairs.items():
            first, second = (position[axis] for axis in zip(columns, pair.axes, strict=True))
            entries.append((first, second, pair.scores.shape[1]))
            numbers.append(pair.scores.ravel())
        starts = np.cumsum([0, *map(len, numbers)])[:-1]
        self.layout = np.column_stack([np.array(entries, np.int64), starts]).ravel()
        self.numbers = np.concatenate([*numbers, np.zeros(3)])  # scores are read in fours

    def scores(self, X: Any, n_jobs: int | None = 1) -> np.ndarray:
        """Return the scores of a float array or a CSR matrix that has every column read."""
        n_rows = X.shape[0]
        totals = np.empty(n_rows * self.n_outputs)
        is_small = type(X) is np.ndarray and n_rows * self.work_a_row < _CELLS_AT_ONCE
        if is_small and n_rows == 1 and X.itemsize == 8:
            cells = X.ravel()  # as `flattened` does, but one row notices every call
            cells.setflags(False)
            self._add(cells, 1, 1, self.layout, totals)
        elif is_small and X.itemsize == 8:
            self._add(*flattened(X), self.layout, totals)
        elif is_small and X.size <= _CELLS_AT_ONCE:
            self._add(*flattened(X.astype(np.float64)), self.layout, totals)
        else:
            self._add_in_batches(X, totals, n_jobs)
        return totals.reshape(n_rows, self.n_outputs) if self.shape else totals

    def _pack(self, function: Stepped | None, numbering: Stepped | None) -> tuple[int, np.ndarray]:
        """Return a function's N_SCORES and numbers, with its intervals cut where an axis's are."""
        parts = [part for part in (function, numbering) if part is not None]
        intervals = [part.as_intervals() for part in parts]
        thresholds = np.union1d(intervals[0][1], intervals[-1][1])
        starts = np.append(-np.inf, thresholds)
        tables = [
            np.append(scores[edges.searchsorted(starts, "right")], part.missing)
            for part, (scores, edges) in zip(parts, intervals, strict=True)
        ]
        scores = np.zeros((len(starts) + 1) * self.n_outputs) if function is None else tables.pop(0)
        has_levels = all(part.levels is not None for part in parts)
        return len(starts) * (-1 if has_levels else 1), np.concatenate(
            [scores, thresholds, *(bins.astype(np.int64).view(np.float64) for bins in tables)]
        )

    def _add(
        self,
        cells: np.ndarray,
        row_step: int,
        column_step: int,
        layout: np.ndarray,
        totals: np.ndarray,
    ) -> None:
        scratch = _NO_SCRATCH
        if self.n_lines:
            scratch = np.empty(
                self.n_lines * min(len(totals) // self.n_outputs + 3, BLOCK), np.int64
            )
        add_terms(cells, row_step, column_step, layout, self.numbers, scratch, totals)

    def _add_in_batches(self, X: Any, totals: np.ndarray, n_jobs: int | None) -> None:
        work, layout = X.shape[0] * self.work_a_row, self.layout
        n_threads = threads_for(work * _NANOSECONDS_A_SCORE, n_jobs)
        n_batches = max(n_threads, 1 + work // _CELLS_AT_ONCE)
        size = 1 + X.shape[0] // n_batches
        is_sparse = sparse.issparse(X)
        is_ready = not is_sparse and X.dtype == np.float64
        if is_ready:
            cells, row_step, column_step = flattened(X)
        else:  # only the used columns of a batch are made dense float64
            layout = layout.copy()
            columns = layout[ENTRY_SIZE + COLUMN :: ENTRY_SIZE][: self.n_functions]
            used, columns[:] = np.unique(columns, return_inverse=True)
            X = X[:, used] if is_sparse else X

        def add_batch(start: int) -> None:
            if is_ready:
                batch = cells[start * row_step :], row_step, column_step
            else:
                rows = X[start : start + size]
                batch = flattened(rows.toarray() if is_sparse else rows[:, used].astype(np.float64))
            part = totals[start * self.n_outputs : (start + size) * self.n_outputs]
            self._add(*batch, layout, part)

        run_threads(add_batch, range(0, X.shape[0], size), n_threads)
