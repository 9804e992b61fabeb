"""Forgetting the names of levels, so that a model does not carry e-mail addresses and the like.

A forgotten level is read as "other", like any value that training never saw.
"""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from skstump._input.arrays import Matrix
from skstump._input.schema import Schema, assemble
from skstump._input.tables import SparseTable, open_table
from skstump._input.training import TrainingSet

#: A table of fewer rows keeps every level: nearly all of them are single.
FEW_ROWS = 20


def pool_single_levels(
    schema: Schema, X: Matrix, copies: np.ndarray | None
) -> tuple[Schema, Matrix]:
    """Forget the levels of only one row and its copies, unless the table is tiny. X is reused."""
    rows = slice(None) if copies is None else np.unique(copies, return_index=True)[1]
    table, keep = open_table(X), {}
    for j in np.flatnonzero(schema.n_levels).tolist() if X.shape[0] >= FEW_ROWS else ():
        codes = table.cells(j).values[rows]
        is_common = np.bincount(codes[~np.isnan(codes)].astype(np.intp)) > 1
        if not is_common.all():
            keep[j] = is_common
    if len(keep) == X.shape[1] and not any(map(np.any, keep.values())):
        warnings.warn(
            "No value of X occurs in two different rows, so as categories they teach nothing. "
            "Check the separator if X came from a file. Free text needs a feature_extractor.",
            stacklevel=5,
        )
    return _keep_levels(schema, keep), _recode(X, keep)


def forget_unused_levels(training: TrainingSet, used: np.ndarray) -> TrainingSet:
    """Forget every level of the columns that are not listed in `used`. A dense X is reused."""
    schema = training.schema
    if schema is None or len(training.y) < FEW_ROWS:
        return training
    unused = [j for j in np.flatnonzero(schema.n_levels).tolist() if j not in used]
    keep = {j: np.zeros(len(schema.columns[j].levels), bool) for j in unused}
    return replace(training, schema=_keep_levels(schema, keep), X=_recode(training.X, keep))


def _keep_levels(schema: Schema, keep: Mapping[int, np.ndarray]) -> Schema:
    """Return the schema with only the levels that `keep` marks, in the columns that it lists."""
    if not keep:
        return schema
    columns = list(schema.columns)
    for j, marks in keep.items():
        levels = tuple(columns[j].levels[code] for code in np.flatnonzero(marks))
        columns[j] = replace(columns[j], levels=levels or (columns[j].placeholder,))
    return replace(schema, columns=tuple(columns))


def _recode(X: Matrix, keep: Mapping[int, np.ndarray]) -> Matrix:
    """Return rows as `_keep_levels` of their schema would read them. A dense X is reused."""
    if not keep:
        return X
    table = open_table(X)

    def new_codes(j: int) -> np.ndarray:
        marks, codes = np.append(keep[j], False), table.cells(j).values
        moved = np.where(marks, np.cumsum(marks) - 1, max(marks.sum(), 1))
        return np.append(moved, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]

    if isinstance(table, SparseTable):
        unchanged = ~np.isin(np.arange(X.shape[1]), list(keep))
        return assemble(table, unchanged, ((j, new_codes(j)) for j in sorted(keep)))
    for j in keep:
        X[:, j] = new_codes(j)
    return X
