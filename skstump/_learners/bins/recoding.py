"""Rewrite columns so that the ordinary rounds can only cut them where they may, and back.

A binned column becomes the numbers of its bins. Special values are taken out of their column, which
sees them as missing, and each gets a column of 0 and 1 that no constraint applies to.
"""

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from skstump._core.problem import Problem
from skstump._input import Schema
from skstump._input.arrays import as_canonical_csr
from skstump._input.columns import NUMBER
from skstump._input.matrices import column_reader
from skstump._learners.stumps import Features, Stumps
from skstump.extractors import DenseExtractor
from skstump.trees.walker import count_rows


@dataclass(frozen=True)
class Ordinary:
    """A feature without its special values: as it is, or as the number of its interval or group."""

    feature: int
    special: np.ndarray = field(default_factory=lambda: np.empty(0))
    thresholds: np.ndarray | None = None
    #: The group of each level; NaN for a level without training rows.
    groups: np.ndarray | None = None

    def recode(self, values: np.ndarray) -> np.ndarray:
        is_ordinary = ~(np.isnan(values) | np.isin(values, self.special))
        recoded = np.full(len(values), np.nan)
        recoded[is_ordinary] = self._number(values[is_ordinary]) - self._origin
        return recoded

    def restore(self, stumps: Stumps) -> tuple[dict[str, Any], np.ndarray]:
        """Return stumps on the feature's own values, and which levels or codes each sends left."""
        threshold = stumps["threshold"] + self._origin
        if self.groups is not None:
            goes_left = self.groups < threshold[:, None]
            unseen = len(self.groups) - 1 if np.isnan(self.groups[-1]) else -1
            return {"threshold": np.nan, "unseen_level": unseen}, goes_left
        if self.thresholds is not None:
            threshold = np.append(-np.inf, self.thresholds)[np.ceil(threshold.clip(0)).astype(int)]
        goes_left = stumps["missing_left"][:, None].repeat(len(self.special), axis=1)
        return {"threshold": threshold}, goes_left

    def _number(self, values: np.ndarray) -> np.ndarray:
        if self.groups is not None:
            return self.groups[values.astype(np.int64)]
        return values if self.thresholds is None else self.thresholds.searchsorted(values, "right")

    @property
    def _origin(self) -> float:
        """Bins are numbered from that of zero, so that a sparse column stays sparse."""
        return float(np.nan_to_num(self._number(np.zeros(1))[0]))


@dataclass(frozen=True)
class Flag:
    """Whether a feature has one of its special values, or NaN."""

    feature: int
    special: np.ndarray
    value: float

    def recode(self, values: np.ndarray) -> np.ndarray:
        return (np.isnan(values) if np.isnan(self.value) else values == self.value).astype(float)

    def restore(self, stumps: Stumps) -> tuple[dict[str, Any], np.ndarray]:
        """The flagged value goes left alone, as missing values do at a threshold of -inf."""
        changes = {
            "threshold": -np.inf,
            "missing_left": np.isnan(self.value),
            "left_value": stumps["right_value"],
            "right_value": stumps["left_value"],
            "left_share": 1 - stumps["left_share"],
        }
        return changes, np.tile(self.special == self.value, (len(stumps["round"]), 1))


@dataclass(frozen=True)
class Recoding:
    """The columns of the new table: the features `kept` as they are, and then the `recoded`."""

    kept: np.ndarray
    recoded: list[Ordinary | Flag]

    def pose(self, problem: Problem, features: Features | None) -> Problem:
        """Return the same problem on the new table. `features` is needed for an extractor."""
        training = problem.training
        X, *others = (self._table(X, features) for X in problem.tables)
        kept = [training.schema.features[j] for j in self.kept] if training.schema else []
        signs = training.constraints
        if signs is not None:
            recoded = [signs[c.feature] * isinstance(c, Ordinary) for c in self.recoded]
            signs = np.array([*signs[self.kept], *recoded], np.int8)
        schema = Schema(None, (*kept, *[NUMBER] * len(self.recoded)))
        columns = DenseExtractor().fit(X)
        training = replace(training, X=X, schema=schema, constraints=signs, extractor=columns)
        return replace(problem, training=training, X_val=others[0] if others else None)

    def restore(self, stumps: Stumps) -> Stumps:
        """Turn stumps on the new table into stumps on the features themselves."""
        columns, restored = stumps["feature"], {name: x.copy() for name, x in stumps.items()}
        if not len(columns):
            return stumps
        # Every level or special value that goes left, beside the stump that sends it there.
        owners = [np.repeat(np.arange(len(columns)), stumps["n_left_levels"])]
        levels = [restored.pop("left_levels")]
        for column in np.unique(columns[columns >= len(self.kept)]):
            at = np.flatnonzero(columns == column)
            own = {name: stumps[name][at] for name in restored}
            changes, goes_left = self.recoded[column - len(self.kept)].restore(own)
            for name, values in changes.items():
                restored[name][at] = values
            owners.append(at[goes_left.nonzero()[0]])
            levels.append(goes_left.nonzero()[1])
        owner = np.concatenate(owners)
        features = np.array([*self.kept, *(c.feature for c in self.recoded)])[columns]
        # Where special values passed for missing, only the last flag, that of NaN, tells the truth.
        for flag in (column for column in self.recoded if isinstance(column, Flag)):
            restored["missing_seen"][features == flag.feature] = np.isnan(flag.value)
        return restored | {
            "feature": features,
            "n_left_levels": np.bincount(owner, minlength=len(columns)),
            "left_levels": np.concatenate(levels)[owner.argsort(kind="stable")],
        }

    def _table(self, X: Any, features: Features | None) -> Any:
        read = column_reader(X) if features is None else features.reader(X)
        recoded = (column.recode(read(column.feature)) for column in self.recoded)
        if sparse.issparse(X):
            parts = [sparse.csc_array(values[:, None]) for values in recoded]
            return as_canonical_csr(sparse.hstack([X.tocsc()[:, self.kept], *parts], format="csc"))
        table = np.empty((count_rows(X), len(self.kept) + len(self.recoded)), order="F")
        for j, values in enumerate(chain(map(read, self.kept.tolist()), recoded)):
            table[:, j] = values
        return table
