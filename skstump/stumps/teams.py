"""Put few-valued columns in teams, so that one pass over the rows sums the buckets of them all."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skstump._kernels.boosting.state import SortedColumns, Teams

#: A team's sums must stay in the cache, and be far fewer than the rows.
_MOST_CELLS, _ROWS_A_CELL = 2048, 16
#: A column is left alone if it has too many buckets to share, or next to no rows to read.
_ROOM_FOR_OTHERS, _LEAST_WORK = 8, 0.1
#: What a team's pass costs, in entries a row, given that a round skips some of the members. A row
#: costs more if it falls in the same cell as the last one, since it must wait for that addition.
_COST, _COST_OF_A_REPEAT = 1.2, 3.0


class _Team(NamedTuple):
    members: list[int]
    #: Each row's cell.
    codes: np.ndarray
    #: Each cell's buckets, as (members, cells).
    buckets: np.ndarray


def no_teams(n_columns: int) -> Teams:
    """Leave every column alone."""
    return Teams(
        head=np.arange(n_columns),
        following=np.full(n_columns, -1),
        first_code=np.full(n_columns, -1),
        n_cells=np.zeros(n_columns, np.int64),
        first_cell=np.empty(0, np.int64),
        cells=np.empty(0, np.int64),
        codes=np.empty(0, np.uint16),
    )


def form_teams(columns: SortedColumns, candidates: np.ndarray) -> Teams:
    """Team up those of the `candidates` that are quicker to sum together."""
    n_rows = columns.n_rows
    most_cells = min(_MOST_CELLS, n_rows // _ROWS_A_CELL)
    common = columns.first_bucket[:-1] + columns.common
    n_common = columns.rows_below[common + 1] - columns.rows_below[common]
    work = 1 - (columns.common >= 0) * n_common / n_rows
    is_fit = (columns.n_buckets * _ROOM_FOR_OTHERS <= most_cells) & (work >= _LEAST_WORK)
    fit = candidates[is_fit[candidates]]
    fit = fit[np.argsort(columns.n_buckets[fit], kind="stable")]

    teams = no_teams(columns.n_columns)
    codes, cells, n_listed = [teams.codes], [teams.cells], 0
    first_cell = np.zeros(len(columns.first_entry), np.int64)
    for members, cell_of_row, buckets_of_cells in _fill_teams(columns, fit, most_cells):
        repeats = np.count_nonzero(cell_of_row[1:] == cell_of_row[:-1]) / n_rows
        if work[members].sum() < _COST + _COST_OF_A_REPEAT * repeats:
            continue
        teams.head[members], teams.following[members[:-1]] = members[0], members[1:]
        teams.first_code[members] = (len(codes) - 1) * n_rows
        teams.n_cells[members] = buckets_of_cells.shape[1]
        codes.append(cell_of_row.astype(np.uint16))
        for column, buckets in zip(members, buckets_of_cells, strict=True):
            ends = np.bincount(buckets, minlength=columns.n_buckets[column]).cumsum()
            first = columns.first_bucket[column]
            first_cell[first : first + len(ends) + 1] = n_listed + np.append(0, ends)
            cells.append(np.argsort(buckets, kind="stable"))
            n_listed += len(buckets)
    return teams._replace(
        first_cell=first_cell, cells=np.concatenate(cells), codes=np.concatenate(codes)
    )


def _fill_teams(columns: SortedColumns, order: np.ndarray, most_cells: int) -> Iterator[_Team]:
    """Add one column after another to a team, until it would have too many cells."""
    team = None
    for column in order:
        own, n_buckets = _bucket_of_each_row(columns, column), columns.n_buckets[column]
        if team is not None:
            pairs = team.codes * n_buckets + own
            counts = np.bincount(pairs)
            used = np.flatnonzero(counts)
            if len(used) <= most_cells:
                old_cell, bucket = np.divmod(used, n_buckets)
                codes = (np.cumsum(counts > 0) - 1).take(pairs)
                buckets = np.vstack([team.buckets[:, old_cell], bucket])
                team = _Team([*team.members, column], codes, buckets)
                continue
            yield team
        team = _Team([column], own, np.arange(n_buckets)[None])
    if team is not None:
        yield team


def _bucket_of_each_row(columns: SortedColumns, column: int) -> np.ndarray:
    first, n_buckets = columns.first_bucket[column], columns.n_buckets[column]
    entries = columns.first_entry[first : first + n_buckets + 1]
    buckets = np.full(columns.n_rows, columns.common[column])  # sparse zeros are not listed
    rows = columns.rows[entries[0] : entries[-1]].astype(np.intp)
    buckets[rows] = np.arange(n_buckets).repeat(np.diff(entries))
    return buckets
