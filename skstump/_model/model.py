"""A fitted blend: a weighted sum of its members' scores. It never changes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skstump._model.sums import Combinations
from skstump._model.votes import votes_to_scores
from skstump._parallel import count_threads, run_threads
from skstump._record import CheckedRecord
from skstump.steps import StepModel
from skstump.trees import Forest

_CELLS_AT_ONCE = 2**19  # of the table with its sums
_FEWEST_ROWS = 64


@dataclass(frozen=True)
class ObliqueForest(CheckedRecord):
    """A forest whose columns are those of X, and then sums of them.

    It has a `StepModel`'s methods. With `smoothing`, its score is the log of the trees' votes.
    """

    combinations: Combinations
    forest: Forest
    smoothing: float = 0.0

    def __post_init__(self) -> None:
        schema, columns = self.forest.fitted_schema, self.combinations.columns
        sound: Any = schema is not None and 0 <= self.smoothing < 1 and self.n_features > 0
        if not (sound and (columns < self.n_features).all()):
            raise ValueError("The stored forest does not match its combinations of columns.")

    @property
    def n_features(self) -> int:
        return int(self.forest.feature_extractor.n_features_) - len(self.combinations)

    @property
    def intercept(self) -> np.ndarray:
        return self._to_scores(np.reshape(self.forest.intercept, (1, -1)))[0]

    def predict(self, X: Any, n_jobs: int | None) -> np.ndarray:
        """Return scores, as (rows, outputs)."""
        return self._to_scores(self._in_blocks(self._mean, X, n_jobs))

    def contributions(self, X: Any, n_jobs: int | None) -> np.ndarray:
        """Return each column's part of the score, as (rows, columns, outputs)."""
        return self._in_blocks(self._explain, X, n_jobs)

    def _mean(self, wide: Any) -> np.ndarray:
        return self.forest.walker.mean(wide, 1).reshape(wide.shape[0], -1)

    def _explain(self, wide: Any) -> np.ndarray:
        parts = self.forest.explainer.contributions(wide, 1).reshape(*wide.shape, -1)
        parts = self.combinations.share_out(parts)
        if not self.smoothing:
            return parts
        # The Shapley values are those of the votes. The slope of the log's chord rescales them.
        usual = np.reshape(self.forest.intercept, (1, -1))
        votes = self._mean(wide)
        votes = np.where(np.abs(votes - usual) < 1e-9, usual + 1e-9, votes)
        return parts * ((self._to_scores(votes) - self.intercept) / (votes - usual))[:, None]

    def _to_scores(self, means: np.ndarray) -> np.ndarray:
        return votes_to_scores(means, self.smoothing) if self.smoothing else means

    def _in_blocks(self, use: Callable[[Any], np.ndarray], X: Any, n_jobs: int | None) -> Any:
        """Widen a few rows at a time, since there may be many more sums than columns."""
        n_rows, widen = X.shape[0], self.combinations.widen
        if n_rows <= _FEWEST_ROWS:
            return use(widen(X))
        n_threads = count_threads(n_jobs)
        most = _CELLS_AT_ONCE // (len(self.combinations) + X.size // n_rows + 1)
        size = max(min(most, -(-n_rows // n_threads)), _FEWEST_ROWS)
        blocks = (X[first : first + size] for first in range(0, n_rows, size))
        return np.concatenate(run_threads(lambda block: use(widen(block)), blocks, n_threads))


@dataclass(frozen=True)
class Blend(CheckedRecord):
    """The raw score is `origin + unit * (offset + the sum of each factor times its model)`."""

    models: tuple[StepModel | ObliqueForest, ...]
    factors: np.ndarray
    offset: np.ndarray  # (outputs,)
    origin: float = 0.0
    unit: float = 1.0

    def __post_init__(self) -> None:
        factors, offset = (self._keep_array(name, np.float64, 1) for name in ("factors", "offset"))
        sound: Any = len(factors) == len(self.models) and len(offset)
        sound = sound and np.isfinite([*factors, *offset, self.origin, self.unit]).all()
        if not (sound and all(_count_outputs(model) == len(offset) for model in self.models)):
            raise ValueError("The stored members of the blend are damaged.")

    @property
    def intercept(self) -> np.ndarray:
        return self._add_up([model.intercept for model in self.models], self.offset)

    def predict(self, X: Any, n_jobs: int | None) -> np.ndarray:
        """Return raw scores, as (rows, outputs)."""
        start = np.tile(self.offset, (X.shape[0], 1))
        parts = [model.predict(X, n_jobs).reshape(start.shape) for model in self.models]
        return self._add_up(parts, start)

    def contributions(self, X: Any, n_jobs: int | None) -> np.ndarray:
        """Return what each column adds to `intercept`, as (rows, columns, outputs)."""
        total = np.zeros((*X.shape, len(self.offset)))
        for factor, model in zip(self.factors, self.models, strict=True):
            is_stumps = isinstance(model, StepModel)
            parts = model.contributions(X) if is_stumps else model.contributions(X, n_jobs)  # type: ignore[call-arg]
            total += factor * parts.reshape(total.shape)
        return total * self.unit

    def _add_up(self, parts: list[np.ndarray], total: np.ndarray) -> np.ndarray:
        for factor, part in zip(self.factors, parts, strict=True):
            total = total + factor * part
        with np.errstate(over="ignore"):  # a regressor clips its scores
            return self.origin + self.unit * total


def _count_outputs(model: object) -> int:
    if isinstance(model, ObliqueForest):
        return model.forest.n_outputs or 1
    return np.size(model.intercept) if isinstance(model, StepModel) else 0
