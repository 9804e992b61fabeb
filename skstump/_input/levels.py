"""Forgetting the names of levels, so that a model does not carry e-mail addresses and the like.

A forgotten level is read as "other", like any value that training never saw.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from skstump._input.arrays import Matrix
from skstump._input.schema import Schema, assemble
from skstump._input.tables import SparseTable, open_table
from skstump._input.training import TrainingSet
from skstump._input.words import Words

#: A table of fewer rows keeps every level: nearly all of them are single.
FEW_ROWS = 20


def count_levels(training: TrainingSet) -> dict[int, np.ndarray]:
    """For each unordered category, return how many different rows have each level."""
    schema, copies, table = training.schema, training.copies, open_table(training.X)
    assert schema is not None
    rows = slice(None) if copies is None else np.unique(copies, return_index=True)[1]
    counts = {}
    for j in np.flatnonzero(schema.n_levels).tolist():
        codes = table.cells(j).values[rows]
        counts[j] = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    return counts


def pool_levels(training: TrainingSet, keep: Mapping[int, np.ndarray]) -> TrainingSet:
    """Forget the levels that `keep` does not mark, unless the table is tiny. X is reused."""
    keep = {j: marks for j, marks in keep.items() if not marks.all()}
    if training.schema is None or len(training.y) < FEW_ROWS or not keep:
        return training
    return replace(training, schema=keep_levels(training.schema, keep), X=_recode(training.X, keep))


def forget_unused(training: TrainingSet, used: np.ndarray) -> TrainingSet:
    """Forget the levels and the words of the features that are not listed in `used`."""
    schema = training.schema
    assert schema is not None
    derived = tuple(
        d.emptied() if isinstance(d, Words) and not np.isin(schema.places_of(d), used).any() else d
        for d in schema.derived
    )
    if derived != schema.derived:
        for each in derived:  # whatever is fitted later must see the scores that new rows get
            if isinstance(each, Words) and not each.words:
                training.X[:, schema.places_of(each)] = 0
        training = replace(training, schema=replace(schema, derived=derived))
    unused = [j for j in np.flatnonzero(schema.n_levels).tolist() if j not in used]
    return pool_levels(training, {j: np.zeros(len(schema.columns[j].levels), bool) for j in unused})


def keep_levels(schema: Schema, keep: Mapping[int, np.ndarray]) -> Schema:
    """Return the schema with only the levels that `keep` marks, in the columns that it lists."""
    columns = list(schema.columns)
    for j, marks in keep.items():
        levels = tuple(columns[j].levels[code] for code in np.flatnonzero(marks))
        columns[j] = replace(columns[j], levels=levels or (columns[j].placeholder,))
    return replace(schema, columns=tuple(columns))


def _recode(X: Matrix, keep: Mapping[int, np.ndarray]) -> Matrix:
    """Return rows as `keep_levels` of their schema would read them. A dense X is reused."""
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
