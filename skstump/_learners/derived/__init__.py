"""The stage between reading a table and fitting it. Start at `fit`.

It derives the calendar of `dates` and scores of `texts`, where they say something about the
`residuals` of the other columns.
"""

from skstump._learners.derived.fit import add_derived
from skstump._learners.derived.residuals import residuals_after_starts

__all__ = ["add_derived", "residuals_after_starts"]
