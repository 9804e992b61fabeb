"""Trees that also split on sums of columns.

A `pool` proposes the sums for each run of trees, `rows` lays them out for the grower, and `runs`
joins the trees into one term.
"""

from skstump._learners.sums.pool import measure_columns
from skstump._learners.sums.rows import TreeRows, WideTable
from skstump._learners.sums.runs import TreeRun, join_runs

__all__ = ["TreeRows", "TreeRun", "WideTable", "join_runs", "measure_columns"]
